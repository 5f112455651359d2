"""A formula as nested sums and products, and as the flat arrays that kernels take."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import evoplug as ep
from evoplug.errors import require_choice
from evoplug.numerics.arrays import Bools, Floats, Ints
from evoplug_neural_tree.formula.kernels.codes import (
    ABS,
    ASIN,
    ATAN,
    COS,
    COSH,
    EXP,
    GROUP,
    LOG,
    SIN,
    TANH,
    TERM,
)
from evoplug_neural_tree.kernels.labels import activation_code
from evoplug_neural_tree.kernels.plugin_activations import link

FUNCTIONS = {
    "exp": EXP, "log": LOG, "sin": SIN, "cos": COS, "tanh": TANH,
    "abs": ABS, "asin": ASIN, "atan": ATAN, "cosh": COSH,
}  # fmt: skip

# The nats that it takes to state each part. Rarer functions take more.
_TERM_COST = 1.0
_FUNCTION_COSTS = {GROUP: 1.0, EXP: 3.0, SIN: 3.0, COS: 3.0, LOG: 3.5, TANH: 4.5, ABS: 4.0}
_RARE_FUNCTION_COST = 5.5
_HIGH_POWER_COST = 2.0  # Of anything but an input.
_FITTED_EXPONENT_COST = 7.0
_LARGEST_EXPONENT = 12.0  # That counts as simple.

MOST_DEPTH = 40  # Of nodes.


@lru_cache(maxsize=1024)
def exponent_cost(exponent: float) -> float:
    """The nats that it takes to state an exponent, beyond those of 1."""
    size = abs(exponent)
    if is_fitted(size):
        return _FITTED_EXPONENT_COST
    cost = 0.4 if exponent < 0 else 0.0
    if size % 1 == 0:
        return cost + 1.5 * math.log(max(size, 1.0))
    if size % 0.5 == 0:
        return cost + 1.2 + 1.3 * math.log(2 * size)
    return cost + 3.5 + size


class Factor(NamedTuple):
    """The input in column `code`, or the function `code` of the sum of `terms`, to a power."""

    code: int
    terms: "Sum" = ()
    exponent: float = 1.0

    def to(self, exponent: float) -> "Factor":
        return Factor(self.code, self.terms, exponent)


class Term(NamedTuple):
    """A coefficient times its factors. An exact coefficient is not fitted."""

    factors: tuple[Factor, ...] = ()
    coefficient: float = 1.0
    is_exact: bool = False

    def times(self, multiple: float, *factors: Factor) -> "Term":
        is_exact = self.is_exact and abs(multiple) == 1
        return Term((*self.factors, *factors), self.coefficient * multiple, is_exact)


Sum = tuple[Term, ...]


def function_names() -> dict[int, str]:
    """By code: the built-in functions, and the activations that plugins register."""
    plugins = {-activation_code(name): name for name in ep.registry.names("activation")}
    return plugins | {code: name for name, code in FUNCTIONS.items()}


def codes_of(functions: Sequence[str]) -> tuple[int, ...]:
    if isinstance(functions, str):
        raise ValueError(f"functions must be a list of names, but is {functions!r}.")
    codes = {name: code for code, name in function_names().items()}
    for name in functions:
        require_choice("A function", name, list(codes))
        if name not in FUNCTIONS:
            link(name)
    return tuple(codes[name] for name in functions)


def scaled(terms: Sum, multiple: float) -> Sum:
    return tuple([term.times(multiple) for term in terms])


def loosened(terms: Sum) -> Sum:
    """With no coefficient exact."""
    return tuple([
        Term(tuple([f._replace(terms=loosened(f.terms)) if f.terms else f for f in factors]), value)
        for factors, value, _ in terms
    ])  # fmt: skip


def is_fitted(exponent: float) -> bool:
    return abs(exponent) > _LARGEST_EXPONENT or (12 * exponent) % 1 != 0


def factors_in(terms: Sum) -> Iterator[Factor]:
    """At every depth."""
    for term in terms:
        for factor in term.factors:
            yield factor
            yield from factors_in(factor.terms)


class Program:
    """A formula's nodes in preorder. Node 0 is the whole sum, as a group."""

    def __init__(self, terms: Sum) -> None:
        self.terms = terms
        self.parts: list[Any] = []
        self.links: list[tuple[int, int]] = []
        values: list[float] = []
        self._add(Factor(GROUP, terms), -1, values)
        self.nodes = np.array(self.links, np.int32)
        self.values = np.array(values, np.float64)

    def _add(self, factor: Factor, parent: int, values: list[float]) -> None:
        parts = self.parts
        node = len(parts)
        parts.append(factor)
        self.links.append((factor.code, parent))
        values.append(factor.exponent)
        for term in factor.terms:
            term_node = len(parts)
            parts.append(term)
            self.links.append((TERM, node))
            values.append(term.coefficient)
            for inner in term.factors:
                self._add(inner, term_node, values)

    def __len__(self) -> int:
        return len(self.parts)

    @cached_property
    def term_nodes(self) -> list[int]:
        return [node for node, (code, _) in enumerate(self.links) if code == TERM]

    @cached_property
    def sum_nodes(self) -> list[int]:
        return [node for node, (code, _) in enumerate(self.links) if code < TERM]

    @cached_property
    def factor_nodes(self) -> list[int]:
        return [node for node, (code, _) in enumerate(self.links) if code != TERM and node]

    @property
    def inputs(self) -> list[int]:
        """The columns that it reads."""
        return sorted({code for code, _ in self.links if code >= 0})

    def children(self, node: int) -> list[int]:
        return [child for child, (_, parent) in enumerate(self.links) if parent == node]

    @cached_property
    def is_constant(self) -> Bools:
        """Which values are fitted: coefficients that are not exact, and unrounded exponents."""
        return np.array([
            not part.is_exact if type(part) is Term else is_fitted(part.exponent)
            for part in self.parts
        ])  # fmt: skip

    @cached_property
    def form(self) -> bytes:
        """The same for formulas that differ only in their fitted constants."""
        return self.nodes.tobytes() + np.where(self.is_constant, 0.0, self.values).tobytes()

    def description(self, input_cost: float) -> tuple[float, int]:
        """The nats that it takes to state the structure, and the number of fitted constants."""
        cost = 0.0
        constants = 0
        for part in self.parts[1:]:
            if type(part) is Term:
                cost += _TERM_COST
                constants += not part.is_exact
                continue
            if is_fitted(part.exponent):
                constants += 1
                cost += _FITTED_EXPONENT_COST / 2  # The rest is its cost as a constant.
            else:
                cost += exponent_cost(part.exponent)
            if part.code >= 0:
                cost += input_cost
                continue
            cost += _HIGH_POWER_COST * (abs(part.exponent) > 2)
            cost += _FUNCTION_COSTS.get(part.code, _RARE_FUNCTION_COST)
            if part.code in (GROUP, ABS):  # One coefficient inside could as well be outside.
                constants -= not any(term.is_exact for term in part.terms)
        return cost, constants

    def arrays(self) -> dict[str, NDArray[Any]]:
        """What `terms_from` takes."""
        is_exact = np.array([type(part) is Term and part.is_exact for part in self.parts])
        return {"nodes": self.nodes, "values": self.values, "is_exact": is_exact}

    def with_values(self, values: Sequence[float]) -> Sum:
        remaining = iter(values[1:])

        def rebuilt(terms: Sum) -> Sum:
            result = []
            for term in terms:
                coefficient = next(remaining)
                factors = []
                for code, inner, _ in term.factors:
                    exponent = next(remaining)
                    factors.append(Factor(code, inner and rebuilt(inner), exponent))
                result.append(Term(tuple(factors), coefficient, term.is_exact))
            return tuple(result)

        return rebuilt(self.terms)

    def replacing(self, node: int, *parts: Any) -> Sum:
        """The formula with any number of terms in place of a term, or factors for a factor."""
        while node:
            parent = self.links[node][1]
            place = sum(link[1] == parent for link in self.links[parent:node])
            owner = self.parts[parent]
            if type(owner) is Term:
                factors = (*owner.factors[:place], *parts, *owner.factors[place + 1 :])
                parts = (Term(factors, owner.coefficient, owner.is_exact),)
            else:
                terms = (*owner.terms[:place], *parts, *owner.terms[place + 1 :])
                parts = (Factor(owner.code, terms, owner.exponent),)
            node = parent
        whole: Sum = parts[0].terms
        return whole

    def with_sum(self, node: int, terms: Sum) -> Sum:
        """The formula with another sum inside the function at `node`."""
        factor = self.parts[node]
        return self.replacing(node, Factor(factor.code, terms, factor.exponent))


def terms_from(nodes: Ints, values: Floats, is_exact: Bools, n_inputs: int) -> Sum:
    """The formula that a `Program`'s arrays hold. It raises `ValueError` if they hold none."""
    links = nodes.tolist()
    known = {GROUP, *function_names()}
    children: list[list[Any]] = [[] for _ in links]
    depths = [0]
    for node, (code, parent) in enumerate(links[1:], 1):
        is_sound = 0 <= parent < node and links[parent][0] < 0 and depths[parent] < MOST_DEPTH
        if not (is_sound and (code == TERM) != (links[parent][0] == TERM) and code < n_inputs):
            raise ValueError(f"node {node} of the formula is out of place")
        if code < TERM and code not in known:
            raise ValueError("the formula uses a function from a plugin that is not installed")
        depths.append(depths[parent] + 1)
    if links[:1] != [[GROUP, -1]]:
        raise ValueError("the formula has no root")
    for node in range(len(links) - 1, 0, -1):
        code, parent = links[node]
        inner = tuple(reversed(children[node]))
        value = float(values[node])
        part = (
            Term(inner, value, bool(is_exact[node])) if code == TERM else Factor(code, inner, value)
        )
        children[parent].append(part)
    return tuple(reversed(children[0]))
