"""Reads a user's table as floats: NaN for a missing cell, and for a level its place in a list."""

import math
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from evoplug.estimators import require_numbers
from evoplug.numerics.arrays import Floats, Indices

Level = str | bool | int | float
Levels = tuple[Level, ...] | None
"""A category's levels. None stands for numbers, and no levels for a column of identifiers."""

MAX_LEVELS = 10_000
UNSEEN = -1.0
UNSEEN_WIDENING = 1.25  # Of an interval. The levels seen are only a sample of those that exist.

_DISTINCT_SHARE = 0.9  # Of identifiers. Some rows may have been entered twice.
_LEAST_REPEATS = 5  # A value that comes so often is a level, whatever the others are.
_FEWEST_IDENTIFIERS = 5
MOST_NUMBERED_LEVELS = 20  # More numbers beside a few words are measurements.
_NUMBERS_FOR_A_WORD = 4
_NAMED = 5
_TRUTHS = {"true": 1.0, "false": 0.0}


class CategoryWarning(UserWarning):
    """A column of identifiers was left out, or a level was not seen in training."""


def read_cells(X: Any, stacklevel: int = 2) -> tuple[Any, list[Levels] | None]:
    """A training table as numbers, and each column's levels.

    A table that has only numbers and booleans comes back as it is, with None.
    """
    if (columns := _columns(X)) is None:
        return X, None
    read = [_read(column, name) for name, column in columns]
    for (name, _), (_, levels) in zip(columns, read, strict=True):
        if levels == ():
            message = (
                f"{name!r} is not used: nearly every row has a value of its own, so it holds "
                f"identifiers, which say nothing about a new row."
            )
            warnings.warn(message, CategoryWarning, stacklevel=stacklevel + 1)
    return np.column_stack([cells for cells, _ in read]), [levels for _, levels in read]


def read_new_cells(X: Any, levels: Sequence[Levels], stacklevel: int = 2) -> Any:
    """As `read_cells`, with the training table's `levels`. Any other level is `UNSEEN`.

    A spelling that differs from just one level in case or surrounding spaces is that level.
    """
    columns = _columns(X, even_numbers=any(own is not None for own in levels))
    if columns is None:
        return X
    if len(columns) != len(levels):
        raise ValueError(
            f"X has {len(columns)} columns, but the model was fitted on {len(levels)}."
        )
    cells = np.zeros((len(columns[0][1]), len(columns)))
    for place, ((name, column), own) in enumerate(zip(columns, levels, strict=True)):
        if own is None:
            cells[:, place] = _numbers(column, name)
        elif own:
            codes, values = _distinct(column, name)
            places = _places(values, own)
            cells[:, place] = np.append(places, np.nan)[codes]
            if unseen := [v for v, at in zip(values, places, strict=True) if at == UNSEEN]:
                message = (
                    f"{name!r} is {listed(unseen)} in {np.sum(cells[:, place] == UNSEEN):,} "
                    f"row(s), which was never seen in training. Those rows are predicted as for an "
                    f"average level, with wider intervals."
                )
                warnings.warn(message, CategoryWarning, stacklevel=stacklevel + 1)
    return cells


def are_identifiers(counts: Indices) -> bool:
    """Whether values that occur so many times each are too seldom repeated to learn from."""
    if len(counts) < _FEWEST_IDENTIFIERS:
        return False
    return bool(len(counts) > _DISTINCT_SHARE * counts.sum() and counts.max() < _LEAST_REPEATS)


def are_measurements(values: Sequence[Level]) -> bool:
    """Whether these distinct values are many numbers, with a few words such as "error"."""
    words = sum(_as_number(value) is None for value in values)
    return len(values) - words > max(MOST_NUMBERED_LEVELS, _NUMBERS_FOR_A_WORD * words)


def require_few_levels(name: str, count: int) -> None:
    if count > MAX_LEVELS:
        raise ValueError(
            f"{name!r} has {count:,} levels, and a category may have {MAX_LEVELS:,}. Merge the "
            f"rare ones, or leave the column out."
        )


def spelling_key(level: Level) -> str | float:
    """What the spellings of one level share, as ``'Red '`` and ``'red'`` do, or 4 and ``'4.0'``."""
    number = _as_number(level)
    if number is not None and abs(number) < 2**53:
        return number
    return unicodedata.normalize("NFKC", str(level)).strip().casefold()


def listed(levels: Iterable[Level]) -> str:
    """The first few, for a message."""
    written = [f"{level!r:.40}" for level in levels]
    others = f" and {len(written) - _NAMED:,} more" if len(written) > _NAMED else ""
    return ", ".join(written[:_NAMED]) + others


def _columns(X: Any, even_numbers: bool = False) -> list[tuple[str, Any]] | None:
    """Each column with its name. None leaves numbers, and what is no table, to scikit-learn."""
    require_numbers(X=X)
    if hasattr(X, "iloc") and X.ndim == 2:
        if not X.size or (not even_numbers and all(dtype.kind in "biufc" for dtype in X.dtypes)):
            return None
        return [(str(name), column) for name, column in X.items()]
    table = np.asarray(X)
    if table.ndim != 2 or not table.size or not (even_numbers or table.dtype.kind in "OUST"):
        return None
    names = getattr(X, "columns", [f"x{place}" for place in range(table.shape[1])])
    return list(zip(map(str, names), np.asarray(X, object).T, strict=True))


def _read(column: Any, name: str) -> tuple[Floats, Levels]:
    if column.dtype.kind in "biuf":
        return _numbers(column, name), None
    codes, values = _distinct(column, name)
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    if not values:
        return np.full(len(codes), np.nan), None
    if column.dtype.name != "category":
        words = [value for value in values if _as_number(value) is None]
        if not words and not all(map(_is_written_truth, values)):
            return _numbers(column, name), None
        if are_measurements(values):
            raise ValueError(
                f"{name!r} holds numbers, but also {listed(words)}. Replace that with NaN if it "
                f"marks a missing value. If the column is a category, give it that dtype."
            )
    if are_identifiers(counts):
        return np.zeros(len(codes)), ()
    require_few_levels(name, len(values))
    levels = sorted(values, key=lambda level: (isinstance(level, str), level))
    return np.append(_places(values, levels), np.nan)[codes], tuple(levels)


def _numbers(column: Any, name: str) -> Floats:
    if column.dtype.kind in "biuf":
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    codes, values = _distinct(column, name)
    numbers = list(map(_as_number, values))
    if None in numbers:
        raise ValueError(
            f"{name!r} held numbers in training, but has {values[numbers.index(None)]!r:.40}. "
            f"Correct it, or replace it with NaN if it marks a missing value."
        )
    return np.array([*numbers, np.nan], np.float64)[codes]


def _distinct(column: Any, name: str) -> tuple[Indices, list[Level]]:
    """Each cell's place among the distinct values, or -1 if it is missing or blank."""
    import pandas as pd  # Slow to import, and arrays of numbers do without it.

    try:
        codes, distinct = pd.factorize(column)
        values = [_as_level(value, column.dtype.name == "category") for value in distinct.tolist()]
    except TypeError as error:
        raise TypeError(
            f"Each cell of the argument must be a string, a number or missing, but {name!r} has "
            f"another ({error}). Convert the column, or drop it."
        ) from None
    places: dict[Level, int] = {}
    moved = [-1 if value == "" else places.setdefault(value, len(places)) for value in values]
    return np.array([*moved, -1], np.intp)[codes], list(places)


def _as_level(value: object, is_declared: bool) -> Level:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real | Decimal):
        return str(value) if is_declared and math.isinf(value) else float(value)
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if not (isinstance(value, str) or is_declared):
        raise TypeError(f"a {type(value).__name__}")
    return str(value) if str(value).strip() else ""


def _is_written_truth(value: Level) -> bool:
    return isinstance(value, str) and value.strip().casefold() in _TRUTHS


def _as_number(value: Level) -> float | None:
    if isinstance(value, str) and "_" in value:  # Python would read the lot 3_12 as 312.
        return None
    try:
        return float(value)
    except ValueError:
        return _TRUTHS.get(str(value).strip().casefold())


def _places(values: Sequence[Level], levels: Sequence[Level]) -> Floats:
    exact = {level: float(place) for place, level in enumerate(levels)}
    loose: dict[str | float, float] = {}
    if not all(value in exact for value in values):
        for level, place in exact.items():
            key = spelling_key(level)
            loose[key] = UNSEEN if key in loose else place
    return np.array(
        [exact[v] if v in exact else loose.get(spelling_key(v), UNSEEN) for v in values]
    )
