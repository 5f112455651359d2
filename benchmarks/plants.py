"""Seeded simulated plants with hidden state, on which `StateSpace`'s settings were chosen."""

from typing import NamedTuple

import numpy as np
from scipy import signal


class Record(NamedTuple):
    y: np.ndarray
    u: np.ndarray
    y_test: np.ndarray
    u_test: np.ndarray


def _steps(rng, rows, hold):
    """Random levels, each held for about `hold` rows."""
    return rng.uniform(-1, 1, rows + 1)[(rng.random(rows) < 1 / hold).cumsum()]


def _smooth(rng, rows, cutoff):
    noise = signal.lfilter(*signal.butter(3, cutoff), rng.normal(size=rows))
    return noise / noise.std()


def linear(rng, rows):
    """Its poles are 0.9 and 0.6 +- 0.5i."""
    u = rng.normal(size=rows)
    return signal.lfilter([0, 1, 0.5, -0.2], np.poly([0.9, 0.6 + 0.5j, 0.6 - 0.5j]).real, u), u


def hammerstein(rng, rows):
    """A valve that saturates, and a dead time of 12 rows."""
    u = _steps(rng, rows, 6)
    return signal.lfilter([0] * 12 + [0.1, 0.05], [1, -1.5, 0.6], np.clip(u, -0.3, 0.6)), u


def wiener(rng, rows):
    u = _steps(rng, rows, 4)
    return np.tanh(2 * signal.lfilter([0, 0.3, 0.1], [1, -1.3, 0.6], u) + 0.3), u


def rectifier(rng, rows):
    """A sensor that loses the sign."""
    u = np.sign(_steps(rng, rows, 6))
    return np.abs(signal.lfilter([0, 0.05], np.convolve([1, -0.8], [1, -1.5, 0.8]), u)), u


def wiener_hammerstein(rng, rows):
    u = _smooth(rng, rows, 0.4)
    inner = signal.lfilter(*signal.butter(2, 0.2), u)
    return signal.lfilter(*signal.cheby1(2, 1, 0.25), inner - np.logaddexp(0, 4 * inner) / 5), u


def tanks(rng, rows):
    """Two in a row, which drain by the root of their level and overflow. The pump wanders."""
    u = (1 + 0.4 * _smooth(rng, rows, 0.02)).clip(0)
    flow = u * (1 + 0.03 * _smooth(rng, rows, 0.01))
    upper = lower = 1.0
    y = np.empty(rows)
    for now in range(rows):
        y[now] = lower
        lower = np.clip(lower + 0.04 * (upper**0.5 - lower**0.5), 0, 1.6)
        upper = np.clip(upper + 0.05 * (flow[now] - upper**0.5), 0, 2.0)
    return y, u


def servo(rng, rows):
    """A mass with friction, whose position is measured."""
    u = _steps(rng, rows, 25)
    speed = np.zeros(rows)
    for now in range(rows - 1):
        friction = 0.3 * np.tanh(speed[now] / 0.03) + 0.6 * speed[now]
        speed[now + 1] = speed[now] + 0.08 * (u[now] - friction)
    return speed.cumsum(), u


def duffing(rng, rows):
    u = _smooth(rng, rows, 0.3)
    y = np.zeros(rows)
    for now in range(2, rows):
        y[now] = 1.6 * y[now - 1] - 0.85 * y[now - 2] - 0.1 * y[now - 1] ** 3 + 0.15 * u[now - 1]
    return y, u


def furnace(rng, rows):
    """Linear, with three inputs, four outputs and a disturbance that nobody measures."""
    fixed = np.random.default_rng(0)
    u = np.column_stack([_steps(rng, rows, 3) for _ in range(3)])
    drives = u @ fixed.normal(size=(3, 5)) + 0.3 * rng.normal(size=(rows, 5))
    poles = [0.97, 0.9, 0.8, 0.6, 0.3]
    modes = [
        signal.lfilter([0, (1 - p) ** 0.5], [1, -p], d)
        for p, d in zip(poles, drives.T, strict=True)
    ]
    return np.column_stack(modes) @ fixed.normal(size=(5, 4)), u


def overflow(rng, rows):
    """Three tanks. The first spills into the last, whose sensor has an upper limit."""
    u = (1 + 0.35 * _smooth(rng, rows, 0.025)).clip(0.1)
    flow = (1.2 * u - 0.2) * (1 + 0.02 * _smooth(rng, rows, 0.02))
    first = second = last = 1.0
    y = np.empty(rows)
    for now in range(rows):
        y[now] = min(last, 1.5)
        spilt = max(first - 1.45, 0)
        last = np.clip(last + 0.05 * (second**0.5 - last**0.5) + 0.5 * spilt, 0, 1.65)
        second = max(second + 0.5 * (first**0.5 - second**0.5), 0)
        first = max(first - spilt + 0.05 * (flow[now] - first**0.5), 0)
    return y, u


def reactor(rng, rows):
    """The concentration in a cooled tank, whose reaction speeds up with its own heat."""
    u = _steps(rng, rows, 30)
    feed = 1 + 0.01 * _smooth(rng, rows, 0.05)
    left, heat = 0.5, 0.0
    y = np.empty(rows)
    for now in range(rows):
        y[now] = left
        rate = left * np.exp(heat / (1 + heat / 8))
        left += 0.04 * (feed[now] - left - rate)
        heat += 0.04 * (3 * (rate - 0.5) - 2 * heat + 2 * u[now])
    return y, u


def exchanger(rng, rows):
    """Two inputs, of which the flow changes the time constant. The sensor is 5 rows late."""
    u = np.column_stack([1 + 0.6 * _steps(rng, rows, 20), _steps(rng, rows, 35)])
    room = 0.06 * _smooth(rng, rows, 0.03)
    wall = 0.0
    y = np.zeros(rows + 6)
    for now, (flow, steam) in enumerate(u):
        y[now + 6] = y[now + 5] + 0.1 * (flow**0.5 * (wall - y[now + 5]) - flow * y[now + 5])
        wall += 0.05 * (2 + steam + room[now] - wall - flow**0.5 * (wall - y[now + 5]))
    return y[:rows], u


def drifting(rng, rows):
    """Linear, under a disturbance that rises and falls only a few times in 1,000 rows."""
    u = _steps(rng, rows, 15)
    wander = signal.lfilter([0.02], [1, -0.995], rng.normal(size=rows + 1000))[1000:]
    return signal.lfilter([0, 0.06, 0.04], [1, -1.4, 0.5], u) + wander, u


def closed_loop(rng, rows):
    """A controller moves a saturating valve against a coloured disturbance."""
    wanted = _steps(rng, rows, 40)
    upset = signal.lfilter([0.02], [1, -0.9], rng.normal(size=rows))
    y, u = np.zeros((2, rows))
    level = pipe = total = 0.0
    for now in range(rows):
        y[now] = level + upset[now]
        total += 0.1 * (wanted[now] - y[now])
        u[now] = 1.5 * (wanted[now] - y[now]) + total
        level += 0.1 * (1.5 * pipe - level)
        pipe += 0.4 * (np.tanh(u[now]) - pipe)
    return y, u


def two_rates(rng, rows):
    """The second output is a laboratory's, and is measured in every fifth row."""
    y, u = wiener(rng, rows)
    slow = signal.lfilter([0, 0.1], [1, -0.9], y**2)
    return np.column_stack([y, np.where(np.arange(rows) % 5, np.nan, slow)]), u


def airframe(rng, rows, level=1.0):
    """Five lightly damped modes, sampled ten times too often, and a joint that slips."""
    u = level * signal.sosfilt(signal.butter(8, 0.08, output="sos"), rng.normal(size=rows)) * 3.5
    rates = np.array([0.05, 0.075, 0.11, 0.135, 0.18])
    shaker, joint, sensor = np.array([[1, 0.7, -0.8, 0.9, 0.5], [0.2, -0.3, 1, 0.5, -0.2], [1] * 5])
    places, speeds = np.zeros((2, 5))
    y = np.empty(rows)
    for now in range(rows):
        slip = joint @ places
        force = 0.2 * (slip - 3 * np.tanh(slip / 3)) - 0.1 * np.tanh(joint @ speeds / 3)
        pushes = shaker * u[now] + joint * force - places - 0.03 * speeds
        y[now] = sensor @ pushes
        speeds += rates * pushes
        places += rates * speeds
    return y, u


def stage(rng, rows, level=1.0):
    """A carriage with friction, which a controller moves to and fro. A higher level adds jolts."""
    speeds = np.tile(
        np.repeat([0.3, 0, 0.7, 0, 1, 0, -0.3, 0, -0.7, 0, -1, 0], 250), rows // 3000 + 1
    )
    wanted = signal.lfilter(np.ones(60) / 60, 1, speeds).cumsum()
    jolts = 3 * (level - 1) * np.sign(_steps(rng, rows, 200))
    ripple = 0.01 * _smooth(rng, rows, 0.01)
    y, u = np.zeros((2, rows))
    place = speed = 0.0
    for now in range(rows):
        y[now] = place
        u[now] = 2 * (wanted[now] - place) - 12 * speed + jolts[now] + rng.normal(0, 0.01)
        friction = 0.4 * np.tanh(speed / 0.02) * (1 + 0.2 * np.exp(-3 * abs(speed))) + 0.5 * speed
        speed += 0.02 * (u[now] - friction + 0.05 + ripple[now] + 0.005 * np.sin(place / 9))
        place += speed
    return y, u


# Each plant's sensor noise, as a share of its output's spread.
NOISE = {
    linear: 0.1,
    hammerstein: 0.05,
    wiener: 0.05,
    rectifier: 0.05,
    wiener_hammerstein: 0.02,
    tanks: 0.02,
    servo: 0.002,
    duffing: 0.05,
    furnace: 0.1,
    overflow: 0.01,
    reactor: 0.03,
    exchanger: 0.05,
    drifting: 0.05,
    closed_loop: 0.03,
    two_rates: 0.05,
}
NOISE_IF_LONG = {airframe: 0.01, stage: 1e-4}


def record(plant, seed=0, rows=1000, test_rows=1000):
    rng = np.random.default_rng(seed)
    y, u = plant(rng, rows)
    y_test, u_test = plant(rng, test_rows)
    noise = NOISE[plant] * np.nanstd(y, axis=0)
    return Record(rng.normal(y, noise), u, rng.normal(y_test, noise), u_test)


def long_record(plant, seed=0, rows=16_000):
    """Its test goes beyond what training showed."""
    rng = np.random.default_rng(seed)
    y, u = plant(rng, rows)
    y_test, u_test = plant(rng, rows, level=1.3)
    noise = NOISE_IF_LONG[plant] * y.std()
    return Record(rng.normal(y, noise), u, rng.normal(y_test, noise), u_test)
