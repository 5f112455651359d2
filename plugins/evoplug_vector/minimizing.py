"""One call that minimises a function, with SciPy's conventions."""

import hashlib
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import evoplug as ep
from evoplug.errors import require_between, require_count
from evoplug_vector.constraints import Constraint, read_constraints, with_arguments
from evoplug_vector.coordinates import Coordinates
from evoplug_vector.recipes import portfolio
from evoplug_vector.space import Vector

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

_EVALUATIONS_PER_COORDINATE = 2000
_MOST_REPEATS = 20_000  # In a row. The search has then nothing new to try.
_POLISHED_AFTER = 0.8  # The share of the budget.
_POLISH_MARGIN = 1e-9  # SLSQP may end just outside a bound, so it aims just inside.
_NO_SLACK = np.empty(0)


class Evaluation(NamedTuple):
    """The function's value, and how far the point is inside each bound of the constraints."""

    value: float
    slack: Vector
    score: float


@dataclass(frozen=True)
class _Functions:
    """What a worker needs."""

    function: Callable[[Any], Any]
    constraints: list[Constraint]
    coordinates: Coordinates
    tolerance: float

    def evaluate(self, point: Vector) -> Evaluation:
        argument = self.coordinates.argument
        value = _number(self.function(argument(point)))
        if not self.constraints:
            return Evaluation(value, _NO_SLACK, -math.inf if math.isnan(value) else -value)
        slack = np.concatenate([c.slack(argument(point), self.tolerance) for c in self.constraints])
        violation = float(np.maximum(-slack, 0).sum())
        if math.isnan(value) or math.isnan(violation):
            return Evaluation(value, slack, -math.inf)
        return Evaluation(value, slack, ep.Infeasible(-value, violation) if violation else -value)


class _Objective:
    """The problem that the engine sees. It pays for each point once, while the budget lasts."""

    def __init__(self, workers: ep.Workers, budget: int, noisy: bool) -> None:
        self.workers = workers
        self.coordinates: Coordinates = workers.shared.coordinates
        self.representation = self.coordinates.box
        self.budget = budget
        self.noisy = noisy
        self.spent = 0
        self.repeats = 0
        self.known: dict[object, Evaluation] = {}
        self.best: tuple[Vector, Evaluation] | None = None

    def score(self, genomes: Sequence[Vector]) -> list[float]:
        evaluations = self.evaluate(self.coordinates.points(genomes))
        return [evaluation.score if evaluation else -math.inf for evaluation in evaluations]

    def evaluate(self, points: Vector) -> list[Evaluation | None]:
        """None stands for a point that the budget does not reach."""
        keys: Sequence[object] = range(len(points))
        if self.noisy:
            self.known = {}
        else:
            keys = [hashlib.blake2b(point.tobytes(), digest_size=16).digest() for point in points]
        new = {key: point for key, point in zip(keys, points, strict=True) if key not in self.known}
        affordable = list(new.values())[: self.budget - self.spent]
        results = self.workers.map(_Functions.evaluate, affordable)
        for key, point, result in zip(new, affordable, results, strict=False):
            self.known[key] = result
            if self.best is None or result.score > self.best[1].score:
                self.best = point, result
        self.spent += len(results)
        self.repeats = 0 if new else self.repeats + len(points)
        return list(map(self.known.get, keys))

    @property
    def is_exhausted(self) -> bool:
        has_seen_all = not self.noisy and self.spent >= self.coordinates.count
        return has_seen_all or self.repeats >= _MOST_REPEATS


def minimize(
    fun: Callable[..., Any],
    bounds: Any,
    constraints: Any = None,
    *,
    evaluations: int | None = None,
    seed: int | np.random.Generator | None = None,
    args: Sequence[Any] = (),
    x0: Any = None,
    integrality: Any = None,
    noisy: bool = False,
    tolerance: float = 1e-6,
    callback: Callable[["OptimizeResult"], object] | None = None,
    algorithm: ep.Algorithm | None = None,
    workers: ep.Jobs = 1,
) -> "OptimizeResult":
    """Find the least value of ``fun(x, *args)`` within `bounds`, without derivatives.

    Constraint objects are SciPy's `NonlinearConstraint`, `LinearConstraint` and `Bounds`.

    Parameters
    ----------
    bounds
        A finite ``(lower, upper)`` pair or a `Choice` for each coordinate, or SciPy's `Bounds`.
        Equal bounds fix a coordinate. With a `Choice`, `x` is an array of objects.
    constraints
        One or a list of SciPy's constraint objects, or of its dicts with a "type" and a "fun".
        `fun` is also called where they are broken. Once four fifths of the budget are spent,
        SLSQP polishes the best point's real coordinates, out of that budget.
    evaluations
        The most calls of `fun`; by default 2,000 for each coordinate. All are spent, unless no new
        point is left.
    seed
        An integer or a NumPy generator.
    x0
        A point to try first.
    integrality
        True for each coordinate that must be a whole number.
    noisy
        Call `fun` again at a point that it has been called at. Otherwise values are remembered.
        The result then has the luckiest value seen.
    tolerance
        How far from exact an equality constraint may be.
    callback
        Called with the result so far after each generation. Returning True, or raising
        `StopIteration`, ends the search.
    algorithm
        In place of `portfolio`.
    workers
        As `n_jobs` for `ep.run`. It does not change the result.

    Returns
    -------
    OptimizeResult
        With `x`, `fun`, `nfev`, `nit`, `message`, and `maxcv`, the largest violation. `success`
        means that `status` is 0. That is 1 if the callback stopped the search, 2 if no point was
        feasible, and 3 if none had a finite value. NaN ranks worst.
    """
    if not callable(fun):
        raise ValueError(f"minimize takes a function and then bounds, but got {fun!r:.60}.")
    coordinates = Coordinates(bounds, integrality)
    n = len(coordinates.box.lower)
    budget: Any = _EVALUATIONS_PER_COORDINATE * n if evaluations is None else evaluations
    budget = int(budget) if isinstance(budget, float) and budget.is_integer() else budget
    require_count("evaluations", budget)
    require_between("tolerance", tolerance, 0, math.inf)
    algorithm = portfolio(n) if algorithm is None else algorithm
    if x0 is not None:
        algorithm = algorithm.replace(initial=[coordinates.genome(x0)])
    if isinstance(seed, np.random.Generator):
        seed = int(seed.integers(2**63))
    function = partial(
        with_arguments, fun, tuple(args) if isinstance(args, list | tuple) else (args,)
    )
    functions = _Functions(function, read_constraints(constraints), coordinates, tolerance)
    with ep.Workers(functions, workers) as pool:
        objective = _Objective(pool, budget, noisy)
        polishes = bool(functions.constraints and coordinates.is_real.any() and not noisy)
        for state in ep.iterate(objective, algorithm, seed=seed):
            if polishes and objective.spent >= _POLISHED_AFTER * budget:
                _polish(objective)
                polishes = False
            if callback and _asks_to_stop(callback, _result(objective, state, "In progress.")):
                return _result(objective, state, "The callback stopped the search.", status=1)
            objective.repeats += 1  # So that an algorithm which proposes nothing ends too.
            if objective.spent >= budget or objective.is_exhausted:
                break
    ending = "The budget is spent." if objective.spent >= budget else "No new point is left to try."
    return _result(objective, state, ending)


def _result(objective: _Objective, state: ep.State, message: str, status: int = 0) -> Any:
    from scipy.optimize import OptimizeResult  # Not at the top, as finding plugins must be quick.

    assert objective.best is not None
    point, best = objective.best
    if isinstance(best.score, ep.Infeasible):
        status = 2
        message = "No point that was tried meets the constraints."
    elif best.score == -math.inf:
        status = 3
        message = "No point that was tried has a finite value."
    violation = float(np.max(-best.slack, initial=0.0))
    return OptimizeResult(
        x=objective.coordinates.argument(point),
        fun=best.value,
        success=status == 0,
        status=status,
        message=message,
        nfev=objective.spent,
        nit=state.generation,
        maxcv=violation,
        constr_violation=violation,
    )


def _asks_to_stop(callback: Callable[[Any], object], result: Any) -> bool:
    try:
        answer = callback(result)
    except StopIteration:
        return True
    return answer is True or answer is np.True_


class _OutOfEvaluations(Exception):
    pass


def _polish(objective: _Objective) -> None:
    """Run SLSQP from the best point. Ranking alone is slow in a corner, or on an equality."""
    from scipy import optimize

    assert objective.best is not None
    start, best = objective.best
    coordinates = objective.coordinates
    is_real = coordinates.is_real
    lower = coordinates.lower[is_real]
    upper = coordinates.upper[is_real]

    def evaluate(shares: Vector) -> Evaluation:
        point = start.copy()
        point[is_real] = (lower + shares * (upper - lower)).clip(lower, upper)
        if not np.isfinite(point).all() or (result := objective.evaluate(point[None])[0]) is None:
            raise _OutOfEvaluations
        return result

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=RuntimeWarning, module="scipy")
            optimize.minimize(
                lambda shares: evaluate(shares).value / (abs(best.value) or 1.0),
                (start[is_real] - lower) / (upper - lower),
                method="SLSQP",
                bounds=[(0, 1)] * len(lower),
                constraints={"type": "ineq", "fun": lambda s: evaluate(s).slack - _POLISH_MARGIN},
                options={"ftol": 1e-12},
            )
    except _OutOfEvaluations:
        return


def _number(value: Any) -> float:
    if isinstance(value, float):
        return float(value)
    try:
        return float(np.asarray(value).item())
    except (TypeError, ValueError):
        raise ep.ScoreError(
            f"The function must return one real number, but returned {value!r:.80}. For several "
            f"objectives, use ep.run with nsga2()."
        ) from None
