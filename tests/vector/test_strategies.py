"""Strategies, populations that change size, and archives."""

import math
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evoplug as ep
from evoplug import testing
from evoplug.engine.individual import WithExtras
from evoplug_standard import Archive, BudgetShares, Restart, archive_of, map_elites
from evoplug_vector import Box, Cma, IsoLine, LineSearches, Shade, cma_es, portfolio, shade
from evoplug_vector.strategies.cma import _from_box, _into_box
from toys import Nudge, Peak, strategy, summary

EXAMPLES = Path(__file__).parents[2] / "examples"
particle_swarm = runpy.run_path(str(EXAMPLES / "particle_swarm.py"))["particle_swarm"]


def named(name, size):
    return ep.registry.create("problem", f"vector.{name}", size=size)


def featured(x):
    return ep.Scored(x @ x, violation=x[2] - 0.8, extras={"features": x[:2]})


FEATURED = ep.FunctionProblem(featured, Box(-1, 1, size=3))


def restarting():
    step = ep.Step("brood", ["vector.gaussian"], survival="plus")
    return ep.Algorithm(4, [step, ep.Step.strategies([Restart(patience=2, growth=1.5)])])


RECIPES = {
    "cma_es": cma_es(),
    "shade": shade(12, evaluations=300),
    "portfolio": portfolio(3),
    "restarts": restarting(),
    "map_elites": map_elites([(-1, 1)] * 2, 5, "vector.iso_line", batch=8),
    "map_elites by nudges": map_elites([(-1, 1)] * 2, 5, "vector.nudge", batch=8),
}


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("islands", [False, True])
def test_a_recipe_repeats_across_workers_and_resumes(name, islands, tmp_path):
    algorithm = ep.Islands(RECIPES[name], 2, every=4) if islands else RECIPES[name]
    for generations in (1, 13):
        ep.run(FEATURED, algorithm, seed=0, generations=generations, checkpoint=tmp_path / "run")
    with ThreadPoolExecutor(2) as pool:
        resumed = ep.run(
            FEATURED, algorithm, generations=30, checkpoint=tmp_path / "run", n_jobs=pool
        )
    assert summary(resumed.state) == summary(
        ep.run(FEATURED, algorithm, seed=0, generations=30).state
    )


@pytest.mark.parametrize("algorithm", [RECIPES["map_elites"], particle_swarm()])
def test_an_unregistered_strategy_conforms(algorithm):
    assert testing.check_strategy(algorithm.steps[0].operators[0], FEATURED) is None


def test_the_check_catches_a_strategy_that_changes_its_state():
    class Forgetful(Cma):
        def tell(self, state, offspring):
            state.normal.mean[:] = 0.5
            return state

    with pytest.raises(testing.ConformanceError, match="changed the state that tell"):
        testing.check_strategy(Forgetful(), FEATURED)


def test_cma_learns_the_inverse_hessian(rng):
    rotation = np.linalg.qr(rng.normal(size=(5, 5)))[0]
    hessian = rotation @ np.diag(np.logspace(0, 6, 5)) @ rotation.T
    problem = ep.FunctionProblem(lambda x: (x - 1) @ hessian @ (x - 1), Box(-5, 5, size=5))
    result = ep.run(problem, cma_es(), seed=0, evaluations=2500, target=-1e-10)
    assert result.stopped_by == "target"
    covariance = result.state.part_states["vector.cma"].normal.covariance
    ratios = np.linalg.eigvals(covariance @ hessian).real
    assert ratios.max() / ratios.min() < 20


def test_cma_restarts_with_twice_the_offspring_and_reaches_a_corner():
    sizes = []
    problem = ep.FunctionProblem(np.sum, Box(1, 2, size=2))
    hooks = [lambda state: sizes.append(len(state.population))]
    best = ep.run(problem, cma_es(), seed=0, evaluations=3000, hooks=hooks).best
    assert list(dict.fromkeys(sizes[1:]))[:3] == [6, 12, 24]
    assert best.genome == pytest.approx([1, 1], abs=1e-10)


@given(st.floats(0, 1), st.floats(-50, 50))
def test_folding_stays_in_the_box_and_has_an_inverse(inside, anywhere):
    assert _into_box(_from_box(np.array([inside]))) == pytest.approx([inside], abs=1e-12)
    assert -1e-12 <= _into_box(np.array([anywhere]))[0] <= 1 + 1e-12


def test_shade_learns_to_move_coordinates_apart_or_together(rng):
    rotation = np.linalg.qr(rng.normal(size=(10, 10)))[0] * np.logspace(0, 2, 10)
    rotated = ep.FunctionProblem(lambda x: np.square(x @ rotation).sum(), Box(-5, 5, size=10))
    apart, together = (
        ep.run(problem, shade(30), seed=0, generations=120).state.part_states["vector.shade"]
        for problem in (named("rastrigin", 10), rotated)
    )
    assert apart.memory[:, 1].mean() < 0.5 < 0.7 < together.memory[:, 1].mean()


def test_shade_shrinks_to_four():
    result = ep.run(named("rosenbrock", 10), shade(40, 2000), seed=0, evaluations=2100)
    assert len(result.state.population) == 4


def test_line_searches_solve_a_separable_function_and_give_up_on_another():
    algorithm = ep.Algorithm(5, [ep.Step.strategies([LineSearches()])])
    function = named("rastrigin", 8).function
    shifted = ep.FunctionProblem(lambda x: function(x - 1.234), Box(-5, 5, 8), vectorised=True)
    assert ep.run(shifted, algorithm, seed=0, generations=150).best.score > -1e-8
    coupled = ep.FunctionProblem(lambda x: x.sum() ** 2, Box(-5, 5, size=8))
    assert ep.run(coupled, algorithm, seed=0, generations=150).state.evaluations < 100


@pytest.mark.parametrize("part", [Cma(), Shade(), LineSearches(), Restart()])
def test_several_objectives_are_refused(part):
    with pytest.raises(ep.CompositionError, match="objective"):
        ep.run(named("zdt1", 3), ep.Algorithm(5, [ep.Step.strategies([part])]), generations=2)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: ep.Algorithm(5, [ep.Step("brood", [Cma()])]), "ep.Step.strategies"),
        (lambda: cma_es().replace(extra_operators=["vector.nudge"]), "step of their own"),
        (lambda: cma_es().replace(acceptance="greedy"), "no acceptance rule"),
        (lambda: cma_es().replace(exact=True), "exact=True refuses"),
        (lambda: ep.run(Peak(), cma_es(), generations=1), "ndarray genomes"),
        (lambda: map_elites([(0, 1)] * 4, 1000, "vector.nudge"), "cells in all"),
        (lambda: map_elites([(1, 0)], 10, "vector.nudge"), "finite .lower, upper."),
        (lambda: ep.run(named("sphere", 2), RECIPES["map_elites"], generations=1), "features"),
    ],
)
def test_a_misfit_is_explained(make, words):
    with pytest.raises(ValueError, match=words):
        make()


def test_a_restart_grows_the_population_and_keeps_the_best():
    states = []
    ep.run(named("sphere", 2), restarting(), seed=0, generations=40, hooks=[states.append])
    assert list(dict.fromkeys(len(state.population) for state in states))[:4] == [4, 6, 9, 14]
    assert states[-1].best.score == max(one.score for s in states for one in s.population)


def test_a_population_cannot_shrink_below_an_operators_parents():
    class Shrinking(ep.Replace):
        def survive(self, population, offspring, places, select, rng):
            return offspring[: len(population) - 1]

    with pytest.raises(ep.CompositionError, match="shrunk to 1"):
        ep.run(Peak(), strategy(survival=Shrinking()), seed=0, generations=9)
    with pytest.raises(ValueError, match="population left by"):
        ep.run(Peak(), strategy(survival=Shrinking(), operators=[Nudge()]), seed=0, generations=9)


entrants = st.tuples(st.floats(-1, 5), st.sampled_from([0.0, 1.0, 2.0, -math.inf]))


@given(st.lists(st.lists(entrants, max_size=6), max_size=5))
def test_an_archive_holds_the_best_of_each_cell(batches):
    archive, expected = Archive.empty([(0, 4)], 4), np.full(4, math.nan)
    for batch in batches:
        earlier, scores = archive, archive.scores
        archive = archive.adding([WithExtras(None, s, {"features": x}) for x, s in batch])
        np.testing.assert_array_equal(earlier.scores, scores)
        for feature, score in batch:
            cell = min(max(math.floor(feature), 0), 3)
            expected[cell] = np.fmax(expected[cell], score if score > -math.inf else math.nan)
    np.testing.assert_array_equal(archive.scores, expected)


def test_map_elites_finds_each_cells_known_best():
    algorithm = map_elites([(-1, 1)] * 2, 5, IsoLine(scale=0.03))
    archive = archive_of(ep.run(FEATURED, algorithm, seed=0, generations=200).state)
    nearest = np.square([0.6, 0.2, 0, 0.2, 0.6])
    assert archive.coverage == 1
    assert -archive.scores == pytest.approx(nearest[:, None] + nearest, abs=0.05)


@pytest.mark.parametrize("survival", [{}, {"survival": "plus"}])
def test_results_in_columns_give_the_same_archive(survival, tmp_path):
    def run(vectorised, **arguments):
        def evaluate(x):
            return ep.Scored(np.square(x).sum(-1), extras={"features": x[..., :2], "z": x[..., 2]})

        problem = ep.FunctionProblem(evaluate, Box(-1, 1, size=3), vectorised=vectorised)
        algorithm = RECIPES["map_elites"].replace(**survival)
        state = ep.run(problem, algorithm, seed=0, evaluations=200, keep=3, **arguments).state
        elites = archive_of(state).elites
        assert all(elite.genome.base is None for elite in elites)
        return summary(state), [(elite.score, float(elite.extras["z"])) for elite in elites]

    with ThreadPoolExecutor(2) as executor:
        assert run(True) == run(False) == run(True, n_jobs=executor) == run(True, strict=True)
    assert run(True, checkpoint=tmp_path / "run") == run(True, checkpoint=tmp_path / "run")


def test_budget_shares_count_evaluations_and_follow_success(rng):
    def shares(winner):
        scheduler, spent = BudgetShares((3, 1, 1)), np.zeros(3)
        state = scheduler.init("abc")
        for _ in range(3000):
            (used,) = scheduler.choose(state, 1, rng)
            cost, gain = (5, 40, 0)[used], float(used == winner)
            spent[used] += cost
            state = scheduler.update(state, [ep.Outcome(used, True, gain, gain, cost)])
        return spent / spent.sum()

    assert shares(None) == pytest.approx([0.75, 0.25, 0], abs=0.01)
    assert shares(1) == pytest.approx([0.125, 0.875, 0], abs=0.02)
