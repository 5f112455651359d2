"""`Narx` around the default tree learner on three measured plants, beside the tuned linear model.

Each figure is the RMSE of a free run over a test record, averaged over the outputs.
"""

import argparse
import time

import numpy as np

import evoplug as ep
from evoplug_neural_tree import NeuralTreeRegressor
from identification import errors_of
from plant_records import task
from records import report

LAGS = {
    "silverbox": (3, [0, 1, 2, 3]),
    "glass_furnace": ("auto", "auto"),
    "f16": ("auto", "auto"),
}


def measure(name, seeds, lags):
    own = task(name)
    models, seconds = [], []
    for seed in range(seeds):
        began = time.process_time()
        model = ep.Narx(NeuralTreeRegressor(random_state=seed), *lags)
        models.append(model.fit(*own.signals(own.train)))
        seconds.append(time.process_time() - began)
    began = time.process_time()
    linear = errors_of(models[0].linear_baseline(), own)
    tuning = time.process_time() - began
    for test, errors in enumerate(np.transpose([errors_of(model, own) for model in models])):
        report(f"{name}, test {test + 1}", errors, seconds)
        report(f"{name}, test {test + 1}, linear", [linear[test]], [tuning])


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
