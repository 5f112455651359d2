"""Compiled derivatives, free runs and Levenberg-Marquardt, against NumPy and SciPy."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import evoplug as ep
import plain_trees
from evoplug.narx import Feedback
from evoplug_neural_tree import BranchingPrior, NeuralTree, TreeProblem, Unit
from evoplug_neural_tree.auto.branch_selection import pruned, with_best_branches
from evoplug_neural_tree.auto.fitting import fit, residuals_of
from evoplug_neural_tree.auto.member import Hyperparameters, joined, output_nodes
from evoplug_neural_tree.genome.units import LINEAR, MONOMIAL
from evoplug_neural_tree.kernels.aggregation import trimmed_means
from evoplug_neural_tree.kernels.derivatives import normal_equations
from evoplug_neural_tree.kernels.evaluation import in_blocks
from evoplug_neural_tree.kernels.labels import ACTIVATIONS, COMBINATIONS
from evoplug_neural_tree.kernels.least_squares import find_residuals
from evoplug_neural_tree.model.committee import FittedTree
from evoplug_neural_tree.model.training_data import TrainingData

EVERY_UNIT = tuple(Unit(c, a) for c in COMBINATIONS for a in ACTIVATIONS)
SPACE = BranchingPrior(5, max_branches=4, max_depth=3, units=EVERY_UNIT)
BELIEF = Hyperparameters(np.ones(1), np.full(6, 2.0), 1.0, -1.0)


def plain_run(tree, X, n_outputs, loops, ages):
    """A free run by the recursive evaluator, one row at a time."""
    root = plain_trees.nested(tree)
    roots = [child for _, child in root.children] if n_outputs > 1 else [root]
    outputs = np.empty((len(X), n_outputs))
    for t, row in enumerate(X.copy()):
        for column, lag, output in loops:
            if lag <= ages[t]:
                row[column] = outputs[t - lag, output]
        outputs[t] = [plain_trees.evaluate(each, row[None])[0] for each in roots]
    return outputs


def reweighted(tree, weights):
    return NeuralTree(tree.labels, tree.depths, weights)


@pytest.mark.parametrize(
    ("n_outputs", "loops", "horizon"),
    [
        (1, [], None),
        (1, [(0, 1, 0), (1, 3, 0)], None),
        (1, [(0, 1, 0), (1, 2, 0)], 5),
        (2, [(0, 1, 0), (1, 1, 1), (3, 2, 1)], None),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_sensitivities_are_those_of_finite_differences(n_outputs, loops, horizon, seed):
    rng = np.random.default_rng(seed)
    trees = [max((SPACE.sample(rng) for _ in range(2)), key=len) for _ in range(n_outputs)]
    squashed = [
        NeuralTree.build(Unit("sum", "tanh"), 0.1, (0.3, t), (0.4, 0), (0.2, 1)) for t in trees
    ]
    tree, n = joined(squashed), 270
    X, Y = rng.uniform(-1, 1, (n, 5)), rng.normal(size=(n, n_outputs))
    loops = np.array(loops, np.int32).reshape(-1, 3)
    ages = np.concatenate([np.arange(20), np.arange(n - 20)]).astype(np.int32)
    rows = TrainingData(X, Y, np.ones(n), Feedback(loops, ages, horizon)).rows(np.arange(n))
    assert not len(loops) or rows.ages.max() == (horizon or n - 20) - 1
    expected = plain_run(tree, X, n_outputs, loops, rows.ages)
    np.testing.assert_allclose(residuals_of(tree, rows), (Y - expected).T, atol=1e-10)

    free = np.flatnonzero(tree.depths > (n_outputs > 1)).astype(np.int32)
    slopes = []
    for step in 1e-6 * np.eye(len(tree))[free]:
        up, down = (residuals_of(reweighted(tree, tree.weights + s), rows) for s in (step, -step))
        slopes.append((down - up) / 2e-6)
    scales, residuals = rng.random(rows.targets.shape) * rows.weights, np.empty(rows.targets.shape)
    table = (np.array([*slopes, (Y - expected).T]) * scales[:, :n]).reshape(len(free) + 1, -1)
    roots, gram = output_nodes(tree, n_outputs), np.empty((len(table),) * 2)
    find_residuals(*tree.arrays(), roots, rows.blocks, rows, residuals)
    normal_equations(
        *tree.arrays(), roots, free, rows.blocks, rows.ages, loops, scales, residuals, gram
    )
    np.testing.assert_allclose(gram, table @ table.T, rtol=1e-5, atol=1e-6)


def line_data(rng, n=70):
    X = rng.normal(size=(n, 3))
    y = 0.3 + X @ [1.0, -0.5, 0.0] + rng.normal(size=n)
    return X, y, TrainingData(X, y[:, None], np.ones(n)).rows(np.arange(n))


def test_a_linear_trees_evidence_and_covariance_are_exact(rng):
    X, y, rows = line_data(rng)
    found = fit(NeuralTree.build(LINEAR, 0.0, (1, 0), (1, 1), (1, 2)), rows, BELIEF, 20)
    design = np.column_stack([np.ones(len(X)), X])
    exact = stats.multivariate_normal(cov=np.eye(len(X)) + design @ design.T / 2).logpdf(y)
    assert found.evidence - len(X) * math.log(2 * math.pi) / 2 == pytest.approx(exact, abs=1e-3)
    covariance = np.linalg.inv(design.T @ design + 2 * np.eye(4))
    variances = FittedTree(found.tree, found.free, found.root).variances(in_blocks(X), len(X))
    assert variances == pytest.approx(((design @ covariance) * design).sum(axis=1))


def test_pruning_drops_the_idle_input_and_leaves_the_rest_fitted(rng):
    _, _, rows = line_data(rng)
    found = fit(NeuralTree.build(LINEAR, 0.0, (1, 0), (1, 1), (1, 2)), rows, BELIEF, 20)
    smaller = pruned(found, most=3)
    assert smaller.labels[2:].tolist() == [0, 1]
    assert smaller.weights == pytest.approx(fit(smaller, rows, BELIEF, 20).tree.weights, abs=1e-3)


def test_of_the_offered_branches_the_true_ones_wake(rng):
    X = rng.normal(size=(300, 4))
    y = X[:, 0] + X[:, 1] * X[:, 3] + X[:, 2] ** 2 + rng.normal(size=300)
    pairs = [(a, b) for a in range(4) for b in range(a, 4)]
    offers = [(0.0, NeuralTree.build(MONOMIAL, 1, (1, a), (1, b))) for a, b in pairs]
    rows = TrainingData(X, y[:, None], np.ones(300)).rows(np.arange(300))
    trial = fit(NeuralTree.build(LINEAR, 0.0, *offers, (1.0, 0)), rows, BELIEF, 0)
    tree = with_best_branches(trial, 4, most=5)
    assert tree.labels[tree.labels >= 0].tolist() == [1, 3, 2, 2, 0]


def test_the_refiner_finds_the_optimum_that_scipy_does(rng):
    truth = NeuralTree.build(
        Unit("sum"), -0.5, (1.0, 0), (2.0, NeuralTree.build(Unit("product"), 2, (1, 0), (1, 1)))
    )
    X, counts = rng.uniform(-1, 1, (150, 2)), rng.integers(3, size=150)
    y = (truth.predict(X) + 0.02 * rng.normal(size=150)).clip(0, 1)
    problem = TreeProblem(X, y, BranchingPrior(2), noise=0.02, sample_weight=counts)
    start = reweighted(truth, 0.7 * truth.weights)
    refiner = ep.registry.create("refiner", "tree.levenberg_marquardt", steps=200, tolerance=1e-7)
    [(tree, score, spent)] = refiner.refine([ep.Individual(start, 0.0)], problem, [0])

    def misfits(weights):
        root = plain_trees.nested(reweighted(truth, np.append(0, weights)))
        return np.append((plain_trees.evaluate(root, X) - y).repeat(counts) / 0.02, weights)

    best = reweighted(truth, np.append(0, optimize.least_squares(misfits, start.weights[1:]).x))
    assert score == pytest.approx(problem.score([best])[0], abs=1e-3)
    assert problem.score([tree]) == [score]
    assert spent > 3


@given(st.lists(st.sampled_from([-3.0, 0.0, 0.5, 1.0, 7.0, 1e9]), min_size=1, max_size=17))
def test_the_verdict_is_the_interquartile_mean(member_outputs):
    verdict = np.empty(1)
    trimmed_means(np.array(member_outputs)[:, None].copy(), verdict)
    assert verdict[0] == pytest.approx(stats.trim_mean(member_outputs, 0.25))
