"""The engine. Here a row is an offspring, or an evaluation."""

from functools import cache, partial

import evoplug as ep
import vectors
from features import ported_runs, trivial_runs
from features.measuring import Row
from features.trees import scratch


def rows():
    for parents, offspring in ((1, 1), (1, 4), (4, 20), (500, 1000)):
        for n in (10_000, 100_000):
            form = f"({parents}, {offspring})"
            yield Row("Engine, trivial objective", n, form, partial(trivial, parents, offspring, n))
    for n in (10_000, 100_000):
        yield Row("Engine, with a checkpoint", n, "(4, 20)", partial(checkpointed, n))
    for name in toolboxes():
        for size in (20, 300):
            yield Row("from_deap", 6000, f"{name}, {size} at a time", partial(ported, name, size))
    for n in (5000, 50_000):
        yield Row("Differential evolution", n, "× 30", partial(differential, n))


toolboxes = cache(ported_runs.toolboxes)


def trivial(parents, offspring, n):
    sizes = parents, offspring, n // offspring
    return partial(trivial_runs.evoplug_run, *sizes), {
        "DEAP": partial(trivial_runs.deap_run, *sizes)
    }


def checkpointed(n):
    def run():
        scratch("run.ckpt").unlink(missing_ok=True)
        trivial_runs.evoplug_run(4, 20, n // 20, checkpoint=scratch("run.ckpt"))

    return run, {"DEAP, without one": partial(trivial_runs.deap_run, 4, 20, n // 20)}


def ported(name, size):
    settings = toolboxes()[name], size, 20 if size > 20 else 60

    def seeds(loop):
        return [loop(*settings, seed) for seed in range(6000 // size // settings[2])]

    return partial(seeds, ported_runs.under_evoplug), {
        "DEAP": partial(seeds, ported_runs.under_deap)
    }


def differential(n):
    problem = ep.registry.create("problem", "vector.rastrigin", size=vectors.SIZE)
    settings = vectors.Recorded(problem), problem.representation, n // vectors.POPULATION, 0
    return partial(vectors.evoplug_de, *settings), {
        "DEAP's DE": partial(vectors.deap_de, *settings),
        "DEAP's CMA-ES": partial(vectors.deap_cma, *settings),
    }
