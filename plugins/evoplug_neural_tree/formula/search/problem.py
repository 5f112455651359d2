"""The search for a formula, as a problem for the engine."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.formula.kernels.codes import ABSOLUTE, COS, GROUP, MIXED, SIN
from evoplug_neural_tree.formula.language.algebra import balanced, simplified
from evoplug_neural_tree.formula.language.expression import (
    FUNCTIONS,
    Factor,
    Program,
    Sum,
    Term,
    codes_of,
    factors_in,
    terms_from,
)
from evoplug_neural_tree.formula.language.units import Dimensions
from evoplug_neural_tree.formula.search.data import FormulaData, typical_sizes
from evoplug_neural_tree.formula.search.library import families_of
from evoplug_neural_tree.genome.problem import check_data

MOST_NODES = 90
_CONSTANT_COST = 2.5  # Nats that a fitted constant adds to a formula's size.
_MOST_INPUTS_OF_A_START = 12
_STEPS_OF_A_START = 10


@dataclass(frozen=True)
class Formula:
    """A sum of `terms` in scaled units, and the kind of noise under which it is fitted.

    `needs_all_rows` tells a refiner that the last change is too slight to show in a sample.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(1, 2, (40, 2))
    >>> problem = FormulaProblem.of(X, X[:, 0] / X[:, 1])
    >>> len(ep.run(problem, formula_search(), seed=0, generations=5).best.genome.terms)
    1
    """

    terms: Sum
    noise: int = ABSOLUTE
    needs_all_rows: bool = False

    @cached_property
    def program(self) -> Program:
        return Program(self.terms)

    @cached_property
    def size(self) -> float:
        """About the nats that it takes to state the formula."""
        cost, constants = self.program.description(input_cost=2.0)
        return cost + _CONSTANT_COST * constants


@dataclass(frozen=True, eq=False)
class FormulaProblem:
    """Each individual is a `Formula`, whose score approximates its log posterior probability.

    `data` holds each input over its entry in `x_units`. `functions` are the codes that formulas may
    use, and `starts` formulas for the first population. It is its own representation.

    `dimensions` holds any physical units that formulas must respect.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(1, 2, size=(30, 2))
    >>> problem = FormulaProblem.of(X, X[:, 0] / X[:, 1], functions=["exp"])
    """

    data: FormulaData
    x_units: Floats
    functions: tuple[int, ...] = tuple(FUNCTIONS.values())
    dimensions: Dimensions | None = None
    starts: tuple[Sum, ...] = ()
    prefers_threads = True

    @classmethod
    def of(cls, X: ArrayLike, y: ArrayLike, functions: Sequence[str] = tuple(FUNCTIONS)) -> Self:
        """For rows in random order. Its formulas are of columns over their median sizes."""
        inputs = np.asarray(X, np.float64)
        target = np.asarray(y, np.float64)
        check_data(inputs, target)
        units = typical_sizes(inputs)
        target = target / typical_sizes(target[:, None])
        data = FormulaData.of(inputs / units, target, np.ones(len(target)))
        return cls(data, units, codes_of(functions))

    @property
    def representation(self) -> Self:
        return self

    @property
    def fingerprint(self) -> tuple[Any, ...]:
        data = self.data
        powers = self.dimensions and (self.dimensions.inputs, self.dimensions.target)
        return data.X, data.y, data.weights, self.functions, powers, self.starts

    @property
    def n_inputs(self) -> int:
        return int(self.data.X.shape[1])

    def score(self, genomes: Sequence[Formula]) -> list[float]:
        return [self.data.assess(g.program).score + self.log_prior(g) for g in genomes]

    def with_score(self, function: Callable[[Sequence[Formula]], Any]) -> Self:
        changed = copy.copy(self)
        vars(changed)["score"] = function
        return changed

    @property
    def has_own_score(self) -> bool:
        """Whether a subclass or `with_score` has put another score in place."""
        return getattr(self.score, "__func__", None) is not FormulaProblem.score

    def log_prior(self, genome: Formula) -> float:
        """0 for a formula that is allowed. The cost of its structure is part of its score."""
        is_consistent = not self.dimensions or self.dimensions.allows(genome.terms)
        return 0.0 if is_consistent and 1 < len(genome.program) <= MOST_NODES else -math.inf

    def tidied(self, terms: Sum) -> Sum:
        """The same function in its standard form."""
        positive = self.data.positive
        terms = simplified(terms, positive)
        if any(factor.code in (GROUP, SIN, COS) for factor in factors_in(terms)):
            has_both_waves = SIN in self.functions and COS in self.functions
            terms = simplified(balanced(terms, positive, has_both_waves), positive)
        return terms

    def sample(self, rng: np.random.Generator) -> Formula:
        """A start if there are any; or else a constant, a line, or a product of powers."""
        if self.starts and rng.random() < 0.5:
            return Formula(self.starts[rng.integers(len(self.starts))], MIXED)
        count = int(rng.integers(2 * self.n_inputs + 1))
        count = min(count, _MOST_INPUTS_OF_A_START, (len(self.data.y) - 1) // 2)
        columns = rng.permutation(self.n_inputs)[:count].tolist()
        terms = self._power_law(columns, is_rounded=rng.random() < 0.6)
        if rng.random() < 0.2:
            terms = (Term(), *(Term((Factor(column),)) for column in columns))
        if self.dimensions:
            terms = self.dimensions.repaired(terms, rng)
        program = Program(self.tidied(terms))
        noise = int(rng.choice([ABSOLUTE, MIXED]))
        fitted = self.data.fit(program, noise, _STEPS_OF_A_START, tolerance=0.5)
        return Formula(program.with_values(fitted.values.tolist()), noise)

    def sample_grown(self, rng: np.random.Generator) -> Formula:
        """A first formula times a bracket, as the search soon makes them."""
        bracket = Factor(GROUP, (Term(), Term((Factor(int(rng.integers(self.n_inputs))),), 0.5)))
        return Formula(self.tidied(tuple(t.times(1.0, bracket) for t in self.sample(rng).terms)))

    def _power_law(self, columns: list[int], is_rounded: bool) -> Sum:
        """From a regression of logarithms, which holds over any range of magnitudes."""
        X = self.data.X[:, columns]
        y = self.data.y
        usable = (y != 0) & (X != 0).all(axis=1)
        if usable.sum() <= len(columns):
            return (Term(),)
        logs = np.log(np.abs(X[usable]))
        log_y = np.log(np.abs(y[usable]))
        exponents = np.linalg.lstsq(logs - logs.mean(axis=0), log_y - log_y.mean(), rcond=1e-8)[0]
        exponents = np.round(2 * exponents) / 2 if is_rounded else exponents
        exponents = np.where(self.data.lowest[columns] < 0, np.round(exponents), exponents)
        exponents = np.where((X == 0).any(axis=0), np.maximum(exponents, 0), exponents).clip(
            -12, 12
        )
        signs = np.sign(y[usable]) * (np.sign(X[usable]) ** np.round(exponents)).prod(axis=1)
        size = math.exp(np.clip(np.mean(log_y - logs @ exponents), -200, 200))
        factors = [Factor(c, (), p) for c, p in zip(columns, exponents.tolist(), strict=True)]
        return (Term(tuple(factors), math.copysign(size, signs.sum())),)

    @cached_property
    def library(self) -> list[list[Factor]]:
        """Families of factors to try beside the inputs."""
        families = families_of(self.data.X, self.x_units, self.functions)
        if units := self.dimensions:
            families = [[f for f in fs if units.of_factor(f) is not None] for fs in families]
        return [family for family in families if family]

    def encode(self, genome: Formula) -> Mapping[str, NDArray[Any]]:
        settings = np.array([genome.noise, genome.needs_all_rows], np.int32)
        return {**genome.program.arrays(), "settings": settings}

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> Formula:
        terms = terms_from(arrays["nodes"], arrays["values"], arrays["is_exact"], self.n_inputs)
        noise, needs_all_rows = arrays["settings"].tolist()
        return Formula(terms, noise, bool(needs_all_rows))
