"""Uneven times, holes and categories on their way to a dynamic model, and back."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter, lsim
from sklearn.linear_model import Ridge

import evoplug as ep
from evoplug.categories import CategoryWarning
from evoplug.series.signals.timing import ResamplingWarning
from evoplug.series.signals.training import Training

pytestmark = pytest.mark.filterwarnings("ignore::evoplug.series.signals.timing.ResamplingWarning")

RNG = np.random.default_rng(0)
FINE = np.arange(0, 700, 0.05)
STEPS = RNG.uniform(-1, 1, 100)[(FINE // 7.3).astype(int)]
RESPONSE = lsim(([0.09], [1, 0.4, 0.09]), STEPS, FINE)[1]
EVEN = np.arange(1.0, 601)
TIMES = {
    "jitter": EVEN + RNG.uniform(-0.45, 0.45, 600),
    "random": RNG.exponential(1, 600).cumsum(),
    "dropped": EVEN[RNG.random(600) > 0.3],
    "bursts": np.sort(EVEN // 3 * 3 + RNG.uniform(0, 0.1, 600)),
    "repeats": np.sort(np.append(EVEN, EVEN[::20])),
    "two rates": np.tile(np.repeat([0.7, 1.4], 75), 4).cumsum(),
}
INDEXES = {
    "numbers": pd.Index,
    "durations": lambda times: pd.to_timedelta(times, "min"),
    "dates": lambda times: pd.Timestamp("2024", tz="Europe/Paris") + pd.to_timedelta(times, "min"),
}


def rms(values):
    return np.sqrt(np.nanmean(np.square(values)))


def narx(lags=4):
    return ep.Narx(Ridge(1e-6), lags, lags)


def sampled(times, form="dates"):
    index = INDEXES[form](times)
    noise = 0.01 * np.random.default_rng(1).normal(size=len(times))
    y = pd.Series(np.interp(times, FINE, RESPONSE) + noise, index, name="level")
    return y, pd.Series(STEPS[FINE.searchsorted(times + 1e-9) - 1], index, name="valve")


def with_modes(n=400):
    rng = np.random.default_rng(0)
    u = pd.DataFrame({"flow": rng.normal(size=n // 8).repeat(8)})
    u["mode"] = rng.choice(["cool", "heat", "off"], n // 10).repeat(10)
    drive = u["flow"] + u["mode"].map({"cool": -1.0, "heat": 2.0, "off": 0.0})
    return pd.Series(lfilter([0, 0.3], [1, -0.7], drive) + 0.01 * rng.normal(size=n), name="T"), u


@pytest.mark.parametrize(("kind", "form"), list(zip(TIMES, [*INDEXES] * 2, strict=True)))
def test_uneven_rows_are_all_answered_at_their_own_times(kind, form):
    y, u = sampled(TIMES[kind], form)
    with pytest.warns(ResamplingWarning, match="step of .*'level' interpolated; 'valve' held"):
        model = narx().fit(y.iloc[:300], u.iloc[:300])
    y, u = y.iloc[300:], u.iloc[300:]
    predicted = model.predict(y, u)
    run = model.simulate(y.iloc[:4], u)
    assert predicted.index.equals(y.index)
    assert run.index.equals(u.index)
    assert predicted.iloc[10:].notna().all()
    assert rms(predicted - y) < 0.7 * rms(y.diff())
    assert rms(run - y) < 0.3 * y.std()
    assert np.array_equal(run.iloc[:4], y.iloc[:4])
    pd.testing.assert_series_equal(model.forecast(y.iloc[:4], 50, u), run.iloc[4:54])
    for ends in (model.predict_interval(y, u), model.simulate_interval(y.iloc[:4], u)):
        assert 0.7 < ((ends[:, 0] <= y) & (y <= ends[:, 1])).mean() < 0.995


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.sampled_from(list(TIMES)), st.integers(20, 60), st.integers(1, 3))
def test_no_prediction_reads_an_output_that_is_too_recent(kind, row, steps):
    y, u = sampled(TIMES[kind][:80])
    model = narx(2).fit(y, u)
    other = y.where(np.arange(80) < row, y + 1)
    before, after = (model.predict(own, u, steps).to_numpy() for own in (y, other))
    np.testing.assert_allclose(before[: row + steps], after[: row + steps], atol=1e-12)
    assert not np.allclose(before[row + steps :], after[row + steps :])


def test_noise_at_uneven_times_scores_as_noise(rng):
    y = pd.Series(rng.normal(size=600), TIMES["jitter"])
    model = narx().fit(y.iloc[:300])
    assert -0.3 < model.score(y.iloc[300:]) < 0.02
    ends = model.predict_interval(y.iloc[300:])
    assert ((ends[:, 0] <= y.iloc[300:]) & (y.iloc[300:] <= ends[:, 1])).mean() > 0.83
    assert np.diff(model.forecast(y, 3).index) == pytest.approx(1)


@pytest.mark.parametrize("frequency", ["10ms", "h", "B", "MS", "W"])
def test_even_times_are_untouched(frequency):
    y, u = sampled(EVEN[:100])
    index = pd.DatetimeIndex(list(pd.date_range("2020", periods=100, freq=frequency)))
    timed = narx().fit(y.set_axis(index), u.set_axis(index))
    plain = narx().fit(y.to_numpy(), u.to_numpy())
    assert np.array_equal(timed.estimator_.coef_, plain.estimator_.coef_)
    assert timed.sampling_.is_even
    assert plain.sampling_ is None


def test_a_stepwise_input_is_held_and_a_smooth_one_interpolated():
    times = TIMES["random"]
    y, u = sampled(times, "numbers")
    record = Training.of(y, pd.DataFrame({"valve": u, "wave": np.sin(times / 9)}), [])
    assert set(record.values[:, 1]) <= set(u) | {np.nan}
    assert record.layout.input_rules[1].method == "linear"


def test_a_long_gap_stays_a_gap():
    y, u = sampled(np.delete(TIMES["jitter"], slice(200, 230)))
    model = narx(2).fit(y, u)
    assert np.flatnonzero(model.predict(y, u).isna())[[0, -1]] == pytest.approx([0, 201], abs=1)
    with pytest.raises(ValueError, match="cannot cross a gap"):
        model.simulate(y.iloc[:5], u)


@pytest.mark.parametrize("logged", ["faster", "on change"])
def test_inputs_may_have_times_of_their_own(logged):
    y = sampled(EVEN)[0]
    u = sampled(np.arange(0.1, 601, 0.25))[1]
    u = u[u.diff() != 0] if logged == "on change" else u
    model = narx().fit(y, u)
    assert model.sampling_.step == 60
    assert model.predict(y, u).index.equals(y.index)
    assert model.score(y, u) > 0.99
    run = model.simulate(y.iloc[:10], u)
    assert run.index.equals(u.index)
    minutes = (u.index - y.index[0]).total_seconds() / 60 + 1
    assert rms(run - np.interp(minutes, FINE, RESPONSE)) < 0.1
    assert rms(model.forecast(y.iloc[:500], 20, u) - y.iloc[500:520]) < 0.1


def test_new_rows_are_never_run_at_another_rate_in_silence():
    y, u = sampled(EVEN)
    model = narx().fit(y, u)
    with pytest.raises(ValueError, match="step of 0:02:00, but the model's is 0:01:00"):
        model.simulate(y.iloc[:20:2], u.iloc[::2])
    y, u = sampled(TIMES["jitter"][:300] * 2)
    with pytest.warns(ResamplingWarning, match="step of 0:01:00"):
        assert rms(model.simulate(y.iloc[:4], u) - y) < 0.15


@pytest.mark.filterwarnings("ignore::evoplug.narx.SimulationWarning")
def test_a_grid_past_the_limit_is_refused():
    y = sampled(TIMES["jitter"], "numbers")[0]
    model = narx().fit(y, pd.Series([1.0], [2.5], name="valve"))
    with pytest.raises(ValueError, match="may have 10,000,000 rows"):
        model.simulate(y, pd.Series([1.0, 2.0], [0.0, 1e8], name="valve"))


def test_skips_can_be_kept_as_rows():
    y = pd.Series(np.arange(40.0), pd.date_range("2020", periods=40, freq="MS"))
    record = Training.of(y.drop(y.index[[7, 20, 21]]), None, [], keeps_skips=True)
    np.testing.assert_array_equal(record.values[:, 0], y.mask(y.isin([7, 20, 21])))
    model = narx(1).fit(y)
    model.adopt(replace(model.layout_, keeps_skips=True))
    skipping = y.drop(y.index[[20, 35]])
    expected = skipping.mask(skipping.isin([0, 21, 36]))  # The lag of these is missing.
    pd.testing.assert_series_equal(model.predict(skipping), expected)
    pd.testing.assert_series_equal(model.forecast(skipping[:-2], 2), y[-2:], check_freq=False)


def test_levels_are_named_fitted_and_saved(tmp_path):
    y, u = with_modes()
    model = ep.Narx(Ridge(1e-6), 1, {"flow": [1], "mode": [1]}).fit(y, u)
    slopes = dict(zip(model.regressor_names_, model.estimator_.coef_, strict=True))
    assert slopes["mode=heat[t-1]"] - slopes["mode=cool[t-1]"] == pytest.approx(0.9, abs=0.02)
    ep.save(model, tmp_path / "m")
    assert ep.load(tmp_path / "m").simulate(y[:1], u).equals(model.simulate(y[:1], u))
    assert model.validate(y, u).score("free-run").rmse < 0.02
    assert rms(model.linear_baseline().simulate(y[:40], u) - y) < 0.02


def test_an_unseen_level_is_flagged_and_widens_the_interval():
    y, u = with_modes()
    model = narx(1).fit(y, u)
    new = u.assign(mode=u["mode"].mask(u.index >= 300, "purge"))
    for method, start in ((model.predict_interval, y), (model.simulate_interval, y[:1])):
        with pytest.warns(CategoryWarning, match="'purge'"):
            widths = np.diff(method(start, new))
        assert np.array_equal(widths[1:301], np.diff(method(start, u))[1:301])
        assert widths[301:].min() > 0.8


def test_short_holes_in_inputs_are_crossed_and_long_ones_are_not(rng):
    y, u = with_modes()
    holed = u.mask(rng.random(u.shape) < 0.1)
    model = narx(1).fit(y, holed)
    assert model.predict(y, holed)[1:].notna().all()
    assert rms(model.simulate(y[:1], holed) - y) < 0.15 * y.std()
    holed.loc[100:130, "flow"] = np.nan
    assert model.predict(y, holed)[101:131].isna().all()
    with pytest.raises(ValueError, match="cannot cross a gap"):
        model.simulate(y[:1], holed)


def test_identify_takes_all_of_it_at_once(rng, tmp_path):
    y, u = with_modes()
    index = INDEXES["dates"](EVEN[:400] + rng.uniform(-0.3, 0.3, 400))
    y, u = y.set_axis(index), u.mask(rng.random(u.shape) < 0.05).set_axis(index)
    ep.save(ep.identify(y, u, kinds=["arx"], random_state=0), tmp_path / "m")
    model = ep.load(tmp_path / "m")
    assert "mode=heat" in model.describe()
    assert rms(model.simulate(y.iloc[:40], u) - y) < 0.2 * y.std()
    assert model.validate(y, u).score("one-step").fit > 80
