"""The command line.

A command's module imports pandas, scikit-learn and Rich only inside its function, so that
``--help`` starts at once. The work itself is in `evoplug.jobs`.
"""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from evoplug.cli import density, export, fit, inspect, predict, run, show
from evoplug.cli import list_plugins as plugins
from evoplug.cli.console import note, say
from evoplug.cli.options import Command, ListsModels
from evoplug.errors import EvoplugError

# Plain help, since Rich's costs more to import than everything else here.
app = typer.Typer(
    help="Evolve models from tables, validate them, and predict with them.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib import metadata

        say(f"evoplug {metadata.version('evoplug')}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


app.command(cls=ListsModels)(fit.fit)
app.command(cls=ListsModels)(density.density)
app.command(cls=Command)(predict.predict)
app.command(cls=Command)(predict.simulate)
app.command(cls=Command)(predict.forecast)
app.command(cls=Command)(show.show)
app.command(cls=Command)(export.export)
app.command(cls=Command)(inspect.inspect)
app.command(cls=Command)(run.run)
app.command(cls=Command)(plugins.plugins)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and turn a user's mistake into one message and exit status 1.

    ``python -m evoplug`` is the same program. A malformed command gives status 2, and
    ``EVOPLUG_TRACEBACK=1`` shows where a mistake arose. Ctrl-C during a fit gives 130, and leaves
    an existing model and report as they were. An input file is never replaced.

    ``--target``, ``--inputs``, ``--categories``, ``--columns``, ``--missing``, ``--measured``,
    ``--held`` and ``--at`` add up when they are repeated. Any other option that takes a value is
    refused if it is given twice. Quote a name that holds a comma: ``--inputs '"flow,
    inlet",valve'``.

    A file may have 5,000 columns, and a category 10,000 levels, or 50 in a series. A series has the
    limits of `evoplug.Narx`. Each is checked before the memory is taken.
    """
    if arguments is None:
        # Collecting what the imports make, as they go and again at exit, is much of a short run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            app(arguments, prog_name="evoplug")
    except (EvoplugError, ValueError, OSError, MemoryError) as error:
        if os.environ.get("EVOPLUG_TRACEBACK"):
            raise
        note(f"Error: {_explain(error)}")
        sys.exit(1)


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows or columns."
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}."
    return str(error)
