"""``evoplug export``."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from evoplug.cli import options
from evoplug.cli.console import note
from evoplug.cli.outputs import check_output


def export(
    model_file: options.ModelFile,
    to: Annotated[str, Option(metavar="LANGUAGE", help="c for C99, or python for NumPy.")],
    name: Annotated[
        str, Option("--name", metavar="NAME", help="What the C functions' names begin with.")
    ] = "model",
    out: Annotated[
        Path | None, options.text_option("--out", "FILE", "Write here, not to standard output.")
    ] = None,
    force: options.Force = False,
) -> None:
    """Write a saved model as one file of C, or of Python with NumPy."""
    from evoplug.atomic import replacing
    from evoplug.errors import require_choice
    from evoplug.export import source_code
    from evoplug.saving import load

    require_choice("--to", to, ("c", "python"))
    check_output(out, [model_file], force)
    source = source_code(load(model_file), to, name)
    with nullcontext(sys.stdout.buffer) if out is None else replacing(out) as stream:
        stream.write(source.encode())
    if out is not None:
        note(f"Wrote {out}. Its first lines say how to call it.")
