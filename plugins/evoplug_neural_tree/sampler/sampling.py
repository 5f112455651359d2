"""The estimator's exact sampling: its prior, its warm start, and its summary of the draws."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import evoplug as ep
from evoplug_neural_tree.committee import FrontPoint, Panel, Voter, front_of
from evoplug_neural_tree.learner.bags import Data
from evoplug_neural_tree.learner.member import Member
from evoplug_neural_tree.learner.search import Plan, search
from evoplug_neural_tree.noise import Noise
from evoplug_neural_tree.priors import BranchingPrior
from evoplug_neural_tree.recipes import tempered
from evoplug_neural_tree.sampler.draws import Draws
from evoplug_neural_tree.sampler.model import NoisyPrior, NoisyTree, PosteriorProblem, Wander
from evoplug_neural_tree.summary import relevance
from evoplug_neural_tree.tree import Floats, NeuralTree
from evoplug_neural_tree.units import BIAS, LINEAR, MONOMIAL, Unit
from evoplug_neural_tree.wandering import JUMPS_A_ROUND

_BUDGET, _ROWS_OF_THE_BUDGET = 16_000_000, 400  # With more rows it shrinks, to take about as long.
_RUNS, _RUNGS = 4, 2
_WARM_UP, _LONGEST_WARM_UP = 0.15, 400
_MOST_DRAWS, _KEPT_DRAWS = 10_000, 256
DEPTH = 2  # Deeper trees have modes between which the runs cross too rarely to agree.
_BRANCHES, _SPARE_TERMS = 4, 16
_PROBES = 20
_EVALUATIONS_OF_A_START = 1500


def sample(data: Data, plan: Plan) -> tuple[Draws, ep.Posterior, ep.Result]:
    """The draws as a committee, in full, and the optimiser's run that they began from."""
    began = time.perf_counter()
    budget = plan.evaluations or _BUDGET * min(1, _ROWS_OF_THE_BUDGET / len(data))
    problem = PosteriorProblem(data, _prior(data, plan))
    chains, trees = _RUNS * _RUNGS, problem.representation.trees
    brief = min(chains * _EVALUATIONS_OF_A_START, budget / 10)
    running = plan.running | {"checkpoint": None, "progress": False}
    found = search(
        data, Plan(chains, plan.activations, trees.max_depth, brief, None, plan.seed, running)
    )
    if found.result.stopped_by == "interrupt":
        raise KeyboardInterrupt
    a_generation = chains * Wander().rounds * (JUMPS_A_ROUND + 6)
    warmup = min(math.ceil(_WARM_UP * budget / a_generation), _LONGEST_WARM_UP)
    kept = max(4, int(budget / a_generation) - warmup)
    algorithm, thin = tempered(_RUNGS, warmup), math.ceil(kept / _MOST_DRAWS)
    algorithm.toolbox.register("sample", _Starts([_allowed(each, trees) for each in found.members]))
    probes = data.warps.appended(data.X[np.linspace(0, len(data) - 1, _PROBES).astype(int)])
    posterior = ep.sample_posterior(
        problem,
        algorithm,
        draws=kept // thin,
        thin=thin,
        runs=_RUNS,
        statistics={"size": len, "predictions": lambda tree: tree.predict(probes)},
        seed=plan.seed,
        seconds=plan.seconds and max(plan.seconds - (time.perf_counter() - began), 1e-9),
        warn=False,
        **plan.running,
    )
    return _summary(posterior, problem), posterior, found.result


def _prior(data: Data, plan: Plan) -> NoisyPrior:
    width = data.X.shape[1] + len(data.warps.table)
    units = LINEAR, MONOMIAL, *(Unit("sum", activation) for activation in plan.activations)
    depth, terms = plan.max_depth, min(width + _SPARE_TERMS, 500)
    return NoisyPrior(
        BranchingPrior(width, _BRANCHES, 1, depth, units, decay=0.4, linear_root=terms)
    )


@dataclass(frozen=True)
class _Starts:
    trees: Sequence[NoisyTree]

    def __call__(self, problem: Any, rng: np.random.Generator) -> NoisyTree:
        return self.trees[int(rng.integers(len(self.trees)))]


def _allowed(member: Member, prior: BranchingPrior) -> NoisyTree:
    """The member's tree, with each unit cut down to as many of its strongest children as may be."""
    tree = member.tree

    def cut(node: int) -> "int | NeuralTree":
        if (label := tree.labels.item(node)) > BIAS:
            return int(label)
        strongest = sorted(tree.children(node), key=lambda child: -abs(tree.weights[child]))
        kept = strongest[: prior.rules.arities[tree.depths[node]]]
        children = ((tree.weights.item(child), cut(child)) for child in kept)
        return NeuralTree.build(Unit.of_label(label), tree.weights.item(node + 1), *children)

    whole = cut(0)
    assert isinstance(whole, NeuralTree)
    return NoisyTree(*whole.arrays(), member.belief.noise.item() ** 2)


def _summary(posterior: ep.Posterior, problem: PosteriorProblem) -> Draws:
    data, every = problem.data, posterior.genomes
    places = np.linspace(0, len(every) - 1, min(len(every), _KEPT_DRAWS)).astype(int)
    kept: list[NoisyTree] = [every[place] for place in places]
    voters = [Voter.certain(NeuralTree(*tree.arrays())) for tree in kept]
    box = np.array([data.X.min(axis=0), data.X.max(axis=0)])
    panel = Panel(voters, box, np.zeros(box.shape[1]), data.warps)
    errors = [math.sqrt(problem.squared_error(tree) / problem.count) for tree in kept]
    front = front_of(list(map(FrontPoint, voters, errors)))
    criterion = [problem.count * math.log(error + 1e-300) + len(v.tree) / 2 for v, error in front]
    deviations = np.sqrt([tree.variance for tree in kept])
    coefficients = np.append(math.log(deviations.mean()), np.zeros(2 + 2 * box.shape[1]))
    some = replace(panel, voters=voters[:: max(1, len(voters) // 32)])
    return Draws(
        panel, Noise(coefficients, 12.0, 1.0), front, int(np.argmin(criterion)), [],
        relevance(some, data.X), 1.0,
        deviations, posterior.distribution("size"), _inclusion(every, data), posterior.diagnostics,
    )  # fmt: skip


def _inclusion(trees: Sequence[NeuralTree], data: Data) -> Floats:
    sources = np.array([*range(data.X.shape[1]), *data.warps.sources])
    read = np.zeros((len(trees), data.X.shape[1]))
    for row, tree in zip(read, trees, strict=True):
        row[sources[tree.labels[tree.labels > BIAS]]] = 1
    return np.asarray(read.mean(axis=0))
