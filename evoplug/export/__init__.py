"""Writes any model that has equations as C, as a NumPy module, or as a CasADi function."""

from typing import Any

from evoplug.equations import equations_of
from evoplug.errors import require_choice
from evoplug.export.c import c_source
from evoplug.export.names import require_name
from evoplug.export.python import python_source
from evoplug.export.symbolic import casadi_function

__all__ = ["source_code", "to_casadi"]


def source_code(model: Any, to: str, name: str = "model") -> str:
    """The whole fitted model as the text of one file, whose first comment says how to call it.

    Parameters
    ----------
    model
        A regressor or a dynamic model. An `EquationsError` names any part that is in the way.
    to
        "c" for C99 that allocates nothing and needs only the standard maths library, or "python"
        for a module that needs only NumPy.
    name
        What the C functions' names begin with.

    Notes
    -----
    In C and CasADi a category is its place in the list of levels, which the C file names. NaN marks
    a regressor's missing input, which the code allows for as the model does. But a tree model of 61
    to 200 features needs every input: its file says so, its NumPy module refuses a gap, and C gives
    NaN. The code knows only the loggers' flags that were stated or met in training.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> line = Ridge().fit([[0.0], [1.0]], [1.0, 3.0])
    >>> "void line_predict(const double *x, double *y)" in source_code(line, "c", "line")
    True
    """
    require_choice("to", to, ("c", "python"))
    require_name(name)
    return (c_source if to == "c" else python_source)(equations_of(model), name)


def to_casadi(model: Any) -> Any:
    """The fitted model as a `casadi.Function`, which optimisers can differentiate.

    For a regressor it is ``y = f(x)``. For a dynamic model it is one step of the free run,
    ``next_state, y = f(state, u)``, which starts from a stepper's `state`. Give it every input,
    and only known categories: a mixture, or a tree model of over 60 features, gives NaN otherwise.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> line = LinearRegression().fit([[0.0], [1.0]], [1.0, 3.0])
    >>> round(float(to_casadi(line)(2.0)), 6)
    5.0
    """
    return casadi_function(equations_of(model))
