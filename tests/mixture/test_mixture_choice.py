"""How many components the default method chooses."""

import numpy as np
import pytest

from evoplug_mixture import Mixture, MixtureDensity


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "seed"),
    [(20, 1, 8), (20, 1, 10), (20, 2, 8), (50, 1, 3), (50, 1, 10), (100, 1, 7), (300, 2, 9)],
)
def test_a_normal_sample_with_chance_clumps_stays_one_component(n_rows, n_columns, seed):
    """Held-out likelihood alone gives each of these samples from 2 to 33 components."""
    rng = np.random.default_rng([seed, n_rows, n_columns])
    mixing = np.eye(n_columns) + seed % 2 * 0.5 * rng.normal(size=(n_columns, n_columns))
    X = rng.normal(size=(n_rows, n_columns)) @ mixing
    assert MixtureDensity(random_state=seed).fit(X).n_components_ == 1


@pytest.mark.parametrize("seed", range(5))
def test_two_groups_of_twenty_are_told_apart(seed):
    X = np.random.default_rng(seed).normal([0, 8], 1, (20, 2)).reshape(-1, 1)
    assert MixtureDensity(random_state=seed, validation="shuffled").fit(X).n_components_ == 2


@pytest.mark.parametrize("seed", range(3))
def test_rounding_to_single_precision_does_not_change_the_size(seed):
    three = Mixture([1, 2, 3], [[0, 0], [8, 0], [0, 8]], np.ones((3, 2)))
    X = three.sample(400, seed) + 5000
    for rows in (X, X.astype(np.float32)):
        assert MixtureDensity(random_state=0).fit(rows).n_components_ == 3
