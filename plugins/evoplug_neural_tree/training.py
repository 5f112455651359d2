"""Runs the method that an estimator's settings name, on each target."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import evoplug as ep
from evoplug_neural_tree.auto.finishing import finish
from evoplug_neural_tree.auto.member import joined
from evoplug_neural_tree.auto.recipe import ACTIVATIONS
from evoplug_neural_tree.auto.search import SearchOptions, SearchResult
from evoplug_neural_tree.auto.tails import is_wild, search_tails
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.model.committee import Committee
from evoplug_neural_tree.posterior.fit import POSTERIOR_DEPTH, sample_trees
from evoplug_neural_tree.preparation import Examples, Units, in_unit_range, standardised
from evoplug_neural_tree.zhang_cho.fit import PAPER_METHODS, evolve

_DEPTH = 7


@dataclass
class Trained:
    """A committee for each target. `logbook` and `generations` are the first target's.

    `wild_rows` are the positions of the rows that the noise's tail took.
    """

    units: Units
    wild_rows: list[int] = field(default_factory=list)
    committees: list[Committee] = field(default_factory=list)
    posteriors: list[ep.Posterior] = field(default_factory=list)
    stopped_by: list[str] = field(default_factory=list)
    evaluations: int = 0
    generations: int = 0
    logbook: Any = None

    def add(self, committees: list[Committee], result: ep.Result, extra: int = 0) -> None:
        if not self.committees:
            self.logbook = result.logbook
            self.generations = result.state.generation
        self.committees += committees
        self.stopped_by.append(result.stopped_by)
        self.evaluations += result.state.evaluations + extra


def train(
    examples: Examples, settings: Mapping[str, Any], seed: int, earlier: Trained | None = None
) -> Trained:
    """Targets are searched one by one, sharing `max_time`, unless they feed each other."""
    method = settings["method"]
    if method in PAPER_METHODS:
        prepared = in_unit_range(examples)
    else:
        prepared = standardised(examples, earlier.units if earlier else None)
    data = prepared.data
    trained = Trained(prepared.units)
    targets = list(range(data.Y.shape[1]))
    groups = [targets] if len(data.loops) else [[target] for target in targets]
    for number, group in enumerate(groups):
        part = replace(data, Y=data.Y[:, group])
        floor = prepared.floors[group[0]]
        zero = floor.zero if floor else None
        options = _options(settings, seed, number, len(groups))
        if "interrupt" in trained.stopped_by:
            options = replace(options, seconds=1e-9, running=options.running | {"checkpoint": None})
        if method in PAPER_METHODS:
            trained.add(*evolve(part, settings, options))
            continue
        if method == "posterior":
            draws, posterior, choice = sample_trees(part, options, zero)
            trained.add([draws], choice.searched.result, choice.spent + posterior.state.evaluations)
            trained.posteriors.append(posterior)
            trained.stopped_by.append(posterior.stopped_by)
        else:
            starts = _members([earlier.committees[target] for target in group]) if earlier else []
            deadline = time.perf_counter() + (options.seconds or math.inf)
            choice = search_tails(part, options, zero, starts)
            # Steps have no part in a free run.
            if examples.feedback is not None or not _is_unrestricted(choice.searched, options):
                deadline = -math.inf
            committees, spent = finish(choice.searched, options, choice.link, deadline)
            trained.add(committees, choice.searched.result, choice.spent + spent)
        trained.wild_rows += prepared.positions[is_wild(choice.searched)].tolist()
    pairs = zip(trained.committees, prepared.floors, strict=True)
    trained.committees = [replace(committee, floor=floor) for committee, floor in pairs]
    if examples.feedback is not None and len(examples.feedback.loops):
        trained.committees = list(map(_undamped, trained.committees))
    return trained


def _is_unrestricted(searched: SearchResult, options: SearchOptions) -> bool:
    """Whether neither the user nor the noise has called for trees alone, or for simple ones."""
    return (
        tuple(options.activations) == ACTIVATIONS
        and searched.problem.max_depth >= _DEPTH
        and len(searched.members) > 1
        and not (options.algorithm or searched.problem.has_own_score)
        and searched.result.stopped_by != "interrupt"
    )


def _undamped(committee: Committee) -> Committee:
    """Straightening a dynamic model outside its training range would change its dynamics."""
    return replace(committee, ensemble=replace(committee.ensemble, damping="none"))


def _options(settings: Mapping[str, Any], seed: int, number: int, count: int) -> SearchOptions:
    seconds = settings["max_time"]
    depth = settings["max_depth"]
    if depth is None:
        depth = POSTERIOR_DEPTH if settings["method"] == "posterior" else _DEPTH
    running = {
        "n_jobs": settings["n_jobs"],
        "progress": bool(settings["progress"]),
        "checkpoint": settings["checkpoint"],
    }
    options = SearchOptions(
        settings["n_members"], settings["activations"], depth,
        settings["max_evaluations"], seconds and seconds / count, seed, running,
        settings["algorithm"],
    )  # fmt: skip
    return options.with_checkpoint(f".{number + 1}") if number else options


def _members(committees: list[Committee]) -> list[tuple[NeuralTree, int]]:
    """Each member's trees for all these targets as one, and its bag."""
    return [
        (joined([committee.ensemble.fitted_trees[place].tree for committee in committees]), bag)
        for place, bag in enumerate(committees[0].bags)
    ]
