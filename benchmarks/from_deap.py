"""A DEAP toolbox under `ep.from_deap`, beside the same toolbox under DEAP's own loop.

Both sides have the same population, rates and generations, and keep a hall of fame. Times are
for each evaluation, because two random runs do not make quite the same number.
"""

import array
import random
import runpy
import statistics
import time
from functools import partial
from pathlib import Path

from deap import algorithms, base, creator, tools

import evoplug as ep

EXAMPLES = Path(__file__).parents[1] / "examples"
CXPB, MUTPB, SEEDS = 0.5, 0.2, 9


def toolboxes() -> dict[str, base.Toolbox]:
    lists, trees = (
        runpy.run_path(str(EXAMPLES / f"deap_{name}.py"))["toolbox"]
        for name in ("onemax", "symbolic_regression")
    )
    creator.create("PackedBits", array.array, typecode="b", fitness=creator.FitnessMax)
    arrays, noisy = base.Toolbox(), base.Toolbox()
    for toolbox in (arrays, noisy):
        vars(toolbox).update(vars(lists))
        toolbox.register("individual", tools.initRepeat, creator.PackedBits, lists.bit, 100)
    noisy.register("evaluate", lambda bits: (sum(bits) + random.random(),))
    return {
        "OneMax, lists": lists,
        "OneMax, arrays": arrays,
        "noisy OneMax, arrays": noisy,
        "symbolic regression": trees,
    }


def under_deap(toolbox: base.Toolbox, size: int, generations: int, seed: int) -> int:
    random.seed(seed)
    population = [toolbox.individual() for _ in range(size)]
    _, logbook = algorithms.eaSimple(
        population, toolbox, CXPB, MUTPB, generations, halloffame=tools.HallOfFame(1), verbose=False
    )
    return sum(logbook.select("nevals"))


def under_evoplug(toolbox: base.Toolbox, size: int, generations: int, seed: int) -> int:
    pair = ep.from_deap(toolbox, size, cxpb=CXPB, mutpb=MUTPB)
    return ep.run(*pair, seed=seed, generations=generations, progress=False).state.evaluations


def microseconds_each(job) -> float:
    began = time.process_time()
    evaluations = job()
    return 1e6 * (time.process_time() - began) / evaluations


def main() -> None:
    print("| toolbox | population | DEAP, µs | evoplug, µs | speed, evoplug / DEAP |")
    print("|---|---|---|---|---|")
    for name, toolbox in toolboxes().items():
        for size in (20, 300):
            pairs = [
                [
                    microseconds_each(partial(loop, toolbox, size, 40, seed))
                    for loop in (under_deap, under_evoplug)
                ]
                for seed in range(SEEDS)
            ]
            deap, ours = map(statistics.median, zip(*pairs, strict=True))
            print(f"| {name} | {size} | {deap:.1f} | {ours:.1f} | {deap / ours:.2f} |")


if __name__ == "__main__":
    main()
