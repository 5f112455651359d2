"""DEAP programs of each kind, written as their users write them."""

import array
import math
import operator
import random
from functools import partial

import numpy as np
from deap import base, cma, creator, gp, tools

creator.create("Up", base.Fitness, weights=(1.0,))
creator.create("Down", base.Fitness, weights=(-2.0,))
creator.create("Both", base.Fitness, weights=(-1.0, 1.0))
creator.create("Listed", list, fitness=creator.Up)
creator.create("Packed", array.array, typecode="d", fitness=creator.Down, strategy=None)
creator.create("Steps", array.array, typecode="d")
creator.create("Vector", np.ndarray, fitness=creator.Both)
creator.create("Program", gp.PrimitiveTree, fitness=creator.Down)


def toolbox_of(**entries):
    toolbox = base.Toolbox()
    for alias, function in (
        {"select": partial(tools.selTournament, tournsize=3)} | entries
    ).items():
        if function is not None:
            toolbox.register(alias, function)
    return toolbox


def onemax(**changes):
    entries = {
        "individual": partial(tools.initRepeat, creator.Listed, partial(random.randint, 0, 1), 30),
        "evaluate": lambda bits: (sum(bits),),
        "mate": tools.cxTwoPoint,
        "mutate": partial(tools.mutFlipBit, indpb=0.05),
    }
    return toolbox_of(**entries | changes)


def noisy():
    return onemax(evaluate=lambda bits: (sum(bits) + random.gauss(0, 1) + np.random.normal(),))


def seldom_noisy():
    return onemax(evaluate=lambda bits: (sum(bits) + (all(bits[:4]) and np.random.random()),))


def nested():
    def flip(rows):
        random.choice(rows)[random.randrange(3)] ^= 1
        return (rows,)

    return onemax(
        individual=lambda: creator.Listed([random.choices([0, 1], k=3) for _ in range(8)]),
        evaluate=lambda rows: (sum(map(sum, rows)),),
        mutate=flip,
        select=lambda rows, k: [max(random.sample(rows, 2), key=np.sum) for _ in range(k)],
    )


def strategies():
    def individual():
        made = creator.Packed(random.gauss(0, 3) for _ in range(4))
        made.strategy = creator.Steps([1.0] * 4)
        return made

    return toolbox_of(
        individual=individual,
        evaluate=lambda x: (sum(value**2 for value in x),),
        mate=partial(tools.cxESBlend, alpha=0.1),
        mutate=partial(tools.mutESLogNormal, c=1.0, indpb=0.5),
        select=tools.selRoulette,
    )


def two_objectives():
    return toolbox_of(
        individual=partial(tools.initRepeat, creator.Vector, np.random.normal, 2),
        evaluate=lambda x: (x @ x, -(x - 1) @ (x - 1)),
        mate=partial(tools.cxBlend, alpha=0.3),
        mutate=partial(tools.mutGaussian, mu=0, sigma=0.2, indpb=0.5),
        select=tools.selNSGA2,
    )


PSET = gp.PrimitiveSet("main", 1)
PSET.renameArguments(ARG0="x")
PSET.addPrimitive(operator.add, 2)
PSET.addPrimitive(operator.mul, 2)
PSET.addPrimitive(math.cos, 1)
PSET.addTerminal(1)
PSET.addEphemeralConstant("uniform", partial(random.uniform, -1, 1))


def regression():
    def error(tree):
        f = gp.compile(tree, PSET)
        return (sum((f(x) - x * x - x) ** 2 for x in (-1, -0.5, 0.5, 1)),)

    def parsed_or_grown(pset):
        if random.random() < 0.2:
            return creator.Program.from_string("add(x, 2.5)", pset)
        return creator.Program(gp.genHalfAndHalf(pset, 1, 3))

    toolbox = toolbox_of(
        individual=partial(parsed_or_grown, PSET),
        evaluate=error,
        mate=gp.cxOnePoint,
        mutate=partial(gp.mutEphemeral, mode="one"),
    )
    toolbox.decorate("mate", gp.staticLimit(len, 25))
    return toolbox


def covariance():
    parent = creator.Packed([3.0] * 4)
    parent.fitness.values = (36.0,)
    strategy = cma.StrategyOnePlusLambda(parent, sigma=1.0, lambda_=6)
    return toolbox_of(
        individual=partial(creator.Packed, [0.0]),
        generate=partial(strategy.generate, creator.Packed),
        update=strategy.update,
        evaluate=lambda x: (sum(value**2 for value in x),),
    )


class SecondFirst(base.Fitness):
    """Ranks by the second value, a violation, before the first."""

    weights = (1.0, -1.0)

    def __lt__(self, other):
        return self.wvalues[::-1] < other.wvalues[::-1]

    def __le__(self, other):
        return self.wvalues[::-1] <= other.wvalues[::-1]


creator.create("Ordered", list, fitness=SecondFirst)


def own_order(**changes):
    entries = {
        "individual": partial(tools.initRepeat, creator.Ordered, partial(random.randint, 0, 1), 30),
        "evaluate": lambda bits: (sum(bits), sum(bits[:8])),
    }
    return onemax(**entries | changes)


PROGRAMS = [
    covariance,
    own_order,
    onemax,
    noisy,
    seldom_noisy,
    nested,
    strategies,
    two_objectives,
    regression,
]
