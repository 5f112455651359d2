"""Plain functions as problems."""

from fractions import Fraction

import joblib
import numpy as np
import pytest

import evoplug as ep
from evoplug_vector import Box, FunctionProblem, differential_evolution
from toys import Line, genomes, strategy

BOX = Box(-2, 2, size=2)
POINTS = [np.array([1.0, 2.0]), np.array([0.0, -1.0])]


@pytest.mark.parametrize(
    ("function", "options", "scores"),
    [
        (np.sum, {}, [-3, 1]),
        (np.sum, {"goal": "max"}, [3, -1]),
        (lambda x: (x.sum(),), {}, [-3, 1]),
        (lambda x: Fraction(int(x.sum()), 2), {}, [-1.5, 0.5]),
        (lambda x: x.sum(axis=1), {"vectorised": True}, [-3, 1]),
        (lambda x: tuple(x.sum(axis=1)), {"vectorised": True}, [-3, 1]),
        (lambda x: (x[0], x[1]), {}, [(-1, -2), (0, 1)]),
        (lambda x: x, {"vectorised": True, "goal": ["min", "max"]}, [(-1, 2), (0, -1)]),
        (lambda x: (x[:, 0], x[:, 1]), {"vectorised": True}, [(-1, -2), (0, 1)]),
        (np.sum, {"add_prior": True}, [-3 - np.log(16), 1 - np.log(16)]),
    ],
)
def test_scores_are_higher_for_better(function, options, scores):
    assert np.allclose(FunctionProblem(function, BOX, **options).score(POINTS), scores)


@pytest.mark.parametrize("vectorised", [False, True])
def test_any_representation_serves(vectorised):
    problem = FunctionProblem(
        lambda x: 5 - abs(np.array(x) - 3), Line(), goal="max", vectorised=vectorised
    )
    best = ep.run(problem, strategy(), seed=0, generations=40).best
    assert (best.genome, problem.value(best.score)) == pytest.approx((3, 5), abs=0.01)


@pytest.mark.parametrize("vectorised", [False, True])
def test_a_function_that_works_in_place_spoils_nothing(vectorised):
    def distance(x):
        x -= 1
        return np.square(x).sum(axis=-1)

    problem = FunctionProblem(distance, BOX, vectorised=vectorised)
    best = ep.run(problem, differential_evolution(10), seed=0, generations=80).best
    assert best.genome == pytest.approx([1, 1], abs=1e-3)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda x: None, {}, "must give a real number"),
        (lambda x: "1", {}, "must give a real number"),
        (lambda x: 1j, {}, "must give a real number"),
        (lambda x: [], {}, "must give a real number"),
        (lambda x: x[x > 0], {}, "equally many"),
        (np.sum, {"vectorised": True}, "axis=1"),
        (np.sum, {"goal": ["min", "max"]}, "names 2 objectives, but the function gave 1"),
    ],
)
def test_a_function_that_gives_no_scores_is_explained(function, options, message):
    with pytest.raises(ep.ScoreError, match=message):
        FunctionProblem(function, BOX, **options).score(POINTS)


def distance_from(centre, bound=2, **options):
    return FunctionProblem(lambda x: abs(x - centre).sum(), Box(-bound, bound, 2), **options)


def last_population(problem, generations=6, **options):
    result = ep.run(problem, differential_evolution(8), seed=0, generations=generations, **options)
    return np.array(genomes(result.state)).tolist()


def test_workers_can_receive_a_lambda():
    with joblib.parallel_config("loky"):
        assert last_population(distance_from(1), n_jobs=2) == last_population(distance_from(1))


def test_a_checkpoint_tells_problems_apart(tmp_path):
    file = tmp_path / "run"
    last_population(distance_from(1), generations=2, checkpoint=file)
    for other in (distance_from(1.1), distance_from(1, bound=3), distance_from(1, goal="max")):
        with pytest.raises(ep.CheckpointError, match="other data"):
            last_population(other, checkpoint=file)
    assert last_population(distance_from(1), checkpoint=file) == last_population(distance_from(1))


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="Did you mean 'max'"):
        FunctionProblem(np.sum, BOX, goal="maxi")
    with pytest.raises(ValueError, match="a function and then a representation"):
        FunctionProblem(BOX, np.sum)


def test_a_bare_function_is_pointed_to_its_wrapper():
    with pytest.raises(ep.CompositionError, match="FunctionProblem"):
        ep.run(sum, ep.Algorithm(4, [ep.Step("brood", ["vector.nudge"])]), generations=1)
