"""Which rows are held out, and what the linear baseline and the verdict make of them."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

from commands import Spy, command_runner  # noqa: F401
from evoplug.jobs.dataset import Dataset
from evoplug.jobs.linear import linear_predictions
from evoplug.jobs.splitting.holdout import Holdout
from evoplug.series.scores import verdict_on_errors

N = 400
COUNT = np.arange(N)


def split_of(y, seed=0, **inputs):
    data = Dataset(pd.DataFrame(inputs, dtype=float), None if y is None else pd.Series(y, name="y"))
    return Holdout(0.2, "auto", seed).of_table(data)


def walk(rng):
    return rng.normal(size=N).cumsum()


@pytest.mark.parametrize(
    "table",
    [
        lambda rng: {"y": walk(rng), "a": walk(rng)},
        lambda rng: {"y": walk(rng), "a": walk(rng), "k": COUNT},
        lambda rng: {"y": walk(rng), "a": walk(rng), "meter": rng.random(N).cumsum()},
        lambda rng: {"y": walk(rng), "k": COUNT},
        lambda rng: {"y": np.sin(COUNT / 50), "cycle": COUNT},
        lambda rng: {"y": walk(rng) + 8 * rng.normal(size=N), "a": walk(rng)},
        lambda rng: {"y": (x := rng.normal(0, 30, N)) + walk(rng), "x": x},
        lambda rng: {"y": None, "a": walk(rng), "k": COUNT},
    ],
)
def test_rows_that_drift_are_tested_on_the_last(table, rng):
    assert np.flatnonzero(split_of(**table(rng)).held).tolist() == list(range(320, N))


def test_shuffled_rows_are_put_in_the_order_of_their_counter(rng):
    cycle = rng.permutation(N)
    held = split_of(walk(rng)[cycle], a=walk(rng)[cycle], cycle=cycle).held
    assert cycle[held].min() == 320


@pytest.mark.parametrize(
    "table",
    [
        lambda x, noise: {"y": np.sin(8 * x) + noise, "x": x},
        lambda x, noise: {"y": np.sin(20 * x), "x": x, "square": x**2},
        lambda x, noise: {"y": (x > 0.4) + noise / 5, "x": x[::-1]},
        lambda x, noise: {"y": np.sin(COUNT / 30) + noise, "dose": COUNT},
        lambda x, noise: {"y": np.exp(9 * x), "x": x + noise / 100},
        lambda x, noise: {"y": COUNT // 20 * (COUNT % 20), "a": COUNT // 20, "b": COUNT % 20},
    ],
)
def test_a_table_that_is_merely_sorted_is_split_at_random(table, rng):
    assert split_of(**table(np.sort(rng.random(N)), rng.normal(0, 0.05, N))).how == "random"


@pytest.mark.parametrize("seed", [0, 1, 42])
def test_the_split_is_unrelated_to_a_users_draws_from_the_same_seed(seed):
    for draw in ("random", "permutation"):
        x = getattr(np.random.default_rng(seed), draw)(N)
        held = split_of(np.random.default_rng(99).normal(size=N), seed, x=x).held
        assert abs(np.corrcoef(x, held)[0, 1]) < 0.2


@pytest.mark.parametrize(
    ("specimens", "copies", "jitter", "noise", "extra"),
    [
        (40, 10, 0.01, 0.05, None),
        (200, 2, 0.02, 0.05, None),
        (12, 30, 0.0, 0.5, None),
        (15, 150, 0.02, 0.05, None),
        (40, 10, 0.01, 0.05, "replicate"),
        (40, 10, 0.01, 0.05, "cycle"),
        (40, 10, 0.01, None, None),
    ],
)
def test_replicates_stay_on_one_side(specimens, copies, jitter, noise, extra, rng):
    specimen = rng.permutation(np.arange(specimens).repeat(copies))
    X = rng.normal(size=(specimens, 3))[specimen] + rng.normal(0, jitter, (len(specimen), 3))
    y = noise and rng.normal(size=specimens)[specimen] + rng.normal(0, noise, len(specimen))
    more = {
        "replicate": pd.Series(specimen).groupby(specimen).cumcount(),
        "cycle": np.arange(len(specimen)),
    }
    inputs = dict(zip("abc", X.T, strict=True)) | ({extra: more[extra]} if extra else {})
    held = split_of(y, **inputs).held
    assert np.isin(specimen[held], specimen[~held]).mean() < 0.15
    assert 0.1 < held.mean() < 0.3


def test_a_series_that_was_pasted_twice_is_tested_on_the_end_of_both(rng):
    held = split_of(np.tile(walk(rng), 2), a=np.tile(walk(rng), 2)).held
    assert held.tolist() == [*(COUNT >= 320)] * 2
    assert split_of(walk(rng).round(), a=walk(rng).round() // 5).held[340:].all()


def test_scattered_rows_and_the_levels_of_a_design_are_no_copies(rng):
    a, b, y = rng.lognormal(size=(3, N))
    assert not split_of(y, a=a, b=b).notes
    dose = rng.integers(10, size=N)
    held = split_of(dose + rng.normal(size=N), dose=dose).held
    assert set(dose[~held]) == set(range(10))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(10, 60), st.integers(1, 4), st.integers(1, 30), st.integers(0, 99))
def test_any_table_leaves_rows_on_both_sides_and_parts_no_group(rows, width, levels, seed):
    y, *inputs = np.random.default_rng(seed).integers(levels, size=(width + 1, rows)).astype(float)
    split = split_of(y, **dict(zip("abcd", inputs, strict=False)))
    assert 0 < split.held.sum() < rows
    assert not set(split.groups[split.held]) & set(split.groups[~split.held])


def test_stated_groups_stay_whole_across_files_and_are_no_input(evoplug, rng):
    site = rng.integers(10, size=N)
    frame = pd.DataFrame({"site": site, "x": site + rng.random(N), "y": rng.random(N)})
    frame[:200].to_csv("a.csv", index=False)
    frame[200:].astype(float).to_csv("b.csv", index=False)
    assert (
        "whole groups of site" in evoplug("fit a.csv b.csv --target y --model spy --group SITE").out
    )
    assert list(Spy.trained) == ["x"]
    assert not set(Spy.trained["x"] // 1) & set(Spy.tested["x"] // 1)
    frame.assign(site=frame["site"].astype(str).mask(COUNT == 3)).to_csv("a.csv", index=False)
    assert "line 5 has no 'site'" in evoplug("density a.csv --group site", status=1).err


def test_in_a_series_each_group_is_a_recording(evoplug, rng):
    u = rng.normal(size=(5, 40))
    y = lfilter([0, 1], [1, -0.9], u)
    runs = {"run": np.repeat(list("abcde"), 40), "time": np.tile(range(40), 5)}
    frame = pd.DataFrame(runs | {"u": u.ravel(), "y": y.ravel()})
    frame.to_csv("runs.csv", index=False)
    fit = "fit runs.csv --target y --model line --lags 1"
    assert "--group" in evoplug(fit, status=1).err
    fitted = json.loads(evoplug(f"{fit} --group run --json --out m").out)
    assert (fitted["train_rows"], fitted["test_rows"]) == (160, 39)
    assert fitted["scores"][0]["rmse"] < 1e-9
    assert "at lines 2, 42, 82 and 2 more" in evoplug("simulate m runs.csv").err
    frame.sort_values("time").to_csv("runs.csv", index=False)
    assert "sort the rows by it" in evoplug(f"{fit} --group run", status=1).err


@pytest.mark.parametrize(("used", "most"), [(2, 0.3), (45, 0.8)])
def test_the_linear_baseline_improves_on_least_squares_in_a_wide_table(used, most, rng):
    X = pd.DataFrame(rng.normal(size=(1050, 45)))
    truth = X.to_numpy()[:, :used].sum(axis=1) / used**0.5
    y = truth[:50] + rng.normal(0, 0.5, 50)
    tuned = linear_predictions(X[:50], y, np.arange(50), X[50:])
    plain = LinearRegression().fit(X[:50], y).predict(X[50:])
    assert np.std(tuned - truth[50:]) < most * np.std(plain - truth[50:])


def test_the_linear_baseline_finds_an_exact_line_in_nearly_equal_inputs(rng):
    X = pd.DataFrame(rng.normal(size=(100, 1)) + rng.normal(0, 1e-4, (100, 2)))
    y = (1e4 * (X[0] - X[1]) + 7).to_numpy()
    np.testing.assert_allclose(linear_predictions(X[:80], y[:80], COUNT[:80], X[80:]), y[80:])


def test_a_model_no_better_than_the_held_out_mean_beats_nothing(rng):
    y = rng.normal(size=N)
    beats, words = verdict_on_errors(y, y + 2, {"naive": y + 9})
    assert (beats, words) == (False, "The model is no better than the mean of the held-out rows.")
    assert verdict_on_errors(y, y + 0.2, {"naive": y + 9}).beats
    assert not verdict_on_errors(y, y + 1e-16, {"linear": y + 1e-15}).beats


@pytest.mark.parametrize("errors", ["white", "slow", "grouped"])
def test_one_of_two_equally_good_predictors_seldom_wins(errors, rng):
    groups = rng.permutation(COUNT % 8) if errors == "grouped" else None
    draw = {
        "white": lambda: rng.normal(size=N),
        "slow": lambda: lfilter([1], [1, -0.98], rng.normal(size=2 * N))[N:],
        "grouped": lambda: rng.normal(size=8)[groups],
    }[errors]
    y = 1000 * rng.normal(size=N)
    wins = [verdict_on_errors(y, y + draw(), {"b": y + draw()}, groups).beats for _ in range(300)]
    assert np.mean(wins) < 0.07
    assert verdict_on_errors(y, y + draw() / 10, {"b": y + draw()}, groups).beats
