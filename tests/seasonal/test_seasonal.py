"""Trends and seasons, on series whose future is known."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

import evoplug as ep
from commands import command_runner, table  # noqa: F401
from evoplug import datasets, testing
from evoplug.series.seasons import find_periods
from evoplug_seasonal import Seasonal
from evoplug_seasonal.trends import Autoregression, DampedTrend


def passengers(rows=168, noise=0.02):
    times = np.arange(rows)
    logs = 0.01 * times + 0.2 * np.sin(times * np.pi / 6) + 0.1 * (times % 12 == 6)
    values = 100 * np.exp(logs + np.random.default_rng(0).normal(0, noise, rows))
    return pd.Series(values, pd.date_range("1949", periods=rows, freq="MS"), name="passengers")


@pytest.fixture(scope="module")
def model():
    return ep.identify(passengers()[:144], random_state=0)


def test_it_conforms():
    assert testing.check_dynamic_model(Seasonal()) is None


def test_a_growing_season_is_forecast_without_a_search(model):
    y = passengers()
    assert (model.weights_, model.periods_) == ({"seasonal": 1.0}, [12])
    assert model.candidates_.loc["narx", "note"].startswith("not tried")
    forecast = model.forecast(y[:144], 24)
    assert forecast.index.equals(y.index[144:])
    assert forecast.to_numpy() == pytest.approx(passengers(noise=0)[144:].to_numpy(), rel=0.06)


def test_a_prediction_is_the_forecast_from_its_origin(model):
    y = passengers().to_numpy().copy()
    y[[30, 31, 99]] = np.nan
    for steps in (1, 7, 15):
        predicted = model.predict(y, steps=steps)
        for end in (20, 32, 100, 141):
            assert predicted[end - 1 + steps] == pytest.approx(model.forecast(y[:end], steps)[-1])


def test_skipped_and_missing_months_keep_their_place_in_the_season(model):
    y = passengers()[:144]
    holed = y.drop(y.index[[40, 41, 42, 141]])
    holed.iloc[-1] = np.nan
    whole = model.forecast(y, 12)
    for fitted in (model, ep.identify(holed, random_state=0)):
        forecast = fitted.forecast(holed, 12)
        assert forecast.index.equals(whole.index)
        assert forecast.to_numpy() == pytest.approx(whole.to_numpy(), rel=0.04)
    assert model.predict(holed).index.equals(holed.index)
    with pytest.raises(ValueError, match="needs 18 row"):
        model.forecast(y[:10], 3)


def test_it_is_saved_whole(model, tmp_path):
    ep.save(model, tmp_path / "model.evoplug")
    loaded, y = ep.load(tmp_path / "model.evoplug"), passengers()
    assert np.array_equal(loaded.forecast_interval(y, 30), model.forecast_interval(y, 30))
    assert loaded.describe() == model.describe()


def test_the_damped_trend_is_the_librarys():
    y = np.random.default_rng(0).normal(0.3, 1, 50).cumsum()
    start = {"initialization_method": "known", "initial_level": y[0], "initial_trend": 0.0}
    library = ETSModel(y, trend="add", damped_trend=True, **start).smooth([0.6, 0.2, 0.9])
    own = DampedTrend(0.6, 0.2, 0.9).ahead(y, np.full(9, 49), np.arange(1, 10))
    assert own == pytest.approx(library.forecast(9))


def test_an_autoregression_is_its_recursion():
    y = np.random.default_rng(0).normal(size=30).cumsum()
    line = np.polyval(np.polyfit(np.arange(30), y, 1), np.arange(36))
    path = list(y - line[:30])
    for _ in range(6):
        path.append(0.9 * path[-1] - 0.4 * path[-2] + 0.1 * path[-3])
    method = Autoregression(np.array([0.9, -0.4, 0.1]), "line")
    assert method.ahead(y, np.full(6, 29), np.arange(1, 7)) == pytest.approx((line + path)[30:])


def test_periods_are_found_in_plain_values_and_not_in_noise():
    rng = np.random.default_rng(0)
    times, noise = np.arange(1200), rng.normal(size=1200)
    assert find_periods(noise + 0.1 * times + 2 * rng.normal(size=9)[times % 9]) == [9]
    hourly = noise + 3 * np.sin(times * np.pi / 12) + 2 * (times % 168 > 120)
    assert find_periods(hourly) == [24, 168]
    assert find_periods(noise) == find_periods(noise.cumsum()) == []


@pytest.mark.parametrize("rows", [4029, 7569, 10_093])
def test_a_long_season_must_repeat_and_not_only_match_a_few_bursts(rows):
    laser = pd.read_csv(Path(ep.__file__).parent / "data" / "laser.csv")["intensity"]
    assert find_periods(laser.to_numpy(float)[:rows]) == []
    rng = np.random.default_rng(0)
    pattern = np.resize(rng.normal(size=997), rows)
    assert find_periods(pattern + rng.normal(size=rows)) == [997]


def test_intervals_cover_a_random_walk_and_widen_with_the_horizon():
    y = np.random.default_rng(0).normal(size=4000).cumsum()
    fitted = Seasonal().fit(y[:1500])
    for steps in (1, 10):
        low, high = fitted.predict_interval(y, steps=steps)[1500:].T
        assert 0.85 < np.mean((low < y[1500:]) & (y[1500:] < high)) < 0.95
    widths = np.ptp(fitted.forecast_interval(y, 16), axis=1)
    assert widths[15] / widths[0] == pytest.approx(4, rel=0.25)


def test_a_tree_is_kept_for_a_nonlinear_remainder_alone(tmp_path):
    x = [0.3]
    for _ in range(599):
        x.append(3.9 * x[-1] * (1 - x[-1]))
    regular = 0.01 * np.arange(600) + np.tile([1.0, 0, -2, 1], 150)
    y = regular + x
    fitted, plain = Seasonal(random_state=0).fit(y[:500]), Seasonal(remainder=None).fit(y[:500])
    assert np.std((fitted.predict(y) - y)[500:]) < 0.7 * np.std((plain.predict(y) - y)[500:])
    ep.save(fitted, tmp_path / "model.evoplug")
    assert np.array_equal(ep.load(tmp_path / "model.evoplug").forecast(y, 5), fitted.forecast(y, 5))
    linear = regular + lfilter([0.2], [1, -0.5], np.random.default_rng(0).normal(size=600))
    assert Seasonal().fit(linear).forecasters_[0].remainder is None


def test_sunspots_are_left_to_lags():
    assert "seasonal" not in ep.identify(datasets.sunspots()[:221], random_state=0).weights_


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(-3, 50), min_size=4, max_size=40), st.sampled_from([1e-9, 1.0, 1e12]))
def test_any_short_series_gets_a_forecast_within_its_interval(values, unit):
    y = unit * np.array(values, float)
    fitted = Seasonal(flags=[]).fit(y)
    forecast, (low, high) = fitted.forecast(y, 6), fitted.forecast_interval(y, 6).T
    assert np.isfinite([low, high]).all()
    assert ((low <= forecast) & (forecast <= high)).all()


@pytest.mark.parametrize(
    ("period", "message"), [(100, "needs 200"), ("yearly", "period must"), (0, "A period")]
)
def test_a_bad_period_is_refused(period, message):
    with pytest.raises(ValueError, match=message):
        Seasonal(period).fit(passengers())


def test_automatic_lags_and_the_naive_baseline_reach_a_season():
    rng = np.random.default_rng(0)
    y = np.tile(rng.normal(size=40), 10) + rng.normal(0, 0.1, 400)
    narx = ep.Narx(LinearRegression(), y_lags="auto").fit(y)
    assert 40 in narx.y_lags_[0]
    naive = narx.validate(y, skip=50).score("one-step", "naive").rmse
    assert naive == pytest.approx(np.sqrt(np.mean((y[50:] - y[10:-40]) ** 2)))


def test_the_commands_forecast_with_a_model_of_all_rows(evoplug, model):
    y = passengers()[:144]
    y.rename_axis("month").to_csv("airline.csv")
    command = "fit airline.csv --target passengers --out m --report r.html --json"
    card = json.loads(evoplug(command).out)
    assert "before a refit" in card["verdict"]
    assert "last season of 12" in card["verdict"]
    forecast = table(evoplug("forecast m airline.csv --horizon 24"))
    np.testing.assert_allclose(forecast["prediction"], model.forecast(y, 24), rtol=1e-5)
    np.testing.assert_allclose(forecast["upper"], model.forecast_interval(y, 24)[:, 1], rtol=1e-5)
