"""Fits a regressor to a plain table, and tests it beside the mean and a linear model."""

from dataclasses import replace

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from evoplug.jobs.card import ModelCard, Score
from evoplug.jobs.dataset import Dataset
from evoplug.jobs.holdout import Holdout
from evoplug.jobs.result import FORMULA, FitResult, Trace
from evoplug.models import HasIntervals, Regressor, supports
from evoplug.models.queries import formula_alone
from evoplug.series.scores import COVERAGE, error_scores, verdict


def linear_baseline() -> Pipeline:
    """Least squares. A gap gets a coefficient of its own, so that gaps are no handicap."""
    return make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), LinearRegression())


def fit_and_test(model: Regressor, kind: str, data: Dataset, holdout: Holdout) -> FitResult:
    train, test, split = holdout.apply(data)
    model.fit(train.inputs, train.target)
    card = ModelCard.of_training(kind, train, holdout.seed, split, len(test))
    rows = test if len(test) else train
    measured = np.asarray(rows.target)
    predicted = np.asarray(model.predict(rows.inputs), np.float64).reshape(len(rows))
    interval = None
    if supports(model, HasIntervals):
        interval = model.predict_interval(rows.inputs, coverage=COVERAGE)
    baselines = {
        "linear": linear_baseline().fit(train.inputs, train.target).predict(rows.inputs),
        "naive": np.full(len(rows), np.asarray(train.target).mean()),
    }
    if len(test):
        scores: list[Score] = [{"model": kind, **error_scores(measured, predicted, interval)}]
        scores += [{"model": name, **error_scores(measured, p)} for name, p in baselines.items()]
        if (formula := formula_alone(model)) is not None:
            scores += [{"model": FORMULA, **error_scores(measured, formula.predict(rows.inputs))}]
        losses = {name: (measured - p) ** 2 for name, p in baselines.items()}
        beats, words = verdict((measured - predicted) ** 2, losses)
        card = replace(card, scores=scores, beats_baselines=beats, verdict=words)
    return FitResult(model, card, rows, [Trace(None, predicted, interval, baselines["linear"])])
