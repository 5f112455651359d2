"""Plants that need more than a few lags and a free run: late, unstable and integrating ones."""

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression
from sklearn.svm import SVR

import evoplug as ep
import systems
from evoplug.narx import Feedback, SimulationWarning
from evoplug.narx.planning import plan
from evoplug.series import Record
from evoplug_neural_tree import NeuralTreeRegressor

pytestmark = pytest.mark.filterwarnings(
    "ignore:The budget ended", "error::evoplug.narx.scoring.SimulationWarning"
)


def tree(*lags, budget=6000, **settings):
    learner = NeuralTreeRegressor(max_evaluations=budget, n_members=4, random_state=0)
    return ep.Narx(learner, *lags, **settings)


def chosen_lags(y, u, horizon=None, **settings):
    model = tree("auto", "auto", horizon=horizon, **settings)
    return plan(Record.read(y, u), model.get_params(deep=False)).differences.levels.by_signal


def rms(values):
    return np.sqrt(np.nanmean(np.square(values)))


@pytest.fixture(scope="module")
def integrator():
    u, y, *_ = systems.level()
    return tree(2, 2).fit(pd.Series(y, name="level"), pd.Series(u, name="in flow"))


@pytest.mark.parametrize("horizon", [1, None])
@pytest.mark.parametrize(("dead_time", "shape"), [(45, np.tanh), (210, np.square)])
def test_a_long_dead_time_is_found(dead_time, shape, horizon, rng):
    u = rng.uniform(-1, 1, (300, 2)).repeat(5, axis=0)
    y = lfilter([0] * dead_time + [0.3], [1, -0.7], shape(2 * u[:, 0]))
    y += lfilter([0, 0.3], [1, -0.7], u[:, 1]) + 0.02 * rng.normal(size=1500)
    _, late, prompt = chosen_lags(y, u, horizon)
    assert dead_time in late
    assert 1 in prompt


@pytest.mark.parametrize("horizon", [1, None])
def test_an_input_that_no_polynomial_uses_keeps_lags(horizon, rng):
    y, u = rng.normal(size=(2, 300))
    lags = chosen_lags(y, u, horizon, delay=4)[1]
    assert len(lags) >= 2
    assert min(lags) >= 4


def test_a_free_run_needs_no_lags_to_average_out_measurement_noise(rng):
    u = rng.normal(size=4000)
    y = lfilter([0, 0.1], [1, -0.95], u) + 0.2 * rng.normal(size=4000)
    assert max(chosen_lags(y, u)[0]) == 3 < max(chosen_lags(y, u, horizon=1)[0])


def test_an_unstable_plant_is_fitted_over_short_runs_and_falls_as_it_should():
    u, y, _, fall = systems.pendulum()
    with pytest.warns(SimulationWarning, match="The plant is unstable"):
        model = tree("auto", "auto").fit(y, u)
    assert model.stability_ == ["unstable"]
    assert 3 <= model.horizon_ <= 20
    assert 0 not in model.u_lags_[0]
    assert model.simulate(fall[:18], np.zeros(30))[-1] == pytest.approx(fall[-1], rel=0.15)


def test_an_integrator_keeps_its_level_anywhere(integrator):
    _, _, u, y = systems.level()
    assert integrator.stability_ == ["integrating"]
    assert integrator.regressor_names_ == ["Δlevel[t-1]", "in flow[t-1]", "in flow[t-2]"]
    run = integrator.simulate(y[:2], u)
    assert integrator.simulate(y[:2] + 1000, u) == pytest.approx(run + 1000)
    assert rms(run - y) < 0.1 * y.std()
    assert integrator.predict(y, u, steps=5)[6] == pytest.approx(run[6])


def test_an_integrators_intervals_grow_with_its_process_noise(integrator):
    shares = []
    for seed in range(1, 9):
        _, _, u, y = systems.level(seed=seed)
        low, high = integrator.simulate_interval(y[:2], u).T
        shares.append(np.mean((low <= y) & (y <= high)))
    assert np.mean(shares) > 0.8
    # A random walk of 0.02 a step, whose drift 500 rows leave in doubt, and two measurements.
    steps = np.array([100, 1400])
    exact = 1.645 * np.sqrt(0.02**2 * (steps + steps**2 / 500) + 2 * 0.05**2)
    assert (high - low)[steps] / 2 == pytest.approx(exact, rel=0.6)


def test_an_integrators_formulas_are_of_its_level(integrator):
    single, y, u = integrator.pick(), np.array([3.0, 3.2, 0.0]), np.array([0.5, -0.4, 0.0])
    expected = single.predict(y, u)[2]
    scope = {"level": y, "X": {"in flow": u}, "t": 2, "tanh": np.tanh}
    assert eval(single.to_text(), scope) == pytest.approx(expected)
    signals = {"level": y, "in flow": u}
    values = {f"{name}[t-{lag}]": own[2 - lag] for name, own in signals.items() for lag in (1, 2)}
    formula = single.to_sympy().subs({sympy.Symbol(name): at for name, at in values.items()})
    assert float(formula) == pytest.approx(expected)
    assert single.to_latex().startswith(r"\text{level}_{t-1} + (")
    assert r"\text{in flow}_{t-1}" in single.to_latex()


def test_a_saved_integrator_is_the_same(integrator, tmp_path):
    _, _, u, y = systems.level()
    ep.save(integrator, tmp_path / "model")
    twin = ep.load(tmp_path / "model")
    assert twin.stability_ == ["integrating"]
    for name in ("simulate", "simulate_interval"):
        assert np.array_equal(*(getattr(m, name)(y[:2], u[:99]) for m in (twin, integrator)))


def test_a_stated_horizon_leaves_the_levels_alone():
    u, y, *_ = systems.level()
    model = tree(2, 2, budget=1000, horizon="free").fit(y, u)
    assert (model.stability_, model.regressor_names_[0]) == ([], "y[t-1]")


@pytest.mark.parametrize("estimator", [LinearRegression(), SVR(kernel="linear", epsilon=0.01)])
def test_a_fit_that_cannot_simulate_its_own_record_says_so(estimator):
    u, y, *_ = systems.pendulum()
    with pytest.warns(SimulationWarning, match="cannot simulate its own training record"):
        ep.Narx(estimator, 3, 3).fit(y, u)
    u, y, *_ = systems.records()["wiener"]
    ep.Narx(estimator, 3, 3).fit(y[:300], u[:300])


def test_drift_is_not_fitted_as_structure(rng):
    """The plant is linear, and its outputs share a disturbance that wanders slowly."""
    u = rng.normal(size=(1400, 2))
    truth = np.column_stack([lfilter([0, 0.5], [1, -a], u @ [1, a]) for a in (0.5, 0.8)])
    drift = lfilter([0.06], [1, -0.995], rng.normal(size=400))[:, None]
    y = 20 + truth[:400] + drift + 0.05 * rng.normal(size=(400, 2))
    model = tree("auto", "auto", budget=3000, horizon="free").fit(y, u[:400])
    ours, linear = (
        rms(predictor.simulate(20 + truth[400:440], u[400:]) - 20 - truth[400:])
        for predictor in (model, model.linear_baseline())
    )
    assert ours < 1.1 * linear


def test_members_that_lose_to_a_given_line_become_it(rng):
    u = 5 + rng.normal(size=300)
    y = 100 + lfilter([0, 1], [1, -0.8], u)
    X, loops = np.column_stack([y[:-1], u[:-1]]), np.array([[0, 1, 0]], np.int32)
    line = np.array([[0.8], [1.0], [20.0]])
    feedback = Feedback(loops, np.arange(299, dtype=np.int32), None, line)
    noisy = y[1:] + lfilter([0.05], [1, -0.99], rng.normal(size=299))
    learner = NeuralTreeRegressor(max_evaluations=8000, n_members=8, random_state=0)
    learner.fit(X, noisy, feedback=feedback)
    runs = [learner.simulate(X[None], loops, member=member).ravel() for member in range(8)]
    assert sum(np.allclose(run, y[1:], atol=1e-8, rtol=0) for run in runs) >= 3
