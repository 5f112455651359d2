"""Any model's equations: its own, or those of a scikit-learn model that is known here."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evoplug.equations.description import Equations, HasEquations
from evoplug.equations.expressions import Expression, symbol, weighted_sum
from evoplug.equations.functions import product
from evoplug.errors import EquationsError
from evoplug.models import HasTargetNames, input_names, supports

# Exactly these classes, since a subclass may predict something else.
_LINEAR = {
    "ARDRegression", "BayesianRidge", "ElasticNet", "ElasticNetCV", "HuberRegressor", "Lars",
    "LarsCV", "Lasso", "LassoCV", "LassoLars", "LassoLarsCV", "LassoLarsIC", "LinearRegression",
    "LinearSVR", "MultiTaskElasticNet", "MultiTaskElasticNetCV", "MultiTaskLasso",
    "MultiTaskLassoCV", "OrthogonalMatchingPursuit", "OrthogonalMatchingPursuitCV",
    "PassiveAggressiveRegressor", "QuantileRegressor", "Ridge", "RidgeCV", "SGDRegressor",
    "TheilSenRegressor",
}  # fmt: skip


def equations_of(model: Any) -> Equations:
    """The equations of a fitted model. An `EquationsError` names the part that has none.

    It knows scikit-learn's linear regressors, and pipelines of its scalers and polynomial features.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> line = LinearRegression().fit([[0.0], [1.0]], [1.0, 3.0])
    >>> equations_of(line).predict([[2.0]]).round(6)
    array([[5.]])
    """
    if supports(model, HasEquations):
        return model.equations()
    if _class_of(model) not in _LINEAR | {"Pipeline"}:
        raise _in_the_way(model)
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(model)
    inputs = list(map(symbol, input_names(model)))
    outputs = _predicted(model, inputs)
    names = ["y"] if len(outputs) == 1 else [f"y{place}" for place in range(len(outputs))]
    if supports(model, HasTargetNames):
        names = model.target_names_
    return Equations(inputs, dict(zip(names, outputs, strict=True)))


def _predicted(model: Any, values: Sequence[Expression]) -> list[Expression]:
    if _class_of(model) == "Pipeline":
        for _, step in model.steps[:-1]:
            values = _transformed(step, values)
        return _predicted(model.steps[-1][1], values)
    if _class_of(model) not in _LINEAR:
        return equations_of(model).applied(values)
    slopes = np.atleast_2d(model.coef_)
    offsets = np.broadcast_to(np.ravel(model.intercept_), len(slopes))
    return [weighted_sum(own, values, offset) for own, offset in zip(slopes, offsets, strict=True)]


def _transformed(step: Any, values: Sequence[Expression]) -> Sequence[Expression]:
    kind = _class_of(step)
    if step is None or isinstance(step, str):  # That is "passthrough".
        return values
    if kind == "PolynomialFeatures":
        return [
            product(value**power for value, power in zip(values, powers, strict=True) if power)
            for powers in step.powers_.tolist()
        ]
    row = np.array(values, object)
    if kind == "StandardScaler":
        row = row - step.mean_ if step.with_mean else row
        return list(row / step.scale_ if step.with_std else row)
    if kind == "MinMaxScaler" and not step.clip:
        return list(row * step.scale_ + step.min_)
    raise _in_the_way(step)


def _class_of(model: Any) -> str | None:
    """Its name, if it is scikit-learn's."""
    return type(model).__name__ if type(model).__module__.startswith("sklearn.") else None


def _in_the_way(part: Any) -> EquationsError:
    return EquationsError(
        f"{type(part).__name__} is in the way: it has no equations() method, so the model cannot "
        f"be stepped, linearised or exported. Fit one of evoplug's models or a linear one instead."
    )
