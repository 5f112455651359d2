"""Inputs that are categories, as one signal of 0 and 1 for each level."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evoplug.categories import Encoding, encode, read_cells, read_new_cells
from evoplug.numerics.arrays import Floats
from evoplug.series.records import IN_STEPS, Signals

_CALLER = 6


def learnt_encoding(recordings: Sequence[Any]) -> Encoding | None:
    """None if the inputs are all numbers."""
    if all(map(_is_numeric, recordings)):
        return None
    tables = list(map(_as_table, recordings))
    if len({table.shape[1] for table in tables}) > 1:
        raise ValueError("The recordings of u differ in their columns. Pass the same each time.")
    names = tables[0].columns
    whole = pd.concat([table.set_axis(names, axis=1) for table in tables], ignore_index=True)
    for place, dtype in enumerate(tables[0].dtypes):
        if dtype.name == "category":  # Joining forgets that, if the levels differ.
            whole.isetitem(place, whole.iloc[:, place].astype("category"))
    cells, levels = read_cells(whole, stacklevel=_CALLER)
    if levels is None or all(own is None for own in levels):
        return None
    # Holes are filled along time, so the encoder is to make no provision for them.
    filled = np.nan_to_num(pd.DataFrame(cells).ffill().bfill().to_numpy(), posinf=0, neginf=0)
    return encode(np.where(_are_marks(levels), cells, filled), levels).encoding


def feature_names(encoding: Encoding, columns: Sequence[str]) -> list[str]:
    """Such as ``flow`` and ``mode=heat``."""
    return [
        f"{columns[column]}={levels[table[:-2].argmax()]}"
        if (levels := encoding.levels[column])
        else columns[column]
        for column, _, table in encoding.features
    ]


def read_inputs(given: Any, encoding: Encoding | None) -> Signals:
    """The features, under the names of the user's columns. A missing level is NaN."""
    if encoding is None:
        return Signals.read(given, "u")
    table = _as_table(given)
    if table.shape[1] != len(encoding.levels):
        raise ValueError(
            f"u has {table.shape[1]} column(s), but the model has {len(encoding.levels)}. Pass "
            f"the same columns each time."
        )
    cells = np.asarray(read_new_cells(table, encoding.levels, stacklevel=_CALLER), np.float64)
    features = encoding.with_gaps(cells)
    is_hole = np.isnan(cells) & ~_are_marks(encoding.levels)
    is_missing = is_hole[:, [feature.column for feature in encoding.features]]
    signals = Signals.read(np.where(is_missing, np.nan, features), "u")
    return replace(signals, names=Signals.names_of(given), source=given)


def holds_features(given: Any, encoding: Encoding) -> bool:
    """Whether inputs are encoded already: a plain array of numbers with a column for each."""
    if isinstance(given, pd.DataFrame):
        return bool(given.index.name == IN_STEPS and given.columns.dtype.kind == "i")
    if not isinstance(given, np.ndarray) or given.dtype.kind != "f" or not given.ndim:
        return False
    if (1 if given.ndim == 1 else given.shape[1]) != len(encoding.features):
        return False
    marks = given.reshape(len(given), len(encoding.features))[:, is_level(encoding)]
    return not ((marks < 0) | (marks > 1)).any()


def is_level(encoding: Encoding) -> list[bool]:
    return [feature.kind == "level" for feature in encoding.features]


def is_unseen(features: Floats, encoding: Encoding) -> Any:
    """Rows x features. An unseen level is a mixture of the known ones."""
    return (features > 0) & (features < 1) & is_level(encoding)


def with_known_levels(features: Floats, encoding: Encoding) -> Iterator[Floats]:
    """The features with each known level in turn in place of those that were never seen."""
    unseen = is_unseen(features, encoding)
    for column, levels in enumerate(encoding.levels):
        own = [place for place, feature in enumerate(encoding.features) if feature.column == column]
        rows = np.flatnonzero(unseen[:, own].any(axis=1))
        for level in range(len(levels or ()) if len(rows) else 0):
            other = features.copy("K")
            other[rows[:, None], own] = [encoding.features[place].table[level] for place in own]
            yield other


def _are_marks(levels: Sequence[Any]) -> Any:
    """Where the only level is one such as "holiday", a blank means that it is absent."""
    return np.array([len(own or ()) == 1 for own in levels])


def _is_numeric(given: Any) -> bool:
    if isinstance(given, pd.DataFrame):
        return all(dtype.kind in "biufcmM" for dtype in given.dtypes)
    typed = given if hasattr(given, "dtype") else np.asarray(given)
    return typed.dtype.kind in "biufcmM" or np.ndim(typed) not in (1, 2)


def _as_table(given: Any) -> pd.DataFrame:
    if isinstance(given, pd.DataFrame):
        return given
    is_typed = isinstance(given, pd.Series | pd.Categorical | np.ndarray)
    table = pd.DataFrame(given if is_typed else np.asarray(given, object))
    return table.set_axis(Signals.names_of(given) or Signals.numbered("u", table.shape[1]), axis=1)
