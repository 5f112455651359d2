"""What an `Encoding` does to a row, as expressions."""

import math
from collections.abc import Sequence
from typing import Any

from evoplug.categories import UNSEEN, Encoding, Feature, Filling
from evoplug.categories.filling import SWEEPS
from evoplug.equations.expressions import Expression, weighted_sum, where
from evoplug.equations.functions import any_of, clip, is_flag, is_missing, or_else
from evoplug.numerics.arrays import Floats

MOST_FILLED = 60  # The code that fills gaps grows as the square of the number of features.


def levels_of(encoding: Encoding | None) -> dict[int, Sequence[Any]]:
    """As `Equations` takes them."""
    columns = enumerate(encoding.levels if encoding else ())
    return {column: levels for column, levels in columns if levels is not None}


def without_flags(cells: Sequence[Expression], flags: Floats) -> list[Expression]:
    """With NaN for a logger's flag. `flags` has rows of (column, value)."""
    marks = is_flag(cells, flags)
    return [where(mark, math.nan, cell) for mark, cell in zip(marks, cells, strict=True)]


def with_gaps(encoding: Encoding, cells: Sequence[Expression]) -> list[Expression]:
    """What the encoding's method of this name gives."""
    return [_feature(feature, cells[feature.column]) for feature in encoding.features]


def known(encoding: Encoding, cells: Sequence[Expression]) -> list[Expression]:
    """What the encoding's method of this name gives."""
    values = with_gaps(encoding, cells)
    for place, (column, kind, _) in enumerate(encoding.features):
        if kind in ("level", "effect"):
            is_unknown = is_missing(cells[column]) | (cells[column] == UNSEEN)
            values[place] = where(is_unknown, math.nan, values[place])
    return values


def can_fill(encoding: Encoding | None) -> bool:
    """Whether `filled` leaves no gap: up to `MOST_FILLED` features, or if means are enough."""
    return encoding is not None and len(encoding.filling.slopes) <= MOST_FILLED


def filled(encoding: Encoding, cells: Sequence[Expression]) -> list[Expression]:
    """What the encoding's method of this name gives, if it `can_fill`."""
    values = with_gaps(encoding, cells)
    numbers = [place for place, own in enumerate(encoding.features) if own.kind == "number"]
    if not can_fill(encoding):
        return values
    has_gap = any_of(is_missing(values[place]) for place in numbers).named("has gap")
    estimates = _estimates(encoding.filling, values, numbers)
    for place in numbers:
        values[place] = where(has_gap, or_else(values[place], estimates[place]), values[place])
    return values


def _feature(feature: Feature, cell: Expression) -> Expression:
    if feature.kind == "number":
        return cell
    if feature.kind == "missing":
        return is_missing(cell)
    cases = [cell == level for level in range(len(feature.table) - 2)]
    return weighted_sum(feature.table, [*cases, is_missing(cell), cell == UNSEEN])


def _estimates(filling: Filling, values: list[Expression], numbers: list[int]) -> list[Expression]:
    means, low, high = filling.means, filling.low, filling.high
    gaps = list(map(is_missing, values))
    given = [clip(*parts) - mean for *parts, mean in zip(values, low, high, means, strict=True)]
    centred = list(given)
    for place in numbers:
        centred[place] = where(gaps[place], 0.0, given[place])
    for _ in range(SWEEPS):
        for place in numbers:
            line = weighted_sum(filling.slopes[place], centred) if filling.slopes.size else 0.0
            estimate = clip(line, low[place] - means[place], high[place] - means[place])
            centred[place] = where(gaps[place], estimate, given[place]).named("estimate")
    return [value + mean for value, mean in zip(centred, means, strict=True)]
