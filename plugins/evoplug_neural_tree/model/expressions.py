"""A tree as a formula in the user's units, and that formula as text, LaTeX and SymPy."""

import math
import re
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

from evoplug.numerics.scaling import Scaling
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.genome.units import Unit
from evoplug_neural_tree.kernels.labels import HINGE_ROUNDING, RAMP_ROUNDING
from evoplug_neural_tree.kernels.plugin_activations import link
from evoplug_neural_tree.kernels.warping import Warps

_MOST_EXPANDED = 12  # Terms that a product of inputs may be multiplied out to.
_FAR_FROM_ZERO = 30  # Units. Multiplying out such an input would cancel too many digits.

_USUAL = ("tanh", "asinh")
_ROUNDINGS = {"ramp": RAMP_ROUNDING, "hinge": HINGE_ROUNDING}
DEFINITIONS = {
    "sigmoid": "1/(1 + exp(-z))",
    **{name: f"(z + sqrt(z**2 + {rounding:g}))/2" for name, rounding in _ROUNDINGS.items()},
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
    tree: NeuralTree, inputs: Scaling, warps: Warps, target: Scaling, column: int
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
    return _added({(): float(target.centre[column]) - scale * target.middle}, of_node(0), scale)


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
    if not all(1e-200 < abs(a * b) < 1e200 for a in first.values() for b in second.values()):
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
    """Writes a formula as a Python expression. With `digits` None its numbers are exact."""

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
        writer = (
            type(self)(self.names, None) if is_shift else self
        )  # A far centre needs its digits.
        inner = self.brackets.format(writer.write(dict(factor.argument)))
        return (
            inner if factor.activation == "identity" else self.function(factor.activation) + inner
        )

    def number(self, value: float) -> str:
        return repr(value) if self.digits is None else f"{value:.{self.digits}g}"

    def name(self, name: str) -> str:
        return name if re.fullmatch(r"[^\W\d]\w*(\[t(-\d+)?\])?", name) else repr(name)

    def function(self, activation: str) -> str:
        is_own = activation in DEFINITIONS or activation in _USUAL
        return activation if is_own else link(activation).symbol


class Latex(Text):
    times = r"\,"
    power = "{{{}}}^{{{}}}"
    brackets = r"\left({}\right)"

    def number(self, value: float) -> str:
        return re.sub(r"e\+?(-?)0*(\d+)", r"\\cdot 10^{\1\2}", super().number(value))

    def name(self, name: str) -> str:
        stem, lag = re.fullmatch(r"(.*?)(?:\[(t(?:-\d+)?)\])?", name, re.DOTALL).groups()  # type: ignore[union-attr]
        words = {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
        escaped = re.sub(r"[\\^~#$%&_{}]", lambda c: words.get(c[0], "\\" + c[0]), stem)
        return rf"\text{{{' '.join(escaped.split())}}}" + (f"_{{{lag}}}" if lag else "")

    def function(self, activation: str) -> str:
        return rf"\operatorname{{{super().function(activation)}}}"


@cache
def _definition(activation: str) -> Any:
    import sympy

    return sympy.sympify(DEFINITIONS[activation])


def as_sympy(formula: Sum, names: Sequence[str]) -> Any:
    try:
        import sympy
    except ImportError as error:
        raise ImportError("to_sympy() needs SymPy. Install it with: pip install sympy") from error
    from sympy.utilities.lambdify import implemented_function

    def of_factor(factor: int | Call) -> Any:
        if isinstance(factor, int):
            return sympy.Symbol(names[factor])
        net = of_sum(dict(factor.argument))
        name = factor.activation
        if name in DEFINITIONS:
            return _definition(name).xreplace({sympy.Symbol("z"): net})
        if name in ("identity", *_USUAL):
            return net if name == "identity" else getattr(sympy, name)(net)
        activation = link(name)
        known = getattr(sympy.functions, activation.symbol, None)
        return (known or implemented_function(activation.symbol, activation.function))(net)

    def of_sum(terms: Sum) -> Any:
        # With 17 digits, lambdify's printed code keeps every bit.
        products = ([sympy.Float(c, 17), *map(of_factor, f)] for f, c in terms.items())
        return sympy.Add(*(sympy.Mul(*product) for product in products))

    return of_sum(formula)
