"""The commands, run as a user runs them."""

import json
import os
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import evoplug as ep
from commands import FLOW, Spy, command_runner, table  # noqa: F401


@pytest.fixture
def log(evoplug, rng):
    flow = rng.uniform(-2, 2, 200)
    frame = pd.DataFrame(
        {
            "when": pd.date_range("2024-01-13", periods=200, freq="h").strftime("%d.%m.%Y %H:%M"),
            FLOW: flow,
            "=1+1": rng.normal(size=200),
            "note": "ok",
            "level": np.abs(flow) + rng.normal(0, 0.1, 200),
        }
    )
    frame.to_csv("log.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    return frame


def test_a_fit_is_scored_saved_shown_and_predicts_the_same(evoplug, log):
    fitted = json.loads(evoplug("fit log.csv --target LEVEL --model small --out m --json").out)
    assert (fitted["inputs"], fitted["split"]) == ([FLOW, "=1+1"], "last")
    assert fitted["beats_baselines"]
    assert json.loads(evoplug("show m --json").out) == fitted
    assert "beats the linear and the naive" in evoplug("show m").out

    log.iloc[:, ::-1].rename(columns=str.upper).to_csv("new.csv", index=False)
    found = table(evoplug("predict m new.csv"))
    assert list(found) == ["WHEN", "prediction", "lower", "upper", "far_outside"]
    assert found["WHEN"].tolist() == log["when"].tolist()
    np.testing.assert_allclose(found["prediction"], ep.load("m").predict(log[fitted["inputs"]]))

    train, test = log[:160], log[160:]
    # The level is even in the flow, so the best linear model has no slope.
    linear = train["level"].mean()
    expected = [found["prediction"][160:], linear, train["level"].mean()]
    rmse = [np.sqrt(np.mean((test["level"] - guess) ** 2)) for guess in expected]
    assert [score["rmse"] for score in fitted["scores"]] == pytest.approx(rmse)


def test_predictions_keep_every_row_and_flag_the_far_and_the_incomplete(evoplug, log):
    evoplug("fit log.csv --target level --model ridge --out m")
    Path("new.csv").write_text(f"=1+1,{FLOW}\n0,1\n0,50\n-200,1\n0,2.1\n", "utf-8")
    captured = evoplug("predict m new.csv --missing -200")
    assert table(captured)["far_outside"].tolist() == [0, 1, 0, 0]
    assert table(captured)["prediction"].isna().tolist() == [False, False, True, False]
    assert "No prediction for line 4" in captured.err
    Path("new.csv").write_text("=1+1,other\n0,1\n")
    assert f"no column '{FLOW}'" in evoplug("predict m new.csv", status=1).err


def test_a_third_partys_model_is_offered_and_judged_plainly(evoplug, log):
    assert "spy" in evoplug("fit --help").out
    assert {"plugin": "acme", "kind": "model", "name": "ridge"} in json.loads(
        evoplug("plugins --json").out
    )["offers"]
    assert (
        "does not beat the linear or the naive"
        in evoplug("fit log.csv --target level --model spy").out
    )


@pytest.mark.parametrize("kind", ["copies", "newest first", "no clock"])
def test_no_test_row_is_trained_on_or_precedes_training(kind, evoplug, rng):
    order = np.arange(100)
    frames = {
        "copies": pd.DataFrame({"x": rng.permutation(order), "y": rng.random(100)}).loc[
            [*order] * 2
        ],
        "newest first": pd.DataFrame({"year": order, "x": order, "y": rng.random(100)})[::-1],
        "no clock": pd.DataFrame({"x": order ^ 1, "y": np.sin(order / 5)}),
    }
    frames[kind].to_csv("data.csv", index=False)
    evoplug("fit data.csv --target y --model spy")
    trained, tested = set(Spy.trained["x"]), set(Spy.tested["x"])
    assert (len(trained), len(tested), trained & tested) == (80, 20, set())
    assert (min(tested) == 80) == (kind != "copies")


def test_several_files_are_joined_by_name(evoplug):
    Path("a.csv").write_text("x,y\n1,10\n2,20\n")
    Path("b.csv").write_text("Y;X\n30;3\n")
    assert "not been tested" in evoplug("fit a.csv b.csv --target y --model spy --test-share 0").out
    assert Spy.trained["x"].tolist() == [1, 2, 3]


def test_a_density_is_compared_with_one_normal(evoplug, rng):
    x = rng.normal(rng.choice([-5, 5], 150), 1)
    pd.DataFrame({"time": range(150), "x": x}).to_csv("x.csv", index=False)
    fitted = json.loads(evoplug("density x.csv --out m --json").out)
    z = (x[120:] - x[:120].mean()) / x[:120].std(ddof=1)
    normal = np.mean(-(z**2) / 2) - np.log(x[:120].std(ddof=1) * np.sqrt(2 * np.pi))
    found = table(evoplug("predict m x.csv"))["log_density"][120:].mean()
    assert [score["log_density"] for score in fitted["scores"]] == pytest.approx([found, normal])
    assert fitted["beats_baselines"]


def test_a_model_saved_from_python_predicts(evoplug, log):
    model = Ridge().fit(log[[FLOW]], log["level"])
    ep.save(model, "m")
    evoplug("predict m log.csv --out p.csv")
    np.testing.assert_allclose(pd.read_csv("p.csv")["prediction"], model.predict(log[[FLOW]]))


def test_a_model_of_a_past_release_is_shown_and_predicts(evoplug):
    saved = str(Path(__file__).parents[1] / "saved_models" / "command_line-0.1.evoplug")
    assert json.loads(evoplug("show --json", saved).out)["inputs"] == [FLOW, "valve"]
    Path("new.csv").write_text(f"valve,{FLOW}\n0,1\n0,9\n", "utf-8")
    assert table(evoplug("predict", saved, "new.csv"))["far_outside"].tolist() == [0, 1]


def test_inspect_gives_counts_means_and_strays(evoplug):
    Path("a.csv").write_text("[red]a\x1b[2J,b\n1,-200\n2,ERR\n6,5\n,7\n")
    captured = evoplug("inspect a.csv --json --missing -200")
    found = json.loads(captured.out)
    assert found["rows"] == 4
    assert [(c["missing"], c["mean"]) for c in found["columns"]] == [(1, 3), (2, 6)]
    assert "line 3 has 'ERR'" in captured.err
    assert "[red]a\\x1b[2J" in evoplug("inspect a.csv").out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inspect nowhere.csv", "nowhere.csv: No such file"),
        ("inspect log.csv --missing -999,9", "one number or two"),
        ("inspect log.csv --measured many", "takes numbers"),
        ("fit log.csv --target level --group note", "the same 'note'"),
        ("inspect log.csv --encoding klingon", "not known"),
        ("run nowhere.toml", "nowhere.toml"),
        ("show log.csv", "not an evoplug model"),
        ("fit log.csv --target levle", "Did you mean 'level'"),
        ("fit log.csv --target note", "does not hold numbers: line 2"),
        ("fit log.csv --target level --inputs LEVEL", "is the target"),
        ("fit log.csv --target level --model mixtur", "Did you mean 'mixture'"),
        ("fit log.csv --target level --model mixture --method evolv", "Did you mean 'evolve'"),
        ("fit log.csv --target level --lags three", "a count such as 3"),
        ("fit log.csv --target level --lags 0-3", "A lag in --lags must be an integer from 1"),
        ("fit log.csv --target level --lags 170", "Use shorter lags"),
        ("fit log.csv --target level --lags 2 --split random", "tested on its last rows"),
        ("fit log.csv --target level --model ridge --lags 2 --horizon 5", "only the one-step"),
        ("fit log.csv --target level --model ridge --max-time 5", "Leave --max-time out"),
        ("fit log.csv --target level --out m --report ./m", "two outputs"),
        ("fit log.csv --target level --report link.csv --force", "is an input"),
        ("density log.csv --checkpoint link.csv", "is an input"),
        ("fit log.csv ./log.csv --target level", "given twice"),
        ("fit log.csv --target level --model spy --out m", "cannot be saved"),
        ("fit log.csv --target level --out nowhere/m", "cannot be written"),
        ("fit log.csv --target level --out link.csv --force", "is an input"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(command, message, evoplug, log):
    os.link("log.csv", "link.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    captured = evoplug(command, status=1)
    assert message in captured.err.splitlines()[-1]
    assert not captured.out
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_model_is_replaced_only_when_told(evoplug, log):
    Path("m").write_text("precious")
    assert "--force" in evoplug("fit log.csv --target level --model ridge --out m", status=1).err
    assert Path("m").read_text() == "precious"
    evoplug("fit log.csv --target level --model ridge --out m --force")
    assert "is an input" in evoplug("predict m log.csv --out m --force", status=1).err
    assert isinstance(ep.load("m"), Ridge)


def test_help_names_arguments_without_their_types(evoplug):
    usage, *lines = evoplug("fit --help").out.splitlines()
    assert usage.rstrip(".") == "Usage: evoplug fit [OPTIONS] FILE"
    assert lines[lines.index("Arguments:") + 1].split()[:2] == ["FILE", "One"]


def test_the_version_is_the_installed_one(evoplug):
    assert evoplug("--version").out == f"evoplug {metadata.version('evoplug')}\n"


def test_compiling_is_announced_though_numba_loads_during_the_fit(python):
    done = python("""
        from sklearn.linear_model import Ridge
        from evoplug.cli.fitting import fitting
        with fitting(Ridge(), "Fitting."):
            import numba
            print(numba.njit(lambda x: x + 1)(1))
    """)
    assert done.stderr.count("Compiling for this machine") == 1


def test_help_imports_nothing_heavy(python):
    done = python("""
        import atexit, runpy, sys
        heavy = {"numba", "pandas", "rich", "scipy", "sklearn"}
        atexit.register(lambda: print(sorted(heavy & set(sys.modules))))
        sys.argv = ["evoplug", "--help"]
        runpy.run_module("evoplug", run_name="__main__")
    """)
    assert "inspect" in done.stdout
    assert done.stdout.endswith("[]\n")
