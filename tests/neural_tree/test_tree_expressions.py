"""A tree's formula, as Python and in SymPy, against the compiled evaluation of that tree."""

import ast
import pickle

import numpy as np
import pytest
import sympy
from hypothesis import example, given
from hypothesis import strategies as st

from evoplug.numerics.scaling import Scaling
from evoplug_neural_tree import NeuralTree, Unit
from evoplug_neural_tree.kernels.warping import Warps
from evoplug_neural_tree.model.expressions import DEFINITIONS, Python, formula_of
from evoplug_neural_tree.model.links import IDENTITY, LogLink
from evoplug_neural_tree.model.symbolic import as_sympy

ACTIVATIONS = ["identity", "sigmoid", "tanh", "ramp", "hinge", "bump"]
FUNCTIONS = {"tanh": np.tanh, "exp": np.exp, "sqrt": np.sqrt, "asinh": np.arcsinh}
FUNCTIONS |= {name: eval(f"lambda z: {rule}", FUNCTIONS) for name, rule in DEFINITIONS.items()}
SCALED = np.random.default_rng(0).normal(size=(20, 3))
ODD_NAMES = ["class", "None", "a b", "2nd", "µ", "μ", "débit", "it's", '"', "\\", "a\nb", "", "X"]
ODD_NAMES += ["tanh", "exp", "sqrt", "ramp", "t", "y", "y[t-1]", "y[t-01]", "__import__('os')"]


def random_tree(rng, depth):
    unit = Unit("sum", rng.choice(ACTIVATIONS).item())
    children = [random_tree(rng, depth - 1) if depth > 1 else int(rng.integers(3)) for _ in "ab"]
    return NeuralTree.build(unit, rng.normal(), *((rng.normal(), child) for child in children))


def scaling(centre, unit, width=3):
    return Scaling(np.full(width, float(centre)), np.full(width, float(unit)), 0.0)


def formula(tree, inputs, target=None, link=IDENTITY):
    return formula_of(tree, inputs, Warps.none(), target or scaling(0, 1, 1), 0, link)


@given(st.lists(st.sampled_from(ODD_NAMES) | st.text(), min_size=3, max_size=3, unique=True))
@example(["µ", "μ", "X"])
@example(["y", "y[t-1]", "tanh"])
def test_text_is_python_under_any_names(names):
    inner = NeuralTree.build(Unit("sum", "tanh"), 0.1, (0.5, 0), (-0.7, 1), (0.9, 2))
    tree = NeuralTree.build(Unit("sum", "ramp"), 0.2, (1.5, inner))
    text = Python(names, None).write(formula(tree, scaling(0, 1)))
    calls = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)]
    assert {call.func.id for call in calls} == {"ramp", "tanh"}
    columns = dict(zip(names, SCALED.T, strict=True))
    signal = {"y": columns["y[t-1]"][None], "t": 1} if "y[t-1]" in names else {}
    variables = signal | columns | FUNCTIONS | {"X": columns}
    assert eval(text, variables) == pytest.approx(tree.predict(SCALED))


def test_lags_index_their_signals():
    tree = NeuralTree.build(Unit("sum", "identity"), 0.0, (2.0, 0), (3.0, 1), (4.0, 2))
    text = Python(["y[t-1]", "feed rate[t]", "t[t-2]"], 3).write(formula(tree, scaling(0, 1)))
    assert text == "2*y[t-1] + 3*X['feed rate'][t] + 4*X['t'][t-2]"


@pytest.mark.parametrize("link", [IDENTITY, LogLink(-2.0, 0.3, 0.8)])
@pytest.mark.parametrize(("centre", "depth"), [(101_325, 1), (101_325, 3), (0, 5)])
@pytest.mark.parametrize("seed", range(2))
def test_sympy_overflows_nowhere_even_once_rebuilt(seed, depth, centre, link):
    branch = random_tree(np.random.default_rng(seed), depth)
    tree = NeuralTree.build(Unit("sum", "identity"), 0.1, (0.5, branch), (0.2, 0))
    inputs = scaling(centre, 10)
    expression = as_sympy(formula(tree, inputs, link=link), ["a b", "y[t-1]", "c"])
    assert sympy.count_ops(expression) < 10 * len(tree)
    symbols = [sympy.Symbol(name) for name in ("a b", "y[t-1]", "c")]
    function = sympy.lambdify(symbols, pickle.loads(pickle.dumps(expression)), dummify=True)
    with np.errstate(over="raise", invalid="raise"):
        values = function(*inputs.invert(30 * SCALED).T)
    assert values == pytest.approx(link.invert(tree.predict(30 * SCALED)), rel=1e-6)


@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_a_products_coefficient_neither_underflows_nor_overflows_in_extreme_units(unit):
    tree = NeuralTree.build(Unit("product", "identity"), 1.0, (1.0, 0), (1.0, 1), (1.0, 2))
    text = Python(list("abc"), None).write(formula(tree, scaling(0, unit)))
    values = eval(text, dict(zip("abc", unit * SCALED.T, strict=True)))
    assert values == pytest.approx(SCALED.prod(axis=1))
