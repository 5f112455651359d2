"""The sections on predictions and their errors."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from evoplug import plots
from evoplug.jobs.result import FitResult, Trace
from evoplug.models import DynamicModel, supports
from evoplug.numerics.arrays import Floats, Indices
from evoplug.plots.rendering import WIDE, Image, Section
from evoplug.series.comparison import horizon_label
from evoplug.series.residuals import CONFIDENCE, autocorrelation, cross_correlation
from evoplug.series.scores import COVERAGE

_ROWS_DRAWN = 400
_INPUTS_TESTED = 20
_TESTS_DRAWN = 4
_FEWEST_TO_TEST = 12
_MEANINGS = {
    "one-step": "Each prediction uses the measured values before it.",
    "free-run": "After its start the model is fed its own outputs, and sees no measured one.",
}


def predictions(result: FitResult) -> Iterator[Section]:
    for trace in result.traces:
        if not len(known := np.flatnonzero(np.isfinite(trace.predicted))):
            continue
        which = "held-out" if result.card.test_rows else "training"
        drawn = f"The {which} rows" if len(known) <= _ROWS_DRAWN else f"A part of the {which} rows"
        band = "" if trace.interval is None else f", with the {COVERAGE:.0%} interval"
        if trace.horizon is None:
            title = "Measured and predicted"
            text = ""
        else:
            title = f"{trace.horizon.capitalize()} predictions"
            text = _MEANINGS.get(trace.horizon, "Each uses measured values that many steps old.")
        if trace.interval is not None and np.isinf(trace.interval).any():
            text += (
                " Where the interval fills the plot it has no bound: some sampled runs diverged."
            )
        order = ", in order of prediction" if _is_unordered(result) else ""
        picture = Image.of(f"{drawn}{band}{order}.", _drawing(result, trace, known), WIDE)
        yield Section(title, text, [picture])


def horizons(result: FitResult) -> Iterator[Section]:
    if not (errors := result.card.horizon_errors()):
        return
    text = (
        "Each row is predicted from measured values that many steps old. The model is of use while "
        "its error stays below that of the held-out rows' own mean, and of the last measured value."
    )
    draw = partial(plots.plot_horizons, errors, name=str(result.card.target))
    picture = Image.of("The RMSE on held-out rows.", draw, WIDE)
    yield Section("Error against horizon", text, [picture], table=(errors[0]._fields, errors))


def residuals(result: FitResult) -> Iterator[Section]:
    if not result.traces:
        return
    model = result.model
    fitted = horizon_label(model.horizon_) if supports(model, DynamicModel) else None
    trace = next((one for one in result.traces if one.horizon == fitted), result.traces[0])
    measured = np.asarray(result.rows.target)
    name = str(result.card.target)
    errors = measured - trace.predicted
    if not np.isfinite(errors).any():
        return
    parity, scatter = (
        partial(plot, measured, trace.predicted, name=name)
        for plot in (plots.plot_parity, plots.plot_residuals)
    )
    pictures = [
        Image.of("A perfect model's points lie on the line.", parity),
        Image.of("A bend is structure that was missed; a fan is uneven noise.", scatter),
    ]
    title = f"{trace.horizon.capitalize()} residuals" if trace.horizon else "Residuals"
    yield Section(title, pictures=pictures)
    if not _is_unordered(result) and np.isfinite(errors).sum() >= _FEWEST_TO_TEST:
        yield _tests(result, trace, errors, name)


def _tests(result: FitResult, trace: Trace, errors: Floats, name: str) -> Section:
    tests = [autocorrelation(errors, name)]
    pictures = []
    for other, signal in result.rows.coded_inputs.iloc[:, :_INPUTS_TESTED].items():
        tests.append(cross_correlation(errors, name, signal.to_numpy(), str(other)))
    for test in sorted(tests, key=lambda test: test.passes)[:_TESTS_DRAWN]:
        draw = partial(plots.plot_correlation, test)
        pictures.append(Image.of(f"The residual against {test.other}.", draw))
    text = (
        f"If the model has caught all that can be predicted, its errors are unrelated to earlier "
        f"errors and inputs, and stay in the grey {CONFIDENCE:.0%} band."
    )
    if trace.horizon == "free-run":
        text += " Free-run errors do follow their own past, so the inputs' tests matter more."
    rows = [
        [t.other, f"{t.outside} of {len(t.lags)}", "nothing shows" if t.passes else "some is left"]
        for t in tests
    ]
    header = ["against", "lags outside", "structure"]
    return Section("Residual tests", text, pictures, table=(header, rows))


def _is_unordered(result: FitResult) -> bool:
    return result.card.split == "random"


def _drawing(result: FitResult, trace: Trace, known: Indices) -> Callable[..., object]:
    data = result.rows
    times = None
    time_name = "held-out row" if result.card.test_rows else "row"
    if _is_unordered(result):
        rows = known[np.argsort(trace.predicted[known])][:: 1 + (len(known) - 1) // _ROWS_DRAWN]
        time_name = "rank of the prediction"
    else:
        rows = np.arange(known[0], min(known[-1] + 1, known[0] + _ROWS_DRAWN))
        if data.times is not None and set(np.sign(np.diff(data.times[rows]))) in ({1}, {-1}):
            times = data.times[rows]
            time_name = str(data.time_column)
            times = (1000 * times).astype("M8[ms]") if data.is_dated else times
    return partial(
        plots.plot_predictions,
        np.asarray(data.target)[rows],
        trace.predicted[rows],
        None if trace.interval is None else trace.interval[rows],
        times=times,
        linear=None if _is_unordered(result) else trace.linear[rows],
        name=str(result.card.target),
        time_name=time_name,
        joined=not _is_unordered(result),
    )
