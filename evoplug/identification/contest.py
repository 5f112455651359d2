"""Fits the candidates in rounds, judges them on held-back rows, and weighs the best.

1. The outputs of two blocks are held back: the last 16% of the rows, and 11% before the middle,
   each of up to 3,000 rows. Under 200 rows, only the last quarter is.
2. If over 6,000 rows are left, every kind is first fitted to 3,000, unless an output is too slow
   to show itself in so few. A nonlinear kind whose error is over 1.5 times that of the best
   nonlinear one goes no further.
3. The others are fitted to all the rows that are left, and simulate each block from the 50 rows
   before it. Without inputs they predict 1, 3 and 8 steps ahead.
4. Each kind and each average, in quarters or thirds, gets its held-back error. Two blocks are a
   noisy test. So with inputs, those within two standard errors of the best are also judged on the
   fitted rows. Each further kind in an average must gain 1%.
5. The chosen kinds are fitted again to all rows, unless under 15% were held back.

The linear model is fitted however short the time is. `Narx` chooses its lags, and mostly has a
smaller budget than its own.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evoplug.errors import CheckpointError
from evoplug.identification import incumbent
from evoplug.identification.fitter import (
    LINEAR_KIND,
    SEASONAL_KIND,
    Fitter,
    is_built_on_a_regressor,
)
from evoplug.identification.held_back import HeldBack, overall
from evoplug.identification.weighing import best_weights
from evoplug.models import DynamicModel
from evoplug.numerics.arrays import Floats
from evoplug.series.pace import is_too_slow
from evoplug.series.running import Series

_FIRST_ROWS = 3000  # Of the first round, which is held only if there are twice as many.
_FAR_BEHIND = 1.5  # Times the leader's error in the first round.
_WORTH_A_REFIT = 0.15  # The share of the rows that was held back.
_SPOILT = 1.5  # Times the held-back error, on rows that the refit has even seen.
_LEAST_COVERED = 0.5  # Of the held-back rows that any candidate predicts.
# Of the time that is left when each begins.
_TIME_OF_FIRST_ROUND = 0.25
_TIME_OF_SECOND_ROUND = 0.65


@dataclass(eq=False)
class Candidate:
    """`error` is from `errors` on the held-back rows, after a fit to so many other `rows`."""

    kind: str
    model: DynamicModel | None = None
    errors: Floats | None = None
    error: float = math.nan
    rows: int = 0
    weight: float = 0.0
    note: str = ""


class Contest:
    """After Ctrl-C in either method, the candidates are as they were when it came."""

    def __init__(self, kinds: Sequence[str], held_back: HeldBack, fitter: Fitter) -> None:
        self.candidates = [Candidate(kind, note="not reached") for kind in kinds]
        self.held_back = held_back
        self.fitter = fitter
        self.is_cyclic = False  # It swings about a level, with no season that the calendar knows.
        self.has_dynamics = False

    @property
    def chosen(self) -> list[Candidate]:
        """Those with a weight, the heaviest first."""
        weighted = [candidate for candidate in self.candidates if candidate.weight]
        return sorted(weighted, key=lambda candidate: (-candidate.weight, candidate.error))

    @property
    def incumbent(self) -> Candidate | None:
        """The seasonal kind, once it has been judged on a series with no input."""
        if self.held_back.series.inputs.shape[1]:
            return None
        judged = (c for c in self.candidates if c.kind == SEASONAL_KIND and c.errors is not None)
        return next(judged, None)

    def compare(self, tries_all: bool = True) -> None:
        """On a long record all try a few rows first, and only the promising ones get the rest.

        Unless it `tries_all`, a series with no input gets a search only if that shows promise.
        """
        training = self.held_back.training()
        entrants = self.candidates
        try:
            if any(candidate.kind == SEASONAL_KIND for candidate in entrants):
                entrants = self._after_the_cheap(training, tries_all)
            if len(_costly(entrants)) > 1 and self._can_judge_by_a_few_rows():
                self._round(entrants, self.held_back.training(_FIRST_ROWS), _TIME_OF_FIRST_ROUND)
                entrants = [candidate for candidate in self._promising() if candidate in entrants]
            self._round(entrants, training, _TIME_OF_SECOND_ROUND)
        finally:
            is_by_fitted_rows = self._weigh()
            self._defend()
            self._explain(is_by_fitted_rows)

    def refit(self) -> None:
        """Give the chosen the held-back rows too, unless they are few. A spoilt fit is undone."""
        series = self.held_back.series
        if (first := self.chosen[0]) is self.incumbent:  # A forecast leans on the latest rows.
            model = self.fitter.build(first.kind)
            first.model = first.model if self._fitted(first.kind, model, series, 1.0) else model
            return
        if self.held_back.share < _WORTH_A_REFIT:
            return
        for place, candidate in enumerate(chosen := self.chosen):
            if candidate.model is None or self.fitter.is_late:
                continue
            model = self.fitter.build(candidate.kind, candidate.model)
            if self._fitted(candidate.kind, model, series, 1 / (len(chosen) - place)):
                continue
            if not overall(self.held_back.errors(model)) > _SPOILT * candidate.error:
                candidate.model = model

    def _can_judge_by_a_few_rows(self) -> bool:
        outputs = self.held_back.series.outputs
        return self.fitter.is_long and not is_too_slow(outputs, _FIRST_ROWS / len(outputs))

    def _after_the_cheap(self, training: Series, tries_all: bool) -> list[Candidate]:
        """Try the cheap kinds, and give the others that are worth their time."""
        costly = _costly(self.candidates)
        cheap = [candidate for candidate in self.candidates if candidate not in costly]
        self._round(cheap, training, _TIME_OF_FIRST_ROUND)
        if self.incumbent is None:
            return costly
        rivals = [candidate.errors for candidate in cheap if candidate.errors is not None]
        self.is_cyclic = incumbent.is_level(
            self.held_back.series
        ) and not incumbent.has_usual_season(self.incumbent.model, self.fitter.sampling)
        self.has_dynamics = self.is_cyclic or incumbent.shows_curvature(self.held_back, rivals)
        if tries_all or self.has_dynamics:
            return costly
        idle = [candidate for candidate in costly if is_built_on_a_regressor(candidate.kind)]
        for candidate in idle:
            candidate.note = "not tried, since nothing nonlinear shows"
        return [candidate for candidate in costly if candidate not in idle]

    def _defend(self) -> None:
        """The incumbent has all the weight or none, and loses it only on good evidence."""
        if (holder := self.incumbent) is None or holder.errors is None:
            return
        if chosen := [(c.weight, c.errors) for c in self.chosen if c.errors is not None]:
            errors = np.sum([weight * own for weight, own in chosen], axis=0)
            own, other = map(overall, incumbent.on_shared_rows(holder.errors, errors))
            # With dynamics in evidence, a trend is no longer the likelier explanation.
            is_beaten = self.has_dynamics and other < own
            is_beaten |= self.is_cyclic and not incumbent.is_clearly_better(holder.errors, errors)
            if is_beaten or incumbent.is_clearly_better(errors, holder.errors):
                return
            holder.note = "kept, since no other is clearly better" if other < own else ""
        for candidate in self.candidates:
            candidate.weight = float(candidate is holder)

    def _explain(self, is_by_fitted_rows: bool) -> None:
        """Say why a kind has weight although another has less error."""
        if is_by_fitted_rows:
            reason = "favoured by the fitted rows, since the held-back ones cannot decide"
        elif len(self.chosen) > 1:
            reason = "lowers the error of the average"
        elif self.incumbent is None or self.incumbent.weight:
            reason = "kept, since no other is clearly better"
        else:
            reason = "kept, since the series has dynamics of its own"
        for candidate in self.chosen:
            if any(other.error < candidate.error for other in self.candidates):
                candidate.note = candidate.note or reason

    def _round(self, entrants: list[Candidate], series: Series, time_share: float) -> None:
        for place, candidate in enumerate(entrants):
            has_model = any(other.model is not None for other in self.candidates)
            if self.fitter.is_late and has_model and candidate.kind != SEASONAL_KIND:
                return
            left = max(len(_costly(entrants[place:])), 1)
            share = time_share / (
                time_share * left + (1 - time_share) * len(_costly(entrants)) or 1
            )
            try:
                model = self.fitter.build(candidate.kind)
            except ValueError as error:
                candidate.note = f"failed: {error}"
                continue
            if note := self._fitted(candidate.kind, model, series, share):
                candidate.note = note
                continue
            errors = self.held_back.errors(model)
            if not overall(errors) > _SPOILT * candidate.error:
                note = "diverged" if np.isinf(errors).any() else ""
                rows = np.count_nonzero(series.in_use & ~self.held_back.rows)
                candidate.model, candidate.errors = model, errors
                candidate.error, candidate.rows, candidate.note = overall(errors), int(rows), note

    def _fitted(self, kind: str, model: DynamicModel, series: Series, time_share: float) -> str:
        """Why the kind does not suit these data, or an empty string."""
        try:
            self.fitter.fit(kind, model, series, time_share)
        except CheckpointError:
            raise
        except (ValueError, ArithmeticError) as error:
            return f"failed: {error}"
        return ""

    def _promising(self) -> list[Candidate]:
        """Too few rows may be why a costly kind lost to a line, so it is held only to its like."""
        costly = _costly(self.candidates)
        best = min((c.error for c in costly if not math.isnan(c.error)), default=math.inf)
        behind = [candidate for candidate in costly if candidate.error > _FAR_BEHIND * best]
        for candidate in behind:
            candidate.note = candidate.note or "left after the first round"
        return [candidate for candidate in self.candidates if candidate not in behind]

    def _weigh(self) -> bool:
        """Score all on the same rows, and choose weights. True if the fitted rows swayed them."""
        judged = {c: c.errors for c in self.candidates if c.errors is not None}
        counts = {candidate: np.count_nonzero(~np.isnan(e)) for candidate, e in judged.items()}
        for candidate, count in counts.items():
            if count < _LEAST_COVERED * max(counts.values()):
                candidate.note = "needs a longer unbroken history than the held-back rows have"
                del judged[candidate]
        if not judged:
            return False
        is_unknown = np.isnan(list(judged.values())).any(axis=0)
        shared = {c: np.where(is_unknown, np.nan, errors) for c, errors in judged.items()}
        for candidate, errors in shared.items():
            candidate.error = overall(errors)
        shared.pop(self.incumbent or Candidate(""), None)
        if not shared:
            return False
        # If no row could be judged, the first stands, which is the linear kind.
        stable = [c for c in shared if c.error < math.inf] or [min(shared, key=lambda c: c.error)]
        weights = [1.0]
        is_by_fitted_rows = False
        if len(stable) > 1:
            errors = np.array([shared[candidate] for candidate in stable])
            weights = best_weights(errors, self._fitted_errors(stable)).tolist()
            is_by_fitted_rows = weights != best_weights(errors, None).tolist()
        for candidate, weight in zip(stable, weights, strict=True):
            candidate.weight = weight
        return is_by_fitted_rows

    def _fitted_errors(self, candidates: list[Candidate]) -> Floats | None:
        """Those of a free run only, since a few steps ahead a flexible model can learn its rows."""
        if not self.held_back.series.inputs.shape[1]:
            return None
        shown = self.held_back.others(_FIRST_ROWS)
        errors = np.array([shown.errors(c.model) for c in candidates if c.model is not None])
        return np.where(np.isnan(errors).any(axis=0), np.nan, errors)


def is_long(held_back: HeldBack) -> bool:
    return bool(held_back.training().in_use.sum() > 2 * _FIRST_ROWS)


def _costly(candidates: Sequence[Candidate]) -> list[Candidate]:
    return [
        candidate for candidate in candidates if candidate.kind not in (LINEAR_KIND, SEASONAL_KIND)
    ]
