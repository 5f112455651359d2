"""``evoplug fit``."""

from typing import Annotated

from evoplug.cli import options
from evoplug.cli.console import note, working

DEFAULT_KIND = "mixture"


@options.reads_tables
def fit(
    read: options.Read,
    files: options.Files,
    target: Annotated[str, options.text_option("--target", "COLUMN", "The column to predict.")],
    inputs: Annotated[
        str | None, options.text_option("--inputs", "A,B", "By default, all other numeric columns.")
    ] = None,
    kind: options.Kind = DEFAULT_KIND,
    method: options.Method = None,
    seed: options.Seed = 0,
    out: options.ModelOut = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
    test_share: options.TestShare = 0.2,
    split: options.Split = "auto",
    time: options.Time = None,
) -> None:
    """Fit a model of one column, and test it on held-out rows."""
    from evoplug.cli.fitting import check_before_fit, finish_fit
    from evoplug.jobs import dataset, holdout, kinds, regression

    model = kinds.build(kind, "regressor", method=method, seed=seed)
    plan = holdout.Plan(test_share, split, seed)
    check_before_fit(model, files, out, force)
    data = dataset.gather(list(map(read, files)), target, inputs, time)
    data = data.usable_by(model)
    note(*data.notes)
    with working(f"Fitting {kind} to {len(data):,} rows."):
        about = regression.fit_and_test(model, kind, data, plan)
    finish_fit(model, about, files, out, force, as_json)
