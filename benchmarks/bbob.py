"""The share of BBOB's targets reached, and the CPU time taken, beside pycma.

A run counts how many of 51 targets, from 1e2 down to 1e-8 above the optimum, its best value meets.
It needs ioh and cma: pip install ".[benchmarks]".
"""

import argparse
import time
from functools import partial

import cma
import ioh
import numpy as np

import evoplug as ep
from evoplug_vector import Box, cma_es, differential_evolution, minimize, portfolio, shade

TARGETS = np.logspace(2, -8, 51)


def run_minimize(function, size, budget, seed, algorithm=None):
    minimize(function, [(-5, 5)] * size, evaluations=budget, seed=seed, algorithm=algorithm)


def run_fixed_shares(function, size, budget, seed):
    algorithm = portfolio(size)
    weights = algorithm.steps[0].scheduler.weights
    fixed = ep.registry.create("scheduler", "budget_shares", weights=weights, step=0)
    run_minimize(function, size, budget, seed, algorithm.replace(scheduler=fixed))


def run_recipe(algorithm, function, size, budget, seed):
    problem = ep.FunctionProblem(function, Box(-5, 5, size))
    ep.run(problem, algorithm, seed=seed, evaluations=budget, strict=True, progress=False)


def run_shade(function, size, budget, seed):
    run_recipe(shade(evaluations=budget), function, size, budget, seed)


def run_pycma(function, size, budget, seed):
    """With IPOP restarts, each from a random point."""
    rng = np.random.default_rng(seed)
    options = {"bounds": [-5, 5], "maxfevals": budget, "seed": seed + 1, "verbose": -9}
    cma.fmin2(function, lambda: rng.uniform(-4, 4, size), 2, options, restarts=9)


CONTENDERS = {
    "minimize": run_minimize,
    "fixed_shares": run_fixed_shares,
    "cma_es": partial(run_recipe, cma_es()),
    "shade": run_shade,
    "differential_evolution": partial(run_recipe, differential_evolution()),
    "pycma": run_pycma,
}


def share_reached(contender, number, instance, size, budget):
    problem = ioh.get_problem(number, instance, size)
    values = []

    def function(x):
        values.append(problem(x))
        return values[-1]

    contender(function, size, budget, 100 * instance + number)
    return np.mean(min(values[:budget]) - problem.optimum.y <= TARGETS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contenders", nargs="*", default=list(CONTENDERS))
    parser.add_argument("--instances", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--size", type=int, default=10)
    parser.add_argument("--evaluations", type=int, default=10_000)
    options = parser.parse_args()
    shares = {name: np.zeros((24, len(options.instances))) for name in options.contenders}
    seconds = dict.fromkeys(shares, 0.0)
    for row, column in np.ndindex(24, len(options.instances)):
        for name, table in shares.items():  # In turn, so that all share any slowdown.
            began = time.process_time()
            task = row + 1, options.instances[column], options.size, options.evaluations
            table[row, column] = share_reached(CONTENDERS[name], *task)
            seconds[name] += time.process_time() - began
    for name, table in shares.items():
        by_function = " ".join(f"{100 * share:.0f}" for share in table.mean(axis=1))
        print(f"{name}: {table.mean():.3f} in {seconds[name]:.1f} CPU s; f1-f24: {by_function}")


if __name__ == "__main__":
    main()
