"""method="formula", as a user meets it."""

import io
import math
import types

import numpy as np
import pandas as pd
import pytest
import sympy
from matplotlib.figure import Figure
from scipy.integrate import trapezoid
from scipy.special import erf

import evoplug as ep
from evoplug.models import Feedback
from evoplug_neural_tree import Activation, NeuralTreeRegressor
from evoplug_neural_tree.formula.dynamics import Record
from evoplug_neural_tree.formula.language.expression import Program
from evoplug_neural_tree.formula.language.parsing import parse
from evoplug_neural_tree.formula.language.printing import Latex, as_python
from evoplug_neural_tree.formula.outliers import screened
from evoplug_neural_tree.formula.search.data import FormulaData
from evoplug_neural_tree.formula.summary import summaries
from evoplug_neural_tree.model.pictures import formula_picture


def table(rows, seed=0, **ranges):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: rng.uniform(*span, rows) for name, span in ranges.items()})


def fitted(X, y, **settings):
    settings = {"random_state": 0, "max_evaluations": 300_000} | settings
    return NeuralTreeRegressor("formula", **settings).fit(X, y)


def noise(size, rows, seed=1):
    draws = np.random.default_rng(seed).normal(size=rows)
    return size * draws / draws.std()


@pytest.fixture(scope="module")
def decay():
    X = table(400, a=(1, 3), t=(0, 4), idle=(-1, 1))
    y = 7.3 * X.a * np.exp(-0.83 * X.t) * np.exp(noise(0.03, 400))
    return fitted(X, y, formulas=["k*a*exp(-r*t)", "b + c*t"]), X, y


@pytest.mark.parametrize("law", ["a/b", "a*sin(c)/(4*pi)", "a**2 - 3*b*c", "a/sqrt(1 + b**2)"])
def test_an_exact_law_comes_out_as_it_was_written(law):
    X = table(100, a=(1, 3), b=(0.5, 2), c=(-3, 3), idle=(1, 9))
    X.loc[0, "c"] = 0.0
    expression = sympy.sympify(law)
    model = fitted(X, sympy.lambdify(list(X), expression)(*X.to_numpy().T))
    assert model.to_sympy() == sympy.sympify(model.to_text()) == expression
    assert model.constants_ == []


def test_magnitudes_do_not_matter():
    X = 10 ** table(50, m=(-20, -15), M=(25, 30), r=(3, 9))
    assert fitted(X, 6.674e-11 * X.m * X.M / X.r**2).to_text() == "6.674e-11*m*M/r**2"


def test_a_time_far_from_zero_is_measured_from_a_round_number():
    X = 1.7e9 + table(100, t=(0, 3600))
    model = fitted(X, 61.3 * np.exp(-(X.t - 1.7e9) / 900) + noise(0.01, 100))
    assert model.to_text(digits=3) == "61.3*exp(-0.00111*(t - 1.7e+09))"


def test_eight_planets_are_enough():
    X = pd.DataFrame({"distance": [0.387, 0.723, 1, 1.524, 5.203, 9.537, 19.19, 30.07]})
    years = [0.241, 0.615, 1, 1.881, 11.86, 29.46, 84.01, 164.8]
    assert fitted(X, years).to_text() == "distance**1.5"
    default = NeuralTreeRegressor(random_state=0).fit(X, years)
    assert default.to_text() == "distance**1.5"
    assert default.predict(pd.DataFrame({"distance": [100.0]})) == pytest.approx(1000)


def test_constants_and_intervals_hold_under_relative_noise(decay):
    model, _, _ = decay
    for (value, error), truth in zip(model.constants_, (7.3, -0.83), strict=True):
        assert abs(value - truth) < 3 * error < 0.02 * abs(truth)
    X = table(4000, seed=5, a=(1, 3), t=(0, 4), idle=(-1, 1))
    y = 7.3 * X.a * np.exp(-0.83 * X.t) * np.exp(noise(0.03, 4000, seed=6))
    low, high = model.predict_interval(X, 0.9).T
    for half in (X.t < 2, X.t >= 2):
        assert np.mean(((low < y) & (y < high))[half]) == pytest.approx(0.9, abs=0.035)
    grid = np.linspace(0.5, 1.5, 400) * model.predict(X[:1])
    assert trapezoid(np.exp(model.log_density(X.iloc[[0] * 400], grid)), grid) == pytest.approx(1)
    assert model.feature_importances_[2] == 0


def test_every_formula_on_the_front_has_its_error_and_its_text(decay):
    model, X, y = decay
    nodes, errors = np.transpose(model.front_)
    assert np.diff(nodes).min() > 0 > np.diff(errors).max()
    for size, rmse in model.front_:
        picked = model.pick(size)
        values = sympy.lambdify(list(X), sympy.sympify(picked.to_text()))(*X.to_numpy().T)
        np.testing.assert_allclose(picked.predict(X), values, rtol=1e-9)
        assert np.sqrt(np.mean((values - y) ** 2)) == pytest.approx(rmse)


def test_formulas_of_ones_own_are_fitted_and_scored(decay):
    model, X, _ = decay
    right, wrong = model.given_
    assert wrong.log_odds < -100 < -1 < right.log_odds <= 0
    np.testing.assert_allclose(model.pick(given=0).predict(X), model.predict(X), rtol=1e-3)


def test_a_saved_model_is_the_same(decay, tmp_path):
    model, X, _ = decay
    ep.save(model, tmp_path / "law.evo")
    loaded = ep.load(tmp_path / "law.evo")
    assert (loaded.describe(), loaded.front_, loaded.given_) == (
        model.describe(),
        model.front_,
        model.given_,
    )
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))


def test_the_formula_is_typeset_in_outlines(decay):
    (picture,) = decay[0].report_pictures()
    figure = Figure(picture.size)
    picture.draw(ax=figure.add_subplot())
    figure.savefig(io.BytesIO(), format="svg")
    assert len(figure.axes[0].patches[0].get_path()) > 100


def test_a_name_that_cannot_be_typeset_gets_a_stand_in():
    def write(names):
        return [Latex(names, 4).write(parse("a/b - 2*c_1", ["a", "b", "c_1"]))]

    (picture,) = formula_picture(["y"], ["温度", "area [m^2]", "c_1"], write)
    assert picture.caption.endswith("Column 1 is 温度. Column 2 is area [m^2].")


def test_units_and_functions_restrict_the_search():
    X = table(100, length=(1, 2), g=(2, 20))
    units = {"length": "m", "g": "m/s**2", "y": "s"}
    assert fitted(X, X.length / X.g, units=units).to_sympy().as_coeff_Mul()[1] == sympy.sympify(
        "sqrt(length)/sqrt(g)"
    )
    assert (
        not fitted(X, np.sin(X.g), functions=[], max_evaluations=2e4)
        .to_sympy()
        .atoms(sympy.Function)
    )
    with pytest.raises(ValueError, match="Add each physical constant"):
        fitted(X, X.g.to_numpy(), units=units | {"y": "kg"})
    with pytest.raises(ValueError, match="'sin'"):
        fitted(X, X.g, functions=["sine"])


def test_workers_and_checkpoints_change_nothing(tmp_path):
    X = table(60, a=(1, 3), b=(1, 3))
    Y = np.column_stack([np.log(X.a + X.b), X.a]) + noise(0.05, (60, 2))
    whole = fitted(X, Y, max_evaluations=3e4)
    fitted(X, Y, max_evaluations=1e4, checkpoint=tmp_path / "run")
    resumed = fitted(X, Y, max_evaluations=3e4, checkpoint=tmp_path / "run", n_jobs=2)
    assert (resumed.to_text(), resumed.front_) == (whole.to_text(), whole.front_)


@pytest.mark.parametrize("y", [np.zeros(6), np.full(6, 2.5), np.array([1.0, 2.0])])
def test_degenerate_data_give_a_finite_model(y):
    X = np.column_stack([np.arange(len(y)), np.ones(len(y)), np.zeros(len(y))])
    model = fitted(X, y, max_evaluations=1e4)
    assert np.isfinite(model.predict_interval(X)).all()
    assert np.abs(model.predict(X) - y).max() <= np.ptp(y)


def test_the_default_shows_a_constant_target_as_that_constant():
    X = np.random.default_rng(0).normal(size=(200, 1))
    model = NeuralTreeRegressor(n_members=2, max_evaluations=1500, random_state=0)
    assert float(model.fit(X, np.full(200, 3.0)).to_text()) == 3


def test_ctrl_c_leaves_the_best_so_far():
    def interrupt(delta, log_ratio, rng):
        raise KeyboardInterrupt

    X = table(50, a=(1, 3))
    model = NeuralTreeRegressor("formula", algorithm={"acceptance": interrupt}, random_state=0)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, X.a + np.sin(X.a))
    assert model.score(X, X.a + np.sin(X.a)) > 0.8


@pytest.mark.parametrize("method", ["formula", "auto"])
def test_a_few_outliers_do_not_hide_a_law(method, tmp_path):
    X = table(200, a=(1, 3), b=(1, 3))
    y = X.a**2 / X.b + noise(0.01, 200)
    wrong = [3, 50, 51, 120, 170, 199]
    y[wrong] += [4.0, -3.0, 0.5, -5.0, 2.0, -0.3]
    settings = {"n_members": 2, "max_evaluations": 2e4} if method == "auto" else {}
    model = NeuralTreeRegressor(method, random_state=0, **settings).fit(X, y)
    assert (model.to_text(), model.wild_rows_.tolist()) == ("a**2/b", wrong)
    ep.save(model, tmp_path / "law")
    for coverage in (0.9, 0.99):  # The second must reach out to the outliers.
        low, high = ep.load(tmp_path / "law").predict_interval(X[:1], coverage)[0]
        grid = np.linspace(low, high, 4000)
        density = np.exp(model.log_density(X.iloc[[0] * len(grid)], grid))
        assert trapezoid(density, grid) == pytest.approx(coverage, abs=1e-4)
    assert high - low > 1


def test_rows_that_are_missed_alike_or_are_the_only_events_are_no_outliers():
    x = np.random.default_rng(0).uniform(0, 1, 400)
    line = Program(parse("2.0*x", ["x"]))
    for y, count in [
        (2 * x + noise(0.01, 400) + (x > 0.95), 0),
        (2 * x + noise(0.01, 400) + (np.arange(400) < 20), 20),
        (1.0 * (np.arange(400) < 20), 0),
    ]:
        found = screened(line, FormulaData.of(x[:, None], y, np.ones(400))).is_outlier
        assert found[np.abs(x - 0.95) > 0.005].sum() == count  # A step's edge can go either way.


def test_a_summary_is_short_in_long_names_and_far_from_zero():
    names = [f"temperature at inlet {number} [K]" for number in range(4)]
    X = np.random.default_rng(0).random((300, 4))
    y = np.sin(5 * X[:, 0] * X[:, 1]) + np.abs(X[:, 2] - X[:, 3])
    formulas = summaries(X + 1.7e9, y, np.ones(4), 0.01, names)
    text = as_python(formulas[-1], names)
    values = eval(text, vars(np) | {"X": pd.DataFrame(X + 1.7e9, columns=names)})
    assert 150 < len(text) <= 300
    assert np.var(values - y) < 0.7 * np.var(y)


def test_the_free_runs_slopes_agree_with_differences():
    rng = np.random.default_rng(0)
    ages = np.r_[np.arange(30), np.arange(30)].astype(np.int32)
    feedback = Feedback(np.array([[0, 1, 0], [1, 3, 0]], np.int32), ages)
    record = Record(rng.normal(size=(60, 3)), rng.normal(size=60), np.ones(60), feedback, 0)
    program = Program(parse("0.6*a - 0.3*tanh(1.2*b)*u + 0.4*u", ["a", "b", "u"]))
    misses = record.misses(program, ages)
    slopes = record.slopes(program, ages)
    for node, line in zip(np.flatnonzero(program.is_constant), slopes.T, strict=True):
        moved = Program(program.with_values(program.values + 1e-7 * np.eye(len(program))[node]))
        np.testing.assert_allclose(line, (record.misses(moved, ages) - misses) / 1e-7, atol=1e-4)


def driven(step):
    u = np.repeat(np.random.default_rng(0).uniform(-2, 2, 130), 3)
    y = np.zeros(len(u))
    for t in range(1, len(u)):
        y[t] = step(y[t - 1], u[t - 1])
    return y, u


def test_the_default_finds_an_exact_law_with_an_input():
    y, u = driven(lambda y, u: 0.9 * y + 0.4 * u**2)
    learner = NeuralTreeRegressor(n_members=2, max_evaluations=2e4, random_state=0)
    model = ep.Narx(learner, 2, 2, horizon="free").fit(y, u)
    np.testing.assert_allclose(model.simulate(y[:2], 3 * u)[-50:], 9 * y[-50:], rtol=1e-8)


def test_a_committee_in_free_run_is_shown_as_a_short_formula_that_simulates():
    y, u = driven(lambda y, u: 0.8 * y + np.tanh(2 * u - y) + 0.3 * np.abs(u) * np.sin(2 * y))
    learner = NeuralTreeRegressor(n_members=2, max_evaluations=2e4, random_state=0)
    model = ep.Narx(learner, 2, 2, horizon="free").fit(y + noise(0.1, len(y)), u)
    assert model.estimator_.formulas_
    assert len(model.to_text()) <= 300
    misses = model.pick().simulate(y[:2], u) - y
    assert np.sqrt(np.mean(misses**2)) < 0.25 * y.std()


def test_henons_map_is_found():
    y = [0.1, 0.1]
    for _ in range(200):
        y.append(1 - 1.4 * y[-1] ** 2 + 0.3 * y[-2])
    model = ep.Narx(NeuralTreeRegressor("formula", random_state=0), 3).fit(np.array(y[:-10]))
    np.testing.assert_allclose(model.forecast(np.array(y[:-10]), 10), y[-10:], atol=1e-6)


def test_fitting_the_free_run_removes_the_bias_of_noisy_outputs():
    u = np.repeat(np.random.default_rng(0).uniform(-2, 2, 200), 3)
    y = np.zeros(600)
    for t in range(1, 600):
        y[t] = 0.9 * y[t - 1] + 0.4 * u[t - 1] ** 2
    errors = []
    for horizon in (1, "free"):
        learner = NeuralTreeRegressor("formula", max_evaluations=4e4, random_state=0)
        model = ep.Narx(learner, [1], [1], horizon=horizon).fit(y + noise(0.5, 600), u)
        errors.append(np.sqrt(np.mean((model.simulate(y[:1], u) - y) ** 2)))
    assert errors[1] < 0.1 < errors[0] / 2


def test_without_a_law_the_default_shows_a_summary_that_can_be_read(tmp_path):
    X = table(300, a=(0, 1), b=(0, 1), c=(0, 1), d=(0, 1))
    y = np.sin(5 * X.a * X.b) + np.abs(X.c - X.d) + np.floor(3 * X.a) / 4 + noise(0.3, 300)
    settings = {"n_members": 4, "max_evaluations": 15_000, "random_state": 0}
    model = NeuralTreeRegressor(**settings).fit(X, y)
    committee = NeuralTreeRegressor(find_laws=False, **settings).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), committee.predict(X))
    assert len(model.to_text()) <= 300 < len(committee.to_text())
    values = sympy.lambdify(list(X), model.to_sympy())(*X.to_numpy().T)
    np.testing.assert_allclose(model.pick().predict(X), values, atol=1e-9)
    assert model.pick().score(X, y) > model.score(X, y) - 0.1
    ep.save(model, tmp_path / "model.evo")
    assert ep.load(tmp_path / "model.evo").front_ == model.front_


def test_a_plugins_function_is_found_written_and_saved(tmp_path):
    def slope(z):
        return 2 / math.sqrt(math.pi) * math.exp(-z * z)

    plugin = types.ModuleType("acme")
    offers = {"acme.erf": lambda: Activation(lambda z: math.erf(z), slope, "erf")}
    plugin.evoplug_activations = ep.hookimpl(lambda: offers)
    ep.registry.register(plugin, "acme")
    try:
        X = table(100, a=(1, 3), b=(-2, 2))
        model = fitted(X, X.a * erf(X.b), functions=["acme.erf"])
        assert model.to_sympy() == sympy.sympify(model.to_text()) == sympy.sympify("a*erf(b)")
        ep.save(model, tmp_path / "model")
    finally:
        ep.registry.unregister("acme")
    with pytest.raises(ep.PluginError, match=r"acme\.erf"):
        ep.load(tmp_path / "model")
