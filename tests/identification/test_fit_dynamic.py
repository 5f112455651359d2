"""``fit --dynamic``, ``--model state-space`` and several targets, through the commands."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evoplug as ep
import plants
from commands import command_runner, table  # noqa: F401


@pytest.fixture
def frame(evoplug):
    record = plants.record(plants.furnace, rows=300)
    frame = pd.DataFrame(np.hstack([record.u, record.y[:, :2]]), columns=[*"abc", "top", "side"])
    frame.to_csv("plant.csv", index=False)
    return frame


def test_dynamic_prints_and_reports_the_comparison(evoplug, frame):
    command = "fit plant.csv --target top --inputs a,b,c --dynamic --max-time 0.001"
    out = evoplug(f"{command} --out m --report r.html").out
    assert all(kind in out for kind in ("arx", "narx", "state-space"))
    assert "error on held-back training rows" in Path("r.html").read_text("utf-8")
    model, scores = out.split("\nTrained on")
    shown = evoplug("show m").out  # It has the plant's response between those.
    assert shown.startswith(model)
    assert shown.endswith(scores)
    assert table(evoplug("simulate m plant.csv"))["prediction"].notna().all()


def test_several_targets_are_fitted_scored_reported_and_run_together(evoplug, frame):
    command = "fit plant.csv --target top --target side --model state-space --max-evaluations 300"
    fitted = json.loads(evoplug(f"{command} --out m --report r.html --json").out)
    assert (fitted["target"], fitted["inputs"]) == ("top, side", [*"abc"])
    page = Path("r.html").read_text("utf-8")
    assert all(words in page for words in ("side: Free-run predictions", "The poles."))
    model = ep.load("m")
    y, u = frame[["top", "side"]], frame[[*"abc"]]
    first = 240 - model.history_
    errors = (model.simulate(y[first:240], u[first:]) - y)[240:]
    scores = pd.DataFrame(fitted["scores"]).query("model == 'state-space' & horizon == 'free-run'")
    assert scores["target"].tolist() == ["top", "side"]
    assert scores["rmse"].tolist() == pytest.approx(np.sqrt((errors**2).mean()).tolist())
    predicted = table(evoplug("predict m plant.csv"))
    np.testing.assert_allclose(predicted["side prediction"], model.predict(y, u)["side"])
    start = y[: model.history_]
    simulated = table(evoplug("simulate m plant.csv"))
    np.testing.assert_allclose(simulated["side upper"], model.simulate_interval(start, u)[:, 1, 1])
    frame.assign(**{name: start[name] for name in y}).to_csv("plan.csv", index=False)
    forecast = table(evoplug("forecast m plan.csv --horizon 5"))
    np.testing.assert_allclose(forecast["top prediction"], model.forecast(start, 5, u)["top"])
    assert "several targets" in evoplug("simulate m plant.csv --start 0", status=1).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target side", "Pass --dynamic"),
        ("--target top --dynamic", "one column twice"),
        ("--target side --inputs a,side --dynamic", "cannot be an input"),
        ("--dynamic --lags 2", "--dynamic chooses"),
        ("--dynamic --model mixture", "--dynamic chooses"),
    ],
)
def test_options_that_conflict_are_refused(evoplug, frame, options, message):
    assert message in evoplug(f"fit plant.csv --target top {options}", status=1).err
