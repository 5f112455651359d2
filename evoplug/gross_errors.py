"""Finds gross errors: lone cells that neither their column's tail nor their row accounts for.

A slipped unit or a corrupt byte would set a column's scale and hold a fit by its leverage. A cell's
lead is its distance from the column's median, over that of the next farthest cell. A heavy tail
shows in the leads further in, and a real event shows in the rest of its row, so both stay data.
"""

import math
from collections.abc import Sequence

import numpy as np

from evoplug.numerics.arrays import Bools, Floats, Indices
from evoplug.numerics.scaling import Table

LEAST_LEAD = 10.0  # A slipped decimal point.

_FEWEST_ROWS = 10  # With fewer, a large lead arises by chance.
_MOST_CELLS = 3  # Of a column. More are a group, and so data.
# A cell that resembles another is likelier to be real, so each multiplies the lead that is needed:
_FOR_EACH_LIKE_INPUT = 10.0
_FOR_EACH_LIKE_TARGET = 100.0  # Rare events look like this, and no response can vouch for them.
_VAST_LEAD = 1e5  # No one scale can serve both such a cell and the others, whatever the tail.
_CHANCE = 1e-3  # That the top value of a power-law tail is taken for an error.
_TAIL = 30  # Cells from which that tail's weight is estimated.
_LIGHTEST_TAIL = 0.25  # About a normal's. Ties would otherwise suggest no tail at all.
_LEAD_OF_A_CAUSE = 3.0
_RESPONSE = 5.0  # Standard deviations of a linear model's residuals.
_ROWS_EXAMINED = 2000
_CELLS_NAMED = 3


def gross_errors(X: Table, Y: Table | None = None, least_lead: float = LEAST_LEAD) -> Bools:
    """Marks them among the cells of inputs and targets, ``[X, Y]``. NaN is ignored.

    Without `Y`, any column may account for another. A model that can hold a far cell at no cost to
    the rest should raise `least_lead`.
    """
    if Y is None:
        return _without_a_cause(X, None, least_lead)
    far_inputs = _far_cells(X, least_lead, _FOR_EACH_LIKE_INPUT)
    far_targets = _without_a_cause(Y, X, least_lead)
    if far_inputs.any():
        responds = _responds(X, Y, far_inputs, np.asarray(far_targets.any(axis=1)))
        # The lags of one signal hold the same value in several columns.
        far_inputs &= ~np.isin(X, X[far_inputs & responds[:, None]])
    return np.hstack([far_inputs, far_targets])


def describe_gross_errors(
    table: Table, cells: Bools, names: Sequence[str], positions: Indices
) -> str:
    """Names the first few `cells`. `positions` say where each row stood in the user's table."""
    named = [
        f"{names[column]!r} is {table[row, column]:g} in row {positions[row]}"
        for row, column in np.argwhere(cells)[:_CELLS_NAMED].tolist()
    ]
    return (
        f"{cells.sum()} cell(s) are out of all proportion to their columns, and are not fitted: "
        f"{'; '.join(named)}. That is beyond any tail that the other values could have."
    )


def _without_a_cause(effects: Table, causes: Table | None, least_lead: float) -> Bools:
    """The far `effects` in whose rows no cause stands out. With None, the other effects are those.

    A vast lead is never accounted for, since a whole row may be corrupt.
    """
    is_far = _far_cells(effects, least_lead, _FOR_EACH_LIKE_TARGET)
    if not is_far.any():
        return is_far
    candidates = effects if causes is None else causes
    outstanding = np.sum([_stands_out(column) for column in candidates.T], axis=0)
    has_cause = outstanding > (1 if causes is None else 0)
    return np.asarray(is_far & (~has_cause[:, None] | _far_cells(effects, _VAST_LEAD, 1.0)))


def _far_cells(table: Table, least_lead: float, for_each_like: float) -> Bools:
    is_far = np.zeros(table.shape, np.bool_)
    for place, column in enumerate(table.T):
        if _may_lead(column, least_lead):
            distances = _distances(column)
            tail = min(_MOST_CELLS + _TAIL, np.count_nonzero(~np.isnan(column)) // 2)
            order = distances.argsort()[::-1][:tail]
            logs = np.log(distances[order][distances[order] > 0])
            is_far[order[: _count_too_far(logs, least_lead, for_each_like)], place] = True
    return is_far


def _some(count: int) -> slice:
    return slice(None, None, 1 + count // _ROWS_EXAMINED)


def _may_lead(column: Table, lead: float) -> bool:
    """A quick test on a sample, which spares most columns a sort of all their cells."""
    sample = column[_some(len(column))]
    sample = np.sort(sample[~np.isnan(sample)]).astype(np.float64)
    if len(sample) < _FEWEST_ROWS:
        return bool(np.count_nonzero(~np.isnan(column)) >= _FEWEST_ROWS)
    middle = sample[len(sample) // 2]
    reach = max(np.fmax.reduce(column) - middle, middle - np.fmin.reduce(column))
    return bool(reach / lead > np.sort(np.abs(sample - middle))[-_MOST_CELLS - 1])


def _distances(column: Table) -> Floats:
    """From the median, and 0 for a missing value."""
    observed = column[~np.isnan(column)].astype(np.float64)
    middle = np.median(observed) if len(observed) else np.float64(0)
    return np.asarray(np.nan_to_num(np.abs(column - middle)), np.float64)


def _stands_out(column: Table) -> Bools:
    distances = _distances(column)
    return np.asarray(distances / _LEAD_OF_A_CAUSE > np.sort(distances)[-_MOST_CELLS - 1])


def _count_too_far(logs: Floats, least_lead: float, for_each_like: float) -> int:
    """How many of the cells with these falling log distances no tail accounts for."""
    leads = -np.diff(logs)
    too_far = 0
    alike = 0
    for rank, lead in enumerate(leads[:_MOST_CELLS], 1):
        needed = max(math.log(least_lead * for_each_like**alike), _lead_by_chance(logs[rank:]))
        if lead > min(needed, math.log(_VAST_LEAD)):
            too_far = rank
        alike = 0 if lead > math.log(LEAST_LEAD) else alike + 1
    return too_far


def _lead_by_chance(logs: Floats) -> float:
    """The log lead that a power-law tail with these falling log distances exceeds with `_CHANCE`.

    Each log lead times its rank is exponential, with the tail's weight as its mean. So the first,
    over the sum of k others, exceeds t with the chance ``(1 + t) ** -k`` for any weight.
    """
    count = len(logs) - 1
    if count < 1:
        return math.inf
    total = float(-np.diff(logs) @ np.arange(2, count + 2))
    return max(total, count * _LIGHTEST_TAIL) * math.expm1(-math.log(_CHANCE) / count)


def _responds(X: Table, Y: Table, far_inputs: Bools, is_unsound: Bools) -> Bools:
    """The rows with `far_inputs` whose sound targets the other inputs are far from explaining."""
    has_far_input = np.asarray(far_inputs.any(axis=1))
    suspects = np.flatnonzero(has_far_input & ~is_unsound)
    responds = np.zeros(len(Y), np.bool_)
    for y in Y.T:
        others = np.flatnonzero(~has_far_input & ~is_unsound & ~np.isnan(y))
        if not len(others):
            continue
        rows = np.append(suspects, others[_some(len(others))])
        design = _design(X[rows][:, ~far_inputs.any(axis=0)])
        usual = slice(len(suspects), None)
        with np.errstate(over="ignore"):
            misses = y[rows] - design @ np.linalg.lstsq(design[usual], y[rows][usual])[0]
            responds[suspects] |= np.abs(misses[: len(suspects)]) > _RESPONSE * misses[usual].std()
    return responds


def _design(X: Table) -> Floats:
    """A constant, and the inputs over their ranges. A missing value counts as the mean."""
    lows = np.fmin.reduce(X).astype(np.float64)
    spans = np.fmax.reduce(X) - lows
    scaled = (X - lows) / np.where(spans > 0, spans, np.inf)
    means = np.nansum(scaled, axis=0) / np.maximum((~np.isnan(scaled)).sum(axis=0), 1)
    return np.column_stack([np.ones(len(X)), np.nan_to_num(scaled - means)])
