"""A dynamic model's steady state for given inputs, and its linear model there."""

from typing import TYPE_CHECKING, Any

import numpy as np

from evoplug.control.reading import as_row, dynamic_equations, read_inputs, read_outputs
from evoplug.control.reduction import reduced
from evoplug.control.steady import OperatingPoint, operating_point, state_near
from evoplug.equations import Equations
from evoplug.errors import EvoplugError, require_between
from evoplug.models import HasOutputRange, supports
from evoplug.numerics.arrays import Floats

if TYPE_CHECKING:
    from scipy.signal import StateSpace


class SteadyStateError(EvoplugError, ValueError):
    """A model has no steady state for the inputs given."""


def steady_state(model: Any, u0: Any = None, y0: Any = None) -> Any:
    """The outputs at which a dynamic model rests while its inputs stay at `u0`.

    The result is a float for one output, and else an array. It may be an unstable equilibrium,
    which `linearize` shows. If there is none, this raises `SteadyStateError`.

    Parameters
    ----------
    model
        Any fitted dynamic model that has equations.
    u0
        The inputs: a number, a sequence, or values by name.
    y0
        Outputs to set out from, if there are several steady states. By default, the middle of the
        training range.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> u = np.random.default_rng(0).normal(size=50)
    >>> model = ep.Narx(LinearRegression(), 1, 1).fit(2 * np.roll(u, 1), u)
    >>> round(steady_state(model, 0.5), 6)
    1.0
    """
    point = _point(model, dynamic_equations(model), u0, y0)
    if not point.is_at_rest:
        raise SteadyStateError(
            f"The model integrates, so with the inputs at {point.u.tolist()} it drifts for ever "
            f"and has no steady state. linearize() still applies."
        )
    return float(point.y[0]) if len(point.y) == 1 else point.y


def linearize(model: Any, u0: Any = None, y0: Any = None, tolerance: float = 1e-9) -> "StateSpace":
    """The linear model of small changes about the steady state, as a discrete SciPy system.

    Its derivatives are exact. Its `dt` is the sampling interval, or 1 if the rows had no times. Its
    states are the fewest that give the response, and are not those of a stepper. A category's
    column of `B` is 0. For python-control, pass its `A`, `B`, `C`, `D` and `dt` to ``control.ss``.

    Parameters
    ----------
    model, u0, y0
        As for `steady_state`. A model that integrates is linearised where it drifts steadily.
    tolerance
        The share of the response that may be given up for fewer states; the gain is kept. An
        average of several models has several copies of each pole, and 0.001 merges them, as
        ``evoplug show`` does. With 0 every state that matters is kept as it is.

    Examples
    --------
    >>> from scipy.signal import lfilter
    >>> from sklearn.linear_model import LinearRegression
    >>> u = np.random.default_rng(0).normal(size=50)
    >>> y = lfilter([0, 2], [1, -0.5], u)  # y[t] = 0.5 y[t-1] + 2 u[t-1]
    >>> model = ep.Narx(LinearRegression(), 1, 1).fit(y, u)
    >>> linearize(model, 0.0).A.round(3)
    array([[0.5]])
    """
    from scipy.signal import StateSpace  # Slow to import.

    require_between("tolerance", tolerance, 0, 0.5)
    equations = dynamic_equations(model)
    point = _point(model, equations, u0, y0)
    return StateSpace(*small_system(equations, point, tolerance), dt=interval_of(model))


def small_system(
    equations: Equations, point: OperatingPoint, tolerance: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """A, B, C and D. `tolerance` is as for `linearize`."""
    A, B, C, D = point.matrices()
    if not tolerance:
        return A, B, C, D
    if not equations.inputs:  # What a forecast can do stands in for the response.
        A, _, C = reduced(A, np.ones((len(A), 1)), C, tolerance)
        return A, np.empty((len(A), 0)), C, D
    return *reduced(A, B, C, tolerance), D


def interval_of(model: Any) -> float:
    """The time between rows, or 1 if the model does not know it."""
    sampling = getattr(model, "sampling_", None)
    return 1.0 if sampling is None else float(sampling.step)


def usual_outputs(model: Any, equations: Equations) -> Floats:
    if supports(model, HasOutputRange):
        return np.asarray(np.mean(model.output_range_, axis=0))
    return np.zeros(len(equations.outputs))


def _point(model: Any, equations: Equations, u0: Any, y0: Any) -> OperatingPoint:
    u = read_inputs(equations, as_row(u0, equations.input_names, "u0"), "u0")[0]
    y = usual_outputs(model, equations)
    if y0 is not None:
        y = read_outputs(equations, as_row(y0, list(equations.outputs), "y0"), "y0")[0]
    if not np.isfinite(np.append(u, y)).all():
        raise ValueError(f"u0 and y0 must be finite, but are {u.tolist()} and {y.tolist()}.")
    point = operating_point(equations, u, state_near(equations, y, u))
    if point.behaviour == "none":
        raise SteadyStateError(
            f"The model has no steady state with the inputs at {u.tolist()}: its run does not "
            f"settle, and no equilibrium is near. Try other inputs, or pass outputs as y0."
        )
    return point
