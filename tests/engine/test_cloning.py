"""Cloning an estimator whose `n_jobs` is an executor."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import evoplug as ep
from evoplug.cloning import SharedExecutorMixin


class Mean(RegressorMixin, BaseEstimator):
    def __init__(self, shifts=(0,), n_jobs=None):
        self.shifts = shifts
        self.n_jobs = n_jobs

    def fit(self, X, y):
        self.mean_ = self.n_jobs.submit(np.mean, y).result() + sum(self.shifts)
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


class SharingMean(SharedExecutorMixin, Mean):
    pass


@pytest.fixture
def executor():
    with ThreadPoolExecutor(1) as executor:
        yield executor


def test_a_clone_shares_the_executor_and_nothing_else(executor):
    with pytest.raises(TypeError, match="pickle"):
        clone(Mean(n_jobs=executor))
    fitted = SharingMean([1], executor).fit(None, [1.0])
    twin = clone(fitted)
    assert twin.n_jobs is fitted.n_jobs is executor
    assert twin.shifts == [1]
    assert twin.shifts is not fitted.shifts
    assert not hasattr(twin, "mean_")
    assert clone(SharingMean(n_jobs=2)).n_jobs == 2


def test_the_executor_reaches_clones_inside_other_estimators(executor, rng):
    X, y = rng.normal(size=(60, 1)), rng.normal(size=60)
    pipeline = make_pipeline(SharingMean(n_jobs=executor))
    search = clone(GridSearchCV(pipeline, {"sharingmean__shifts": [(5,), (0,)]})).fit(X, y)
    assert search.best_estimator_[0].n_jobs is executor
    assert search.best_estimator_[0].mean_ == y.mean()
    narx = clone(ep.Narx(SharingMean(n_jobs=executor), y_lags=1)).fit(y)
    assert narx.estimator.n_jobs is executor
