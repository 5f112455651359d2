"""Exact sampling of trees. Each check has a control that fails without the Hastings term."""

import math
from collections import Counter
from types import FunctionType, SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import evoplug as ep
import plain_trees
from evoplug_neural_tree import (
    PI,
    SIGMA,
    BranchingPrior,
    NeuralTree,
    NeuralTreeRegressor,
    PosteriorProblem,
    Unit,
    tempered,
)
from evoplug_neural_tree.genome.units import LINEAR, MONOMIAL
from evoplug_neural_tree.kernels import jumps, mcmc
from evoplug_neural_tree.kernels import root_marginal as terms
from evoplug_neural_tree.kernels.branching import Nodes, nodes_of, stream_of
from evoplug_neural_tree.posterior import problem as sampler
from plain_trees import WORKED

# Small enough to list: 420 trees.
SMALL = BranchingPrior(2, max_branches=2, max_depth=2, branching=0.5)
SMALL_SIZES = np.array([8, 4, 4, 8, 4, 1, 2, 1]) / 32
ON_SMALL = SimpleNamespace(representation=SMALL)
TREES = BranchingPrior(2, 2, 1, 3, (LINEAR, MONOMIAL, Unit("sum", "tanh")), linear_root=3)
X = np.random.default_rng(0).normal(size=(6, 2))


def operator(name):
    return ep.registry.create("operator", f"tree.{name}")


def shape(tree):
    return (*tree.labels, *tree.depths)


def log_odds(parents, proposal, hastings=True):
    gain = sum(map(SMALL.log_prior, proposal.children)) - sum(map(SMALL.log_prior, parents))
    return gain + hastings * proposal.log_ratio


LEAF, BRANCH = NeuralTree.build(SIGMA, 0.3, (0.7, 0)), WORKED.subtree(3)


@pytest.mark.parametrize(
    ("name", "parents", "child", "expected"),
    [
        ("add_drop", [NeuralTree.build(SIGMA, 0.1, (-1, BRANCH))], WORKED, 1 / 3),
        (
            "wrap_unwrap",
            [LEAF],
            NeuralTree.build(SIGMA, 0, (0, NeuralTree.build(PI, 0, (0, 0)))),
            1 / 2,
        ),
        ("swap", [WORKED, LEAF], NeuralTree.build(SIGMA, 0, (0, 0), (0, 0)), 2 / 3),
    ],
)
def test_acceptance_ratios_worked_out_by_hand(name, parents, child, expected, rng):
    proposals = filter(None, (operator(name).propose(parents, ON_SMALL, rng) for _ in range(500)))
    proposal = next(each for each in proposals if shape(each.children[0]) == shape(child))
    assert math.exp(log_odds(parents, proposal)) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["add_drop", "graft_cut", "wrap_unwrap", "regrow", "swap"])
@pytest.mark.parametrize("hastings", [True, False])
def test_a_move_keeps_the_prior_only_with_its_hastings_term(name, hastings, rng):
    move, sizes = operator(name), Counter()
    for _ in range(5000 if name == "swap" else 1200):
        trees = [SMALL.sample(rng) for _ in range(move.arity)]
        for _ in range(4):
            proposal = move.propose(trees, ON_SMALL, rng)
            if proposal and math.log(rng.random()) < log_odds(trees, proposal, hastings):
                trees = proposal.children
        sizes.update(map(len, trees))
    counts = [sizes[size] for size in range(3, 11)]
    assert (stats.chisquare(counts, sum(counts) * SMALL_SIZES).pvalue > 1e-3) == hastings


def test_the_prior_with_a_linear_root_sums_to_one():
    prior = BranchingPrior(1, 2, 1, 2, (SIGMA,), linear_root=3)
    below = [0, *plain_trees.every_tree(1, 2, 1, [SIGMA])]
    forests = [[a] for a in below] + [[a, b] for a in below for b in below]
    forests += [[*pair, c] for pair in forests if len(pair) == 2 for c in below]
    trees = [NeuralTree.build(LINEAR, 0, *((0, child) for child in each)) for each in forests]
    masses = [prior.log_prior(t) + (len(t) - 1) * math.log(2 * math.pi) / 2 for t in trees]
    assert np.exp(masses).sum() == pytest.approx(1)
    assert prior.size_range(2)[1] == max(map(len, trees))


@given(st.integers(0, 10**9))
def test_the_running_marginal_likelihood_is_scipys(seed):
    rng = np.random.default_rng(seed)
    y, tree, stream = rng.normal(size=len(X)), nodes_of(TREES.sample(rng)), stream_of(seed)
    rows = PosteriorProblem.of(X, y, TREES).rows
    scales, scratch = 2 * rows.weights[None], TREES.room()
    kept = terms.terms_of(tree, rows, scales, np.int32(3), scratch)
    for move in rng.integers(6, size=30).tolist():
        room = TREES.room(NeuralTree(*tree))
        size, _ = jumps.jump(move, nodes_of(NeuralTree(*tree)), TREES.rules, stream, scratch, room)
        if not size or TREES.log_prior(NeuralTree(*(each[:size] for each in room))) == -math.inf:
            continue
        new, tree = Nodes(*(each[:size].copy() for each in room)), Nodes(*map(np.copy, tree))
        slots = terms.slots_after(kept, tree, new, rows, scales, scratch)
        root = plain_trees.nested(SimpleNamespace(**new._asdict()))
        design = np.array(
            [np.ones(len(X)), *(plain_trees.evaluate(c, X) for _, c in root.children)]
        )
        exact = stats.multivariate_normal(cov=np.eye(len(X)) / 4 + design.T @ design).logpdf(y)
        exact -= stats.norm(0, 0.5).logpdf(y).sum()
        assert terms.marginal_log_likelihood(kept.gram, slots)[0] == pytest.approx(exact, abs=1e-6)
        if rng.random() < 0.7:
            terms.keep(kept, slots)
            tree = new


def joint_draws(count, beta, rng):
    """Truths from the prior, data from each, and where a few moves take the truth."""
    prior, found = PosteriorProblem.of(X, X[:, 0], TREES, shape=4, scale=1).representation, []
    for seed in range(count):
        truth = prior.sample(rng)
        y = truth.predict(X) + math.sqrt(truth.variance) * rng.normal(size=len(X))
        problem = PosteriorProblem.of(X, y, TREES, shape=4, scale=1)
        chain = ep.Chain(truth, 0.0, beta, False, None)
        tree = sampler.TreeMcmc(2).refine([chain], problem, [seed])[0].genome
        misfit = problem.squared_error(tree) / tree.variance
        found.append(
            (len(truth), len(tree), tree.variance, misfit, tree.weights[-1], tree != truth)
        )
    return np.transpose(found)


@pytest.mark.parametrize("beta", [1.0, 0.0])
def test_the_compiled_kernel_keeps_the_joint_distribution(beta, rng):
    before, sizes, variances, misfits, weights, moved = joint_draws(2500, beta, rng)
    assert moved.all()
    assert np.mean(before != sizes) > 0.5
    assert stats.ttest_rel(before, sizes).pvalue > 1e-3
    assert stats.kstest(variances, stats.invgamma(4).cdf).pvalue > 1e-3
    assert stats.kstest(weights, stats.norm.cdf).pvalue > 1e-3
    assert (stats.kstest(misfits, stats.chi2(len(X)).cdf).pvalue > 1e-3) == (beta == 1)


def test_the_joint_test_fails_without_the_hastings_term(rng, monkeypatch):
    # In a copy of the module's names, since the kernels that it calls may have yet to compile.
    names = vars(mcmc) | {
        "jump": lambda *given: (jumps.jump(*given)[0], 0.0),
        "next_uniform": lambda stream: rng.random(),
    }
    monkeypatch.setattr(sampler, "mcmc_round", FunctionType(mcmc.mcmc_round.__code__, names))
    before, sizes, *_ = joint_draws(60, 1.0, rng)
    assert stats.ttest_rel(before, sizes).pvalue < 1e-3


def test_the_langevin_step_keeps_a_curved_posterior(rng):
    """Its curvature changes from place to place, so each term of its ratio matters."""
    shell = NeuralTree.build(LINEAR, 0, (0, NeuralTree.build(Unit("sum", "tanh"), 0, (0, 0))))
    starts, ends = [], []
    for seed in range(3000):
        truth = Nodes(shell.labels.copy(), shell.depths.copy(), np.append(0, rng.normal(size=4)))
        y = NeuralTree(*map(np.copy, truth)).predict(X) + 0.3 * rng.normal(size=len(X))
        rows, stream = PosteriorProblem.of(X, y, TREES).rows, stream_of(seed)
        starts.append(truth.weights.copy())
        errors = [mcmc._drift(truth, rows, rows.weights[None] / 0.3, stream) for _ in range(15)]
        ends.append([*truth.weights[1:], errors[-1] / 0.09])
    *weights, misfits = np.transpose(ends)
    assert np.mean(np.transpose(starts)[1:] != weights) > 0.95
    assert min(stats.kstest(each, stats.norm.cdf).pvalue for each in weights) > 1e-3
    assert stats.kstest(misfits, stats.chi2(len(X)).cdf).pvalue > 1e-3


@pytest.mark.slow
def test_simulation_based_calibration(rng):
    prior, ranks = PosteriorProblem.of(X, X[:, 0], TREES, shape=4, scale=1).representation, []
    for seed in range(300):
        truth = prior.sample(rng)
        y = truth.predict(X) + math.sqrt(truth.variance) * rng.normal(size=len(X))
        problem = PosteriorProblem.of(X, y, TREES, shape=4, scale=1)
        run = ep.sample_posterior(
            problem, tempered(2, 10), draws=19, thin=2, runs=1, seed=seed, warn=False
        )
        figures = np.array(
            [
                (
                    len(t) + rng.random(),
                    t.variance,
                    problem.squared_error(t),
                    t.predict([[1, -1]])[0],
                )
                for t in (truth, *run.genomes)
            ]
        )
        ranks.append((figures[1:] < figures[0]).sum(axis=0))
    for each in np.transpose(ranks):
        assert stats.chisquare(np.bincount(each // 2, minlength=10)).pvalue > 1e-3


@pytest.fixture(scope="module")
def plant():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (1060, 3))
    return SimpleNamespace(X=X, y=X[:, 0] + 2 * X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=len(X)))


@pytest.fixture(scope="module")
def fitted(plant):
    model = NeuralTreeRegressor("posterior", max_evaluations=1.2e6, random_state=0)
    return model.fit(plant.X[:60], plant.y[:60])


def test_the_estimator_converges_and_finds_which_inputs_matter(fitted, plant):
    assert fitted.diagnostics_["converged"]
    assert fitted.diagnostics_["message"] in fitted.describe()
    assert fitted.inclusion_probabilities_[:2].tolist() == [1, 1]
    assert fitted.inclusion_probabilities_[2] < 0.7
    assert sum(fitted.size_posterior_.values()) == pytest.approx(1)
    low, high = fitted.predict_interval(plant.X[60:]).T
    assert 0.84 < np.mean((low < plant.y[60:]) & (plant.y[60:] < high)) < 0.96
    assert fitted.posteriors_[0].to_arviz().posterior["size"].shape[0] == 4


def test_its_density_mean_and_intervals_agree(fitted, plant):
    row, values = plant.X[-1:], np.linspace(-8, 8, 4001)
    density = np.exp(fitted.log_density(row.repeat(len(values), axis=0), values))
    assert integrate.trapezoid(values * density, values) == pytest.approx(fitted.predict(row)[0])
    below = integrate.cumulative_trapezoid(density, values, initial=0)
    ends = fitted.predict_interval(row, 0.8)[0]
    assert np.interp(ends, values, below) == pytest.approx([0.1, 0.9], abs=1e-4)


def test_a_saved_posterior_is_the_same(fitted, plant, tmp_path):
    ep.save(fitted, tmp_path / "model")
    twin = ep.load(tmp_path / "model")
    assert twin.predict_interval(plant.X).tolist() == fitted.predict_interval(plant.X).tolist()
    assert (twin.describe(), twin.size_posterior_) == (fitted.describe(), fitted.size_posterior_)
    assert twin.pick().predict(plant.X).tolist() == fitted.pick().predict(plant.X).tolist()


def test_a_run_that_has_not_converged_says_so_and_resumes(plant, tmp_path):
    settings = {"method": "posterior", "max_evaluations": 30_000, "random_state": 0}
    with pytest.warns(ep.SamplingWarning, match="Not converged.*raise max_evaluations"):
        models = [
            NeuralTreeRegressor(**settings, **more).fit(plant.X[:60], plant.y[:60])
            for more in ({"checkpoint": tmp_path / "run"},) * 2 + ({"n_jobs": 2},)
        ]
    assert len({model.predict(plant.X).tobytes() for model in models}) == 1
    assert not hasattr(NeuralTreeRegressor(max_evaluations=9000).fit(X, X[:, 0]), "diagnostics_")
