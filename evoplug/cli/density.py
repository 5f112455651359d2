"""``evoplug density``."""

from typing import Annotated

from evoplug.cli import options
from evoplug.cli.console import note


@options.reads_tables
def density(
    read: options.Read,
    files: options.Files,
    columns: Annotated[
        list[str] | None,
        options.text_option("--columns", "A,B", "By default, all numeric ones."),
    ] = None,
    kind: options.Kind = "mixture",
    method: options.Method = None,
    algorithm: options.AlgorithmFile = None,
    seed: options.Seed = 0,
    out: options.ModelOut = None,
    report: options.Report = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
    test_share: options.TestShare = 0.2,
    split: options.Split = "auto",
    time: options.Time = None,
    group: options.Group = None,
    jobs: options.Jobs = None,
    checkpoint: options.Checkpoint = None,
    max_time: options.MaxTime = None,
) -> None:
    """Fit the joint density of columns, and test it."""
    from evoplug.cli.fitting import Outputs, fitting
    from evoplug.jobs import dataset, densities, kinds
    from evoplug.jobs.columns import Roles
    from evoplug.jobs.splitting import holdout

    settings = kinds.search_settings(
        algorithm, method=method, n_jobs=jobs, checkpoint=checkpoint, max_time=max_time
    )
    model = kinds.build_density(kind, seed, settings)
    plan = holdout.Holdout(test_share, split, seed)
    outputs = Outputs(files, out, report, checkpoint, force, algorithm)
    outputs.check_before_fit(model)
    wanted = [name for listed in columns or () for name in listed.split(",")]
    data = dataset.gather([read(file, wanted) for file in files], Roles(None, columns, time, group))
    dataset.require_inputs(data, str(files[0]))
    data = data.usable_by(model)
    note(*data.notes)
    rows = plan.of_table(data)
    note(*rows.notes)
    with fitting(model, f"Fitting a {kind} density to {len(data):,} rows."):
        result = densities.fit_and_test(model, kind, data, rows, seed)
    outputs.finish_fit(result, as_json)
