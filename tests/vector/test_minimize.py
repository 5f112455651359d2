"""`minimize`, as a user of SciPy would call it."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, OptimizeResult, rosen

import evoplug as ep
from constrained_problems import PROBLEMS
from evoplug_vector import Choice, minimize, shade


class Counted:
    def __init__(self, function):
        self.function, self.calls = function, []

    def __call__(self, x, *arguments):
        self.calls.append(tuple(x))
        return self.function(x, *arguments)


def test_it_gives_scipys_result():
    result = minimize(rosen, Bounds([-5] * 3, 5), seed=0)
    assert isinstance(result, OptimizeResult)
    assert (result.success, result.nfev, result.fun) == (True, 6000, rosen(result.x))
    assert result.x == pytest.approx(np.ones(3), abs=1e-6)


@pytest.mark.parametrize("budget", [1, 7, 333])
@pytest.mark.parametrize("constraints", [None, {"type": "ineq", "fun": lambda x: x[0]}])
def test_the_budget_is_exact_and_no_point_is_paid_for_twice(budget, constraints):
    function = Counted(lambda x, shift: (x[0] - shift) ** 2 + x[2])
    bounds = [(-1, 1), (4, 4), (0, 1)]
    result = minimize(function, bounds, constraints, evaluations=budget, args=(0.3,), x0=[0, 4, 1])
    assert len(set(function.calls)) == len(function.calls) == result.nfev == budget
    assert function.calls[0] == (0, 4, 1)
    assert all(-1 <= a <= 1 and b == 4 and 0 <= c <= 1 for a, b, c in function.calls)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_a_standard_constrained_problem(problem):
    function, bounds, constraints, least = problem()
    limits = NonlinearConstraint(constraints, -np.inf, 0)
    result = minimize(function, bounds, limits, evaluations=3000, seed=0)
    assert max(constraints(result.x)) <= 0 == result.maxcv
    assert result.fun == pytest.approx(least, rel=1e-3)


@pytest.mark.parametrize(
    "constraints",
    [
        LinearConstraint([[1, 1, 1]], 3, 3),
        LinearConstraint([[1, 1, 1], [1, 0, 0]], [3, -np.inf], np.inf),
        [{"type": "eq", "fun": lambda x, total: x.sum() - total, "args": (3,)}],
        Bounds(1, np.inf),
    ],
)
def test_each_form_of_constraint(constraints):
    result = minimize(lambda x: x @ x, [(-5, 5)] * 3, constraints, evaluations=1000, seed=0)
    assert result.success
    assert result.x == pytest.approx(np.ones(3), abs=1e-3)


def test_failure_is_reported():
    impossible = minimize(sum, [(0, 1)], Bounds(2, 3), evaluations=300, seed=0)
    assert not impossible.success
    assert impossible.maxcv == pytest.approx(1, abs=1e-3)
    assert not minimize(lambda x: math.nan, [(0, 1)], evaluations=300, seed=0).success


def test_integers_and_choices():
    def cost(x):
        real, whole, shape = x
        return (real - 0.3) ** 2 + (whole - 2.4) ** 2 + len(shape)

    bounds = [(0, 1), (-9.5, 9.5), Choice("round", "flat", "square")]
    result = minimize(cost, bounds, integrality=[False, True, False], evaluations=1500, seed=0)
    assert result.x.tolist() == [pytest.approx(0.3, abs=1e-4), 2, "flat"]


def test_a_small_space_is_tried_once_unless_the_function_is_noisy():
    for noisy, calls in ((False, 16), (True, 200)):
        function = Counted(sum)
        result = minimize(
            function, [(0, 3)] * 2, integrality=True, evaluations=200, noisy=noisy, seed=0
        )
        assert (len(function.calls), result.fun) == (calls, 0)


def test_workers_do_not_change_the_result():
    settings = {"evaluations": 300, "seed": 1, "algorithm": shade(10)}
    with ThreadPoolExecutor(2) as executor:
        spread = minimize(rosen, [(-2, 2)] * 2, workers=executor, **settings)
    assert spread.fun == minimize(rosen, [(-2, 2)] * 2, **settings).fun


def test_a_callback_stops_it():
    result = minimize(rosen, [(-2, 2)] * 2, seed=0, callback=lambda now: now.fun < 0.1)
    assert (result.fun < 0.1, result.nfev < 1000, result.success) == (True, True, False)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"bounds": [(0, None)]}, "must be finite"),
        ({"bounds": (0, 1)}, "pair or a Choice"),
        ({"bounds": [(0.2, 0.8)], "integrality": True}, "at least one value"),
        ({"x0": [2]}, "x0 must"),
        ({"constraints": abs}, "NonlinearConstraint"),
        ({"evaluations": 0}, "evaluations must"),
        ({"fun": lambda x: (1, 2)}, "one real number"),
    ],
)
def test_bad_input_is_explained(arguments, words):
    with pytest.raises((ValueError, ep.ScoreError), match=words):
        minimize(**{"fun": sum, "bounds": [(0, 1)], **arguments})
