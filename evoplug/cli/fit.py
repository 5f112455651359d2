"""``evoplug fit``."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from evoplug.cli import options
from evoplug.cli.console import note
from evoplug.cli.options import text_option
from evoplug.jobs import BEST_DYNAMIC, DEFAULT_REGRESSOR

if TYPE_CHECKING:
    from evoplug.models import DynamicModel
    from evoplug.tables import Table


@options.reads_tables
def fit(
    read: options.Read,
    files: options.Files,
    targets: Annotated[
        list[str],
        text_option("--target", "COLUMN", "The column to predict. A series may have several."),
    ],
    inputs: Annotated[
        list[str] | None,
        text_option("--inputs", "A,B", "The columns to use. By default, the others."),
    ] = None,
    categories: Annotated[
        list[str] | None, text_option("--categories", "A,B", "Inputs whose numbers are labels.")
    ] = None,
    is_dynamic: Annotated[
        bool, Option("--dynamic", help="Fit a series with the best of all dynamic models.")
    ] = False,
    lags: Annotated[
        str | None,
        text_option("--lags", "LAGS", "Fit a series: auto, a count, or a list such as 1-3,12."),
    ] = None,
    input_lags: Annotated[
        str | None, text_option("--input-lags", "LAGS", "The inputs' own; 0 is the same row.")
    ] = None,
    horizon: Annotated[
        str | None, text_option("--horizon", "N", "Fit the error up to N steps ahead, or free.")
    ] = None,
    kind: options.Kind = DEFAULT_REGRESSOR,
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
    max_evaluations: Annotated[
        float | None, text_option("--max-evaluations", "N", "End after N passes over the data.")
    ] = None,
) -> None:
    """Fit a model of a column, and test it on held-out rows."""
    from evoplug.cli.fitting import Outputs, fitting
    from evoplug.jobs import dataset, dynamic, forecasting, kinds, lagging, regression
    from evoplug.jobs.columns import Roles
    from evoplug.jobs.splitting import holdout, order

    if is_dynamic:
        if (
            kind not in (DEFAULT_REGRESSOR, BEST_DYNAMIC)
            or (lags, input_lags, horizon) != (None,) * 3
        ):
            raise ValueError(
                "--dynamic chooses the kind of model, its lags and its horizon. Leave out either "
                "--dynamic, or --model, --lags, --input-lags and --horizon."
            )
        kind = BEST_DYNAMIC
    settings = kinds.search_settings(
        algorithm, method=method, n_jobs=jobs, checkpoint=checkpoint, max_time=max_time,
        max_evaluations=max_evaluations,
    )  # fmt: skip
    lag_settings = lagging.lag_settings(lags, input_lags, horizon)
    plan = holdout.Holdout(test_share, split, seed)
    roles = Roles(targets[0], inputs, time, group, targets[1:], categories or ())
    outputs = Outputs(files, out, report, checkpoint, force, algorithm)

    def fit_series(model: "DynamicModel", tables: "list[Table]") -> None:
        data = dataset.gather_series(tables, roles, test_share, model)
        note(*data.notes)
        task = "Choosing a model for" if kind == BEST_DYNAMIC else f"Fitting {kind} to"
        with fitting(model, f"{task} a series of {len(data):,} rows."):
            result = dynamic.fit_and_test(model, kind, data, plan)
            if out is not None:
                result = forecasting.refitted(result, model, data)
        outputs.finish_fit(result, as_json)

    if kinds.is_dynamic_kind(kind) or lag_settings:
        model = kinds.build_dynamic(kind, seed, settings, lag_settings)
        outputs.check_before_fit(model)
        return fit_series(model, [read(file, targets) for file in files])

    if len(targets) > 1:
        raise ValueError("Only a series can have several --target. Pass --dynamic, or name one.")
    regressor = kinds.build_regressor(kind, seed, settings)
    outputs.check_before_fit(regressor)
    tables = [read(file, targets) for file in files]
    data = dataset.gather(tables, roles, regressor)
    if lags is None and not len(data.inputs.columns):
        # Options that only a regressor has ask for that regressor, on lags.
        if kind == DEFAULT_REGRESSOR and (method, algorithm, max_evaluations) == (None,) * 3:
            best = kinds.build_dynamic(BEST_DYNAMIC, seed, settings, {})
            series = dataset.gather_series(tables, roles, test_share, best)
            if not forecasting.suits_lags(series, plan):
                note("There is no input, so the target is fitted as a series, with --dynamic.")
                kind = BEST_DYNAMIC
                return fit_series(best, tables)
        note("There is no input, so the target is fitted as a series, with --lags auto.")
        return fit_series(kinds.build_dynamic(kind, seed, settings, lag_settings), tables)
    dataset.require_inputs(data, tables[0].source)
    data = data.usable_by(regressor)
    note(*data.notes)
    rows = plan.of_table(data)
    note(*rows.notes)
    with fitting(regressor, f"Fitting {kind} to {len(data):,} rows."):
        result = regression.fit_and_test(regressor, kind, data, rows, seed)
    if lags is None and order.follow_one_another(data, data.times):
        advice = "--dynamic" if kind == DEFAULT_REGRESSOR else "--lags auto"
        note(f"Hint: the rows look like a series, but their order was not used. Try {advice}.")
    outputs.finish_fit(result, as_json)
