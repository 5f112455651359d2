"""What any fitted model can say of itself, found by duck typing since no plugin is imported."""

import copy
from typing import Any

import numpy as np


def is_dynamic(model: Any) -> bool:
    return hasattr(model, "regressor_names_")


def named_estimators(model: Any) -> list[Any]:
    """The model itself, or copies of a `Narx`'s estimators that know its signals' names."""
    if not is_dynamic(model):
        return [model]
    outputs = [f"{name}[t]" for name in model.output_names_]
    estimators = list(map(copy.copy, model.dynamics_.estimators))
    for at, estimator in enumerate(estimators):
        vars(estimator)["feature_names_in_"] = np.array(model.regressor_names_, object)
        vars(estimator)["target_names_"] = outputs if len(estimators) == 1 else [outputs[at]]
    return estimators


def input_names(estimator: Any) -> list[str]:
    unnamed = [f"x{at}" for at in range(getattr(estimator, "n_features_in_", 0))]
    return list(map(str, getattr(estimator, "feature_names_in_", unnamed)))


def joint_names(estimator: Any) -> list[str]:
    """The inputs and then any targets, which are the dimensions of a `mixture_`."""
    return [*input_names(estimator), *getattr(estimator, "target_names_", [])]


def describe(model: Any) -> str:
    """The model's own `describe()`, or else its settings and coefficients."""
    return "\n".join(map(_describe_estimator, named_estimators(model)))


def lags_of(model: Any) -> dict[str, list[int]]:
    """Each signal's lags. A static model has none."""
    if not is_dynamic(model):
        return {}
    names = model.output_names_ + model.input_names_
    lags = model.y_lags_ + model.u_lags_
    return dict(zip(names, lags, strict=True))


def describe_lags(model: Any) -> str:
    lags = {name: ", ".join(map(str, each)) or "none" for name, each in lags_of(model).items()}
    return "; ".join(f"{name}: {each}" for name, each in lags.items())


def front_of(model: Any) -> list[tuple[int, float]]:
    """The size and training error of each tree that `pick` offers, if there is one such list."""
    front = getattr(named_estimators(model)[0], "front_", [])
    return [(point.nodes, point.rmse) for point in front if hasattr(point, "nodes")]


def size_posterior(model: Any) -> tuple[str, dict[int, float]]:
    """What a sampled model's size counts, and each size's probability; none if not sampled."""
    estimator = named_estimators(model)[0]
    for unit, name in (("nodes", "size_posterior_"), ("components", "component_posterior_")):
        if isinstance(sizes := getattr(estimator, name, None), dict):
            return unit, sizes
    return "", {}


def _describe_estimator(estimator: Any) -> str:
    if hasattr(estimator, "describe"):
        return str(estimator.describe())
    if np.ndim(getattr(estimator, "coef_", 0)) != 1 or not hasattr(estimator, "intercept_"):
        return repr(estimator)
    terms = zip(estimator.coef_, input_names(estimator), strict=False)
    lines = [f"{np.ravel(estimator.intercept_)[0]:.6g}", *(f"{c:+.6g}*{n!r}" for c, n in terms)]
    return "\n    ".join([repr(estimator), *lines])
