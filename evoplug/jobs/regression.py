"""Fits a regressor to a plain table, and tests it beside the mean and a linear model."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from evoplug.jobs.about import About
from evoplug.jobs.dataset import Dataset
from evoplug.jobs.holdout import Plan
from evoplug.jobs.scores import COVERAGE, error_scores, verdict


def linear_baseline() -> Pipeline:
    """Least squares. A gap gets a coefficient of its own, so that gaps are no handicap."""
    return make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), LinearRegression())


def fit_and_test(model: Any, kind: str, data: Dataset, plan: Plan) -> About:
    train, test, split = plan.apply(data)
    model.fit(train.inputs, train.target)
    about = About.of_training(kind, train, plan.seed, split, len(test))
    if not len(test):
        return about
    measured = np.asarray(test.target)
    predicted = np.asarray(model.predict(test.inputs), np.float64).reshape(len(test))
    interval = None
    if hasattr(model, "predict_interval"):
        interval = model.predict_interval(test.inputs, coverage=COVERAGE)
    baselines = {
        "linear": linear_baseline().fit(train.inputs, train.target).predict(test.inputs),
        "naive": np.full(len(test), np.asarray(train.target).mean()),
    }
    scores = [{"model": kind, **error_scores(measured, predicted, interval)}]
    scores += [{"model": name, **error_scores(measured, p)} for name, p in baselines.items()]
    beats, words = verdict(
        (measured - predicted) ** 2, {name: (measured - p) ** 2 for name, p in baselines.items()}
    )
    return replace(about, scores=scores, beats_baselines=beats, verdict=words)
