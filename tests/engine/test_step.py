"""What one step does with its parts."""

import math
from collections import Counter
from itertools import islice, pairwise, product

import numpy as np
import pytest
from deap import tools
from hypothesis import given
from hypothesis import strategies as st

import evoplug as ep
from evoplug_standard import Fixed, Metropolis
from toys import Blend, Halve, Nudge, Peak, Shift, genomes, strategy


class FourStates:
    posterior = np.array([0.1, 0.2, 0.3, 0.4])
    representation = property(lambda self: self)

    def sample(self, rng):
        return int(rng.integers(4))

    def score(self, genomes):
        return np.log(self.posterior[genomes])


class Lopsided:
    genome_type, arity, reversible = int, 1, True

    def propose(self, parents, problem, rng):
        step, odds = (1, 1 / 9) if rng.random() < 0.9 else (-1, 9)
        return ep.Proposal(((parents[0] + step) % 4,), math.log(odds))


class Trade:
    genome_type, arity, reversible = int, 2, True

    def propose(self, parents, problem, rng):
        amount = int(rng.integers(4))
        return ep.Proposal(((parents[0] + amount) % 4, (parents[1] - amount) % 4))


@pytest.mark.parametrize("hastings", [True, False])
def test_a_chain_needs_its_hastings_term(hastings):
    step = ep.Step(ep.Disjoint(), [Lopsided()], Metropolis(hastings), ep.InPlace())
    states = ep.iterate(FourStates(), ep.Algorithm(size=1, steps=[step]), seed=0)
    visits = np.bincount([state.population[0].genome for state in islice(states, 20_000)])
    distance = np.abs(visits / visits.sum() - FourStates.posterior).sum() / 2
    assert (distance < 0.03) == hastings


def test_two_children_are_accepted_jointly():
    step = ep.Step("disjoint", [Lopsided(), Trade()], "metropolis", "in_place")
    states = ep.iterate(FourStates(), ep.Algorithm(2, [step]), seed=0)
    visits = Counter(tuple(genomes(state)) for state in islice(states, 20_000))
    for first, second in product(range(4), repeat=2):
        expected = FourStates.posterior[first] * FourStates.posterior[second]
        assert visits[first, second] / 20_000 == pytest.approx(expected, abs=0.015)


def nan_above_one(x):
    return math.nan if x > 1 else x


@pytest.mark.parametrize("selector", [tools.selBest, tools.selRoulette, tools.selNSGA2])
def test_nan_ranks_worst_and_is_counted(selector):
    problem = Peak(nan_above_one)
    result = ep.run(problem, strategy(survival=ep.Plus(selector)), seed=0, generations=30, keep=3)
    assert result.best.score == max(x for x in problem.scored if x <= 1)
    assert all(individual.genome <= 1 for individual in result.hall_of_fame)
    assert result.state.nans == sum(x > 1 for x in problem.scored) > 0
    assert result.logbook[-1]["nans"] == result.state.nans


@pytest.mark.parametrize("acceptance", ["metropolis", "greedy", "annealing"])
def test_a_chain_never_moves_to_nan(acceptance):
    step = ep.Step("disjoint", [Nudge(1.0)], acceptance, "in_place", scheduler="igel_kreutz")
    states = list(islice(ep.iterate(Peak(nan_above_one), ep.Algorithm(1, [step]), seed=3), 300))
    assert all(genomes(state)[0] <= 1 for state in states)
    assert states[-1].nans > 20


def test_one_unlucky_first_draw_is_not_fatal_but_all_nan_is():
    chain = strategy(size=1, operators=[Nudge()])
    rare = Peak(lambda x: x if x > 1 else math.nan)
    assert all(ep.run(rare, chain, seed=s, generations=0).best.score > 1 for s in range(5))
    with pytest.raises(ep.ScoreError, match=r"All 100 genomes.*NaN"):
        ep.run(Peak(lambda x: math.nan), chain, generations=5)


def test_a_refiners_nan_is_caught_too():
    class Spoil:
        def refine(self, individuals, problem, seeds):
            return [ep.Refined(individual.genome, math.nan, 1) for individual in individuals]

    result = ep.run(Peak(), strategy(refiner=Spoil()), seed=0, generations=2)
    assert result.state.nans == 24
    assert math.isfinite(result.best.score)


def test_a_rejected_proposals_parent_is_still_refined():
    step = ep.Step("disjoint", [Shift(100)], "greedy", "in_place", refiner=Halve())
    first, second = islice(ep.iterate(Peak(), ep.Algorithm(3, [step]), seed=0), 2)
    assert genomes(second) == [(x + 3) / 2 for x in genomes(first)]


def test_steps_run_in_order():
    steps = [
        ep.Step("disjoint", [Shift(1)], survival="in_place", refiner=Halve()),
        ep.Step("disjoint", [Shift(10)], survival="in_place"),
    ]
    first, second = islice(ep.iterate(Peak(), ep.Algorithm(2, steps), seed=0), 2)
    assert genomes(second) == [(x + 1 + 3) / 2 + 10 for x in genomes(first)]


def test_outcomes_measure_gain_over_the_best_parent_after_refining():
    heard = []

    class Listening(Fixed):
        def update(self, state, outcomes):
            heard.extend(outcomes)
            return state

    problem = Peak(lambda x: x)
    algorithm = strategy(
        2, mating="disjoint", operators=[Blend()], refiner=Halve(), scheduler=Listening()
    )
    first, second = islice(ep.iterate(problem, algorithm, seed=0), 2)
    gain = max(genomes(second)) - max(genomes(first))
    assert gain > 0
    assert heard == [ep.Outcome(operator=0, accepted=True, benefit=gain, lead=gain, evaluations=4)]


@given(st.integers(3, 9), st.lists(st.integers(1, 3), min_size=1, max_size=20), st.integers(0, 99))
def test_disjoint_groups_share_no_member(size, arities, seed):
    groups = ep.Disjoint().mate([None] * size, arities, None, np.random.default_rng(seed))
    members = [member for group in groups for member in group]
    assert len(members) == len(set(members))
    assert [len(group) for group in groups] == arities[: len(groups)]


def test_a_brood_is_shared_evenly_and_partners_are_uniform_others():
    pairs = []

    class Recording(Blend):
        def propose(self, parents, problem, rng):
            pairs.append(parents)

    algorithm = strategy(4, mating=ep.Brood(8), operators=[Recording()], survival="in_place")
    ep.run(Peak(), algorithm, seed=0, generations=600)
    assert set(Counter(first for first, _ in pairs[:8]).values()) == {2}
    counts = Counter(pairs)
    assert all(first != second for first, second in counts)
    assert list(counts.values()) == pytest.approx([400] * 12, abs=60)


@pytest.mark.parametrize(
    ("survival", "keeps_best"),
    [
        (ep.Comma(), False),
        (ep.Comma(1), True),
        (ep.Comma(1, tools.selRandom), True),
        (ep.Plus(), True),
    ],
)
def test_only_elitism_keeps_the_best_parent(survival, keeps_best):
    result = ep.run(
        Peak(), strategy(operators=[Nudge(2)], survival=survival), seed=0, generations=30
    )
    assert all(a <= b for a, b in pairwise(result.logbook.select("max"))) == keeps_best


def test_in_place_takes_a_parents_best_child():
    algorithm = strategy(
        2, mating=ep.Brood(40), operators=[Shift(1), Shift(-1)], survival="in_place"
    )
    first, second = islice(ep.iterate(Peak(lambda x: x), algorithm, seed=0), 2)
    assert genomes(second) == [x + 1 for x in genomes(first)]


def test_plus_does_not_clone_the_parents_of_rejected_proposals():
    algorithm = strategy(operators=[Shift(100)], acceptance="greedy", survival="plus")
    first, second = islice(ep.iterate(Peak(), algorithm, seed=0), 2)
    assert sorted(genomes(second)) == sorted(genomes(first))
