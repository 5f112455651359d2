"""Physical units: reading them, and keeping formulas consistent with them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, islice
from typing import Self

import numpy as np

from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.formula.kernels.codes import ABS, GROUP
from evoplug_neural_tree.formula.language.expression import Factor, Sum, Term
from evoplug_neural_tree.formula.language.parsing import parse

_DERIVED = {
    "rad": "1", "sr": "1", "Hz": "1/s", "N": "kg*m/s**2", "Pa": "N/m**2", "J": "N*m", "W": "J/s",
    "C": "A*s", "V": "W/A", "F": "C/V", "ohm": "V/A", "S": "A/V", "Wb": "V*s", "T": "Wb/m**2",
    "H": "Wb/A",
}  # fmt: skip
_NAME = re.compile(r"(?:[^\W\d]|[%°])[\w%°]*")
_RAISED = re.compile("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_LOWERED = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_TOLERANCE = 1e-9
_MOST_SUBSETS = 3000  # Of the inputs, tried for a product with given dimensions.


def powers_in(unit: str) -> dict[str, float]:
    """The power of each base unit. Any name but those of SI's derived units is a base unit."""
    if not isinstance(unit, str):
        raise ValueError(f"A unit must be text such as 'kg*m/s**2' or '1', but is {unit!r:.60}.")
    text = _RAISED.sub(lambda digits: f"**{digits[0].translate(_LOWERED)}", unit)
    text = re.sub(r"[·⋅]|(?<=[\w)%°])\s+(?=[\w(%°])", "*", text.strip() or "1")
    names = list(dict.fromkeys(_NAME.findall(text)))
    # Names such as "in" and "°C" are not Python's.
    text = _NAME.sub(lambda name: f"u{names.index(name[0])}", text)
    try:
        terms = parse(text, [f"u{place}" for place in range(len(names))], range(len(names)))
    except ValueError:
        terms = ()
    if len(terms) != 1 or terms[0].coefficient != 1 or any(f.code < 0 for f in terms[0].factors):
        raise ValueError(
            f"A unit must be a product of powers, as 'kg*m/s**2' is, not {unit!r:.60}."
        )
    powers: dict[str, float] = {}
    for code, _, exponent in terms[0].factors:
        name = names[code]
        for base, power in (powers_in(_DERIVED[name]) if name in _DERIVED else {name: 1}).items():
            powers[base] = powers.get(base, 0.0) + power * exponent
    return powers


@dataclass(frozen=True, eq=False)
class Dimensions:
    """The powers of the base units in each input, as rows, and in the target.

    Constants have no units, so a physical constant must be one of the inputs.
    """

    inputs: Floats
    target: Floats
    _products: dict[bytes, list[tuple[Factor, ...]]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, units: Mapping[str, str], input_names: Sequence[str], target_name: str) -> Self:
        names = [*input_names, target_name]
        if not isinstance(units, Mapping):
            raise ValueError(f"units must be a dict with a unit for each of {names}.")
        if missing := [name for name in names if name not in units]:
            raise ValueError(f"units lacks {missing}. Give '1' for a column that has no unit.")
        powers = [powers_in(units[name]) for name in names]
        bases = sorted({base for column in powers for base in column}) or ["1"]
        table = np.array([[column.get(base, 0.0) for base in bases] for column in powers])
        dimensions = cls(table[:-1], table[-1])
        if not dimensions._products_with(dimensions.target):
            raise ValueError(
                f"No product of the inputs has the unit of {target_name!r}, {units[target_name]}. "
                f"Add each physical constant that the law needs as a column, with its unit."
            )
        return dimensions

    def allows(self, terms: Sum) -> bool:
        return _agree(self._of_sum(terms), self.target)

    def of_factor(self, factor: Factor) -> Floats | None:
        """None if it is inconsistent."""
        inner = self.inputs[factor.code] if factor.code >= 0 else self._of_sum(factor.terms)
        if inner is None or (factor.code < 0 and factor.code not in (GROUP, ABS)):
            return inner if _agree(inner, 0 * self.target) else None
        return np.asarray(factor.exponent * inner)

    def _of_term(self, term: Term) -> Floats | None:
        total = 0 * self.target
        for factor in term.factors:
            if (powers := self.of_factor(factor)) is None:
                return None
            total = total + powers
        return total

    def _of_sum(self, terms: Sum) -> Floats | None:
        first, *others = [self._of_term(term) for term in terms] or [None]
        return first if first is not None and all(_agree(o, first) for o in others) else None

    def repaired(self, terms: Sum, rng: np.random.Generator) -> Sum:
        """With exponents rounded, and each term times the few inputs that make it consistent."""
        return self._repaired(terms, self.target, rng)

    def _repaired(self, terms: Sum, wanted: Floats | None, rng: np.random.Generator) -> Sum:
        result = []
        for term in terms:
            factors = []
            for code, inner, exponent in term.factors:
                inside = None if code in (GROUP, ABS) else 0 * self.target
                rounded = exponent if (12 * exponent) % 1 == 0 else round(2 * exponent) / 2
                factors.append(Factor(code, inner and self._repaired(inner, inside, rng), rounded))
            repaired = term._replace(factors=tuple(factors))
            powers = self._of_term(repaired)
            wanted = powers if wanted is None else wanted
            if powers is not None and wanted is not None:
                products = self._products_with(wanted - powers) or [()]
                place = min(int(rng.geometric(0.5)), len(products)) - 1
                repaired = repaired.times(1.0, *products[place])
            result.append(repaired)
        return tuple(result)

    def _products_with(self, powers: Floats) -> list[tuple[Factor, ...]]:
        """Products of few inputs that have these dimensions, the simplest first."""
        key = (powers.round(6) + 0.0).tobytes()
        if key not in self._products:
            self._products[key] = [()] if _agree(powers, 0 * powers) else self._solutions(powers)
        return self._products[key]

    def _solutions(self, powers: Floats) -> list[tuple[Factor, ...]]:
        columns = np.flatnonzero(self.inputs.any(axis=1)).tolist()
        rank = np.linalg.matrix_rank(self.inputs)
        subsets = np.array(list(islice(combinations(columns, rank), _MOST_SUBSETS)), np.intp)
        if not subsets.size:
            return []
        matrices = self.inputs[subsets].transpose(0, 2, 1)
        exponents = np.round(12 * np.linalg.pinv(matrices) @ powers) / 12
        misses = np.abs(np.einsum("sbi,si->sb", matrices, exponents) - powers).max(axis=1)
        products = {
            tuple(Factor(c, (), p) for c, p in zip(subset, solution, strict=True) if p)
            for subset, solution, miss in zip(
                subsets.tolist(), exponents.tolist(), misses, strict=True
            )
            if miss < _TOLERANCE
        }
        return sorted(products, key=lambda product: (_awkwardness(product), product))


def _awkwardness(product: tuple[Factor, ...]) -> float:
    return sum(1 + abs(factor.exponent) + 2 * (factor.exponent % 1 != 0) for factor in product)


def _agree(first: Floats | None, second: Floats) -> bool:
    return first is not None and bool(np.abs(first - second).max() < _TOLERANCE)
