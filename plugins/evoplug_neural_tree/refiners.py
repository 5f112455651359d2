"""Local search over a tree's weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import evoplug as ep
from evoplug.errors import require_positive
from evoplug_neural_tree.evaluation import NODE_ROWS_PER_CALL
from evoplug_neural_tree.problem import TreeProblem
from evoplug_neural_tree.sweep import sweep
from evoplug_neural_tree.tree import NeuralTree


@dataclass(frozen=True)
class WeightSweep:
    """Visit every weight once in random order, add N(0, step²), and accept by the Metropolis rule.

    Each visit counts as one evaluation.
    """

    step: float = 1.0
    genome_type: ClassVar[type] = NeuralTree
    metropolis: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_positive("step", self.step)

    def refine(
        self, individuals: Sequence[ep.Individual], problem: TreeProblem, seeds: Sequence[int]
    ) -> list[ep.Refined]:
        if not isinstance(problem, TreeProblem):
            raise ep.CompositionError(
                f"{self!r} needs the data of a TreeProblem, but the problem is a "
                f"{type(problem).__name__}. Use a TreeProblem, or another refiner."
            )
        space, blocks = problem.representation, problem.blocks
        rule = (float(self.step), self.metropolis, float(problem.noise**2), space.weight_precision)
        stride = max(1, NODE_ROWS_PER_CALL // (problem.n_rows * space.max_depth))
        refined = []
        for individual, seed in zip(individuals, seeds, strict=True):
            tree = individual.genome
            labels, depths, weights = tree.labels, tree.depths, tree.weights.copy()
            visits = len(weights) - 1
            for first in range(0, visits, stride):
                last = min(first + stride, visits)
                error = sweep(labels, depths, weights, blocks, seed, first, last, *rule)
            swept = NeuralTree(labels, depths, weights)
            refined.append(ep.Refined(swept, problem.score_given(swept, error), visits))
        if type(problem).score is not TreeProblem.score:  # A subclass has a score of its own.
            scores = problem.score([result.genome for result in refined])
            return [ep.Refined(r[0], s, r[2] + 1) for r, s in zip(refined, scores, strict=True)]
        return refined


@dataclass(frozen=True)
class HillClimb(WeightSweep):
    """The same sweep with steps from U(-step, step), each kept only if the score rises."""

    metropolis: ClassVar[bool] = False
