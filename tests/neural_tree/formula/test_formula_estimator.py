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
from evoplug_neural_tree import Activation, NeuralTreeRegressor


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


def test_ctrl_c_leaves_the_best_so_far():
    def interrupt(delta, log_ratio, rng):
        raise KeyboardInterrupt

    X = table(50, a=(1, 3))
    model = NeuralTreeRegressor("formula", algorithm={"acceptance": interrupt}, random_state=0)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, X.a + np.sin(X.a))
    assert model.score(X, X.a + np.sin(X.a)) > 0.8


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
