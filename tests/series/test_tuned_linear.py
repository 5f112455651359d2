"""The tuned linear baseline, and what linear models tell of a plant."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

import evoplug as ep
import systems
from evoplug.series import Record
from evoplug.series.differences import Differences
from evoplug.series.lags import Lags
from evoplug.series.linear.baseline import TunedLinear
from evoplug.series.linear.fitting import Rows, Structure, fit, squared_errors
from evoplug.series.linear.line import Line
from evoplug.series.linear.stability import behaviours
from evoplug.series.linear.tuning import MOST_ROWS, thinned
from evoplug.series.recursion import free_run
from evoplug.testing import check_dynamic_model


def rms(values):
    return np.sqrt(np.nanmean(np.square(values)))


def test_it_is_a_dynamic_model():
    check_dynamic_model(TunedLinear())


def test_each_horizon_has_the_model_that_suits_it(rng):
    """With white measurement noise, the true plant is the best predictor at every horizon."""
    u = rng.normal(size=3000)
    truth = lfilter([0] * 40 + [1, 0.5], [1, -1.5, 0.7], u)
    y = truth + 0.5 * truth.std() * rng.normal(size=3000)
    model = TunedLinear().fit(y[:2000], u[:2000])
    assert min(model.models_["free"].lags.by_signal[1]) in (39, 40)
    assert rms((model.simulate(y[:2000], u) - truth)[2050:]) < 0.06 * truth.std()
    assert rms((model.predict(y, u) - y)[2000:]) < 1.06 * rms(y - truth)


def test_the_baseline_has_an_order_of_its_own(rng, tmp_path):
    poles = [0.95 * np.exp(1j * sign * angle) for angle in (0.4, 1.3, 2) for sign in (1, -1)]
    u = rng.normal(size=900)
    y = lfilter([0, 1], np.poly(poles).real, u)
    model = ep.Narx(LinearRegression(), 1, 1).fit(y[:600], u[:600])
    ep.save(model, tmp_path / "model")
    for twin in (model, ep.load(tmp_path / "model")):
        report = twin.validate(y[600:], u[600:], steps=7)
        for horizon in ("one-step", "7-step", "free-run"):
            assert report.score(horizon, "linear").rmse < 1e-5 < 0.1 < report.score(horizon).rmse
    lags, line = model.linear_baseline().models_["free"]
    assert np.sort_complex(line.poles(lags.loops)) == pytest.approx(np.sort_complex(poles))


@pytest.mark.parametrize("horizon", ["free", 5])
@pytest.mark.parametrize("is_coupled", [True, False])
def test_a_fit_to_the_free_run_ends_where_scipy_does(horizon, is_coupled, rng):
    u = rng.normal(size=300)
    first = lfilter([0, 1], [1, -0.8], u)
    values = np.column_stack([first, lfilter([0, 0.5], [1, -0.3], first + u), u])
    values[:, :2] += 0.5 * rng.normal(size=(300, 2))
    structure = Structure(1, 1, (1,), 1e-12, is_coupled, horizon=horizon)
    lags = structure.lags(2)
    rows = Rows.of(values, lags, np.delete(np.arange(1, 300), 100))
    is_free = np.array([[1, is_coupled, 1, 1], [is_coupled, 1, 1, 1]])

    def cost(flat):
        return np.log(squared_errors(is_free * flat.reshape(2, 4), lags, rows, horizon)).sum()

    ours = fit(structure, lags, rows).ravel()
    one_step = fit(structure._replace(horizon=1), lags, rows).ravel()
    assert cost(ours) < optimize.minimize(cost, ours).fun + 0.002 < cost(one_step)


@given(seed=st.integers(0, 99), known=st.sampled_from([0, 9, 30]), n_rows=st.integers(1, 40))
def test_a_compiled_run_is_the_plain_recursion(seed, known, n_rows):
    rng = np.random.default_rng(seed)
    lags = Lags(((1, 9), (2,), (0, 3)), 2)
    line = Line(rng.normal(size=5), 0.3 * rng.normal(size=(5, 2)), rng.normal(size=2))
    earlier = rng.normal(size=(3, known, 2)) if known else None
    given = rng.normal(size=(n_rows, 5)), lags.loops, rng.normal(size=(3, n_rows, 2)), earlier
    np.testing.assert_allclose(line.run(*given), free_run(line.predict, *given), atol=1e-9)


def test_differences_are_those_of_the_signal(rng):
    values = rng.normal(size=(20, 3))
    differences = Differences(Lags(((1, 2), (1, 2, 3), (0,)), 2), (1,))
    X = differences.levels.table(values)[3:]
    changes = values.copy()
    changes[1:, 1] = np.diff(values[:, 1])
    np.testing.assert_allclose(differences.table(X), differences.lags.table(changes)[3:])
    np.testing.assert_allclose(differences.summed(changes[3:, :2], X), values[3:, :2])


@pytest.mark.parametrize(
    ("plant", "kind"),
    [
        (systems.level(pole=1.0), "integrating"),
        (systems.level(pole=1.0, inertia=0.8), "integrating"),
        (systems.level(pole=0.98), "stable"),
        (systems.records()["reservoir"], "stable"),
        (systems.pendulum(), "unstable"),
    ],
)
def test_a_plant_that_does_not_settle_is_recognised(plant, kind):
    record = Record.read(plant.y, plant.u)
    assert behaviours(record.values, record.ages, 1)[0].kind == kind


def test_a_long_record_is_tuned_on_unbroken_pieces():
    rows = np.arange(100_000)
    values, ages = thinned(rows[:, None].astype(float), (rows % 40_000).astype(np.int32))
    assert len(values) == MOST_ROWS
    assert (np.diff(values[:, 0])[ages[1:] > 0] == 1).all()
    assert 4 <= (ages == 0).sum() <= 6


@pytest.mark.parametrize("n_rows", [4, 9, 30])
@pytest.mark.parametrize("scale", [0.0, 1e-100, 1.0, 1e20])
def test_any_record_that_can_be_fitted_has_a_baseline(n_rows, scale, rng):
    y, u = scale * rng.normal(size=(2, n_rows))
    model = TunedLinear().fit(y, u)
    assert np.isfinite(model.predict(y, u)[model.history_ :]).all()
