"""The plugin's own tests. They use its registered names, so install it first."""

from itertools import permutations

import pytest
from evoplug_routing import EpsilonGreedy, RoundTrip, Threshold, Tours, random_cities

import evoplug as ep
from evoplug import testing

OPERATORS = ["routing.crossover", "routing.relocate", "routing.reverse"]


@pytest.mark.parametrize("operator", OPERATORS)
def test_an_operator_conforms(operator):
    testing.check_operator(operator, random_cities(size=6))


def test_the_other_parts_conform():
    testing.check_representation(Tours(9))
    testing.check_problem("routing.random")
    testing.check_acceptance("routing.threshold")
    testing.check_scheduler("routing.epsilon_greedy")


def test_a_tour_returns_to_its_start():
    assert RoundTrip([[0, 0], [3, 0], [3, 4]]).score([(0, 1, 2)]) == [-12]


def test_the_threshold_tightens():
    rule = Threshold(slack=1, decay=0.5)
    assert [rule.at(generation)(-0.3, 0, None) for generation in (1, 2, 3)] == [True, True, False]


def test_the_scheduler_favours_the_operator_that_gains():
    scheduler = EpsilonGreedy(epsilon=0.2)
    state = scheduler.update(scheduler.init(["a", "b"]), [ep.Outcome(1, True, 2.0, 0.0, 1)])
    assert scheduler.rates(state) == pytest.approx([0.1, 0.9])


def test_the_search_finds_the_tour_that_enumeration_does():
    problem = random_cities(size=9)
    shortest = max(problem.score([(0, *rest) for rest in permutations(range(1, 9))]))
    step = ep.Step(
        mating="disjoint",
        operators=OPERATORS,
        acceptance="routing.threshold",
        survival="in_place",
        scheduler="routing.epsilon_greedy",
    )
    result = ep.run(problem, ep.Algorithm(4, [step]), seed=0, generations=500)
    assert result.best.score == pytest.approx(shortest)
