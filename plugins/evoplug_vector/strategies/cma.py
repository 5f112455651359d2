"""The covariance matrix adaptation evolution strategy, with restarts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np

import evoplug as ep
from evoplug.errors import require_between, require_count
from evoplug_vector.space import Vector
from evoplug_vector.strategies.shared import are_level, best_first, box_of, leader_of

MAX_COORDINATES = 2000  # The covariance is a full matrix.
_MOST_GROWTH = 64
_MARGIN = 0.05  # The share of the box, at each side, in which `_into_box` bends.
_REDRAWS = 8
_LEAST_STEP = 1e-15
_MOST_STEP = 1e3
_MOST_AXIS_RATIO = 1e7
_HOPELESS = 0.01  # A run ends if its scores vary by less than this share of its lag.


class Rates(NamedTuple):
    """The constants for one dimension and brood size, named as in Hansen's tutorial."""

    weights: Vector
    mu: int
    mu_eff: float
    c_sigma: float
    d_sigma: float
    c_c: float
    c_1: float
    c_mu: float
    expected_length: float


@lru_cache(maxsize=64)
def _rates(n: int, size: int) -> Rates:
    weights = math.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
    mu = size // 2
    good = weights[:mu]
    bad = weights[mu:]
    mu_eff = float(good.sum() ** 2 / (good @ good))
    c_1 = 2 / ((n + 1.3) ** 2 + mu_eff)
    c_mu = min(1 - c_1, 2 * (mu_eff - 1.75 + 1 / mu_eff) / ((n + 2) ** 2 + mu_eff))
    # The last of these keeps the covariance positive definite.
    bad_total = min(
        1 + c_1 / c_mu,
        1 + 2 * bad.sum() ** 2 / (bad @ bad) / (mu_eff + 2),
        (1 - c_1 - c_mu) / (n * c_mu),
    )
    c_sigma = (mu_eff + 2) / (n + mu_eff + 3)
    return Rates(
        weights=np.concatenate([good / good.sum(), bad_total * bad / -bad.sum()]),
        mu=mu,
        mu_eff=mu_eff,
        c_sigma=c_sigma,
        d_sigma=1 + c_sigma + 2 * max(0.0, math.sqrt((mu_eff - 1) / (n + 1)) - 1),
        c_c=(4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n),
        c_1=c_1,
        c_mu=c_mu,
        expected_length=math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n)),
    )


class Normal(NamedTuple):
    """One run's search distribution, in units of the box's width.

    The covariance was last decomposed into `axes` and their `lengths`. `bests` are the latest
    generations' best scores, and `draws` the standard normal numbers behind the present brood.
    """

    mean: Vector
    sigma: float
    covariance: Vector
    axes: Vector
    lengths: Vector
    sigma_path: Vector
    covariance_path: Vector
    age: int = 0
    bests: tuple[float, ...] = ()
    draws: Any = None


class Restarts(NamedTuple):
    """The present run if there is one, how many have ended, and the best score known."""

    normal: Normal | None = None
    ended: int = 0
    record: float = -math.inf


@dataclass(frozen=True)
class Cma:
    """CMA-ES with negative weights for the worse half, as in Hansen's tutorial (2016).

    It starts from the best of the population. Once it has converged it restarts from a random
    point, with `growth` times the offspring, up to 64 times the first number.

    Parameters
    ----------
    sigma
        The first deviation, as a share of the box's width.
    size
        The first number of offspring; by default ``4 + 3 ln(n)`` for n coordinates.

    Examples
    --------
    >>> step = ep.Step.strategies([Cma(sigma=0.05)])
    >>> problem = FunctionProblem(lambda x: (x - 1) @ (x - 1), Box(-5, 5, size=2))
    >>> ep.run(problem, ep.Algorithm(20, [step]), seed=0, evaluations=2000).best.genome.round(1)
    array([1., 1.])
    """

    sigma: float = 0.2
    size: int | None = None
    growth: float = 2.0
    name: ClassVar[str] = "vector.cma"
    genome_type: ClassVar[type] = np.ndarray

    def __post_init__(self) -> None:
        require_between("sigma", self.sigma, 1e-12, 1)
        require_between("growth", self.growth, 1, _MOST_GROWTH)
        if self.size is not None:
            require_count("size", self.size, least=4, most=10_000)

    def init_state(self, problem: Any) -> Restarts:
        n = len(box_of(problem, self).lower)
        require_count("The number of coordinates for CMA-ES", n, most=MAX_COORDINATES)
        return Restarts()

    def ask(
        self,
        state: Restarts,
        population: Sequence[ep.Individual],
        problem: Any,
        rng: np.random.Generator,
    ) -> tuple[Vector, Restarts]:
        box = problem.representation
        width = box.upper - box.lower
        n = len(width)
        leader = leader_of(population, self)
        normal = state.normal
        if normal is None:
            mean = rng.random(n) if state.ended else _from_box((leader.genome - box.lower) / width)
            normal = Normal(mean, self.sigma, np.eye(n), np.eye(n), np.ones(n), *np.zeros((2, n)))
        growth = math.exp(min(state.ended * math.log(self.growth), math.log(_MOST_GROWTH)))
        size = round(growth * (self.size or 4 + int(3 * math.log(n))))
        draws, points = _sampled(normal, size, rng)
        genomes = box.clip(box.lower + width * _into_box(points))
        record = max(state.record, leader.score)
        return genomes, Restarts(normal._replace(draws=draws), state.ended, record)

    def tell(self, state: Restarts, offspring: Sequence[ep.Individual]) -> Restarts:
        assert state.normal is not None
        order = best_first(offspring)
        best = offspring[order[0]].score
        normal = _updated(state.normal, state.normal.draws[order], best)
        record = max(state.record, best)
        if _has_ended(normal, len(order), offspring[order[-1]].score, record):
            return Restarts(None, state.ended + 1, record)
        return Restarts(normal, state.ended, record)


def _sampled(normal: Normal, size: int, rng: np.random.Generator) -> tuple[Vector, Vector]:
    """Standard normal draws and their points. Those far outside the box are drawn again.

    Otherwise the mean wanders among the box's folded copies, and is caught in the creases.
    """
    transform = normal.sigma * (normal.axes * normal.lengths).T
    draws = rng.standard_normal((size, len(normal.mean)))
    points = normal.mean + draws @ transform
    for _ in range(_REDRAWS):
        is_outside = np.abs(points - 0.5).max(axis=1) > 0.5 + _MARGIN
        if not (count := np.count_nonzero(is_outside)):
            break
        draws[is_outside] = rng.standard_normal((count, len(normal.mean)))
        points = normal.mean + draws @ transform
    return draws, points


def _updated(old: Normal, draws: Vector, best: float) -> Normal:
    """The distribution after a generation whose `draws` are ranked best first."""
    size, n = draws.shape
    weights, mu, mu_eff, c_sigma, d_sigma, c_c, c_1, c_mu, expected_length = _rates(n, size)
    age = old.age + 1
    steps = (draws * old.lengths) @ old.axes.T
    shift = weights[:mu] @ steps[:mu]

    whitened_shift = old.axes @ (weights[:mu] @ draws[:mu])
    sigma_path = _faded(old.sigma_path, whitened_shift, c_sigma, mu_eff)
    length = math.sqrt(sigma_path @ sigma_path) / expected_length
    sigma = old.sigma * math.exp(min(1.0, c_sigma / d_sigma * (length - 1)))

    # While the step size is growing fast, the covariance is not to grow along with it.
    is_steady = length / math.sqrt(1 - (1 - c_sigma) ** (2 * age)) < 1.4 + 2 / (n + 1)
    path = _faded(old.covariance_path, is_steady * shift, c_c, mu_eff)
    kept = 1 - c_1 * (1 - (not is_steady) * c_c * (2 - c_c)) - c_mu * weights.sum()
    scaled = weights.copy()
    scaled[mu:] *= n / np.square(draws[mu:]).sum(axis=1)
    covariance = kept * old.covariance + c_1 * path[:, None] * path
    covariance += (c_mu * scaled * steps.T) @ steps

    axes = old.axes
    lengths = old.lengths
    if age % max(1, int(0.5 / (n * (c_1 + c_mu)))) == 0:  # It changes little in between.
        variances, axes = np.linalg.eigh(covariance)
        lengths = np.sqrt(np.maximum(variances, 0.0))
    bests = (*old.bests, best)[-_window(n, size) :]
    mean = old.mean + old.sigma * shift
    return Normal(mean, sigma, covariance, axes, lengths, sigma_path, path, age, bests)


def _faded(path: Vector, shift: Vector, rate: float, mu_eff: float) -> Vector:
    return (1 - rate) * path + math.sqrt(rate * (2 - rate) * mu_eff) * shift


def _window(n: int, size: int) -> int:
    """How many generations it takes to tell that scores have stopped changing."""
    return 10 + 30 * n // size


def _has_ended(normal: Normal, size: int, worst: float, record: float) -> bool:
    """Whether the run has converged, or has settled far below the `record`."""
    longest = normal.lengths[-1]
    if not _LEAST_STEP < normal.sigma * longest < _MOST_STEP:
        return True
    if longest > _MOST_AXIS_RATIO * normal.lengths[0]:
        return True
    if len(normal.bests) < _window(len(normal.mean), size):
        return False
    top = max(normal.bests)
    bottom = min(normal.bests)
    return (
        are_level(top, bottom) or top - min(bottom, worst) < _HOPELESS * (record - top) < math.inf
    )


def _into_box(points: Vector) -> Vector:
    """Fold all space into the unit box, smoothly, so that an optimum on a bound is a smooth one."""
    if points.min() >= _MARGIN and points.max() <= 1 - _MARGIN:
        return points
    span = 1 + 2 * _MARGIN
    folded = span - np.abs((points + _MARGIN) % (2 * span) - span)
    below = np.maximum(2 * _MARGIN - folded, 0.0)
    above = np.maximum(folded - 1, 0.0)
    return np.asarray(folded - _MARGIN + (below * below - above * above) / (4 * _MARGIN))


def _from_box(point: Vector) -> Vector:
    """The point that `_into_box` takes to this one."""
    distance = np.clip(np.minimum(point, 1 - point), 0.0, None)
    unbent = np.where(distance < _MARGIN, np.sqrt(4 * _MARGIN * distance) - _MARGIN, distance)
    return np.where(point < 0.5, unbent, 1 - unbent)
