"""DEAP's OneMax, with only the last lines changed to run it on evoplug."""

import random

from deap import base, creator, tools

import evoplug as ep

creator.create("FitnessMax", base.Fitness, weights=(1.0,))
creator.create("Bits", list, fitness=creator.FitnessMax)


def count_ones(bits):
    return (sum(bits),)


toolbox = base.Toolbox()
toolbox.register("bit", random.randint, 0, 1)
toolbox.register("individual", tools.initRepeat, creator.Bits, toolbox.bit, 100)
toolbox.register("evaluate", count_ones)
toolbox.register("mate", tools.cxTwoPoint)
toolbox.register("mutate", tools.mutFlipBit, indpb=0.05)
toolbox.register("select", tools.selTournament, tournsize=3)

if __name__ == "__main__":
    for scheduler in (None, "adaptive_pursuit"):
        problem, algorithm = ep.from_deap(toolbox, size=300, scheduler=scheduler)
        result = ep.run(problem, algorithm, seed=0, target=100, generations=200)
        print(
            f"{scheduler or 'fixed rates'}: {sum(result.best.genome)} ones after "
            f"{result.state.generation} generations and {result.state.evaluations:,} evaluations"
        )
