"""Chooses lags from the data, by stepwise selection of a polynomial's terms under BIC."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from evoplug.narx.feedback import Floats
from evoplug.narx.lags import MAX_REGRESSORS, Lags, Wanted
from evoplug.narx.records import Record

LONGEST = 30
_ROWS_A_LAG = 15
_MOST_ROWS = 4000
_MOST_TERMS = 30
_MOST_FACTORS = 10  # Regressors that may enter products.

Term = tuple[int, ...]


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
        if longest <= 2 or len(X) >= min(_MOST_ROWS, len(record.values)) / 2:
            break
        longest //= 2  # Long lags would lose too many rows to the gaps.
    found = {(output, 1) for output in range(n_outputs)}
    for y in Y.T if len(X) > 2 else ():
        found |= {candidates.pairs[column] for column in _useful_columns(X, y, candidates)}
    chosen = [
        sorted(lag for s, lag in found if s == signal) if lags is None else lags
        for signal, lags in enumerate(wanted)
    ]
    return Lags(tuple(map(tuple, chosen)), n_outputs)


def _complete_rows(record: Record, lags: Lags) -> tuple[Floats, Floats]:
    """Evenly spread rows without a gap, taken without building the whole table."""
    rows = np.flatnonzero(record.ages >= lags.history)
    rows = rows[:: max(1, len(rows) // _MOST_ROWS)]
    signals, steps = np.array(lags.pairs).T
    X, Y = record.values[rows[:, None] - steps, signals], record.values[rows, : lags.n_outputs]
    complete = ~(np.isnan(X).any(axis=1) | np.isnan(Y).any(axis=1))
    return X[complete], Y[complete]


def _useful_columns(X: Floats, y: Floats, lags: Lags) -> set[int]:
    X = (X - X.mean(axis=0)) / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
    powers = [(column,) * power for power in (1, 2, 3) for column in range(X.shape[1])]
    first = _stepwise(X, y, powers)
    # A lag may matter only in a product, so the shortest get that chance too.
    short = [c for c, (s, lag) in enumerate(lags.pairs) if lag in lags.by_signal[s][:3]]
    factors = list(dict.fromkeys([*(term[0] for term in first), *short]))[:_MOST_FACTORS]
    products = [t for size in (2, 3) for t in combinations_with_replacement(sorted(factors), size)]
    terms = list(dict.fromkeys([*powers[: X.shape[1]], *first, *products]))
    return {column for term in _stepwise(X, y, terms) for column in term}


def _stepwise(X: Floats, y: Floats, terms: list[Term]) -> list[Term]:
    """Add or drop the term that most lowers BIC, with a further price on each column's choice."""
    design = np.column_stack([*(X[:, term].prod(axis=1) for term in terms), y])
    design -= design.mean(axis=0)
    design /= np.linalg.norm(design, axis=0) + 1e-300
    swept, n_rows = design.T @ design, len(y)
    uses = np.zeros((len(terms), X.shape[1]))
    for place, term in enumerate(terms):
        uses[place, term] = 1
    inside: list[int] = []
    for _ in range(4 * _MOST_TERMS):
        is_in, counts = np.isin(np.arange(len(terms)), inside), uses[inside].sum(axis=0)
        columns = np.where(is_in, uses @ (counts == 1), uses @ (counts == 0))
        prices = math.log(n_rows) + 2 * math.log(X.shape[1]) * columns
        pivots, error = swept.diagonal()[:-1], swept[-1, -1]
        allowed = is_in | (pivots > 1e-9) & (len(inside) < min(_MOST_TERMS, n_rows // 4))
        after = error - swept[-1, :-1] ** 2 / np.where(allowed, pivots, np.inf)
        change = n_rows * np.log((after.clip(0) + 1e-10) / (max(error, 0) + 1e-10))
        change = np.where(allowed, change + np.where(is_in, -prices, prices), np.inf)
        if change[best := int(change.argmin())] >= 0:
            break
        _sweep(swept, best)
        inside = [term for term in inside if term != best] if is_in[best] else [*inside, best]
    return [terms[place] for place in inside]


def _sweep(matrix: Floats, pivot: int) -> None:
    """Dempster's sweep, which takes a regressor in, or out again if it was in."""
    column, height = matrix[pivot].copy(), matrix[pivot, pivot]
    matrix -= np.outer(column, column / height)
    matrix[pivot] = matrix[:, pivot] = column / abs(height)
    matrix[pivot, pivot] = -1 / height
