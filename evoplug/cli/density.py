"""``evoplug density``."""

from typing import Annotated

from evoplug.cli import options
from evoplug.cli.console import note, working


@options.reads_tables
def density(
    read: options.Read,
    files: options.Files,
    columns: Annotated[
        str | None, options.text_option("--columns", "A,B", "By default, all numeric columns.")
    ] = None,
    kind: options.Kind = "mixture",
    method: options.Method = None,
    seed: options.Seed = 0,
    out: options.ModelOut = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
    test_share: options.TestShare = 0.2,
    split: options.Split = "auto",
    time: options.Time = None,
) -> None:
    """Fit the joint density of columns, and test it."""
    from evoplug.cli.fitting import check_before_fit, finish_fit
    from evoplug.jobs import dataset, densities, holdout, kinds

    model = kinds.build(kind, "density", method=method, seed=seed)
    plan = holdout.Plan(test_share, split, seed)
    check_before_fit(model, files, out, force)
    data = dataset.gather(list(map(read, files)), None, columns, time).usable_by(model)
    note(*data.notes)
    with working(f"Fitting a {kind} density to {len(data):,} rows."):
        about = densities.fit_and_test(model, kind, data, plan)
    finish_fit(model, about, files, out, force, as_json)
