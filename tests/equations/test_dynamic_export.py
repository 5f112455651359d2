"""Each kind of dynamic model's stepper and exported forms give what it simulates and predicts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from exported import as_library, as_module, assert_same, c_steps, casadi_run
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

import evoplug as ep
from evoplug.equations import EquationsError
from evoplug.identification.linear import Arx
from evoplug_mixture import MixtureRegressor
from evoplug_neural_tree import NeuralTreeRegressor
from evoplug_state_space import StateSpace

pytestmark = pytest.mark.filterwarnings("ignore")


def trees(**settings):
    small = {"n_members": 4, "max_evaluations": 2500, "find_laws": False, "random_state": 0}
    return NeuralTreeRegressor(**small | settings)


def plant(rng, rows=300):
    u = rng.uniform(-1, 1, rows // 4).repeat(4)
    y = 2 + np.tanh(lfilter([0, 0, 0.3, 0.1], [1, -1.1, 0.4], np.tanh(3 * u)))
    return y + 0.02 * rng.normal(size=rows), u


MODELS = {
    "line": ep.Narx(LinearRegression(), 2, [0, 2, 3]),
    "committee": ep.Narx(trees(), 2, 3),
    "formula": ep.Narx(NeuralTreeRegressor("formula", max_evaluations=2000, random_state=0), 2, 3),
    "mixture": ep.Narx(
        MixtureRegressor(method="evolve", max_components=2, generations=1, random_state=0), 2, 3
    ),
    "tuned": Arx(),
    "hidden": StateSpace(2, n_members=3, max_evaluations=600, random_state=0),
}


def assert_all_agree(model, y, u, folder, start=None, codes=None):
    """`codes` are the inputs as numbers."""
    start = start or model.history_
    codes = np.asarray(u, float) if codes is None else codes
    rows = [row for _, row in u.iterrows()] if isinstance(u, pd.DataFrame) else u
    run = np.asarray(model.simulate(y[:start], u))[start:]
    module = as_module(model)
    library = as_library(model, folder)
    for make in (model.stepper, module.Stepper):
        stepper = make(y[:start], u[:start])
        assert_same([stepper.step(now) for now in rows[start:]], run)
    assert_same(module.simulate(y[:start], u)[start:], run)
    assert_same(c_steps(library, y, codes, start, corrected=False), run)
    assert_same(casadi_run(model, model.stepper(y[:start], u[:start]).state, codes[start:]), run)

    start = model.history_
    predictions = np.asarray(model.predict(y, u))[start:]
    for make in (model.stepper, module.Stepper):
        stepper = make(y[:start], u[:start])
        stepped = [stepper.step(*pair) for pair in zip(rows[start:], y[start:], strict=True)]
        assert_same(stepped, predictions)
    # No measurement comes before the first step, which is thus that of a free run.
    assert_same(c_steps(library, y, codes, start, corrected=True)[1:], predictions[1:])


@pytest.mark.parametrize("kind", MODELS)
def test_inside_and_outside_the_training_range(kind, rng, tmp_path):
    ep.save(MODELS[kind].fit(*plant(rng)), tmp_path / "model.evoplug")
    model = ep.load(tmp_path / "model.evoplug")
    assert (model.equations().n_members > 1) == (kind in ("committee", "hidden"))
    y, u = plant(rng, 80)
    u[50:] *= 1.3
    y[50:] *= 1.1
    assert_all_agree(model, y, u, tmp_path, start=model.history_ + 3)


def test_two_outputs_of_which_one_integrates(rng, tmp_path):
    y, u = plant(rng, 400)
    speed = lfilter([0, 0.2], [1, -0.7], u)
    y = np.column_stack([y, speed.cumsum() + 1e-3 * rng.normal(size=400)])
    model = ep.Narx(trees(), 2, 3).fit(y, u)
    assert model.stability_ == ["stable", "integrating"]
    assert_all_agree(model, y[:40], u[:40], tmp_path)


def test_a_category_and_a_flag(rng, tmp_path):
    y, flow = plant(rng)
    codes = rng.integers(3, size=30).repeat(10)
    u = pd.DataFrame({"flow": flow, "mode": np.array(["cool", "heat", "idle"])[codes]})
    y += lfilter([0, 0.2], [1, -0.5], codes == 1)
    model = ep.Narx(LinearRegression(), 2, 3, flags=[-999]).fit(y, u)
    assert_all_agree(model, y[:60], u[:60], tmp_path, codes=np.column_stack([flow, codes])[:60])
    flagged, unmeasured = (model.stepper(y[:5], u[:5]) for _ in range(2))
    flagged.step([0.5, "heat"], -999)
    unmeasured.step({"mode": "heat", "flow": 0.5})
    assert_same(flagged.state, unmeasured.state)


def test_the_average_that_identify_keeps(rng, tmp_path):
    y, u = plant(rng)
    model = ep.identify(y, u, kinds=["arx"], random_state=0)
    model.models_ = {kind: MODELS[kind].fit(y, u) for kind in ("tuned", "committee", "hidden")}
    model.history_ = model.models_["hidden"].history_
    model.candidates_ = pd.DataFrame({"weight": [0.2, 0.3, 0.5]}, list(model.models_))
    u = np.append(u[:40], np.full(20, 6.0))  # The linear model goes far, and is outvoted.
    assert_all_agree(model, y[:60], u, tmp_path)


def test_a_model_of_the_first_release_without_inputs_or_with(rng, tmp_path):
    model = ep.load(Path(__file__).parents[1] / "saved_models" / "narx-0.1.evoplug")
    low, high = model.output_range_
    y = rng.uniform(low[0], high[0], 30)
    assert_all_agree(model, y, rng.uniform(-1, 1, (30, len(model.input_names_))), tmp_path)


def test_a_series_without_inputs(rng, tmp_path):
    y = lfilter([1], [1, -1.5, 0.7], rng.normal(size=200))
    model = ep.Narx(LinearRegression(), 2).fit(y)
    expected = model.forecast(y[:9], 20)
    for stepper in (model.stepper(y[:9]), as_module(model).Stepper(y[:9])):
        assert_same([stepper.step() for _ in range(20)], expected)
    library = as_library(model, tmp_path, "-O2")
    assert_same(c_steps(library, y[:29], np.zeros(29), 9, corrected=False), expected)


def test_a_seasonal_model_names_the_cure_and_can_be_watched(rng):
    y = 100 + np.arange(60) + np.tile([5, -10, 0, 5], 15) + rng.normal(size=60)
    model = ep.identify(y, kinds=["seasonal"], random_state=0)
    with pytest.raises(EquationsError, match=r"'seasonal' is in the way.*kinds=\['narx'\]"):
        model.stepper(y)
    y[-1] += 30
    assert model.alarms(y, rate=1e-4).nonzero()[0].tolist() == [59]


@pytest.fixture(scope="module")
def line():
    y, u = plant(np.random.default_rng(0))
    return ep.Narx(LinearRegression(), 2, 3).fit(y, u), y, u


def test_a_late_correction_is_the_same_as_a_prompt_one(line):
    model, y, u = line
    prompt, late = (model.stepper(y[:3], u[:3]) for _ in range(2))
    for row in range(3, 9):
        assert prompt.step(u[row], y[row]) == late.step(u[row])
        late.correct(y[row])


def test_a_batch_of_plans(line, rng):
    model, y, _ = line
    plans = rng.uniform(-1, 1, (4, 30, 1))
    expected = [model.simulate(y[:5], plan) for plan in plans]
    assert_same(model.simulate(y[:5], plans), expected)
    assert model.simulate(y[:5], list(plans[..., 0])).shape == (4, 30)
    with pytest.raises(ValueError, match="one length"):
        model.simulate(y[:5], [plans[0], plans[1, :9]])


def test_a_refit_is_not_stepped_by_the_old_equations(rng):
    y, u = plant(rng)
    model = ep.Narx(LinearRegression(), 2, 3)
    for gain in (1, 2):
        model.fit(gain * y, u)
        assert_same(model.stepper(y[:3], u[:3]).step(u[3]), model.simulate(y[:3], u[:4])[3:])


def test_bad_samples_are_refused_and_leave_the_state(line):
    model, y, u = line
    stepper = model.stepper(y[:3], u[:3])
    before = stepper.state
    for sample, message in (([1, 2], "a value for each"), (np.nan, "finite"), (None, "pass u_now")):
        with pytest.raises(ValueError, match=message):
            stepper.step(sample)
    assert_same(stepper.state, before)
    with pytest.raises(ValueError, match="finite"):
        as_module(model).Stepper(y[:3], u[:3]).step(np.nan)
    with pytest.raises(ValueError, match="needs 3 measured outputs"):
        model.stepper(y[:2], u[:2])
    with pytest.raises(ValueError, match="same rows of both"):
        model.stepper(y[:3], u)
