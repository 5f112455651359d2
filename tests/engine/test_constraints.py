"""Scores with a violation and side results."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import numpy as np
import pytest
from deap import tools
from hypothesis import given
from hypothesis import strategies as st

import evoplug as ep
from evoplug import testing
from evoplug.engine.individual import Scores
from evoplug.engine.parts.selection import SeededSelector, select_best
from evoplug_vector import Box, nsga2
from toys import Nudge, Peak, Wander, strategy, summary

numbers = st.sampled_from([-1e9, -1.0, 0.0, 2.5])
evaluations = st.tuples(numbers, st.sampled_from([0.0, 0.0, 1e-12, 3.0, math.inf]))


def capped(x):
    """The peak at 3 is out of bounds, so the best is at -1."""
    return ep.Scored(-((x - 3) ** 2), violation=[x + 1, -5.0], extras={"twice": 2 * x})


def score_of(value, violation):
    return ep.Infeasible(value, violation) if violation else value


@given(evaluations, evaluations)
def test_scores_rank_by_violation_and_then_by_value(first, second):
    a, b = score_of(*first), pickle.loads(pickle.dumps(score_of(*second)))
    key_a, key_b = (-first[1], first[0]), (-second[1], second[0])
    assert (a < b, a <= b, a == b, a != b) == (
        key_a < key_b,
        key_a <= key_b,
        key_a == key_b,
        key_a != key_b,
    )
    assert (a > b, a >= b, a - b > 0) == (key_a > key_b, key_a >= key_b, key_a > key_b)
    assert -math.inf < a


@pytest.mark.parametrize("rule", ["greedy", "metropolis", "annealing"])
def test_no_rule_leaves_the_feasible_set_or_refuses_to_enter_it(rule, rng):
    accept = ep.registry.create("acceptance", rule)
    outside = ep.Infeasible(1e9, 1e-9)
    assert all(accept(-1e9 - outside, 0.0, rng) for _ in range(50))
    assert not any(accept(outside - -1e9, 0.0, rng) for _ in range(50))


@pytest.mark.parametrize(
    ("selector", "objectives"),
    [
        *product([select_best, tools.selBest, tools.selNSGA2, tools.selSPEA2], [1, 2]),
        *product([partial(tools.selTournament, tournsize=99), tools.selLexicase], [1, 2]),
        (partial(tools.selNSGA3, ref_points=tools.uniform_reference_points(2, 4)), 2),
    ],
)
@pytest.mark.parametrize("least", [0.0, 0.5])
def test_a_selector_prefers_the_least_violation(selector, objectives, least, rng):
    rows = [(9.0, 3.0), (-5.0, least), (8.0, 2.0), (-5.0, least), (7.0, 1.0)]
    scores = [Scores([score_of(*row)] * 2) if objectives > 1 else score_of(*row) for row in rows]
    pool = [ep.Individual([0], score) for score in scores]
    assert set(SeededSelector(selector, rng)(pool, 2)) <= {1, 3}


@pytest.mark.parametrize(
    "slots",
    [
        {"survival": "plus"},
        {"survival": ep.Comma(elite=1), "scheduler": "igel_kreutz"},
        {"mating": "disjoint", "acceptance": "greedy", "survival": "in_place"},
    ],
)
def test_a_run_ends_on_the_constraint_with_its_side_results(slots):
    best = ep.run(Peak(capped), strategy(**slots), seed=0, generations=80).best
    assert -1.05 < best.genome <= -1
    assert (best.violation, best.extras) == (0, {"twice": 2 * best.genome})


def test_an_infeasible_best_says_so_and_meets_no_target():
    problem = Peak(lambda x: ep.Scored(5.0, 1 + x * x))
    result = ep.run(problem, strategy(survival="plus"), seed=0, generations=30, target=0)
    assert result.stopped_by == "generations"
    assert 1 < result.best.violation < 1.01
    assert result.best.score.value == 5
    assert result.logbook[-1]["best"] == -math.inf


def test_a_refiner_can_hand_back_an_infeasible_score():
    problem = Peak(lambda x: ep.Infeasible(0.0, 1 + x * x))
    algorithm = strategy(operators=[Nudge()], refiner=Wander(), survival="plus")
    assert 1 < ep.run(problem, algorithm, seed=0, generations=20).best.violation < 1.01


def test_a_nan_violation_is_a_failure():
    problem = Peak(lambda x: ep.Scored(x, math.nan if x > 0 else 1.0))
    result = ep.run(problem, strategy(), seed=0, generations=5)
    assert result.state.nans > 0 > result.best.genome


@pytest.mark.parametrize("islands", [False, True])
def test_it_repeats_across_workers_and_resumes(islands, tmp_path):
    def run(generations, **arguments):
        algorithm = strategy(survival="plus")
        algorithm = ep.Islands(algorithm, 2, every=2) if islands else algorithm
        problem = ep.FunctionProblem(capped, Peak.representation, goal="max")
        state = ep.run(problem, algorithm, seed=3, generations=generations, **arguments).state
        return summary(state), [(one.violation, one.extras) for one in state.population]

    assert any(violation for violation, _ in run(1, checkpoint=tmp_path / "run")[1])
    with ThreadPoolExecutor(2) as executor:
        assert run(9, checkpoint=tmp_path / "run", n_jobs=executor) == run(9)


def test_a_front_lies_along_its_constraint():
    def outside_circle(rows):
        return ep.Scored((rows[:, 0], rows[:, 1]), 1 - np.square(rows).sum(axis=1))

    problem = ep.FunctionProblem(outside_circle, Box(0, 2, size=2), vectorised=True)
    testing.check_problem(problem)
    front = ep.run(problem, nsga2(40), seed=0, generations=60).front
    radii = np.linalg.norm([individual.genome for individual in front], axis=1)
    assert len(front) > 30
    assert radii.min() >= 1
    assert radii.mean() < 1.02


def test_a_batch_needs_a_violation_for_each_genome():
    problem = ep.FunctionProblem(lambda x: ep.Scored(x[:, 0], 1.0), Box(0, 1, 2), vectorised=True)
    with pytest.raises(ep.ScoreError, match="'violation' for each"):
        ep.run(problem, nsga2(8), generations=1)
