"""DEAP's other loops, its programs' own habits, and what is refused."""

import pickle
import random
import warnings
from functools import partial

import numpy as np
import pytest
from deap import algorithms, cma, creator, tools

import evoplug as ep
from deap_toolboxes import onemax, own_order, toolbox_of, two_objectives
from toys import summary


def final(toolbox, seed=0, generations=8, size=20, **settings):
    return ep.run(
        *ep.from_deap(toolbox, size, **settings), seed=seed, generations=generations
    ).state


@pytest.mark.parametrize(
    ("survival", "loop"),
    [("plus", algorithms.eaMuPlusLambda), ("comma", algorithms.eaMuCommaLambda)],
)
def test_mu_and_lambda_search_as_deaps_own_loops_do(survival, loop):
    ours, theirs = [], []
    for seed in range(25):
        state = final(toolbox := onemax(), seed, size=10, lambda_=30, survival=survival)
        ours.append((np.mean([member.score for member in state.population]), state.evaluations))
        random.seed(seed)
        population = [toolbox.individual() for _ in range(10)]
        _, log = loop(population, toolbox, 10, 30, 0.5, 0.2, 8, verbose=False)
        theirs.append((np.mean(list(map(sum, population))), sum(log.select("nevals"))))
    assert np.mean(ours, axis=0) == pytest.approx(np.mean(theirs, axis=0), rel=0.05)


def test_deaps_cma_converges_and_its_object_is_left_alone():
    strategy = cma.Strategy([3.0] * 4, sigma=1.0)
    before = pickle.dumps(strategy)
    toolbox = toolbox_of(
        generate=partial(strategy.generate, creator.Packed),
        update=strategy.update,
        evaluate=lambda x: (sum(value**2 for value in x),),
    )
    state = final(toolbox, generations=100)
    assert state.best.genome.fitness.values[0] < 1e-8
    assert state.evaluations == 1 + 100 * strategy.lambda_
    assert np.abs(state.part_states["generate"]["centroid"]).max() < 1e-3
    assert pickle.dumps(strategy) == before


def test_a_given_population_is_copied_and_needs_no_individual():
    given = [creator.Listed([1] * ones + [0] * (30 - ones)) for ones in range(7)]
    state = final(onemax(individual=None), generations=0, size=None, population=given)
    assert [member.score for member in state.population] == list(range(7))
    assert not any(individual.fitness.valid for individual in given)


def test_several_mutations_in_place_each_have_their_own_chance():
    def mark(place, bits):
        bits[place] = 1

    toolbox = onemax(mutate=partial(mark, 0), mutate_more=partial(mark, 1), select=tools.selRandom)
    toolbox.register("individual", creator.Listed, [0, 0])
    toolbox.register("mate", lambda first, second: None)
    state = final(toolbox, generations=1, size=4000, mutpb={"mutate": 0.2, "mutate_more": 0.6})
    marks = np.array([member.genome for member in state.population])
    assert [*marks.mean(axis=0), marks.all(axis=1).mean()] == pytest.approx(
        [0.2, 0.6, 0.12], abs=0.03
    )
    with pytest.warns(UserWarning, match="mutate_more"):
        ep.from_deap(toolbox)


@pytest.mark.parametrize(
    ("changes", "settings"),
    [
        ({}, {}),
        ({}, {"survival": "plus"}),
        ({"select": tools.selBest}, {"lambda_": 40}),
        (
            {"select": tools.selRandom},
            {"acceptance": "greedy", "survival": "in_place", "cxpb": 0, "mutpb": 1},
        ),
    ],
)
def test_a_fitness_with_its_own_order_is_obeyed(changes, settings):
    state = final(own_order(**changes), generations=80, **settings)
    assert sum(state.best.genome[:8]) == 0 < sum(state.best.genome)
    assert np.mean([sum(member.genome[:8]) for member in state.population]) < 1


def test_evaluate_may_give_a_violation(tmp_path):
    pair = ep.from_deap(onemax(evaluate=lambda bits: ep.Scored((sum(bits),), sum(bits) - 12)), 20)
    ep.run(*pair, seed=0, generations=1, checkpoint=tmp_path / "run")
    assert ep.run(*pair, generations=20, checkpoint=tmp_path / "run").best.score == 12


@pytest.mark.parametrize("survival", [None, "plus", ep.Plus()])
def test_a_wrapped_selector_of_survivors_picks_the_survivors(survival):
    def select(pool, k):
        sizes.append(len(pool))
        return tools.selWorst(pool, k)

    sizes = []
    with warnings.catch_warnings(action="error"):
        state = final(onemax(select=select), survival=survival)
    assert max(sizes) > 24
    assert state.logbook[-1]["median"] < state.logbook[0]["median"]


def test_a_selector_that_favours_nobody_unnoticed_is_reported():
    def select(pool, k):
        assert all(member.fitness.values[0] == sum(member) for member in pool)
        return pool

    with pytest.warns(UserWarning, match="favoured nobody"):
        final(onemax(select=select))


def test_parents_can_be_picked_by_what_the_selector_wrote():
    def least_crowded(pool, k):
        seen.extend(member.fitness.crowding_dist for member in pool)
        return tools.selTournamentDCD(pool, k)

    seen = []
    for parents in (least_crowded, tools.selTournamentDCD):
        assert len(final(two_objectives(), generations=30, select_parents=parents).front) > 12
    assert np.inf in seen


def test_deaps_selector_can_rank_by_another_attribute():
    def individual():
        made = creator.Listed([0, 0])
        made.luck = random.random()
        return made

    toolbox = onemax(
        individual=individual, select=partial(tools.selTournament, tournsize=3, fit_attr="luck")
    )
    assert min(member.genome.luck for member in final(toolbox).population) > 0.7


def test_a_toolbox_can_be_asked_and_told():
    problem, algorithm = ep.from_deap(onemax(), 12)
    search = ep.AskTell(problem.representation, algorithm, seed=0, goal="max")
    for _ in range(6):
        search.tell(map(sum, search.ask()))
    assert summary(search.state) == summary(final(onemax(), size=12, generations=5))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"migrate": tools.migRing}, "ep.Islands"),
        ({"evaluate": lambda host, parasite: (0,)}, "coevolution"),
        ({"update": print}, "particle_swarm"),
        ({"generate": list, "update": print}, "methods of one object"),
        ({"mutate": lambda y, a, b, c: y}, "differential_evolution"),
        ({"select": partial(tools.selRandom, k=3)}, "Leave k unbound"),
        ({"select": partial(tools.selBest, fit_attr="volume")}, "own loop sets"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_the_way_to_do_it(changes, words):
    with pytest.raises(ep.CompositionError, match=words):
        ep.from_deap(onemax(**changes))
