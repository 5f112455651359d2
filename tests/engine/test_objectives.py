"""Problems with several objectives."""

import math

import joblib
import numpy as np
import pytest
from deap import tools
from hypothesis import given
from hypothesis import strategies as st
from test_selection import SELECTORS

import evoplug as ep
from evoplug.engine.individual import Scores
from toys import Peak, adaptive, strategy, summary

PAIRS = st.tuples(st.integers(-2, 2), st.integers(-2, 2))


def schaffer(x):
    """Its Pareto set is the interval from 0 to 2."""
    return -(x**2), -((x - 2) ** 2)


def dominates(first, second):
    return first != second and all(a >= b for a, b in zip(first, second, strict=True))


@pytest.mark.parametrize("survival", ["plus", "comma", ep.Plus(tools.selNSGA2)])
def test_the_front_spreads_over_the_pareto_set(survival):
    algorithm = strategy(size=20, mating=ep.Brood(60), survival=survival)
    result = ep.run(Peak(schaffer), algorithm, seed=0, generations=30, progress=True)
    found = np.sort([member.genome for member in result.front])
    assert np.abs(found[[0, -1]] - [0, 2]).max() < 0.1
    assert np.diff(found).max() < 0.4
    assert result.best.score == schaffer(result.best.genome)
    assert result.logbook[-1]["best"] == result.best.score[0]


@given(st.integers(0, 999))
def test_the_front_is_what_nothing_dominates(seed):
    problem = Peak(lambda x: (round(math.sin(5 * x), 1), round(math.cos(3 * x), 1), -abs(round(x))))
    state = ep.run(problem, strategy(size=12), seed=seed, generations=1).state
    scores = [member.score for member in state.population]
    expected = {score for score in scores if not any(dominates(other, score) for other in scores)}
    assert {member.score for member in state.front} == expected


@given(PAIRS, PAIRS)
def test_a_difference_has_the_sign_of_dominance(first, second):
    sign = dominates(first, second) - dominates(second, first)
    assert np.sign(Scores(first) - Scores(second)) == sign


def test_nan_in_one_objective_keeps_a_genome_off_the_front():
    problem = Peak(lambda x: (math.nan, 100.0) if x < 0.5 else schaffer(x))
    result = ep.run(problem, strategy(survival="plus"), seed=0, generations=20)
    assert result.state.nans == sum(x < 0.5 for x in problem.scored) > 0
    assert len(result.front) == 6
    assert min(member.genome for member in result.front) >= 0.5


@pytest.mark.parametrize("name", ["selTournament", "selTournamentDCD", "selSPEA2", "selLexicase"])
def test_deaps_other_selectors_see_every_objective(name):
    algorithm = strategy(mating=ep.Brood(12, SELECTORS[name]), survival="plus")
    front = ep.run(Peak(schaffer), algorithm, seed=0, generations=30).front
    assert np.ptp([member.genome for member in front]) > 1.5


def test_workers_islands_and_checkpoints_keep_the_objectives(tmp_path):
    islands = ep.Islands(adaptive(refiner=None, survival="plus"), 2, every=2)
    arguments = {"seed": 0, "checkpoint": tmp_path / "run.ckpt"}
    with joblib.parallel_config(backend="threading"):
        ep.run(Peak(schaffer), islands, generations=3, n_jobs=2, **arguments)
    resumed = ep.run(Peak(schaffer), islands, generations=8, **arguments)
    assert summary(resumed.state) == summary(
        ep.run(Peak(schaffer), islands, seed=0, generations=8).state
    )


def test_a_tuple_of_one_is_a_plain_score():
    assert isinstance(ep.run(Peak(lambda x: (x,)), strategy(), generations=2).best.score, float)


@pytest.mark.parametrize("other", [(1.0, 2.0, 3.0), 1.0, (), ("a", "b")])
def test_the_number_of_objectives_is_fixed(other):
    problem = Peak(lambda x: schaffer(x) if len(problem.scored) <= 6 else other)
    with pytest.raises(ep.ScoreError):
        ep.run(problem, strategy(), generations=2)


@pytest.mark.parametrize("limit", ["target", "stagnation"])
def test_limits_on_one_best_score_are_refused(limit):
    with pytest.raises(ValueError, match="2 objectives"):
        ep.run(Peak(schaffer), strategy(), **{limit: 5})
