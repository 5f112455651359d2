"""The compiled parts, against NumPy, SymPy and SciPy."""

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import curve_fit

from evoplug_neural_tree.formula.finishing import conventional
from evoplug_neural_tree.formula.kernels import codes, score_tests
from evoplug_neural_tree.formula.language import printing
from evoplug_neural_tree.formula.language.algebra import balanced, simplified
from evoplug_neural_tree.formula.language.evaluating import as_blocks, derivatives_of, values_of
from evoplug_neural_tree.formula.language.expression import (
    FUNCTIONS,
    Factor,
    Program,
    Term,
    terms_from,
)
from evoplug_neural_tree.formula.language.parsing import parse
from evoplug_neural_tree.formula.language.rewrites import rewrites
from evoplug_neural_tree.formula.model import FittedFormula
from evoplug_neural_tree.formula.search.data import FormulaData
from evoplug_neural_tree.formula.search.problem import FormulaProblem
from evoplug_neural_tree.formula.search.suggestions import tangent_space

NAMES = ["a", "b", "c"]
X = np.random.default_rng(0).uniform([0.5, 0.5, -2], 2, (150, 3))
EVERY_FUNCTION = (
    "0.3*a**1.7*exp(-0.4*b*c) + sin(2.1*c)*cos(a - 0.3)**2/sqrt(1 + 0.2*b) + 1.1*tanh(c/a)"
    " + log(a + 1.2*b)*abs(c - 0.1) + asin(0.2*c*a)*atan(b)/cosh(0.7*c)**1.3 + c**7"
)


def values(terms, rows=X):
    return values_of(Program(terms), as_blocks(rows))[0, : len(rows)]


def by_sympy(expression, rows=X):
    return sympy.lambdify(sympy.symbols(NAMES), expression)(*rows.T)


def test_values_agree_with_sympy():
    expected = by_sympy(sympy.sympify(EVERY_FUNCTION))
    np.testing.assert_allclose(values(parse(EVERY_FUNCTION, NAMES)), expected, rtol=1e-11)


def test_the_sine_is_accurate_over_many_periods():
    angles = np.linspace(-2000, 2000, 10_001)
    for text, function in (("sin(a)", np.sin), ("cos(a)", np.cos)):
        result = values(parse(text, ["a"]), angles[:, None])
        np.testing.assert_allclose(result, function(angles), atol=1e-12, rtol=0)


def test_powers_at_zero_and_below_are_numpys():
    rows = np.array([[0.0, 1, 1], [-2.0, 1, 1]])
    for exponent in (-7.0, -1.0, -0.3, 0.5, 1.3, 2.0, 9.0):
        with np.errstate(all="ignore"):
            expected = rows[:, 0] ** exponent
        np.testing.assert_allclose(values((Term((Factor(0, (), exponent),)),), rows), expected)


@pytest.mark.parametrize("noise", codes.NOISE_KINDS)
def test_derivatives_agree_with_differences(noise):
    program = Program(parse(EVERY_FUNCTION, NAMES))
    slopes = derivatives_of(program, program.is_constant, as_blocks(X[:50]), noise, 0.7)
    for node, line in zip(np.flatnonzero(program.is_constant), slopes, strict=True):
        step = 1e-6 * np.eye(len(program))[node]
        ends = [values(program.with_values(program.values + s), X[:50]) for s in (step, -step)]
        up, down = ends if noise == codes.ABSOLUTE else np.arcsinh(np.divide(ends, 0.7))
        np.testing.assert_allclose(line, (up - down) / 2e-6, atol=1e-5)


def test_constants_and_standard_errors_agree_with_scipy():
    rng = np.random.default_rng(1)
    rows = X * [1e-20, 1, 1]
    y = 3e25 * rows[:, 0] * np.exp(-0.8 * X[:, 1]) + 5e3 * rng.normal(size=len(X))
    data = FormulaData.of(rows, y, np.ones(len(y)))
    program = Program(parse("1e25*a*exp(-0.5*b)", NAMES))
    fitted = data.fit(program, codes.ABSOLUTE, 30, 1e-9)
    formula = FittedFormula.of(program.with_values(fitted.values.tolist()), data)
    best, covariance = curve_fit(lambda x, c, k: c * x[:, 0] * np.exp(k * x[:, 1]), X, y, [1e5, -1])
    expected = np.transpose([best, np.sqrt(np.diag(covariance))]) * [[1e20], [1]]
    np.testing.assert_allclose(formula.constants, expected, rtol=1e-4)


def test_a_score_test_gives_what_refitting_a_linear_model_would():
    y = 2 * X[:, 0] + 0.5 * X[:, 1] ** 2 / X[:, 0] + np.random.default_rng(2).normal(0, 0.1, 150)
    data = FormulaData.of(X, y, np.ones(150))
    program = Program(parse("1.3*a + 0.2", NAMES))
    space = tangent_space(
        codes.ABSOLUTE, program, 0, FormulaProblem(data, np.ones(3)), data.blocks, False
    )
    room = np.empty((score_tests.WORK_LINES, 150))
    products = np.zeros((1, 3), np.int32)
    products[0, 1] = 1
    results = np.zeros((1, score_tests.RESULTS))
    score_tests.climb(space, X.T.copy(), np.ones(3), 150.0, products, room, results)
    assert products.tolist() == [[-1, 2, 0]]
    design = np.column_stack([np.ones(150), X[:, 0], X[:, 1] ** 2 / X[:, 0]])
    coefficients, after = np.linalg.lstsq(design, y)[:2]
    before = np.linalg.lstsq(design[:, :2], y)[1]
    assert results[0, score_tests.SHARE] == pytest.approx(1 - after[0] / before[0])
    assert results[0, score_tests.COEFFICIENT] == pytest.approx(coefficients[2])


def sums(inner):
    inputs = st.builds(Factor, st.integers(0, 2), st.just(()), st.sampled_from([1.0, 2.0, -1.0]))
    factors = inputs
    if inner is not None:
        kinds = st.sampled_from(
            [codes.GROUP, codes.GROUP, codes.SIN, codes.COS, codes.TANH, codes.ABS]
        )
        factors |= st.builds(Factor, kinds, inner, st.sampled_from([1.0, 2.0, 3.0]))
    coefficients = st.sampled_from([1.0, -1.0, 0.37, -2.9, 0.5])
    terms = st.builds(Term, st.lists(factors, max_size=3).map(tuple), coefficients)
    return st.lists(terms, min_size=1, max_size=3).map(tuple)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(sums(sums(None)))
def test_tidying_printing_and_flattening_keep_a_formulas_values(terms):
    rows = X[np.abs(X[:, 2]) > 0.5]
    expected = values(terms, rows)
    tidy = simplified(balanced(simplified(terms, {0, 1}), {0, 1}, True), {0, 1})
    written = conventional(tidy)
    assert terms_from(*Program(written).arrays().values(), 3) == written
    for actual in (
        values(tidy, rows),
        values(parse(printing.Text(NAMES).write(written), NAMES), rows),
        by_sympy(printing.as_sympy(written, NAMES), rows),
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-8 * (1 + np.abs(expected).max()))


@pytest.mark.parametrize(
    ("text", "other"),
    [
        ("a*b + 2*a*c", "a*(b + 2*c)"),
        ("a**2 - 4*a*b + 4*b**2", "(a - 2*b)**2"),
        ("2*sin(a)**2", "1 - cos(2*a)"),
        ("exp(3*log(a + b))", "(a + b)**3"),
        ("sqrt(c**2)", "abs(c)"),
        ("1/(exp(c) + exp(-c))", "1/(2*cosh(c))"),
        ("(1 + a/1000000)**1000000", "exp(a)"),
    ],
)
def test_rewrites_reach_the_other_form(text, other):
    def form(terms):
        return Program(simplified(balanced(simplified(terms), {0, 1}, True))).nodes.tolist()

    forms = rewrites(Program(parse(text, NAMES)), FUNCTIONS.values())
    expected = parse(other, NAMES)
    matches = [terms for terms in forms if form(terms) == form(expected)]
    assert matches
    np.testing.assert_allclose(values(matches[0]), values(expected), rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').getcwd()",
        "a.real",
        "a[0]",
        "lambda: 1",
        "a +",
        "k*a + k",
        "(" * 500,
        "9**9**9",
    ],
)
def test_what_is_not_a_formula_is_refused(text):
    with pytest.raises(ValueError, match="formula"):
        parse(text, NAMES)


def test_a_misspelt_input_is_not_taken_for_a_constant():
    with pytest.raises(ValueError, match="Write 'distance'"):
        parse("k*distnace", ["distance"])
