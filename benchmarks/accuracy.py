"""The default tree learner on the published tasks, and on the suite that it was developed on.

`peers.py` runs other libraries on the same published tasks.
"""

import argparse
import os
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

import evoplug as ep
import records
import systems
from evoplug_neural_tree import NeuralTreeRegressor
from records import WARM_UP, report, rms


def timed(model, *data):
    began = time.process_time()
    return model.fit(*data), time.process_time() - began


def learners(seeds):
    return [NeuralTreeRegressor(random_state=seed) for seed in range(seeds)]


def one_step(name, seeds):
    X, y, X_test, y_test = records.one_step(name)
    models, seconds = zip(*(timed(model, X, y) for model in learners(seeds)), strict=True)
    report(f"{name}, NMSE", [1 - model.score(X_test, y_test) for model in models], seconds)
    single = [1 - model.pick().score(X_test, y_test) for model in models]
    report(f"{name}, NMSE of the shown tree", single, seconds)


def free_run(name, seeds):
    u, y, u_test, y_test, u_lags = records.free_run(name)
    fits = [timed(ep.Narx(learner, 3, u_lags), y, u) for learner in learners(seeds)]
    runs = [model.simulate(y_test[:WARM_UP], u_test) for model, _ in fits]
    errors = [rms((run - y_test)[WARM_UP:]) for run in runs]
    report(f"{name}, free-run RMSE", errors, [seconds for _, seconds in fits])


def concrete(_, seeds):
    """Each seed's figure is its mean over the splits."""
    rows = []
    for learner in learners(seeds):
        for X, y, X_test, y_test in records.concrete_splits():
            model, seconds = timed(learner, X, y)
            likelihood = model.log_density(X_test, y_test).mean()
            rows.append((rms(model.predict(X_test) - y_test), likelihood, seconds))
    errors, likelihoods, seconds = np.reshape(rows, (seeds, -1, 3)).mean(axis=1).T
    report("concrete, RMSE", errors, seconds)
    report("concrete, log-likelihood", likelihoods, seconds)


def small_tables(_, seeds):
    """Each of PMLB's tables is split 75/25 once for each seed, and gives its median test R²."""
    medians, lengths = [], []
    for path in sorted(Path(os.environ["EVOPLUG_DATA"], "tables").glob("*.csv")):
        X = pd.read_csv(path)
        y = X.pop("target")
        scores = []
        for seed, learner in enumerate(learners(seeds)):
            X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=seed)
            model = learner.fit(X_train, y_train)
            scores.append([model.score(X_test, y_test), model.pick().score(X_test, y_test)])
            lengths.append(len(model.to_text()))
        medians.append(np.median(scores, axis=0))
        print("{:30}{:8.3f}{:8.3f}".format(path.stem, *medians[-1]), flush=True)
    print("Mean R²: model {:.3f}, shown formula {:.3f}".format(*np.mean(medians, axis=0)))
    print(f"The longest formula has {max(lengths)} characters.")


def posterior(_, seeds):
    """Exact sampling on sunspots."""
    X, y, X_test, y_test = records.one_step("sunspots")
    NeuralTreeRegressor("posterior", max_time=0.1).fit(X, y)  # Compiles.
    for learner in learners(seeds):
        model, seconds = timed(learner.set_params(method="posterior"), X, y)
        report("sunspots, posterior, NMSE", [1 - model.score(X_test, y_test)], [seconds])
        for name, row in model.diagnostics_["statistics"].items():
            print(f"  {name:16}R-hat {row['r_hat']:.3f}, ESS {row['ess']:.0f}")


def large(*_):
    """Friedman's first function with 15 irrelevant inputs, on 100,000 rows."""
    X, y, X_test, y_test = systems.friedman(rows=100_000, columns=20, noise=0.2)
    model, seconds = timed(learners(1)[0], X, y)
    noise = y.std() * 0.2 / np.hypot(1, 0.2)
    report(
        "100,000 x 20, RMSE over noise", [rms(model.predict(X_test) - y_test) / noise], [seconds]
    )
    print(f"Peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


def suite(_, seeds):
    print(f"{'':18}{'error/linear':>13}{'worst/median':>13}{'90% covers':>11}")
    for name, task in (systems.tables() | systems.records()).items():
        models = [LinearRegression(), *learners(seeds)]
        errors, coverages = np.transpose([_error_and_coverage(model, task) for model in models])
        middle = np.median(errors[1:])
        figures = middle / errors[0], errors[1:].max() / middle, np.median(coverages[1:])
        print("{:18}{:13.2f}{:13.2f}{:11.1%}".format(name, *figures), flush=True)


def _error_and_coverage(model, task):
    inputs, outputs, test_inputs, truth = task
    if isinstance(task, systems.Record):
        model, start = ep.Narx(model).fit(outputs, inputs), (truth[:3], test_inputs)
        predict, interval = model.simulate, model.simulate_interval
    else:
        start, predict = (test_inputs,), model.fit(inputs, outputs).predict
        interval = getattr(model, "predict_interval", lambda X: np.zeros((len(X), 2)))
    low, high = interval(*start).T
    return rms(predict(*start) - truth), np.mean((low <= truth) & (truth <= high))


TASKS = {
    "laser": one_step,
    "sunspots": one_step,
    "tanks": free_run,
    "silverbox": free_run,
    "concrete": concrete,
    "tables": small_tables,
    "posterior": posterior,
    "large": large,
    "suite": suite,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", choices=TASKS)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    ep.Narx(NeuralTreeRegressor(), 1, 1).fit(*np.random.default_rng(0).random((2, 20)))  # Compiles.
    for name in options.tasks:
        TASKS[name](name, options.seeds)


if __name__ == "__main__":
    main()
