"""The vector plugin beside DEAP and pymoo: time for each evaluation, and the values reached.

Every side has a population of 50 and scores a generation in one call of the same NumPy function,
so the times are those of the frameworks. It needs pymoo: pip install ".[benchmarks]".
"""

import argparse
import random
import statistics
import time
from functools import partial

import numpy as np
from deap import algorithms, base, cma, tools
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

import evoplug as ep
from evoplug_vector import Box, FunctionProblem, differential_evolution

SIZE, POPULATION = 30, 50
PROBLEMS = ("sphere", "rosenbrock", "rastrigin", "ackley")


class Recorded:
    """A function moved off the centre of its box, which counts its calls and keeps its least."""

    def __init__(self, problem):
        self.function, self.box = problem.function, problem.representation
        self.shift = np.linspace(-0.1, 0.1, SIZE) * (self.box.upper - self.box.lower)
        self.evaluations, self.least = 0, np.inf

    def __call__(self, rows):
        values = self.function(np.asarray(rows) - self.shift)
        self.evaluations += len(values)
        self.least = min(self.least, values.min())
        return values


def evoplug_de(function, box: Box, generations, seed):
    problem = FunctionProblem(function, box, vectorised=True)
    algorithm = differential_evolution(POPULATION)
    ep.run(problem, algorithm, seed=seed, generations=generations, progress=False)


class Minimise(base.Fitness):
    weights = (-1.0,)


class Point(list):
    def __init__(self, values=()):
        super().__init__(values)
        self.fitness = Minimise()


def deap_toolbox(function, seed):
    random.seed(seed)
    np.random.seed(seed)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", function)
    toolbox.register("map", lambda evaluate, points: [(v,) for v in evaluate(points).tolist()])
    return toolbox


def deap_population(box):
    return [Point(map(random.uniform, *bounds(box))) for _ in range(POPULATION)]


def bounds(box):
    return box.lower.tolist(), box.upper.tolist()


def deap_ga(function, box, generations, seed):
    toolbox, (low, up) = deap_toolbox(function, seed), bounds(box)
    toolbox.register("mate", tools.cxSimulatedBinaryBounded, eta=15, low=low, up=up)
    toolbox.register("mutate", tools.mutPolynomialBounded, eta=20, low=low, up=up, indpb=1 / SIZE)
    toolbox.register("select", tools.selTournament, tournsize=3)
    algorithms.eaSimple(deap_population(box), toolbox, 0.9, 1.0, generations, verbose=False)


def deap_de(function, box, generations, seed):
    """DEAP has no differential evolution, so this is rand/1/bin as its users write it."""
    toolbox, (low, up) = deap_toolbox(function, seed), bounds(box)

    def trial(target):
        a, b, c = tools.selRandom(population, 3)
        child, forced = toolbox.clone(target), random.randrange(SIZE)
        for i in range(SIZE):
            if i == forced or random.random() < 0.25:
                child[i] = min(max(a[i] + 0.5 * (b[i] - c[i]), low[i]), up[i])
        return child

    def scored(points):
        for point, values in zip(points, toolbox.map(toolbox.evaluate, points), strict=True):
            point.fitness.values = values
        return points

    population = scored(deap_population(box))
    for _ in range(generations):
        pairs = zip(scored([trial(target) for target in population]), population, strict=True)
        population = [new if new.fitness >= old.fitness else old for new, old in pairs]


def deap_cma(function, box, generations, seed):
    """Unbounded, as DEAP's CMA-ES has no bounds."""
    toolbox, width = deap_toolbox(function, seed), box.upper[0] - box.lower[0]
    strategy = cma.Strategy(deap_population(box)[0], 0.3 * width, lambda_=POPULATION)
    toolbox.register("generate", strategy.generate, Point)
    toolbox.register("update", strategy.update)
    algorithms.eaGenerateUpdate(toolbox, generations + 1, verbose=False)


def pymoo_run(algorithm, function, box, generations, seed):
    class Wrapped(Problem):
        def _evaluate(self, x, out, *args, **kwargs):
            out["F"] = function(x)

    problem = Wrapped(n_var=SIZE, xl=box.lower, xu=box.upper)
    minimize(problem, algorithm(pop_size=POPULATION), ("n_gen", generations + 1), seed=seed)


CONTENDERS = {
    "evoplug, differential_evolution": evoplug_de,
    "DEAP, eaSimple": deap_ga,
    "DEAP, rand/1/bin": deap_de,
    "DEAP, CMA-ES": deap_cma,
    "pymoo, GA": partial(pymoo_run, GA),
    "pymoo, DE": partial(pymoo_run, DE),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evaluations", type=int, default=50_000)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    micros = {label: [] for label in CONTENDERS}
    reached = {(label, name): [] for label in CONTENDERS for name in PROBLEMS}
    for seed in range(options.seeds):
        for name in PROBLEMS:
            for label, contender in CONTENDERS.items():  # In turn, so that all share any slowdown.
                function = Recorded(ep.registry.create("problem", f"vector.{name}", size=SIZE))
                began = time.perf_counter()
                contender(function, function.box, options.evaluations // POPULATION - 1, seed)
                micros[label].append(1e6 * (time.perf_counter() - began) / function.evaluations)
                reached[label, name].append(function.least)
    print(f"Medians over {options.seeds} seeds, at {options.evaluations:,} evaluations.\n")
    print(f"| Algorithm | µs an evaluation | Times evoplug's | {' | '.join(PROBLEMS)} |")
    print("|---" * (3 + len(PROBLEMS)) + "|")
    times = {label: statistics.median(values) for label, values in micros.items()}
    ours = next(iter(times.values()))
    for label, taken in times.items():
        values = " | ".join(f"{statistics.median(reached[label, name]):.2g}" for name in PROBLEMS)
        print(f"| {label} | {taken:.1f} | {taken / ours:.1f} | {values} |")


if __name__ == "__main__":
    main()
