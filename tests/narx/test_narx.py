"""`Narx`: lags, gaps, free runs, intervals and validation."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter, lfiltic
from scipy.stats import trim_mean
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import evoplug as ep
import systems
from evoplug import datasets
from evoplug.narx import DivergenceError
from evoplug.narx import intervals as paths
from evoplug.series.linear.line import Line
from evoplug_mixture import MixtureRegressor
from evoplug_neural_tree import NeuralTreeRegressor
from evoplug_neural_tree.model import simulate as simulator

pytestmark = pytest.mark.filterwarnings("ignore:The budget ended", "ignore:The model cannot sim")
RECORDS = systems.records()
U, Y, U_TEST, Y_TEST = RECORDS["wiener"]


def linear(*lags, **settings):
    return ep.Narx(LinearRegression(), *lags, **settings)


def tree(*lags, budget=5000, **settings):
    return ep.Narx(NeuralTreeRegressor(max_evaluations=budget, random_state=0), *lags, **settings)


def rms(values):
    return np.sqrt(np.nanmean(np.square(values)))


def plant(n, seed=0, noise=0.0):
    """y[t] = 1.2 y[t-1] - 0.5 y[t-2] + u[t-1] + 0.3 u[t-2] + noise."""
    u, shocks = np.random.default_rng(seed).normal(size=(2, n))
    return lfilter([0, 1, 0.3], [1, -1.2, 0.5], u) + lfilter([noise], [1, -1.2, 0.5], shocks), u


def covered(ends, y):
    return np.mean(((ends[..., 0] <= y) & (y <= ends[..., 1]))[10:])


@pytest.fixture(scope="module")
def fitted():
    return tree(budget=15_000).fit(Y, U)


@pytest.mark.parametrize("make", [linear, tree])
@pytest.mark.parametrize("lags", [{"u_lags": [3]}, {"u_lags": 1, "delay": 2}])
def test_a_pure_delay_lines_up_everywhere(make, lags, rng):
    u = rng.normal(size=200)
    y = np.roll(u, 3)
    model = make(0, **lags).fit(y, u)
    assert model.regressor_names_ == ["u[t-3]"]
    for found in (model.predict(y, u), model.predict(y, u, steps=4)):
        assert np.isnan(found[:3]).all()
        assert found[3:] == pytest.approx(y[3:], abs=1e-6)
    assert model.simulate(y[:3], u) == pytest.approx(y, abs=1e-6)
    assert model.forecast(y[:100], 3, u[:100]) == pytest.approx(y[100:103], abs=1e-6)


@pytest.mark.parametrize("make", [linear, tree])
def test_a_free_run_is_scipys_filter(make):
    model, (y, u) = make(2, 2).fit(*plant(200)), plant(500, seed=1)
    run = model.simulate(y[:5], u)
    assert run[:5].tolist() == y[:5].tolist()
    assert run == pytest.approx(y, abs=1e-5)


@given(steps=st.integers(1, 6), origin=st.integers(3, 30))
def test_all_ways_to_predict_agree_and_see_nothing_later(fitted, steps, origin):
    y, u = Y_TEST[:40], 2 * U_TEST[:40]  # Beyond the training range too.
    last = origin + steps - 1
    run = fitted.simulate(y[:origin], u)
    assert fitted.forecast(y[:origin], steps, u) == pytest.approx(run[origin : last + 1])
    changed = np.append(y[:origin], np.full(40 - origin, 0.123)), np.append(u[:last], 0 * u[last:])
    for ahead in (fitted.predict(y, u, steps), fitted.predict(*changed, steps)):
        assert ahead[last] == pytest.approx(run[last])
        assert np.isnan(ahead).sum() == 3 + steps - 1


@pytest.mark.parametrize("kind", ["driven", "warped"])
def test_members_run_apart_and_their_trajectories_are_combined(fitted, kind):
    y, u = Y_TEST[:25].copy(), 3 * U_TEST[:25]  # Some members blow up on this.
    model = fitted
    if kind == "warped":
        y, u = datasets.laser()[:25].astype(float), None
        model = tree(budget=8000).fit(datasets.laser()[1000:1300])
        assert len(model.estimator_.committees_[0].ensemble.warps.table)
    estimator, lags = model.estimator_, model.dynamics_.lags
    runs = []
    for member in range(estimator.n_members_):
        values = np.column_stack([y] if u is None else [y, u])
        for t in range(3, 25):
            row = estimator.x_scaling_.apply(lags.table(values)[t : t + 1])
            outputs = estimator.committees_[0].ensemble.member_outputs(row)
            values[t, 0] = estimator.y_scaling_.invert(outputs[0, member])[0]
        runs.append(values[3:, 0])
    (low,), (high,) = model.output_range_
    reach = 1.5 * (high - low) if kind == "warped" else 1e5 * Y.std()
    kept = [row[np.abs(row - (low + high) / 2) < reach] for row in np.transpose(runs)]
    expected = [trim_mean(row, 0.25) for row in kept]
    assert model.forecast(y[:3], 22, u) == pytest.approx(expected)
    # So many starting points run side by side.
    longer = [np.append(y, Y[:60]), None if u is None else np.append(u, U[:60])]
    assert model.predict(*longer, steps=8)[10] == pytest.approx(expected[7])


def test_fitting_the_free_run_beats_fitting_one_step():
    u, y, *test = RECORDS["duffing noisy"]
    errors = {}
    for horizon in (1, 4, None):
        model = tree(horizon=horizon).fit(y, u)
        errors[model.horizon_] = rms(model.simulate(test[1][:3], test[0]) - test[1])
    assert errors["free"] < errors[4] < errors[1]
    assert errors["free"] < 0.22 * test[1].std()
    assert tree(budget=100).fit(y).horizon_ == linear().fit(y, u).horizon_ == 1


@pytest.mark.parametrize(
    "estimator",
    [LinearRegression(), SVR(C=10), NeuralTreeRegressor(max_evaluations=4000, random_state=0)],
)
def test_coupled_outputs_with_several_inputs(estimator, rng):
    u, y = rng.uniform(-1, 1, (500, 2)), np.zeros((500, 2))
    for t in range(1, 500):
        y[t] = 0.5 * y[t - 1, 1] + u[t - 1, 0], -0.6 * y[t - 1, 0] + 0.2 * y[t - 1, 1] + u[t, 1]
    y, u = pd.DataFrame(y, columns=["a", "b"]), pd.DataFrame(u, columns=["p", "q"])
    model = ep.Narx(estimator, 1, {"q": [0], "p": 1}).fit(y[:400], u[:400])
    assert model.regressor_names_ == ["a[t-1]", "b[t-1]", "p[t-1]", "q[t]"]
    run = model.simulate(y[400:401], u[400:])
    assert (list(run.columns), run.index[0]) == (["a", "b"], 400)
    assert rms(run - y[400:]) < (0.15 if isinstance(estimator, SVR) else 1e-4)
    assert model.simulate_interval(y[400:401], u[400:410]).shape == (10, 2, 2)
    with pytest.raises(ValueError, match=r"not \['p', 'q'\]"):
        model.predict(y, u[["q", "p"]])


@pytest.mark.parametrize("make", [linear, tree])
@pytest.mark.parametrize("form", ["list", "nan", "dates", "integers"])
def test_no_lag_reaches_across_a_gap(make, form):
    (y1, u1), (y2, u2) = plant(80), plant(60, seed=1)
    y, u = (np.concatenate([a, [np.nan], b]) for a, b in ((y1, y2), (u1, u2)))
    index = pd.date_range("2020", periods=141, freq="h") if form == "dates" else range(141)
    if form == "list":
        y, u = [y1, y2], [u1, u2]
    elif form != "nan":
        y, u = (pd.Series(each, index).dropna() for each in (y, u))
    model = make(2, 2).fit(y, u)
    for steps in (1, 3):
        found, truth = (np.hstack(each) for each in (model.predict(y, u, steps), y))
        assert np.nanmax(np.abs(found - truth)) < 1e-5
        assert np.isnan(found - truth).sum() == 2 * (steps + 1) + (form == "nan")
    assert model.validate(y, u).score("free-run").rmse < 1e-5
    if form not in ("list", "nan"):
        with pytest.raises(ValueError, match="cannot cross a gap"):
            model.simulate(y[:2], u)


@pytest.mark.parametrize("frequency", ["MS", "B", "15min"])
def test_a_calendars_steps_are_no_gaps_and_forecasts_continue_them(frequency):
    dates = pd.date_range("2020-01-01", periods=63, freq=frequency)
    y = pd.Series(plant(60, noise=1)[0], pd.DatetimeIndex(list(dates[:60])), name="level")
    model = linear(2).fit(y)
    assert model.predict(y).isna().sum() == 2
    forecast = model.forecast(y, 3)
    assert (list(forecast.index), forecast.name) == (list(dates[60:]), "level")


@pytest.mark.parametrize(
    ("dates", "form"),
    [
        (pd.bdate_range("2000-01-03", periods=103), pd.Index),
        (pd.date_range("2000", periods=103, freq="MS"), pd.Index),
        (pd.date_range("2000", periods=103, freq="QE"), pd.Index),
        (pd.date_range("2020-07-16", periods=103, tz="Europe/Paris"), pd.Index),
        (pd.date_range("2020", periods=103), lambda dates: dates.date),
        (pd.date_range("2020", periods=103), lambda dates: dates.strftime("%Y-%m-%d")),
    ],
)
def test_one_missing_date_is_one_gap_and_forecasts_keep_the_calendar(dates, form):
    y = pd.Series(Y[:99], form(dates[:100].delete(20)))
    model = linear().fit(y)
    assert model.predict(y).isna().sum() == 6
    assert list(model.forecast(y, 3).index) == list(dates[100:])


def test_each_group_of_a_multiindex_is_a_recording():
    y = pd.Series(Y[:80], pd.MultiIndex.from_product([["a", "b"], range(40)]))
    assert np.flatnonzero(linear(2).fit(y).predict(y).isna()).tolist() == [0, 1, 40, 41]


def test_an_integrator_is_simulated_far_beyond_its_training_range():
    rng = np.random.default_rng(1)
    u = rng.uniform(-1, 1, 160).repeat(5)
    y = np.cumsum(np.append(0, u[:-1]) + 0.3) + 0.05 * rng.normal(size=800)
    model = tree(2, 2, budget=20_000).fit(y[:400], u[:400])
    assert model.validate(y[400:], u[400:]).score("free-run").fit > 97


def test_a_linear_plant_driven_by_noise_is_fitted_one_step_ahead():
    u, shocks = np.random.default_rng(4).normal(size=(2, 1400))
    y = lfilter([1], [1, -0.98], 0.1 * np.roll(u, 1) + 0.2 * shocks)
    model = tree(2, 2).fit(y[:400], u[:400])
    report = model.validate(y[400:], u[400:])
    assert model.horizon_ == 1
    assert report.score("free-run").rmse < 1.1 * report.score("free-run", "linear").rmse


def test_divergence_is_reported_with_its_step():
    y = 1.1 ** np.arange(30)
    model = linear(1).fit(y)
    with pytest.raises(DivergenceError, match="step 72") as caught:
        model.forecast(y, 10_000)
    assert 1.1**71 * y[-1] < 1000 * np.ptp(y) + 1 < 1.1**caught.value.step * y[-1]
    u = np.random.default_rng(0).normal(size=500)
    y = lfilter([0, 1], [1, -1.1], u[:30])
    model = linear(1, 1).fit(y, u[:30])
    with pytest.raises(DivergenceError) as caught:
        model.simulate(y[:1], u)
    report = model.validate(np.append(y, np.zeros(470)), u)
    assert report.score("free-run").diverged_at == caught.value.step
    assert f"diverged at step {caught.value.step}" in str(report)


def test_automatic_lags_find_a_delay_and_a_product(rng):
    u, y = rng.normal(size=(1500, 2)), np.zeros(1500)
    for t in range(9, 1500):
        y[t] = 0.4 * y[t - 1] + u[t - 7, 0] + 0.3 * u[t - 7, 0] * y[t - 3] + 0.1 * rng.normal()
    model = linear("auto", "auto").fit(y, u)
    assert (model.y_lags_, model.u_lags_) == ([[1, 3]], [[7], [1, 2]])


def test_a_linear_forecasts_intervals_are_the_textbooks(rng):
    y = lfilter([1], [1, -0.8], rng.normal(size=5000))
    ends = linear(1).fit(y).forecast_interval(y, 20)
    exact = 1.645 * np.sqrt(np.cumsum(0.64 ** np.arange(20)))
    assert np.diff(ends).ravel() / 2 == pytest.approx(exact, rel=0.2)
    assert np.mean(np.diff(ends).ravel() / 2 / exact) == pytest.approx(1, abs=0.07)


def test_intervals_cover_at_every_horizon(fitted):
    y, u = Y_TEST[:1000], U_TEST[:1000]
    assert 0.85 < covered(fitted.simulate_interval(y[:3], u), y) < 0.96
    for steps in (1, 3):
        assert 0.85 < covered(fitted.predict_interval(y, u, steps), y) < 0.96


@pytest.mark.parametrize("seed", [1, 9])
def test_a_chaotic_forecasts_intervals_stay_bounded(seed):
    y, model = datasets.laser()[1000:1500], tree(budget=20_000)
    ends = model.set_params(estimator__random_state=seed).fit(y).forecast_interval(y, 300)
    assert np.abs(ends - y.mean()).max() < 2 * np.ptp(y)


def test_members_that_run_off_do_not_spoil_a_chaotic_series_predictions():
    y = datasets.laser()[1000:3500]
    model = tree(budget=20_000).set_params(estimator__random_state=3).fit(y[:500])
    assert rms((model.predict(y, steps=10) - y)[500:]) < 0.5 * y.std()


def test_refits_for_intervals_leave_a_checkpoint_alone(tmp_path):
    learner = MixtureRegressor(max_components=2, checkpoint=tmp_path / "run", random_state=0)
    model = ep.Narx(learner, 1).fit(Y[:100])
    before = (tmp_path / "run").read_bytes()
    assert np.isfinite(model.forecast_interval(Y, 2)).all()
    assert (tmp_path / "run").read_bytes() == before


def test_an_estimator_that_memorises_still_gets_honest_intervals():
    model = ep.Narx(ExtraTreesRegressor(10, random_state=0)).fit(Y, U)
    assert 0.85 < covered(model.predict_interval(Y_TEST, U_TEST), Y_TEST) < 0.97


def test_long_runs_are_cut_into_pieces_without_a_trace(fitted, monkeypatch):
    y, u = Y_TEST[:60], U_TEST[:60]

    def results(model):
        ends = model.simulate_interval(y[:3], u), model.predict_interval(y, u, 3)
        return np.column_stack([model.simulate(y[:3], u), *ends])

    models = [fitted, linear().fit(Y, U)]
    whole = list(map(results, models))
    monkeypatch.setattr(paths, "_ROWS_AT_ONCE", 25)
    monkeypatch.setattr(simulator, "_STEPS_AT_ONCE", 11)
    np.testing.assert_allclose(list(map(results, models)), whole)


def test_an_estimator_that_works_in_place_spoils_nothing():
    y, u = plant(200, noise=0.1)

    def results(copy):
        model = ep.Narx(make_pipeline(StandardScaler(copy=copy), Ridge())).fit(y, u)
        return np.column_stack([model.predict(y, u, 3), model.predict_interval(y, u)])

    np.testing.assert_allclose(results(False), results(True))


class Opaque(Ridge):
    """Not known to be linear, so it is called for each step."""


@pytest.mark.parametrize("n_outputs", [1, 2])
def test_a_linear_model_runs_as_it_would_by_its_own_predict(n_outputs, monkeypatch):
    monkeypatch.setattr(paths, "_ROWS_AT_ONCE", 25)
    y, u = plant(200, noise=0.1)
    y = np.column_stack([y, np.roll(y, 1) ** 2])[:, :n_outputs]

    def results(estimator):
        model = ep.Narx(estimator, [1, 2, 20], [0, 2]).fit(y, u)
        run, band = model.simulate(y[:30], u[:90]), model.simulate_interval(y[:30], u[:90])
        return np.concatenate([run, band, model.predict(y, u, steps=3)], axis=None)

    np.testing.assert_allclose(results(Ridge()), results(Opaque()), atol=1e-9)


def test_a_long_lag_costs_a_linear_model_no_call_for_each_row(rng, monkeypatch):
    shocks = rng.normal(size=9000)
    denominator = np.zeros(2001)
    denominator[[0, 1, 2000]] = 1, -0.3, -0.6
    y = lfilter([1], denominator, shocks)
    model = linear([1, 2000]).fit(y)
    denominator[[1, 2000]] = -model.estimator_.coef_
    state = lfiltic([1], denominator, y[::-1])
    expected = lfilter([1], denominator, np.full(4500, model.estimator_.intercept_), zi=state)[0]
    calls, predict = [], Line.predict
    monkeypatch.setattr(Line, "predict", lambda *given: calls.append(1) or predict(*given))
    assert model.forecast(y, 4500) == pytest.approx(expected)
    low, high = model.forecast_interval(y, 4500).T
    assert ((low < expected) & (expected < high)).all()
    assert len(calls) < 10


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("estimator", [Ridge(1e-9), Opaque(1e-9)])
def test_a_run_that_overflows_is_a_divergence_and_nothing_else(estimator, monkeypatch):
    monkeypatch.setattr(paths, "_ROWS_AT_ONCE", 400)
    y = (-3.0) ** np.arange(12)
    model = ep.Narx(estimator, 1).fit(y)
    for call in (model.forecast, model.forecast_interval):
        with pytest.raises(DivergenceError, match="step 7"):
            call(y, 1000)
    with pytest.raises(DivergenceError):
        model.predict(np.ones(1000), steps=900)
    X = np.ones((1000, 1))
    earlier = model.dynamics_.run(X, np.zeros((2, 1000, 1)))
    assert np.isinf(earlier[:, 70:]).all()
    assert not np.isfinite(model.dynamics_.run(X, np.zeros((2, 1000, 1)), earlier)).any()


@pytest.mark.parametrize("n_rows", [3, 50, 9000])
def test_a_line_is_least_squares_even_on_twin_and_constant_columns(n_rows, rng):
    X, Y = 1e6 + rng.normal(size=(n_rows, 5)), rng.normal(size=(n_rows, 2))
    X[:, 3], X[:, 4] = X[:, 0], 0.1
    expected = LinearRegression().fit(X[:, :3], Y).predict(X[:, :3])
    np.testing.assert_allclose(Line.fit(X, Y).predict(X), expected, atol=1e-6)


def test_validation_scores_and_finds_what_a_model_lacks():
    train, (y, u) = plant(2000, noise=0.3), plant(1000, seed=1, noise=0.3)
    model = linear(2, 2).fit(*train)
    report, miss = model.validate(y, u, 5, skip=50), (y - model.simulate(y[:50], u))[50:]
    free = report.score("free-run")
    assert (free.rmse, free.fit) == pytest.approx((rms(miss), 100 * (1 - rms(miss) / y[50:].std())))
    assert report.score("free-run", "linear").rmse == pytest.approx(free.rmse, rel=0.02)
    assert report.score("5-step", "naive").rmse == pytest.approx(rms((y[5:] - y[:-5])[49:]))
    assert model.score(y, u) == pytest.approx(1 - (0.3 / y.std()) ** 2, abs=0.005)
    assert all(test.passes for test in report.autocorrelations + report.cross_correlations)
    assert report.autocorrelations[0].bound == pytest.approx(2.576 / np.sqrt(950), rel=1e-3)
    lacking = linear(1, [2]).fit(*train).validate(y, u)
    assert not lacking.autocorrelations[0].passes
    assert lacking.cross_correlations[0].values.argmax() == 1


def test_one_picked_tree_is_its_formula(fitted):
    single = fitted.pick(12)
    assert single.estimator_.n_nodes_ <= 12 < fitted.estimator_.n_nodes_
    values = {f"{name}[t-{k}]": s[9 - k] for name, s in (("y", Y), ("u", U)) for k in (1, 2, 3)}
    formula = single.to_sympy()
    found = formula.subs({symbol: values[symbol.name] for symbol in formula.free_symbols})
    assert float(found) == pytest.approx(single.predict(Y, U)[9])
    assert not hasattr(linear(), "to_sympy")


def test_a_saved_model_simulates_the_same(fitted, tmp_path):
    for model in (fitted, linear(range(1, 3), "auto").fit(Y, U)):
        ep.save(model, tmp_path / "model")
        twin, start = ep.load(tmp_path / "model"), (Y_TEST[:40], U_TEST[:99])
        assert twin.simulate_interval(*start).tolist() == model.simulate_interval(*start).tolist()
        assert str(twin.validate(Y_TEST, U_TEST)) == str(model.validate(Y_TEST, U_TEST))
    with pytest.raises(ValueError, match="SVR cannot be saved"):
        ep.save(ep.Narx(SVR()).fit(Y[:50]), tmp_path / "other")


@pytest.mark.parametrize(
    ("model", "y", "u", "message"),
    [
        (linear(50), Y[:50], None, "longest lag is 50, but the longest unbroken record has 50"),
        (linear(), Y, U[:-1], "800 rows and u has 799"),
        (linear(), [Y, Y], U, "list of 2 recordings"),
        (linear(), np.where(np.arange(800) % 3, Y, np.nan), U, "without a gap"),
        (linear(), np.append(Y, np.inf), None, "infinite in row 800"),
        (linear(), ["low", "high"], None, "only numbers"),
        (
            linear(),
            pd.Series(Y[:9], [0, 0, 1, 1, 2, 2, 3, 3, 4]),
            None,
            "repeats or runs backwards",
        ),
        (linear(), pd.Series(Y), pd.Series(U, range(1, 801)), "different indexes"),
        (linear(), pd.Series(Y, np.arange(800, 0, -1, np.uint32)), None, "runs backwards"),
        (linear(), np.c_[Y, U].tolist(), None, "list of 800 recordings"),
        (linear([0]), Y, U, "A lag in y_lags"),
        (linear(0, 0), Y, U, "0 regressors"),
        (linear(10**9), Y, U, "y_lags must be an integer from 0 to 1,000"),
        (linear([10**9]), Y, U, "to 10,000"),
        (linear("all"), Y, U, "or 'auto'"),
        (linear(1, {"v": 1}), Y, U, "names 'v'"),
        (linear(delay=-1), Y, U, "delay"),
        (linear(horizon="free"), Y, U, "such as NeuralTreeRegressor"),
        (tree(horizon=0), Y, U, "horizon"),
        (ep.Narx(LinearRegression), Y, U, "regressor object"),
    ],
)
def test_a_fit_that_cannot_work_names_the_cause(model, y, u, message):
    with pytest.raises(ValueError, match=message):
        model.fit(y, u)
    with pytest.raises(NotFittedError):
        model.predict(Y, U)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.predict(Y), "so pass u"),
        (lambda model: model.predict(Y, np.column_stack([U, U])), "u has 2 column"),
        (lambda model: model.predict(Y, U, steps=0), "steps"),
        (lambda model: model.simulate(Y[:2], U), "needs 3 measured outputs"),
        (lambda model: model.simulate(Y, U[:5]), "more than u's 5"),
        (lambda model: model.forecast(Y, 5, U[:5]), "must start with y and have at least 804"),
        (lambda model: model.forecast(Y, 10**9, U), "horizon"),
        (lambda model: model.simulate_interval(Y[:3], U[:9], coverage=90), "coverage"),
        (lambda model: model.validate(Y[:3], U[:3]), "longer record"),
    ],
)
def test_a_call_that_cannot_work_names_the_cause(fitted, call, message):
    with pytest.raises(ValueError, match=message):
        call(fitted)
