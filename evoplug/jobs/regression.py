"""Fits a regressor to a plain table, and tests it beside the mean and a linear model."""

import warnings
from dataclasses import replace

import numpy as np

from evoplug.categories import CategoryWarning
from evoplug.jobs.card import ModelCard, Score
from evoplug.jobs.dataset import Dataset
from evoplug.jobs.linear import linear_predictions
from evoplug.jobs.result import FORMULA, FitResult, Trace
from evoplug.jobs.splitting.holdout import Split
from evoplug.models import HasIntervals, Regressor, supports
from evoplug.models.queries import formula_alone
from evoplug.series.scores import COVERAGE, error_scores, verdict_on_errors


def fit_and_test(model: Regressor, kind: str, data: Dataset, split: Split, seed: int) -> FitResult:
    train, test = data.take(~split.held), data.take(split.held)
    model.fit(train.inputs, train.target)
    card = ModelCard.of_training(kind, train, seed, split.how, len(test))
    rows = test if len(test) else train
    measured = np.asarray(rows.target)
    predicted = np.asarray(model.predict(rows.inputs), np.float64).reshape(len(rows))
    interval = None
    if supports(model, HasIntervals):
        with warnings.catch_warnings(action="ignore", category=CategoryWarning):  # Once is enough.
            interval = model.predict_interval(rows.inputs, coverage=COVERAGE)
    target = np.asarray(train.target)
    baselines = {
        "linear": linear_predictions(train.inputs, target, split.groups[~split.held], rows.inputs),
        "naive": np.full(len(rows), target.mean()),
    }
    if len(test):
        scores: list[Score] = [{"model": kind, **error_scores(measured, predicted, interval)}]
        scores += [{"model": name, **error_scores(measured, p)} for name, p in baselines.items()]
        if (formula := formula_alone(model)) is not None:
            scores += [{"model": FORMULA, **error_scores(measured, formula.predict(rows.inputs))}]
        beats, words = verdict_on_errors(measured, predicted, baselines, split.groups[split.held])
        card = replace(card, scores=scores, beats_baselines=beats, verdict=words)
    return FitResult(model, card, rows, [Trace(None, predicted, interval, baselines["linear"])])
