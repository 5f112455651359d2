"""Regression by a committee of trees, as a problem for the engine."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

import evoplug as ep
from evoplug.errors import require_count
from evoplug.narx import has_curvature
from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.auto.adopting import follow_targets, on_columns
from evoplug_neural_tree.auto.branch_selection import log_prior
from evoplug_neural_tree.auto.fitting import NEGLIGIBLE, Fit, fit, residuals_of
from evoplug_neural_tree.auto.member import Draft, Hyperparameters, Member, joined
from evoplug_neural_tree.auto.stability import StressTest
from evoplug_neural_tree.genome.problem import check_data
from evoplug_neural_tree.genome.space import MAX_DEPTH
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.genome.units import LINEAR, MONOMIAL, Unit
from evoplug_neural_tree.kernels.least_squares import Rows, work_of
from evoplug_neural_tree.kernels.node_info import DIRECT, OUTER, ROLES, TERM
from evoplug_neural_tree.model.training_data import NO_LOOPS, TrainingData

MAX_INPUTS = 1000
_ROWS_OF_THE_LINE = 20_000
_INPUTS_TRIED_IN_PAIRS = 20  # Up to so many, random offers soon meet every pair.
_PROMISING_PAIRS = 12
_FEEDBACK_GAINS = (1.0, 0.99, 0.9, 0.5, NEGLIGIBLE)
_NOISE_OF_A_RUNAWAY = 1.5  # Predicting the mean would leave 1.
_STEPS_OF_A_START = 30
_STEPS_OF_THE_LINE = 12
_REVISIONS_OF_A_START = 3  # Its hyperparameters begin far from their fixed point.
# The fewest independent observations that a series counts as.
_FEWEST_IF_STRAIGHT = 20
_FEWEST_IF_CURVED = 120


@dataclass(frozen=True, eq=False)
class EvidenceProblem:
    """Each individual is a `Member`, whose score is the log evidence that it has gained.

    It is its own representation, as the first members are fitted lines. A subclass may override
    `score`, which then decides both the structure and the weights.

    `of` builds its `data`, and trees go no deeper than `max_depth`. The log prior is -0.1 a node,
    +1 for each input with a linear term, and -log(inputs) for each input that acts in any other
    way. A pass with derivatives of P weights counts as 2 + P²/500 evaluations.

    Under a score of your own, weights start from least squares, and take up to three line searches
    along its gradient, found by finite differences. That costs about six evaluations a weight. A
    penalty on size alone, added to this class's score, costs three in all.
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

    def score(self, genomes: Sequence[Member]) -> list[float]:
        if any(isinstance(genome, Draft) for genome in genomes):
            raise ep.CompositionError(
                "A grow.* operator's child has no score until its weights are fitted. Give its "
                "step the refiner 'grow.fit', and leave refine_first on."
            )
        return [genome.score for genome in genomes]

    def with_score(self, function: Callable[[Sequence[Member]], Any]) -> Self:
        changed = copy.copy(self)
        vars(changed)["score"] = function
        return changed

    @property
    def has_own_score(self) -> bool:
        """Whether a subclass or `with_score` has put another score in place of the evidence."""
        return getattr(self.score, "__func__", None) is not EvidenceProblem.score

    def residuals(self, member: Member) -> Floats:
        """Targets less predictions on the member's own rows, as outputs x rows, for a loss."""
        rows = self.bag_rows(member.bag)
        return residuals_of(member.tree, rows)[:, rows.weights[: len(rows.ages)] > 0]

    def adopt(self, genomes: Sequence[Member]) -> list[Member]:
        """Members of an earlier release's checkpoint, fitted anew to the rows as they are now."""
        if not follow_targets([member.tree for member in genomes], self.data):
            misses = [np.median(np.abs(self.residuals(member))) for member in genomes]
            noise = [member.hyperparameters.noise.mean() for member in genomes]
            if not np.median(np.divide(misses, noise)) < 1:  # On their own rows, 0.67 or less.
                raise ValueError("These members were fitted to other data.")
        return [
            replace(self.member_from(member.tree, member.bag), score=member.score)
            for member in genomes
        ]

    def log_prior(self, genome: Member) -> float:
        return log_prior(genome.tree, genome.node_info, self.n_inputs)

    def sample(self, rng: np.random.Generator) -> Member:
        """A line over the inputs, or for every other member over their warps."""
        tree = self.line.tree
        bag = int(rng.integers(2**62))
        if bag % 2:
            labels = [
                self.even_columns[label] if label >= 0 else label for label in tree.labels.tolist()
            ]
            tree = NeuralTree(labels, tree.depths, tree.weights)
        return self.member_from(tree, bag)

    def sample_grown(self, rng: np.random.Generator) -> Member:
        """A member with a unit and a product, on which every operator has something to do."""
        if self.max_depth < 2:
            return self.sample(rng)
        first, second = rng.integers(self.n_inputs, size=2).tolist()
        unit = NeuralTree.build(Unit("sum", "tanh"), rng.normal(), (1.0, first))
        product = NeuralTree.build(MONOMIAL, 1.0, (1.0, first), (1.0, second))
        tree = NeuralTree.build(LINEAR, 0.0, (NEGLIGIBLE, unit), (NEGLIGIBLE, product))
        return self.member_from(joined([tree] * self.n_outputs), int(rng.integers(2**62)))

    @property
    def work_of_a_start(self) -> int:
        """The evaluations that a first member may take. Many outputs and lags make it large."""
        return _STEPS_OF_A_START * self.n_outputs * work_of(self.n_outputs * (self.n_inputs + 1))

    def member_from(self, tree: NeuralTree, bag: int) -> Member:
        """`tree` fitted to a bag. If its free run is unstable, its feedback is weakened first."""
        rows = self.bag_rows(bag)
        hyperparameters = self.line.hyperparameters._replace(noise=np.ones(self.n_outputs))
        is_fed = np.isin(tree.labels, rows.loops[:, 0])
        for gain in _FEEDBACK_GAINS:
            weakened = NeuralTree(
                tree.labels, tree.depths, np.where(is_fed, gain, 1) * tree.weights
            )
            fitted = fit(weakened, rows, hyperparameters, _STEPS_OF_A_START)
            if (
                fitted.evidence > -math.inf
                and fitted.hyperparameters.noise.max() < _NOISE_OF_A_RUNAWAY
            ):
                break
        for _ in range(_REVISIONS_OF_A_START):
            fitted = self.revised(fitted, rows)
        return self.member(fitted, bag, 0.0)

    def member(self, fitted: Fit, bag: int, score: float) -> Member:
        evidence = fitted.evidence + log_prior(fitted.tree, fitted.node_info, self.n_inputs)
        return Member(fitted.tree, bag, fitted.hyperparameters, evidence, score)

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
                fit(
                    tree,
                    rows,
                    Hyperparameters(np.ones(self.n_outputs), precisions, 1.0, 0.0),
                    _STEPS_OF_THE_LINE,
                )
            )
        fitted = max(fits, key=lambda trial: trial.evidence)
        weights = np.where(
            fitted.tree.weights, fitted.tree.weights, NEGLIGIBLE * (fitted.tree.depths > 0)
        )
        fitted.tree = NeuralTree(fitted.tree.labels, fitted.tree.depths, weights)
        return fitted

    @cached_property
    def promising_pairs(self) -> list[tuple[int, int]]:
        """Inputs whose product the line's residual follows, where chance would not try them all."""
        if self.n_inputs <= _INPUTS_TRIED_IN_PAIRS:
            return []
        chosen = self.data.sample(0, _ROWS_OF_THE_LINE)
        X = self.data.X[chosen].clip(-3, 3)
        residuals = self.line.residuals[:, : len(X)] * self.data.weights[chosen]
        strengths = np.triu(np.max([np.abs((X.T * misses) @ X) for misses in residuals], axis=0))
        return [
            divmod(place, self.n_inputs)
            for place in strengths.argsort(None)[-_PROMISING_PAIRS:].tolist()
        ]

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

    def revised(self, fitted: Fit, rows: Rows) -> Fit:
        """The fit under hyperparameters that are estimated anew. Correlated rows count for less."""
        share = fitted.hyperparameters.row_fraction
        if self.data.feedback is not None:
            least = self._fewest_observations / rows.weights.sum()
            estimate = max(least, 1 / _correlation_time(fitted.residuals, rows.weights))
            share = math.sqrt(share * min(estimate, 1.0))
        return fitted.revised(self._usual_variances, share)

    def is_stable(self, tree: NeuralTree) -> bool:
        return not len(self.data.loops) or self._stress_test.is_passed_by(tree)

    @cached_property
    def _stress_test(self) -> StressTest:
        return StressTest(self.data, self.line.tree)

    def encode(self, genome: Member) -> dict[str, NDArray[Any]]:
        tree = genome.tree
        noise, precisions, *rest = genome.hyperparameters
        figures = np.array([*rest, genome.evidence, genome.score])
        arrays = tree.labels, tree.depths, tree.weights, np.array([genome.bag])
        return dict(zip(_ARRAYS, (*arrays, noise, precisions, figures), strict=True))

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> Member:
        *parts, bag, noise, precisions, figures = (np.array(arrays[name]) for name in _ARRAYS)
        tree = on_columns(NeuralTree(*parts), self.data)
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
