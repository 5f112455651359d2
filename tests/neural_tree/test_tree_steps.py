"""The boosted correction of a committee."""

import math
from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

import evoplug as ep
from evoplug_neural_tree import NeuralTreeRegressor
from evoplug_neural_tree.auto import boosting

LEVELS = np.random.default_rng(0).normal(size=60)
NOISE = 0.2
QUICK = {"max_evaluations": 6000, "n_members": 4, "find_laws": False, "random_state": 0}


def batches(rows, seed):
    """A smooth effect, and a level for each of 60 settings that no short formula follows."""
    rng = np.random.default_rng(seed)
    setting = rng.integers(len(LEVELS), size=rows)
    x = rng.uniform(-2, 2, rows)
    return np.column_stack([x, setting]), 2 * np.sin(x) + LEVELS[setting] + rng.normal(
        0, NOISE, rows
    )


@pytest.fixture(scope="module")
def model():
    return NeuralTreeRegressor(**QUICK).fit(*batches(2000, 1))


def test_detail_beyond_the_trees_is_learnt_and_intervals_follow(model):
    X, y = batches(2000, 2)
    assert np.std(model.predict(X) - y) < 1.5 * NOISE
    for chosen in (model, model.pick()):
        low, high = chosen.predict_interval(X).T
        assert 0.85 < np.mean((low < y) & (y < high)) < 0.97
    assert np.std(model.pick().predict(X) - y) > 3 * NOISE
    assert model.feature_importances_[1] > 0.2


@pytest.mark.parametrize("setting", [{"max_depth": 3}, {"activations": []}, {"n_members": 1}])
def test_a_wish_for_simple_trees_is_respected(setting):
    model = NeuralTreeRegressor(**QUICK | {"max_evaluations": 3000} | setting)
    assert model.fit(*batches(600, 1)).committees_[0].steps is None


@pytest.mark.parametrize("seed", range(10))
def test_noise_earns_no_steps(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 3))
    is_held = np.arange(400) < 80
    assert boosting.boost(X, rng.standard_t(3, 400), np.ones(400), is_held, seed, math.inf) is None


def test_steps_add_up_scikit_learns_own_trees(monkeypatch):
    learners = []

    def recorded(**settings):
        learners.append(DecisionTreeRegressor(**settings))
        return learners[-1]

    monkeypatch.setattr(boosting, "DecisionTreeRegressor", recorded)
    X, y = batches(500, 1)
    steps, _ = boosting.boost(X, y, np.ones(500), np.arange(500) < 100, 0, math.inf)
    new, _ = batches(200, 2)
    expected = sum(0.3 * learner.predict(new) for learner in learners[-len(steps.roots) :])
    np.testing.assert_allclose(steps.predict(new), expected, atol=1e-12)


def test_steps_are_saved(model, tmp_path):
    X, _ = batches(100, 2)
    ep.save(model, tmp_path / "model.evoplug")
    loaded = ep.load(tmp_path / "model.evoplug")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))


@pytest.mark.parametrize(("place", "value"), [(0, 2), (0, -2), (1, 0), (2, 10**6)])
def test_nodes_that_are_no_trees_are_recognised(model, place, value):
    steps = model.committees_[0].steps
    splits = steps.splits.copy()
    splits[0, place] = value
    assert steps.is_sound(2)
    assert not replace(steps, splits=splits).is_sound(2)
