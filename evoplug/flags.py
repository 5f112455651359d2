"""Recognises flags: values such as -999 that a logger writes where it has no measurement.

Only values that loggers are known to use are suspected, and each is judged by its column's other
values. So an outage may have any length, and a dose or a switch is data however rare it is.

The suspects are runs of nines such as -999, -999.9 and 9999, the limits of integers such as 32767,
and overloads such as 9.9e37 and 1e20.

- One that lies far from all the other values, in any number of rows, is a flag. In an input it
  counts as missing, even if it first appears in `predict`. A row with a flagged target is not
  fitted.
- One that others run up to, as they do to a cap or a set point, is data.
- One that could be either, such as 999 in a column that is otherwise 0, raises `FlagError`.
"""

import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evoplug.numerics.arrays import Floats

__all__ = ["FlagError", "FlagWarning"]

FlagSetting = Literal["auto"] | Sequence[float]
"""Either "auto", or the values that are flags wherever they stand: an empty list for none."""

SETTING_CURES = (
    "If it marks missing values, pass flags=[{value}]. If it is a measurement, pass flags=[], or "
    "a list of the other values that are flags."
)

_NINES = [
    float("9" * whole + "." + "9" * part) for whole in range(3, 11) for part in (0, 1, 2, 3, 4)
]
_INTEGER_LIMITS = [32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1, 2**63]
_SCALED_LIMITS = [3276.7, 3276.8, 6553.5]  # Of registers that count in tenths.
_OVERLOADS = [9.9e37, 9.91e37, 9.99e37, 9.96921e36, 9.969209968386869e36]  # SCPI and NetCDF.
_FLOAT_LIMITS = [3.4e38, 3.40282e38, 3.402823e38, 3.4028235e38, 1.7976931348623157e308]
_POWERS = [float(f"1e{power}") for power in (20, *range(30, 39), 99, 100, 300, 308)]
_ROUND_NUMBERS = 10.0 ** np.arange(11)
_SIZES = [*_NINES, *_INTEGER_LIMITS, *_SCALED_LIMITS, *_OVERLOADS, *_FLOAT_LIMITS, *_POWERS]
_USUAL_FLAGS = [*_SIZES, *(-size for size in _SIZES), -99, -99.9, -99.99, -6999, -7999, -8888]
# These are as often measurements, so they are never taken for flags without asking.
_OCCASIONAL_FLAGS = [99, 99.9, 99.99, 255, 327.67, 655.35, 888, 7777, 7999, 8888]
_OCCASIONAL_FLAGS += [-9.99, -127, -200, -327.68, -777, -888, -7777]

_NEIGHBOURS = 20  # Distinct values. A column with fewer may hold set points, which can be anything.
_BULK = 0.99  # The share of a column that gives its span, which one absurd cell must not.
# How many such spans away from every other value a flag is beyond doubt:
_SPANS_IF_NEGATIVE = 0.5  # Nobody sets a dose or a cap to -999.
_SPANS_IF_POSITIVE = 3.0
_SPANS_FROM_SET_POINTS = 20.0
_LARGEST_SET_POINT = 1e15
_HEAP = 5  # Times as frequent as any neighbour.
_LARGEST_ROUND_NUMBER = 1000  # Prices and set points heap up at 999 of their own accord.
_TAIL = 0.01  # A heap with no more of the column beyond it is a cap.
_DROPPED_BITS = 12  # Of a float32, which leaves an index into a table of a megabyte.


class FlagError(ValueError):
    """A value could be a flag or a measurement, and the user must say which."""


class FlagWarning(UserWarning):
    """Flags were found, and were not fitted."""


class Flag(NamedTuple):
    """`value` stands for a missing measurement in `cells` of the column at position `column`."""

    column: int
    name: str
    value: float
    cells: int

    def __str__(self) -> str:
        return f"{self.name!r} is {_written(self.value)} in {self.cells:,} row(s)"


def find_flags(
    columns: Iterable[ArrayLike],
    names: Iterable[str],
    flags: FlagSetting = "auto",
    cures: str = SETTING_CURES,
) -> list[Flag]:
    """The flags in `columns`, such as ``table.T``. NaN is ignored.

    Raises `FlagError` if a value could as well be a measurement. Its message ends with `cures`,
    in which ``{value}`` stands for that value.
    """
    stated = _stated_values(flags)
    certain: list[Flag] = []
    doubtful: list[Flag] = []
    for position, (name, cells) in enumerate(zip(names, columns, strict=True)):
        column = np.asarray(cells, np.float64)
        for value, count, is_certain in _suspects(column, stated):
            (certain if is_certain else doubtful).append(Flag(position, name, value, count))
    # A logger has one flag for all its channels, so a clear case settles the doubtful ones.
    settled = {flag.value for flag in certain}
    if unsettled := [flag for flag in doubtful if flag.value not in settled]:
        raise FlagError(
            f"{'; '.join(map(str, unsettled))}. That could be a logger's flag or a measurement. "
            + cures.format(value=", ".join(map(_written, sorted(_values(certain + doubtful)))))
        )
    return sorted(certain + doubtful)


def flagged_cells(table: NDArray[Any], flags: Iterable[Flag]) -> NDArray[np.bool_]:
    """Where `table`, which is rows x columns, holds one of `flags` in that flag's own column."""
    mask = np.zeros(table.shape, np.bool_)
    for flag in flags:
        mask[:, flag.column] |= np.isin(table[:, flag.column], in_both_precisions([flag.value]))
    return mask


def describe_flags(flags: Iterable[Flag]) -> str:
    """A sentence that names each flag's column, value and count."""
    return f"Taken for a logger's flags, and not fitted: {'; '.join(map(str, flags))}."


def describe_left_out(flags: Iterable[Flag]) -> str:
    """The warning of an estimator that has a `flags` setting."""
    return f"{describe_flags(flags)} Pass flags=[] if these are measurements."


def too_few_rows(flags: Iterable[Flag], left: int) -> ValueError:
    """Such an estimator's error if it cannot fit the rows that are `left`."""
    return ValueError(
        f"{describe_flags(flags)} That leaves {left} row(s). Drop the column, or pass flags=[] "
        f"if these are measurements."
    )


def flags_to_remember(sound: NDArray[Any], flags: Sequence[Flag], setting: FlagSetting) -> Floats:
    """A row (column, value) for each value that is to count as a flag in new rows.

    `sound` is the training table without its `flags`, or its first columns. A flag that was found
    in one column also counts in any other whose range it is outside, and a stated one in all.
    """
    is_stated = not isinstance(setting, str)
    values = _values(flags) if isinstance(setting, str) else set(setting)
    pairs = {(flag.column, flag.value) for flag in flags if flag.column < sound.shape[1]}
    for value in filter(np.isfinite, np.array(list(values), np.float64)):
        is_outside = (value < np.fmin.reduce(sound)) | (value > np.fmax.reduce(sound))
        pairs |= {(column, value) for column in np.flatnonzero(is_outside | is_stated).tolist()}
    return np.array(sorted(pairs), np.float64).reshape(-1, 2)


def flags_met(table: NDArray[Any], remembered: Floats, names: Sequence[str]) -> list[Flag]:
    """Those that `flags_to_remember` gave and that `table` holds."""
    met = []
    for position, value in remembered.tolist():
        column = int(position)
        if count := int(np.isin(table[:, column], in_both_precisions([value])).sum()):
            met.append(Flag(column, names[column], value, count))
    return met


def flags_beyond(table: Floats, low: Floats, high: Floats, names: Sequence[str]) -> list[Flag]:
    """The usual flags in new rows that lie far outside the first columns' training ranges."""
    if np.fmin.reduce(table, None) > _TOP_NEGATIVE and np.fmax.reduce(table, None) < _LEAST_SIZE:
        return []
    inputs = table[:, : len(low)]
    spans = np.where(high > low, high - low, np.abs(high))
    below = np.where(low >= 0, 0.0, low - _SPANS_IF_NEGATIVE * spans)
    is_far = (inputs < below) | (inputs > np.maximum(high + _SPANS_IF_POSITIVE * spans, 0))
    flags = []
    for column in np.flatnonzero(is_far.any(axis=0)).tolist():
        far = inputs[is_far[:, column], column].astype(np.float64)
        flags += [Flag(column, names[column], v, n) for v, n, _ in _suspects(far, _USUAL)]
    return flags


def _values(flags: Iterable[Flag]) -> set[float]:
    return {flag.value for flag in flags}


def _written(value: float) -> str:
    """As a user would type it, also if it has been through a float32."""
    with np.errstate(over="ignore"):
        single = np.float32(value)
    is_rounded = float(single) == value and not (value.is_integer() and abs(value) < 2**53)
    return str(single if is_rounded else value).removesuffix(".0")


def _stated_values(flags: FlagSetting) -> Floats | None:
    if isinstance(flags, str) and flags == "auto":
        return None
    is_list = isinstance(flags, list | tuple) or np.ndim(flags) == 1
    if not is_list or not all(isinstance(value, Real) for value in list[Any](flags)):
        raise ValueError(
            f"flags must be 'auto', or a list of the values that mark a missing measurement, such "
            f"as [-999], or [] if there are none. It is {flags!r:.80}."
        )
    return in_both_precisions(list[Any](flags))


def in_both_precisions(values: Sequence[float]) -> Floats:
    """A file of float32 holds -999.9 as -999.9000244."""
    exact = np.array(values, np.float64)
    with np.errstate(over="ignore"):
        singles = exact.astype(np.float32).astype(np.float64)
    # But 9999.9999 would become 10,000, which is no flag.
    is_rounded_up = np.isin(np.abs(singles), _ROUND_NUMBERS) & (singles != exact)
    both = np.union1d(exact, singles[~is_rounded_up])
    return np.asarray(both[np.isfinite(both)], np.float64)


def _leading_bits(values: Floats) -> NDArray[np.uint32]:
    with np.errstate(over="ignore"):
        return values.astype(np.float32).view(np.uint32) >> np.uint32(_DROPPED_BITS)


_USUAL = in_both_precisions(_USUAL_FLAGS)
_TOP_NEGATIVE = _USUAL[_USUAL < 0].max()
_LEAST_SIZE = _USUAL[_USUAL > 0].min()
_KNOWN = in_both_precisions(_USUAL_FLAGS + _OCCASIONAL_FLAGS)
_MAY_BE_KNOWN = np.zeros(2 ** (32 - _DROPPED_BITS), np.bool_)
_MAY_BE_KNOWN[_leading_bits(_KNOWN)] = True


def _suspects(column: Floats, stated: Floats | None) -> list[tuple[float, int, bool]]:
    """Each value that may be a flag, its count, and whether it certainly is one."""
    if stated is not None:
        levels, counts = np.unique(column[np.isin(column, stated)], return_counts=True)
        return [(float(v), int(count), True) for v, count in zip(levels, counts, strict=True)]
    # The look-up spares most columns a sort.
    alike = column[_MAY_BE_KNOWN[_leading_bits(column)]]
    if not (len(alike) and np.isin(alike, _KNOWN).any()):
        return []
    levels, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    is_known = np.isin(levels, _KNOWN)
    others = levels[~is_known], counts[~is_known]
    suspects = []
    for value, count in zip(levels[is_known].tolist(), counts[is_known].tolist(), strict=True):
        verdict = _verdict(value, count, *others)
        if verdict != "data":
            suspects.append((value, count, verdict == "flag"))
    return suspects


def _verdict(
    value: float, count: int, levels: Floats, counts: NDArray[np.intp]
) -> Literal["flag", "data", "doubtful"]:
    """What `value` is in a column whose other values are the sorted `levels`, with `counts`."""
    is_usual = value in _USUAL
    is_no_set_point = value < 0 or value > _LARGEST_SET_POINT
    if not len(levels):
        return "data" if not is_usual else "flag" if is_no_set_point else "doubtful"
    with np.errstate(over="ignore"):
        distances = np.abs(levels - value)
    order = distances.argsort(kind="stable")
    nearest = order[:_NEIGHBOURS]
    gap = float(distances[order[0]])
    if gap <= np.ptp(distances[nearest]):  # The other values run up to it.
        beyond = min(counts[levels < value].sum(), counts[levels > value].sum())
        is_heap = count >= _HEAP * counts[nearest].max() and beyond > _TAIL * counts.sum()
        is_odd = is_usual and not 0 < value < _LARGEST_ROUND_NUMBER
        return "doubtful" if is_heap and is_odd else "data"
    in_bulk = max(2, 1 + np.searchsorted(counts[order].cumsum(), _BULK * counts.sum()))
    span = float(np.ptp(levels[order[:in_bulk]]))
    is_measured = len(levels) >= _NEIGHBOURS
    spans = _SPANS_IF_NEGATIVE if value < 0 else _SPANS_IF_POSITIVE
    is_far = gap > (spans if is_measured else _SPANS_FROM_SET_POINTS) * (span or math.inf)
    has_wrong_sign = value < 0 <= levels[0]
    if not is_usual:
        return "doubtful" if is_far or (has_wrong_sign and is_measured) else "data"
    is_clear = is_far or abs(value) > _LARGEST_SET_POINT or (has_wrong_sign and is_measured)
    return "flag" if is_clear or (is_no_set_point and not span) else "doubtful"
