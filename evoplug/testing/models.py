"""Checks of a kind of model against the protocols of `evoplug.models`.

Each fits a copy of an unfitted model to a small data set of its own, as the commands would.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from evoplug.equations import EquationsError, HasEquations
from evoplug.models import (
    Density,
    DynamicModel,
    Feedback,
    FreeRunRegressor,
    HasDynamicIntervals,
    HasIntervals,
    HasLags,
    Model,
    Regressor,
    fits_free_run,
    supports,
)
from evoplug.models.protocols import members_of
from evoplug.models.settings import set_everywhere
from evoplug.numerics.arrays import Floats
from evoplug.testing.equations import check_equations
from evoplug.testing.model_extras import agree, check_extras, check_intervals
from evoplug.testing.support import ConformanceError, require

_ROWS = 200
_MASS_TOLERANCE = 0.02  # Far above the grid's error, and below any forgotten constant.


def check_regressor(model: Regressor, seed: int = 0) -> None:
    """It gives a finite value for each row, from that row alone, and its extras work.

    A copy of `model` is fitted to data drawn from `seed`.

    The data has 200 rows, and accuracy is not judged. A fault raises `ConformanceError`. The extras
    tried are the intervals, description, pictures, front, relevance, posterior, renaming and
    equations. A free run must agree with the predictions.
    """
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (_ROWS, 2)), columns=["a", "b"])
    y = (X["a"] + X["b"] ** 2 + rng.normal(0, 0.1, _ROWS)).rename("y")
    fitted: Regressor = _fitted(model, Regressor, seed, X, y)
    _check_by_row(fitted, "predict", fitted.predict, X)
    if supports(fitted, HasIntervals):
        check_intervals(fitted, lambda share: fitted.predict_interval(X, coverage=share), _ROWS)
    check_extras(fitted, X.assign(y=y))
    if _has_equations(fitted):
        check_equations(fitted, pd.concat([X, 3 * X]))  # Also outside the training range.
    if fits_free_run(model):
        _check_free_run(_unfitted_copy(model, seed), rng)


def check_density(model: Density, seed: int = 0) -> None:
    """It gives a finite log density for each row, which integrates to 1, and its extras work.

    A copy of `model` is fitted to data drawn from `seed`.

    Examples
    --------
    >>> from sklearn.mixture import GaussianMixture
    >>> check_density(GaussianMixture()) is None
    True
    """
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(rng.choice([-6, 6], _ROWS), 2)})
    fitted: Density = _fitted(model, Density, seed, X)
    _check_by_row(fitted, "score_samples", fitted.score_samples, X)
    grid = np.linspace(-100, 100, 10_001)
    mass = np.trapezoid(np.exp(fitted.score_samples(pd.DataFrame({"a": grid}))), grid)
    require(
        abs(mass - 1) < _MASS_TOLERANCE,
        fitted,
        f"has a density that integrates to {mass:.3g}. score_samples must give the logarithm of "
        f"a normalised density, in the data's units.",
    )
    check_extras(fitted, X)


def check_dynamic_model(model: DynamicModel, seed: int = 0) -> None:
    """It sees no output that it predicts, its three ways to run agree, and its extras work.

    A copy of `model` is fitted to data drawn from `seed`.

    One recording must not affect the next. Any equations must agree with it to 1e-9.
    """
    y, u = _plant(np.random.default_rng(seed))
    half = _ROWS // 2
    recordings = [pd.Series(y[:half], name="level"), y[half:]]
    inputs = [pd.DataFrame(u[:half], columns=["flow"]), u[half:]]
    fitted: DynamicModel = _fitted(model, DynamicModel, seed, recordings, inputs)
    require(
        (fitted.output_names_, fitted.input_names_) == (["level"], ["flow"]),
        fitted,
        "must take output_names_ and input_names_, as lists, from the first recording.",
    )
    history = fitted.history_
    require(0 <= history < half, fitted, f"has a history_ of {history}, on {half} rows.")
    for steps in (1, 3):
        _check_prediction(fitted, y, u, steps)
    run = np.asarray(fitted.simulate(y[:history], u))
    require(
        run.shape == y.shape and np.isfinite(run).all() and agree(run[:history], y[:history]),
        fitted,
        "must simulate a finite run that is as long as u, and begins with y_start.",
    )
    require(
        agree(fitted.forecast(y[:history], _ROWS - history, u), run[history:]),
        fitted,
        "must forecast the rows that simulate gives after the same start.",
    )
    if supports(fitted, HasDynamicIntervals):
        _check_dynamic_intervals(fitted, y, u, history)
    if supports(fitted, HasLags):
        lags = fitted.y_lags_ + fitted.u_lags_
        require(
            len(lags) == 2 and all(0 <= lag <= history for own in lags for lag in own),
            fitted,
            "must have a list of lags for each signal, with none beyond history_.",
        )
    check_extras(fitted, pd.DataFrame({"flow": u[:, 0], "level": y}))
    if _has_equations(fitted):
        check_equations(fitted, y, u)


def _has_equations(model: object) -> bool:
    """A model may say that some part of it is in the way."""
    if not supports(model, HasEquations):
        return False
    try:
        model.equations()
    except EquationsError:
        return False
    return True


def _unfitted_copy(model: Model, seed: int) -> Any:
    if isinstance(model, type):
        raise ConformanceError(f"{model.__name__} is a class. Pass {model.__name__}().")
    require(supports(model, Model), model, "lacks get_params or set_params. Use BaseEstimator.")
    copy = clone(model)
    set_everywhere(copy, "random_state", seed)
    return copy


def _fitted(model: Model, protocol: Callable[..., object], seed: int, *data: Any) -> Any:
    fitted = _unfitted_copy(model, seed)
    # By scikit-learn's rule, a name that ends in an underscore exists only after the fit.
    _require_members(fitted, [name for name in members_of(protocol) if not name.endswith("_")])
    fitted.fit(*data)
    _require_members(fitted, list(members_of(protocol)))
    return fitted


def _require_members(model: object, members: list[str]) -> None:
    missing = [name for name in members if not hasattr(model, name)]
    require(not missing, model, f"lacks {', '.join(missing)}, which its protocol needs.")


def _check_by_row(model: Model, name: str, method: Callable[[Any], Any], X: pd.DataFrame) -> None:
    values = np.asarray(method(X), np.float64)
    require(
        values.shape == (len(X),) and np.isfinite(values).all(),
        model,
        f"must give one finite value a row from {name}, but gave shape {values.shape}.",
    )
    require(
        agree(method(X[::-3]), values[::-3]),
        model,
        f"gives a row another value from {name} when it is asked again, among other rows.",
    )


def _plant(rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A stable first-order plant's output, and its input as a column."""
    u = rng.uniform(-1, 1, (_ROWS, 1))
    y = rng.normal(0, 0.05, _ROWS)
    for now in range(1, _ROWS):
        y[now] += 0.6 * y[now - 1] + u[now - 1, 0]
    return y, u


def _check_prediction(model: DynamicModel, y: Floats, u: Floats, steps: int) -> None:
    predicted = np.asarray(model.predict(y, u, steps))
    require(
        predicted.shape == y.shape and np.isfinite(predicted[model.history_ + steps - 1 :]).all(),
        model,
        f"must predict every row that has history_ rows to start from, with steps={steps}.",
    )
    changed = y.copy()
    changed[-steps:] += 1
    require(
        agree(model.predict(changed, u, steps), predicted),
        model,
        f"reads outputs that are under {steps} row(s) old when steps={steps}.",
    )
    both = model.predict([y, y], [u, u], steps)
    require(
        isinstance(both, list) and agree(both, [predicted, predicted]),
        model,
        "must predict a list of recordings as a list, and each apart from the others.",
    )


def _check_dynamic_intervals(
    model: HasDynamicIntervals, y: Floats, u: Floats, history: int
) -> None:
    start = y[:history]
    count = _ROWS - history
    check_intervals(model, lambda share: model.predict_interval(y, u, 1, share)[history:], count)
    check_intervals(model, lambda share: model.simulate_interval(start, u, share)[history:], count)
    check_intervals(model, lambda share: model.forecast_interval(start, count, u, share), count)


def _check_free_run(model: FreeRunRegressor, rng: np.random.Generator) -> None:
    y, u = _plant(rng)
    X = np.column_stack([y[:-1], u[:-1]])
    before = X.copy()
    loops = np.array([[0, 1, 0]], np.int32)
    model.fit(X, y[1:], feedback=Feedback(loops, np.arange(len(X), dtype=np.int32)))
    _require_members(model, list(members_of(FreeRunRegressor)))
    run = np.asarray(model.simulate(X[None], loops))
    require(run.shape == (1, len(X), 1), model, "must simulate paths x rows x outputs.")
    require(np.array_equal(X, before), model, "wrote to its input.")
    # Members run apart, so only a single row of their combined run is what predict gives.
    require(
        agree(model.predict(X), np.ravel(model.simulate(X[:, None], loops))),
        model,
        "must simulate what predict gives, when each run has a single row.",
    )
    alone = np.asarray(model.simulate(X[None], loops, member=0))
    X[1:, 0] = alone[0, :-1, 0]
    require(
        agree(np.ravel(model.simulate(X[:, None], loops, member=0)), alone.ravel()),
        model,
        "must simulate what predict gives when it is fed its own outputs.",
    )
