"""The default learner's search: its budget, and its run on the engine."""

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import evoplug as ep
from evoplug.errors import require_count
from evoplug.estimators import AlgorithmSetting, chosen_algorithm
from evoplug_neural_tree.auto.member import Member
from evoplug_neural_tree.auto.problem import EvidenceProblem
from evoplug_neural_tree.auto.recipe import evidence_search
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.model.training_data import TrainingData

MAX_MEMBERS = 256
_MEMBERS = 16
_MEMBERS_IN_FREE_RUN = 12  # Fewer simulate faster, and did so as accurately.
_LEAST_FOR_A_MEMBER = 1000  # Evaluations.
_KEPT_FOR_FINISHING = 0.1
_GAIN_WORTH_HAVING = 0.003  # Log evidence for each observation, which is worth 0.3% of the error.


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


@dataclass(frozen=True)
class SearchResult:
    problem: EvidenceProblem
    members: list[Member]
    result: ep.Result


def default_budget(data: TrainingData) -> tuple[int, int]:
    """Evaluations and generations, whichever end first."""
    rows, inputs = data.X.shape
    evaluations = (50_000 + 100 * min(rows, 1000)) * (1 + min(inputs, 20) / 20)
    generations = min(20 + rows // 2, 400)
    return int(evaluations), generations


def has_settled(problem: EvidenceProblem, state: ep.State) -> bool:
    """Whether the latter half of the run gained next to nothing, for most members and the best."""
    if state.generation < (30 + 2 * problem.n_inputs) * problem.n_outputs:
        return False
    rows = list(state.history)
    members = [each.genome for each in state.population]
    now = rows[-1]
    then = rows[len(rows) // 2]
    share = statistics.median(member.hyperparameters.row_fraction for member in members)
    observations = share * float(problem.bag_rows(members[0].bag).weights.sum())
    least = max(1.5, _GAIN_WORTH_HAVING * observations)
    return now.median - then.median < least and now.max - then.max < least + 5


def search(
    data: TrainingData, options: SearchOptions, earlier: Sequence[tuple[NeuralTree, int]] = ()
) -> SearchResult:
    """Grow the members from lines, or on from `earlier` trees with their bags."""
    began = time.perf_counter()
    evaluations = options.evaluations
    generations = None
    if evaluations is None:
        evaluations, generations = default_budget(data)
    outputs = data.Y.shape[1]
    evaluations = outputs * evaluations
    generations = generations and outputs * generations
    problem = EvidenceProblem(data, options.max_depth)
    members = options.members or (_MEMBERS_IN_FREE_RUN if len(data.loops) else _MEMBERS)
    size = len(earlier) or min(members, math.ceil(evaluations / _LEAST_FOR_A_MEMBER))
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
    kept = min(_KEPT_FOR_FINISHING * evaluations, 3000)
    elapsed = time.perf_counter() - began
    result = ep.run(
        problem,
        algorithm,
        seed=options.seed,
        start=start,
        generations=generations,
        evaluations=max(evaluations - kept, 1),
        seconds=options.seconds
        and max((1 - _KEPT_FOR_FINISHING) * options.seconds - elapsed, 1e-9),
        hooks=[partial(has_settled, problem)] if options.evaluations is None else [],
        **options.running,
    )
    population = [individual.genome for individual in result.state.population]
    return SearchResult(algorithm.as_scored(problem), population, result)
