"""A trivial objective on the engine, and under DEAP's eaMuCommaLambda.

Both sides evolve one float by (mu, lambda) selection with the same two operators, and keep a
hall of fame and a logbook. DEAP is spared statistics, which evoplug always records.
"""

import random

import numpy as np
from deap import algorithms, base, tools

import evoplug as ep


class Maximise(base.Fitness):
    weights = (1.0,)


class Point(list):
    def __init__(self, values=()):
        super().__init__(values)
        self.fitness = Maximise()


def deap_run(parents: int, offspring: int, generations: int) -> None:
    def mutate(point):
        point[0] += random.random() - 0.5
        return (point,)

    def mate(first, second):
        first[0] = (first[0] + second[0]) / 2
        return first, second

    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda point: (-abs(point[0]),))
    toolbox.register("mutate", mutate)
    toolbox.register("mate", mate)
    toolbox.register("select", tools.selBest)
    population = [Point([random.random()]) for _ in range(parents)]
    crossover = 0.5 if parents > 1 else 0.0
    algorithms.eaMuCommaLambda(
        population, toolbox, parents, offspring, crossover, 1 - crossover, generations,
        halloffame=tools.HallOfFame(1), verbose=False,
    )  # fmt: skip


class Line:
    def encode(self, genome):
        return {"x": np.array(genome)}

    def decode(self, arrays):
        return float(arrays["x"])

    def sample(self, rng):
        return rng.random()


class NearZero:
    representation = Line()

    def score(self, genomes):
        return [-abs(x) for x in genomes]


class Nudge:
    genome_type, arity, reversible = float, 1, True

    def propose(self, parents, problem, rng):
        return ep.Proposal((parents[0] + rng.random() - 0.5,))


class Midpoint:
    genome_type, arity, reversible = float, 2, False

    def propose(self, parents, problem, rng):
        return ep.Proposal(((parents[0] + parents[1]) / 2,))


def evoplug_run(parents: int, offspring: int, generations: int, **settings) -> None:
    step = ep.Step(ep.Brood(offspring), [Nudge(), Midpoint()] if parents > 1 else [Nudge()])
    ep.run(
        NearZero(),
        ep.Algorithm(parents, [step]),
        generations=generations,
        progress=False,
        **settings,
    )
