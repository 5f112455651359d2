"""Chooses lags from the data, for the horizon that is to be fitted."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from evoplug.models import Horizon
from evoplug.narx.lags import Wanted
from evoplug.narx.stepwise import MOST_ROWS, Term, useful_terms
from evoplug.numerics.arrays import Floats
from evoplug.series.lags import MAX_REGRESSORS, Lags
from evoplug.series.linear.dead_time import dead_times
from evoplug.series.linear.tuning import LinearModel, Tuner, thinned
from evoplug.series.records import Record
from evoplug.series.running import Series
from evoplug.series.seasons import calendar_periods, periods_in

LONGEST = 30
_ROWS_A_LAG = 15
_AROUND_A_DEAD_TIME = range(-4, 8)
_AROUND_A_PERIOD = (0, 1)
_LEAST_ORDER = 3  # A linear model shows too few of the lags that a nonlinear one can use.
_SHORT_DEAD_TIME = 10  # A linear model may pass a slow response off as one so short.
_SLACK = 1.05  # Times the best linear model's error, for one with fewer lags.
_ROWS_OF_A_CLEAR_TERM = 100  # So few that a term must lower the variance by about a tenth.

Pair = tuple[int, int]
"""A signal and a lag."""


def choose_lags(
    record: Record, wanted: Sequence[Wanted], least_lags: Sequence[int], horizon: Horizon,
    integrating: tuple[int, ...] = (),
) -> tuple[Lags, LinearModel | None]:  # fmt: skip
    """Fill in the lags of signals for which `wanted` is None. `least_lags` are the inputs'.

    Also gives the linear model whose lags were taken, if any was.
    """
    n_outputs = record.n_outputs
    if None not in wanted:
        return Lags(tuple(tuple(lags or ()) for lags in wanted), n_outputs), None
    suggestions = dead_times(*thinned(record.values, record.ages), n_outputs)
    seasonal = [period + shift for period in _periods(record) for shift in _AROUND_A_PERIOD]
    candidates, X, Y = _candidates(record, wanted, least_lags, suggestions, seasonal)
    linear = None
    if horizon == 1:
        useful = _pairs(candidates, _terms(candidates, X, Y))
    else:
        curves = [
            [term for term in _terms(candidates, X, y[:, None], _ROWS_OF_A_CLEAR_TERM) if term[1:]]
            for y in Y.T
        ]
        # A linear model takes on lags to mimic curvature, which the estimator can fit as it is.
        slack = _SLACK if all(curves) else 1.0
        useful, linear = _of_a_linear_model(record, least_lags, horizon, integrating, slack)
        useful |= _pairs(candidates, chain(*curves))
        if seasonal:
            one_step = _pairs(candidates, _terms(candidates, X, Y))
            useful |= {(s, lag) for s, lag in one_step if s < n_outputs and lag in seasonal}
    useful |= {(output, 1) for output in range(n_outputs)}
    chosen = [sorted(lag for s, lag in useful if s == signal) for signal in range(len(wanted))]
    for output in integrating:  # Its changes need lags without a hole.
        chosen[output] = list(range(1, max(chosen[output]) + 1))
    for place, (least, suggested) in enumerate(zip(least_lags, suggestions, strict=True)):
        first = min((lag for lag in suggested if lag >= least), default=max(least, 1))
        # The user gave this input, and a polynomial's failure to use it proves nothing.
        chosen[n_outputs + place] = chosen[n_outputs + place] or [first, first + 1]
    by_signal = [own if lags is None else lags for own, lags in zip(chosen, wanted, strict=True)]
    return Lags(tuple(map(tuple, by_signal)), n_outputs), linear


def _periods(record: Record) -> list[int]:
    """With inputs, a pattern that repeats may be only theirs, unless it follows the calendar."""
    dated = calendar_periods(record.sampling)
    if record.inputs and not dated:
        return []
    periods = periods_in(Series.of_record(record), record.sampling)
    return [period for period in periods if period in dated or not record.inputs]


def _of_a_linear_model(
    record: Record, least_lags: Sequence[int], horizon: Horizon, integrating: tuple[int, ...],
    slack: float,
) -> tuple[set[Pair], LinearModel]:  # fmt: skip
    """The simplest one within `slack` times the best on held-back rows, and lags around its own."""
    tuner = Tuner(record.values, record.ages, record.n_outputs, least_lags)
    best = tuner.simplest(tuner.best(horizon, integrating), horizon, slack)
    order = min(math.ceil(_LEAST_ORDER / record.n_outputs), tuner.highest_order)
    lags = best._replace(y_order=max(best.y_order, order)).lags(record.n_outputs)
    pairs = set(lags.pairs)
    for place, (least, first) in enumerate(zip(least_lags, best.dead_times, strict=True)):
        starts = {first}
        if first <= _SHORT_DEAD_TIME or not tuner.suggestions[place]:
            starts.add(max(least, 1))
        signal = record.n_outputs + place
        pairs |= {(signal, lag) for start in starts for lag in range(start, max(start, 1) + order)}
    return pairs, tuner.model(best)


def _terms(candidates: Lags, X: Floats, Y: Floats, most_rows: int | None = None) -> list[Term]:
    """Those of a sparse cubic polynomial for each output, one step ahead."""
    offered = candidates.by_signal
    short = [c for c, (signal, lag) in enumerate(candidates.pairs) if lag in offered[signal][:3]]
    return (
        [term for y in Y.T for term in useful_terms(X, y, short, most_rows)] if len(X) > 2 else []
    )


def _pairs(candidates: Lags, terms: Iterable[Term]) -> set[Pair]:
    return {candidates.pairs[column] for term in terms for column in term}


def _candidates(
    record: Record, wanted: Sequence[Wanted], least_lags: Sequence[int],
    suggestions: Sequence[Sequence[int]], seasonal: Sequence[int],
) -> tuple[Lags, Floats, Floats]:  # fmt: skip
    """The lags on offer, and rows of them and of the outputs."""
    room = (MAX_REGRESSORS // 2) // len(wanted)
    longest = max(2, min(LONGEST, room, int(record.ages.max(initial=0)) // _ROWS_A_LAG))
    firsts = [1] * record.n_outputs + list(least_lags)
    peaks = [*[()] * record.n_outputs, *suggestions]
    while True:
        offered = []
        for signal, (lags, first) in enumerate(zip(wanted, firsts, strict=True)):
            late = {peak + shift for peak in peaks[signal] for shift in _AROUND_A_DEAD_TIME}
            late |= set(seasonal if signal < record.n_outputs else ())
            early = range(first, first + longest + (first == 0))
            both = [*early, *sorted(lag for lag in late if lag >= early.stop)[:room]]
            offered.append(both if lags is None else lags)
        candidates = Lags(tuple(map(tuple, offered)), record.n_outputs)
        X, Y = _complete_rows(record, candidates)
        is_shortest = longest <= 2 and not any(peaks) and not seasonal
        if len(X) >= min(MOST_ROWS, len(record.values)) / 2 or is_shortest:
            return candidates, X, Y
        # Long lags would lose too many rows to the gaps.
        if seasonal:
            seasonal = seasonal[: -len(_AROUND_A_PERIOD)]
            continue
        peaks = peaks if longest > 2 else [()] * len(peaks)
        longest = max(2, longest // 2)


def _complete_rows(record: Record, lags: Lags) -> tuple[Floats, Floats]:
    """Evenly spread rows without a gap, taken without building the whole table."""
    rows = np.flatnonzero(record.ages >= lags.history)
    rows = rows[:: max(1, len(rows) // MOST_ROWS)]
    signals, steps = np.array(lags.pairs).T
    X = record.values[rows[:, None] - steps, signals]
    Y = record.values[rows, : lags.n_outputs]
    complete = ~(np.isnan(X).any(axis=1) | np.isnan(Y).any(axis=1))
    return X[complete], Y[complete]
