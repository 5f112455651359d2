"""Regression by a committee of trees, as a problem for the engine."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evoplug.errors import require_count
from evoplug.narx import has_curvature
from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.auto.branch_selection import log_prior
from evoplug_neural_tree.auto.fitting import NEGLIGIBLE, Fit, fit, residuals_of
from evoplug_neural_tree.auto.member import Draft, Hyperparameters, Member, joined
from evoplug_neural_tree.genome.problem import check_data
from evoplug_neural_tree.genome.space import MAX_DEPTH
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.genome.units import LINEAR
from evoplug_neural_tree.kernels.evaluation import in_blocks
from evoplug_neural_tree.kernels.least_squares import Rows
from evoplug_neural_tree.kernels.node_info import DIRECT, OUTER, ROLES, TERM
from evoplug_neural_tree.model.training_data import NO_LOOPS, TrainingData

MAX_INPUTS = 1000
_ROWS_OF_THE_LINE = 20_000
_INPUTS_TRIED_IN_PAIRS = 20
_STRESS = 1.3
_ROWS_OF_THE_STRESS = 2000
_FEWEST_IF_STRAIGHT = 20
_FEWEST_IF_CURVED = 120


@dataclass(frozen=True, eq=False)
class EvidenceProblem:
    """Each individual is a `Member`, whose score is the log evidence that it has gained.

    It is its own representation, as the first members are fitted lines.
    """

    data: TrainingData
    max_depth: int = 7
    _bags: dict[int, Rows] = field(default_factory=dict, init=False, repr=False)
    prefers_threads = True

    def __post_init__(self) -> None:
        require_count("max_depth", self.max_depth, most=MAX_DEPTH)
        if self.n_inputs * self.n_outputs > MAX_INPUTS:
            raise ValueError(
                f"{self.n_inputs:,} inputs for each of {self.n_outputs} output(s) are above the "
                f"limit of {MAX_INPUTS:,} in all. Use fewer columns or lags."
            )

    @classmethod
    def of(cls, X: ArrayLike, y: ArrayLike, max_depth: int = 7) -> Self:
        """For independent rows, whose columns should have mean 0 and variance 1."""
        inputs = np.asarray(X, np.float64)
        targets = np.asarray(y, np.float64)
        check_data(inputs, targets)
        return cls(TrainingData(inputs, targets[:, None], np.ones(len(targets))), max_depth)

    @property
    def representation(self) -> Self:
        return self

    @property
    def fingerprint(self) -> tuple[TrainingData, int]:
        return self.data, self.max_depth

    @property
    def n_inputs(self) -> int:
        return int(self.data.X.shape[1])

    @property
    def n_columns(self) -> int:
        """The inputs and their warps."""
        return self.n_inputs + len(self.data.warps.table)

    @cached_property
    def even_columns(self) -> list[int]:
        """For each column, its input's warp if there is one, and otherwise that input."""
        sources = self.data.warps.sources
        warp_of = {source: self.n_inputs + place for place, source in enumerate(sources)}
        return [warp_of.get(column, column) for column in range(self.n_columns)]

    @property
    def n_outputs(self) -> int:
        return int(self.data.Y.shape[1])

    def score(self, genomes: Sequence[Member | Draft]) -> list[float]:
        return [each.score if isinstance(each, Member) else -math.inf for each in genomes]

    def log_prior(self, genome: Member) -> float:
        return log_prior(genome.tree, genome.node_info, self.n_inputs)

    def sample(self, rng: np.random.Generator) -> Member:
        """A line over the inputs, or for every other member over their warps."""
        tree = self.line.tree
        bag = int(rng.integers(2**62))
        if bag % 2:
            labels = [
                self.even_columns[each] if each >= 0 else each for each in tree.labels.tolist()
            ]
            tree = NeuralTree(labels, tree.depths, tree.weights)
        return self.member_from(tree, bag)

    def member_from(self, tree: NeuralTree, bag: int) -> Member:
        """`tree` fitted to a bag. If its free run is unstable, its feedback is weakened first."""
        rows = self.bag_rows(bag)
        hyperparameters = self.line.hyperparameters
        is_fed = np.isin(tree.labels, rows.loops[:, 0])
        for gain in (1.0, 0.99, 0.9, 0.5, NEGLIGIBLE):
            weakened = NeuralTree(
                tree.labels, tree.depths, np.where(is_fed, gain, 1) * tree.weights
            )
            found = fit(weakened, rows, hyperparameters._replace(noise=np.ones(self.n_outputs)), 30)
            if found.evidence > -math.inf and found.hyperparameters.noise.max() < 1.5:
                break
        for _ in range(3):
            found = self.revised(found, rows)
        return self.member(found, bag, 0.0)

    def member(self, found: Fit, bag: int, score: float) -> Member:
        evidence = found.evidence + log_prior(found.tree, found.node_info, self.n_inputs)
        return Member(found.tree, bag, found.hyperparameters, evidence, score)

    def bag_rows(self, bag: int) -> Rows:
        if bag not in self._bags:
            self._bags[bag] = self.data.bag_rows(bag)
        return self._bags[bag]

    @cached_property
    def line(self) -> Fit:
        """The linear model of every input, fitted one step ahead."""
        rows = self.data.rows(self.data.sample(0, _ROWS_OF_THE_LINE))._replace(loops=NO_LOOPS)
        tree = NeuralTree.build(LINEAR, 0.0, *((NEGLIGIBLE, c) for c in range(self.n_inputs)))
        tree = joined([tree] * self.n_outputs)
        fits = []
        for precision in (1.0, 1e-4, 1e-8):  # A difference of close inputs needs large weights.
            precisions = np.where(np.array(ROLES) == DIRECT, precision, 1.0)
            fits.append(
                fit(tree, rows, Hyperparameters(np.ones(self.n_outputs), precisions, 1.0, 0.0), 12)
            )
        found = max(fits, key=lambda each: each.evidence)
        weights = np.where(
            found.tree.weights, found.tree.weights, NEGLIGIBLE * (found.tree.depths > 0)
        )
        found.tree = NeuralTree(found.tree.labels, found.tree.depths, weights)
        return found

    @cached_property
    def promising_pairs(self) -> list[tuple[int, int]]:
        """Inputs whose product the line's residual follows, where chance would not try them all."""
        if self.n_inputs <= _INPUTS_TRIED_IN_PAIRS:
            return []
        chosen = self.data.sample(0, _ROWS_OF_THE_LINE)
        X = self.data.X[chosen].clip(-3, 3)
        residuals = self.line.residuals[:, : len(X)] * self.data.weights[chosen]
        strengths = np.triu(np.max([np.abs((X.T * each) @ X) for each in residuals], axis=0))
        return [divmod(place, self.n_inputs) for place in strengths.argsort(None)[-12:].tolist()]

    @cached_property
    def _usual_variances(self) -> Floats:
        """By role. What is added to the line has no more to explain than the line's residual."""
        left = max(float(self.line.hyperparameters.noise.mean()), 0.01)
        deviations = np.ones(len(ROLES))
        deviations[[OUTER, TERM]] = left, 0.4 * left
        return deviations**2

    @cached_property
    def _fewest_observations(self) -> int:
        """A young tree's residual is smooth for want of structure, which must not stop its growth.

        With no sign of structure, a smooth residual is more likely noise, which must not be fitted.
        """
        X = self.data.X
        kept = self.data.weights > 0
        is_curved = any(has_curvature(X[kept], y[kept]) for y in self.data.Y.T)
        return _FEWEST_IF_CURVED if is_curved else _FEWEST_IF_STRAIGHT

    def revised(self, found: Fit, rows: Rows) -> Fit:
        """The fit under a belief that is estimated anew. Correlated rows count for less."""
        share = found.hyperparameters.row_fraction
        if self.data.feedback is not None:
            least = self._fewest_observations / rows.weights.sum()
            estimate = max(least, 1 / _correlation_time(found.residuals, rows.weights))
            share = math.sqrt(share * min(estimate, 1.0))
        return found.revised(self._usual_variances, share)

    def is_stable(self, tree: NeuralTree) -> bool:
        """Whether its free run stays in bounds on the inputs reversed in time and enlarged."""
        if not len(self.data.loops):
            return True
        rows, bound = self._stress
        return bound == math.inf or bool(np.abs(residuals_of(tree, rows)).max() < bound)

    @cached_property
    def _stress(self) -> tuple[Rows, float]:
        chosen = np.arange(min(len(self.data), _ROWS_OF_THE_STRESS))
        rows = self.data.rows(chosen)
        blocks = in_blocks(_STRESS * self.data.X[chosen[::-1]])
        rows = rows._replace(blocks=blocks, targets=np.zeros_like(rows.targets))
        # A plant that integrates may itself drift far on these inputs, as its line then shows.
        drift = np.nan_to_num(np.abs(residuals_of(self.line.tree, rows)).max(), nan=math.inf)
        return rows, 1 + 2 * float(max(np.abs(self.data.extremes).max(), drift))

    def encode(self, genome: Member) -> dict[str, NDArray[Any]]:
        tree = genome.tree
        noise, precisions, *rest = genome.hyperparameters
        figures = np.array([*rest, genome.evidence, genome.score])
        arrays = tree.labels, tree.depths, tree.weights, np.array([genome.bag])
        return dict(zip(_ARRAYS, (*arrays, noise, precisions, figures), strict=True))

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> Member:
        *parts, bag, noise, precisions, figures = (np.array(arrays[name]) for name in _ARRAYS)
        tree = NeuralTree(*parts)
        *rest, evidence, score = figures.tolist()
        tree.predict(np.zeros((1, self.n_columns)))  # Raises if the kernels would refuse it.
        noise = noise.reshape(self.n_outputs)
        precisions = precisions.reshape(len(ROLES))
        return Member(tree, int(bag[0]), Hyperparameters(noise, precisions, *rest), evidence, score)


_ARRAYS = ("labels", "depths", "weights", "bag", "noise", "precisions", "figures")


def _correlation_time(residuals: Floats, weights: Floats) -> float:
    """The sum of the autocorrelations on both sides, up to the first that could be chance."""
    series = residuals * np.sqrt(weights)
    spectrum = np.abs(np.fft.rfft(series, 2 * series.shape[1])) ** 2
    covariances = np.fft.irfft(spectrum)[:, : series.shape[1] // 4]
    correlations = (covariances[:, 1:] / (covariances[:, :1] + 1e-300)).mean(axis=0)
    early = np.logical_and.accumulate(correlations > 2 / math.sqrt(series.shape[1]))
    return 1 + 2 * float(correlations[early].sum())
