"""Fits a density, and tests it beside a single normal distribution."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from evoplug.jobs.card import ModelCard, Score
from evoplug.jobs.dataset import Dataset
from evoplug.jobs.result import FitResult
from evoplug.jobs.splitting.holdout import Split
from evoplug.models import Density
from evoplug.numerics.arrays import Floats
from evoplug.series.scores import is_clearly_lower, verdict

_LEAST_VARIANCE = 1e-6  # In any direction, of standardised columns.


def fit_and_test(model: Density, kind: str, data: Dataset, split: Split, seed: int) -> FitResult:
    train, test = data.take(~split.held), data.take(split.held)
    for name in train.inputs.columns[train.inputs.nunique() < 2]:
        raise ValueError(f"Column {name!r} does not vary, so it has no density. Leave it out.")
    model.fit(train.inputs)
    card = ModelCard.of_training(kind, train, seed, split.how, len(test))
    if not len(test):
        return FitResult(model, card, train)
    log_densities = np.asarray(model.score_samples(test.inputs))
    normal = _normal_log_density(train.inputs, test.inputs - train.inputs.mean())
    scores: list[Score] = [
        {"model": kind, "log_density": float(log_densities.mean())},
        {"model": "single normal", "log_density": float(normal.mean())},
    ]
    recentred = None
    if split.how == "last":  # Only later rows can have drifted.
        recentred = -_normal_log_density(train.inputs, test.inputs - test.inputs.mean())
    is_clear = partial(is_clearly_lower, groups=split.groups[split.held])
    beats, words = verdict(-log_densities, {"single normal": -normal}, is_clear, recentred)
    return FitResult(
        model, replace(card, scores=scores, beats_baselines=beats, verdict=words), test
    )


def _normal_log_density(train: pd.DataFrame, centred: pd.DataFrame) -> Floats:
    """Of each `centred` row's observed values, with the training rows' covariance."""
    scale = train.std().to_numpy()
    rows = centred.to_numpy() / scale
    spreads, axes = np.linalg.eigh(train.corr().fillna(0).to_numpy())
    correlations = (axes * np.maximum(spreads, _LEAST_VARIANCE)) @ axes.T
    patterns, pattern_of = np.unique(~np.isnan(rows), axis=0, return_inverse=True)
    log_densities = np.empty(len(rows))
    for at, seen in enumerate(patterns):
        alike = pattern_of.ravel() == at
        normal = stats.multivariate_normal(cov=correlations[seen][:, seen], allow_singular=True)
        log_densities[alike] = normal.logpdf(rows[alike][:, seen]) - np.log(scale[seen]).sum()
    return log_densities
