"""The published tasks, read without evoplug so that the peers' environment can use them too."""

import os
from pathlib import Path

import numpy as np

SHIPPED = Path(__file__).parents[1] / "evoplug" / "data"
WARM_UP = 50  # Samples that set the state of a free run, and are not scored.


def table(name):
    folder = SHIPPED if name in ("laser", "sunspots") else os.environ.get("EVOPLUG_DATA")
    if folder is None:
        raise SystemExit(f"Set EVOPLUG_DATA to a folder that holds {name}.csv.")
    return np.loadtxt(Path(folder) / f"{name}.csv", delimiter=",", skiprows=1, ndmin=2)


def one_step(name):
    """Zhang and Cho's split, as X, y, X_test, y_test."""
    length, lags, split = {"laser": (1000, 3, 500), "sunspots": (300, 4, 221)}[name]
    series = table(name)[:length, -1]
    X, y = np.lib.stride_tricks.sliding_window_view(series[:-1], lags)[:, ::-1], series[lags:]
    return X[: split - lags], y[: split - lags], X[split - lags :], y[split - lags :]


def free_run(name):
    """The official split, as u, y, u_test, y_test, and the input's lags. Silverbox is in mV."""
    if name == "tanks":
        return *table("cascaded_tanks_train").T, *table("cascaded_tanks_test").T, [1, 2, 3]
    record = 1000 * table("silverbox")
    return *record[40650:105712].T, *record[105712:127400].T, [0, 1, 2, 3]


def concrete_splits():
    """The 20 splits on which results are published."""
    rows, generator = table("concrete"), np.random.RandomState(1)
    for _ in range(20):
        train, test = np.split(rows[generator.permutation(len(rows))], [round(0.9 * len(rows))])
        yield train[:, :-1], train[:, -1], test[:, :-1], test[:, -1]


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def report(label, scores, seconds):
    """The median and range of a score, and the median time of a fit."""
    low, middle, high = np.percentile(scores, [0, 50, 100])
    print(
        f"{label:34}{middle:8.4g} ({low:.4g} to {high:.4g}){np.median(seconds):8.2f} s", flush=True
    )
