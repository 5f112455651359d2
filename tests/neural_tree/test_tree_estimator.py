"""`NeuralTreeRegressor` with the paper's methods, and what all its methods share."""

import itertools
import pickle
import random
import signal

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from evoplug import datasets
from evoplug_neural_tree import NeuralTreeRegressor
from evoplug_neural_tree.zhang_cho import refiners

METHODS = ["emcmc", "mcmc", "ea"]
X, y, X_TEST, Y_TEST = datasets.laser_task()


def quick(method="emcmc", **settings):
    small = {"max_evaluations": 10_000, "max_depth": 3, "population_size": 6, "random_state": 0}
    return NeuralTreeRegressor(method, **small | settings)


@parametrize_with_checks(
    [quick(method, max_evaluations=40_000, population_size=50) for method in METHODS]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_tasks_match_the_published_splits_and_linear_scores():
    for task, rows, nmse in [
        (datasets.laser_task(), (497, 500), 0.398),
        (datasets.sunspot_task(scaled=True), (217, 79), 0.176),
    ]:
        assert (len(task.y_train), len(task.y_test)) == rows
        assert task.X_test[1, :2].tolist() == [task.y_test[0], task.y_train[-1]]
        linear = LinearRegression().fit(task.X_train, task.y_train)
        assert 1 - linear.score(task.X_test, task.y_test) == pytest.approx(nmse, abs=5e-4)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_beats_a_linear_model_on_the_laser(method):
    model = quick(method, max_evaluations=100_000).fit(X, y)
    assert 1 - model.score(X_TEST, Y_TEST) < 0.2
    assert 100_000 <= model.n_evaluations_ < 101_000
    assert model.n_nodes_ == len(model.tree_)


@pytest.mark.parametrize("method", METHODS)
def test_the_reported_error_is_that_of_predict_also_after_a_round_trip(method):
    model = quick(method).fit(X, y)
    for twin in (model, pickle.loads(pickle.dumps(model))):
        assert np.mean((twin.predict(X) - y) ** 2) == pytest.approx(model.train_mse_, rel=1e-10)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", [0, 5])
def test_one_seed_gives_one_model_and_spares_the_global_generators(method, seed):
    before = random.getstate(), pickle.dumps(np.random.get_state())
    first, second, other = (quick(method, random_state=s).fit(X, y) for s in (seed, seed, None))
    assert first.tree_ == second.tree_ != other.tree_
    assert quick(method, random_state=other.seed_).fit(X, y).tree_ == other.tree_
    assert (random.getstate(), pickle.dumps(np.random.get_state())) == before


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_generator_serves_as_the_seed(generator):
    first, second = (quick(random_state=generator(1)).fit(X, y) for _ in range(2))
    assert first.tree_ == second.tree_


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e100, 0), (1, 1e9)])
def test_the_fit_does_not_depend_on_the_users_units(scale, offset):
    plain = quick().fit(X, y).predict(X_TEST)
    model = quick().fit(scale * X + offset, scale * y + offset)
    assert (model.predict(scale * X_TEST + offset) - offset) / scale == pytest.approx(
        plain, abs=1e-4
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_column_that_is_constant_but_for_rounding_counts_as_constant(dtype):
    constant = np.full(len(X), 0.3, dtype)
    rounded = np.where(y > 50, constant, np.nextafter(constant, dtype(1)))
    tables = [np.column_stack([X.astype(dtype), column]) for column in (constant, rounded, y)]
    exact, noisy = (quick().fit(table, y) for table in tables[:2])
    assert exact.tree_ == noisy.tree_
    assert np.isfinite(noisy.predict(tables[1])).all()
    assert noisy.predict(tables[2]).tolist() == noisy.predict(tables[1]).tolist()


def test_a_constant_target_is_predicted_exactly():
    assert quick().fit(X, np.full(len(X), -7.0)).predict(X_TEST[:2]).tolist() == [-7, -7]


def test_max_time_ends_the_search():
    assert quick(max_evaluations=1e12, max_time=0.05).fit(X, y).n_evaluations_ < 1e12


def test_a_budget_too_small_to_evolve_anything_warns():
    with pytest.warns(ConvergenceWarning, match="lower max_depth"):
        NeuralTreeRegressor("emcmc", max_evaluations=1000).fit(X, y)


def test_ctrl_c_keeps_the_best_tree_and_stops_the_caller(monkeypatch):
    def interrupted_sweep(*arguments):
        if next(calls) == 25:
            signal.raise_signal(signal.SIGINT)
        return sweep(*arguments)

    sweep, calls = refiners.sweep, itertools.count()
    monkeypatch.setattr(refiners, "sweep", interrupted_sweep)
    model = quick(max_evaluations=1e6)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.score(X, y) > 0


@pytest.mark.parametrize(
    ("inputs", "targets", "message"),
    [
        (np.nan * X, y, "Every cell of X is missing"),
        (X, np.where(y > 200, np.nan, y), "y contains NaN"),
        (np.where(X > 200, np.inf, X), y, "X contains infinity"),
        (X[:0], y[:0], "0 sample"),
        (X[:1], y[:1], "1 sample"),
        (X[:, :0], y, "0 feature"),
        (X[:-1], y, "inconsistent numbers of samples"),
        (X[:, 0], y, "Reshape"),
        (X, X[:, :, None], "dim 3"),
        (X, np.ma.masked_greater(y, 200), "y has masked values"),
        (X[:2], pd.Series([pd.Timedelta(1), pd.NaT]), "'y' holds dates or durations"),
        (pd.DataFrame({"when": pd.date_range("2020", periods=2)}), y[:2], "'when' holds dates"),
        (X[:2], ["high", "low"], "could not convert"),
    ],
)
def test_bad_data_is_named_and_an_earlier_fit_survives(inputs, targets, message):
    model = quick().fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.fit(inputs, targets)
    assert model.predict(X).tolist() == before.tolist()


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("method", "EMCMC", "Did you mean 'emcmc'"),
        ("max_evaluations", 0, "max_evaluations"),
        ("max_time", -1, "max_time"),
        ("random_state", -1, "random_state"),
        ("population_size", 1, "population_size"),
        ("max_branches", 0, "max_branches"),
        ("max_depth", 2, "min_depth=3 is above max_depth=2"),
        ("max_depth", 30, "limit of 100,000 nodes"),
        ("max_depth", 10**9, "max_depth"),
        ("mean_depth", 1, "mean_depth"),
        ("noise", 0, "noise"),
    ],
)
def test_impossible_settings_are_named(setting, value, message):
    model = quick().set_params(**{setting: value})
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_reordered_columns_are_refused():
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    with pytest.raises(ValueError, match="same order"):
        quick().fit(table, y).predict(table[["b", "a", "c"]])
