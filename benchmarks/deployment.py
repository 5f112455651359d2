"""The time of a step and of an export, and how often alarms are raised.

    python benchmarks/deployment.py steps|export|alarms [--keep FOLDER]

`export` needs EVOPLUG_DATA. With `--keep`, fitted models are saved there and used again.
"""

import argparse
import copy
import time
import warnings
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import evoplug as ep
import records
from evoplug.identification import Identifier
from evoplug.testing import check_equations
from evoplug_mixture import MixtureDensity, MixtureRegressor
from evoplug_neural_tree import NeuralTreeRegressor
from evoplug_state_space import StateSpace

RATES = (1e-2, 1e-3, 1e-4)
DYNAMIC = {
    "Narx of trees": lambda seed: ep.Narx(NeuralTreeRegressor(random_state=seed), 2, 3).fit,
    "StateSpace": lambda seed: StateSpace(random_state=seed).fit,
    "identify": lambda seed: Identifier(random_state=seed).fit,
}


def seconds(work, repeats=1):
    began = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - began) / repeats


def kept(folder, name, fit, *data):
    path = folder and folder / f"{name.replace(' ', '_')}.evoplug"
    if path and path.exists():
        return ep.load(path)
    model = fit(*data)
    if path:
        ep.save(model, path)
    return model


def plant(rng, rows, noise="sensor", gain=1.0):
    """A second-order plant behind a saturating actuator."""
    u = rng.uniform(-1, 1, rows).repeat(rng.integers(1, 12, rows))[:rows]
    y = lfilter([0, 0.05, 0.04], [1, -1.5, 0.59], gain * np.tanh(1.5 * u))
    if noise == "lasting":
        return y + lfilter([0.01], [1, -0.95], rng.normal(size=rows)), u
    return y + (
        0.03 * rng.normal(size=rows) if noise == "sensor" else 0.02 * rng.standard_t(4, rows)
    ), u


def steps(options):
    y, u = plant(np.random.default_rng(0), 2000)
    print(f"{'microseconds':16}{'forecast':>10}{'step':>8}{'corrected':>11}{'to build':>10}")
    for name in options.models:
        model = kept(options.keep, f"{name} sensor 0", DYNAMIC[name](0), y, u)
        rows = model.history_
        model.stepper(y[:rows], u[:rows]).step(u[rows])  # Loads the kernel.
        model.forecast(y[:rows], 1, u[: rows + 1])
        time_steps(name, model, y[:rows], u[: rows + 1])


def time_steps(name, model, y, u):
    stepper = model.stepper(y, u[:-1])
    stepper.step(u[-1], y[-1])
    figures = (
        seconds(lambda: model.forecast(y, 1, u), 50),
        seconds(lambda: stepper.step(u[-1]), 5000),
        seconds(lambda: stepper.step(u[-1], y[-1]), 5000),
        seconds(lambda: copy.copy(model).stepper(y, u[:-1])),
    )
    print("{:16}{:10.0f}{:8.1f}{:11.1f}{:10.0f}".format(name, *(1e6 * own for own in figures)))


def export(options):
    (u, y), _ = records.plant("glass_furnace")
    power = records.table("power_plant")
    X, strength, *_ = next(records.concrete_splits())
    trees = NeuralTreeRegressor(random_state=0)
    cases = {
        "glass furnace Narx": (ep.Narx(trees, "auto", "auto").fit, y, u),
        "glass furnace StateSpace": (StateSpace(random_state=0).fit, y, u),
        "concrete trees": (trees.fit, X, strength),
        "power plant mixture": (MixtureRegressor(random_state=0).fit, power[:, :-1], power[:, -1]),
    }
    for name, (fit, *data) in cases.items():
        model = kept(options.keep, name, fit, *data)
        time_export(name, model)
        check_equations(model, *(own[:200] for own in data[: 2 if data[0] is y else 1]))


def time_export(name, model):
    for language in ("c", "python"):
        began = time.process_time()
        source = copy.copy(model).export(language)  # A copy has no equations at hand.
        spent = time.process_time() - began
        print(f"{name:26}{language:8}{spent:6.2f} s{source.count(chr(10)):8,} lines", flush=True)


def show_rates(name, alarms, more=""):
    ratios = "".join(f"{np.mean(alarms(rate)) / rate:9.2f}" for rate in RATES)
    print(f"{name:32}{ratios}{more}", flush=True)


def alarms(options):
    rates = "".join(f"{rate:9g}" for rate in RATES)
    print(f"{'alarms / stated rate':32}{rates}   rows flagged at gain 1.3, 0.7")
    for seed in range(options.seeds):
        for noise in ("sensor", "heavy", "lasting"):
            for name in options.models:
                watch_plant(options, name, noise, seed)
        watch_table(options, seed)


def watch_plant(options, name, noise, seed):
    rng = np.random.default_rng(seed)
    model = kept(
        options.keep, f"{name} {noise} {seed}", DYNAMIC[name](seed), *plant(rng, 2000, noise)
    )
    healthy = plant(rng, 200_000, noise)
    faults = [model.alarms(*plant(rng, 1000, noise, gain), rate=1e-3).mean() for gain in (1.3, 0.7)]
    caught = "   {:.0%}, {:.0%}".format(*faults)
    show_rates(f"{name}, {noise} noise", lambda rate: model.alarms(*healthy, rate=rate), caught)


def watch_table(options, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (101_000, 3))
    y = np.sin(3 * X[:, 0]) * np.tanh(4 * X[:, 1]) + np.abs(X[:, 2]) + 0.1 * rng.normal(size=len(X))
    for kind in (NeuralTreeRegressor, MixtureRegressor):
        fit = kind(random_state=seed).fit
        model = kept(options.keep, f"{kind.__name__} {seed}", fit, X[:1000], y[:1000])
        show_rates(kind.__name__, lambda rate, own=model: own.alarms(X[1000:], y[1000:], rate))
    rows = rng.normal(size=(101_000, 3)) + rng.choice([0, 4], (101_000, 2)) @ rng.normal(
        size=(2, 3)
    )
    density = kept(
        options.keep, f"density {seed}", MixtureDensity(random_state=seed).fit, rows[:1000]
    )
    show_rates("MixtureDensity", lambda rate: density.alarms(rows[1000:], rate))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["steps", "export", "alarms"])
    parser.add_argument("--keep", type=Path, help="a folder for the fitted models")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--models", nargs="*", choices=DYNAMIC, default=list(DYNAMIC))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    {"steps": steps, "export": export, "alarms": alarms}[options.part](options)


if __name__ == "__main__":
    main()
