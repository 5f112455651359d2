"""A tree as a formula in the user's units, and that formula as text and LaTeX."""

import copy
import keyword
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from evoplug.categories import FeatureName, Level
from evoplug.numerics.scaling import Scaling
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.genome.units import Unit
from evoplug_neural_tree.kernels.labels import HINGE_ROUNDING, RAMP_ROUNDING
from evoplug_neural_tree.kernels.plugin_activations import link
from evoplug_neural_tree.kernels.warping import Warps
from evoplug_neural_tree.model.links import IDENTITY, Link, LogLink

_MOST_EXPANDED = 12  # Terms that a product of inputs may be multiplied out to.
_FAR_FROM_ZERO = 30  # Units. Multiplying out such an input would cancel too many digits.
_SAFE_PRODUCTS = 1e-200, 1e200  # Of two coefficients, with room for further factors.
_ROUNDING_ERROR = 1e-14  # Of a difference, against the size of its terms.
_TERMS_IN_BRACKETS = 100  # Python cannot compile a flat sum of thousands.
_TABLE = "X"  # In a formula, what holds the columns whose names are no variables.
_LAGGED = re.compile(r"(.+)(\[t(?:-[1-9][0-9]*)?\])", re.DOTALL)

USUAL = ("tanh", "asinh", "exp")
ROUNDINGS = {"ramp": RAMP_ROUNDING, "hinge": HINGE_ROUNDING}
DEFINITIONS = {
    "sigmoid": "1/(1 + exp(-z))",
    **{name: f"(z + sqrt(z**2 + {rounding:g}))/2" for name, rounding in ROUNDINGS.items()},
    "bump": "exp(-z**2)",
}


class Call(NamedTuple):
    """An activation of a sum. With ``"identity"`` it is that sum in brackets."""

    activation: str
    argument: tuple[tuple["Factors", float], ...]


Factors = tuple[int | Call, ...]
"""Input columns and calls, to be multiplied."""
Sum = dict[Factors, float]


def formula_of(
    tree: NeuralTree,
    inputs: Scaling,
    warps: Warps,
    target: Scaling,
    column: int,
    target_link: Link = IDENTITY,
) -> Sum:
    """The tree between its scalings, with those and its linear units multiplied out."""
    weights = tree.weights.tolist()

    def of_node(node: int) -> Sum:
        label = tree.labels.item(node)
        if label >= len(inputs.unit):
            source, gain, shift, height, level = warps.table[label - len(inputs.unit)].tolist()
            inner = _added({(): shift}, _input(int(source), inputs), gain)
            return _added({(): level}, _called("asinh", inner), height)
        if label >= 0:
            return _input(label, inputs)
        unit = Unit.of_label(label)
        children = tree.children(node)
        parts = [_added({}, of_node(child), weights[child]) for child in children]
        net: Sum = {(): weights[node + 1]}
        for part in parts:
            net = _added(net, part, 1.0) if unit.combination == "sum" else _times(net, part)
        return net if unit.activation == "identity" else _called(unit.activation, net)

    scale = float(target.unit[column])
    level = float(target.centre[column]) - scale * target.middle
    if not isinstance(target_link, LogLink):
        return _added({(): level}, of_node(0), scale)
    exponent = _added({(): math.log(scale) + target_link.level}, of_node(0), target_link.gain)
    origin = level + scale * target_link.origin
    is_zero = abs(origin) <= _ROUNDING_ERROR * abs(level)
    return _added({(): 0.0 if is_zero else origin}, _called("exp", exponent), 1.0)


def _input(column: int, scaling: Scaling) -> Sum:
    gain = 1 / (scaling.unit.item(column) or math.inf)
    centre = scaling.centre.item(column)
    if abs(centre) * gain > _FAR_FROM_ZERO:
        return _added(
            {(): scaling.middle}, _called("identity", {(column,): 1.0, (): -centre}), gain
        )
    return _added({(): scaling.middle - gain * centre}, {(column,): 1.0}, gain)


def _added(first: Sum, second: Sum, weight: float) -> Sum:
    total = dict(first)
    for factors, coefficient in second.items():
        total[factors] = total.get(factors, 0.0) + weight * coefficient
    return {factors: coefficient for factors, coefficient in total.items() if coefficient}


def _called(activation: str, argument: Sum) -> Sum:
    return {(Call(activation, tuple(argument.items())),): 1.0}


def _times(first: Sum, second: Sum) -> Sum:
    has_calls = any(isinstance(f, Call) for side in (first, second) for term in side for f in term)
    is_scaling = () in first and len(first) == 1
    low, high = _SAFE_PRODUCTS
    if not all(low < abs(a * b) < high for a in first.values() for b in second.values()):
        # Extreme units.
        first = _called("identity", first)
        second = _called("identity", second)
    elif not is_scaling and (has_calls or len(first) * len(second) > _MOST_EXPANDED):
        first, second = (_called("identity", s) if len(s) > 1 else s for s in (first, second))
    product: Sum = {}
    for left, weight in first.items():
        terms = {tuple(sorted(left + right, key=_order)): c for right, c in second.items()}
        product = _added(product, terms, weight)
    return product


def _order(factor: int | Call) -> tuple[float, str]:
    return (factor, "") if isinstance(factor, int) else (math.inf, repr(factor))


def _terms(formula: Sum) -> list[tuple[Factors, float]]:
    """Constant, inputs, their products, and then the rest."""

    def rank(factors: Factors) -> tuple[bool, int, list[tuple[float, str]]]:
        return any(isinstance(f, Call) for f in factors), len(factors), list(map(_order, factors))

    return sorted(formula.items(), key=lambda term: rank(term[0]))


class Text:
    """Writes a formula for a reader, with odd names in quotes. `digits` None is exact."""

    times = "*"
    power = "{}**{}"
    brackets = "({})"

    def __init__(self, names: Sequence[str], digits: int | None) -> None:
        self.names = names
        self.digits = digits

    def write(self, formula: Sum, between: str = " ") -> str:
        written = []
        for factors, coefficient in _terms(formula):
            parts = [] if abs(coefficient) == 1 and factors else [self.number(abs(coefficient))]
            for factor, repeats in groupby(factors):
                text = self.factor(factor)
                count = len(list(repeats))
                parts.append(self.power.format(text, count) if count > 1 else text)
            written.append(("- " if coefficient < 0 else "+ ") + self.times.join(parts))
        return re.sub(r"^\+ |(?<=^-) ", "", between.join(written)) or "0"

    def factor(self, factor: int | Call) -> str:
        if isinstance(factor, int):
            return self.name(self.names[factor])
        is_shift = factor.activation == "identity" and [c for _, c in factor.argument][:1] == [1]
        # A far centre needs its digits.
        writer = self._exact() if is_shift else self
        inner = self.brackets.format(writer.write(dict(factor.argument)))
        return (
            inner if factor.activation == "identity" else self.function(factor.activation) + inner
        )

    def _exact(self) -> "Text":
        exact = copy.copy(self)
        exact.digits = None
        return exact

    def number(self, value: float) -> str:
        if self.digits is not None:
            return f"{value:.{self.digits}g}"
        if abs(value) < 1e6:  # repr has an exponent below 1e-4, but none until 1e16.
            return repr(value)
        return min(repr(value), np.format_float_scientific(value, trim="-"), key=len)

    def name(self, name: str) -> str:
        return self.feature(name) if isinstance(name, FeatureName) else self.column(name)

    def feature(self, name: FeatureName) -> str:
        if name.kind == "level":
            return self.indicator(name.source, next(iter(name.values)))
        return self.call(name.partition("(")[0], self.column(name.source))

    def indicator(self, source: str, level: Level) -> str:
        return f"({self.column(source)} == {level!r})"

    def call(self, function: str, argument: str) -> str:
        return f"{function}({argument})"

    def spelt_out(self, name: FeatureName) -> str:
        """An effect as a sum over its levels."""
        terms = [self.number(name.base)] * (bool(name.base) or not name.values)
        for level, value in name.values.items():
            terms.append(self.number(value) + self.times + self.indicator(name.source, level))
        starts = range(0, len(terms), _TERMS_IN_BRACKETS)
        sums = [_summed(terms[first : first + _TERMS_IN_BRACKETS]) for first in starts]
        return sums[0] if len(sums) == 1 else " + ".join(map(self.brackets.format, sums))

    def column(self, name: str) -> str:
        return name if re.fullmatch(r"[^\W\d]\w*(\[t(-\d+)?\])?", name) else repr(name)

    def function(self, activation: str) -> str:
        is_own = activation in DEFINITIONS or activation in USUAL
        return activation if is_own else link(activation).symbol


def _summed(terms: Sequence[str]) -> str:
    first, *others = terms
    return first + "".join(f" - {t[1:]}" if t.startswith("-") else f" + {t}" for t in others)


class Python(Text):
    """Writes a Python expression. A column whose name can be no variable is ``X['its name']``."""

    def __init__(self, names: Sequence[str], digits: int | None, taken: Iterable[str] = ()) -> None:
        """`taken` are the names of plugins' functions that the formula calls."""
        super().__init__(names, digits)
        self.taken = {*taken, *DEFINITIONS, *USUAL, "sqrt", "isnan", _TABLE, "__debug__"}

    def feature(self, name: FeatureName) -> str:
        """Times 1, since NumPy does not add or negate booleans as it does numbers."""
        if name.kind == "effect":
            return f"({self.spelt_out(name)})"
        return f"(1*{super().feature(name)})"

    def column(self, name: str) -> str:
        """In ``y[t-1]``, ``y`` is a signal and ``t`` a position, unless columns have such names."""
        lagged = _LAGGED.fullmatch(name)
        if lagged and lagged[1] not in self.names and "t" not in self.names:
            signal, lag = lagged.groups()
            return (signal if signal != "t" and self._is_free(signal) else _column(signal)) + lag
        return name if self._is_free(name) else _column(name)

    def _is_free(self, name: str) -> bool:
        # Python reads the micro sign, for one, as a Greek mu.
        is_plain = name.isidentifier() and unicodedata.is_normalized("NFKC", name)
        return is_plain and not keyword.iskeyword(name) and name not in self.taken


def _column(name: str) -> str:
    return f"{_TABLE}[{name!r}]"


class Latex(Text):
    times = r"\,"
    power = "{{{}}}^{{{}}}"
    brackets = r"\left({}\right)"

    def number(self, value: float) -> str:
        return re.sub(r"e\+?(-?)0*(\d+)", r"\\cdot 10^{\1\2}", super().number(value))

    def indicator(self, source: str, level: Level) -> str:
        return rf"\left[{self.column(source)} = {_latex_text(str(level))}\right]"

    def call(self, function: str, argument: str) -> str:
        return rf"\operatorname{{{function}}}" + self.brackets.format(argument)

    def column(self, name: str) -> str:
        stem, lag = re.fullmatch(r"(.*?)(?:\[(t(?:-\d+)?)\])?", name, re.DOTALL).groups()  # type: ignore[union-attr]
        return _latex_text(stem) + (f"_{{{lag}}}" if lag else "")

    def function(self, activation: str) -> str:
        return rf"\operatorname{{{super().function(activation)}}}"


def _latex_text(text: str) -> str:
    words = {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    escaped = re.sub(r"[\\^~#$%&_{}]", lambda c: words.get(c[0], "\\" + c[0]), text)
    return rf"\text{{{' '.join(escaped.split())}}}"
