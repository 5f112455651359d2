"""The columns in which ``evoplug predict`` flags improbable measurements."""

from collections.abc import Sequence

import numpy as np

from evoplug.control.watching import LEAST_RATE, alarms, is_improbable
from evoplug.errors import require_between
from evoplug.jobs.card import ModelCard
from evoplug.jobs.flagged import without_flags
from evoplug.jobs.prediction import Answer, predict_table
from evoplug.jobs.simulation import TableSimulator
from evoplug.models import HasInputNames, Model, supports
from evoplug.numerics.arrays import Bools, Floats
from evoplug.tables import Table, TableError
from evoplug.tables.layout import list_lines


def flag_series(answer: Answer, simulator: TableSimulator, rate: float | None) -> Answer:
    """With an alarm column for each target, unless `rate` is None."""
    if rate is None:
        return answer
    require_between("--false-alarms", rate, LEAST_RATE, 0.5)
    series = simulator.series
    flags = np.zeros(series.outputs.shape, bool)
    if (rows := series.in_use).any():
        each = alarms(simulator.model, *series.recordings(), rate=rate)
        flags[rows] = np.concatenate(each).reshape(rows.sum(), -1)
    return _flagged(answer, flags, simulator.model.output_names_, rate, simulator.table)


def flag_table(
    answer: Answer, model: Model, card: ModelCard, table: Table, rate: float | None
) -> Answer:
    """With an alarm column for a regressor's target or a density's rows, unless `rate` is None."""
    if rate is None:
        return answer
    require_between("--false-alarms", rate, LEAST_RATE, 0.5)
    measured = [*card.measured, *table.options.measured]
    if card.target is None:
        is_named = supports(model, HasInputNames)
        names = card.inputs if is_named else [column.name for column in table.columns]
        rows, _ = without_flags(table.numbers(names), measured, card.input_ranges())
        usable = np.isfinite(np.asarray(dict(answer[0])["log_density"], np.float64))
        flags = np.zeros(len(table), bool)
        if usable.any():
            given = rows[usable] if is_named else rows[usable].to_numpy()
            flags[usable] = alarms(model, given, rate=rate)
        return _flagged(answer, flags[:, None], [""], rate, table)
    if "lower" not in dict(answer[0]):
        raise ValueError(f"Alarms need intervals, and a {card.model} model gives none.")
    if not table.has(card.target):
        raise TableError(
            f"Alarms are for measured values, and {table.source} has no column {card.target!r}. "
            f"Add it, or leave --false-alarms out."
        )
    y = without_flags(table.numbers([card.target]), measured)[0].to_numpy(np.float64)[:, 0]

    def interval(coverage: float) -> Floats:
        columns = dict(predict_table(model, card, table, coverage, "none")[0])
        return np.column_stack([columns["lower"], columns["upper"]])

    return _flagged(answer, is_improbable(model, y, interval, rate), [card.target], rate, table)


def _flagged(
    answer: Answer, flags: Bools, targets: Sequence[str], rate: float, table: Table
) -> Answer:
    columns, notes = answer
    names = [f"{target} alarm" for target in targets] if len(targets) > 1 else ["alarm"]
    raised = flags.any(axis=1)
    expected = f"{raised.sum():,} row(s) raise an alarm, where chance gives {rate * flags.size:.3g}"
    lines = f": {list_lines(table.lines[raised])}" if raised.any() else ""
    return [*columns, *zip(names, flags.T.astype(int), strict=True)], [
        *notes,
        f"{expected}{lines}.",
    ]
