"""The default learner's search: its budget, and its run on the engine."""

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import evoplug as ep
from evoplug_neural_tree.learner.bags import Data
from evoplug_neural_tree.learner.member import Member
from evoplug_neural_tree.learner.problem import EvidenceProblem
from evoplug_neural_tree.recipes import evidence_search
from evoplug_neural_tree.tree import NeuralTree

_MEMBERS, _MEMBERS_IN_FREE_RUN = 16, 12  # Fewer simulate faster, and did so as accurately.
_LEAST_FOR_A_MEMBER = 1000  # Evaluations.
_KEPT_FOR_FINISHING = 0.1
_GAIN_WORTH_HAVING = 0.003  # Log evidence for each observation, which is worth 0.3% of the error.


@dataclass(frozen=True)
class Plan:
    """The user's settings for one search. `running` is passed on to `ep.run`."""

    members: int | None
    activations: Sequence[str]
    max_depth: int
    evaluations: float | None
    seconds: float | None
    seed: int
    running: dict[str, Any]


@dataclass(frozen=True)
class Found:
    problem: EvidenceProblem
    members: list[Member]
    result: ep.Result


def default_budget(data: Data) -> tuple[int, int]:
    """Evaluations and generations, whichever end first."""
    rows, inputs = data.X.shape
    evaluations = (50_000 + 100 * min(rows, 1000)) * (1 + min(inputs, 20) / 20)
    generations = min(20 + rows // 2, 400)
    return int(evaluations), generations


def has_settled(problem: EvidenceProblem, state: ep.State) -> bool:
    """Whether the latter half of the run gained next to nothing, for most members and the best."""
    if state.generation < (30 + 2 * problem.n_inputs) * problem.n_outputs:
        return False
    rows, members = list(state.history), [each.genome for each in state.population]
    now, then = rows[-1], rows[len(rows) // 2]
    share = statistics.median(member.belief.share for member in members)
    observations = share * float(problem.bag_rows(members[0].bag).weights.sum())
    least = max(1.5, _GAIN_WORTH_HAVING * observations)
    return now.median - then.median < least and now.max - then.max < least + 5


def search(data: Data, plan: Plan, earlier: Sequence[tuple[NeuralTree, int]] = ()) -> Found:
    """Grow the members from lines, or on from `earlier` trees with their bags."""
    began, evaluations, generations = time.perf_counter(), plan.evaluations, None
    if evaluations is None:
        evaluations, generations = default_budget(data)
    outputs = data.Y.shape[1]
    evaluations, generations = outputs * evaluations, generations and outputs * generations
    problem = EvidenceProblem(data, plan.max_depth)
    members = plan.members or (_MEMBERS_IN_FREE_RUN if len(data.loops) else _MEMBERS)
    size = len(earlier) or min(members, math.ceil(evaluations / _LEAST_FOR_A_MEMBER))
    algorithm, start = evidence_search(size, plan.activations), None
    if earlier:
        grown = (problem.member_from(tree, bag) for tree, bag in earlier)
        start = next(ep.iterate(problem, algorithm, seed=plan.seed))
        start = replace(start, population=tuple(ep.Individual(each, 0.0) for each in grown))
    kept = min(_KEPT_FOR_FINISHING * evaluations, 3000)
    elapsed = time.perf_counter() - began
    result = ep.run(
        problem,
        algorithm,
        seed=plan.seed,
        start=start,
        generations=generations,
        evaluations=max(evaluations - kept, 1),
        seconds=plan.seconds and max((1 - _KEPT_FOR_FINISHING) * plan.seconds - elapsed, 1e-9),
        hooks=[partial(has_settled, problem)] if plan.evaluations is None else [],
        **plan.running,
    )
    population = [individual.genome for individual in result.state.population]
    return Found(problem, population, result)
