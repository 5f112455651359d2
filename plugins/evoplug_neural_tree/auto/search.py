"""The default learner's search: its budget, and its run on the engine."""

import math
import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import evoplug as ep
from evoplug.errors import require_count
from evoplug.estimators import AlgorithmSetting, chosen_algorithm
from evoplug_neural_tree.auto.fitting import residuals_of
from evoplug_neural_tree.auto.member import Member, free_nodes
from evoplug_neural_tree.auto.problem import EvidenceProblem
from evoplug_neural_tree.auto.recipe import evidence_search
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.model.training_data import TrainingData

MAX_MEMBERS = 256
_MEMBERS = 16
_MEMBERS_IN_FREE_RUN = 12  # Fewer simulate faster, and did so as accurately.
# Members of a long free run differ too little for more to repay their time, and take fewer steps.
_LONG_RUN = 5000  # Rows.
_MEMBERS_IN_A_LONG_RUN = 8
_BUDGET_OF_A_LONG_RUN = 0.4
_LEAST_FOR_A_MEMBER = 1000  # Evaluations.
_KEPT_FOR_FINISHING = 0.1
_MOST_KEPT_FOR_FINISHING = 3000  # Evaluations.
_LEAST_GAIN = 1.5  # Log evidence. Less is chance, however few the rows.
_LUCK_OF_THE_BEST = 5  # Log evidence by which the best of many chains wanders.
_GAIN_WORTH_HAVING = 0.003  # Log evidence for each observation, which is worth 0.3% of the error.
_GAIN_BY_PRUNING = 0.5  # Log evidence for each weight.
_AGREEMENT = 0.25  # Of the error. Members that differ by less leave little to gain by pruning.
_FEWEST_TO_AGREE = 4
_ROWS_COMPARED = 2000


@dataclass(frozen=True)
class SearchOptions:
    """The user's settings for one search. `running` is passed on to `ep.run`."""

    members: int | None
    activations: Sequence[str]
    max_depth: int
    evaluations: float | None
    seconds: float | None
    seed: int
    running: dict[str, Any]
    algorithm: AlgorithmSetting = None
    size: int | None = None  # The number of members whatever the budget, to match another search.

    def with_checkpoint(self, suffix: str) -> "SearchOptions":
        """For a further search, whose checkpoint has `suffix` after the name of this one's."""
        path = self.running["checkpoint"]
        own = {"checkpoint": path and f"{os.fspath(path)}{suffix}"}
        return replace(self, running=self.running | own)


@dataclass(frozen=True)
class SearchResult:
    problem: EvidenceProblem
    members: list[Member]
    result: ep.Result

    @classmethod
    def of(cls, problem: EvidenceProblem, result: ep.Result) -> "SearchResult":
        return cls(problem, [individual.genome for individual in result.state.population], result)


def default_members(data: TrainingData) -> int:
    if not len(data.loops):
        return _MEMBERS
    return _MEMBERS_IN_FREE_RUN if len(data) < _LONG_RUN else _MEMBERS_IN_A_LONG_RUN


def default_budget(data: TrainingData) -> tuple[int, int]:
    """Evaluations and generations, whichever end first."""
    rows, inputs = data.X.shape
    evaluations = (50_000 + 100 * min(rows, 1000)) * (1 + min(inputs, 20) / 20)
    if len(data.loops) and rows >= _LONG_RUN:
        evaluations *= _BUDGET_OF_A_LONG_RUN
    generations = min(20 + rows // 2, 400)
    return int(evaluations), generations


def has_settled(problem: EvidenceProblem, state: ep.State) -> bool:
    """Whether the latter half of the run gained next to nothing, for most members and the best."""
    if state.generation < (30 + 2 * problem.n_inputs) * problem.n_outputs:
        return False
    rows = list(state.history)
    members = [individual.genome for individual in state.population]
    now = rows[-1]
    then = rows[len(rows) // 2]
    share = statistics.median(member.hyperparameters.row_fraction for member in members)
    observations = share * float(problem.bag_rows(members[0].bag).weights.sum())
    least = max(_LEAST_GAIN, _GAIN_WORTH_HAVING * observations)
    gain = max(now.median - then.median, now.max - then.max - _LUCK_OF_THE_BEST)
    if gain < least:
        return True
    # Pruning raises the evidence long after it has stopped changing the committee's predictions.
    weights = statistics.median(len(free_nodes(member.node_info)) for member in members)
    return gain < least + _GAIN_BY_PRUNING * weights and _agree(problem, members)


def _agree(problem: EvidenceProblem, members: list[Member]) -> bool:
    """Whether the usual member is much closer to the committee than that is to the targets."""
    if len(members) < _FEWEST_TO_AGREE or problem.has_own_score:
        return False
    rows = problem.data.rows(problem.data.sample(0, _ROWS_COMPARED))
    residuals = np.array([residuals_of(member.tree, rows) for member in members])
    with np.errstate(all="ignore"):
        middle = np.median(residuals, axis=0)
        scatter = np.median(np.mean((residuals - middle) ** 2, axis=2), axis=0)
        return bool((scatter < _AGREEMENT**2 * np.mean(middle**2, axis=1)).all())


def search(
    data: TrainingData,
    options: SearchOptions,
    earlier: Sequence[tuple[NeuralTree, int]] = (),
    at_half_time: Callable[[SearchResult], bool] | None = None,
) -> SearchResult:
    """Grow the members from lines, or on from `earlier` trees with their bags.

    `at_half_time` is called once, when half of a budget that the user set is spent. True stops.
    """
    began = time.perf_counter()
    evaluations = options.evaluations
    generations = None
    if evaluations is None:
        evaluations, generations = default_budget(data)
    outputs = data.Y.shape[1]
    evaluations = outputs * evaluations
    generations = generations and outputs * generations
    problem = EvidenceProblem(data, options.max_depth)
    members = options.members or default_members(data)
    # A line is fitted in a step or two, unless it is in free run.
    least = max(_LEAST_FOR_A_MEMBER, problem.work_of_a_start if len(data.loops) else 0)
    affordable = min(members, math.ceil(evaluations / least))
    size = len(earlier) or options.size or affordable
    algorithm = chosen_algorithm(options.algorithm, evidence_search(size, options.activations))
    if options.algorithm and (earlier or options.members):
        algorithm = algorithm.replace(size=len(earlier) or options.members)
    require_count(
        "The algorithm's size, which is the committee's,", algorithm.size, most=MAX_MEMBERS
    )
    start = None
    if earlier:
        grown = [problem.member_from(tree, bag) for tree, bag in earlier]
        scores = algorithm.toolbox.score(grown, problem)
        start = next(ep.iterate(problem, algorithm, seed=options.seed))
        start = replace(start, population=tuple(map(ep.Individual, grown, scores)))
    kept = min(_KEPT_FOR_FINISHING * evaluations, _MOST_KEPT_FOR_FINISHING)
    elapsed = time.perf_counter() - began
    scored = algorithm.as_scored(problem)
    hooks: list[Any] = [partial(has_settled, problem)] if options.evaluations is None else []
    if at_half_time and (options.evaluations or options.seconds):
        half = evaluations / 2 if options.evaluations else math.inf
        hooks.append(
            _HalfTime(scored, at_half_time, half, began + (options.seconds or math.inf) / 2)
        )
    result = ep.run(
        problem,
        algorithm,
        seed=options.seed,
        start=start,
        generations=generations,
        evaluations=max(evaluations - kept, 1),
        seconds=options.seconds
        and max((1 - _KEPT_FOR_FINISHING) * options.seconds - elapsed, 1e-9),
        hooks=hooks,
        **options.running,
    )
    return SearchResult.of(scored, result)


@dataclass
class _HalfTime:
    """A hook that asks `stops` once, after so many `evaluations` or at that `moment`."""

    problem: EvidenceProblem
    stops: Callable[[SearchResult], bool]
    evaluations: float
    moment: float
    has_asked: bool = False

    def __call__(self, state: ep.State) -> bool:
        is_due = state.evaluations >= self.evaluations or time.perf_counter() >= self.moment
        if self.has_asked or not is_due:
            return False
        self.has_asked = True
        return self.stops(SearchResult.of(self.problem, ep.Result(state, "hook", 0.0)))
