"""Standard test functions, all to be minimised. Each takes a table with a vector in each row."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from evoplug.errors import require_count
from evoplug.functions import FunctionProblem
from evoplug_vector.space import Box, Vector


def sphere(x: Vector) -> Any:
    return (x * x).sum(axis=1)


def rosenbrock(x: Vector) -> Any:
    head = x[:, :-1]
    tail = x[:, 1:]
    return sphere(10 * (tail - head * head)) + sphere(1 - head)


def rastrigin(x: Vector) -> Any:
    return sphere(x) + 20 * sphere(np.sin(np.pi * x))  # The usual cosine cancels near the optimum.


def ackley(x: Vector) -> Any:
    radius = np.sqrt(sphere(x) / x.shape[1])
    ripple = np.cos(2 * np.pi * x).mean(axis=1)
    return -20 * np.expm1(-0.2 * radius) - np.e * np.expm1(ripple - 1)


def zdt1(x: Vector) -> Any:
    """Two objectives, whose front is ``second = 1 - sqrt(first)``."""
    distance = 1 + 9 * x[:, 1:].mean(axis=1)
    return x[:, 0], distance - np.sqrt(x[:, 0] * distance)


def _problem(
    function: Callable[[Vector], Any], lower: float, upper: float, /, size: int = 30
) -> FunctionProblem:
    """A standard test function of `size` coordinates, to be minimised.

    The least value is 0, except that ``vector.zdt1`` has two objectives.
    """
    require_count("size", size, least=2)
    return FunctionProblem(function, Box(lower, upper, size), vectorised=True)


PROBLEMS = {
    "vector.ackley": partial(_problem, ackley, -32.768, 32.768),
    "vector.rastrigin": partial(_problem, rastrigin, -5.12, 5.12),
    "vector.rosenbrock": partial(_problem, rosenbrock, -5.0, 10.0),
    "vector.sphere": partial(_problem, sphere, -5.12, 5.12),
    "vector.zdt1": partial(_problem, zdt1, 0.0, 1.0),
}
