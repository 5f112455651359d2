"""Every operation, in every back end, against NumPy and against finite differences."""

import math

import numpy as np
import pytest
from exported import as_library, as_module, assert_same, c_predictions
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evoplug.equations import (
    Equations,
    EquationsError,
    apply,
    most_probable,
    normal_expectation,
    normal_log_density,
    ranked_mean,
    softmax,
    symbol,
    traced,
    where,
)
from evoplug.equations.expressions import OPERATIONS
from evoplug.export import to_casadi


class Described:
    def __init__(self, inputs, outputs, **options):
        named = {f"y{k}": own for k, own in enumerate(outputs)}
        self._equations = Equations(inputs, named, **options)

    def equations(self):
        return self._equations


def test_every_operation_in_every_back_end(rng, tmp_path):
    a, b = symbol("a"), symbol("b")
    cases = [(apply(name, *[a, b][: f.nin]), f) for name, f in OPERATIONS.items()]
    cases += [
        ((a < b) + (a < 0.5), lambda a, b: 1.0 * (a < b) + (a < 0.5)),
        ((a < b) / ((a < 2) + (b < 2)), lambda a, b: (a < b) / (1.0 * (a < 2) + (b < 2))),
        (a - (b - a) - -b, lambda a, b: 2 * a),
        (a / (b * (a + 2)) / (2 * b), lambda a, b: 0.5 * a / (a + 2) / b**2),
        (-(a - b) * -(a + 1), lambda a, b: (a - b) * (a + 1)),
        (where(a > b, np.log(-a), where(a, -2, b)), lambda a, b: np.where(a > b, np.log(-a), -2)),
        (softmax([900 * a, 900 * b])[0], lambda a, b: 1 / (1 + np.exp(900 * (b - a)))),
    ]
    model = Described([a, b], [expression for expression, _ in cases], takes_gaps=True)
    X = np.vstack([rng.uniform(-1, 1, (30, 2)), [[0.3, 0.3], [np.nan, 0.5]]])
    with np.errstate(all="ignore"):
        expected = np.array([f(*X.T[: getattr(f, "nin", 2)]) for _, f in cases], float).T
    assert_same(model.equations().predict(X), expected)
    assert_same(as_module(model).predict(X), expected)
    assert_same(c_predictions(as_library(model, tmp_path), X, len(cases)), expected)
    assert_same(np.array(to_casadi(model)(X.T)).T, expected)

    point = np.array([0.31, 0.57])
    _, jacobian = model.equations().free.linearized([], point)
    above, below = (model.equations().predict(point + h * np.eye(2)) for h in (1e-6, -1e-6))
    np.testing.assert_allclose(jacobian, (above - below).T / 2e-6, atol=1e-8)


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=13), st.data())
def test_a_ranked_mean_with_ties(values, data):
    first = data.draw(st.integers(0, len(values) - 1))
    stop = data.draw(st.integers(first + 1, len(values)))
    inputs = [symbol("x") for _ in values]
    model = Described(inputs, [ranked_mean(inputs, first, stop)])
    expected = np.mean(sorted(values)[first:stop])
    result, slopes = model.equations().free.linearized([], values)
    assert result[0] == pytest.approx(expected)
    assert slopes @ values == pytest.approx(expected)
    assert float(to_casadi(model)(values)) == pytest.approx(expected)


def test_a_normal_given_the_values_that_are_known(rng):
    root = rng.normal(size=(4, 4))
    covariance = root @ root.T
    inputs = [symbol("x") for _ in range(3)]
    outputs = [f(inputs, covariance) for f in (normal_log_density, normal_expectation)]
    known = np.ix_([0, 2], [0, 2])
    density = stats.multivariate_normal(cov=covariance[known]).logpdf([1, -2])
    mean = covariance[3, [0, 2]] @ np.linalg.solve(covariance[known], [1, -2])
    assert_same(Described(inputs, outputs).equations().predict([[1, np.nan, -2]]), [density, mean])


def test_a_python_function_is_traced_through_its_branches():
    def bent(z):
        if z > 1:
            return math.log(z) + 1
        return max(z, -0.5) * np.cos(z) if z < 0 else z

    x = symbol("x")
    grid = np.linspace(-2, 2, 21)
    model = Described([x], [traced(bent, x, "bent")])
    assert_same(model.equations().predict(grid[:, None]), list(map(bent, grid)))
    with pytest.raises(EquationsError, match="The activation 'odd' cannot be written"):
        traced(lambda z: math.gamma(z), x, "The activation 'odd'")


def test_mistakes_in_a_description_are_named():
    x = symbol("x")
    with pytest.raises(TypeError, match="where"):
        max(x, 0)
    with pytest.raises(EquationsError, match="'stray' is neither an input nor a state"):
        Equations([x], {"y": x + symbol("stray")}).predict([[1.0]])


def test_a_deep_graph_needs_no_recursion():
    value = x = symbol("x")
    for _ in range(2000):
        value = np.sin(value)
    expected = 1.0
    for _ in range(2000):
        expected = math.sin(expected)
    assert_same(as_module(Described([x], [value])).predict([1.0]), [expected])


def test_the_most_probable_state_of_a_linear_model_is_the_ridge_estimate(rng):
    slopes, measured = rng.normal(size=(9, 3)), rng.normal(size=9)
    found = most_probable(lambda states: states @ slopes.T - measured, np.zeros((1, 3)))
    assert_same(found, np.linalg.solve(slopes.T @ slopes + np.eye(3), slopes.T @ measured))
