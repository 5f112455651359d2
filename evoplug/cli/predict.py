"""``evoplug predict``, ``simulate`` and ``forecast``, which write CSV."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from evoplug.cli import options
from evoplug.cli.console import note
from evoplug.cli.options import text_option
from evoplug.cli.outputs import check_output

if TYPE_CHECKING:
    from evoplug.jobs.card import ModelCard
    from evoplug.jobs.prediction import Answer
    from evoplug.models import Model

Coverage = Annotated[float, Option(metavar="SHARE", help="The intervals' coverage.")]
CsvOut = Annotated[Path | None, text_option("--out", "CSV", "Write here, not to standard output.")]


@options.reads_tables
def predict(
    read: options.Read,
    model_file: options.ModelFile,
    file: options.File,
    steps: Annotated[int, Option(metavar="N", help="For a series, how far ahead.")] = 1,
    coverage: Coverage = 0.9,
    false_alarms: Annotated[
        float | None,
        text_option("--false-alarms", "RATE", "Flag improbable values, at this false rate."),
    ] = None,
    out: CsvOut = None,
    force: options.Force = False,
    time: options.Time = None,
) -> None:
    """Predict each row of a file, as CSV with intervals."""
    from evoplug.jobs.prediction import predict_table
    from evoplug.jobs.simulation import TableSimulator
    from evoplug.jobs.watching import flag_series, flag_table
    from evoplug.models import DynamicModel, supports

    model, card = _load(model_file, file, out, force)
    table = read(file, [*card.inputs, card.target or ""])
    if supports(model, DynamicModel) or steps != 1:
        simulator = TableSimulator.of(model, card, table, coverage, time)
        _write(flag_series(simulator.predict(steps), simulator, false_alarms), out)
    else:
        answer = predict_table(model, card, table, coverage, time)
        _write(flag_table(answer, model, card, table, false_alarms), out)


@options.reads_tables
def simulate(
    read: options.Read,
    model_file: options.ModelFile,
    file: options.File,
    start: Annotated[
        float | None, text_option("--start", "VALUE", "Start here, not from the measured target.")
    ] = None,
    coverage: Coverage = 0.9,
    out: CsvOut = None,
    force: options.Force = False,
    time: options.Time = None,
) -> None:
    """Run a dynamic model on a file's inputs and its own outputs."""
    from evoplug.jobs.simulation import TableSimulator

    model, card = _load(model_file, file, out, force)
    _write(
        TableSimulator.of(
            model, card, read(file, [*card.inputs, card.target or ""]), coverage, time, start
        ).simulate(),
        out,
    )


@options.reads_tables
def forecast(
    read: options.Read,
    model_file: options.ModelFile,
    file: options.File,
    horizon: Annotated[
        int | None, text_option("--horizon", "H", "Steps; by default, one for each planned row.")
    ] = None,
    coverage: Coverage = 0.9,
    out: CsvOut = None,
    force: options.Force = False,
    time: options.Time = None,
) -> None:
    """Carry a series on from its last measured value.

    Planned inputs go in the rows after that, with the target left empty.
    """
    from evoplug.jobs.simulation import TableSimulator

    model, card = _load(model_file, file, out, force)
    _write(
        TableSimulator.of(
            model, card, read(file, [*card.inputs, card.target or ""]), coverage, time
        ).forecast(horizon),
        out,
    )


def _load(
    model_file: Path, file: Path, out: Path | None, force: bool
) -> tuple["Model", "ModelCard"]:
    from evoplug.jobs.card import load_with_card
    from evoplug.jobs.flagged import leave_flags_to_the_command

    check_output(out, [model_file, file], force)
    model, card = load_with_card(model_file)
    leave_flags_to_the_command(model)
    return model, card


def _write(answer: "Answer", out: Path | None) -> None:
    from evoplug.atomic import replacing
    from evoplug.tables import write_csv

    columns, notes = answer
    note(*notes)
    with nullcontext(sys.stdout.buffer) if out is None else replacing(out) as stream:
        write_csv(columns, stream)
