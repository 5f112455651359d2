"""`Narx` around the default tree learner on three measured plants, beside the tuned linear model.

Each figure is the RMSE of a free run over a test record, averaged over the outputs.
"""

import argparse
import time

import numpy as np

import evoplug as ep
import records
from evoplug_neural_tree import NeuralTreeRegressor
from records import WARM_UP, report

LAGS = {
    "silverbox": (3, [0, 1, 2, 3]),
    "glass_furnace": ("auto", "auto"),
    "f16": ("auto", "auto"),
}


def error(model, u, y):
    try:
        misses = (model.simulate(y[:WARM_UP], u) - y)[WARM_UP:]
    except ep.DivergenceError:
        return np.inf
    return np.sqrt(np.mean(misses**2, axis=0)).mean()


def measure(name, seeds, lags):
    (u, y), tests = records.plant(name)
    models, seconds = [], []
    for seed in range(seeds):
        began = time.process_time()
        models.append(ep.Narx(NeuralTreeRegressor(random_state=seed), *lags).fit(y, u))
        seconds.append(time.process_time() - began)
    began = time.process_time()
    linear = models[0].linear_baseline()
    tuning = time.process_time() - began
    for label, test in tests.items():
        report(f"{name} {label}", [error(model, *test) for model in models], seconds)
        report(f"{name} {label}, linear", [error(linear, *test)], [tuning])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plants", nargs="+", choices=LAGS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--auto", action="store_true", help="choose Silverbox's lags too")
    options = parser.parse_args()
    ep.Narx(NeuralTreeRegressor(), 1, 1).fit(*np.random.default_rng(0).random((2, 20)))  # Compiles.
    for name in options.plants:
        measure(name, options.seeds, ("auto", "auto") if options.auto else LAGS[name])


if __name__ == "__main__":
    main()
