"""Reads a file's columns as categories. Spaces round a level do not count, but its case does."""

import warnings
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from evoplug.categories import UNSEEN, CategoryWarning, Level, read_new_cells
from evoplug.categories.cells import (
    MOST_NUMBERED_LEVELS,
    are_identifiers,
    are_measurements,
    listed,
    require_few_levels,
    spelling_key,
)
from evoplug.numerics.arrays import Bools
from evoplug.tables import Column, Table

REMARKS = "remarks in a few rows"
_LEAST_MARKS = 3
_SPELLINGS_NAMED = 3
_MANY_WORDS = 0.1  # Of the rows. Fewer, among numbers, are likelier to be mistakes.


def read_columns(
    tables: Sequence[Table], names: Sequence[str], categories: Collection[str]
) -> pd.DataFrame:
    """The files' rows end to end: floats, and pandas categories for the `categories`."""
    numeric = [name for name in names if name not in categories]
    frame = pd.concat([table.numbers(numeric) for table in tables], ignore_index=True)
    frame = frame.reindex(range(sum(map(len, tables))))
    for name in names:
        if name in categories:
            frame[name] = _levels(tables, name).astype("category")
            if not are_identifiers(frame[name].value_counts().to_numpy()):
                require_few_levels(name, len(frame[name].cat.categories))
    return frame[list(names)]


def holds_words(column: Column) -> bool:
    """Whether it is text, or a few numbers among many words, as the drives 4, f and r are."""
    if len(column.strays) <= _MANY_WORDS * len(column.cells):
        return column.kind == "text"
    return len(np.unique(np.asarray(column.values))) <= MOST_NUMBERED_LEVELS


def why_no_category(tables: Sequence[Table], name: str) -> str | None:
    """Why a column of text can be no input, if that is so."""
    counts = _levels([table for table in tables if table.has(name)], name).value_counts()
    if len(counts) and counts.max() < _LEAST_MARKS and 2 * counts.sum() < _rows(tables):
        return REMARKS
    if len(counts) < 2:
        # A mark that stands in some rows only, such as "x", sets them apart from the others.
        return "empty" if counts.empty else "constant" if counts.sum() == _rows(tables) else None
    if are_measurements(counts.index.tolist()):
        return "numbers mixed with words"
    return "identifiers, which do not repeat" if are_identifiers(counts.to_numpy()) else None


def levels_in(frame: pd.DataFrame) -> dict[str, list[Level]]:
    """Those that each category has in these rows."""
    columns = frame.select_dtypes("category").items()
    return {str(name): sorted(column.dropna().unique().tolist()) for name, column in columns}


def as_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """With each level's place in its category, and NaN where that is missing.

    Beside a single level, such as "holiday", a blank is a value too.
    """
    columns = frame.select_dtypes("category").items()
    codes = {
        name: own.cat.codes.where(own.notna() | (len(own.cat.categories) == 1)).astype(float)
        for name, own in columns
    }
    return frame.assign(**codes) if codes else frame


def describe_levels(levels: Mapping[str, Sequence[Level]]) -> list[str]:
    """A note that names the categories, and one for each that has levels spelt alike."""
    named = [f"{name!r} ({listed(own)})" for name, own in levels.items()]
    notes = [f"Categories: {', '.join(named)}."] * bool(named)
    for name, own in levels.items():
        spellings = defaultdict(list)
        for level in own:
            spellings[spelling_key(level)].append(level)
        if alike := [listed(some) for some in spellings.values() if len(some) > 1]:
            notes.append(
                f"{name!r} has levels that are spelt almost alike: "
                f"{'; '.join(alike[:_SPELLINGS_NAMED])}. They are kept apart, since case can "
                f"matter. If they are one level, spell them the same."
            )
    return notes


def describe_text(table: Table) -> list[str]:
    """What a fit would make of each column of text."""
    names = [column.name for column in table.columns if holds_words(column)]
    names = [name for name in names if names.count(name) == 1]
    reasons = {name: why_no_category([table], name) for name in names}
    usable = [name for name, reason in reasons.items() if reason is None]
    levels = {name: sorted(_levels([table], name).dropna().unique().tolist()) for name in usable}
    refused = [f"{name!r} is no category: {why}." for name, why in reasons.items() if why]
    return [*describe_levels(levels), *refused]


def unseen_levels(frame: pd.DataFrame, levels: Mapping[str, Sequence[Level]]) -> dict[str, Bools]:
    """For each category, the rows whose level is none of the training `levels`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CategoryWarning)
        return {
            name: np.ravel(read_new_cells(frame[[name]], [tuple(own)])) == UNSEEN
            for name, own in levels.items()
        }


def _rows(tables: Sequence[Table]) -> int:
    return sum(map(len, tables))


def _levels(tables: Sequence[Table], name: str) -> pd.Series:
    """Text, or numbers if every file has only those."""
    columns = [table.column(name) for table in tables]
    if all(column.values is not None and not len(column.strays) for column in columns):
        numbers = pd.concat([table.numbers([name])[name] for table in tables], ignore_index=True)
        return numbers.convert_dtypes()
    parts = []
    for table, column in zip(tables, columns, strict=True):
        missing = table.missing(column).copy()
        missing[list(column.strays)] = False
        text = column.cells.astype(str).str.strip().str.normalize("NFC")
        text = text.astype(object).reset_index(drop=True)
        if column.values is not None and column.cells.dtype.kind == "f":
            text = text.str.removesuffix(".0")
        parts.append(text.mask(missing))
    return pd.concat(parts, ignore_index=True)
