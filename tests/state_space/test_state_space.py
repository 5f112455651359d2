"""`StateSpace` on plants whose structure is known."""

import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest

import evoplug as ep
import plants
from evoplug import testing
from evoplug.flags import FlagWarning
from evoplug.saving import Fields
from evoplug_state_space import StateSpace
from evoplug_state_space.codec import StateSpaceCodec
from evoplug_state_space.kernels.units import KINDS
from evoplug_state_space.search.recipe import SimulationFit

WARM_UP = 50


def quick(**settings):
    return StateSpace(**{"n_members": 2, "max_evaluations": 400, "random_state": 0} | settings)


@cache
def fitted(plant, **settings):
    record = plants.record(plant, rows=600)
    settings = {"n_members": 4, "max_evaluations": 4000} | settings
    return quick(**settings).fit(record.y, record.u), record


def relative_error(model, record):
    errors = model.simulate(record.y_test[:WARM_UP], record.u_test) - record.y_test
    return np.sqrt(np.mean(errors[WARM_UP:] ** 2)) / record.y.std()


def coverage(model, record):
    ends = model.simulate_interval(record.y_test[:WARM_UP], record.u_test)
    return ((ends[:, 0] < record.y_test) & (record.y_test < ends[:, 1]))[WARM_UP:].mean()


@pytest.fixture(scope="module")
def short():
    return plants.record(plants.wiener, rows=200, test_rows=120)


def test_it_conforms():
    assert testing.check_dynamic_model(quick()) is None


def test_a_linear_plants_order_and_poles_are_recovered():
    model, _ = fitted(plants.linear)
    assert (model.n_states_, model.chain_, model.delays_) == (3, "linear", [0])
    assert model.poles_ == pytest.approx([0.9, 0.6 + 0.5j, 0.6 - 0.5j], abs=0.02)
    assert "order 3" in model.describe()


@pytest.mark.parametrize(
    ("plant", "chain"),
    [(plants.wiener, "Wiener"), (plants.hammerstein, "Hammerstein"), (plants.duffing, None)],
)
def test_a_nonlinear_plant_is_simulated_near_its_noise_and_named(plant, chain):
    model, record = fitted(plant)
    assert relative_error(model, record) < 1.5 * plants.NOISE[plant]
    assert model.chain_ == chain
    assert ("chain" in [picture.name for picture in model.report_pictures()]) == bool(chain)


def test_intervals_cover_about_nine_tenths_of_new_runs():
    """Pooled, since the rows of one short record leave its coverage in doubt by 2%."""
    kinds = plants.linear, plants.wiener, plants.hammerstein, plants.duffing
    assert 0.86 < np.mean([coverage(*fitted(plant)) for plant in kinds]) < 0.94


def test_close_modes_are_found_in_a_record_that_is_sampled_far_too_often():
    y, u = plants.airframe(np.random.default_rng(0), 4000, level=0.01)
    y += np.random.default_rng(1).normal(0, 0.01 * y.std(), 4000)
    model = quick(n_states=10, units=[], max_evaluations=1).fit(y, u)
    rates = np.sort(np.angle(model.poles_))[5:]
    assert rates == pytest.approx([0.05, 0.075, 0.11, 0.135, 0.18], rel=0.02)


def test_many_recordings_of_a_few_rows_each_are_fitted():
    y, u = plants.linear(np.random.default_rng(0), 1500)
    model = quick(units=[], max_evaluations=50).fit(np.split(y, 300), np.split(u, 300))
    assert np.isfinite(model.simulate(y[:20], u[:100])).all()


def test_only_the_allowed_kinds_of_unit_are_used():
    record = plants.record(plants.rectifier, rows=200)
    model = quick(units=["smooth"], n_members=4, max_evaluations=2000).fit(record.y, record.u)
    kinds = {KINDS[kind] for own in model.ensemble_.filters for kind in own.network.kinds}
    assert kinds == {"smooth"}


def test_a_slow_disturbance_is_not_taken_for_the_plant():
    model, _ = fitted(plants.drifting, max_evaluations=1500)
    assert model.chain_ == "linear"
    assert np.abs(model.poles_).max() < 0.9


def test_intervals_under_a_slow_disturbance_cover_when_records_are_pooled():
    records = [plants.record(plants.drifting, seed, test_rows=3000) for seed in range(8)]
    model = quick(n_states=2, units=[], n_members=1, max_evaluations=1)
    assert 0.85 < np.mean([coverage(model.fit(own.y, own.u), own) for own in records]) < 0.95


def test_outputs_may_be_measured_at_different_rates():
    model, record = fitted(plants.two_rates, max_evaluations=1500)
    assert np.isnan(record.y_test[WARM_UP - 1, 1])
    errors = model.simulate(record.y_test[:WARM_UP], record.u_test) - record.y_test
    assert (np.nanstd(errors, axis=0) < 0.5 * np.nanstd(record.y, axis=0)).all()
    with pytest.raises(ValueError, match="measured output"):
        model.simulate(np.full((5, 2), np.nan), record.u_test)


def test_dead_time_costs_no_states():
    model, record = fitted(plants.hammerstein)
    assert model.delays_[0] in (10, 11, 12)
    run = model.simulate(record.y_test[:20], record.u_test)
    assert np.std(run - record.y_test) < 0.1 * record.y.std()
    assert model.n_states_ <= 3


def test_an_integrator_is_exact_and_runs_far_from_the_training_range():
    rng = np.random.default_rng(0)
    u = rng.normal(size=400)
    y = np.append(0, u[:-1]).cumsum() + rng.normal(0, 0.05, 400)
    model = quick(units=[], max_evaluations=2500).fit(y, u)
    assert "1: an integrator" in model.describe()
    ramp = 500 + np.arange(300.0)
    assert model.simulate(ramp[:20], np.ones(300)) == pytest.approx(ramp, abs=3)


def test_measured_outputs_help_most_in_the_nearest_steps():
    model, record = fitted(plants.furnace, units=(), max_evaluations=1000)
    y, u = record.y_test, record.u_test
    runs = [model.predict(y, u, 1), model.predict(y, u, 4), model.simulate(y[:WARM_UP], u)]
    one, four, free = (np.sqrt(np.mean((run - y)[WARM_UP:] ** 2)) for run in runs)
    assert one < 0.9 * four < 0.9 * free
    start = y[: model.history_]
    assert runs[1][len(start) + 3] == pytest.approx(model.forecast(start, 4, u)[-1])


def test_many_recordings_with_gaps_and_flags_are_fitted_together():
    record = plants.record(plants.linear, rows=1500)
    y, u = record.y.copy(), record.u.copy()
    y[3::11] = u[700] = np.nan
    y[222] = -9999
    y[444] = 123_456.7
    with pytest.warns(FlagWarning) as caught:
        model = quick(units=[], max_evaluations=1500).fit(np.split(y, 30), np.split(u, 30))
    assert ["-9999" in str(caught[0].message), "row 444" in str(caught[1].message)] == [True, True]
    assert relative_error(model, record) < 1.2 * plants.NOISE[plants.linear]


def test_a_long_record_is_searched_in_windows_and_fitted_whole():
    record = plants.record(plants.linear, rows=12_000)
    model = quick(n_states=3, units=[]).fit(record.y, record.u)
    assert model.poles_ == pytest.approx([0.9, 0.6 + 0.5j, 0.6 - 0.5j], abs=0.005)


def test_pandas_keeps_its_names_and_times(short):
    times = pd.date_range("2024-01-01", periods=200, freq="h")
    y, u = pd.Series(short.y, times, name="level"), pd.DataFrame({"flow": short.u}, times)
    model = quick().fit(y, u)
    assert model.simulate(y[:30], u).index.equals(times)
    assert model.forecast(y[:30], 5, u).index.equals(times[30:35])
    assert "from flow to level" in model.describe()
    with pytest.raises(ValueError, match="columns"):
        model.predict(y, u.rename(columns={"flow": "other"}))
    with pytest.raises(ValueError, match="index skips"):
        model.simulate(y[:30], u.drop(times[90]))
    with pytest.raises(ValueError, match="u is missing in row 90"):
        model.simulate(y[:30], u.drop(times[90:120]).reindex(times))
    with pytest.raises(ValueError, match="measured outputs to start from"):
        model.simulate(y[:1], u)


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda y, u: (y[:10], u[:10]), {}, "needs 20 rows"),
        (lambda y, u: (y, 0 * u + 3), {}, "Every input is constant"),
        (lambda y, u: (y, None), {}, "needs u"),
        (lambda y, u: (y * np.nan, u), {}, "has no value"),
        (lambda y, u: (y[:30], u[:30]), {"n_states": 40}, "fewer states"),
        (lambda y, u: (y, u), {"n_states": 0}, "n_states"),
        (lambda y, u: (y, u), {"units": ["saturate"]}, "Did you mean 'saturating'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(short, change, settings, message):
    with pytest.raises(ValueError, match=message):
        quick(**settings).fit(*change(short.y, short.u))


def test_constant_signals_beside_varying_ones_do_no_harm(short):
    def widened(values):
        return np.column_stack([values, np.full(len(values), 7.0)])

    model = quick().fit(widened(short.y), widened(short.u))
    run = model.simulate(widened(short.y_test[:30]), widened(short.u_test))
    assert (run[:, 1] == 7).all()
    assert np.std(run[:, 0] - short.y_test) < 0.5 * short.y.std()


def test_the_result_depends_on_neither_workers_nor_a_resumed_checkpoint(short, tmp_path):
    def run(**settings):
        model = quick(**settings).fit(short.y, short.u)
        return model.simulate(short.y_test[:30], short.u_test).tolist()

    expected = run()
    assert run(n_jobs=2) == expected
    assert run(max_evaluations=399, checkpoint=tmp_path / "fit.ckpt")
    assert run(checkpoint=tmp_path / "fit.ckpt", random_state=None) == expected
    with pytest.raises(ep.CheckpointError):
        quick(checkpoint=tmp_path / "fit.ckpt").fit(-short.y, short.u)


def test_a_fit_that_ran_out_of_time_carries_on(short, tmp_path):
    settings = {"checkpoint": tmp_path / "fit.ckpt"}
    assert quick(max_time=1e-9, **settings).fit(short.y, short.u).logbook_[-1]["gen"] == 0
    assert quick(**settings).fit(short.y, short.u).logbook_[-1]["gen"] > 0


def test_a_warm_fit_keeps_what_the_first_one_learnt():
    first, record = fitted(plants.wiener)
    other = plants.record(plants.wiener, seed=1, rows=300)
    errors = {}
    for is_warm in (True, False):
        model = copy.deepcopy(first).set_params(warm_start=is_warm, max_evaluations=1, units=[])
        errors[is_warm] = relative_error(model.fit(other.y, other.u), record)
    assert errors[True] < 0.3 * errors[False]


def test_ctrl_c_keeps_the_best_model_so_far(short):
    class Interrupted(SimulationFit):
        def refine(self, individuals, problem, seeds):
            raise KeyboardInterrupt

    model = quick(algorithm={"refiner": Interrupted()})
    with pytest.raises(KeyboardInterrupt):
        model.fit(short.y, short.u)
    assert model.chain_ == "linear"
    assert model.score(short.y_test, short.u_test) > 0.7


def test_a_saved_model_comes_back_whole(tmp_path):
    model, record = fitted(plants.hammerstein)
    ep.save(model, tmp_path / "model.evoplug")
    loaded = ep.load(tmp_path / "model.evoplug")
    start = record.y_test[:WARM_UP], record.u_test
    assert np.array_equal(loaded.simulate_interval(*start), model.simulate_interval(*start))
    assert loaded.describe() == model.describe()
    test = record.y_test[:200], record.u_test[:200]
    assert loaded.validate(*test).scores == model.validate(*test).scores


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("weights", lambda weights: weights[:, :-1]),
        ("kinds", lambda kinds: kinds + 50),
        ("shape_sizes", lambda sizes: sizes + 9),
        ("delays", lambda delays: delays + 5000),
        ("starts", lambda starts: starts[:0]),
    ],
)
def test_a_damaged_member_never_reaches_the_compiled_code(name, damage):
    fields = StateSpaceCodec().encode(fitted(plants.hammerstein)[0])
    assert StateSpaceCodec().decode(Fields(fields)).n_members_
    fields["members"][0][name] = damage(fields["members"][0][name])
    with pytest.raises(ValueError, match=r"network|history"):
        StateSpaceCodec().decode(Fields(fields))
