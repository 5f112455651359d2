"""The commands lose no row, column, option or file on a guess, and fit no logger's flag."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

import evoplug as ep
from commands import command_runner, table  # noqa: F401

COUNT = np.arange(300)


@pytest.fixture
def plant(evoplug, rng):
    u = rng.uniform(0, 10, 60).repeat(5)
    y = 20 + lfilter([0, 0.3], [1, -0.8], u) + rng.normal(0, 0.01, 300)
    frame = pd.DataFrame({"time": COUNT, "u": u, "y": y})
    frame.to_csv("plant.csv", index=False)
    return frame


def fit(evoplug, frame, options=""):
    frame.to_csv("data.csv", index=False)
    captured = evoplug(f"fit data.csv --target y --model line --json {options}")
    return json.loads(captured.out) | {"notes": captured.err}


@pytest.mark.parametrize(
    ("name", "values", "lags"),
    [
        ("hour", COUNT % 24, 0),
        ("hour", COUNT % 24, 1),
        ("month", COUNT % 12 + 1, 1),
        ("day", COUNT % 150, 0),
        ("time", COUNT % 30, 0),
        ("year", 2000 + COUNT // 30, 0),
        ("time", np.sort(np.random.default_rng(1).random(300)), 0),
        ("time", np.random.default_rng(1).random(300), 1),
        ("", np.random.default_rng(1).random(300), 0),
    ],
)
def test_a_column_that_does_not_behave_as_a_time_is_an_input(name, values, lags, evoplug, rng):
    frame = pd.DataFrame({"x": rng.random(300), name: values, "y": rng.random(300)})
    fitted = fit(evoplug, frame, f"--lags {lags} --out m")
    assert (fitted["inputs"], fitted["time"]) == (["x", name or "2"], None)
    frame[:5].to_csv("few.csv", index=False)
    assert next(iter(table(evoplug("predict m few.csv")))) == "prediction"


def test_the_time_is_found_behind_an_hour_and_row_labels_are_no_input(evoplug, plant, rng):
    plant.insert(0, "hour", COUNT % 24)
    plant.insert(0, "", rng.permutation(300))
    fitted = fit(evoplug, plant)
    assert (fitted["inputs"], fitted["time"]) == (["hour", "u"], "time")


def test_a_setting_that_differs_only_between_files_is_an_input(evoplug, plant):
    plant.assign(gain=2, rig=1).to_csv("other.csv", index=False)
    fitted = fit(evoplug, plant.assign(gain=1, rig=1), "other.csv")
    assert fitted["inputs"] == ["u", "gain"]


@pytest.mark.parametrize("lags", [0, 1])
def test_a_sensor_that_died_is_named_and_only_rows_that_were_used_count(lags, evoplug, plant, rng):
    plant["light"] = np.where(COUNT < 100, rng.random(300), np.nan)
    fitted = fit(evoplug, plant, f"--lags {lags} --inputs u,light")
    assert "'light' lacks 200. To keep those rows, leave 'light' out" in fitted["notes"]
    assert (fitted["train_rows"], fitted["test_rows"]) == (80, 20)
    assert "rmse" in fitted["scores"][0]


@pytest.mark.parametrize(("gain", "dead_time"), [(0, 0), (0.3, 1), (0.3, 20)])
def test_validation_chooses_between_a_sensor_and_its_gaps(gain, dead_time, evoplug, rng):
    u, light = rng.uniform(0, 1, 60).repeat(5), rng.random(300)
    drive = np.tanh(2 * u) + gain * np.roll(light, dead_time)
    y = lfilter([0, 1], [1, -0.7], drive) + rng.normal(0, 0.02, 300)
    light[100:270] = np.nan
    fitted = fit(evoplug, pd.DataFrame({"u": u, "light": light, "y": y}), "--lags 1")
    assert fitted["inputs"] == (["u", "light"] if gain else ["u"])
    assert "'light'" in fitted["notes"]


def test_rows_between_gaps_that_no_lag_fits_into_do_not_count(evoplug, plant):
    plant.loc[:99:2, "y"] = np.nan
    fitted = fit(evoplug, plant, "--lags 3 --test-share 0")
    assert fitted["train_rows"] == 201


@pytest.mark.parametrize("options", ["", "--lags 1"])
@pytest.mark.parametrize(("column", "rows"), [("y", 1), ("y", 180), ("u", 40)])
def test_a_flag_is_named_once_and_is_a_gap(options, column, rows, evoplug, plant):
    outage = (COUNT >= 90) & (90 + rows > COUNT) | (COUNT == 290)
    flagged = fit(evoplug, plant.assign(**{column: plant[column].mask(outage, -999)}), options)
    blank = fit(evoplug, plant.assign(**{column: plant[column].mask(outage)}), options)
    assert flagged.pop("notes").count("-999") == 1
    assert "flag" not in blank.pop("notes")
    assert flagged == blank


@pytest.mark.parametrize("lags", [0, 1])
def test_a_flag_is_no_measurement_in_a_prediction(lags, evoplug, plant):
    evoplug(f"fit plant.csv --target y --model line --lags {lags} --out m")
    commands = ["predict", "simulate", "forecast"][: 1 + 2 * lags]
    few = plant[:9].assign(y=plant["y"].mask(COUNT > 6))
    for command in commands:
        answers = []
        for mark in (np.nan, 9999):
            few.loc[2, "u"] = few.loc[0, "y"] = mark
            few.to_csv("few.csv", index=False)
            answers.append(evoplug(f"{command} m few.csv"))
        assert answers[0].out == answers[1].out
        assert "'u' is 9999 in 1 row(s)" in answers[1].err
    if lags:
        few.loc[7, "u"] = -999
        few.to_csv("few.csv", index=False)
        assert "'u' is -999" in evoplug("forecast m few.csv", status=1).err


def test_the_command_settles_flags_for_a_model_saved_from_python(evoplug, plant):
    ep.save(ep.Narx(LinearRegression(), 1, 1).fit(plant["y"], plant["u"]), "m")
    plant.loc[50, "u"] = 255
    plant.to_csv("new.csv", index=False)
    assert "--measured" in evoplug("predict m new.csv", status=1).err
    assert table(evoplug("predict m new.csv --measured 255"))["prediction"][51] > 90


def test_rare_doses_are_data(evoplug, rng):
    dose = np.where(COUNT % 60 == 20, 500, rng.normal(0, 0.02, 300))
    y = lfilter([0, 1], [1, -0.9], dose) + rng.normal(0, 0.01, 300)
    fitted = fit(evoplug, pd.DataFrame({"dose": dose, "y": y}), "--lags 1")
    assert (fitted["train_rows"], fitted["high"]) == (240, [500])
    assert fitted["scores"][3]["r2"] > 0.99


def test_a_doubtful_value_is_refused_until_either_answer_is_given(evoplug, plant):
    plant.loc[50:59, "u"] = 255
    plant.to_csv("data.csv", index=False)
    refusal = evoplug("fit data.csv --target y --model line", status=1).err
    assert "--missing='255'" in refusal
    assert "--measured='255'" in refusal
    assert "flag or a measurement" in evoplug("inspect data.csv").err
    assert fit(evoplug, plant, "--missing 255 --test-share 0")["train_rows"] == 290
    assert fit(evoplug, plant, "--measured 255 --lags 1 --out m")["high"] == [255]
    assert table(evoplug("predict m data.csv"))["prediction"][1:].notna().all()


@pytest.mark.parametrize(
    "command",
    [
        "fit plant.csv --target y --seed 1 --seed 2",
        "fit plant.csv --target=y --lags 1 --lags=2",
        "density plant.csv --seed 1 --seed 2",
        "predict m plant.csv --out a --out b",
        "simulate m plant.csv --start 0 --start 1",
        "forecast m plant.csv --horizon 1 --horizon 2",
        "show m --nodes 1 --nodes 2",
        "inspect plant.csv --sheet a --sheet b",
        "run e.toml --jobs 1 --jobs 2",
    ],
)
def test_a_second_value_for_an_option_is_refused(command, evoplug):
    assert "is given 2 times" in evoplug(command, status=2).err


def test_lists_add_up(evoplug, plant):
    plant["a"] = plant["b"] = plant["c"] = np.where(COUNT < 10, COUNT % 2 + 1, 3 + plant["u"])
    fitted = fit(evoplug, plant, "--inputs a,u --inputs c --missing 1 --missing 2 --test-share 0")
    assert (fitted["inputs"], fitted["train_rows"]) == (["a", "u", "c"], 290)


@pytest.mark.parametrize("options", ["", "--lags 1"])
def test_ctrl_c_keeps_the_model_and_the_report(options, evoplug, plant, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    for name in ("m", "r.html"):
        Path(name).write_text("finished")
    monkeypatch.setattr(LinearRegression, "fit", interrupt)
    command = f"fit plant.csv --target y --model line --out m --report r.html --force {options}"
    captured = evoplug(command, status=130)
    assert "Interrupted" in captured.err
    assert not captured.out
    assert Path("m").read_text() == Path("r.html").read_text() == "finished"
