"""Finds products that would explain a formula's residual, for the operators to build on."""

import math
from typing import NamedTuple, TypeVar

import numpy as np

from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.formula.kernels import score_tests
from evoplug_neural_tree.formula.kernels.codes import ADJOINT, DERIVATIVE, GROUP
from evoplug_neural_tree.formula.kernels.score_tests import (
    MERIT,
    RESULTS,
    SENSITIVITY,
    SHARE,
    WORK_LINES,
)
from evoplug_neural_tree.formula.language.evaluating import derivatives_of, values_of
from evoplug_neural_tree.formula.language.expression import Factor, Program, Term
from evoplug_neural_tree.formula.search.problem import Formula, FormulaProblem

Item = TypeVar("Item")

_MOST_INPUTS = 10  # That one test tries.
_MOST_FROM_THE_LIBRARY = 20
_CLIMBS = 5
_SCANS = 20
_FREQUENCIES = 18
_LONG_SCANS = 2
_FREQUENCIES_OF_A_LONG_SCAN = 800  # About 200 periods.
_SHARE_OF_LONG_SCANS = 0.25
_REUSE_COST = 2.0  # Nats, for a factor that the formula has already.
_LIBRARY_COST = 5.0
_CHANCE_FINDING = 16.0  # Rows times the share explained, which the best of many tests reaches.


def any_of(items: "list[Item] | tuple[Item, ...]", rng: np.random.Generator) -> Item:
    return items[int(rng.random() * len(items))]


class Suggestion(NamedTuple):
    """A product of `factors`, whose root mean square is `size`.

    It would enter as `coefficient` times itself, or times ``sin(frequency * product + phase)``, and
    explain `share` of the residual on these `blocks`, whose tangent `space` is kept.
    """

    factors: tuple[Factor, ...]
    space: Floats
    blocks: Floats
    share: float
    coefficient: float
    size: float
    frequency: float
    phase: float

    @property
    def needs_all_rows(self) -> bool:
        return len(self.blocks) > 1


def widened(term: Term, problem: FormulaProblem, rng: np.random.Generator) -> Term:
    """The term times positive inputs to the power 0, from where a fit can move them."""
    present = {factor.code for factor in term.factors}
    lowest = problem.data.lowest
    absent = [c for c in _some_inputs(problem, rng) if c not in present and lowest[c] > 0]
    return term.times(1.0, *[Factor(column, (), 0.0) for column in absent])


def _some_inputs(problem: FormulaProblem, rng: np.random.Generator) -> list[int]:
    most = min(_MOST_INPUTS, max(1, len(problem.data.y) // 4))
    if problem.n_inputs <= most:
        return list(range(problem.n_inputs))
    return list(map(int, rng.permutation(problem.n_inputs)[:most]))


def suggest(
    formula: Formula, program: Program, site: int, problem: FormulaProblem,
    rng: np.random.Generator, carrier: Term | None = None,
) -> Suggestion | None:  # fmt: skip
    """What to add to the sum at node `site`, or to the logarithm of the term there.

    With a `carrier` it is a wave times that. It looks at one block of rows, and sometimes at all
    of them if that shows no more than chance would.
    """
    blocks = problem.data.blocks
    first = int(rng.random() * len(blocks))
    suggestion = _tested(formula, program, site, problem, blocks[first : first + 1], rng, carrier)
    is_slight = suggestion and suggestion.share * blocks.shape[2] < _CHANCE_FINDING
    if is_slight and len(blocks) > 1 and rng.random() < 0.3:
        return _tested(formula, program, site, problem, blocks, rng, carrier)
    return suggestion


def _tested(
    formula: Formula, program: Program, site: int, problem: FormulaProblem, blocks: Floats,
    rng: np.random.Generator, carrier: Term | None,
) -> Suggestion | None:  # fmt: skip
    space = tangent_space(formula.noise, program, site, problem, blocks, rng.random() < 0.6)
    if space is None:
        return None
    n_rows = space.shape[1]
    as_wave = carrier is not None
    if carrier and carrier.factors:
        space[SENSITIVITY] *= values_of(Program((carrier,)), blocks)[0]
    atoms, costs = _atoms(program, problem, rng)
    lines = Program((Term(tuple(atoms)),))
    table = values_of(lines, blocks, lines.children(1))
    rows_counted = n_rows * (1.0 if len(blocks) > 1 else 0.2 + 0.8 * rng.random())
    is_long = as_wave and rng.random() < _SHARE_OF_LONG_SCANS
    count = _LONG_SCANS if is_long else _SCANS if as_wave else _CLIMBS
    products = _first_products(program, atoms, count, rng)
    results = np.zeros((count, RESULTS))
    room = np.empty((WORK_LINES, n_rows))
    if as_wave:
        frequencies = _FREQUENCIES_OF_A_LONG_SCAN if is_long else _FREQUENCIES
        score_tests.scan(space, table, costs, rows_counted, products, frequencies, room, results)
    else:
        score_tests.climb(space, table, costs, rows_counted, products, room, results)
    chosen = int(np.argmax(results[:, MERIT] + 3 * rng.gumbel(size=count)))
    if results[chosen, MERIT] == -math.inf:
        return None
    powers = zip(atoms, products[chosen].tolist(), strict=True)
    factors = tuple([atom.to(float(exponent)) for atom, exponent in powers if exponent])
    return Suggestion(factors, space, blocks, *results[chosen, SHARE:].tolist())


def tangent_space(
    noise: int, program: Program, site: int, problem: FormulaProblem, blocks: Floats,
    frees_exponents: bool,
) -> Floats | None:  # fmt: skip
    """The lines that score tests take, or None if the formula is undefined.

    The residual is the part that the free values cannot explain. The sensitivity is the change in
    the predictions for each unit added to the sum at `site`, or to the logarithm of the term there.
    """
    data = problem.data
    is_free = data.adjustable(program, blocks) if frees_exponents else program.is_constant
    is_term = type(program.parts[site]) is Term
    first = (DERIVATIVE, 0), (DERIVATIVE if is_term else ADJOINT, site)
    space = derivatives_of(program, is_free, blocks, noise, data.floors[noise], first)
    if is_term:
        space[SENSITIVITY] *= program.values[site]
    used = score_tests.orthonormalise(space)
    return space[:used] if used else None


def _atoms(
    program: Program, problem: FormulaProblem, rng: np.random.Generator
) -> tuple[list[Factor], Floats]:
    """Inputs, the formula's own factors, and sometimes some of the library's; and their costs."""
    input_cost = problem.data.input_cost
    costs = {Factor(column): input_cost for column in _some_inputs(problem, rng)}
    for node in program.factor_nodes:
        code, terms, _ = program.parts[node]
        if code >= 0:
            costs[Factor(code)] = input_cost
        elif rng.random() < 0.7:
            costs[Factor(code, terms)] = input_cost + _REUSE_COST
            if code != GROUP and len(terms) > 1:
                costs[Factor(GROUP, terms)] = input_cost + _REUSE_COST
    if problem.library and rng.random() < 0.55:
        family = any_of(problem.library, rng)
        for place in rng.permutation(len(family))[:_MOST_FROM_THE_LIBRARY].tolist():
            costs.setdefault(family[place], input_cost + _LIBRARY_COST)
    return list(costs), np.array(list(costs.values()))


def _first_products(
    program: Program, atoms: list[Factor], count: int, rng: np.random.Generator
) -> Ints:
    """Rows of exponents: of one to three atoms at random, or else as in one of the terms."""
    products = np.zeros((count, len(atoms)), np.int32)
    places = {atom[:2]: place for place, atom in enumerate(atoms)}
    for row, (kind, length, *draws) in enumerate(rng.random((count, 8)).tolist()):
        if kind < 0.25:
            term = program.parts[program.term_nodes[int(length * len(program.term_nodes))]]
            for factor in term.factors:
                if factor[:2] in places:
                    products[row, places[factor[:2]]] = max(-4, min(round(factor.exponent), 4))
            continue
        for atom in range(1 + int(3 * length * length + 0.3) % 3):
            sign = -1 if draws[3 + atom] < (0.4 if atom else 0.15) else 1
            products[row, int(draws[atom] * len(atoms))] += sign
    return products
