"""Fits a density of given size directly, where its rows leave validation little to decide."""

from collections.abc import Iterator

import numpy as np

from evoplug_mixture.auto.candidates import covariance_type, problem_of
from evoplug_mixture.genome import moves
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.genome.rows import Rows
from evoplug_mixture.genome.space import MAX_COMPONENTS
from evoplug_mixture.model.fitting import FitRequest, FitResult, Member
from evoplug_mixture.model.smoothing import Smoothing
from evoplug_mixture.model.table import Table
from evoplug_mixture.search.problem import MixtureProblem
from evoplug_mixture.search.refiners import ShrunkEm

_ROWS_FOR_A_PARAMETER = 4  # With fewer, smoothing gains enough to be worth validating.
_SAMPLE_ROWS_FOR_A_PARAMETER = 10
_SAMPLE_SHARE = 0.1  # Of the rows, so that a larger table's smaller clusters are found too.
_SAMPLE_ROWS = 3000, 20_000  # The bounds on that share.
_STEPS_AT_EACH_SIZE = 4
_KEPT_SHARE = 0.7  # Of the components, from one size to the next.
_MOST_STEPS = 100
_TOLERANCE = 2e-4  # Log likelihood for each row, gained by a step.


def needs_no_validation(request: FitRequest, covariances: list[str]) -> bool:
    """Whether it is for a density of given size, with several independent rows a parameter."""
    if request.n_components is None or request.blocked or request.table.n_targets:
        return False
    return len(request.table) >= _ROWS_FOR_A_PARAMETER * _n_parameters(request, covariances)


def fit_directly(request: FitRequest, covariances: list[str]) -> FitResult:
    """After Ctrl-C, the result is the last mixture of the given size."""
    stages = _stages(request, covariances)
    mixture = next(stages)
    interrupted = False
    try:
        for later in stages:
            mixture = later
    except KeyboardInterrupt:
        interrupted = True
    member = Member(len(mixture), covariance_type(mixture), Smoothing())
    return FitResult(request.table.in_users_units(mixture), interrupted, [member])


def _n_parameters(request: FitRequest, covariances: list[str]) -> int:
    d = len(request.table.scale)
    return (request.n_components or 1) * (
        1 + d + (d * (d + 1) // 2 if "full" in covariances else d)
    )


def _stages(request: FitRequest, covariances: list[str]) -> Iterator[Mixture]:
    """The type with the best AIC on a sample, and then each step of EM on all the rows."""
    table = request.table
    rng = np.random.default_rng(request.seed)
    count = max(
        _SAMPLE_ROWS_FOR_A_PARAMETER * _n_parameters(request, covariances),
        int(np.clip(_SAMPLE_SHARE * len(table), *_SAMPLE_ROWS)),
    )
    rows = Rows(table.values, table.weights)
    sample = rows.take(rng.choice(len(rows), count, replace=False)) if count < len(rows) else rows
    size = request.n_components or 1
    fits = [_merged_down(table, sample, covariance, size, rng) for covariance in covariances]
    # Noise costs less on all the rows than on the sample, where it also raised the likelihood.
    penalty = (1 + len(sample) / len(rows)) / 2
    best = fits[0]
    if len(fits) > 1:
        best = max(fits, key=lambda fit: sample.log_likelihood(fit) - penalty * fit.n_parameters)
    yield best
    if sample is not rows:
        yield from _converging(best, problem_of(table, rows))


def _merged_down(
    table: Table, rows: Rows, covariance: str, size: int, rng: np.random.Generator
) -> Mixture:
    """Starting with too many components avoids most of the local optima of EM."""
    most = min(2 * size + 2, MAX_COMPONENTS) if size > 1 else 1
    space = {"max_components": most, "first_sizes": (most, most), "spread_out": True}
    problem = problem_of(table, rows, covariance=covariance, **space)
    mixture = problem.representation.sample(rng)
    while len(mixture) > size:
        mixture = ShrunkEm(_STEPS_AT_EACH_SIZE).fit(mixture, problem)
        mixture = moves.condense(mixture, max(size, int(_KEPT_SHARE * len(mixture))))
    *_, last = _converging(mixture, problem)
    return last


def _converging(mixture: Mixture, problem: MixtureProblem) -> Iterator[Mixture]:
    for _ in range(_MOST_STEPS):
        before = mixture
        mixture = ShrunkEm().step(before, problem)
        yield mixture
        if len(mixture) == len(before) and _divergence(mixture, before) < _TOLERANCE:
            return


def _divergence(new: Mixture, old: Mixture) -> float:
    """That of each component from its former self. An EM step gains at least this much a row."""
    gaps = new.means - old.means
    if new.is_diagonal:
        ratios = new.covariances / old.covariances
        apart = (ratios + gaps**2 / old.covariances - np.log(ratios)).sum(axis=1)
    else:
        spreads = new.covariances + gaps[:, :, None] * gaps[:, None, :]
        apart = np.linalg.solve(old.covariances, spreads).trace(axis1=1, axis2=2)
        apart += np.linalg.slogdet(old.covariances)[1] - np.linalg.slogdet(new.covariances)[1]
    return float(new.weights @ (np.log(new.weights / old.weights) + (apart - new.n_dimensions) / 2))
