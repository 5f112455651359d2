"""One tree, or one formula, as an expression."""

from collections.abc import Sequence

from evoplug.equations import (
    Expression,
    Value,
    apply,
    as_expression,
    product,
    traced,
    weighted_sum,
    where,
)
from evoplug_neural_tree.formula.kernels.codes import GROUP
from evoplug_neural_tree.formula.language.expression import FUNCTIONS, Factor, Sum, function_names
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.genome.units import Unit
from evoplug_neural_tree.kernels.labels import ACTIVATIONS, BIAS, HINGE_ROUNDING, RAMP_ROUNDING
from evoplug_neural_tree.kernels.plugin_activations import link

_ROUNDINGS = {"ramp": RAMP_ROUNDING, "hinge": HINGE_ROUNDING}


class Tree:
    """A tree over these `columns`, which include the warps."""

    def __init__(self, tree: NeuralTree, columns: Sequence[Expression]) -> None:
        self._weights = tree.weights.tolist()
        labels = tree.labels.tolist()
        self._units = {n: Unit.of_label(label) for n, label in enumerate(labels) if label < BIAS}
        self._children: dict[int, list[int]] = {unit: [] for unit in self._units}
        above: dict[int, int] = {}
        for node, depth in enumerate(tree.depths.tolist()):
            above[depth] = node
            if depth:
                self._children[above[depth - 1]].append(node)
        self._values = [columns[label] if label >= 0 else as_expression(1.0) for label in labels]
        self._nets: dict[int, Expression] = {}
        for node, unit in reversed(self._units.items()):
            weights = [self._weights[child] for child in self._children[node]]
            values = [self._values[child] for child in self._children[node]]
            if unit.combination == "sum":
                self._nets[node] = weighted_sum(weights, values)
            else:
                self._nets[node] = product(weights) * product(values)
            self._values[node] = _activated(unit.activation, self._nets[node])

    @property
    def output(self) -> Expression:
        return self._values[0]

    def slopes(self) -> dict[int, Expression]:
        """The output's derivative by the weight above each node but the root."""
        by_value = {0: as_expression(1.0)}
        by_weight = {}
        for node, unit in self._units.items():
            by_net = by_value[node] * _slope(unit.activation, self._nets[node], self._values[node])
            children = self._children[node]
            for child in children:
                by_term = by_net
                if unit.combination == "product":
                    others = (self._weights[c] * self._values[c] for c in children if c != child)
                    by_term = by_net * product(others)
                by_weight[child] = by_term * self._values[child]
                by_value[child] = by_term * self._weights[child]
        return by_weight


def formula_value(terms: Sum, inputs: Sequence[Expression]) -> Expression:
    products = [product(_factor(factor, inputs) for factor in term.factors) for term in terms]
    return weighted_sum([term.coefficient for term in terms], products)


def _factor(factor: Factor, inputs: Sequence[Expression]) -> Expression:
    base = inputs[factor.code] if factor.code >= 0 else formula_value(factor.terms, inputs)
    if factor.code < 0 and factor.code != GROUP:
        name = function_names()[factor.code]
        base = _function(name, base) if name in FUNCTIONS else _of_plugin(name, "function", base)
    if factor.exponent == 2:
        return base * base
    return apply("sqrt", base) if factor.exponent == 0.5 else base**factor.exponent


def _function(name: str, argument: Expression) -> Expression:
    value = apply(name, argument)
    return where(argument > 0, value, float("nan")) if name == "log" else value


def _activated(activation: str, net: Expression) -> Expression:
    if activation == "identity":
        return net
    if activation not in ACTIVATIONS:
        return _of_plugin(activation, "function", net).named(activation)
    if activation in _ROUNDINGS:
        root = apply("sqrt", net * net + _ROUNDINGS[activation])
        return weighted_sum([0.5, 0.5], [net, root]).named(activation)
    value = apply("exp", -(net * net)) if activation == "bump" else apply(activation, net)
    return value.named(activation)


def _slope(activation: str, net: Expression, value: Expression) -> Value:
    if activation not in ACTIVATIONS:
        return _of_plugin(activation, "slope", net)
    if activation in _ROUNDINGS:
        return value / (2 * value - net)
    slopes: dict[str, Value] = {
        "identity": 1.0,
        "sigmoid": value * (1 - value),
        "tanh": 1 - value * value,
        "bump": -2 * (net * value),
    }
    return slopes[activation]


def _of_plugin(activation: str, part: str, net: Expression) -> Expression:
    return traced(getattr(link(activation), part), net, f"The activation {activation!r}")
