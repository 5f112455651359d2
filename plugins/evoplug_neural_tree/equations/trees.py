"""One tree, or one formula, as an expression."""

from collections import defaultdict
from collections.abc import Sequence

from evoplug.equations import (
    Expression,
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


def tree_value(tree: NeuralTree, columns: Sequence[Expression]) -> Expression:
    """Over these `columns`, which include the warps."""
    waiting: defaultdict[int, list[tuple[float, Expression]]] = defaultdict(list)  # By depth.
    nodes = zip(tree.labels.tolist(), tree.depths.tolist(), tree.weights.tolist(), strict=True)
    for label, depth, weight in reversed(list(nodes)):
        if label >= BIAS:
            value = as_expression(1.0) if label == BIAS else columns[label]
        else:
            unit = Unit.of_label(label)
            weights, values = zip(*reversed(waiting.pop(depth + 1)), strict=True)
            is_sum = unit.combination == "sum"
            net = weighted_sum(weights, values) if is_sum else product(weights) * product(values)
            value = _activated(unit.activation, net)
        waiting[depth].append((weight, value))
    return value


def formula_value(terms: Sum, inputs: Sequence[Expression]) -> Expression:
    products = [product(_factor(factor, inputs) for factor in term.factors) for term in terms]
    return weighted_sum([term.coefficient for term in terms], products)


def _factor(factor: Factor, inputs: Sequence[Expression]) -> Expression:
    base = inputs[factor.code] if factor.code >= 0 else formula_value(factor.terms, inputs)
    if factor.code < 0 and factor.code != GROUP:
        name = function_names()[factor.code]
        base = _function(name, base) if name in FUNCTIONS else _of_plugin(name, base)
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
        return _of_plugin(activation, net).named(activation)
    if activation in _ROUNDINGS:
        root = apply("sqrt", net * net + _ROUNDINGS[activation])
        return weighted_sum([0.5, 0.5], [net, root]).named(activation)
    value = apply("exp", -(net * net)) if activation == "bump" else apply(activation, net)
    return value.named(activation)


def _of_plugin(activation: str, net: Expression) -> Expression:
    return traced(link(activation).function, net, f"The activation {activation!r}")
