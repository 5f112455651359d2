"""Seeded simulated systems and tables, on which the default learner's settings were chosen."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from evoplug import datasets


class Table(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


class Record(NamedTuple):
    u: np.ndarray
    y: np.ndarray
    u_test: np.ndarray
    y_test: np.ndarray


def _table(function, rows, columns, noise, draw="uniform"):
    """`noise` is the noise's share of the signal's standard deviation."""
    rng = np.random.default_rng(1)
    X = getattr(rng, draw)(size=(rows + 2000, columns))
    y = function(*X.T)
    y = y + noise * y.std() * rng.standard_normal(len(y))
    return Table(X[:rows], y[:rows], X[rows:], y[rows:])


def _friedman1(a, b, c, d, e, *irrelevant):
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def friedman(rows, columns, noise):
    return _table(_friedman1, rows, columns, noise)


def _friedman3(a, b, c, d):
    rate = 40 * np.pi + 520 * np.pi * b
    return np.arctan((rate * c - 1 / (rate * (1 + 10 * d))) / (100 * a))


def _linear(*columns):
    return sum(column / (1 + place) for place, column in enumerate(columns))


def _skewed(a, b, c, d, *irrelevant):
    return np.log(a) + np.sqrt(b * c) / (1 + d)


def _kinked(a, b, c, d, *irrelevant):
    return np.abs(a) + np.maximum(b + c, 0.5) + (d > 0.3)


def _with_wild_targets(table):
    y = table.y.copy()
    y[::50] += 8 * y.std() * np.random.default_rng(2).standard_normal(len(y[::50]))
    return table._replace(y=y)


def _lagged(series, lags, rows):
    X = np.lib.stride_tricks.sliding_window_view(series[:-1], lags)[:, ::-1]
    return Table(X[:rows], series[lags : lags + rows], X[rows:], series[lags + rows :])


def _henon(noise):
    x = [0.1, 0.1]
    for _ in range(1400):
        x.append(1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2])
    return np.array(x[100:]) + noise * 0.72 * np.random.default_rng(1).standard_normal(1302)


def tables():
    """One-step tasks by name. The laser's come from beyond its first thousand points."""
    laser = {
        f"laser {start}": _lagged(datasets.laser()[start : start + 1500], 3, 497)
        for start in (1000, 2500, 4000, 5500, 7000, 8500)
    }
    return laser | {
        "henon": _lagged(_henon(0.05), 4, 300),
        "friedman1 quiet": friedman(500, 10, 0.05),
        "friedman1 noisy": friedman(200, 15, 0.4),
        "friedman1 wild": _with_wild_targets(friedman(400, 6, 0.2)),
        "friedman3": _table(_friedman3, 400, 4, 0.2),
        "linear": _table(_linear, 120, 12, 0.7, "normal"),
        "skewed": _table(_skewed, 400, 6, 0.2, "lognormal"),
        "kinked": _table(_kinked, 600, 8, 0.2, "normal"),
    }


def _narendra(u):
    y = np.zeros(len(u))
    for t in range(3, len(u)):
        a, b, c = y[t - 1], y[t - 2], y[t - 3]
        y[t] = (a * b * c * u[t - 2] * (c - 1) + u[t - 1]) / (1 + b**2 + c**2)
    return y


def _duffing(u):
    y, place, speed = np.zeros(len(u)), 0.0, 0.0
    for t in range(len(u)):
        y[t] = place
        for _ in range(20):
            speed += 0.025 * (u[t] - 0.3 * speed - place - 0.5 * place**3)
            place += 0.025 * speed
    return y


def _hammerstein(u):
    return lfilter([0, 0.3, 0.2], [1, -1.5, 0.7], np.sign(u) * np.maximum(np.abs(u) - 0.3, 0))


def _wiener(u):
    return np.tanh(lfilter([0, 0.25, 0.1], [1, -1.4, 0.6], u) + 0.3)


def _reservoir(u):
    y, upper, lower = np.zeros(len(u)), 1.0, 1.0
    for t in range(len(u)):
        y[t] = lower
        lower = min(max(lower + 0.1 * (np.sqrt(upper) - np.sqrt(lower)), 0), 1.7)
        upper = max(upper + 0.1 * (1 + 0.9 * u[t] - np.sqrt(upper)), 0)
    return y


def _record(plant, rows, noise, hold, in_loop=None):
    """The input keeps each random level for `hold` steps. `in_loop` filters the noise."""
    rng = np.random.default_rng(1)
    u = rng.uniform(-1, 1, rows + 2000).repeat(hold)[: rows + 2000]
    y, disturbance = plant(u), lfilter([1], in_loop or [1], rng.standard_normal(len(u)))
    y = y + noise * y.std() * disturbance / disturbance.std()
    return Record(u[:rows], y[:rows], u[rows:], y[rows:])


def records():
    """Input-output records by name, to be simulated in free run."""

    def linear(u):
        return lfilter([0, 1, 0.5], [1, -1.5, 0.7], u)

    return {
        "narendra": _record(_narendra, 800, 0.05, 2),
        "duffing quiet": _record(_duffing, 1000, 0.01, 4),
        "duffing noisy": _record(_duffing, 600, 0.2, 4),
        "hammerstein": _record(_hammerstein, 600, 0.1, 2),
        "wiener": _record(_wiener, 800, 0.05, 3),
        "reservoir": _record(_reservoir, 1000, 0.03, 25),
        "linear plant": _record(linear, 300, 0.3, 1, in_loop=[1, -1.5, 0.7]),
    }


def level(pole=1.0, inertia=0.0, seed=0):
    """A level that its inflow and random leaks move. The inflow is higher in the test."""
    rng = np.random.default_rng(seed)
    u = rng.uniform(-1, 1, 400).repeat(5) + 0.3 * (np.arange(2000) >= 500)
    flow = 0.1 * lfilter([1 - inertia], [1, -inertia], u) + 0.02 * rng.standard_normal(2000)
    y = lfilter([0, 1], [1, -pole], flow) + 0.05 * rng.standard_normal(2000)
    return Record(u[:500], y[:500], u[500:], y[500:])


def pendulum(seed=0):
    """An upright pendulum that a controller holds. In the test it falls from a small angle."""
    rng = np.random.default_rng(seed)

    def swing(angle, goals):
        speed, last, rows = 0.0, angle, []
        for goal in goals:
            y = angle + 0.003 * rng.standard_normal() if goal is not None else angle
            u = 0.0 if goal is None else 25 * (goal - y) - 120 * (y - last) + rng.standard_normal()
            speed += 0.05 * (9 * np.sin(angle) - 0.2 * speed + u)
            angle, last = angle + 0.05 * speed, y
            rows.append((u, y))
        return np.transpose(rows)

    return Record(*swing(0.0, rng.uniform(-0.5, 0.5, 25).repeat(40)), *swing(0.01, [None] * 30))
