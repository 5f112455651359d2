"""Chooses a function to apply to a product, by a score test of many functions at several scales."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.formula.kernels.codes import (
    ABS,
    ASIN,
    COS,
    EXP,
    GROUP,
    LOG,
    SIN,
)
from evoplug_neural_tree.formula.kernels.score_tests import BASIS, RESIDUAL, SENSITIVITY
from evoplug_neural_tree.formula.language.algebra import simplified
from evoplug_neural_tree.formula.language.evaluating import as_blocks, values_of
from evoplug_neural_tree.formula.language.expression import Factor, Program, Sum, Term, factors_in

# The largest size of a function's argument.
_SCALES = (0.7, 2.0, 6.0, 20.0)
_SCALES_BELOW_ONE = (0.3, 0.7, 0.95)
_ANGLES = (0.7, 1.4, 2.8)
_SCALES_OF_A_LOGARITHM = (0.3, 0.8, 1.5, 10.0, 100.0, 1e4)
_FINER_SCALES = np.array([1.0, 0.68, 0.2, 0.1])
_FEWEST_ROWS = 4
_EXPONENTS = np.array([1.0, -1.0, 0.5, -0.5, 2.0, -2.0])
_EXPONENT_COSTS = np.array([0.0, 0.0, 1.0, 1.0, 1.0, 1.5])
_ROWS_COUNTED = 6.0  # Few, since a linear test says little about so large a change.
_GRID = 2048  # Points between -1 and 1 at which the shapes are tabulated.
_LINEAR_BELOW = 1e-6


class Shapes(NamedTuple):
    """Functions of input 0, with their `values` on a grid as rows, and the logs of their sizes.

    Those of one kind differ only in their scale.
    """

    factors: list[Factor]
    kinds: list[bytes]
    values: Floats
    logs: Floats


def _candidates(functions: tuple[int, ...]) -> list[Factor]:
    def line(slope: float, offset: float = 0.0) -> Sum:
        return (Term((), offset),) * bool(offset) + (Term((Factor(0),), slope),)

    slopes = [*_SCALES, *(-scale for scale in _SCALES_BELOW_ONE)]
    factors = [Factor(GROUP, line(slope, 1.0), -1.0) for slope in slopes]
    for code in functions:
        if code == EXP:  # Saturation, and the logistic function and its kin.
            growths = [
                Term((Factor(EXP, line(s * scale)),), 1.0, True)
                for scale in _SCALES
                for s in (1, -1)
            ]
            factors += [term.factors[0] for term in growths]
            factors += [
                Factor(GROUP, (Term((), c, True), term)) for term in growths for c in (1.0, -1.0)
            ]
        elif code == LOG:
            factors += [Factor(LOG, line(slope, 1.0)) for slope in slopes]
            factors += [Factor(LOG, line(scale)) for scale in _SCALES_OF_A_LOGARITHM]
        elif code == ABS:
            factors += [Factor(ABS, line(-scale, 1.0)) for scale in _SCALES[1:]]
        else:
            scales = (
                _SCALES_BELOW_ONE if code == ASIN else _ANGLES if code in (SIN, COS) else _SCALES
            )
            factors += [Factor(code, line(scale)) for scale in scales]
    if SIN in functions and COS in functions:
        quotients = [(Factor(SIN, line(s)), Factor(COS, line(s), -1.0)) for s in _ANGLES]
        factors += [Factor(GROUP, (Term(tangent),)) for tangent in quotients]
    return factors


@cache
def _shapes(functions: tuple[int, ...]) -> Shapes:
    factors = _candidates(functions)
    program = Program((Term(tuple(factors)),))
    reach = np.arcsinh(1 / _LINEAR_BELOW)
    grid = _LINEAR_BELOW * np.sinh(np.linspace(-reach, reach, _GRID))
    values = values_of(program, as_blocks(grid[:, None]), program.children(1))[:, :_GRID]
    values = np.ascontiguousarray(values.T)
    alone = [Program((Term((factor,)),)) for factor in factors]
    kinds = [one.nodes.tobytes() + np.sign(one.values).tobytes() for one in alone]
    with np.errstate(divide="ignore"):
        return Shapes(factors, kinds, values, np.log(np.abs(values)))


def _looked_up(table: Floats, arguments: Floats) -> Floats:
    """Rows x shapes, by interpolation, for arguments between -1 and 1."""
    places = (np.arcsinh(arguments / _LINEAR_BELOW) / np.arcsinh(1 / _LINEAR_BELOW) + 1) / 2
    places *= _GRID - 1
    below = np.minimum(places.astype(np.intp), _GRID - 2)
    lower = table[below]
    return np.asarray(lower + (places - below)[:, None] * (table[below + 1] - lower))


def best_shape(
    space: Floats, product: Term, values: Floats, functions: tuple[int, ...],
    rng: np.random.Generator, replaces: bool = False,
) -> Factor | None:  # fmt: skip
    """A function of `product` by which to multiply the term whose tangent `space` this is.

    If it `replaces` the product, it is judged by its ratio to that.
    """
    largest = float(values[np.abs(values).argmax()])
    if not (0 < abs(largest) < np.inf):
        return None
    shapes = _shapes(functions)
    residual = space[RESIDUAL]
    with np.errstate(all="ignore"):
        logs = _looked_up(shapes.logs, values / largest)
        if replaces:
            logs -= np.log(np.maximum(np.abs(values / largest), _LINEAR_BELOW / 100))[:, None]
        overlaps, new = _tested(space, logs)
        count = 1 if replaces else len(_EXPONENTS)
        exponents = _EXPONENTS[:count, None]
        total = residual @ residual
        left = total - 2 * exponents * overlaps + exponents**2 * new
        # The scale is on a coarse grid, so some of what a free exponent would leave counts too.
        left = 0.2 * left + 0.8 * (total - overlaps**2 / new)
        merits = -0.5 * _ROWS_COUNTED * np.log(left / total) - _EXPONENT_COSTS[:count, None]
    power, shape = divmod(_drawn(merits, rng), len(shapes.factors))
    factor = _substituted(shapes.factors[shape], product.times(1 / largest))
    return factor.to(factor.exponent * float(_EXPONENTS[power]))


def best_term(
    space: Floats, product: Term, values: Floats, functions: tuple[int, ...],
    rng: np.random.Generator,
) -> Term | None:  # fmt: skip
    """A multiple of a function of `product`, to add to the sum whose tangent `space` this is."""
    largest = float(values[np.abs(values).argmax()])
    if not (0 < abs(largest) < np.inf):
        return None
    shapes = _shapes(functions)
    with np.errstate(all="ignore"):
        overlaps, new = _tested(space, _looked_up(shapes.values, values / largest))
        shares = overlaps**2 / new / (space[RESIDUAL] @ space[RESIDUAL])
        shape = _drawn(-0.5 * _ROWS_COUNTED * np.log(1 - shares), rng)
        coefficient = float(overlaps[shape] / new[shape])
    return Term((_substituted(shapes.factors[shape], product.times(1 / largest)),), coefficient)


def reshapings(
    program: Program, node: int, blocks: Floats, functions: tuple[int, ...],
    rng: np.random.Generator,
) -> Iterator[Sum]:  # fmt: skip
    """The formula with other functions in place of the factor or the whole sum at `node`.

    Each is a function of one of the products in that factor, times a power of that product. Those
    that match the factor best come first.
    """
    factor = program.parts[node]
    if not (products := _products_in(factor)):
        return
    product = products[int(rng.random() * len(products))]
    pair = Program((Term((Factor(GROUP, (Term((factor,)),)), Factor(GROUP, (product,)))),))
    old, values = values_of(pair, blocks, pair.children(1))
    usable = (old != 0) & (values != 0) & np.isfinite(old) & np.isfinite(values)
    if usable.sum() < _FEWEST_ROWS:
        return
    old = old[usable]
    values = values[usable]
    shapes = _shapes(functions)
    slopes = _FINER_SCALES / values[np.abs(values).argmax()]
    with np.errstate(all="ignore"):
        logs = np.hstack([_looked_up(shapes.logs, slope * values) for slope in slopes])
        lines = np.column_stack([np.log(np.abs(old)), np.log(np.abs(values)), logs])
        means = lines.mean(axis=0)
        lines -= means
        overlaps = lines[:, :2].T @ lines
        exponents = _EXPONENTS[:, None]
        left = overlaps[1, 0] - exponents * overlaps[1, 2:]
        powers = np.round(left / overlaps[1, 1])
        misses = overlaps[0, 0] - 2 * exponents * overlaps[0, 2:]
        misses += exponents**2 * np.einsum("rs,rs->s", lines, lines)[2:]
        misses += powers * (powers * overlaps[1, 1] - 2 * left)
        costs = np.log(np.abs(misses) + 1e-9) + _EXPONENT_COSTS[:, None]
    seen = set()
    for best in np.argsort(costs, axis=None)[: np.isfinite(costs).sum()].tolist():
        row, column = divmod(best, logs.shape[1])
        scale, shape = divmod(column, len(shapes.factors))
        exponent = float(_EXPONENTS[row])
        new = _substituted(shapes.factors[shape], product.times(float(slopes[scale])))
        if (kind := (shapes.kinds[shape], exponent)) in seen:
            continue
        seen.add(kind)
        power = Factor(GROUP, (product,), float(powers[row, column]))
        term = Term((new.to(new.exponent * exponent), power))
        with np.errstate(all="ignore"):
            ratios = old / values_of(Program((term,)), blocks)[0, usable]
        term = term.times(float(np.sort(ratios)[len(ratios) // 2]))
        if math.isfinite(term.coefficient):
            yield program.replacing(node, Factor(GROUP, (term,)))


def _products_in(factor: Factor) -> list[Term]:
    """The arguments of its functions, and the ratios of terms in its brackets, at every depth."""
    products = []
    for code, terms, _ in (factor, *factors_in(factor.terms)):
        plain = [term for term in terms if all(inner.code >= 0 for inner in term.factors)]
        if code != GROUP:
            products += [Term(term.factors) for term in terms]
        for first, second in permutations(plain if code == GROUP else (), 2):
            products.append(
                Term(first.factors).times(1.0, *[f.to(-f.exponent) for f in second.factors])
            )
    rounded = []
    for (product,) in [simplified((product,)) or (Term(),) for product in products]:
        if sizes := [abs(inner.exponent) for inner in product.factors]:
            unit = 1.0 if all(size % 1 == 0 for size in sizes) else max(sizes)
            factors = [inner.to(float(round(inner.exponent / unit))) for inner in product.factors]
            rounded.append(Term(tuple(factors)))
    return rounded


def _tested(space: Floats, table: Floats) -> tuple[Floats, Floats]:
    """Each column's product with the residual, and its squared length outside the tangent space."""
    columns = table * space[SENSITIVITY][:, None]
    along = space[BASIS:] @ columns
    new = np.einsum("rs,rs->s", columns, columns) - np.einsum("bs,bs->s", along, along)
    return space[RESIDUAL] @ columns, new


def _drawn(merits: Floats, rng: np.random.Generator) -> int:
    merits = np.where(np.isfinite(merits), merits, -np.inf)
    return int(np.argmax(merits + 0.7 * rng.gumbel(size=merits.shape)))


def _substituted(factor: Factor, argument: Term) -> Factor:
    terms = []
    for term in factor.terms:
        if term.factors == (Factor(0),):
            terms.append(argument.times(term.coefficient))
        else:
            factors = tuple([_substituted(inner, argument) for inner in term.factors])
            terms.append(term._replace(factors=factors))
    return factor._replace(terms=tuple(terms))
