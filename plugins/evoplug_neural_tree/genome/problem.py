"""Regression with neural trees, as a problem for the engine."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

import evoplug as ep
from evoplug.errors import require_between
from evoplug.estimators import checked_weights
from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.genome.forest import Forest
from evoplug_neural_tree.genome.space import TreeSpace
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.kernels.evaluation import in_blocks
from evoplug_neural_tree.kernels.training_error import Table, measure_trees, training_blocks

MAX_CACHE_BYTES = 4 * 2**30
MOST_ROUNDING = 0.01  # Of a score, so it could move a chance of acceptance by about 1%.


class TreeProblem:
    """Scores a tree by its Gaussian log likelihood plus the representation's log prior.

    `noise` is the standard deviation of the residuals. The data is used as it is given, so with
    sigmoid units `y` must lie in [0, 1]. A row counts `sample_weight` times.

    `X` has a column for each input. A subclass may override `score`. The refiners still move the
    weights by the squared error, and that score then judges the result.
    """

    prefers_threads = True

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        representation: TreeSpace | str,
        noise: float = 0.05,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        require_between("noise", noise, 1e-100, 1e100)
        inputs = np.asarray(X, dtype=np.float64)
        targets = np.asarray(y, dtype=np.float64)
        if isinstance(representation, str):
            columns = inputs.shape[-1] if inputs.ndim else 1
            representation = ep.registry.create("representation", representation, n_inputs=columns)
        if not isinstance(representation, TreeSpace):
            raise ValueError(
                f"representation must be a name such as 'tree.prior', or an object such as "
                f"TreePrior(n_inputs=3), but is {representation!r}."
            )
        check_data(inputs, targets)
        _check_fit(inputs, targets, representation)
        self.representation = representation
        self.noise = noise
        self.n_rows = len(targets)
        weights = checked_weights(sample_weight, self.n_rows)
        self.blocks = in_blocks(np.column_stack([inputs, targets, np.sqrt(weights)]))
        self._perfect_fit = -0.5 * float(weights.sum()) * math.log(2 * math.pi * noise**2)
        self._error_scale = 0.5 / noise**2

    def squared_error(self, tree: NeuralTree) -> float:
        """The sum of the squared residuals."""
        return float(self._measured(Forest([tree]))[0, 0])

    def score(self, genomes: Sequence[NeuralTree]) -> list[float]:
        return self.score_forest(Forest(genomes))

    def score_forest(self, forest: Forest) -> list[float]:
        """The scores that this class gives, whatever `score` a subclass has."""
        errors, depths, squares = self._measured(forest).tolist()
        pairs = zip(
            errors, self.representation.log_priors(forest.trees, depths, squares), strict=True
        )
        return [self._perfect_fit - self._error_scale * error + prior for error, prior in pairs]

    def _measured(self, forest: Forest) -> Floats:
        measures = np.empty((3, len(forest.trees)))
        for first, last in forest.parts(self.n_rows):
            measure_trees(*forest.arrays, self.double_blocks, first, last, measures)
        return measures

    @cached_property
    def double_blocks(self) -> Floats:
        return training_blocks(np.concatenate(self.blocks, axis=1).T[: self.n_rows])

    @cached_property
    def metropolis_blocks(self) -> Table:
        """The data in float32 if the Metropolis rule would hardly notice, and else in float64.

        That needs bounded units. Rounding errors then add up over the rows as a random walk does.
        """
        blocks = self.double_blocks
        largest = max(1.0, float(np.abs(blocks[:, :-1]).max()))
        spread = float(np.linalg.norm(blocks[:, -1] ** 2))
        rounding = 2.0**-23 * largest * largest * spread * 2 * self._error_scale
        if rounding < MOST_ROUNDING and _all_sigmoid(self.representation):
            return blocks.astype(np.float32)
        return blocks


def check_data(inputs: Floats, targets: Floats) -> None:
    if inputs.ndim != 2 or targets.ndim != 1 or len(inputs) != len(targets):
        raise ValueError(
            f"X must be a table with one row for each value in y, but their shapes are "
            f"{inputs.shape} and {targets.shape}."
        )
    if len(targets) == 0:
        raise ValueError("X and y are empty. Give at least one row.")
    for name, values in (("X", inputs), ("y", targets)):
        if not np.isfinite(values).all():
            row = np.argwhere(~np.isfinite(values))[0, 0]
            raise ValueError(
                f"{name} holds NaN or infinity, first in row {row}. Drop or fill such rows."
            )


def _check_fit(inputs: Floats, targets: Floats, space: TreeSpace) -> None:
    if inputs.shape[1] != space.n_inputs:
        raise ValueError(
            f"X has {inputs.shape[1]} columns, but the trees have n_inputs={space.n_inputs}."
        )
    if (cache := 8 * len(targets) * (space.max_units + space.n_inputs)) > MAX_CACHE_BYTES:
        raise ValueError(
            f"Sweeping trees of up to {space.max_units:,} units over {len(targets):,} rows could "
            f"take {cache / 2**30:.1f} GiB, above the limit of {MAX_CACHE_BYTES // 2**30}. "
            f"Lower max_depth or max_branches, or use fewer rows."
        )
    low = targets.min()
    high = targets.max()
    if _all_sigmoid(space) and (low < 0 or high > 1):
        raise ValueError(
            f"Sigmoid units give values between 0 and 1, but y runs from {low:g} to {high:g}. "
            f"Scale y, or use NeuralTreeRegressor, which does."
        )


def _all_sigmoid(space: TreeSpace) -> bool:
    return all(unit.activation == "sigmoid" for unit in space.units)
