"""Fits a tree's weights, and weighs its structure by Laplace's approximation to the evidence."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evoplug.numerics.arrays import Floats, Ints
from evoplug.numerics.linear_algebra import factorise, invert
from evoplug_neural_tree.auto.member import Hyperparameters, free_nodes, output_nodes
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.kernels.branching import node_info_of
from evoplug_neural_tree.kernels.evaluation import unit_outputs
from evoplug_neural_tree.kernels.free_run import free_run
from evoplug_neural_tree.kernels.labels import BIAS
from evoplug_neural_tree.kernels.least_squares import Loss, Rows, fit_weights, work_of
from evoplug_neural_tree.kernels.node_info import ROLE, ROLES

# A weight too small to matter, since exactly 0 marks a branch that is only offered.
NEGLIGIBLE = 1e-9
_TOLERANCE = 0.3  # Nats.
_TOLERANCE_FOR_A_ROW = 2.5e-4  # Nats, if those come to more. It is that share of the error.
_HYPERPRIOR_WEIGHTS = 2.0  # The usual variance of a role counts as so many weights.


@dataclass(eq=False)
class Fit:
    """A tree after `fit`. `gram` holds the curvature of the likelihood in the `free` weights."""

    tree: NeuralTree
    node_info: Ints
    free: Ints
    hyperparameters: Hyperparameters
    cost: float
    gram: Floats
    residuals: Floats
    evaluations: int

    @cached_property
    def precisions(self) -> Floats:
        return np.asarray(self.hyperparameters.precisions[self.node_info[ROLE, self.free]])

    @cached_property
    def _factor(self) -> tuple[Floats, float]:
        factor = np.empty_like(self.gram)
        if not self.cost < math.inf:
            return factor, math.nan
        return factor, factorise(self.gram, self.precisions, 0.0, factor)

    @cached_property
    def evidence(self) -> float:
        """The log evidence, but for a constant; ``-inf`` for a tree that diverges."""
        value = 0.5 * float(np.log(self.precisions).sum()) - self._factor[1] - self.cost
        return -math.inf if math.isnan(value) else value

    @cached_property
    def root(self) -> Floats:
        """The upper triangle R for which R R' is the free weights' covariance."""
        root = np.empty((len(self.free),) * 2)
        invert(self._factor[0], root)
        return root

    def revised(self, usual_variances: Floats, share: float) -> "Fit":
        """The same weights, with the priors' widths estimated from them, as MacKay's rule does."""
        roles = self.node_info[ROLE, self.free]
        squares = self.tree.weights[self.free] ** 2
        determined = 1 - self.precisions * np.einsum("ij,ij->i", self.root, self.root)
        counts, sums = (np.bincount(roles, part, len(ROLES)) for part in (determined, squares))
        precisions = (counts + _HYPERPRIOR_WEIGHTS) / (sums + _HYPERPRIOR_WEIGHTS * usual_variances)
        change = share / self.hyperparameters.row_fraction
        misfit = self.cost - 0.5 * float(self.precisions @ squares)
        cost = change * misfit + 0.5 * float(precisions[roles] @ squares)
        hyperparameters = self.hyperparameters._replace(
            precisions=precisions, row_fraction=share, effective_parameters=float(counts.sum())
        )
        gram = change * self.gram
        return Fit(
            self.tree, self.node_info, self.free, hyperparameters, cost, gram, self.residuals, 0
        )


def fit(
    tree: NeuralTree,
    rows: Rows,
    hyperparameters: Hyperparameters,
    steps: int,
    bar: float = -math.inf,
) -> Fit:
    """Take up to `steps` steps, or fewer once the evidence clearly will not reach `bar`.

    Among the `free` weights, those of branches that are only offered come last.
    """
    n_outputs = len(hyperparameters.noise)
    node_info = node_info_of(tree, n_outputs)
    free = free_nodes(node_info)
    if steps == 0:
        free = free[is_offer(tree, free).argsort(kind="stable")]
    weights = tree.weights.copy()
    noise = hyperparameters.noise.copy()
    precisions = hyperparameters.precisions[node_info[ROLE, free]]
    gram = np.empty((len(free) + 1,) * 2)
    residuals = np.empty(rows.targets.shape)
    loss = Loss(hyperparameters.row_fraction, hyperparameters.effective_parameters)
    tolerance = max(_TOLERANCE, _TOLERANCE_FOR_A_ROW * loss.row_fraction * len(rows.ages))
    cost, jacobians, passes = fit_weights(
        tree.labels, tree.depths, weights, output_nodes(tree, n_outputs), free, precisions,
        rows, loss, steps, tolerance,
        0.5 * float(np.log(precisions).sum()) - bar, noise, residuals, gram,
    )  # fmt: skip
    fitted = NeuralTree(tree.labels, tree.depths, weights)
    work = passes + jacobians * n_outputs * work_of(len(free))
    return Fit(
        fitted, node_info, free, hyperparameters._replace(noise=noise), cost, gram, residuals, work
    )


def is_offer(tree: NeuralTree, nodes: Ints) -> NDArray[np.bool_]:
    return np.asarray((tree.weights[nodes] == 0) & (tree.labels[nodes] != BIAS))


def residuals_of(tree: NeuralTree, rows: Rows) -> Floats:
    """Outputs x rows, at the horizon of the fit."""
    outputs = np.empty(rows.targets.shape)
    roots = output_nodes(tree, len(rows.targets))
    if len(rows.loops):
        free_run(*tree.arrays(), roots, rows.blocks.copy(), rows.ages, rows.loops, outputs)
    else:
        unit_outputs(*tree.arrays(), roots, rows.blocks, outputs)
    return rows.targets[:, : len(rows.ages)] - outputs[:, : len(rows.ages)]
