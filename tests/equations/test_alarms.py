"""Alarms keep their stated rate on healthy data, and catch faults."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

import evoplug as ep
from commands import command_runner, table  # noqa: F401
from evoplug.control import alarms
from evoplug.control.limits import is_large, is_large_or_lasting
from evoplug_mixture import MixtureDensity, MixtureRegressor
from evoplug_neural_tree import NeuralTreeRegressor
from evoplug_neural_tree.model.committee import Committee

NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy": lambda rng, n: rng.standard_t(4, n),
    "laplace": lambda rng, n: rng.laplace(size=n),
}


def plant(rng, rows, gain=1.0):
    u = rng.uniform(0.5, 1.5, rows // 5).repeat(5)
    y = lfilter([0, 0.1], [1, -0.9], gain * u, zi=[1.0])[0]
    return y + lfilter([0.03], [1, -0.9], rng.normal(size=rows)), u


@pytest.mark.parametrize("noise", NOISES)
def test_a_rate_too_small_to_count_in_the_healthy_rows(noise, rng):
    healthy, new = (NOISES[noise](rng, rows) for rows in (4000, 400_000))
    assert 0.5e-3 < is_large(new, healthy, 1e-3).mean() < 2e-3


def test_errors_that_always_persist_raise_no_more_alarms(rng):
    healthy, new = (lfilter([1], [1, -0.8], rng.normal(size=rows)) for rows in (4000, 100_000))
    assert 0.005 < is_large_or_lasting(new, healthy, 0.01).mean() < 0.02


def test_a_change_of_gain_within_the_noise_of_one_step_is_caught(rng):
    model = ep.Narx(LinearRegression(), 1, 1, horizon=1).fit(*plant(rng, 3000))
    assert 0.005 < model.alarms(*plant(rng, 20_000)).mean() < 0.02
    y, u = plant(rng, 1000, gain=1.3)
    assert is_large(y - model.predict(y, u), model.one_step_errors_[:, 0], 0.01).mean() < 0.15
    assert model.alarms(y, u)[100:].mean() > 0.9


def test_alarms_have_the_form_of_y_and_spare_gaps(rng):
    y, u = plant(rng, 500)
    model = ep.Narx(LinearRegression(), 1, 1, horizon=1).fit(y, u)
    y = pd.Series(y[:50], name="y")
    y[[10, 30]] = np.nan, 9.0
    flags = model.alarms([y, y], [u[:50]] * 2, rate=1e-6)[1]
    assert flags.index[flags].tolist() == [30, 31]
    with pytest.raises(ValueError, match="false-alarm rate"):
        model.alarms(y, u[:50], rate=5)


def test_a_regressor_without_intervals_needs_healthy_rows(rng):
    X = rng.normal(size=(22_000, 1))
    y = X[:, 0] + rng.normal(size=len(X))
    model = LinearRegression().fit(X[:100], y[:100])
    assert 0.005 < alarms(model, X[2000:], y[2000:], healthy=(X[:2000], y[:2000])).mean() < 0.02
    with pytest.raises(ValueError, match="healthy="):
        alarms(model, X, y)


def test_a_regressor_whose_tails_are_too_wide_keeps_the_rate(rng, tmp_path):
    X = rng.uniform(-1, 1, (21_000, 1))
    y = np.abs(X[:, 0]) + rng.uniform(-0.1, 0.1, len(X)) + 0.01 * rng.normal(size=len(X))
    model = MixtureRegressor(method="evolve", n_components=2, generations=1, random_state=0)
    ep.save(model.fit(X[:1000], y[:1000]), tmp_path / "model.evoplug")
    low, high = model.predict_interval(X, 0.98).T
    assert np.mean((y < low) | (y > high)) < 0.01
    assert 0.01 < ep.load(tmp_path / "model.evoplug").alarms(X, y, 0.02).mean() < 0.04


def test_a_committee_whose_members_miss_a_jump_keeps_the_rate(rng):
    X = rng.uniform(-1, 1, (10_300, 2))
    y = np.sin(2 * X[:, 0]) + (X[:, 1] > 0.3) * (X[:, 0] > 0) + 0.03 * rng.normal(size=len(X))
    model = NeuralTreeRegressor(
        n_members=8, max_evaluations=12_000, find_laws=False, random_state=0
    )
    model.fit(X[:300], y[:300])
    assert model.committees_[0].usual_optimism(300) < model.optimism_[0]
    assert 0.025 < model.alarms(X[300:], y[300:], 0.05).mean() < 0.1


def test_values_on_a_floor_do_not_widen_the_limits(rng, monkeypatch):
    monkeypatch.setattr(Committee, "usual_optimism", lambda self, n_rows: 2.0)
    X = rng.uniform(-1, 1, (150, 2))
    y = (X[:, 0] + X[:, 1] ** 2 + 0.2 * rng.normal(size=len(X))).clip(0)
    model = NeuralTreeRegressor(n_members=4, max_evaluations=2000, find_laws=False, random_state=0)
    model.fit(X, y)
    low, high = model.predict_interval(X).T
    is_at_end = (y == 0) & (low == 0) & (high > 0)
    assert is_at_end.any()
    assert (model.scaled_errors_[is_at_end] == -1).all()


def test_a_density_keeps_its_rate_in_rows_with_gaps(rng):
    X = rng.normal(size=(41_000, 3)) + rng.choice([0, 6], (41_000, 1))
    model = MixtureDensity(n_components=2, random_state=0)
    model.fit(X[:1000])
    X[21_000:, 1] = np.nan
    for flags in np.split(model.alarms(X[1000:]), 2):
        assert 0.005 < flags.mean() < 0.02
    assert model.alarms([[0, 6, 0], [6, 6, 6]], rate=1e-7).tolist() == [True, False]


def test_the_command_flags_series_tables_and_densities(evoplug, rng):
    y, u = plant(rng, 400)
    frame = pd.DataFrame({"u": u, "y": y})
    small = {"method": "evolve", "n_components": 1, "generations": 0, "random_state": 0}
    models = [
        ep.Narx(LinearRegression(), 1, 1, horizon=1).fit(frame["y"], frame[["u"]]),
        MixtureRegressor(**small).fit(frame[["u"]], frame["y"]),
        MixtureDensity(**small).fit(frame),
    ]
    frame.loc[399, "y"] = 3.0
    frame.loc[200, "y"] = np.nan
    frame.to_csv("new.csv", index=False)
    for place, model in enumerate(models):
        ep.save(model, f"{place}.evoplug")
        answer = evoplug(f"predict {place}.evoplug new.csv --false-alarms 1e-6")
        assert np.flatnonzero(table(answer)["alarm"]).tolist() == [399]
        assert "1 row(s) raise an alarm" in answer.err
