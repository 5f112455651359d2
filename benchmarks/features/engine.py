"""The engine. Here a row is an offspring, or an evaluation."""

from functools import cache, partial

import engine_overhead
import evoplug as ep
import from_deap
import vectors
from features.measuring import Row


def rows():
    for parents, offspring in ((1, 1), (1, 4), (4, 20), (500, 1000)):
        for n in (10_000, 100_000):
            form = f"({parents}, {offspring})"
            yield Row("Engine, trivial objective", n, form, partial(trivial, parents, offspring, n))
    for name in toolboxes():
        for size in (20, 300):
            yield Row("from_deap", 6000, f"{name}, {size} at a time", partial(ported, name, size))
    for n in (5000, 50_000):
        yield Row("Differential evolution", n, "× 30", partial(differential, n))


toolboxes = cache(from_deap.toolboxes)


def trivial(parents, offspring, n):
    sizes = parents, offspring, n // offspring
    return partial(engine_overhead.evoplug_run, *sizes), {
        "DEAP": partial(engine_overhead.deap_run, *sizes)
    }


def ported(name, size):
    settings = toolboxes()[name], size, 20 if size > 20 else 60

    def seeds(loop):
        return [loop(*settings, seed) for seed in range(6000 // size // settings[2])]

    return partial(seeds, from_deap.under_evoplug), {"DEAP": partial(seeds, from_deap.under_deap)}


def differential(n):
    problem = ep.registry.create("problem", "vector.rastrigin", size=vectors.SIZE)
    settings = vectors.Recorded(problem), problem.representation, n // vectors.POPULATION, 0
    return partial(vectors.evoplug_de, *settings), {
        "DEAP's DE": partial(vectors.deap_de, *settings),
        "DEAP's CMA-ES": partial(vectors.deap_cma, *settings),
    }
