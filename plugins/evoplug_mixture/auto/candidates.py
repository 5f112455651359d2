"""Mixtures of every size, type and smoothing, each scored on rows that it was not fitted to."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import evoplug as ep
from evoplug.numerics.arrays import Floats
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.genome.rows import Rows, unobserved
from evoplug_mixture.model.folds import assign_folds
from evoplug_mixture.model.smoothing import Smoothing
from evoplug_mixture.model.table import Table
from evoplug_mixture.search import recipes
from evoplug_mixture.search.objectives import Likelihood
from evoplug_mixture.search.problem import MixtureProblem

SELECTION_ROWS = 20_000  # Bounds the time. Further rows refine the chosen mixtures.
EM_STEPS = 8  # At each size. The next size carries on from there, so EM need not converge.
_SERIES_STRETCHES = 30  # Enough for a standard error, and long enough to be nearly independent.
_WORST_SCORE = 50.0  # The log density that one row can lose, which is ten standard deviations.

Setting = tuple[list[Mixture], Smoothing]


class PathSpec(NamedTuple):
    """A path: the mixtures fitted without one fold, from `most` components down to `least`."""

    fold: int
    covariance: str
    most: int
    least: int
    seed: int


@dataclass(eq=False)
class Candidate:
    """One setting: its mixture for each fold before smoothing, and their held-out log densities.

    `of_inputs` leaves out the targets, and is 0 if there are none.
    """

    mixtures: list[Mixture]
    smoothing: Smoothing
    of_rows: Floats
    of_inputs: Floats

    @property
    def scores(self) -> Floats:
        return self.of_rows - self.of_inputs

    @property
    def size(self) -> int:
        """The folds' median number of components."""
        return sorted(map(len, self.mixtures))[(len(self.mixtures) - 1) // 2]

    @property
    def n_parameters(self) -> int:
        return sum(mixture.n_parameters for mixture in self.mixtures)


class CrossValidation:
    """Up to `SELECTION_ROWS` of a table in folds. Its last `n_targets` columns are predicted."""

    def __init__(self, table: Table, blocked: bool, rng: np.random.Generator) -> None:
        n_targets = table.n_targets
        self.table = table
        self.n_targets = n_targets
        self.blocked = blocked
        self.rng = rng
        folds = assign_folds(table, blocked, rng)
        used = np.sort(rng.permutation(len(table))[:SELECTION_ROWS])
        used = used[np.argsort(folds[used], kind="stable")]
        self.rows = Rows(table.values[used], table.weights[used])
        self.folds = folds[used]
        is_input = np.arange(len(table.scale)) < len(table.scale) - n_targets
        # Spreading rounded values over their step leaves a spike on each nothing to gain.
        reach = np.sqrt(table.floor) * ~(table.constant | (is_input & (n_targets > 0)))
        spread = self.rows.values + rng.uniform(-1, 1, self.rows.values.shape) * reach
        self.held_out = [Rows(spread[self.folds == fold]) for fold in np.unique(self.folds)]
        self.held_out_inputs = [Rows(np.where(is_input, r.values, np.nan)) for r in self.held_out]
        # Neighbours in a series err together, so a standard error counts stretches and not rows.
        ranks = table.positions[used].argsort().argsort()
        self._units = ranks * _SERIES_STRETCHES // len(used) if blocked else np.arange(len(used))
        self._shares = self.rows.weights / self.rows.weights.sum()
        # One wild row, unseen while it is held out, must not decide for all the others.
        self._least_score = -_WORST_SCORE - 2 * (n_targets or len(table.scale))

    def mean(self, scores: Floats) -> float:
        return float(np.einsum("i,i", self._shares, scores))

    def standard_error(self, scores: Floats) -> float:
        deviations = np.bincount(self._units, self._shares * (scores - self.mean(scores)))
        return float(np.linalg.norm(deviations))

    def held_out_densities(self, setting: Setting) -> tuple[Floats, Floats]:
        """A `Candidate`'s `of_rows` and `of_inputs`."""
        mixtures, choice = setting
        smoothed = [choice(mixture, self.n_targets) for mixture in mixtures]
        of_rows = _log_densities(self.held_out, smoothed)
        of_inputs = (
            _log_densities(self.held_out_inputs, smoothed) if self.n_targets else np.zeros(1)
        )
        return np.maximum(of_rows, of_inputs + self._least_score), of_inputs

    def fold_scores(self, fold: int, mixture: Mixture) -> Floats:
        """The log densities of one fold's rows, or of their targets."""
        place = np.unique(self.folds).searchsorted(fold)
        of_rows = self.held_out[place].log_density(mixture)
        of_inputs = self.held_out_inputs[place].log_density(mixture) if self.n_targets else 0.0
        return np.asarray(np.maximum(of_rows - of_inputs, self._least_score))

    def fold_mean(self, fold: int, scores: Floats) -> tuple[float, float]:
        """The mean of scores for one fold's rows, and its standard error."""
        is_inside = self.folds == fold
        shares = self._shares[is_inside] / self._shares[is_inside].sum()
        mean = float(np.einsum("i,i", shares, scores))
        deviations = np.bincount(self._units[is_inside], shares * (scores - mean))
        return mean, float(np.linalg.norm(deviations))

    def fold_score(self, fold: int, mixture: Mixture) -> float:
        return self.fold_mean(fold, self.fold_scores(fold, mixture))[0]

    def fit_path(self, spec: PathSpec) -> list[Mixture]:
        fold, covariance, most, least, seed = spec
        problem = problem_of(
            self.table,
            self.rows.take(self.folds != fold),
            covariance=covariance,
            max_components=most,
            first_sizes=(most, most),
            spread_out=True,
        )
        states = ep.iterate(problem, recipes.merge_path(EM_STEPS, least), seed=seed)
        next(states)  # The first state has had no EM.
        path = [next(states).population[0].genome]
        while len(path[-1]) > least:
            path.append(next(states).population[0].genome)
        return path


def problem_of(table: Table, rows: Rows, **space: Any) -> MixtureProblem:
    """The problem of fitting some of a table's rows."""
    values = rows.values
    if len(unseen := unobserved(values)):  # A sparse column's only values were held out.
        values = values.copy()
        values[:, unseen] = 0.0
    return MixtureProblem(
        values,
        Likelihood(),
        sample_weight=rows.weights,
        floor=table.floor,
        n_targets=table.n_targets,
        **space,
    )


def covariance_type(mixture: Mixture) -> str:
    return "diag" if mixture.is_diagonal else "full"


def _log_densities(folds: list[Rows], mixtures: list[Mixture]) -> Floats:
    return np.concatenate(list(map(Rows.log_density, folds, mixtures)))
