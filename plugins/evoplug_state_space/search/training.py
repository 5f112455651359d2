"""A whole fit: the search on a few windows, and then its best networks refitted to all rows."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

import evoplug as ep
from evoplug.estimators import AlgorithmSetting, chosen_algorithm
from evoplug_state_space.fitting import LeastSquares, work_of
from evoplug_state_space.network import Network
from evoplug_state_space.search.data import Data, Windows
from evoplug_state_space.search.first_models import Budget, restarted
from evoplug_state_space.search.problem import SimulationProblem
from evoplug_state_space.search.recipe import structure_search

# The default budget for one output is interpolated between these. The last also limits several.
_ROWS = (150, 400, 1000, 12_000)
_EVALUATIONS = (3000, 8000, 12_000, 240_000)
_SHARE_IF_WARM = 0.4
_SHARE_OF_FIRST_MODELS = 0.15
_SHARE_OF_SEARCH = 0.7  # Of the time. The final fits take most of the rest.
_SHARE_OF_FINAL_FITS = 0.3  # Of the evaluations, and beyond them.
_FINAL_ROWS = 100_000
_FINAL_STEPS = range(4, 31)
_RUNS_TO_SCORE = 3
_FINAL_TOLERANCE = 1e-4
_SETTLED_GENERATIONS = 25
_SETTLED_GAIN = 0.003
_MEMBERS = 6
_MEMBERS_IF_SHORT = 10  # A short record leaves more doubt, which a larger average evens out.
_SHORT = 2000  # Rows.
_MARGINS = 2  # The best score is partly luck, and a lone member has nothing to outvote its slips.


@dataclass(frozen=True)
class Options:
    """The user's settings for one fit. `running` is passed on to `ep.run`."""

    n_states: int | None
    units: Sequence[str]
    n_members: int | None
    evaluations: float | None
    seconds: float | None
    seed: int
    algorithm: AlgorithmSetting = None
    running: dict[str, Any] = field(default_factory=dict)


class Trained(NamedTuple):
    """`members` are the networks worth combining, the best first, on the search's windows.

    Those are this `share` of the rows to which they were fitted.
    """

    members: list[LeastSquares]
    share: float
    result: ep.Result


def train(data: Data, options: Options, earlier: Sequence[Network] = ()) -> Trained:
    """Search from linear models, or on from an `earlier` population."""
    evaluations = options.evaluations or default_budget(data) * (_SHARE_IF_WARM if earlier else 1)
    budget = Budget(evaluations, time.monotonic() + (options.seconds or math.inf))
    first_budget = budget.share(_SHARE_OF_FIRST_MODELS)
    problem = SimulationProblem(data, options.n_states, first_budget, earlier)
    size = options.n_members or (_MEMBERS_IF_SHORT if data.n_rows <= _SHORT else _MEMBERS)
    default = structure_search(size, options.units)
    algorithm = chosen_algorithm(options.algorithm, default)
    # Each of the best first models is a member, and the others are drawn.
    start = next(ep.iterate(problem, algorithm, seed=options.seed))
    leaders = problem.leaders[: algorithm.size]
    scores = algorithm.toolbox.score(leaders, problem)
    population = (*map(ep.Individual, leaders, scores), *start.population[len(leaders) :])
    seconds = _SHARE_OF_SEARCH * (budget.deadline - time.monotonic())
    result = ep.run(
        problem,
        algorithm,
        seed=options.seed,
        start=replace(start, population=population),
        evaluations=evaluations,
        seconds=options.seconds and max(seconds, 1e-9),
        hooks=[] if options.evaluations else [_has_settled],
        **options.running,
    )
    if result.stopped_by == "interrupt":
        budget = Budget(0, -math.inf)
    whole = data.windows(_FINAL_ROWS, problem.lead)
    members = _contenders(problem, result.state.population)
    if len(whole) > len(problem.windows):
        try:
            members = _refitted(members, whole, problem, budget) or members
        except KeyboardInterrupt:
            result = replace(result, stopped_by="interrupt")
    return Trained(members, len(problem.windows) / len(whole), result)


def default_budget(data: Data) -> float:
    for_one = float(np.interp(data.n_rows, _ROWS, _EVALUATIONS))
    return min(for_one * math.sqrt(data.outputs.shape[1]), _EVALUATIONS[-1])


def _has_settled(state: ep.State) -> bool:
    """Whether the latter half of a long enough run has gained next to nothing."""
    if state.generation < _SETTLED_GENERATIONS:
        return False
    rows = list(state.history)
    now, then = rows[-1], rows[len(rows) // 2]
    return bool(max(now.max - then.max, now.median - then.median) < _SETTLED_GAIN)


def _contenders(
    problem: SimulationProblem, population: Sequence[ep.Individual]
) -> list[LeastSquares]:
    """The distinct networks whose scores could be the best but for chance."""
    networks = [*(individual.genome for individual in population), problem.leaders[0]]
    distinct = list({network.weights.tobytes(): network for network in networks}.values())
    fits = map(problem.least_squares, distinct)
    return _near_the_best(problem, list(zip(problem.score(distinct), fits, strict=True)))


def _near_the_best(
    problem: SimulationProblem, scored: list[tuple[float, LeastSquares | None]]
) -> list[LeastSquares]:
    viable = [(score, squares) for score, squares in scored if squares and score > -math.inf]
    if not viable:
        return []
    viable.sort(key=lambda pair: -pair[0])
    best, leader = viable[0]
    least = best - _MARGINS * problem.margin(leader)
    return [squares for score, squares in viable if score >= least]


def _refitted(
    members: list[LeastSquares], whole: Windows, problem: SimulationProblem, budget: Budget
) -> list[LeastSquares]:
    """As many of the members as the budget allows, fitted to the `whole` record."""
    left = _SHARE_OF_FINAL_FITS * budget.evaluations
    scored: list[tuple[float, LeastSquares | None]] = []
    for place, member in enumerate(members):
        if time.monotonic() > budget.deadline or (scored and left < 0):
            break
        rows = whole.rows(member.network.delays)
        if (squares := restarted(member.network, whole)) is None:
            continue
        affordable = left / (len(members) - place) / work_of(member.network, len(whole), 1, 1)
        steps = int(np.clip(affordable, _FINAL_STEPS[0], _FINAL_STEPS[-1]))
        fitted = squares.fit(steps, _FINAL_TOLERANCE)
        left -= fitted.work + work_of(member.network, len(whole), _RUNS_TO_SCORE, _RUNS_TO_SCORE)
        if squares := LeastSquares.of(fitted.network, rows):
            score = problem.score_on(squares, whole)
            # Only the weights are kept, with first states for the windows, which take less memory.
            scored.append((score, restarted(fitted.network, problem.windows)))
    return _near_the_best(problem, scored)
