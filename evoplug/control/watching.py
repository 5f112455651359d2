"""Flags measurements that a model finds improbable, at a stated rate of false alarms."""

import warnings
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import numpy as np

from evoplug.errors import require_between
from evoplug.models import Density, DynamicModel, HasIntervals, supports
from evoplug.numerics.arrays import Bools, Floats, Indices

LEAST_RATE = 1e-9
_FEWEST_HEALTHY = 20
_MATCHED = 0.9  # The coverage of the intervals by which errors are scaled.
_ERRORS_KEPT = 2000
_FEWEST_SCALED = 100  # With fewer errors, a model's own distribution is the better guide.
_ROWS_DRAWN = 20_000
_ROWS_DRAWN_IN_ALL = 2_000_000  # Shared among the patterns of missing values.
_FEWEST_DRAWN = 1000


@runtime_checkable
class HasErrors(Protocol):
    """For a dynamic model, whose alarms then need no healthy record.

    Examples
    --------
    >>> class Tank:
    ...     one_step_errors_ = np.zeros((100, 1))
    >>> isinstance(Tank(), HasErrors)
    True
    """

    @property
    def one_step_errors_(self) -> Floats:
        """Rows x outputs in time order, as large as they would be on new healthy rows."""


@runtime_checkable
class HasScaledErrors(Protocol):
    """For a regressor with intervals, whose tails need then not be right for its alarms to be.

    Examples
    --------
    >>> class Line:
    ...     scaled_errors_ = np.zeros((100, 1))
    >>> isinstance(Line(), HasScaledErrors)
    True
    """

    @property
    def scaled_errors_(self) -> Floats:
        """Rows x targets from `scaled_errors`, as large as they would be on new healthy rows."""


def scaled_errors(model: HasIntervals, X: Any, y: Floats, rows: Indices) -> Floats:
    """A `model`'s errors on some `rows` of `X` and the 2-D `y`, in its intervals' half-widths.

    Examples
    --------
    >>> class Band:
    ...     def predict_interval(self, X, coverage):
    ...         return X + [-2, 2]
    >>> scaled_errors(Band(), np.zeros((1, 1)), np.ones((1, 1)), np.arange(1))
    array([[0.5]])
    """
    rows = rows[:: 1 + (len(rows) - 1) // _ERRORS_KEPT]
    table = X if hasattr(X, "iloc") or isinstance(X, np.ndarray) else np.asarray(X, object)
    with warnings.catch_warnings(action="ignore"):  # The fit has spoken of these rows already.
        ends = model.predict_interval(getattr(table, "iloc", table)[rows], coverage=_MATCHED)
    errors = _scaled(y[rows], ends)
    return np.asarray(errors[np.isfinite(errors).all(axis=1)])


def is_improbable(model: Any, y: Any, interval: Callable[[float], Any], rate: float) -> Bools:
    """Rows x targets, for a regressor whose `interval` at any coverage is given."""
    from evoplug.control.limits import is_large

    if supports(model, HasScaledErrors) and len(model.scaled_errors_) >= _FEWEST_SCALED:
        pairs = zip(_scaled(y, interval(_MATCHED)).T, model.scaled_errors_.T, strict=True)
        return np.column_stack([is_large(*pair, rate) for pair in pairs])
    return np.asarray(np.abs(_scaled(y, interval(1 - rate))) > 1)


def alarms(model: Any, *data: Any, rate: float = 0.01, healthy: Any = None) -> Any:
    """Which measured values the model finds improbable. A missing one never is.

    Parameters
    ----------
    model, data
        A regressor with `X` and `y`, a dynamic model with `y` and any `u`, or a density with `X`.
        A regressor flags a value far outside its interval, and a density a row where it is thin. A
        dynamic model flags a large one-step error, and also small ones that persist.
    rate
        The share of healthy values that may be flagged. With several outputs it holds for each.
    healthy
        Other rows that are known to be sound, as a tuple like `data`. The limits are then set
        from those, in place of the model's own account of its errors.

    Returns
    -------
    Booleans in the form of `y`, or one for each row of a density's `X`.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> X = np.arange(200.0)[:, None]
    >>> y = 2 * X[:, 0] + np.random.default_rng(0).normal(size=200)
    >>> alarms(LinearRegression().fit(X, y), [[10], [10]], [20.5, 30], healthy=(X, y))
    array([False,  True])
    """
    require_between("The false-alarm rate", rate, LEAST_RATE, 0.5)
    if healthy is not None and not isinstance(healthy, tuple):
        healthy = (healthy,)
    if supports(model, DynamicModel):
        return _of_series(model, data, rate, healthy)
    if len(data) == 1 and supports(model, Density):
        return _of_density(model, data[0], rate, healthy)
    if len(data) != 2:
        raise ValueError("A regressor's alarms need the inputs X and the measured targets y.")
    return _of_table(model, *data, rate=rate, healthy=healthy)


def _of_table(model: Any, X: Any, y: Any, rate: float, healthy: Any) -> Any:
    from evoplug.control.limits import is_large

    if healthy is not None:
        errors = _errors(y, model.predict(X))
        usual = _errors(healthy[1], model.predict(healthy[0]))
        flags = [is_large(e, _sound(own), rate) for e, own in zip(errors.T, usual.T, strict=True)]
        return _like(y, np.column_stack(flags))
    if not supports(model, HasIntervals):
        raise _needs_healthy(model, "(X, y)")
    return _like(y, is_improbable(model, y, lambda c: model.predict_interval(X, coverage=c), rate))


def _scaled(y: Any, ends: Any) -> Floats:
    """Rows x targets, in which -1 and 1 are the interval's ends."""
    low, high = (_errors(y, np.asarray(ends)[..., end]) for end in range(2))
    with np.errstate(all="ignore"):
        return np.where(low + high == 0, 0.0, (low + high) / (low - high))


def _of_series(model: Any, data: tuple[Any, ...], rate: float, healthy: Any) -> Any:
    from evoplug.control.limits import is_large_or_lasting

    if healthy is not None:
        usual = np.vstack([errors for _, errors in _one_step_errors(model, *healthy)[0]])
    elif supports(model, HasErrors) and len(model.one_step_errors_):
        usual = model.one_step_errors_
    else:
        raise _needs_healthy(model, "(y, u)")
    recordings, is_several = _one_step_errors(model, *data)
    results = []
    for y, errors in recordings:
        pairs = zip(errors.T, usual.T, strict=True)
        flags = [is_large_or_lasting(own, _sound(sound), rate) for own, sound in pairs]
        results.append(_like(y, np.column_stack(flags)))
    return results if is_several else results[0]


def _one_step_errors(model: Any, y: Any, u: Any = None) -> tuple[list[tuple[Any, Floats]], bool]:
    """Each recording with its errors, and whether there were several."""
    predictions = model.predict(y, u)
    is_several = isinstance(predictions, list)
    pairs = zip(y, predictions, strict=True) if is_several else [(y, predictions)]
    return [(own, _errors(own, predicted)) for own, predicted in pairs], is_several


def _of_density(model: Any, X: Any, rate: float, healthy: Any) -> Any:
    from evoplug.control.limits import least_log_density

    scores = np.asarray(model.score_samples(X))
    gaps = np.isnan(np.asarray(X, np.float64))
    patterns, pattern_of = np.unique(gaps, axis=0, return_inverse=True)
    if healthy is not None:
        sound = np.asarray(healthy[0], np.float64)
    elif hasattr(model, "sample"):
        count = np.clip(_ROWS_DRAWN_IN_ALL // len(patterns), _FEWEST_DRAWN, _ROWS_DRAWN)
        sound = np.asarray(model.sample(int(count), random_state=0))
    else:
        raise _needs_healthy(model, "X")
    limits = np.full(len(patterns), -np.inf)
    for place, is_missing in enumerate(patterns):
        if not is_missing.all():
            rows = np.where(is_missing, np.nan, sound[~np.isnan(sound[:, ~is_missing]).any(axis=1)])
            rows = type(X)(rows, columns=X.columns) if hasattr(X, "iloc") else rows
            usual = _sound(np.asarray(model.score_samples(rows)))
            limits[place] = least_log_density(usual, int((~is_missing).sum()), rate)
    return scores < limits[pattern_of.ravel()]


def _errors(y: Any, predictions: Any) -> Floats:
    """Rows x outputs."""
    measured = np.asarray(y, np.float64)
    if measured.size != np.size(predictions) or len(measured) != len(predictions):
        raise ValueError(
            f"y has shape {measured.shape}, but the predictions have {np.shape(predictions)}."
        )
    errors = measured - np.reshape(np.asarray(predictions), measured.shape)
    return errors[:, None] if errors.ndim == 1 else errors


def _sound(values: Floats) -> Floats:
    known = values[np.isfinite(values)]
    if len(known) < _FEWEST_HEALTHY:
        raise ValueError(
            f"Alarms need {_FEWEST_HEALTHY} healthy rows to set their limits by, but there are "
            f"{len(known)}. Pass a longer record as `healthy`."
        )
    return known


def _like(y: Any, flags: Bools) -> Any:
    shaped = flags.reshape(np.shape(y))
    return y.notna() & shaped if hasattr(y, "iloc") else shaped


def _needs_healthy(model: Any, form: str) -> ValueError:
    return ValueError(
        f"This {type(model).__name__} does not know how large its errors are. From Python, pass "
        f"rows that are known to be sound as healthy={form}."
    )
