"""When a formula search has gone on long enough."""

import math

import numpy as np
from scipy.spatial import KDTree

import evoplug as ep
from evoplug_neural_tree.formula.search.data import EXACT, FormulaData
from evoplug_neural_tree.formula.search.problem import Formula, FormulaProblem

_PATIENCE = 16  # Generations.
_PATIENCE_FOR_A_TERM = 36
_PATIENCE_WHILE_UNEXPLAINED = 120
_UNEXPLAINED = 0.6  # Of the target's spread.
_SIZE_WORTH_A_GENERATION = 22  # Of an exact formula, for which a shorter form may yet turn up.
_GAIN_WORTH_HAVING = 1.0
_STRUCTURE = 3.5  # Standard errors by which neighbours' residuals must agree.


class HasSettled:
    """Whether the best formula has stood long enough, and leaves no pattern in its residuals.

    A short formula need not stand as long as a long one, and an exact one hardly at all.
    """

    def __init__(self, problem: FormulaProblem) -> None:
        self.data = problem.data
        self.judged: tuple[Formula | None, bool] = None, False

    def __call__(self, state: ep.State) -> bool:
        best: Formula = state.best.genome
        if (error := self.data.assess(best.program).error) <= EXACT:
            return (
                state.generation - state.improved_at >= (best.size / _SIZE_WORTH_A_GENERATION) ** 3
            )
        patience = _PATIENCE + _PATIENCE_FOR_A_TERM * (len(best.program.term_nodes) - 1)
        if error > _UNEXPLAINED:  # A fast oscillation looks like noise until it is found.
            patience = max(patience, _PATIENCE_WHILE_UNEXPLAINED)
        then = state.generation - patience
        if then < 0 or state.generation % 4:
            return False
        if (
            next(row for row in state.history if row.gen >= then).best
            < state.best.score - _GAIN_WORTH_HAVING
        ):
            return False
        if self.judged[0] is not best:
            self.judged = best, has_pattern(best, self.data)
        return not self.judged[1]


def has_pattern(formula: Formula, data: FormulaData) -> bool:
    """Whether rows that are neighbours have like residuals, in all the inputs or those in use."""
    n_rows = len(data.y)
    residuals = data.residuals(formula.program)[formula.noise]
    residuals = residuals.argsort().argsort() - (n_rows - 1) / 2
    ranks = data.X.argsort(axis=0, kind="stable").argsort(axis=0)
    used = formula.program.inputs
    for table in (ranks, ranks[:, used])[: 1 + bool(used)]:
        neighbours = KDTree(table).query(table, min(4, n_rows))[1][:, 1:]
        agreement = np.mean(residuals[:, None] * residuals[neighbours]) / np.mean(residuals**2)
        if agreement * math.sqrt(neighbours.size / 2) > _STRUCTURE:
            return True
    return False
