"""Fits a dynamic model, and tests it on the last rows beside naive and linear baselines.

``--dynamic`` takes neither ``--model`` nor lags. ``--input-lags`` or ``--horizon`` alone implies
``--lags auto``. ``--lags 12,`` is that one lag, and ``--lags 0`` is none. The horizon is by default
that of `evoplug.Narx`. The refit of a series with no input adds `.refit` to the checkpoint's name.

The rows of a group must stand together, and its times may start again. Evenly sampled files must
have one sampling interval, in fitting and afterwards.

Scores are given one step ahead, at the fitted horizon, and in a free run over the first 20,000
held-out rows. `beats_baselines` needs a win at the fitted horizon, and in free run too if there are
inputs. Several targets are each scored and drawn alone, and must all win. Their errors against the
horizon are only in the report.
"""

import warnings
from dataclasses import replace
from itertools import chain

import numpy as np

from evoplug.jobs.card import ModelCard, Score
from evoplug.jobs.dataset import Dataset
from evoplug.jobs.lagging import signal_lags
from evoplug.jobs.result import FORMULA, FitResult, Trace
from evoplug.jobs.splitting.holdout import Holdout
from evoplug.models import DynamicModel, HasLinearBaseline, HasSeasons, Horizon, supports
from evoplug.models.queries import formula_alone
from evoplug.numerics.arrays import Bools
from evoplug.series.comparison import LINEAR, NAIVE, Comparison, compare, horizon_label
from evoplug.series.horizons import ErrorCurve, error_curves
from evoplug.series.linear.baseline import TunedLinear
from evoplug.series.running import Series
from evoplug.series.scores import COVERAGE, error_scores, verdict_on_errors
from evoplug.series.seasons import naive_periods
from evoplug.series.signals.filling import filled
from evoplug.series.signals.model import SignalModel
from evoplug.series.signals.timing import ResamplingWarning
from evoplug.series.signals.training import describe_grid

LONGEST_FREE_RUN = 20_000  # A model that is not compiled takes a call for each row.


def fit_and_test(model: DynamicModel, kind: str, data: Dataset, holdout: Holdout) -> FitResult:
    series = data.series
    measured = np.asarray(~np.isnan(series.outputs).all(axis=1))
    # Among complete rows, or a sensor that died would leave nothing to test on.
    complete = data.complete_rows(model)
    held = np.zeros(len(data), bool)
    held[complete] = holdout.of_series(data.take(complete)).held
    fit_on(model, data, complete & ~held)
    if isinstance(model, SignalModel):
        layout = model.layout_
        if layout.sampling and not layout.sampling.is_even:
            warnings.warn(describe_grid(layout), ResamplingWarning, stacklevel=1)
        if layout.encoding:
            series = replace(series, inputs=layout.features(data.inputs))
        series = filled(series, layout.input_rules)
    train = series.within(complete & ~held)
    tested = int(held.sum())
    fitted = _rows_fitted(model, train)
    card = ModelCard.of_training(kind, data.take(fitted), holdout.seed, "last", tested)
    step = data.sampling.step if data.sampling else None
    card = replace(card, step=step, train_rows=int((fitted & complete).sum()))

    name = f"{kind} model" if kind in (LINEAR, NAIVE) else kind  # Apart from the baseline.
    predictors = {name: model, LINEAR: _linear_baseline(model, train)}
    if tested and (formula := formula_alone(model)) is not None:
        predictors[FORMULA] = formula
    shown = held if tested else measured
    mean = np.nanmean(series.outputs[train.in_use & measured], axis=0)
    comparisons = {}
    periods = naive_periods(model, series)
    for horizon in dict.fromkeys([1, model.horizon_, "free"]):
        rows = shown & (shown.cumsum() <= LONGEST_FREE_RUN) if horizon == "free" else shown
        comparisons[horizon] = compare(predictors, series, rows, horizon, mean, COVERAGE, periods)
    # On a grid, a row may be there for an input alone.
    rows = series.within(shown).in_use & (measured | (series.times is None))
    curves = error_curves(model, predictors[LINEAR], series, held) if tested else []
    results = []
    for output, target in enumerate(data.targets):
        own = {horizon: _of_output(whole, output) for horizon, whole in comparisons.items()}
        traces = [
            _trace(comparison, horizon, name, rows)
            for horizon, comparison in own.items()
            if name in comparison.predicted
        ]
        judged = replace(card, target=target)
        if tested:
            judged = _judged(judged, own, model.horizon_, name, rows)
        for curve in curves:
            if curve.output == model.output_names_[output]:
                judged = _with_curve(judged, curve)
        alone = replace(data, target=data.targets[target], other_targets=None)
        results.append(FitResult(model, judged, alone.take(rows), traces))
    whole = results[0]
    if len(results) > 1:
        card = _together(card, [result.card for result in results])
        whole = FitResult(model, card, data.take(rows), by_target=results)
    if not (tested and periods):
        return whole
    seasons = " or ".join(f"{period:,}" for period in periods)
    naive = f"The naive baseline repeats the last season of {seasons} rows, where that helps it."
    return replace(whole, card=replace(whole.card, verdict=f"{whole.card.verdict}\n{naive}"))


def fit_on(model: DynamicModel, data: Dataset, rows: Bools) -> None:
    """On each stretch from its first to its last of `rows`, with the file's own inputs."""
    train = data.series.within(rows)
    y, u = train.named_recordings(list(data.targets), list(data.inputs), data.sampling)
    if len(data.numeric_inputs.columns) < len(data.inputs.columns):
        u = [data.inputs.iloc[own].reset_index(drop=True) for own in train.stretches]
        if train.times is not None:
            u = [own.set_axis(y_own.index) for own, y_own in zip(u, y, strict=True)]
    model.fit(y, u)


def _of_output(comparison: Comparison, output: int) -> Comparison:
    measured, predicted, diverged, intervals = comparison
    own = {name: values[:, [output]] for name, values in predicted.items()}
    ends = None if intervals is None else intervals[:, [output]]
    return Comparison(measured[:, [output]], own, diverged, ends)


def _together(untested: ModelCard, cards: list[ModelCard]) -> ModelCard:
    """The card of several targets, whose model must beat the baselines on every one."""
    card = replace(untested, target=", ".join(str(own.target) for own in cards))
    if not card.test_rows:
        return card
    sentences = [f"{own.target}. {line}" for own in cards for line in own.verdict.splitlines()]
    return replace(
        card,
        test_rows=max(own.test_rows for own in cards),
        scores=[{"target": str(own.target), **score} for own in cards for score in own.scores],
        beats_baselines=all(own.beats_baselines for own in cards),
        verdict="\n".join(sentences),
    )


def _rows_fitted(model: DynamicModel, train: Series) -> Bools:
    """The rows that could be predicted from earlier ones, and those earlier ones."""
    if supports(model, HasSeasons) or train.times is not None:
        return train.in_use
    signals = np.hstack([train.outputs, train.inputs])
    lags = signal_lags(model)
    used = np.zeros(len(signals), bool)
    for stretch in train.stretches:
        known = ~np.isnan(signals[stretch])
        rows = np.arange(model.history_, len(known))
        rows = rows[known[rows, : train.outputs.shape[1]].any(axis=1)]
        for signal in np.flatnonzero(~known.all(axis=0)):
            for lag in lags[signal]:
                rows = rows[known[rows - lag, signal]]
        for lag in {0, *chain(*lags)}:
            used[stretch][rows - lag] = True
    return used


def _with_curve(card: ModelCard, curve: ErrorCurve) -> ModelCard:
    return replace(
        card,
        error_by_horizon=[error._asdict() for error in curve.errors],
        useful_steps=curve.useful_steps,
        verdict=f"{card.verdict}\n{curve.describe()}",
    )


def _linear_baseline(model: DynamicModel, train: Series) -> DynamicModel:
    """The model's own, or else linear models that are tuned for it."""
    if supports(model, HasLinearBaseline):
        return model.linear_baseline()
    return TunedLinear(model.horizon_).fit(*train.recordings())


def _trace(comparison: Comparison, horizon: Horizon, name: str, rows: Bools) -> Trace:
    predicted = comparison.predicted[name][rows, 0]
    interval = None if comparison.intervals is None else comparison.intervals[rows, 0]
    linear = np.full_like(predicted, np.nan)
    if LINEAR in comparison.predicted:
        linear = comparison.predicted[LINEAR][rows, 0]
    return Trace(horizon_label(horizon), predicted, interval, linear)


def _judged(
    card: ModelCard, comparisons: dict[Horizon, Comparison], fitted: Horizon, name: str, rows: Bools
) -> ModelCard:
    """A model must win at the horizon that it was `fitted` for, and in free run given inputs."""
    scores = []
    sentences = []
    wins = {}
    for horizon, comparison in comparisons.items():
        label = horizon_label(horizon)
        at_horizon, wins[horizon], words = _scored(comparison, label, name, rows)
        scores += at_horizon
        sentences.append(f"{label.capitalize()}: {words[0].lower()}{words[1:]}")
    tested = ~np.isnan(comparisons[1].measured[:, 0])
    beats = wins[fitted] and (wins["free"] or not card.inputs)
    if beats and not all(wins.values()):
        sentences.append(f"It was fitted for its {horizon_label(fitted)} error.")
    if tested.sum() > LONGEST_FREE_RUN:
        sentences.append(f"The free run covers the first {LONGEST_FREE_RUN:,} held-out rows.")
    card = replace(card, test_rows=int(tested.sum()) or card.test_rows, scores=scores)
    return replace(card, beats_baselines=beats, verdict="\n".join(sentences))


def _scored(
    comparison: Comparison, horizon: str, kind: str, held: Bools
) -> tuple[list[Score], bool, str]:
    """Scores on the rows that every predictor reaches, and the verdict."""
    rows = ~np.isnan(comparison.measured[:, 0])
    if not rows.any():
        return [], False, "No held-out row has enough unbroken history to be tested."
    y = comparison.measured[rows, 0]
    guesses = {name: values[rows, 0] for name, values in comparison.predicted.items()}
    steps = {name: int(held[: row + 1].sum()) for name, row in comparison.diverged.items()}
    interval = None if comparison.intervals is None else comparison.intervals[rows, 0]
    scores: list[Score] = []
    for name in (kind, LINEAR, NAIVE, FORMULA):
        heading: Score = {"model": name, "horizon": horizon}
        if name in guesses:
            ends = interval if name == kind else None
            scores.append({**heading, **error_scores(y, guesses[name], ends)})
        elif name in steps:
            scores.append(heading | {"diverged_at_step": float(steps[name])})
    if kind in steps:
        words = f"The model diverged at step {steps[kind]:,}, so it does not beat a baseline."
        return scores, False, words
    baselines = {name: guesses[name] for name in (LINEAR, NAIVE) if name in guesses}
    return scores, *verdict_on_errors(y, guesses[kind], baselines)
