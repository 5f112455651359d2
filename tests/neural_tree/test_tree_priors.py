"""Spaces, priors and the score, against enumeration, SciPy and worked values."""

import math
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import plain_trees
from evoplug_neural_tree import PI, SIGMA, BranchingPrior, TreePrior, TreeProblem, TreeSpace
from evoplug_neural_tree.genome.growth import grow_shape
from plain_trees import WORKED

LASER = TreePrior(3)
SUNSPOTS = TreePrior(4, max_branches=4, min_depth=2, max_depth=6)
SMALL = BranchingPrior(2, max_branches=2, max_depth=2, branching=0.5)


def log_weight_prior(tree):
    return stats.norm.logpdf(tree.weights[1:]).sum()


def structure_probability(prior, tree):
    return math.exp(prior.log_prior(tree) - log_weight_prior(tree))


def test_the_worked_trees_priors():
    assert SUNSPOTS.log_prior(WORKED) == pytest.approx(-15.484674, abs=1e-6)
    assert structure_probability(SMALL, WORKED) == pytest.approx(1 / 512)
    assert LASER.log_prior(WORKED) == TreeSpace(3).log_prior(WORKED) == -math.inf


@pytest.mark.parametrize(
    ("prior", "sizes", "masses"),
    [
        (LASER, [53, 161, 485, 1457, 4373], [0.135335, 0.270671, 0.270671, 0.180447, 0.142877]),
        (SUNSPOTS, [26, 106, 426, 1706, 6826], [0.049787, 0.149361, 0.224042, 0.224042, 0.352768]),
    ],
)
def test_the_papers_depths_and_sizes(prior, sizes, masses):
    assert [prior.size_range(depth)[1] for depth in prior.depth_probabilities] == sizes
    assert list(prior.depth_probabilities.values()) == pytest.approx(masses, abs=1e-6)


def test_the_small_space_by_enumeration():
    trees = plain_trees.every_tree(2, max_branches=2, n_inputs=2, units=(SIGMA, PI))
    counts = Counter((tree.depth, len(tree)) for tree in trees)
    assert [counts[key] for key in sorted(counts)] == [4, 8, 8, 48, 64, 32, 128, 128]
    for depth in (1, 2):
        fewest, most = SMALL.size_range(depth)
        assert {size for d, size in counts if d == depth} == set(range(fewest, most + 1))
    masses = np.bincount(list(map(len, trees)), [structure_probability(SMALL, t) for t in trees])
    assert 32 * masses[3:] == pytest.approx([8, 4, 4, 8, 4, 1, 2, 1])


@pytest.mark.parametrize(("branches", "depth"), [(1, 5), (2, 1), (2, 5), (3, 4), (4, 3), (5, 2)])
def test_every_size_can_be_grown_exactly(branches, depth, rng):
    space = TreeSpace(2, branches, depth, depth)
    fewest, most = space.size_range(depth)
    for size in 3 * list(range(fewest, most + 1)):
        tree = space.fill(*grow_shape(depth, size, branches, rng), rng)
        plain_trees.assert_within(tree, space)
        assert len(tree) == size


@pytest.mark.parametrize(
    ("space", "depth_masses", "weights"),
    [
        (TreePrior(3, 2, 1, 3, mean_depth=2), np.array([1, 1, math.e - 2]) / math.e, stats.norm()),
        (TreeSpace(3, 2, 1, 3), [1 / 3] * 3, stats.uniform(-1, 2)),
    ],
)
def test_samples_follow_their_distribution(space, depth_masses, weights, rng):
    trees = [space.sample(rng) for _ in range(3000)]
    counts, observed, expected = Counter((t.depth, len(t)) for t in trees), [], []
    for depth, mass, sizes in zip((1, 2, 3), depth_masses, [(3, 5), (5, 11), (7, 23)], strict=True):
        observed += [counts[depth, size] for size in range(*sizes)]
        expected += [3000 * mass / len(range(*sizes))] * len(range(*sizes))
    assert stats.chisquare(observed, expected).pvalue > 0.001
    assert stats.kstest(np.concatenate([t.weights[1:] for t in trees]), weights.cdf).pvalue > 0.001
    labels = Counter(np.concatenate([tree.labels for tree in trees]).tolist())
    for kind in ([0, 1, 2], [SIGMA.label, PI.label]):
        assert stats.chisquare([labels[label] for label in kind]).pvalue > 0.001


@pytest.mark.parametrize(
    ("prior", "mean"),
    [(SMALL, 5.375), (BranchingPrior(3), 16.457677), (BranchingPrior(4, 4, 1, 6), 29.596668)],
)
def test_branching_samples_have_the_known_mean_size(prior, mean, rng):
    sizes = [len(prior.sample(rng)) for _ in range(3000)]
    assert np.mean(sizes) == pytest.approx(mean, abs=3.5 * stats.sem(sizes))


def test_the_score_is_log_likelihood_plus_log_prior(rng):
    X, y, tree = rng.random((70, 3)), rng.random(70), LASER.sample(rng)
    fitted = plain_trees.evaluate(plain_trees.nested(tree), X)
    likelihood = stats.norm(fitted, 0.07).logpdf(y).sum()
    for space in (LASER, TreeSpace(3)):
        expected = likelihood + space.log_prior(tree)
        assert TreeProblem(X, y, space, noise=0.07).score([tree]) == pytest.approx(
            [expected], 1e-12
        )


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.empty((0, 3)), [], "empty"),
        (np.ones((4, 3)), np.ones(5), "one row for each value"),
        (np.ones((4, 2)), np.ones(4), "2 columns"),
        ([[0, 0, 0], [0, np.nan, 0]], [0, 1], "X holds NaN or infinity, first in row 1"),
        (np.ones((2, 3)), [np.inf, 1], "y holds NaN or infinity"),
        (np.ones((2, 3)), [0, 255], "Scale y"),
        (np.ones((600_000, 3)), np.ones(600_000), "Lower max_depth"),
    ],
)
def test_bad_data_is_named(X, y, message):
    with pytest.raises(ValueError, match=message):
        TreeProblem(X, y, LASER)
