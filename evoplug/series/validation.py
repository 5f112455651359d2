"""How well a model explains a record: scores beside baselines, and residual tests."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from evoplug.models import DivergenceError, DynamicModel, Horizon
from evoplug.numerics.arrays import Floats
from evoplug.series.comparison import LINEAR, MODEL, NAIVE, Comparison, compare, horizon_label
from evoplug.series.horizons import ErrorCurve, HorizonError, error_curves
from evoplug.series.records import Record
from evoplug.series.residuals import CONFIDENCE, Correlation, autocorrelation, cross_correlation
from evoplug.series.running import Series, predict_ahead, run_freely
from evoplug.series.scores import error_scores


class Score(NamedTuple):
    """One predictor's error on one output, at a `horizon` such as "one-step" or "free-run".

    `fit` is ``100 (1 - rmse / sd)``, in percent. A predictor that diverged has an infinite `rmse`,
    and the row at which it did in `diverged_at`.
    """

    output: str
    horizon: str
    predictor: str
    rmse: float
    fit: float
    diverged_at: int | None


@dataclass(frozen=True)
class Validation:
    """What `validate` found. It prints as a table.

    A predictor that diverged has an infinite `rmse`, and the row at which it did in `diverged_at`.

    Attributes
    ----------
    scores
        Each has an `output`, a `horizon`, a `predictor` ("model", "linear" or "naive"), its `rmse`,
        and its `fit`, which is ``100 (1 - rmse / sd)``. The horizons are "one-step", the fitted
        one, `steps` (as "5-step"), and "free-run" if there is an input.
    autocorrelations, cross_correlations
        Tests of the errors against their past and against each input. If one's `passes` is False,
        that suggests structure that the model missed.
    residual_horizon
        The horizon of the errors that are tested.
    error_curves
        For each output, its `errors` against the horizon, and `useful_steps`: how far ahead the
        model clearly helps.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> y = np.sin(np.arange(60.0))
    >>> round(ep.Narx(LinearRegression(), 2).fit(y).validate(y).score("one-step").fit)
    100
    """

    scores: list[Score]
    autocorrelations: list[Correlation]
    cross_correlations: list[Correlation]
    residual_horizon: str
    _find_curves: Callable[[], list[ErrorCurve]] = field(default=list, repr=False, compare=False)

    @cached_property
    def error_curves(self) -> list[ErrorCurve]:
        """Each output's error against the horizon. It is found on first use, as it takes longer."""
        return self._find_curves()

    def score(self, horizon: str, predictor: str = "model", output: str | None = None) -> Score:
        """One of `scores`; by default the first output's."""
        for score in self.scores:
            is_wanted = (score.horizon, score.predictor) == (horizon, predictor)
            if is_wanted and output in (None, score.output):
                return score
        known = sorted({score[:3] for score in self.scores})
        raise ValueError(f"There is no score for {output, horizon, predictor}, only for {known}.")

    def r_squared(self, horizon: Horizon) -> float:
        """The model's, averaged over the outputs."""
        wanted = horizon_label(horizon), "model"
        fits = np.array([score.fit for score in self.scores if score[1:3] == wanted])
        return float(np.mean(1 - (1 - fits / 100) ** 2))

    def __str__(self) -> str:
        width = max(len("output"), *(len(score.output) for score in self.scores))
        lines = [f"{'output':{width}}  {'horizon':10}{'predictor':10}{'RMSE':>11}{'fit':>9}"]
        for output, horizon, predictor, rmse, fit, diverged_at in self.scores:
            figures = f"{rmse:11.4g}{fit:8.1f}%"
            result = figures if diverged_at is None else f"  diverged at step {diverged_at}"
            lines.append(f"{output:{width}}  {horizon:10}{predictor:10}{result}")
        for curve in self.error_curves:
            lines += _curve_lines(curve)
        for test in self.autocorrelations + self.cross_correlations:
            lines.append(
                f"The {self.residual_horizon} residual of {test.output} against {test.other}: "
                f"{test.outside} of {len(test.lags)} lags outside the {CONFIDENCE:.0%} bound, so "
                f"{'no structure shows' if test.passes else 'some structure is left'}."
            )
        return "\n".join(lines)


def _curve_lines(curve: ErrorCurve) -> list[str]:
    header = "".join(f"{name:>11}" for name in HorizonError._fields)
    lines = [f"RMSE of {curve.output} against the horizon:", header]
    for steps, *errors in curve.errors:
        lines.append(f"{steps:11}" + "".join(f"{error:11.4g}" for error in errors))
    return [*lines, curve.describe()]


def validate(
    model: DynamicModel,
    linear: DynamicModel,
    mean: Floats,
    record: Record,
    steps: int | None = None,
    skip: int = 0,
) -> Validation:
    """Score a `model` on a `record` beside a `linear` one and a naive one, and test its residuals.

    `mean` is each output's in training. The horizons are one step, `steps`, the fitted one, and
    free run if there is an input. The first `skip` rows of each stretch only set the state.

    Examples
    --------
    >>> y = np.sin(np.arange(60.0))
    >>> line = TunedLinear().fit(y)
    >>> validate(line, line, np.zeros(1), Record.read(y, None)).residual_horizon
    'one-step'
    """
    series = Series.of_record(record)
    horizons = {1, steps or 1, model.horizon_, "free" if model.input_names_ else 1}
    scores = []
    residuals = {}
    for horizon in sorted(horizons, key=lambda h: math.inf if isinstance(h, str) else h):
        lead = 0 if isinstance(horizon, str) else horizon - 1
        rows = record.ages >= skip + lead
        comparison = compare({MODEL: model, LINEAR: linear}, series, rows, horizon, mean)
        if np.isnan(comparison.measured).all(axis=0).any():
            raise ValueError(
                f"No row has enough unbroken history for a {horizon_label(horizon)} prediction. "
                f"Give a longer record."
            )
        for predictor in (MODEL, LINEAR, NAIVE):
            scores += _scores(comparison, model.output_names_, horizon_label(horizon), predictor)
        if MODEL in comparison.predicted:
            residuals[horizon] = comparison.measured - comparison.predicted[MODEL]
    tested: Horizon = "free" if model.horizon_ == "free" and "free" in residuals else 1
    # Copies, so that a later fit of the same objects does not change the curves.
    curves = partial(error_curves, copy.copy(model), copy.copy(linear), series, record.ages >= skip)
    if tested not in residuals:
        return Validation(scores, [], [], horizon_label(tested), curves)
    outputs = list(zip(residuals[tested].T, model.output_names_, strict=True))
    inputs = list(zip(series.inputs.T, model.input_names_, strict=True))
    return Validation(
        scores,
        [autocorrelation(*output) for output in outputs],
        [cross_correlation(*output, *other) for output in outputs for other in inputs],
        horizon_label(tested),
        curves,
    )


def r_squared(model: DynamicModel, series: Series, horizon: Horizon) -> float:
    """The mean over the outputs, on the rows that can be predicted; ``-inf`` if it diverges."""
    try:
        if isinstance(horizon, str):
            errors = series.outputs - run_freely(model, series).values
        else:
            errors = series.outputs - predict_ahead(model, series, horizon).values
    except DivergenceError:
        return -math.inf
    is_unknown = np.isnan(errors)
    if is_unknown.all(axis=0).any():
        raise ValueError("No row has enough unbroken history to be scored. Give a longer record.")
    variances = np.nanvar(np.where(is_unknown, np.nan, series.outputs), axis=0)
    return float(
        np.mean(1 - np.nanmean(errors**2, axis=0) / np.where(variances, variances, np.nan))
    )


def _scores(comparison: Comparison, names: list[str], horizon: str, predictor: str) -> list[Score]:
    scores = []
    diverged_at = comparison.diverged.get(predictor)
    for output, name in enumerate(names):
        rows = ~np.isnan(comparison.measured[:, output])
        y = comparison.measured[rows, output]
        rmse = math.inf
        if diverged_at is None:
            rmse = error_scores(y, comparison.predicted[predictor][rows, output])["rmse"]
        spread = float(y.std())
        fit = 100 * (1 - rmse / spread) if spread else math.nan
        scores.append(Score(name, horizon, predictor, rmse, fit, diverged_at))
    return scores
