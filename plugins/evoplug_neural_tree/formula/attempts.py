"""Searches for a formula, and again without the outliers if the best one shows any."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np

import evoplug as ep
from evoplug.numerics.arrays import Bools
from evoplug_neural_tree.formula.fit import FormulaOptions, FormulaSearch
from evoplug_neural_tree.formula.language.expression import Program
from evoplug_neural_tree.formula.model import FormulaFront
from evoplug_neural_tree.formula.outliers import screened
from evoplug_neural_tree.formula.search.data import FormulaData

_MOST_ATTEMPTS = 6
_FIRST_LOOK = 4  # The generation. Each later look for outliers comes after twice as many.
_HIDING = 0.3  # The share of the squared error at which outliers end an attempt.

Stop = Callable[[FormulaSearch, ep.State, int], bool]


class Attempt(NamedTuple):
    """A search on the rows of `data` that are not outliers. `evaluations` include earlier ones'."""

    data: FormulaData
    is_outlier: Bools
    search: FormulaSearch
    result: ep.Result
    evaluations: int

    def front(self) -> FormulaFront:
        formulas = self.search.front(self.result)
        return formulas.with_outliers(self.data, self.is_outlier)


def searched(data: FormulaData, options: FormulaOptions, stop: Stop | None = None) -> Attempt:
    """The last attempt. They share the budgets, and `stop` may end one, given all that is spent."""
    deadline = time.perf_counter() + (options.seconds or math.inf)
    search = FormulaSearch(data, options)
    is_outlier = np.zeros(len(data.y), np.bool_)
    spent = 0
    for number in count(1):
        ending = _Ending(search, stop, spent, may_repeat=number < _MOST_ATTEMPTS)
        result = search.run(ending)
        spent += result.state.evaluations
        if result.stopped_by == "interrupt" or not ending.may_repeat:
            break
        start, found, _ = screened(Program(search.in_data_units(result.state.best.genome)), data)
        if np.array_equal(found, is_outlier) and not ending.is_hidden:
            break
        is_outlier = found
        path = options.running.get("checkpoint")
        rest = replace(
            options,
            evaluations=max(options.evaluations - spent, 1),
            seconds=options.seconds and max(deadline - time.perf_counter(), 1e-9),
            running={**options.running, "checkpoint": path and f"{os.fspath(path)}.again{number}"},
        )
        search = FormulaSearch(data.only(~is_outlier), rest, [start.terms])
    return Attempt(data, is_outlier, search, result, spent)


@dataclass
class _Ending:
    """The hook that ends an attempt. `is_hidden` tells whether outliers did."""

    search: FormulaSearch
    stop: Stop | None
    spent: int
    may_repeat: bool
    is_hidden: bool = False

    def __call__(self, state: ep.State) -> bool:
        if self.stop and self.stop(self.search, state, self.spent + state.evaluations):
            return True
        generation = state.generation
        if self.may_repeat and generation >= _FIRST_LOOK and generation.bit_count() == 1:
            found = screened(state.best.genome.program, self.search.problem.data)
            self.is_hidden = found.share_of_error > _HIDING
        return self.is_hidden
