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
}


def record(plant, seed=0, rows=1000, test_rows=1000):
    rng = np.random.default_rng(seed)
    y, u = plant(rng, rows)
    y_test, u_test = plant(rng, test_rows)
    noise = NOISE[plant] * y.std(axis=0)
    return Record(rng.normal(y, noise), u, rng.normal(y_test, noise), u_test)
