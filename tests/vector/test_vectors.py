"""The vector plugin, against DEAP's test functions and known distributions."""

import numpy as np
import pytest
from deap import benchmarks, tools
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import evoplug as ep
from evoplug_vector import (
    Box,
    Differential,
    FunctionProblem,
    Guided,
    SimulatedBinary,
    differential_evolution,
    ensemble_sampler,
    nsga2,
)


@pytest.mark.parametrize("name", ["ackley", "rastrigin", "rosenbrock", "sphere", "zdt1"])
def test_a_test_function_agrees_with_deaps(name, rng):
    problem = ep.registry.create("problem", f"vector.{name}", size=7)
    points = [problem.representation.sample(rng) for _ in range(5)]
    expected = [getattr(benchmarks, name)(point) for point in points]
    assert problem.value(problem.score(points)) == pytest.approx(np.squeeze(expected))


@pytest.mark.parametrize(
    ("name", "size", "most"),
    [("sphere", 30, 1e-6), ("rastrigin", 10, 1e-3), ("rosenbrock", 4, 1e-6)],
)
def test_differential_evolution_finds_the_minimum(name, size, most):
    problem = ep.registry.create("problem", f"vector.{name}", size=size)
    result = ep.run(problem, differential_evolution(), seed=0, evaluations=25_000, target=-most)
    assert problem.value(result.best.score) <= most


def test_a_minimum_on_the_boundary_is_reached_exactly():
    problem = FunctionProblem(np.sum, Box([1, -2, 3], [2, 5, 4]))
    result = ep.run(problem, differential_evolution(20), seed=0, generations=60)
    assert result.best.genome.tolist() == [1, -2, 3]


def test_nsga2_spreads_along_the_exact_front():
    problem = ep.registry.create("problem", "vector.zdt1", size=10)
    front = ep.run(problem, nsga2(40), seed=0, generations=120).front
    first, second = problem.value([individual.score for individual in front]).T
    assert second == pytest.approx(1 - np.sqrt(first), abs=0.03)
    assert np.diff([0, *sorted(first), 1]).max() < 0.1


def test_the_ensemble_samples_a_correlated_normal_cut_by_the_box():
    def log_density(x):
        return -0.5 * x[:, 0] ** 2 - 0.5 * ((x[:, 1] - x[:, 0]) / 0.2) ** 2

    problem = FunctionProblem(log_density, Box([0, -6], [6, 6]), goal="max", vectorised=True)
    states = []
    ep.run(problem, ensemble_sampler(40), seed=0, generations=1200, hooks=[states.append])
    x, y = np.transpose([walker.genome for s in states[200::10] for walker in s.population])
    assert stats.kstest(x, stats.halfnorm.cdf).statistic < 0.05
    assert stats.kstest((y - x) / 0.2, stats.norm.cdf).statistic < 0.05


def test_simulated_binary_crossover_spreads_children_as_deaps_does(rng, monkeypatch):
    monkeypatch.setattr(tools.crossover, "random", rng)
    problem = FunctionProblem(np.sum, Box(-1e6, 1e6, 20_000))
    parents = np.full(20_000, -1.0), np.full(20_000, 1.0)
    (child,) = SimulatedBinary(2.0).propose(parents, problem, rng).children
    theirs = np.concatenate(tools.cxSimulatedBinary(*map(list, parents), eta=2.0))
    assert np.mean(child == -1) == pytest.approx(0.5, abs=0.02)
    assert stats.ks_2samp(child[child != -1], theirs).statistic < 0.025


@pytest.mark.parametrize(("crossover", "moved"), [(0, 1), (1e-9, 1), (0.5, 5), (1, 10)])
def test_a_differential_step_follows_its_formula(crossover, moved, rng):
    problem = FunctionProblem(np.sum, Box(-100, 100, 10))
    target, guide, first, second = parents = rng.normal(size=(4, 10))
    operator = Differential(crossover, shortest=0.6)
    children = np.array([operator.propose(parents, problem, rng).children[0] for _ in range(300)])
    lengths = (children - target) / (guide - target + first - second)
    assert np.count_nonzero(lengths, axis=1).mean() == pytest.approx(moved, rel=0.06)
    assert lengths.any(axis=0).all()
    assert stats.kstest(lengths.max(axis=1), stats.uniform(0.6, 0.4).cdf).statistic < 0.1


@given(st.integers(4, 30), st.floats(0, 1), st.integers(0, 100))
def test_guided_mating_gives_everyone_a_turn_and_a_leader(size, share, seed):
    rng = np.random.default_rng(seed)
    population = [ep.Individual(None, -float(rank)) for rank in rng.permutation(size)]
    arities = rng.integers(1, 5, size).tolist()
    groups = Guided(share).mate(population, arities, None, rng)
    assert sorted(group[0] for group in groups) == list(range(size))
    assert list(map(len, groups)) == arities
    for first, *rest in groups:
        assert all(-population[guide].score < max(share * size, 1) for guide in rest[:1])
        assert len({first, *rest[1:]}) == 1 + len(rest[1:])


def test_the_prior_is_uniform_on_the_box():
    box = Box([0, -1], [2, 2])
    assert box.log_prior(np.array([2.0, 0.0])) == pytest.approx(-np.log(6))
    assert box.log_prior(np.array([2.1, 0.0])) == box.log_prior(np.array([np.nan, 0])) == -np.inf


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ((0, 1), "two numbers and a size"),
        (([0, 0], [1, 1, 1]), "equally long"),
        (([0, 0], [1, 1], 1), "equally long"),
        (([], []), "1 to 1,000,000"),
        (("low", "high", 2), "two lists"),
        ((0, 1, 10**12), "from 1 to 1,000,000"),
        (([0, 3], [1, 2]), "coordinate 1 runs from 3 to 2"),
        ((0, np.inf, 2), "within"),
        ((np.nan, 1, 2), "from nan to 1"),
    ],
)
def test_bad_bounds_are_refused(bounds, message):
    with pytest.raises(ValueError, match=message):
        Box(*bounds)
