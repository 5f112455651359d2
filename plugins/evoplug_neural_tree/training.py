"""Runs the method that an estimator's settings name, on each target.

Trees are compared by their evidence, with the weights integrated out by Laplace's approximation.

1. **Preparing.** Columns are standardised. An input with a skewness above 0.5 also gets a copy,
   through `asinh`, that is not skewed.
2. **Growing.** There are 16 members, or 12 to fit a free run, and 8 for one of 5,000 rows or more;
   fewer if the budget is under 1,000 for each. Each starts as a linear model, and learns from its
   own 88% of the rows (in blocks for a series, and at most 6,000). Operators add or remove branches
   without changing what the tree has learnt. Levenberg-Marquardt refits the weights, and the
   Metropolis rule on the evidence keeps or rejects the change. The noise and the weights' priors
   are estimated along the way. Growth ends sooner if the members agree.
3. **Finishing.** Members are refitted on all rows, up to 200,000. The front comes from pruning the
   best two members and the linear model. The best tree has the highest log evidence, less 0.5 for
   each node. From 300 rows, decision trees are boosted on what the members leave, and kept if they
   clearly lower the held-out error, by 2% or more. A `max_depth` under 7, or `activations` or an
   `algorithm` of your own, does without them.
4. **Predicting.** The highest and the lowest quarter of the members' predictions are dropped, and
   the rest averaged. Outside the training range the prediction carries on along the model's average
   slope, and bends away from that only as far as most members agree. Inside `Narx` it is not
   straightened, since that would change the dynamics.
5. **Intervals** come from Student's t. Its scale joins the members' scatter, the uncertainty of
   their weights, and a noise that may vary with the inputs. That noise is fitted to the members'
   errors on rows that they never saw. If those are skewed or come in groups, the t is bent to
   follow their quantiles.

If no training target is negative, intervals end at zero or above. The exception is a row at which
the model itself puts the target below zero, with a probability of 99.9%, or of 90% outside the
training range. A noisy target with zeros, such as a count, has no such exception.

In a series, rows with correlated errors count as fewer observations. They count as at least 120 if
a polynomial fit shows curvature, so that a young tree can still grow, and otherwise as at least 20.
"""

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
