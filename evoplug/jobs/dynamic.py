"""Fits a `Narx` to a series, and tests it on the last rows beside naive and linear baselines."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evoplug.jobs.card import About, Score
from evoplug.jobs.dataset import Dataset
from evoplug.jobs.holdout import Plan
from evoplug.jobs.kinds import end_run
from evoplug.jobs.result import Trace, Trial
from evoplug.jobs.scores import COVERAGE, FORMULA, error_scores, formula_alone, verdict
from evoplug.jobs.series import Series, predict_ahead, run_freely
from evoplug.narx import DivergenceError
from evoplug.narx.validation import horizon_label
from evoplug.numerics.arrays import Floats

LONGEST_FREE_RUN = 20_000  # Only trees run compiled; other models take a call for each row.


def fit_and_test(model: Any, kind: str, data: Dataset, plan: Plan) -> Trial:
    if plan.split == "random":
        raise ValueError("A series is tested on its last rows. Leave --split random out.")
    series = Series(data.inputs, data.target, data.stretches)
    measured = series.target.notna().to_numpy()
    held = np.zeros(len(data), bool)
    held[measured] = replace(plan, split="last").held_out(data.take(measured))[0]
    train = series.within(measured & ~held)
    model.fit(*train.recordings())
    for estimator in (model.estimator, model.estimator_):
        end_run(estimator)
    trained = data.take(train.in_use)
    tested = int(held.sum())
    about = replace(About.of_training(kind, trained, plan.seed, "last", tested), step=data.step)

    shown = held if tested else measured
    name = f"{kind} model" if kind in ("linear", "naive") else kind  # Apart from the baseline.
    predictors = {name: model, "linear": _linear(model)}
    if tested and (formula := formula_alone(model)) is not None:
        predictors[FORMULA] = formula
    horizons = dict.fromkeys([1, model.horizon_, "free"])
    runs = {each: _Run.of(predictors, series, shown, each) for each in horizons}
    rows = series.within(shown).in_use
    traces = [run.trace(name, rows) for run in runs.values() if name in run.answers]
    if tested:
        y = series.target.to_numpy()
        about = _judged(about, runs, model, name, y[train.in_use & measured].mean())
    return Trial(model, about, data.take(rows), traces)


@dataclass(frozen=True, eq=False)
class _Run:
    """Each predictor's `answers` at one horizon, or else the step at which it `diverged`."""

    horizon: int | str
    series: Series
    rows: NDArray[np.bool_]
    answers: dict[str, Floats] = field(default_factory=dict)
    diverged: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(
        cls, predictors: dict[str, Any], series: Series, rows: NDArray[np.bool_], horizon: int | str
    ) -> "_Run":
        """The first of `predictors` is the model, and it alone gets intervals."""
        model = next(iter(predictors.values()))
        if isinstance(horizon, str):
            rows = rows & (rows.cumsum() <= LONGEST_FREE_RUN)
            lead = 0
        else:
            lead = horizon - 1
        run = cls(horizon, series.within(rows, model.history_ + lead), rows)
        for name, predictor in predictors.items():
            coverage = COVERAGE if predictor is model else None
            try:
                if isinstance(horizon, str):
                    run.answers[name] = run_freely(predictor, run.series, coverage)
                else:
                    run.answers[name] = predict_ahead(predictor, run.series, horizon, coverage)
            except DivergenceError as error:
                run.diverged[name] = int(series.within(rows).in_use[: error.step + 1].sum())
        return run

    def trace(self, kind: str, rows: NDArray[np.bool_]) -> Trace:
        found = self.answers[kind][rows]
        linear = self.answers["linear"][rows] if "linear" in self.answers else np.nan * found
        return Trace(horizon_label(self.horizon), found[:, 0], found[:, 1:], linear[:, 0])

    def naive(self, mean: float) -> Floats:
        """The last value that the horizon allows; in free run, the training rows' mean."""
        y = self.series.target.to_numpy()
        if isinstance(self.horizon, str):
            return np.full(len(y), mean)
        found = np.full(len(y), np.nan)
        for stretch in self.series.stretches:
            found[stretch][self.horizon :] = y[stretch][: -self.horizon]
        return found


def _linear(model: Any) -> Any:
    """Least squares on the same lags and rows, which a `Narx` fits beside its estimator."""
    linear = copy.copy(model)
    linear.dynamics_ = replace(model.dynamics_, estimators=[model.line_])
    return linear


def _judged(about: About, runs: dict[Any, _Run], model: Any, name: str, mean: float) -> About:
    """A model must win at the horizon that it was fitted for, and in free run if it has inputs."""
    scores = []
    sentences = []
    wins = {}
    for horizon, run in runs.items():
        found, beats, words = _compared(run, name, mean)
        scores += found
        sentences.append(f"{horizon_label(horizon).capitalize()}: {words[0].lower()}{words[1:]}")
        wins[horizon] = beats
    deciding = [model.horizon_, *["free"] * bool(about.inputs)]
    beats = all(wins[horizon] for horizon in deciding)
    if beats and not all(wins.values()):
        sentences.append(f"It was fitted for its {horizon_label(model.horizon_)} error.")
    if about.test_rows > LONGEST_FREE_RUN:
        sentences.append(f"The free run covers the first {LONGEST_FREE_RUN:,} held-out rows.")
    return replace(about, scores=scores, beats_baselines=beats, verdict="\n".join(sentences))


def _compared(run: _Run, kind: str, mean: float) -> tuple[list[Score], bool, str]:
    """Scores on the rows that every predictor reaches, and the verdict."""
    guesses = {name: found[:, 0] for name, found in run.answers.items()}
    guesses["naive"], y = run.naive(mean), run.series.target.to_numpy()
    rows = run.rows & np.isfinite(list(guesses.values())).all(axis=0)
    if not rows.any():
        return [], False, "No held-out row has enough unbroken history to be tested."
    scores: list[Score] = []
    for name in dict.fromkeys([kind, "linear", "naive", FORMULA]):
        heading: Score = {"model": name, "horizon": horizon_label(run.horizon)}
        if name in guesses:
            interval = run.answers[kind][rows, 1:] if name == kind else None
            scores.append(heading | error_scores(y[rows], guesses[name][rows], interval))
        elif name in run.diverged:
            scores.append(heading | {"diverged_at_step": float(run.diverged[name])})
    if kind in run.diverged:
        step = run.diverged[kind]
        return (
            scores,
            False,
            f"The model diverged at step {step:,}, so it does not beat a baseline.",
        )
    losses = {name: (y - guess)[rows] ** 2 for name, guess in guesses.items()}
    baselines = {name: loss for name, loss in losses.items() if name not in (kind, FORMULA)}
    return scores, *verdict(losses[kind], baselines)
