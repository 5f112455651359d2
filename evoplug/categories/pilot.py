"""A quick quadratic regression, which says what levels and gaps do to a target.

A level's mean target would mix its own effect with that of the inputs which go with it. So effects
are measured on what the other inputs leave unexplained.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from evoplug.numerics.arrays import Bools, Floats, Indices

_ROWS_FITTED = 8000
_ROUNDS = 4
_SWEEPS = 4
_PENALTIES = np.logspace(-3, 3, 13)  # In rows.
_REACH = 4.0  # Standard deviations.
_MOST_LINES = 200
_MOST_CURVED = 30
_MOST_CROSSED = 12
_ROWS_A_PRODUCT = 6
_SHRINKAGE_OF_CURVES = 0.4
_EVIDENT = 2.5  # Standard errors.
_LEAST_TRUST = 0.01
_FEWEST_GAPS = 3
_LEAST_SIGNAL = 0.01  # The variance of the levels' effects, over that of the noise.


@dataclass(frozen=True, eq=False)
class Pilot:
    """`residuals` still hold the effects of the categories with many levels.

    `trust` is each row's precision over that of a complete row. `telling` marks the columns whose
    gaps shift the target.
    """

    residuals: Floats
    trust: Floats
    telling: Bools

    @classmethod
    def fit(
        cls, X: Floats, gaps: Bools, groups: Sequence[Indices], y: Floats, weights: Floats
    ) -> Self:
        """`X` has filled features, and `gaps` the missing cells of the table's columns.

        `groups` has each row's level, for each category with many. `y` is standardised.
        """
        rows = np.flatnonzero(weights > 0)
        rows = rows[:: 1 + len(rows) // _ROWS_FITTED]
        holed = np.flatnonzero(gaps[rows].sum(axis=0) >= _FEWEST_GAPS)[:_MOST_LINES]
        basis = _Basis.fit(X[rows], y[rows])
        design = basis.of(X[rows], gaps[rows][:, holed])
        causes = np.column_stack([np.ones(len(y)), gaps[:, holed]])
        own_groups = [group[rows] for group in groups]
        variances = np.ones(len(y))
        shifts = np.zeros(len(rows))
        for _ in range(_ROUNDS):
            precisions = weights[rows] / variances[rows]
            slopes, errors, misses = _ridge(design, y[rows] - shifts, precisions)
            residuals = y[rows] - design @ slopes
            effects = level_effects(own_groups, residuals, precisions)
            earlier = shifts
            shifts = sum((e[g] for e, g in zip(effects, own_groups, strict=True)), 0 * shifts)
            parts = _variance_parts(causes[rows], misses + earlier - shifts, variances[rows])
            variances = 1 + causes[:, 1:] @ parts
        fitted = [
            basis.of(X[first:][:_ROWS_FITTED], gaps[first:][:_ROWS_FITTED, holed]) @ slopes
            for first in range(0, len(y), _ROWS_FITTED)
        ]
        telling = np.zeros(gaps.shape[1], np.bool_)
        telling[holed] = (np.abs(slopes) > _EVIDENT * errors)[1 : 1 + len(holed)]
        return cls(y - np.concatenate(fitted), np.maximum(1 / variances, _LEAST_TRUST), telling)


@dataclass(frozen=True, eq=False)
class _Basis:
    """Lines in the standardised `columns`, and curves and products in the first of them."""

    columns: Indices
    centres: Floats
    units: Floats
    curved: Indices
    n_crossed: int

    @classmethod
    def fit(cls, X: Floats, y: Floats) -> Self:
        varying = np.flatnonzero(np.ptp(X, axis=0) > 0)
        spans = np.ptp(X[:, varying], axis=0)
        centres = X[:, varying].mean(axis=0)
        units = ((X[:, varying] - centres) / spans).std(axis=0) * spans
        scores = (X[:, varying] - centres) / units
        squares = scores.clip(-_REACH, _REACH) ** 2
        strengths = np.abs(y @ scores) + np.abs(y @ (squares - squares.mean(axis=0)))
        order = np.argsort(-strengths, kind="stable")[:_MOST_LINES]
        curved = np.flatnonzero([len(np.unique(scores[:, at])) > 2 for at in order])
        n_crossed = min(len(order), _MOST_CROSSED, int((2 * len(y) / _ROWS_A_PRODUCT) ** 0.5))
        return cls(varying[order], centres[order], units[order], curved[:_MOST_CURVED], n_crossed)

    def of(self, X: Floats, gaps: Bools) -> Floats:
        lines = (X[:, self.columns] - self.centres) / self.units
        bounded = lines.clip(-_REACH, _REACH)
        bent = bounded[:, self.curved]
        first, second = np.triu_indices(self.n_crossed, 1)
        curves = [bent**2 / 2, np.abs(bent), np.abs(bent - 0.8), np.abs(bent + 0.8)]
        curves.append(bounded[:, first] * bounded[:, second])
        constants = [np.full(len(X), 100.0), 3.0 * gaps]  # Large, so that they are hardly shrunk.
        return np.column_stack([*constants, lines, _SHRINKAGE_OF_CURVES * np.hstack(curves)])


def _ridge(design: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The slopes, their standard errors, and each row's miss if it is left out of the fit."""
    roots = np.sqrt(weights / weights.mean())
    weighted = design * roots[:, None]
    spreads, axes = np.linalg.eigh(weighted.T @ weighted)
    turned = weighted @ axes
    inverses = 1 / (spreads.clip(0)[:, None] + _PENALTIES)
    candidates = inverses * ((roots * y) @ turned)[:, None]
    leverages = np.minimum(turned**2 @ inverses, 0.99)
    misses = ((roots * y)[:, None] - turned @ candidates) / (1 - leverages)
    best = (misses**2).sum(axis=0).argmin()
    # The sandwich estimate, since rows with a gap are noisier than the others.
    influences = (turned * inverses[:, best]) @ axes.T * misses[:, best, None]
    return axes @ candidates[:, best], np.linalg.norm(influences, axis=0), misses[:, best] / roots


def _variance_parts(causes: Floats, misses: Floats, variances: Floats) -> Floats:
    """What each gap adds to the variance of a miss, over that of a complete row."""
    from scipy.optimize import nnls  # Slow to import, and prediction does without it.

    if causes.shape[1] == 1 or not misses.any():
        return np.zeros(causes.shape[1] - 1)
    squares = misses**2 / np.mean(misses**2)
    parts = nnls(causes / variances[:, None], squares / variances, maxiter=50 * causes.shape[1])[0]
    # With many columns hardly a row is complete, and their variance is then poorly known.
    n_complete = np.count_nonzero(causes.sum(axis=1) == 1)
    return np.asarray(parts[1:] / max(parts[0], 1 / (2 + n_complete)))


def level_effects(groups: Sequence[Indices], residuals: Floats, weights: Floats) -> list[Floats]:
    """For each category, its levels' random effects: means that are shrunk by empirical Bayes."""
    left = residuals - np.average(residuals, weights=weights)
    effects = [np.zeros(group.max() + 1) for group in groups]
    for _ in range(_SWEEPS if len(groups) > 1 else 1):
        for place, group in enumerate(groups):
            left = left + effects[place][group]
            effects[place] = _shrunk_means(group, left, weights)
            left = left - effects[place][group]
    return effects


def _shrunk_means(group: Indices, values: Floats, weights: Floats) -> Floats:
    """The variances within and between levels are those of a one-way analysis of variance."""
    masses = np.bincount(group, weights)
    sums = np.bincount(group, weights * values)
    means = sums / np.where(masses > 0, masses, 1.0)
    n_levels = np.count_nonzero(masses)
    spare = np.count_nonzero(weights) - n_levels
    if spare < 1 or n_levels < 2:
        return np.zeros(len(masses))
    within = weights @ (values - means[group]) ** 2 / spare
    excess = sums @ means - (n_levels - 1) * within
    between = excess / max(masses.sum() - masses @ masses / masses.sum(), 1e-12)
    penalty = within / max(between, _LEAST_SIGNAL * within / weights.mean(), 1e-300)
    return np.asarray(sums / np.maximum(masses + penalty, 1e-300))
