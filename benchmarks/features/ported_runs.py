"""A DEAP toolbox under `ep.from_deap`, beside the same toolbox under DEAP's own loop.

Both sides have the same population, rates and generations, and keep a hall of fame.
"""

import array
import random
import runpy
from pathlib import Path

from deap import algorithms, base, creator, tools

import evoplug as ep

EXAMPLES = Path(__file__).parents[2] / "examples"
CXPB, MUTPB = 0.5, 0.2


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
