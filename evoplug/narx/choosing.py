"""Chooses lags from the data: those that a sparse polynomial model needs."""

from collections.abc import Sequence

import numpy as np

from evoplug.narx.lags import Wanted
from evoplug.narx.stepwise import MOST_ROWS, useful_terms
from evoplug.numerics.arrays import Floats
from evoplug.series.lags import MAX_REGRESSORS, Lags
from evoplug.series.records import Record

LONGEST = 30
_ROWS_A_LAG = 15


def choose_lags(record: Record, wanted: Sequence[Wanted], delays: Sequence[int]) -> Lags:
    """Fill in the lags of signals for which `wanted` is None. `delays` are the least allowed."""
    n_outputs = record.n_outputs
    if None not in wanted:
        return Lags(tuple(tuple(lags or ()) for lags in wanted), n_outputs)
    room = (MAX_REGRESSORS // 2) // len(wanted)
    longest = max(2, min(LONGEST, room, int(record.ages.max(initial=0)) // _ROWS_A_LAG))
    while True:
        offered = [
            range(delay, delay + longest + (delay == 0)) if lags is None else lags
            for lags, delay in zip(wanted, delays, strict=True)
        ]
        candidates = Lags(tuple(map(tuple, offered)), n_outputs)
        X, Y = _complete_rows(record, candidates)
        if longest <= 2 or len(X) >= min(MOST_ROWS, len(record.values)) / 2:
            break
        longest //= 2  # Long lags would lose too many rows to the gaps.
    useful = {(output, 1) for output in range(n_outputs)}
    short = [c for c, (s, lag) in enumerate(candidates.pairs) if lag in offered[s][:3]]
    for y in Y.T if len(X) > 2 else ():
        useful |= {candidates.pairs[c] for term in useful_terms(X, y, short) for c in term}
    chosen = [
        sorted(lag for s, lag in useful if s == signal) if lags is None else lags
        for signal, lags in enumerate(wanted)
    ]
    return Lags(tuple(map(tuple, chosen)), n_outputs)


def _complete_rows(record: Record, lags: Lags) -> tuple[Floats, Floats]:
    """Evenly spread rows without a gap, taken without building the whole table."""
    rows = np.flatnonzero(record.ages >= lags.history)
    rows = rows[:: max(1, len(rows) // MOST_ROWS)]
    signals, steps = np.array(lags.pairs).T
    X = record.values[rows[:, None] - steps, signals]
    Y = record.values[rows, : lags.n_outputs]
    complete = ~(np.isnan(X).any(axis=1) | np.isnan(Y).any(axis=1))
    return X[complete], Y[complete]
