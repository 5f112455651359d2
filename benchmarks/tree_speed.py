"""The default tree learner beside an earlier checkout: compiling, fitting, and growth with rows.

    python benchmarks/tree_speed.py CHECKOUT [compile] [table] [narx] [power] [growth]

Each figure comes from a process of its own, in CPU seconds with one thread. Only "compile" starts
with an empty compile cache. Errors are root mean squares on rows that the fit did not see.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout, suppress
from pathlib import Path

import numpy as np
from numba.core import event
from sklearn.ensemble import HistGradientBoostingRegressor

import evoplug as ep
import records
import systems
from evoplug.cli import main as command_line
from evoplug_neural_tree import NeuralTreeRegressor
from features.inputs import plant, surface

HERE = Path(__file__).resolve().parents[1]
TABLES = {
    "surface": lambda rows: (*surface(rows, 10), *surface(5000, 10, seed=1)),
    "friedman": lambda rows: systems.friedman(rows, 10, noise=0.2),
}


class CompileClock(event.Listener):
    """Adds up the time of outermost compilations."""

    depth = 0
    seconds = 0.0

    def on_start(self, _):
        self.seconds -= time.process_time() * (self.depth == 0)
        self.depth += 1

    def on_end(self, _):
        self.depth -= 1
        self.seconds += time.process_time() * (self.depth == 0)


def first_command():
    laser = HERE / "evoplug" / "data" / "laser.csv"
    sys.argv = ["evoplug", "fit", str(laser), "--target", "intensity", "--lags", "3"]
    clock = CompileClock()
    with (
        event.install_listener("numba:compile", clock),
        redirect_stdout(sys.stderr),
        suppress(SystemExit),
    ):
        command_line()
    return {"seconds": clock.seconds, "whole command": time.process_time()}


def timed_fit(model, *data):
    """Compiling is left out."""
    clock = CompileClock()
    began = time.process_time()
    with event.install_listener("numba:compile", clock):
        model.fit(*data)
    return time.process_time() - began - clock.seconds


def fit_table(X, y, X_test, y_test, seed):
    NeuralTreeRegressor(max_evaluations=3000).fit(X[:50], y[:50])  # Loads the kernels.
    model = NeuralTreeRegressor(random_state=seed)
    seconds = timed_fit(model, X, y)
    return {"seconds": seconds, "error": records.rms(model.predict(X_test) - y_test)}


def table(name, seed):
    return fit_table(*TABLES[name](1000), seed)


def growth(rows):
    figures = fit_table(*TABLES["surface"](rows), seed=0)
    return figures | {"MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def power(seed):
    rows = records.table("power_plant")
    order = np.random.RandomState(1).permutation(len(rows))
    train, test = np.split(rows[order], [round(0.9 * len(rows))])
    X, y, X_test, y_test = train[:, :-1], train[:, -1], test[:, :-1], test[:, -1]
    boosting = HistGradientBoostingRegressor(random_state=seed).fit(X, y)
    peer = {"boosting's": records.rms(boosting.predict(X_test) - y_test)}
    return fit_table(X, y, X_test, y_test, seed) | peer


def narx(seed):
    y, u = plant(10_000)
    y_test, u_test = plant(5000, seed=1)
    ep.Narx(NeuralTreeRegressor(max_evaluations=2000), 3, 3).fit(y[:100], u[:100])
    model = ep.Narx(NeuralTreeRegressor(random_state=seed), 3, 3)
    seconds = timed_fit(model, y, u)
    misses = model.simulate(y_test[: records.WARM_UP], u_test) - y_test
    return {"seconds": seconds, "error": records.rms(misses[records.WARM_UP :])}


JOBS = {job.__name__: job for job in (first_command, table, growth, power, narx)}


def measured(checkout, *call):
    paths = os.pathsep.join([str(checkout), str(checkout / "plugins")])
    environment = os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        if call[0] == "first_command":
            environment["NUMBA_CACHE_DIR"] = folder
            environment.pop("NUMBA_CACHE_LOCATOR_CLASSES", None)
        command = [sys.executable, Path(__file__).resolve(), "--job", json.dumps(call)]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def compare(label, before, after):
    cells = [
        f"{key} {before[key]:.4g} -> {after[key]:.4g} ({after[key] / before[key]:.3f}x)"
        for key in before
    ]
    print(f"{label}:", ", ".join(cells), flush=True)


def main():
    if sys.argv[1:2] == ["--job"]:
        name, *arguments = json.loads(sys.argv[2])
        print(json.dumps(JOBS[name](*arguments)))
        return
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("rows", nargs="*", default=["compile", "table", "narx", "power", "growth"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    seeds = range(options.seeds)
    calls = {
        "compile": [("first_command",)],
        "table": [("table", name, seed) for name in TABLES for seed in seeds],
        "narx": [("narx", seed) for seed in seeds],
        "power": [("power", seed) for seed in seeds],
    }
    for row in options.rows:
        if row == "growth":
            figures = [measured(HERE, "growth", rows) for rows in (1000, 10_000, 100_000)]
            compare("1,000 -> 10,000 rows", *figures[:2])
            compare("10,000 -> 100,000 rows", *figures[1:])
            continue
        for call in calls[row]:
            figures = [measured(place, *call) for place in (options.checkout.resolve(), HERE)]
            compare(" ".join(map(str, call)), *figures)


if __name__ == "__main__":
    main()
