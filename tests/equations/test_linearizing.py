"""Steady states and linear models, against plants whose answers are known."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import signal
from sklearn.linear_model import LinearRegression

import evoplug as ep
from commands import command_runner  # noqa: F401
from evoplug.control import SteadyStateError, linearize, steady_state
from evoplug.control.reduction import reduced
from evoplug.control.response import Response
from evoplug.equations import Equations, or_else, ranked_mean, symbol
from evoplug_neural_tree import NeuralTreeRegressor

pytestmark = pytest.mark.filterwarnings("ignore")
POLES = [0.8 - 0.3j, 0.8 + 0.3j]


def first_order(update):
    y, u, measured = map(symbol, ["y", "u", "y"])
    return Equations([u], {"y": y}, {y: update(or_else(measured, y), u)}, [measured], history=1)


def steps_of(system, rows=60):
    return signal.dstep(system, n=rows)[1][0][:, 0]


def linear_record(rng, delay=0):
    u = rng.uniform(-1, 1, 400)
    y = 5 + signal.lfilter([0] * (1 + delay) + [0.2, 0.06], np.poly(POLES).real, u)
    times = pd.date_range("2024-01-01", periods=400, freq="500ms", name="time")
    return pd.Series(y, times, name="level"), pd.DataFrame({"flow": u}, times)


def test_a_linear_plants_poles_gain_and_interval(rng):
    model = ep.Narx(LinearRegression(), 2, 4, horizon=1).fit(*linear_record(rng))
    system = model.linearize({"flow": 0.3})
    assert isinstance(system, signal.StateSpace)
    assert system.dt == 0.5
    np.testing.assert_allclose(np.sort_complex(np.linalg.eigvals(system.A)), POLES, atol=1e-8)
    assert steps_of(system, 300)[-1] == pytest.approx(2.0)
    assert model.steady_state(0.3) == pytest.approx(5.6)


def test_a_committee_agrees_with_finite_differences_and_has_few_poles(rng):
    u = rng.uniform(-1, 1, 100).repeat(4)
    y = signal.lfilter([0, 0.3, 0.1], [1, -1.1, 0.4], np.tanh(1.5 * u)) + 0.02 * rng.normal(
        size=400
    )
    trees = NeuralTreeRegressor(n_members=8, max_evaluations=3000, find_laws=False, random_state=0)
    model = ep.Narx(trees, 2, 2).fit(y, u)
    plans = np.full((2, 360, 1), 0.4)
    plans[:, 300:] += np.array([1e-6, -1e-6])[:, None, None]
    above, below = (model.simulate(y[:2], plan) for plan in plans)
    expected = (above - below)[300:] / 2e-6
    assert model.steady_state(0.4) == pytest.approx(above[299], abs=1e-10)
    whole, small = model.linearize(0.4), model.linearize(0.4, tolerance=1e-3)
    np.testing.assert_allclose(steps_of(whole), expected, atol=1e-7)
    np.testing.assert_allclose(steps_of(small), expected, atol=2e-3 * expected.max())
    assert steps_of(small)[-1] == pytest.approx(expected[-1], rel=1e-6)
    assert len(small.A) < len(whole.A) < len(model.linearize(0.4, tolerance=0).A)
    assert len(Response.of(model, {"u": (0.0, 0.8)}).system[0]) == len(small.A)


@pytest.mark.parametrize("lasting", [[], [1.0], [1.05]])
def test_copies_of_a_plant_merge_whatever_the_units(lasting, rng):
    """Two inputs and two outputs, of which one of each is a million times the other."""
    poles = np.array([0.9, 0.5, *lasting])
    B = np.tile(rng.normal(size=(len(poles), 2)) * [1, 1e6], (3, 1))
    C = np.tile(rng.normal(size=(2, len(poles))) * [[1e-6], [1]], 3)
    A = np.diag(np.concatenate([poles + shift * (poles < 1) for shift in (-1e-3, 0, 1e-3)]))
    a, b, c = reduced(A, B, C, 1e-3)
    np.testing.assert_allclose(np.sort(np.linalg.eigvals(a)), np.sort(poles), atol=2e-4)
    np.testing.assert_allclose(c @ a @ b, C @ A @ B, rtol=1e-2)


def test_an_unstable_equilibrium_is_found_and_a_missing_one_is_reported():
    """``y² + u = y`` has two roots below u = 1/4, and none above."""
    fold = first_order(lambda y, u: y * y + u)
    assert steady_state(fold, 0.16) == pytest.approx(0.2)
    assert linearize(fold, 0.16, y0=0.9).A[0, 0] == pytest.approx(1.6)
    with pytest.raises(SteadyStateError, match="no steady state"):
        linearize(fold, 0.3)
    summary = Response.of(fold, {"u": (-1.2, 0.6)}).summary()
    assert "is stable there" in summary
    assert "is unstable with u from -1.2 to" in summary
    assert "has no steady state with u from 0.3 to 0.6" in summary


def test_an_integrator_is_linearised_without_a_steady_state():
    tank = first_order(lambda y, u: y + np.sin(u))
    system = linearize(tank, 0.5)
    assert system.A[0, 0] == pytest.approx(1, abs=1e-12)
    assert (system.C @ system.B)[0, 0] == pytest.approx(np.cos(0.5))
    with pytest.raises(SteadyStateError, match="integrates"):
        steady_state(tank, 0.5)


@pytest.mark.parametrize(("drive", "drift"), [(0, 0), (1e-5, 0), (0, 1e-5)])
def test_a_state_that_nothing_drives_is_no_integrator(drive, drift, rng):
    """It is mixed with the plant's own state, as in a fitted hidden-state model."""
    u, measured, *states = map(symbol, ["u", "y", "a", "b"])
    basis = rng.normal(size=(2, 2))
    plant, idle = np.linalg.inv(basis) @ np.array(states, object)
    updates = basis @ np.array([0.9 * plant + np.tanh(u), idle + drive * u + drift], object)
    initial = dict(zip(states, basis @ [0, 3], strict=True))
    updates = dict(zip(states, updates, strict=True))
    model = Equations([u], {"y": plant + idle}, updates, [measured], initial=initial)
    response = Response.of(model, {"u": (0.0, 1.0)})
    assert response.point.behaviour == ("integrating" if drive or drift else "stable")
    if not (drive or drift):
        assert steady_state(model, 0.5) == pytest.approx(3 + 10 * np.tanh(0.5), 1e-10)
        assert response.gains[0, 0] == pytest.approx(10 / np.cosh(0.5) ** 2)
        assert linearize(model, 0.5).A.tolist() == [[pytest.approx(0.9)]]


@pytest.mark.parametrize("pole", [1.0, 1.0001])
def test_one_member_that_slowly_drifts_off_is_outvoted(pole):
    u, measured, slow = map(symbol, ["u", "y", "slow"])
    members = [symbol("y") for _ in range(5)]
    updates = {y: 0.5 * y + (0.98 + 0.01 * k) * u for k, y in enumerate(members)}
    updates[slow] = pole * slow + 1e-8 * u
    middle = ranked_mean([*members[:2], members[2] + slow, *members[3:]], 2, 3)
    model = Equations([u], {"y": middle}, updates, [measured], n_members=5)
    assert steady_state(model, 1.0) == pytest.approx(2.02)


def test_the_commands_show_report_and_export(evoplug, rng, tmp_path):
    y, u = linear_record(rng, delay=3)
    y += 1e-6 * rng.normal(size=len(y))
    u.assign(level=y).to_csv("plant.csv")
    evoplug("fit plant.csv --target level --model line --lags 2 --input-lags 5 --out m.evoplug",
            "--report", "page.html")  # fmt: skip
    response = json.loads(evoplug("show m.evoplug --json --at flow=0.5").out)["response"]
    assert response["steady_state"] == pytest.approx([6.0], 1e-4)
    assert response["gains"] == [[pytest.approx(2.0, 1e-4)]]
    assert response["dead_times"] == [[1.5]]
    assert response["time_constants"][0] == pytest.approx(-0.5 / np.log(abs(POLES[0])), 1e-4)
    shown = evoplug("show m.evoplug --plot response.png").out
    assert (tmp_path / "response.png").read_bytes().startswith(b"\x89PNG")
    for text in (shown, (tmp_path / "page.html").read_text("utf-8")):
        for words in (
            "dead time (s)",
            "time constant (s)",
            "Step response",
            "Bode",
            "Static curve",
        ):
            assert words in text
    assert "no input 'flo'" in evoplug("show m.evoplug --at flo=1", status=1).err

    evoplug("export m.evoplug --to c --name tank --out tank.c")
    assert "void tank_step(" in (tmp_path / "tank.c").read_text("utf-8")
    assert "exists" in evoplug("export m.evoplug --to c --out tank.c", status=1).err
    assert "class Stepper" in evoplug("export m.evoplug --to python").out
