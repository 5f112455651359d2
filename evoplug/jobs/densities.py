"""Fits a density, and tests it beside a single normal distribution."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from evoplug.jobs.card import About, Score
from evoplug.jobs.dataset import Dataset
from evoplug.jobs.holdout import Plan
from evoplug.jobs.result import Trial
from evoplug.jobs.scores import verdict
from evoplug.numerics.arrays import Floats

_LEAST_VARIANCE = 1e-6  # In any direction, of standardised columns.


def fit_and_test(model: Any, kind: str, data: Dataset, plan: Plan) -> Trial:
    train, test, split = plan.apply(data)
    for name in train.inputs.columns[train.inputs.nunique() < 2]:
        raise ValueError(f"Column {name!r} does not vary, so it has no density. Leave it out.")
    model.fit(train.inputs)
    about = About.of_training(kind, train, plan.seed, split, len(test))
    if not len(test):
        return Trial(model, about, train)
    found = np.asarray(model.score_samples(test.inputs))
    normal = _normal_log_density(train.inputs, test.inputs)
    scores: list[Score] = [
        {"model": kind, "log_density": float(found.mean())},
        {"model": "single normal", "log_density": float(normal.mean())},
    ]
    beats, words = verdict(-found, {"single normal": -normal})
    return Trial(model, replace(about, scores=scores, beats_baselines=beats, verdict=words), test)


def _normal_log_density(train: pd.DataFrame, test: pd.DataFrame) -> Floats:
    """Of each test row's observed values."""
    scale = train.std().to_numpy()
    rows = (test - train.mean()).to_numpy() / scale
    spreads, axes = np.linalg.eigh(train.corr().fillna(0).to_numpy())
    correlations = (axes * np.maximum(spreads, _LEAST_VARIANCE)) @ axes.T
    patterns, pattern_of = np.unique(~np.isnan(rows), axis=0, return_inverse=True)
    found = np.empty(len(rows))
    for at, seen in enumerate(patterns):
        alike = pattern_of.ravel() == at
        normal = stats.multivariate_normal(cov=correlations[seen][:, seen], allow_singular=True)
        found[alike] = normal.logpdf(rows[alike][:, seen]) - np.log(scale[seen]).sum()
    return found
