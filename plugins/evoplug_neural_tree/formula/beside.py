"""The default method's formula: a law in place of the committee, or else a summary of it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

import evoplug as ep
from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.formula.fit import FormulaOptions, FormulaSearch
from evoplug_neural_tree.formula.language.evaluating import values_of
from evoplug_neural_tree.formula.model import FittedFormula, FormulaFront
from evoplug_neural_tree.formula.search.data import FormulaData
from evoplug_neural_tree.formula.summary import rows_to_match, summaries

_ROWS_COMPARED = 5000
_EVALUATIONS_WHILE_AHEAD = 1_000_000
_CLEAR_LEAD = 0.8  # Of the committee's error.
_WORTH_FINISHING = 1.1
_TIE = 0.02  # Of the error, or in nats for each row.
# Where more of the target's variance is left than this, the data cannot single out a form, and a
# formula that fits as well as the committee is no ground for extrapolating.
_MOST_LEFT_BY_A_LAW = 0.1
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


def find_law(
    data: FormulaData, rival: Rival, options: FormulaOptions, must_lead: bool
) -> FormulaFront | None:
    """A front whose choice should predict new rows as well as the rival, if a search finds one.

    The search spends the options' evaluations, and more only while it is clearly ahead. With
    `must_lead` a tie will not do.
    """
    search = FormulaSearch(data, replace(options, evaluations=_EVALUATIONS_WHILE_AHEAD))
    mean = np.full(len(data.y), np.average(data.y, weights=data.weights))
    most_left = math.sqrt(_MOST_LEFT_BY_A_LAW) * data.rmse(mean)
    bar = min(rival.held_out_error(search.sample), most_left)

    typical_miss = np.median(np.abs(rival.predict(search.sample.X) - search.sample.y))

    def predictions_of_best(state: ep.State) -> Floats:
        scaled = values_of(state.best.genome.program, search.problem.data.blocks)[0]
        return np.asarray(search.y_unit * scaled[: len(search.sample.y)])

    def error_of_best(state: ep.State) -> float:
        return search.sample.rmse(predictions_of_best(state))

    def is_spent(state: ep.State) -> bool:
        if state.evaluations < (options.evaluations or 0):
            return False
        # A lead that rests on a few far rows comes from bending to them.
        miss = np.median(np.abs(predictions_of_best(state) - search.sample.y))
        is_ahead = error_of_best(state) * optimism_of(state) < _CLEAR_LEAD * bar
        return not (is_ahead and miss < typical_miss)

    def optimism_of(state: ep.State) -> float:
        return _optimism(
            state.best.genome.program.description(search.sample.input_cost), search.sample
        )

    result = search.run(is_spent)
    if result.stopped_by == "interrupt":
        raise KeyboardInterrupt
    if not error_of_best(result.state) * optimism_of(result.state) < _WORTH_FINISHING * bar:
        return None
    formulas = search.front(result)
    law = formulas.chosen
    rows = data.first(_ROWS_COMPARED)
    optimism = _optimism(law.program.description(data.input_cost), data)
    error = optimism * rows.rmse(law.predict(rows.X))
    log_density = np.average(law.log_density(rows.X, rows.y), weights=rows.weights) - math.log(
        optimism
    )
    is_as_close = error <= min(
        (_CLEAR_LEAD if must_lead else 1 + _TIE) * rival.held_out_error(rows), most_left
    )
    is_as_likely = not log_density < rival.held_out_log_density(rows) - _TIE
    return formulas if is_as_close and is_as_likely and np.isfinite(law.rmse) else None


def _optimism(description: tuple[float, int], data: FormulaData) -> float:
    """How many times larger a formula's error should be on new rows than on these.

    This is Akaike's final prediction error, with each nat of structure that the search could choose
    counted as half a constant.
    """
    cost, constants = description
    n_rows = len(data.y)
    return math.sqrt((n_rows + constants + cost / 2) / max(n_rows - constants - cost / 2, 0.5))


def summarise(data: FormulaData, rival: Rival, names: Sequence[str]) -> FormulaFront:
    """Short formulas that follow the rival, of which the longest is chosen."""
    rows = data.first(_ROWS_COMPARED)
    matched = rows_to_match(rows.X)
    noise = rival.held_out_error(rows)
    formulas = summaries(matched, rival.predict(matched), rival.relevance, noise, names)
    fitted = [FittedFormula.of(terms, rows) for terms in formulas]
    ranked = [replace(f, score=float(place)) for place, f in enumerate(fitted)]
    return FormulaFront.of([f for f in ranked if np.isfinite(f.rmse)], rows.X, ())
