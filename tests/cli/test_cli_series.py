"""The commands on series: lags, tests on the last rows, simulation and forecasts."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

import evoplug as ep
from commands import FLOW, Spy, command_runner, table  # noqa: F401


@pytest.fixture
def plant(evoplug, rng):
    """level[t] = 0.8 level[t-1] + flow[t-2], with a little noise, and an exact model of it."""
    flow = rng.uniform(-1, 1, 200)
    level = lfilter([1], [1, -0.8], np.append([0, 0], flow[:-2]) + rng.normal(0, 0.02, 200))
    when = pd.date_range("2024-01-13", periods=200, freq="h").strftime("%d.%m.%Y %H:%M")
    frame = pd.DataFrame({"when": when, FLOW: flow, "level": level})
    frame.to_csv("plant.csv", index=False)
    evoplug("fit plant.csv --target level --model line --lags 1 --input-lags 2, --out m")
    return frame


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def free_run(model, level, flow):
    (a, b), c, path = model.estimator_.coef_, model.estimator_.intercept_, list(level[:2])
    for drive in flow[:-2]:
        path.append(a * path[-1] + b * drive + c)
    return np.array(path)


def test_scores_are_those_of_the_last_rows_at_each_horizon(evoplug, plant):
    shown, model = json.loads(evoplug("show m --json").out), ep.load("m")
    assert shown["lags"] == {"level": [1], FLOW: [2]}
    assert f"*'{FLOW}[t-2]'" in shown["description"]
    y, u = plant["level"].to_numpy(), plant[FLOW].to_numpy()
    one_step = model.estimator_.predict(np.column_stack([y[159:-1], u[158:-2]]))
    free = free_run(model, y[158:], u[158:])[2:]
    baseline = model.linear_baseline()
    linear = baseline.predict(y, u)[160:], baseline.simulate(y[:160], u)[160:]
    guesses = [one_step, linear[0], y[159:-1], free, linear[1], y[:160].mean()]
    assert [s["horizon"] for s in shown["scores"]] == ["one-step"] * 3 + ["free-run"] * 3
    assert [s["rmse"] for s in shown["scores"]] == pytest.approx(
        [rmse(y[160:] - guess) for guess in guesses]
    )
    assert not shown["beats_baselines"]
    namesake = evoplug("fit plant.csv --target level --model linear --lags 2")
    assert "One-step: the model does not beat the linear or the naive" in namesake.out


def test_no_test_row_is_trained_on_and_no_lag_crosses_a_break(evoplug):
    years = [*range(30), *range(40, 60)]
    pd.DataFrame({"year": years, "y": years}).to_csv("a.csv", index=False)
    pd.DataFrame({"Y": range(100, 150), "YEAR": range(60, 110)}).to_csv("b.csv", index=False)
    captured = evoplug("fit a.csv b.csv --target y --model spy --lags 2,5")
    assert "a.csv: The sampling breaks before line 32" in captured.err
    expected = {*range(5, 30), *range(45, 60), *range(105, 130)}
    assert set(Spy.targets) <= expected  # The last fit that it saw was of two folds of them.
    assert (Spy.targets[:, None] - Spy.trained == [2, 5]).all()
    assert "Trained on 80 rows, and tested on the last 20" in captured.out


@pytest.mark.parametrize("columns", [["y"], ["year", "y"]])
def test_a_file_without_inputs_is_a_series(columns, evoplug, rng):
    y = lfilter([1], [1, -1.4, 0.8], rng.normal(size=200))
    pd.DataFrame({"year": range(200), "y": y})[columns].to_csv("y.csv", index=False)
    fitted = json.loads(evoplug("fit y.csv --target y --model line --out m --json").out)
    assert fitted["lags"] == {"y": [1, 2]}
    found = table(evoplug("forecast m y.csv --horizon 3"))
    np.testing.assert_allclose(found["prediction"], ep.load("m").forecast(y, 3))
    assert list(found.iloc[:, 0]) == ([200, 201, 202] if "year" in columns else [1, 2, 3])
    run = table(evoplug("simulate m y.csv"))["prediction"]
    np.testing.assert_allclose(run[2:], ep.load("m").forecast(y[:2], 198), atol=1e-9)


def test_a_series_fitted_without_lags_gets_a_hint(evoplug, plant):
    assert "--lags auto" in evoplug("fit plant.csv --target level --model line").err
    assert "Try --dynamic" in evoplug("fit plant.csv --target level --max-evaluations 500").err
    assert "Hint" not in evoplug("fit plant.csv --target level --model line --lags 0").err


def test_columns_match_by_name_and_a_missing_one_is_named(evoplug, plant):
    plant.iloc[:, ::-1].rename(columns=str.upper).to_csv("new.csv", index=False)
    found = table(evoplug("predict m new.csv --steps 3"))
    assert list(found) == ["WHEN", "prediction", "lower", "upper", "far_outside"]
    expected = ep.load("m").predict(plant["level"], plant[FLOW], steps=3)
    np.testing.assert_allclose(found["prediction"], expected)
    plant.drop(columns=FLOW).to_csv("new.csv", index=False)
    assert f"no column '{FLOW}'" in evoplug("simulate m new.csv", status=1).err


def test_a_simulation_reads_only_its_start_and_begins_again_after_a_gap(evoplug, plant):
    y, u, model = plant["level"].to_numpy(copy=True), plant[FLOW].to_numpy(), ep.load("m")
    plant.loc[2:90, "level"] = 1e6
    plant.loc[100:109, FLOW] = np.nan
    plant.to_csv("new.csv", index=False)
    captured = evoplug("simulate m new.csv")
    found = table(captured)
    expected = [*free_run(model, y, u[:100]), *[np.nan] * 10, *free_run(model, y[110:], u[110:])]
    np.testing.assert_allclose(found["prediction"], expected)
    assert ((found["lower"] <= y) & (y <= found["upper"])).mean() > 0.75
    assert "at lines 2, 112" in captured.err

    pd.DataFrame({FLOW: [0.1] * 5 + [9] + [0.1] * 3}).to_csv("new.csv", index=False)
    found = table(evoplug("simulate m new.csv --start 0.5"))
    np.testing.assert_allclose(found["prediction"][:7], 0.5, atol=0.05)
    assert found["far_outside"].tolist() == [0] * 7 + [1, 1]


def test_a_forecast_takes_planned_inputs_from_the_rows_after_the_last_target(evoplug, plant):
    expected = free_run(ep.load("m"), plant["level"][188:], plant[FLOW][188:])[2:]
    plant.loc[190:, "level"] = np.nan
    plant.to_csv("new.csv", index=False)
    found = table(evoplug("forecast m new.csv"))
    np.testing.assert_allclose(found["prediction"], expected)
    assert found["when"].tolist() == plant["when"][190:].tolist()
    assert table(evoplug("forecast m new.csv --horizon 12"))["when"][11] == "2024-01-21T09:00:00"
    assert "planned inputs for 11" in evoplug("forecast m new.csv --horizon 13", status=1).err
    plant.drop(index=195).to_csv("new.csv", index=False)
    assert "breaks before line 197" in evoplug("forecast m new.csv", status=1).err
    plant.loc[193:, FLOW] = np.nan
    plant.to_csv("new.csv", index=False)
    assert "on line 195" in evoplug("forecast m new.csv", status=1).err


@pytest.mark.parametrize(
    ("past", "future"),
    [
        ("2023-11-30 2023-12-31 2024-01-31", "2024-02-29 2024-03-31"),
        ("15/10/2023 15/11/2023 15/12/2023", "2024-01-15 2024-02-15"),
        ("23:58 23:59", "00:00:00 00:01:00"),
        ("0.1 0.2 0.3", "0.4 0.5"),
        (
            "2024-01-01T01:00+02:00 2024-01-01T02:00+02:00",
            "2024-01-01T01:00:00Z 2024-01-01T02:00:00Z",
        ),
    ],
)
def test_a_forecast_carries_the_time_column_on(past, future, evoplug):
    ep.save(ep.Narx(LinearRegression(), 1).fit(np.arange(9.0)), "m")
    Path("y.csv").write_text("time,y\n" + "".join(f"{time},1\n" for time in past.split()))
    lines = evoplug("forecast m y.csv --horizon 2").out.splitlines()[1:]
    assert [line.split(",")[0] for line in lines] == future.split()


@pytest.fixture
def untidy(evoplug, rng):
    """Jittered times, a valve that is ON or OFF, and a flow with holes."""
    valve = rng.choice(["OFF", "ON"], 30).repeat(10)
    flow = rng.uniform(-1, 1, 20).repeat(15)
    level = lfilter([0, 0.2], [1, -0.8], flow + 2 * (valve == "ON"))
    times = np.arange(300) + rng.uniform(-0.4, 0.4, 300)
    frame = pd.DataFrame({"time": times.round(3), "valve": valve, "flow": flow})
    frame["flow"] = frame["flow"].mask(rng.random(300) < 0.05)
    frame["level"] = np.interp(times, range(300), level) + rng.normal(0, 0.01, 300)
    frame.to_csv("untidy.csv", index=False)
    return pd.read_csv("untidy.csv")


@pytest.mark.filterwarnings("default::evoplug.series.signals.timing.ResamplingWarning")
def test_untidy_rows_are_read_as_python_reads_them(evoplug, untidy):
    done = evoplug("fit untidy.csv --target level --model line --lags 2 --out m --report r.html")
    assert "even grid with a step of 1:" in done.err
    assert "Trained on 240 rows, and tested on the last 60" in done.out
    model = ep.load("m")
    assert model.input_names_ == ["valve=ON", "flow"]
    y, u = untidy.set_index("time")["level"], untidy.set_index("time")[["valve", "flow"]]
    alike = ep.Narx(LinearRegression(), 2, 2)
    with pytest.warns(UserWarning, match="even grid"):
        alike.fit(y.iloc[:240], u.iloc[:240])
    np.testing.assert_allclose(model.estimator_.coef_, alike.estimator_.coef_, atol=1e-6)
    answers = {"predict": model.predict(y, u), "simulate": model.simulate(y.iloc[:2], u)}
    for command, expected in answers.items():
        found = table(evoplug(f"{command} m untidy.csv"))
        assert found["time"].tolist() == y.index.tolist()
        np.testing.assert_allclose(found["prediction"], expected, atol=1e-6)
    untidy.loc[290:, ["level", "valve"]] = np.nan, "STUCK"
    untidy.to_csv("plan.csv", index=False)
    done = evoplug("forecast m plan.csv")
    assert table(done)["time"].tolist() == y.index[290:].tolist()
    assert "'valve' is 'STUCK'" in done.err


def test_disorder_and_another_sampling_interval_are_refused(evoplug, plant):
    plant[::2].to_csv("slow.csv", index=False)
    assert "time step of 7200" in evoplug("predict m slow.csv", status=1).err
    assert "time step" in evoplug("fit plant.csv slow.csv --target level --lags 1", status=1).err
    plant[::-1].to_csv("back.csv", index=False)
    assert "runs backwards" in evoplug("fit back.csv --target level --lags 1", status=1).err
    fitted = evoplug("fit slow.csv --target level --model line --lags 1 --time none --json")
    assert json.loads(fitted.out)["inputs"] == [FLOW]


def test_divergence_is_reported_with_its_step(evoplug):
    y = [*2.0 ** np.arange(8), *[1.0] * 32]
    pd.DataFrame({"y": y}).to_csv("y.csv", index=False)
    captured = evoplug("fit y.csv --target y --model line --lags 1 --test-share 0.8")
    # It is trained on 2 to 128, and doubling passes a thousand times that range at 2**17.
    assert "Free-run: the model diverged at step 10" in captured.out
    pd.DataFrame({"y": y[:8]}).to_csv("first.csv", index=False)
    evoplug("fit first.csv --target y --model line --lags 1 --test-share 0 --out m")
    assert "diverged at step 17." in evoplug("forecast m y.csv --horizon 50", status=1).err
    assert "diverged at step 17, on line 19" in evoplug("simulate m y.csv", status=1).err


def test_a_tree_is_shown_with_its_front_and_a_smaller_one_is_picked(evoplug, plant):
    fit = "fit plant.csv --target level --model sapling --lags 2 --checkpoint c --json --out"
    first = evoplug(fit, "tree")
    assert "100%" in first.err
    assert evoplug(fit, "resumed").out == first.out
    fitted = json.loads(first.out)
    assert fitted["description"].startswith("level[t] = ")
    assert "training RMSE" in evoplug("show tree").out
    nodes = fitted["front"][0]["nodes"]
    assert "not been tested" in evoplug(f"show tree --nodes {nodes} --out small").out
    assert ep.load("small").estimator_.n_nodes_ == nodes
    assert table(evoplug("simulate small plant.csv")).notna().all(axis=None)
    assert "no trees to pick" in evoplug("show m --nodes 3", status=1).err


def test_a_mixture_takes_lags_and_a_checkpoint(evoplug, plant):
    evoplug("fit plant.csv --target level --model small --lags 2 --checkpoint c --out x")
    assert "level[t-2]" in evoplug("show x").out
    found = table(evoplug("simulate x plant.csv"))
    assert rmse(found["prediction"] - plant["level"]) < 0.3 * plant["level"].std()


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_what_is_over_a_limit_is_refused_under_a_memory_cap(plant, python):
    Path("wide.csv").write_text(("1," * 200_000 + "1\n") * 3)
    Path("long.csv").write_text("y\n" + "1\n2\n" * 400_000)
    done = python(r"""
        import resource, zipfile, psutil
        from evoplug.cli import main

        def run(command):
            try:
                main(command.split())
            except SystemExit as stop:
                print(stop.code)

        with zipfile.ZipFile("bomb", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bomb:
            bomb.writestr("manifest.json", "[" + "{}," * 12_000_000 + "{}]")
        run("fit plant.csv --target level --lags 900")  # Loads the libraries, before the cap.
        cap = psutil.Process().memory_info().data + 400 * 2**20
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
        run("inspect wide.csv")
        run("fit plant.csv --target level --lags 1000000000")
        run("fit plant.csv --target level --lags 1-1000000000")
        run("fit plant.csv --target level --horizon 1000000000")
        run("fit long.csv --target y --lags 1000")
        run("predict m plant.csv --steps 1000000000")
        run("forecast m plant.csv --horizon 1000000000")
        run("show bomb")
    """)
    errors = [line for line in done.stderr.splitlines() if line.startswith("Error")]
    limits = ["1,000", "5,000", "1,000", "10,000", "1,000", "4 GiB", "1,000", "1,000,000", "33,554"]
    assert done.stdout.split() == ["1"] * len(limits)
    for error, limit in zip(errors, limits, strict=True):
        assert limit in error


@pytest.mark.parametrize(
    ("dates", "step"),
    [
        (pd.bdate_range("2024-01-01", periods=43), "1 business day"),
        (pd.bdate_range("2024-03-04", periods=43, tz="Europe/Paris"), "1 business day"),
        (pd.date_range("2020", periods=43, freq="ME"), "1 month"),
        (pd.date_range("2020", periods=43, freq="QS"), "3 months"),
        (pd.date_range("2020", periods=43, freq="4W"), "28 days"),
    ],
)
def test_a_missing_date_is_one_break_and_a_forecast_keeps_the_calendar(dates, step, evoplug, rng):
    y = pd.Series(rng.normal(size=39), dates[:40].delete(22).rename("date"), name="y")
    y.to_csv("y.csv")
    assert f"step of {step}. The sampling breaks before line 24." in evoplug("inspect y.csv").out
    evoplug("fit y.csv --target y --model line --lags 1 --out m")
    found = pd.to_datetime(table(evoplug("forecast m y.csv --horizon 3"))["date"])
    assert list(found) == list(dates[40:]) == list(ep.load("m").forecast(y, 3).index)


def test_a_forecast_past_the_end_of_the_calendar_is_refused(evoplug, rng):
    dates = pd.DatetimeIndex([f"{1900 + 5 * n}-01-15" for n in range(20)], name="date")
    pd.Series(rng.normal(size=20), dates, name="y").to_csv("y.csv")
    evoplug("fit y.csv --target y --model line --lags 1 --out m")
    assert "--time none" in evoplug("forecast m y.csv --horizon 2000", status=1).err


def test_a_loggers_counters_are_no_inputs_and_do_not_hide_a_series(evoplug, plant):
    count = np.arange(len(plant))
    extra = {"No.": count + 1, "Elapsed (s)": 3600 * count, "total": count**2, "dose": count}
    plant.assign(**extra).to_csv("log.csv", index=False)
    captured = evoplug("fit log.csv --target level --model line --json")
    assert json.loads(captured.out)["inputs"] == [FLOW, "total", "dose"]
    assert "'No.' (a row number), 'Elapsed (s)' (another time)" in captured.err
    assert "Try --lags auto" in captured.err


def test_a_numbered_series_without_times_is_tested_on_its_last_rows(evoplug, plant):
    plant.drop(columns="when").to_csv("log.csv", index_label="record")
    assert "tested on the last 40" in evoplug("fit log.csv --target level --model line").out


@pytest.mark.parametrize("lags", [0, 1])
def test_answers_name_their_lines_if_blank_rows_were_skipped(lags, evoplug, plant):
    plant = plant.drop(columns="when")
    plant.loc[5] = np.nan
    plant.to_csv("gap.csv", index=False)
    evoplug(f"fit gap.csv --target level --model line --lags {lags} --out g")
    assert list(table(evoplug("predict g gap.csv"))["line"][4:6]) == [6, 8]
