"""`ep.identify` on published records or simulated plants: the test error in free run.

    EVOPLUG_DATA=folder python benchmarks/identification.py [NAME ... | simulated] [--seeds 3]

Each fit has a process of its own, and is added to the results file. Fits that the file holds are
not repeated, so delete it to measure anew. Times are of the processor, and leave out compiling.
"""

import argparse
import json
import multiprocessing
import resource
import time
from pathlib import Path

import numpy as np

import evoplug as ep
import plants
from plant_records import PUBLISHED, SIMULATED, task


def errors_of(model, own):
    try:
        return own.errors(model.simulate)
    except ep.DivergenceError:
        return [np.inf] * len(own.tests)
    except ValueError as error:  # A linear model may need more rows than the task gives it.
        print(error)
        return [np.nan] * len(own.tests)


def coverage(model, y, u, warm_up):
    ends = model.simulate_interval(y[:warm_up], u)[warm_up:]
    y = y[warm_up:]
    return ((ends[..., 0] <= y) & (y <= ends[..., 1]))[~np.isnan(y)].mean()


def measure(name, seed, kinds):
    ep.identify(*plants.record(plants.wiener, rows=60)[:2], kinds=kinds, random_state=0)
    own = task(name, seed)
    began = time.process_time()
    model = ep.identify(*own.signals(own.train), kinds=kinds, random_state=seed)
    return {
        "seconds": time.process_time() - began,
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "errors": errors_of(model, own),
        "linear": errors_of(model.linear_baseline(), own),
        "coverage": [coverage(model, *own.signals(test), own.warm_up) for test in own.tests],
        "held_back": model.candidates_["error"].dropna().to_dict(),
        "weights": model.weights_,
    }


def row(name, results):
    """Errors are medians, coverage is pooled, and time and memory are the greatest."""

    def cell(key, combine, form):
        values = combine([result[key] for result in results], axis=0)
        return "; ".join(format(value, form) for value in np.atleast_1d(values))

    cells = [
        name,
        cell("errors", np.median, ".3g"),
        f"{cell('errors', np.min, '.3g')} to {cell('errors', np.max, '.3g')}",
        cell("linear", np.median, ".3g"),
        cell("coverage", np.mean, ".0%"),
        cell("seconds", np.max, ".0f"),
        cell("megabytes", np.max, ".0f"),
    ]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PUBLISHED))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--kinds", type=lambda text: text.split(","))
    parser.add_argument("--results", type=Path, default=Path("build/identification.jsonl"))
    options = parser.parse_args()
    names = list(SIMULATED) if options.names == ["simulated"] else options.names
    if unknown := set(names) - {*PUBLISHED, *SIMULATED}:
        parser.error(f"{unknown} is not among {[*PUBLISHED, *SIMULATED]}")
    options.results.parent.mkdir(parents=True, exist_ok=True)
    options.results.touch()
    done = list(map(json.loads, options.results.read_text().splitlines()))
    results = {name: [] for name in names}
    for seed in range(options.seeds):
        for name in names:
            fit = [name, seed, options.kinds]
            if (result := next((own for own in done if own["fit"] == fit), None)) is None:
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    result = {"fit": fit} | pool.apply(measure, fit)
                with options.results.open("a") as file:
                    print(json.dumps(result), file=file)
                print(row(f"{name}, seed {seed}", [result]), result["weights"], flush=True)
            results[name].append(result)
    print("\n| Record | Test RMSE | Range | Linear | In the 90% interval | Seconds | MB |")
    print("|---" * 7 + "|")
    for name, own in results.items():
        print(row(name, own))


if __name__ == "__main__":
    main()
