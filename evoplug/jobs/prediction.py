"""A model's answers for each row of a table, as named columns.

- The time column is as the file wrote it. If there is none, and blank rows or comments were skipped
  between rows, `line` is each row's line in the file.
- A density gives `log_density` in place of `prediction`. With several targets, a column's name
  begins with its target's, as in `top lower`.
- `lower` and `upper` are infinite where too many sampled runs diverged. A series' coverage is at
  most 0.99.
- `far_outside` marks an input or a lagged value that lies beyond its training range by over a
  quarter of that range. It looks at one column at a time, so it misses an unusual combination of
  usual values. A model saved by `evoplug.save` has no such column.
- Text that a spreadsheet would run as a formula is written after an apostrophe.
- A simulation's first rows, as many as the longest lag, repeat its start. After a gap it starts
  again.
- A forecast has a column `step`, from 1. Beyond the file's end it carries the times on, with dates
  in ISO 8601. They keep to months or business days; for the latter the file must span a weekend.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from evoplug.categories import CategoryWarning
from evoplug.categories.cells import listed
from evoplug.jobs.card import ModelCard
from evoplug.jobs.categories import read_columns, unseen_levels
from evoplug.jobs.dataset import predictable_rows, takes_categories
from evoplug.jobs.flagged import without_flags
from evoplug.models import Density, HasInputNames, HasIntervals, Model, Regressor, supports
from evoplug.tables import Table, TableError, Times, find_times
from evoplug.tables.layout import list_lines

Columns = list[tuple[str, ArrayLike]]
Answer = tuple[Columns, list[str]]
"""Named columns, and notes on the rows that need care."""


def predict_table(
    model: Model, card: ModelCard, table: Table, coverage: float, time: str | None
) -> Answer:
    """One row for each of the table's, in its order."""
    if not 0 < coverage < 1:
        raise ValueError(f"--coverage must lie between 0 and 1, as 0.9 does, but is {coverage}.")
    if not card.inputs:
        raise ValueError(f"A saved {card.model} has no input columns, so it cannot predict.")
    measured = [*card.measured, *table.options.measured]
    inputs, notes = without_flags(_inputs(model, card, table), measured, card.input_ranges())
    usable = predictable_rows(model, inputs)
    given = inputs[usable] if supports(model, HasInputNames) else inputs[usable].to_numpy()

    def answers(method: Callable[[Any], ArrayLike], *shape: int) -> NDArray[np.float64]:
        values = np.full((len(table), *shape), np.nan)
        if usable.any():
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", CategoryWarning)  # The notes below name the lines.
                part = np.asarray(method(given))
            if part.size != values[usable].size:
                raise ValueError(
                    "This model has several targets. Use it from Python, with ep.load."
                )
            values[usable] = part.reshape(-1, *shape)
        return values

    columns = row_labels(table, times_for(table, card, time))
    if card.target is None and supports(model, Density):
        columns.append(("log_density", answers(model.score_samples)))
    elif supports(model, Regressor):
        columns.append(("prediction", answers(model.predict)))
        if supports(model, HasIntervals):
            ends = answers(partial(model.predict_interval, coverage=coverage), 2)
            columns += [("lower", ends[:, 0]), ("upper", ends[:, 1])]
    else:
        raise ValueError(f"A saved {card.model} is neither a regressor nor a density.")
    has_gap = inputs.isna().any(axis=1).to_numpy()
    is_lost = has_gap & np.isnan(np.asarray(columns[-1][1], np.float64))
    if is_lost.any():
        notes.append(f"No prediction for {list_lines(table.lines[is_lost])}: inputs are missing.")
    if card.target is not None and (has_gap & ~is_lost).any():
        lines = list_lines(table.lines[has_gap & ~is_lost])
        notes.append(f"Predicted without some inputs, and so less surely: {lines}.")
    far = card.far_outside(inputs)
    return flag_unseen(flag_far((columns, notes), far, table), inputs, card, table)


def flag_unseen(answer: Answer, inputs: pd.DataFrame, card: ModelCard, table: Table) -> Answer:
    """For a model with categories, a column that marks the levels that training did not have."""
    if not card.levels:
        return answer
    columns, notes = answer
    unseen = unseen_levels(inputs, card.levels)
    warned = [
        f"{name!r} is {listed(inputs[name][rows].unique().tolist())} on "
        f"{list_lines(table.lines[rows])}, which was never seen in training. It counts as an "
        f"average level, with a wider interval."
        for name, rows in unseen.items()
        if rows.any()
    ]
    marks = np.any(list(unseen.values()), axis=0).astype(int)
    return [*columns, ("unseen_level", marks)], [*notes, *warned]


def flag_far(answer: Answer, far: NDArray[np.bool_] | None, table: Table) -> Answer:
    if far is None:
        return answer
    columns, notes = answer
    warning = f"Far outside the training data: {list_lines(table.lines[far])}."
    return [*columns, ("far_outside", far.astype(int))], notes + [warning] * bool(far.any())


def times_for(table: Table, card: ModelCard, time: str | None) -> Times | None:
    """The table's time column: the one named, the model's, or the one found."""
    if time is None and card.time and table.has(card.time):
        time = card.time
    # A few rows of an input, such as the hour, may well rise as a time does.
    others = [name for name in (card.target, card.group, *card.inputs) if name and table.has(name)]
    return find_times(table, time, unlike=others if time is None else ())


def row_labels(table: Table, times: Times | None) -> Columns:
    """The times or, where skipped lines would put the answers out of step, the rows' lines."""
    if times is None and table.skips_lines.any():
        return [("line", table.lines)]
    return time_columns(times)


def time_columns(times: Times | None) -> Columns:
    """As they were written."""
    return [(column.name, column.cells) for column in times.columns] if times else []


def _inputs(model: Model, card: ModelCard, table: Table) -> pd.DataFrame:
    names = card.inputs
    if not supports(model, HasInputNames) and card.low is None:
        names = [column.name for column in table.columns]
    if len(names) != len(card.inputs):
        raise TableError(
            f"This model was fitted on {len(card.inputs)} unnamed columns, and {table.source} has "
            f"{len(table.columns)}. Give exactly those, in the same order."
        )
    categories = [
        name
        for name, own in zip(names, card.inputs, strict=True)
        if own in card.levels or (takes_categories(model) and _holds_truths(table, name))
    ]
    frame = read_columns([table], names, categories).set_axis(card.inputs, axis=1)
    for name in set(frame.select_dtypes("category")) - set(card.levels):
        frame[name] = frame[name].str.lower().map({"true": 1.0, "false": 0.0}).astype(float)
    return frame


def _holds_truths(table: Table, name: str) -> bool:
    """As a boolean column does once it is written to a file."""
    column = table.column(name)
    if column.kind != "text":
        return False
    words = column.cells[~table.missing(column)].astype(str).str.strip().str.lower()
    return bool(len(words) and words.isin(["true", "false"]).all())
