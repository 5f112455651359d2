"""Data that no setting was tuned on."""

import numpy as np
import pandas as pd
from scipy import signal

FORMS = {
    "float32": lambda X: X.astype(np.float32),
    "frame": lambda X: pd.DataFrame(X).add_prefix("x"),
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
}
SIZES = (1, 1000, 100_000, 1_000_000)


def surface(rows: int, columns: int, seed: int = 0):
    """A bumpy function of up to four of the columns, with noise."""
    rng = np.random.default_rng([seed, rows, columns])
    X = rng.uniform(-2, 2, (rows, columns))
    a, b, c, d = (X[:, place % columns] for place in range(4))
    return X, np.sin(1.5 * a) + 0.5 * b * np.tanh(c) + np.exp(-(d**2)) + rng.normal(0, 0.1, rows)


def clusters(rows: int, columns: int, missing: float = 0.0, seed: int = 0):
    """Six slanted clusters. `missing` is the share of values lost, never from the last column."""
    shapes, rng = np.random.default_rng(columns), np.random.default_rng([seed, rows])
    centres = shapes.normal(0, 2.5, (6, columns))
    slants = np.eye(columns) + shapes.normal(0, 0.5 / columns**0.5, (6, columns, columns))
    X, sources = rng.normal(size=(rows, columns)), rng.integers(6, size=rows)
    for source in range(6):
        X[sources == source] = X[sources == source] @ slants[source] + centres[source]
    X[:, :-1][rng.random((rows, columns - 1)) < missing] = np.nan
    return X


def plant(rows: int, seed: int = 0):
    """The output and input of a resonator between two saturations, with a noisy sensor."""
    rng = np.random.default_rng([seed, rows])
    u = signal.lfilter([0.6], [1, -0.6], rng.normal(0, 1.5, rows))
    inner = signal.lfilter([0, 0.3, 0.1], [1, -1.2, 0.55], np.tanh(u))
    return np.arcsinh(2 * inner) + rng.normal(0, 0.02, rows), u


def shape(columns: int, form: str = "") -> str:
    return f"× {columns}" + (f", {form}" if form else "")


def rms(errors) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))
