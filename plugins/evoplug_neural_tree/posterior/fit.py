"""The estimator's exact sampling: its prior, its warm start, and its summary of the draws.

Predictions are the mean of 256 draws. Each draw predicts a normal distribution, and intervals and
densities are those of their mixture. Rows count as independent. Each of `posteriors_` has the
statistics `size`, and `predictions` at 20 training rows.

- **The prior** is a `BranchingPrior`. The root is a plain sum, with up to 16 more children than
  there are columns. Other units are of the default's types, with up to four children. Weights are
  N(0, 1), and the variance is inverse gamma (1, 1e-4), in standardised units.
- **The depth** is 2 by default. Deeper trees have modes that a chain rarely leaves, so at 3 the
  runs disagree on sunspots.
- **Four runs**, each of two temperatures, start from a short search by the default learner.
- **The budget** is 16,000,000 evaluations, less in proportion above 400 rows. Warm-up takes 15%,
  and at most 400 generations.

The short search also chooses how to treat heavy tails. The sampler then works on the logarithm, or
with each row's weight under Student's t held fixed. In those cases, or if the errors are skewed or
a positive target comes near zero, intervals and densities are formed as for the default, from the
training errors.

If a checkpoint of release 0.1 prepared the rows otherwise, its chains carry on in a new file that
ends in `.resampled`, without its draws.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import evoplug as ep
from evoplug.estimators import chosen_algorithm
from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.auto.adopting import follow_targets, on_columns
from evoplug_neural_tree.auto.member import Member
from evoplug_neural_tree.auto.search import SearchOptions
from evoplug_neural_tree.auto.tails import Choice, mean_offset, pulls, search_tails
from evoplug_neural_tree.genome.priors import BranchingPrior
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.genome.units import LINEAR, MONOMIAL, Unit
from evoplug_neural_tree.kernels.labels import BIAS
from evoplug_neural_tree.kernels.mcmc import JUMPS_A_ROUND
from evoplug_neural_tree.model.committee import Ensemble, FittedTree, FrontPoint, front_of
from evoplug_neural_tree.model.draws import Draws
from evoplug_neural_tree.model.links import IDENTITY, Link
from evoplug_neural_tree.model.noise import Noise
from evoplug_neural_tree.model.summary import ROWS_EXAMINED, relevance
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
POSTERIOR_DEPTH = 2  # Deeper trees have modes that the runs cross too rarely to agree.
_BRANCHES = 4
_SPARE_TERMS = 16
_PROBES = 20
_EVALUATIONS_OF_A_START = 1500
_OTHER_WORK_A_ROUND = 6  # Evaluations besides the jumps: the root's draw and a Langevin step.
_DRAWS_SHUFFLED = 32  # For the inputs' relevance.
_NEAR_ZERO = 3.0  # Deviations, within which a normal would reach below a positive target's zero.
_CARRIED_ON_SUFFIX = ".resampled"


def sample_trees(
    data: TrainingData, options: SearchOptions, zero: float | None
) -> tuple[Draws, ep.Posterior, Choice]:
    """The draws as a committee, in full, and the optimiser's run that they began from.

    That run also chooses the link, and under heavy tails each row's weight: see `search_tails`.
    """
    began = time.perf_counter()
    budget = options.evaluations or _BUDGET * min(1, _ROWS_OF_THE_BUDGET / len(data))
    problem = PosteriorProblem(data, _prior(data, options))
    chains = _RUNS * _RUNGS
    trees = problem.representation.trees
    brief = min(chains * _EVALUATIONS_OF_A_START, budget / 10)
    running = options.running | {"checkpoint": None, "progress": False}
    choice = search_tails(
        data,
        SearchOptions(
            chains, options.activations, trees.max_depth, brief, None, options.seed, running
        ),
        zero,
    )
    searched = choice.searched
    if searched.result.stopped_by == "interrupt":
        raise KeyboardInterrupt
    chosen = searched.problem.data
    weighted = replace(chosen, weights=chosen.weights * pulls(searched), freedom=math.inf)
    problem = replace(problem, data=weighted)
    starts = [_allowed(member, trees) for member in searched.members]
    seconds = options.seconds and max(options.seconds - (time.perf_counter() - began), 1e-9)
    options = replace(options, evaluations=budget, seconds=seconds)
    try:
        posterior = _sampled(problem, options, starts)
    except ep.CheckpointError as error:
        if not (starts := _earlier_chains(problem, options, error)):
            raise
        posterior = _sampled(problem, options.with_checkpoint(_CARRIED_ON_SUFFIX), starts)
    return _summary(posterior, chosen, choice.link, zero), posterior, choice


def _earlier_chains(
    problem: PosteriorProblem, options: SearchOptions, refusal: ep.CheckpointError
) -> list[NoisyTree]:
    """The chains in a first release's checkpoint of these rows, if it prepared them otherwise.

    Its draws are from another posterior, but its chains can go on.
    """
    if "other data" not in str(refusal):
        return []
    journal = ep.Journal(options.running["checkpoint"], {}, dict)
    if journal.version > 1:
        return []
    prior = problem.representation
    with journal.decoding():
        runs = journal.saved["state"]["islands"]
        arrays = [run["genomes"][place] for run in runs for place in run["population"]]
        chains = [on_columns(NoisyTree.from_arrays(chain), problem.data) for chain in arrays]
    width = prior.trees.n_inputs
    allowed = [chain for chain in chains if chain.labels.max() < width]
    allowed = [chain for chain in allowed if prior.log_prior(chain) > -math.inf]
    return allowed if allowed and follow_targets(allowed, problem.data) else []


def _sampled(
    problem: PosteriorProblem, options: SearchOptions, starts: list[NoisyTree]
) -> ep.Posterior:
    data = problem.data
    budget = options.evaluations or _BUDGET
    a_generation = _RUNS * _RUNGS * TreeMcmc().rounds * (JUMPS_A_ROUND + _OTHER_WORK_A_ROUND)
    warmup = min(math.ceil(_WARM_UP * budget / a_generation), _LONGEST_WARM_UP)
    kept = max(4, int(budget / a_generation) - warmup)
    algorithm = chosen_algorithm(options.algorithm, tempered(_RUNGS, warmup))
    thin = math.ceil(kept / _MOST_DRAWS)
    algorithm.toolbox.register("sample", _Starts(starts))
    probes = data.warps.appended(data.X[np.linspace(0, len(data) - 1, _PROBES).astype(int)])
    return ep.sample_posterior(
        problem,
        algorithm,
        draws=kept // thin,
        thin=thin,
        runs=_RUNS,
        statistics={"size": len, "predictions": lambda tree: tree.predict(probes)},
        seed=options.seed,
        seconds=options.seconds,
        warn=False,
        **options.running,
    )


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


def _summary(posterior: ep.Posterior, data: TrainingData, link: Link, zero: float | None) -> Draws:
    every = posterior.genomes
    places = np.linspace(0, len(every) - 1, min(len(every), _KEPT_DRAWS)).astype(int)
    kept: list[NoisyTree] = [every[place] for place in places]
    y = data.Y[:, 0]
    columns = data.warps.appended(data.X)
    points = []
    offsets = []
    for tree in kept:  # Each draw is made to give the mean, so that any can be picked.
        guesses = tree.predict(columns)
        offsets.append(offset := mean_offset(data, link, guesses, y, data.weights))
        squares = (link.invert(y) - link.invert(guesses + offset)) ** 2
        fitted_tree = FittedTree.certain(NeuralTree(*tree.arrays())).raised(offset)
        points.append(FrontPoint(fitted_tree, math.sqrt(np.average(squares, weights=data.weights))))
    fitted_trees = [point.fitted_tree for point in points]
    ensemble = Ensemble(fitted_trees, data.box, np.zeros(data.X.shape[1]), data.warps)
    front = front_of(points)
    count = data.weights.sum()
    criterion = [count * math.log(error + 1e-300) + len(fitted.tree) / 2 for fitted, error in front]
    deviations = np.sqrt([tree.variance for tree in kept])
    noise, lowest = _noise(ensemble, data, float(np.mean(offsets)))
    is_normal = link is IDENTITY and data.freedom == math.inf and not noise.is_bent
    is_normal &= zero is None or lowest - zero > _NEAR_ZERO * float(deviations.mean())
    some = replace(ensemble, fitted_trees=fitted_trees[:: max(1, len(kept) // _DRAWS_SHUFFLED)])
    return Draws(
        ensemble, noise, front, int(np.argmin(criterion)), [], relevance(some, data.X), 1.0,
        deviations, posterior.distribution("size"), _inclusion(every, data), posterior.diagnostics,
        is_normal, link=link,
    )  # fmt: skip


def _noise(ensemble: Ensemble, data: TrainingData, offset: float) -> tuple[Noise, float]:
    """Fitted to the training errors of draws that `offset` raised, and the lowest prediction."""
    examined = data.sample(0, ROWS_EXAMINED)
    X = data.X[examined]
    centres = ensemble.member_outputs(X).mean(axis=1)
    misses = data.Y[examined, 0] - centres + offset
    # These rows were fitted, so the draws' scatter is left to be added for new ones.
    noise = Noise.fit(X, centres, misses, np.zeros(len(X)), data.weights[examined], 0.0)
    return replace(noise, location=-offset), float(centres.min())


def _inclusion(trees: Sequence[NeuralTree], data: TrainingData) -> Floats:
    sources = np.array([*range(data.X.shape[1]), *data.warps.sources])
    read = np.zeros((len(trees), data.X.shape[1]))
    for row, tree in zip(read, trees, strict=True):
        row[sources[tree.labels[tree.labels > BIAS]]] = 1
    return np.asarray(read.mean(axis=0))
