"""The default method's formula: a law in place of the committee, or else a summary of it.

The search takes up to about a third as long as the committee did. It gives up sooner if no law is
in sight, and goes on while the formula is clearly ahead. The formula becomes the model if all of
these hold for every target:

- It is expected to predict new rows as well as the committee, by squared error and by log density.
- It leaves under a tenth of the target's variance.
- Its outliers, if any, do not lean to one side. Seven or more that do are part of the mean.
- Inside `Narx`, its error is a fifth lower, or ten times lower for a committee fitted in free run.

Otherwise the formula shown is the search's if that came close, or a summary that is fitted to the
committee's predictions, or the best tree if that is as short and as close. A committee that is
fitted in free run has its summary refitted in free run.

`warm_start` or a user's `algorithm` turns the search off. ``find_laws=False`` or a user's
`activations` turns the summary off too.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

import evoplug as ep
from evoplug.numerics.arrays import Bools, Floats
from evoplug_neural_tree.formula.attempts import searched
from evoplug_neural_tree.formula.fit import FormulaOptions, FormulaSearch
from evoplug_neural_tree.formula.language.algebra import simplified
from evoplug_neural_tree.formula.language.expression import Program, Term
from evoplug_neural_tree.formula.language.printing import is_readable
from evoplug_neural_tree.formula.model import FittedFormula, FormulaFront
from evoplug_neural_tree.formula.search.data import FormulaData
from evoplug_neural_tree.formula.summary import rows_to_match, summaries

_ROWS_COMPARED = 5000
_EVALUATIONS_WHILE_AHEAD = 1_000_000
# A law's error, over the committee's:
TIE = 1.02
CLEAR_LEAD = 0.8
OUTRIGHT = 0.1
# A formula's error, over the most that a law may have:
_WORTH_FINISHING = 1.1
_WELL_BEHIND = 1.2
# The shares of its evaluations after which a search that is well behind may give up:
_SHARE_FOR_NOISY_DATA = 0.2
_SHARE_FOR_A_STALL = 0.5
# Where more of the target's variance is left than this, the data cannot single out a form, and a
# formula that fits as well as the committee is no ground for extrapolating.
_MOST_LEFT_BY_A_LAW = 0.1
# Standard errors. Outliers that lean further are part of the mean, which the committee predicts.
_LEAN = 2.6
_MOST_OPTIMISM = 1.3  # A larger estimate is too unsure to count against the committee.


@dataclass(frozen=True)
class Rival:
    """A committee, in the data's units. `log_density` takes inputs and targets."""

    predict: Callable[[Floats], Floats]
    log_density: Callable[[Floats, Floats], Floats]
    optimism: float
    relevance: Floats

    def held_out_error(self, data: FormulaData) -> float:
        return min(self.optimism, _MOST_OPTIMISM) * data.rmse(self.predict(data.X))

    def held_out_log_density(self, data: FormulaData) -> float:
        """Its noise is sized for new rows, so training rows fall nearer its centre than they."""
        seen = np.average(self.log_density(data.X, data.y), weights=data.weights)
        return float(seen) - (1 - min(self.optimism, _MOST_OPTIMISM) ** -2) / 2


class Finding(NamedTuple):
    """Formulas whose choice is about as good as a rival. A law is good enough to replace it."""

    front: FormulaFront
    is_outlier: Bools
    is_law: bool


def find_law(
    data: FormulaData, rival: Rival, options: FormulaOptions, allowed: float
) -> Finding | None:
    """A law's error on new rows may be `allowed` times the rival's.

    The search spends the options' evaluations: more while it is clearly ahead, and fewer if no law
    is in sight.
    """
    race = _Race(rival, options.evaluations, allowed)
    attempt = searched(data, replace(options, evaluations=_EVALUATIONS_WHILE_AHEAD), race.is_over)
    if attempt.result.stopped_by == "interrupt":
        raise KeyboardInterrupt
    if not race.lag(attempt.search, attempt.result.state) < _WORTH_FINISHING:
        return None
    formulas = attempt.front()
    law = formulas.chosen
    if not is_readable(law.terms, options.names):
        allowed = min(allowed, CLEAR_LEAD)
    optimism = _optimism(law.program, data)
    rows = data.first(_ROWS_COMPARED)
    sound = attempt.search.everything.first(_ROWS_COMPARED)
    error = optimism * sound.rmse(law.predict(sound.X))
    bar = _bar(rival, sound, allowed)
    if not error < _WORTH_FINISHING * bar:
        return None
    if offset := _offset(law, data, attempt.is_outlier):
        shifted = [_shifted(formula, offset, rows) for formula in formulas.front]
        return Finding(replace(formulas, front=tuple(shifted)), attempt.is_outlier, False)
    log_density = np.average(law.log_density(rows.X, rows.y), weights=rows.weights)
    is_as_likely = not log_density - math.log(optimism / TIE) < rival.held_out_log_density(rows)
    # Outliers swamp the rival's measure of its own optimism, so then the densities decide a tie.
    is_as_close = error <= bar or bool(attempt.is_outlier.any())
    return Finding(formulas, attempt.is_outlier, is_as_close and is_as_likely)


def _offset(law: FittedFormula, data: FormulaData, is_outlier: Bools) -> float:
    """What outliers add to the mean, if they lean to one side by more than chance."""
    if not is_outlier.any():
        return 0.0
    misses = data.weights[is_outlier] * (data.y[is_outlier] - law.predict(data.X[is_outlier]))
    leans = abs(misses.sum()) > _LEAN * np.hypot.reduce(np.abs(misses))
    return float(f"{misses.sum() / data.weights.sum():.3g}") if leans else 0.0


def _shifted(formula: FittedFormula, offset: float, rows: FormulaData) -> FittedFormula:
    terms = simplified((*formula.terms, Term((), offset)), rows.positive)
    return replace(FittedFormula.of(terms, rows), score=formula.score)


def _bar(rival: Rival, data: FormulaData, allowed: float) -> float:
    """The error that a law must be under."""
    mean = np.full(len(data.y), np.average(data.y, weights=data.weights))
    return min(
        allowed * rival.held_out_error(data), math.sqrt(_MOST_LEFT_BY_A_LAW) * data.rmse(mean)
    )


class _Marks(NamedTuple):
    """On a search's rows: the error that a law must be under, and the rival's error and miss."""

    bar: float
    error: float
    median_miss: float


class _Race:
    """Says when a search beside a rival should end."""

    def __init__(self, rival: Rival, evaluations: float, allowed: float) -> None:
        self.rival = rival
        self.evaluations = evaluations
        self.allowed = allowed
        self.marks: dict[FormulaSearch, _Marks] = {}
        self.lags: list[tuple[float, float]] = []  # With the share of the evaluations spent.

    def is_over(self, search: FormulaSearch, state: ep.State, spent: int) -> bool:
        lag = self.lag(search, state)
        share = spent / self.evaluations
        self.lags.append((share, lag))
        if share < 1:
            return self._is_hopeless(share, lag, self._marks(search))
        # A lead that rests on a few far rows comes from bending to them.
        miss = np.median(np.abs(_predictions(search, state) - search.sample.y))
        return not (lag < CLEAR_LEAD and miss < self._marks(search).median_miss)

    def _is_hopeless(self, share: float, lag: float, marks: _Marks) -> bool:
        """Whether it is well behind, and either the data look too noisy or it has stalled."""
        if lag < _WELL_BEHIND:
            return False
        if marks.bar < self.allowed * marks.error and lag * marks.bar > CLEAR_LEAD * marks.error:
            return share > _SHARE_FOR_NOISY_DATA
        halfway = min((then for spent, then in self.lags if spent <= share / 2), default=math.inf)
        return share > _SHARE_FOR_A_STALL and lag > CLEAR_LEAD * halfway

    def lag(self, search: FormulaSearch, state: ep.State) -> float:
        """The best formula's expected error on new rows, over the most that a law may have."""
        optimism = _optimism(state.best.genome.program, search.sample)
        error = optimism * search.sample.rmse(_predictions(search, state))
        return error / (self._marks(search).bar or math.ulp(0))

    def _marks(self, search: FormulaSearch) -> _Marks:
        if search not in self.marks:
            rows = search.sample
            miss = float(np.median(np.abs(self.rival.predict(rows.X) - rows.y)))
            self.marks[search] = _Marks(
                _bar(self.rival, rows, self.allowed), self.rival.held_out_error(rows), miss
            )
        return self.marks[search]


def _predictions(search: FormulaSearch, state: ep.State) -> Floats:
    return search.y_unit * search.problem.data.predictions(state.best.genome.program)


def _optimism(program: Program, data: FormulaData) -> float:
    """How many times larger a formula's error should be on new rows than on these.

    This is Akaike's final prediction error, with each nat of structure that the search could choose
    counted as half a constant.
    """
    cost, constants = program.description(data.input_cost)
    n_rows = len(data.y)
    return math.sqrt((n_rows + constants + cost / 2) / max(n_rows - constants - cost / 2, 0.5))


def summarise(
    data: FormulaData, rival: Rival, names: Sequence[str], fineness: float = 1.0
) -> FormulaFront:
    """Short formulas that follow the rival, of which the longest is chosen.

    A term must matter against `fineness` times the rival's own error.
    """
    rows = data.first(_ROWS_COMPARED)
    matched = rows_to_match(rows.X)
    noise = fineness * rival.held_out_error(rows)
    formulas = summaries(matched, rival.predict(matched), rival.relevance, noise, names)
    fitted = [FittedFormula.of(terms, rows) for terms in formulas]
    ranked = [replace(f, score=float(place)) for place, f in enumerate(fitted)]
    return FormulaFront.of([f for f in ranked if np.isfinite(f.rmse)], rows.X, ())
