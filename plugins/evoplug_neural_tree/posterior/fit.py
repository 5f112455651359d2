"""The estimator's exact sampling: its prior, its warm start, and its summary of the draws."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import evoplug as ep
from evoplug.estimators import chosen_algorithm
from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.auto.member import Member
from evoplug_neural_tree.auto.search import SearchOptions, search
from evoplug_neural_tree.genome.priors import BranchingPrior
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.genome.units import LINEAR, MONOMIAL, Unit
from evoplug_neural_tree.kernels.labels import BIAS
from evoplug_neural_tree.kernels.mcmc import JUMPS_A_ROUND
from evoplug_neural_tree.model.committee import Ensemble, FittedTree, FrontPoint, front_of
from evoplug_neural_tree.model.draws import Draws
from evoplug_neural_tree.model.noise import Noise
from evoplug_neural_tree.model.summary import relevance
from evoplug_neural_tree.model.training_data import TrainingData
from evoplug_neural_tree.posterior.problem import NoisyPrior, NoisyTree, PosteriorProblem, TreeMcmc
from evoplug_neural_tree.posterior.recipe import tempered

# With more rows it shrinks, to take about as long.
_BUDGET = 16_000_000
_ROWS_OF_THE_BUDGET = 400
_RUNS = 4
_RUNGS = 2
_WARM_UP = 0.15
_LONGEST_WARM_UP = 400
_MOST_DRAWS = 10_000
_KEPT_DRAWS = 256
DEPTH = 2  # Deeper trees have modes between which the runs cross too rarely to agree.
_BRANCHES = 4
_SPARE_TERMS = 16
_PROBES = 20
_EVALUATIONS_OF_A_START = 1500


def sample(data: TrainingData, options: SearchOptions) -> tuple[Draws, ep.Posterior, ep.Result]:
    """The draws as a committee, in full, and the optimiser's run that they began from."""
    began = time.perf_counter()
    budget = options.evaluations or _BUDGET * min(1, _ROWS_OF_THE_BUDGET / len(data))
    problem = PosteriorProblem(data, _prior(data, options))
    chains = _RUNS * _RUNGS
    trees = problem.representation.trees
    brief = min(chains * _EVALUATIONS_OF_A_START, budget / 10)
    running = options.running | {"checkpoint": None, "progress": False}
    found = search(
        data,
        SearchOptions(
            chains, options.activations, trees.max_depth, brief, None, options.seed, running
        ),
    )
    if found.result.stopped_by == "interrupt":
        raise KeyboardInterrupt
    a_generation = chains * TreeMcmc().rounds * (JUMPS_A_ROUND + 6)
    warmup = min(math.ceil(_WARM_UP * budget / a_generation), _LONGEST_WARM_UP)
    kept = max(4, int(budget / a_generation) - warmup)
    algorithm = chosen_algorithm(options.algorithm, tempered(_RUNGS, warmup))
    thin = math.ceil(kept / _MOST_DRAWS)
    algorithm.toolbox.register("sample", _Starts([_allowed(each, trees) for each in found.members]))
    probes = data.warps.appended(data.X[np.linspace(0, len(data) - 1, _PROBES).astype(int)])
    posterior = ep.sample_posterior(
        problem,
        algorithm,
        draws=kept // thin,
        thin=thin,
        runs=_RUNS,
        statistics={"size": len, "predictions": lambda tree: tree.predict(probes)},
        seed=options.seed,
        seconds=options.seconds and max(options.seconds - (time.perf_counter() - began), 1e-9),
        warn=False,
        **options.running,
    )
    return _summary(posterior, problem), posterior, found.result


def _prior(data: TrainingData, options: SearchOptions) -> NoisyPrior:
    width = data.X.shape[1] + len(data.warps.table)
    units = LINEAR, MONOMIAL, *(Unit("sum", activation) for activation in options.activations)
    depth = options.max_depth
    terms = min(width + _SPARE_TERMS, 500)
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
    return NoisyTree(*whole.arrays(), member.hyperparameters.noise.item() ** 2)


def _summary(posterior: ep.Posterior, problem: PosteriorProblem) -> Draws:
    data = problem.data
    every = posterior.genomes
    places = np.linspace(0, len(every) - 1, min(len(every), _KEPT_DRAWS)).astype(int)
    kept: list[NoisyTree] = [every[place] for place in places]
    fitted_trees = [FittedTree.certain(NeuralTree(*tree.arrays())) for tree in kept]
    box = np.array([data.X.min(axis=0), data.X.max(axis=0)])
    ensemble = Ensemble(fitted_trees, box, np.zeros(box.shape[1]), data.warps)
    errors = [math.sqrt(problem.squared_error(tree) / problem.count) for tree in kept]
    front = front_of(list(map(FrontPoint, fitted_trees, errors)))
    criterion = [problem.count * math.log(error + 1e-300) + len(v.tree) / 2 for v, error in front]
    deviations = np.sqrt([tree.variance for tree in kept])
    coefficients = np.append(math.log(deviations.mean()), np.zeros(2 + 2 * box.shape[1]))
    some = replace(ensemble, fitted_trees=fitted_trees[:: max(1, len(fitted_trees) // 32)])
    return Draws(
        ensemble, Noise(coefficients, 12.0, 1.0), front, int(np.argmin(criterion)), [],
        relevance(some, data.X), 1.0,
        deviations, posterior.distribution("size"), _inclusion(every, data), posterior.diagnostics,
    )  # fmt: skip


def _inclusion(trees: Sequence[NeuralTree], data: TrainingData) -> Floats:
    sources = np.array([*range(data.X.shape[1]), *data.warps.sources])
    read = np.zeros((len(trees), data.X.shape[1]))
    for row, tree in zip(read, trees, strict=True):
        row[sources[tree.labels[tree.labels > BIAS]]] = 1
    return np.asarray(read.mean(axis=0))
