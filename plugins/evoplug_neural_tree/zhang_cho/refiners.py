"""Local search over a tree's weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

import evoplug as ep
from evoplug.errors import require_count, require_positive
from evoplug_neural_tree.genome.forest import Forest
from evoplug_neural_tree.genome.problem import TreeProblem
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.kernels.least_squares import Loss, Rows, fit_weights, work_of
from evoplug_neural_tree.kernels.weight_sweep import sweep

_MOST_WEIGHTS = 5000


@dataclass(frozen=True)
class WeightSweep:
    """Visit every weight once in random order, add N(0, step²), and accept by the Metropolis rule.

    Each visit counts as one evaluation.

    Rows are evaluated in blocks, and unit outputs are cached, so a change recomputes only the path
    to the root. The Metropolis threshold is drawn first, which makes it a limit on the squared
    error, and an evaluation ends once it passes that. The decisions are those of full evaluations.

    Sigmoid units are evaluated in float32 where that would round a score by less than about 0.01.
    The score that is returned always comes from float64.
    """

    step: float = 1.0
    genome_type: ClassVar[type] = NeuralTree
    metropolis: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_positive("step", self.step)

    def refine(
        self, individuals: Sequence[ep.Individual], problem: TreeProblem, seeds: Sequence[int]
    ) -> list[ep.Refined]:
        _require_tree_problem(self, problem)
        space = problem.representation
        blocks = problem.metropolis_blocks if self.metropolis else problem.double_blocks
        rule = (float(self.step), self.metropolis, float(problem.noise**2), space.weight_precision)
        forest = Forest([individual.genome for individual in individuals])
        streams = np.array(seeds, np.uint64)
        for first, last in forest.parts(problem.n_rows * space.max_depth):
            sweep(*forest.arrays, streams, blocks, first, last, *rule)
        forest.adopt_weights()
        visits = [size - 1 for size in forest.sizes]
        refined = list(map(ep.Refined, forest.trees, problem.score_forest(forest), visits))
        return _rescored(refined, problem)


@dataclass(frozen=True)
class HillClimb(WeightSweep):
    """Add U(-step, step) to every weight in random order, and keep it only if the score rises.

    The smallest rise counts, so it always works in float64.
    """

    metropolis: ClassVar[bool] = False


@dataclass(frozen=True)
class LevenbergMarquardt:
    """Up to `steps` damped Gauss-Newton steps on all the weights, with compiled derivatives.

    It stops once a step raises the score by less than `tolerance`.

    A tree may have up to 5,000 weights.
    """

    steps: int = 10
    tolerance: float = 0.01
    genome_type: ClassVar[type] = NeuralTree

    def __post_init__(self) -> None:
        require_count("steps", self.steps)
        require_positive("tolerance", self.tolerance)

    def refine(
        self, individuals: Sequence[ep.Individual], problem: TreeProblem, seeds: Sequence[int]
    ) -> list[ep.Refined]:
        _require_tree_problem(self, problem)
        inputs, targets, emphasis = np.split(problem.blocks, [-2, -1], axis=1)
        ages = np.zeros(problem.n_rows, np.int32)
        no_loops = np.empty((0, 3), np.int32)
        rows = Rows(
            inputs.copy(), targets.reshape(1, -1).copy(), emphasis.ravel() ** 2, ages, no_loops
        )
        return _rescored(
            [self._fitted(individual.genome, problem, rows) for individual in individuals], problem
        )

    def _fitted(self, tree: NeuralTree, problem: TreeProblem, rows: Rows) -> ep.Refined:
        free = np.arange(1, len(tree), dtype=np.int32)
        weights = tree.weights.copy()
        if len(free) > _MOST_WEIGHTS:
            raise ValueError(
                f"Levenberg-Marquardt takes trees of up to {_MOST_WEIGHTS:,} weights, but one has "
                f"{len(free):,}. Lower max_depth or max_branches."
            )
        precisions = np.full(len(free), max(problem.representation.weight_precision, 1e-9))
        _, jacobians, passes = fit_weights(
            tree.labels, tree.depths, weights, np.zeros(1, np.int32), free, precisions,
            rows, Loss(1.0, -1.0), self.steps, float(self.tolerance), math.inf,
            np.full(1, float(problem.noise)), np.empty_like(rows.targets),
            np.empty((len(tree),) * 2),
        )  # fmt: skip
        fitted = NeuralTree(tree.labels, tree.depths, weights)
        (score,) = problem.score_forest(Forest([fitted]))
        return ep.Refined(fitted, score, 1 + passes + jacobians * work_of(len(free)))


def _require_tree_problem(refiner: object, problem: object) -> None:
    if not isinstance(problem, TreeProblem):
        raise ep.CompositionError(
            f"{refiner!r} needs the data of a TreeProblem, but the problem is a "
            f"{type(problem).__name__}. Use a TreeProblem, or another refiner."
        )


def _rescored(refined: list[ep.Refined], problem: TreeProblem) -> list[ep.Refined]:
    if type(problem).score is TreeProblem.score:
        return refined
    scores = problem.score([result.genome for result in refined])  # A subclass has its own.
    return [ep.Refined(r[0], s, r[2] + 1) for r, s in zip(refined, scores, strict=True)]
