"""``evoplug run``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from evoplug.cli import options
from evoplug.cli.console import note, say, say_json, say_table, working
from evoplug.cli.outputs import check_output

if TYPE_CHECKING:
    from evoplug.experiments import Comparison

_OUTPUTS = ("summary.csv", "runs.csv", "comparison.png")


def run(
    file: Annotated[Path, options.argument("EXPERIMENT", "A TOML file.")],
    out: Annotated[
        Path | None, options.text_option("--out", "FOLDER", "Write tables and a figure here.")
    ] = None,
    force: options.Force = False,
    jobs: Annotated[int, Option(metavar="N", help="Workers to use, or -1 for all cores.")] = 1,
    checkpoints: Annotated[
        Path | None, options.text_option("--checkpoints", "FOLDER", "Save runs here, and resume.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Compare the algorithms in a file over several seeds."""
    from evoplug.experiments import load_experiment, run_experiment

    experiment = load_experiment(file)
    _check_folder(out, file, force)
    with working(f"Runs to make: {len(experiment.seeds) * len(experiment.variants):,}."):
        comparison = run_experiment(experiment, n_jobs=jobs, checkpoints=checkpoints)
    summary = comparison.summary()
    if as_json:
        about = {"title": experiment.title, "measure": comparison.measure}
        say_json({**about, "summary": summary, "runs": comparison.rows()})
    else:
        say(f"{experiment.title}\n{comparison.measure}. Seeds: {len(experiment.seeds)}.\n")
        say_table(list(summary[0]), [list(row.values()) for row in summary])
    if out is not None:
        _check_folder(out, file, force)
        _write(comparison, out)
        note(f"Wrote {', '.join(_OUTPUTS)} in {out}.")


def _check_folder(folder: Path | None, source: Path, force: bool) -> None:
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
        for name in _OUTPUTS:
            check_output(folder / name, [source], force)


def _write(comparison: "Comparison", folder: Path) -> None:
    from evoplug.atomic import replacing
    from evoplug.tables import write_csv

    summary, runs, figure = (folder / name for name in _OUTPUTS)
    for path, rows in ((summary, comparison.summary()), (runs, comparison.rows())):
        with replacing(path) as stream:
            write_csv([(name, [row[name] for row in rows]) for name in rows[0]], stream)
    with replacing(figure) as stream:
        comparison.figure().savefig(stream, format="png", dpi=150)
