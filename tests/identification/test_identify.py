"""`ep.identify`, mostly among small kinds whose errors are known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator

import evoplug as ep
import plants
from evoplug import testing
from evoplug.equations import as_expression
from evoplug.identification import ErrorGrowth, Identifier, fitter
from evoplug.identification.error_growth import COVERAGES
from evoplug.identification.weighing import best_weights, trusted_weights
from evoplug.series import Record
from evoplug.series.pace import median_crossings

FITS = []


class Cube(BaseEstimator):
    """Takes the output for the cube of the input, and is wrong by its `bias`."""

    history_ = 1
    horizon_ = "free"

    def __init__(self, bias=0.0, fault=None):
        self.bias = bias
        self.fault = fault

    def fit(self, y, u=None):
        record = Record.read(y, u)
        FITS.append((self.bias, record.values[:, 0]))
        if self.fault:
            raise self.fault
        self.output_names_, self.input_names_ = record.names()
        return self

    def predict(self, y, u=None, steps=1):
        record = Record.read(y, u)
        return record.split(record.values[:, 1:] ** 3 + self.bias)

    def simulate(self, y_start, u):
        return np.append(y_start, np.ravel(u)[len(y_start) :] ** 3 + self.bias)

    def forecast(self, y, horizon, u=None):
        return self.simulate(y, u[: len(y) + horizon])[len(y) :]


@pytest.fixture
def among(monkeypatch):
    """An `Identifier` for which these models are installed, beside the linear kind."""

    def install(**kinds):
        create = ep.registry.create
        names = ["arx", *kinds]
        monkeypatch.setattr(ep.registry, "names", lambda kind: names)
        monkeypatch.setattr(
            ep.registry,
            "create",
            lambda kind, name: Cube(**kinds[name]) if name in kinds else create(kind, name),
        )
        FITS.clear()
        return Identifier(random_state=0)

    return install


def cubes(rows=300):
    rng = np.random.default_rng(0)
    u = rng.normal(size=rows)
    return u**3 + rng.normal(0, 0.1, rows), u


def test_it_conforms():
    assert testing.check_dynamic_model(Identifier(["arx"])) is None


def test_every_installed_kind_is_tried_and_the_result_is_saved_whole(tmp_path):
    record = plants.record(plants.wiener, rows=150, test_rows=200)
    y, u = pd.Series(record.y, name="level"), pd.Series(record.u, name="flow")
    model = ep.identify(y, u, random_state=0)
    assert set(model.candidates_.index) >= {"arx", "narx", "state-space"}
    assert model.candidates_["error"].is_monotonic_increasing
    report = model.validate(record.y_test, record.u_test)
    assert report.score("free-run").rmse < 0.4 * report.score("free-run", "linear").rmse
    ep.save(model, tmp_path / "model.evoplug")
    loaded = ep.load(tmp_path / "model.evoplug")
    assert np.array_equal(loaded.simulate_interval(y[:20], u), model.simulate_interval(y[:20], u))
    assert loaded.describe() == model.describe()
    pd.testing.assert_frame_equal(loaded.candidates_, model.candidates_)


def test_a_kind_that_needs_inputs_is_not_tried_without_them(among, monkeypatch):
    assert not fitter.is_tried_by_default("state-space", has_inputs=False)
    monkeypatch.setattr(Cube, "needs_inputs", True, raising=False)
    y, u = cubes()
    model = among(driven={})
    assert list(model.fit(y).candidates_.index) == ["arx"]
    assert not FITS
    assert model.fit(y, u).weights_ == {"driven": 1.0}


def test_the_best_is_judged_on_rows_it_never_saw_and_then_refitted_on_all(among):
    y, u = cubes()
    model = among(good={}, poor={"bias": 1.0}).fit(y, u)
    assert model.weights_ == {"good": 1.0}
    assert [bias for bias, _ in FITS] == [0.0, 1.0, 0.0]
    held_back = ~np.isin(y, FITS[0][1])
    assert 0.2 < held_back.mean() < 0.3
    expected = np.sqrt(np.mean((y - u**3)[held_back] ** 2)) / y.std()
    assert model.candidates_.loc["good", "error"] == pytest.approx(expected)
    assert np.array_equal(FITS[-1][1], y)


def test_an_average_is_kept_where_it_is_better(among):
    y, u = cubes()
    model = among(high={"bias": 0.3}, low={"bias": -0.3}).fit(y, u)
    assert model.weights_ == {"high": 0.5, "low": 0.5}
    assert model.simulate(y[:5], u)[5:] == pytest.approx(u[5:] ** 3)
    assert model.candidates_["note"].tolist() == ["", "lowers the error of the average", ""]


def test_a_winner_with_more_error_says_why(among):
    y, u = cubes()
    y[-5:] += 12  # One odd episode, in the held-back rows.
    model = among(true={}, high={"bias": 0.8}).fit(y, u)
    table = model.candidates_
    assert table.loc["true", "error"] > table.loc["high", "error"]
    assert model.weights_ == {"true": 1.0}
    assert table.loc["true", "note"].startswith("favoured by the fitted rows")
    assert table.loc["true", "note"] in model.describe()


@pytest.mark.parametrize(("odd_rows", "winner"), [(10, 0), (120, 1)])
def test_the_fitted_rows_decide_only_what_the_held_back_ones_cannot(odd_rows, winner):
    held_back = np.array([0.1, 0.3])[:, None, None, None] * np.ones((2, 1, 120, 1))
    held_back[0, 0, :odd_rows] = 1.2
    fitted = np.array([0.05, 0.3])[:, None, None, None] * np.ones((2, 1, 300, 1))
    assert best_weights(held_back, fitted)[winner] == 1
    assert best_weights(held_back, None)[1] >= 0.5


def test_a_minority_that_runs_away_is_outvoted(among):
    y, u = cubes()
    model = among(high={"bias": 0.1}, low={"bias": -0.3}).fit(y, u)
    assert model.weights_["high"] > 0.5 > model.weights_["low"]
    model.models_["low"].bias = 300.0
    assert model.simulate(y[:5], u)[5:] == pytest.approx(u[5:] ** 3 + 0.1)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((0.5, 1.5), [0.75, 0.25]),
        ((0.5, 3.0), [0.75, 0.0]),
        ((3.0, 0.5), [0.75, 0.25]),
        ((500.0, 3.0), [0.0, 0.25]),
        ((500.0, 600.0), [0.75, 0.25]),
        ((np.nan, 600.0), [0.0, 0.25]),
        ((np.inf, np.nan), [0.0, 0.0]),
    ],
)
def test_arrays_and_equations_trust_the_same_values(values, expected):
    rule = [0.75, 0.25], 0.0, 1.0
    assert trusted_weights(np.array(values), *rule) == expected
    constants = trusted_weights(list(map(as_expression, values)), *rule)
    assert [weight.numbers[0] for weight in constants] == expected


def test_a_wave_crosses_its_median_twice_in_a_cycle():
    assert median_crossings(np.cos(np.linspace(0, 10 * np.pi, 500))) == 10


def test_only_promising_kinds_get_a_long_records_rows(among):
    model = among(good={}, poor={"bias": 1.0}).fit(*cubes(9000))
    assert model.candidates_.loc["poor", "rows"] == 3000
    assert model.candidates_.loc["good", "rows"] > 6000
    assert [bias for bias, _ in FITS].count(1.0) == 1


def test_a_slow_record_is_not_judged_by_a_few_rows(among, rng):
    u = np.sin(np.arange(9000) / 500)
    model = among(good={}, poor={"bias": 1.0}).fit(u**3 + rng.normal(0, 1e-9, 9000), u)
    assert model.candidates_.loc["poor", "rows"] > 6000


def test_kinds_that_fail_or_diverge_are_reported_and_left_out(among):
    model = among(refuses={"fault": ValueError("Too hot.")}, wild={"bias": np.nan}).fit(*cubes())
    assert model.weights_ == {"arx": 1.0}
    assert model.candidates_["note"].tolist() == ["", "diverged", "failed: Too hot."]
    with pytest.raises(ValueError, match=r"No kind .* Too hot"):
        model.set_params(kinds=["refuses"]).fit(*cubes())


def test_ctrl_c_keeps_the_best_so_far(among):
    model = among(good={}, later={"fault": KeyboardInterrupt()})
    with pytest.raises(KeyboardInterrupt):
        model.fit(*cubes())
    assert model.weights_ == {"good": 1.0}
    assert model.score(*cubes()) > 0.99


def test_once_time_is_up_the_linear_kind_stands(among):
    model = among(good={}).set_params(max_time=1e-9).fit(*cubes())
    assert model.weights_ == {"arx": 1.0}
    assert not FITS


def test_intervals_cover_new_rows(among):
    y, u = cubes(3000)
    ends = among(good={}).fit(y[:1500], u[:1500]).simulate_interval(y[1500:1510], u[1500:])
    assert 0.86 < np.mean((ends[10:, 0] < y[1510:]) & (y[1510:] < ends[10:, 1])) < 0.94


def test_errors_go_on_growing_only_if_they_were_growing():
    steps = np.array([1.0, 100.0, 400.0])
    sizes = COVERAGES[:, None] * np.array([[1, 1], [10, 2], [20, 2.1]])[:, None]
    widths = ErrorGrowth(steps, sizes, np.empty((0, 2))).half_widths(np.array([10, 1600]), 0.5)
    assert widths == pytest.approx(0.5 * np.array([[5.5, 1.5], [40, 2.1]]))


def test_a_checkpoint_keeps_the_seed_and_refuses_other_data(tmp_path, monkeypatch):
    y, u, *_ = plants.record(plants.wiener, rows=80)
    settings = {"kinds": ["state-space"], "checkpoint": tmp_path / "fit.ckpt"}
    first = ep.identify(y, u, random_state=3, **settings)
    monkeypatch.setattr(
        "evoplug_state_space.search.recipe.work_of", None
    )  # No child may be fitted.
    again = ep.identify(y, u, **settings)
    assert again.seed_ == 3
    assert np.array_equal(again.simulate(y[:20], u), first.simulate(y[:20], u))
    with pytest.raises(ep.CheckpointError, match="another record"):
        ep.identify(-y, u, **settings)


@pytest.mark.parametrize("u", [None, np.ones(120)], ids=["no input", "constant input"])
def test_without_a_varying_input_the_simpler_model_is_kept(u):
    y = np.sin(np.arange(130) / 3)
    model = ep.identify(y[:120], u, kinds=["arx", "state-space"], random_state=0)
    assert model.candidates_.loc["state-space", "note"].startswith("failed")
    assert model.forecast(y[:120], 10, None if u is None else np.ones(130)) == pytest.approx(
        y[120:], abs=0.01
    )


def test_a_very_short_record_gets_a_line_or_a_clear_error():
    y, u, *_ = plants.record(plants.linear, rows=16)
    assert ep.identify(y, u, kinds=["arx", "state-space"]).weights_ == {"arx": 1.0}
    with pytest.raises(ValueError, match="12 complete rows"):
        ep.identify(y[:8], u[:8])
    with pytest.raises(ValueError, match="Did you mean 'narx'"):
        ep.identify(y, u, kinds=["narks"])
    assert fitter.OWN_KIND not in fitter.installed_kinds()
