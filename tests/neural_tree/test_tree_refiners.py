"""The weight sweep and the hill climb."""

import math

import numba
import numpy as np
import pytest
from scipy import special, stats

import evoplug as ep
import plain_trees
from evoplug import jit
from evoplug_neural_tree import (
    PI,
    SIGMA,
    NeuralTree,
    TreePrior,
    TreeProblem,
    TreeSpace,
    Unit,
    emcmc,
)
from evoplug_neural_tree.genome import forest
from evoplug_neural_tree.genome.problem import MOST_ROUNDING
from evoplug_neural_tree.kernels.training_error import measure_trees
from evoplug_neural_tree.zhang_cho.refiners import HillClimb, WeightSweep


def data(rng, rows=150):
    X = rng.random((rows, 3))
    return X, special.expit(3 * X[:, 0] * X[:, 1] - 2 * X[:, 2] + rng.normal(0, 0.2, rows))


def refine(refiner, tree, problem, seed):
    (refined,) = refiner.refine([ep.Individual(tree, *problem.score([tree]))], problem, [seed])
    return refined


@numba.njit
def draws(seed, count):
    stream, positions = np.uint64(seed), range(count)
    return [jit.uniform(stream, i) for i in positions], [jit.normal(stream, i) for i in positions]


def test_the_compiled_draws_are_splitmix64_and_normal():
    uniform, normal = draws(0, 20_000)
    assert uniform[0] == pytest.approx(0xE220A8397B1DCDAF / 2**64, abs=1e-15)
    assert stats.kstest(uniform, "uniform").pvalue > 0.001
    assert stats.kstest(normal[::2], "norm").pvalue > 0.001


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("units", [(SIGMA, PI), (SIGMA, PI, Unit("sum", "tanh"))])
@pytest.mark.parametrize(
    ("refiner", "prior"), [(WeightSweep(), TreePrior), (HillClimb(), TreeSpace)]
)
def test_a_sweep_decides_as_full_evaluations_would(refiner, prior, units, seed):
    """Replay its draws with the recursive evaluator, in float64, with no cache or early end."""
    rng = np.random.default_rng(seed)
    X, y = data(rng)
    space = prior(3, 5, 2, 3, units=units)
    tree, problem = space.sample(rng), TreeProblem(X, y, space)
    for warm_up in range(5 * seed):
        tree = refine(refiner, tree, problem, warm_up + 100).genome

    def score(weights):
        varied = NeuralTree(tree.labels, tree.depths, weights.copy())
        fitted = plain_trees.evaluate(plain_trees.nested(varied), X)
        return stats.norm(fitted, 0.05).logpdf(y).sum() + space.log_prior(varied)

    (uniform, normal), order, weights = draws(seed, 4 * len(tree)), [], tree.weights.copy()
    for node in range(1, len(tree)):
        place = int(uniform[4 * node] * node)
        order.append(node)
        order[place], order[-1] = node, order[place]
    for node in order:
        trial = weights.copy()
        trial[node] += normal[4 * node + 2] if refiner.metropolis else 2 * uniform[4 * node + 2] - 1
        bar = math.log(uniform[4 * node + 1]) if refiner.metropolis else 0
        if score(trial) - score(weights) > bar:
            weights = trial

    refined = refine(refiner, tree, problem, seed)
    assert refined.genome.weights == pytest.approx(weights, abs=1e-12)
    assert refined.score == pytest.approx(score(weights), abs=1e-8)
    assert refined.evaluations == len(tree) - 1


@pytest.mark.parametrize("refiner", [WeightSweep(), HillClimb()])
def test_sweeps_sample_the_weights_posterior_and_hill_climbs_do_not(refiner, rng):
    x = np.linspace(-1, 1, 8)
    y = special.expit(0.5 + 2 * x)
    grid = np.stack(np.meshgrid(*2 * [np.linspace(-5, 5, 301)]), axis=-1).reshape(-1, 2)
    fitted = special.expit(grid[:, :1] + grid[:, 1:] * x)
    mass = stats.norm(fitted, 0.2).pdf(y).prod(axis=1) * stats.norm.pdf(grid).prod(axis=1)
    mean = np.average(grid, axis=0, weights=mass)
    spread = np.sqrt(np.average((grid - mean) ** 2, axis=0, weights=mass))

    problem = TreeProblem(x[:, None], y, TreePrior(1, min_depth=1), noise=0.2)
    tree, chain = NeuralTree.build(SIGMA, 0.0, (0.0, 0)), []
    for seed in rng.integers(2**63, size=20_000).tolist():
        tree = refine(refiner, tree, problem, seed).genome
        chain.append(tree.weights[1:])
    found = np.concatenate([np.mean(chain, axis=0), np.std(chain, axis=0)])
    assert np.allclose(found, [*mean, *spread], atol=0.03) == refiner.metropolis


@pytest.mark.parametrize(
    ("refiner", "prior"), [(WeightSweep(), TreePrior), (HillClimb(), TreeSpace)]
)
def test_cached_scores_agree_with_fresh_ones_after_long_sweeps(refiner, prior, rng):
    problem = TreeProblem(*data(rng), prior(3, min_depth=4, max_depth=5))
    tree = problem.representation.sample(rng)
    for seed in range(2000):
        tree, score, _ = refine(refiner, tree, problem, seed)
    assert score == pytest.approx(problem.score([tree])[0], abs=1e-10)


def test_results_do_not_depend_on_batches_or_on_the_length_of_calls(rng, monkeypatch):
    problem = TreeProblem(*data(rng), TreePrior(3, max_depth=4))
    trees = [problem.representation.sample(rng) for _ in range(4)]
    individuals = list(map(ep.Individual, trees, problem.score(trees)))
    together = WeightSweep().refine(individuals, problem, range(4))
    monkeypatch.setattr(forest, "NODE_ROWS_PER_CALL", 2000)
    apart = [refine(WeightSweep(), tree, problem, seed) for seed, tree in enumerate(trees)]
    assert together == apart == WeightSweep().refine(individuals, problem, range(4))
    assert problem.score(trees) == [individual.score for individual in individuals]


def test_a_subclasss_own_score_rules_swept_trees(rng):
    class Small(TreeProblem):
        def score(self, genomes):
            return [-tree.squared_weights for tree in genomes]

    problem = Small(*data(rng), "tree.branching")
    refined = refine(WeightSweep(), problem.representation.sample(rng), problem, seed=0)
    assert refined.score == -refined.genome.squared_weights


@pytest.mark.parametrize(
    ("offset", "noise", "units", "precision"),
    [
        (0, 0.05, (SIGMA, PI), np.float32),
        (0, 0.001, (SIGMA, PI), np.float64),
        (1e6, 0.05, (SIGMA, PI), np.float64),
        (0, 0.05, (SIGMA, Unit("product", "identity")), np.float64),
    ],
)
def test_float32_is_used_only_where_it_is_fine_enough(offset, noise, units, precision, rng):
    X, y = data(rng)
    problem = TreeProblem(X + offset, y, TreePrior(3, units=units), noise)
    assert problem.metropolis_blocks.dtype == precision


def test_float32_rounds_the_scores_of_fitted_trees_by_less_than_its_allowance(rng):
    problem = TreeProblem(*data(rng, rows=2000), TreePrior(3, 5, 2, 3))
    result = ep.run(problem, emcmc(20), seed=0, evaluations=50_000)
    trees = forest.Forest([individual.genome for individual in result.state.population])
    measures = np.empty((3, 20))
    measure_trees(*trees.arrays, problem.metropolis_blocks, 0, len(trees.labels), measures)
    exact = [problem.squared_error(tree) for tree in trees.trees]
    assert 0 < np.abs(measures[0] - exact).max() / (2 * 0.05**2) < MOST_ROUNDING


def test_scores_agree_with_the_plain_evaluator_for_saturated_units_and_weighted_rows(rng):
    X, y = data(rng)
    counts = rng.integers(3, size=len(y))
    space = TreePrior(3, 5, 1, 2, units=(SIGMA, PI, Unit("sum", "identity")), mean_depth=2)
    trees = [space.sample(rng) for _ in range(60)]
    trees = [NeuralTree(t.labels, t.depths, t.weights * (1 + n)) for n, t in enumerate(trees)]
    expected = [
        counts @ stats.norm(plain_trees.evaluate(plain_trees.nested(tree), X), 0.05).logpdf(y)
        + space.log_prior(tree)
        for tree in trees
    ]
    scores = TreeProblem(X, y, space, sample_weight=counts).score(trees)
    assert scores == pytest.approx(expected, rel=1e-10)


def test_a_subclasss_own_prior_enters_the_score(rng):
    class Flat(TreePrior):
        def log_prior(self, genome):
            return 0.0

    X, y = data(rng)
    trees = [Flat(3).sample(rng)]
    assert TreeProblem(X, y, Flat(3)).score(trees) == TreeProblem(X, y, TreeSpace(3)).score(trees)


@pytest.mark.parametrize("arrays", [([], [], []), ([-2, -1, 0], [0, 1], [0, 1, 1])])
def test_a_malformed_tree_is_refused_among_others(arrays, rng):
    problem = TreeProblem(*data(rng), TreePrior(3))
    with pytest.raises(ValueError, match="one length"):
        problem.score([plain_trees.WORKED, NeuralTree(*arrays)])
