"""Chooses among cross-validated mixtures, and averages those that help."""

import math
import time
import warnings
from dataclasses import replace
from functools import partial, reduce
from itertools import chain

import numpy as np

from evoplug.numerics.arrays import Floats, Indices
from evoplug_mixture.auto.bagging import best_bag
from evoplug_mixture.auto.candidates import (
    EM_STEPS,
    Candidate,
    CrossValidation,
    covariance_type,
    problem_of,
)
from evoplug_mixture.auto.runner import PathRunner
from evoplug_mixture.genome import moves
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.genome.rows import Rows
from evoplug_mixture.genome.space import MAX_COMPONENTS
from evoplug_mixture.model.fitting import FitRequest, Member
from evoplug_mixture.model.smoothing import Smoothing
from evoplug_mixture.search.refiners import ShrunkEm

FIRST_SIZE = 96  # Above what most tables support, so that one round is usually enough.
_GROWTH = 3  # From one round's largest size to the next's. Earlier rounds then cost little.
_FIRST_TIMED_SIZE = 11  # Two rounds of growth from here pass `FIRST_SIZE`.
_MOST_MEMBERS = 4
_SERIES_MEMBERS = 14  # Chosen on splits inside a training series.
_SERIES_WIDENINGS = 0.0, 0.1, 0.2, 0.35, 0.5
_CLEARLY = 3.0  # Standard errors.
_INDIFFERENCE = 4.0  # Held-out log likelihood, over all rows, that a simpler model may give up.
_SIZE_PRIOR = 8.0  # A size's prior falls as this power of it. Chosen on simulated small samples.
_MERGE_COST = 0.5  # Log likelihood for each parameter saved, which is what fitting noise gains.
_FINAL_EM_STEPS = 3 * EM_STEPS  # A single mixture has no average to make up for stopping early.
_NEGLIGIBLE_LOG = 40  # Adding exp(-40) to 1 leaves 1.


def rows_for_a_component(covariance: str, n_columns: int) -> int:
    """The fewest rows from which a component of that type is worth fitting."""
    return 5 if covariance == "diag" else max(2 * (n_columns + 1), n_columns**2 // 4)


def select(
    runner: PathRunner, covariances: list[str], request: FitRequest
) -> tuple[Mixture, list[Member]]:
    """The average of the chosen settings' mixtures over all folds, with near twins merged."""
    validation = runner.validation
    max_components = request.max_components
    deadline = time.perf_counter() + (request.max_time or math.inf)
    candidates = _all_sizes(runner, covariances, max_components, deadline)
    if validation.blocked and validation.n_targets:
        chosen = _widened(runner, _best_sizes(validation, candidates))
    else:
        chosen = _ensemble(validation, candidates)
    averages = []
    for candidate in chosen:
        folds = _on_more_rows(runner, candidate.mixtures)
        smoothed = [candidate.smoothing(mixture, validation.n_targets) for mixture in folds]
        averages.append(_merged_average(validation, smoothed, max_components))
    mixture = _merged_average(validation, averages, max_components)
    members = list(map(_describe, chosen))
    room = request.max_averaged - len(mixture)
    if validation.n_targets or not (bag := best_bag(runner, chosen, room, deadline)):
        return mixture, members
    larger = Mixture.average([bag.smoothing(fit, 0) for fit in _on_more_rows(runner, bag.fits)])
    _, means, spreads = Mixture.average([larger, mixture]).arrays
    weights = np.append(bag.share * larger.weights, (1 - bag.share) * mixture.weights)
    member = Member(len(bag.fits[0]), covariance_type(larger), bag.smoothing)
    return Mixture(weights, means, spreads), [*members, member]


def select_at_size(
    runner: PathRunner, covariances: list[str], size: int
) -> tuple[Mixture, list[Member]]:
    """One mixture of `size` components fitted to all rows, with a validated type and smoothing."""
    validation = runner.validation
    most = min(2 * size + 2, MAX_COMPONENTS)
    by_type = runner.candidates(dict.fromkeys(covariances, most), size, every_size=False)
    best = _simplest_good(validation, list(chain(*by_type.values())))
    start = moves.condense(Mixture.average(best.mixtures), size)
    rows = Rows(validation.table.values, validation.table.weights)
    fitted = ShrunkEm(_FINAL_EM_STEPS).fit(start, problem_of(validation.table, rows))
    return best.smoothing(fitted, validation.n_targets), [_describe(best)]


def best_so_far(
    runner: PathRunner, size: int | None, max_components: int
) -> tuple[Mixture, list[Member]]:
    """After Ctrl-C: the average of each fold's best finished mixture, with no smoothing."""
    validation = runner.validation
    by_fold: dict[int, list[Mixture]] = {}
    for spec, path in runner.paths.items():
        by_fold.setdefault(spec.fold, []).extend(path[-1:] if size else path)
    chosen = [
        max(mixtures, key=partial(validation.fold_score, fold))
        for fold, mixtures in by_fold.items()
    ]
    members = [Member(len(mixture), covariance_type(mixture), Smoothing()) for mixture in chosen]
    if size:
        return moves.condense(Mixture.average(chosen), size), members
    return _merged_average(validation, chosen, max_components), members


def _all_sizes(
    runner: PathRunner, covariances: list[str], limit: int, deadline: float
) -> list[Candidate]:
    """Merge down from well above the sizes that validate best, as far as the rows can support.

    A path that is cut short has no small sizes. So with a `deadline`, the first round is small,
    and each larger one starts only if it should end in time.
    """
    first = _FIRST_TIMED_SIZE if deadline < math.inf else FIRST_SIZE
    validation = runner.validation
    n, d = validation.rows.values.shape
    rows_needed = {covariance: rows_for_a_component(covariance, d) for covariance in covariances}
    limits = {c: max(1, min(limit + 1, n // rows_needed[c], MAX_COMPONENTS)) for c in covariances}
    most = {covariance: min(first, limits[covariance]) for covariance in covariances}
    by_type: dict[str, list[Candidate]] = {}

    def largest_wins(candidates: list[Candidate]) -> bool:
        best = max(candidates, key=lambda candidate: validation.mean(candidate.scores))
        return best.mixtures is candidates[0].mixtures

    while most:
        began = time.perf_counter()
        by_type |= runner.candidates(most, 1)
        most = {
            covariance: min(_GROWTH * size, limits[covariance])
            for covariance, size in most.items()
            if size < limits[covariance]
            and (size < FIRST_SIZE or largest_wins(by_type[covariance]))
        }
        now = time.perf_counter()
        if most and now + _GROWTH * (now - began) > deadline:
            # Even if a small size wins: many narrow clusters look flat until each has a component.
            warnings.warn(
                "max_time ended the search before its largest mixtures were tried. Raise it if "
                "the data has much detail.",
                stacklevel=6,
            )
            break
    return list(chain(*by_type.values()))


def _size_cost(size: float) -> float:
    """Minus the log prior of a number of components, in the units of a log likelihood.

    Hundreds of candidates are scored on the same rows, so one of them fits their chance clumps.
    Its lead does not grow with the rows, as that of real structure does, and this outweighs it.
    """
    return _SIZE_PRIOR * math.log(size)


def _simplest_good(validation: CrossValidation, candidates: list[Candidate]) -> Candidate:
    n_rows = len(validation.rows)
    best = max(candidates, key=lambda c: validation.mean(c.scores) - _size_cost(c.size) / n_rows)

    def as_good(candidate: Candidate) -> bool:
        losses = best.scores - candidate.scores
        loss = validation.mean(losses)
        return loss <= _INDIFFERENCE / n_rows and loss <= validation.standard_error(losses)

    def cost(candidate: Candidate) -> tuple[int, float, float]:
        return candidate.n_parameters, candidate.smoothing.blur, -validation.mean(candidate.scores)

    return min(filter(as_good, candidates), key=cost)


def _best_sizes(validation: CrossValidation, candidates: list[Candidate]) -> list[Candidate]:
    """The best smoothing of each of the best sizes, unless clearly worse than the very best.

    A series' folds show too few of its regimes to trust one regression, so this averages broadly.
    """
    ranked = sorted(candidates, key=lambda candidate: -validation.mean(candidate.scores))
    leaders: dict[int, Candidate] = {}
    for candidate in ranked:
        leaders.setdefault(id(candidate.mixtures), candidate)

    def plausible(candidate: Candidate) -> bool:
        losses = ranked[0].scores - candidate.scores
        return validation.mean(losses) <= _CLEARLY * validation.standard_error(losses)

    return list(filter(plausible, leaders.values()))[:_SERIES_MEMBERS]


def _widened(runner: PathRunner, chosen: list[Candidate]) -> list[Candidate]:
    """The same members, with the residual variance at which their average validates best."""

    def score(members: list[Candidate]) -> float:
        of_rows = reduce(_log_add, [member.of_rows for member in members])
        return runner.validation.mean(of_rows - reduce(_log_add, [m.of_inputs for m in members]))

    trials = (
        runner.validate(
            [
                (c.mixtures, replace(c.smoothing, widening=c.smoothing.widening + share))
                for c in chosen
            ]
        )
        for share in _SERIES_WIDENINGS
    )
    return max(trials, key=score)


def _ensemble(validation: CrossValidation, candidates: list[Candidate]) -> list[Candidate]:
    """Add the candidate that most improves the average, while it does so by a standard error."""
    chosen = [_simplest_good(validation, candidates)]
    of_rows = chosen[0].of_rows
    of_inputs = chosen[0].of_inputs
    while len(chosen) < _MOST_MEMBERS:
        gains = (
            (_log_add(of_rows, c.of_rows) - _log_add(of_inputs, c.of_inputs), c) for c in candidates
        )
        scores, best = max(gains, key=lambda pair: validation.mean(pair[0]))
        gain = scores - (of_rows - of_inputs)
        size = sum(member.size for member in chosen)
        cost = max(_INDIFFERENCE, _size_cost(size + best.size) - _size_cost(size))
        if validation.mean(gain) <= max(validation.standard_error(gain), cost / len(gain)):
            break
        chosen.append(best)
        of_rows = _log_add(of_rows, best.of_rows)
        of_inputs = _log_add(of_inputs, best.of_inputs)
    return chosen


def _log_add(first: Floats, second: Floats) -> Floats:
    # Several times faster than np.logaddexp, which does not vectorise.
    gap = np.minimum(abs(first - second), _NEGLIGIBLE_LOG)
    return np.asarray(np.maximum(first, second) + np.log(1 + np.exp(-gap)))


def _on_more_rows(runner: PathRunner, mixtures: list[Mixture]) -> list[Mixture]:
    """If validation saw only some rows, carry on fitting each to a fold's share of them all."""
    validation = runner.validation
    total = len(validation.table)
    used = len(validation.rows)
    if used == total:
        return mixtures
    count = max(used, total // len(validation.held_out))
    shares = [np.sort(validation.rng.choice(total, count, replace=False)) for _ in mixtures]
    return runner.workers.map(_refitted, list(zip(mixtures, shares, strict=True)))


def _refitted(validation: CrossValidation, order: tuple[Mixture, Indices]) -> Mixture:
    mixture, share = order
    table = validation.table
    problem = problem_of(table, Rows(table.values[share], table.weights[share]))
    return ShrunkEm(EM_STEPS).fit(mixture, problem)


def _merged_average(validation: CrossValidation, mixtures: list[Mixture], limit: int) -> Mixture:
    average = Mixture.average(mixtures)
    saved = (average.n_parameters + 1) / len(average)
    return moves.condense(average, limit, _MERGE_COST * saved / validation.rows.weights.sum())


def _describe(candidate: Candidate) -> Member:
    return Member(candidate.size, covariance_type(candidate.mixtures[0]), candidate.smoothing)
