"""``evoplug predict``."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from evoplug.cli import options
from evoplug.cli.console import note
from evoplug.cli.outputs import check_output


@options.reads_tables
def predict(
    read: options.Read,
    model_file: options.ModelFile,
    file: options.File,
    coverage: Annotated[float, Option(metavar="SHARE", help="The intervals' coverage.")] = 0.9,
    out: Annotated[
        Path | None, options.text_option("--out", "CSV", "Write here, not to standard output.")
    ] = None,
    force: options.Force = False,
    time: options.Time = None,
) -> None:
    """Predict each row of a file, as CSV with intervals."""
    from evoplug.atomic import replacing
    from evoplug.jobs.about import load_with_about
    from evoplug.jobs.prediction import predict_table
    from evoplug.tables import write_csv

    check_output(out, [model_file, file], force)
    model, about = load_with_about(model_file)
    columns, notes = predict_table(model, about, read(file), coverage, time)
    note(*notes)
    with nullcontext(sys.stdout.buffer) if out is None else replacing(out) as stream:
        write_csv(columns, stream)
