"""Makes cells that are no measurements count as missing, in a fit and in its predictions."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evoplug.categories import Levels, gross_cells, numbers_only
from evoplug.flags import (
    FlagSetting,
    FlagWarning,
    describe_left_out,
    find_flags,
    flagged_cells,
    flags_to_remember,
    too_few_rows,
)
from evoplug.gross_errors import LEAST_LEAD, describe_gross_errors, gross_errors
from evoplug.numerics.arrays import Floats

_FEWEST_ROWS = 2
_LEAD_THAT_A_COMPONENT_HOLDS = 1e4  # Up to here a far row costs a cross-validated density nothing.
_CALLER = 4  # The user's line, above this module's function and two of the estimator's methods.


class Screened(NamedTuple):
    """A table, or inputs and targets, with the (column, value) pairs that count as flags."""

    parts: list[Floats]
    weights: Floats
    flags: Floats


def screened(
    parts: list[Floats], weights: Floats, names: Sequence[str], setting: FlagSetting, method: str,
    levels: Sequence[Levels] | None,
) -> Screened:  # fmt: skip
    """With NaN for each flag and gross error, and a warning that names those.

    A row loses its weight if that leaves it no target, or a gap that the method cannot take.
    """
    rows = np.flatnonzero(weights > 0)
    table = np.hstack([part.take(rows, axis=0) for part in parts])
    flags = find_flags(numbers_only(table, levels).T, names, setting)
    if flags:
        warnings.warn(describe_left_out(flags), FlagWarning, stacklevel=_CALLER)
    is_gap = flagged_cells(table, flags)
    table[is_gap] = np.nan
    n_inputs = parts[0].shape[1]
    if len(parts) > 1:
        errors = gross_cells(table[:, :n_inputs], table[:, n_inputs:], levels)
    else:  # The papers' methods scale by variance or range, which one far cell would set.
        lead = _LEAD_THAT_A_COMPONENT_HOLDS if method == "auto" else LEAST_LEAD
        errors = gross_errors(table, least_lead=lead)
    if errors.any():
        warnings.warn(describe_gross_errors(table, errors, names, rows), stacklevel=_CALLER)
        table[errors] = np.nan
        is_gap |= errors
    if is_gap.any():
        parts = [part.copy() for part in parts]
        for part, cells in zip(parts, np.hsplit(table, [n_inputs]), strict=False):
            part[rows] = cells
        lacking = np.isnan(parts[-1][rows])
        is_lost = lacking.all(axis=1)
        if method == "posterior":
            is_lost = is_gap[:, -lacking.shape[1] :].any(axis=1)
        weights = weights.copy()
        weights[rows[is_lost]] = 0.0
        if flags and (left := int(np.count_nonzero(weights))) < _FEWEST_ROWS:
            raise too_few_rows(flags, left)
    return Screened(parts, weights, flags_to_remember(table, flags, setting))
