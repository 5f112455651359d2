"""Every DEAP selector, for parents and for survivors."""

import math
import pickle
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from deap import tools
from hypothesis import example, given
from hypothesis import strategies as st

import evoplug as ep
from evoplug.engine.individual import Scores
from evoplug.engine.parts.selection import SeededSelector, select_best
from toys import Peak, genomes, strategy

POINTS = np.ones((1, 1))
ARGUMENTS = {
    "selDoubleTournament": {"fitness_size": 3, "parsimony_size": 1.4, "fitness_first": True},
    "selEpsilonLexicase": {"epsilon": 0.1},
    "selNSGA3": {"ref_points": POINTS},
    "selTournament": {"tournsize": 3},
}
SELECTORS = {
    name: partial(getattr(tools, name), **ARGUMENTS.get(name, {}))
    for name in dir(tools)
    if name.startswith("sel") and name not in ("selection", "selNSGA3WithMemory")
} | {
    "selNSGA3WithMemory": tools.selNSGA3WithMemory(POINTS),
    "wrapper": lambda individuals, k: tools.selTournament(individuals, k, tournsize=2),
    "wrapped wheel": lambda individuals, k: tools.selStochasticUniversalSampling(individuals, k),
    "numpy": lambda individuals, k: [individuals[i] for i in np.random.choice(len(individuals), k)],
}


class Strings:
    """Tuples of varying length, which the double tournament needs, with many tied scores."""

    genome_type, arity = tuple, 2
    representation = property(lambda self: self)

    def sample(self, rng):
        return tuple(rng.integers(10, size=rng.integers(1, 5)).tolist())

    def score(self, genomes):
        return [math.nan if genome[0] == 0 else max(genome) - 1e5 for genome in genomes]

    def propose(self, parents, problem, rng):
        return ep.Proposal((parents[0][:2] + parents[1][:1] + self.sample(rng),))


def evolve(alias, selector, seed=0):
    algorithm = strategy(7, mating=ep.Brood(18), operators=[Strings()])
    algorithm.toolbox.register(alias, selector)
    return genomes(ep.run(Strings(), algorithm, seed=seed, generations=8).state)


@pytest.mark.parametrize("alias", ["select_parents", "select"])
@pytest.mark.parametrize("name", SELECTORS)
def test_a_selector_repeats_and_spares_the_global_generators(name, alias):
    runs = []
    for global_seed in (1, 2):
        random.seed(global_seed)
        np.random.seed(global_seed)
        before = random.getstate(), pickle.dumps(np.random.get_state())
        runs.append(evolve(alias, SELECTORS[name]))
        assert (random.getstate(), pickle.dumps(np.random.get_state())) == before
    assert runs[0] == runs[1]


@pytest.mark.parametrize("name", ["selTournament", "wrapper"])
def test_threads_give_the_serial_results(name):
    job = partial(evolve, "select", SELECTORS[name])
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(job, range(24))) == list(map(job, range(24)))


@pytest.mark.parametrize("offset", [-1e5, -5, 1e5])
@pytest.mark.parametrize("name", sorted(set(SELECTORS) - {"selRandom", "selWorst", "numpy"}))
def test_better_scores_are_favoured_whatever_their_sign(name, offset, rng):
    scores = [-math.inf, *(offset + np.arange(1.0, 12.0)).tolist()]
    individuals = [ep.Individual((0,), score) for score in scores]
    select = SeededSelector(SELECTORS[name], rng)
    chosen = [position for _ in range(100) for position in select(individuals, 4)]
    assert len(chosen) == 400
    assert np.mean(chosen) > (5.8 if name == "wrapped wheel" else 6.5)  # No preference gives 5.5.


LARGEST = sys.float_info.max
EXTREMES = st.sampled_from([-math.inf, -LARGEST, -1e308, -1.0, 0.0, 2.0, 1e200, LARGEST, math.inf])


@pytest.mark.parametrize("selector", [select_best, tools.selNSGA2])
@given(rows=st.lists(st.tuples(EXTREMES, EXTREMES, EXTREMES), min_size=2, max_size=12))
@example(rows=[(0, 3, -LARGEST), (1, 2, -LARGEST), (2, 1, -LARGEST), (3, 0, 1)])
def test_huge_penalties_rank_no_one_above_one_that_dominates_it(selector, rows):
    individuals = [ep.Individual(None, Scores(row)) for row in rows]
    order = SeededSelector(selector, np.random.default_rng(0))(individuals, len(rows))
    assert sorted(order) == list(range(len(rows)))
    ranked = np.array(rows)[order]
    for place, row in enumerate(ranked):
        below = ranked[place + 1 :]
        assert not ((below >= row).all(axis=1) & (below > row).any(axis=1)).any()


def test_a_selector_repeats_if_deap_imports_its_draws_another_way():
    module = {"__package__": "deap.tools"}
    exec("from random import choices\ndef selLot(pool, k): return choices(pool, k=k)", module)
    assert evolve("select", module["selLot"]) == evolve("select", module["selLot"])


def test_a_roulette_wheel_is_cut_by_rank(rng):
    individuals = [ep.Individual(None, score) for score in (-1e5, 3.0, -2.0, 1e9)]
    chosen = SeededSelector(tools.selRoulette, rng)(individuals, 8000)
    assert np.bincount(chosen) / 8000 == pytest.approx([0.1, 0.3, 0.2, 0.4], abs=0.02)


def test_a_selector_with_an_rng_parameter_gets_the_runs_generator():
    def lottery(individuals, k, rng):
        return [individuals[i] for i in rng.integers(len(individuals), size=k)]

    algorithm = strategy(survival=ep.Comma(selector=lottery))
    first, second = (ep.run(Peak(), algorithm, seed=4, generations=5) for _ in range(2))
    assert genomes(first.state) == genomes(second.state)


@pytest.mark.parametrize("size", [1, 2, 4])
def test_tournaments_pick_each_rank_as_often_as_theory_says(size, rng):
    individuals = [ep.Individual(None, score) for score in (-math.inf, -3.0, 0.0, 1.0, 7.0)]
    select = SeededSelector(partial(tools.selTournament, tournsize=size), rng)
    shares = np.bincount(select(individuals, 40_000)) / 40_000
    assert shares == pytest.approx(np.diff(np.linspace(0, 1, 6) ** size), abs=0.01)
