"""Error against the horizon, beside what theory gives for linear processes."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

import evoplug as ep
from commands import command_runner  # noqa: F401


def curve_of(y):
    report = ep.Narx(LinearRegression(), 1).fit(y[:2000]).validate(y[2000:])
    assert report.error_curves[0].describe() in str(report)
    return report.error_curves[0]


def test_errors_grow_as_theory_says_until_the_mean_is_as_good(rng):
    curve = curve_of(lfilter([1], [1, 0.9], rng.normal(size=9000)))
    for error in curve.errors:
        assert error.model == pytest.approx(((1 - 0.81**error.steps) / 0.19) ** 0.5, rel=0.2)
    # The error passes nine tenths of the spread at 8 steps.
    assert curve.useful_steps in (5, 7, 10)
    assert f"up to {curve.useful_steps} steps" in curve.describe()


@pytest.mark.parametrize("pole", [0, 1])
def test_neither_noise_nor_a_random_walk_can_be_forecast(pole, rng):
    assert curve_of(lfilter([1], [1, -pole], rng.normal(size=3000))).useful_steps == 0


def test_the_work_does_not_grow_with_the_record(rng, monkeypatch):
    y = np.sin(np.arange(50_000) / 3) + rng.normal(0, 1e-4, 50_000)
    report = ep.Narx(LinearRegression(), 2).fit(y[:500]).validate(y)
    lengths = []
    predict = ep.Narx.predict

    def counted(model, y, *others):
        lengths.append(sum(map(len, y)))
        return predict(model, y, *others)

    monkeypatch.setattr(ep.Narx, "predict", counted)
    assert "at least 100 steps" in report.error_curves[0].describe()
    assert max(lengths) < 2000


def test_the_command_prints_and_saves_the_errors_of_the_held_out_rows(evoplug, rng):
    y = lfilter([1], [1, -1.6, 0.95], rng.normal(size=1000))
    pd.DataFrame({"y": y}).to_csv("y.csv", index=False)
    printed = evoplug("fit y.csv --target y --model line --lags 2 --out m").out
    shown = json.loads(evoplug("show m --json").out)
    assert f"useful up to {shown['useful_steps']} steps" in printed
    assert "RMSE against the horizon" in printed
    model = clone(ep.load("m")).fit(y[:800])  # The saved one has seen the held-out rows too.
    ahead = [model.forecast(y[: row - 4], 5)[-1] for row in range(800, 1000)]
    guesses = {"model": ahead, "naive": y[795:-5], "mean": y[800:].mean()}
    at_five = shown["error_by_horizon"][3]
    for name, guess in guesses.items():
        assert at_five[name] == pytest.approx(np.sqrt(np.mean((y[800:] - guess) ** 2)))
