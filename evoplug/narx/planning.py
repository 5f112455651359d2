"""Decides from the record what is to be fitted: the horizon, the lags, and what integrates."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from evoplug.errors import require_count
from evoplug.models import Horizon, Regressor, fits_free_run
from evoplug.models.settings import models_inside
from evoplug.narx.choosing import choose_lags
from evoplug.narx.lags import Wanted, for_each, wanted_lags
from evoplug.narx.stepwise import has_curvature
from evoplug.narx.training import training_rows
from evoplug.numerics.arrays import Floats
from evoplug.series.differences import Differences
from evoplug.series.lags import MAX_LAG, MAX_STEPS, Lags
from evoplug.series.linear.line import Line
from evoplug.series.linear.stability import Behaviour, behaviours
from evoplug.series.linear.tuning import LinearModel
from evoplug.series.records import Record
from evoplug.series.residuals import autocorrelation

_FEWEST_ROWS = 50  # To tell that errors are white.


class Plan(NamedTuple):
    """`behaviours` has one for each output, or none if the plant was not examined.

    `line` is as in `Feedback`.
    """

    differences: Differences
    horizon: Horizon
    behaviours: Sequence[Behaviour] = ()
    line: Floats | None = None


def plan(record: Record, settings: Mapping[str, Any]) -> Plan:
    """`settings` are those of `Narx`. The plant is examined only if they leave the horizon open."""
    wanted, least_lags = _wanted(record, settings)
    horizon = _stated_horizon(settings["estimator"], settings["horizon"], bool(record.inputs))
    if horizon is not None:
        lags, linear = choose_lags(record, wanted, least_lags, horizon)
        return Plan(Differences(lags), horizon, line=_on_lags(linear, lags))
    kinds = behaviours(record.values, record.ages, record.n_outputs)
    limits = [own.longest_run for own in kinds if own.longest_run]
    horizon = min(limits) if limits else "free"
    if limits:  # It was measured under feedback, which makes the present input an effect.
        least_lags = [max(lag, 1) for lag in least_lags]
    integrating = tuple(place for place, own in enumerate(kinds) if own.kind == "integrating")
    lags, linear = choose_lags(record, wanted, least_lags, horizon, integrating)
    integrating = tuple(output for output in integrating if Differences.are_possible(lags, output))
    if not limits and not integrating and _line_suffices(record, lags):
        horizon = 1
    line = None if integrating or horizon == 1 else _on_lags(linear, lags)
    return Plan(Differences(lags, integrating), horizon, kinds, line)


def _on_lags(linear: LinearModel | None, lags: Lags) -> Floats | None:
    """Its slopes on these lags and then its intercepts; None unless they include its own."""
    if linear is None or not set(linear.lags.pairs) <= set(lags.pairs):
        return None
    coefficients = np.zeros((len(lags.pairs) + 1, lags.n_outputs))
    coefficients[list(map(lags.pairs.index, linear.lags.pairs))] = linear.line.slopes
    coefficients[-1] = linear.line.level - linear.line.centre @ linear.line.slopes
    return coefficients


def _wanted(record: Record, settings: Mapping[str, Any]) -> tuple[list[Wanted], list[int]]:
    """Each signal's lags if they are stated, and each input's least lag."""
    y_names, u_names = record.names()
    delay = settings["delay"]
    is_each = isinstance(delay, list | tuple | Mapping) and u_names
    delays = for_each("delay", delay, u_names) if is_each else [delay] * len(u_names)
    wanted = wanted_lags("y_lags", settings["y_lags"], y_names, least=1)
    inputs = wanted_lags("u_lags", settings["u_lags"], u_names, least=0) if u_names else []
    for lags, own_delay in zip(inputs, delays, strict=True):
        require_count("delay", own_delay, least=0, most=MAX_LAG)
        wanted.append(lags and [lag + int(own_delay) for lag in lags])
    return wanted, list(map(int, delays))


def _stated_horizon(estimator: Regressor, horizon: Any, has_inputs: bool) -> Horizon | None:
    """None if the record is to decide."""
    if horizon is None:
        if has_inputs and not fits_free_run(estimator):
            _warn_if_wrapped(estimator)
        return None if has_inputs and fits_free_run(estimator) else 1
    if horizon != "free":
        require_count("horizon, unless it is 'free',", horizon, most=MAX_STEPS)
    if horizon != 1 and not fits_free_run(estimator):
        raise ValueError(
            f"horizon={horizon!r} needs an estimator that can fit its own free run, such "
            f"as NeuralTreeRegressor(), and {estimator!r} cannot. Leave horizon out."
        )
    return "free" if horizon == "free" else int(horizon)


def _warn_if_wrapped(estimator: Regressor) -> None:
    """A wrapper may change the columns, so nothing inside it can know which ones are fed back."""
    for inner in filter(fits_free_run, models_inside(estimator)):
        warnings.warn(
            f"{type(inner).__name__} can fit its free run only if Narx is given it directly. "
            f"Inside a {type(estimator).__name__} it is fitted one step ahead. Take it out, or "
            f"pass horizon=1.",
            stacklevel=5,
        )


def _line_suffices(record: Record, lags: Lags) -> bool:
    """Whether a line's one-step errors are white, and no product of regressors lowers them.

    The noise then drives the plant. A free-run fit would take its slow wandering for structure,
    while a one-step fit is the most likely model.
    """
    X, Y, _ = training_rows(record, lags)
    pairs = zip(Y.T, (Y - Line.fit(X, Y).predict(X)).T, strict=True)
    return len(X) >= _FEWEST_ROWS and all(
        autocorrelation(errors, "").passes and not has_curvature(X, y) for y, errors in pairs
    )
