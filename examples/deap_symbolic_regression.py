"""Find x^4 + x^3 + x^2 + x by DEAP's genetic programming, on islands and with a checkpoint.

Stop it at any time. Run again, it carries on from symbolic_regression.ckpt.
"""

import operator
import random
from functools import partial

from deap import base, creator, gp, tools

import evoplug as ep

POINTS = [step / 10 for step in range(-10, 10)]

pset = gp.PrimitiveSet("main", 1)
pset.renameArguments(ARG0="x")
for function in (operator.add, operator.sub, operator.mul):
    pset.addPrimitive(function, 2)
pset.addEphemeralConstant("small", partial(random.randint, -1, 1))

creator.create("FitnessMin", base.Fitness, weights=(-1.0,))
creator.create("Formula", gp.PrimitiveTree, fitness=creator.FitnessMin)


def mean_squared_error(formula):
    f = gp.compile(formula, pset)
    return (sum((f(x) - x**4 - x**3 - x**2 - x) ** 2 for x in POINTS) / len(POINTS),)


toolbox = base.Toolbox()
toolbox.register("tree", gp.genHalfAndHalf, pset=pset, min_=1, max_=3)
toolbox.register("branch", gp.genFull, min_=0, max_=2)
toolbox.register("individual", tools.initIterate, creator.Formula, toolbox.tree)
toolbox.register("evaluate", mean_squared_error)
toolbox.register("mate", gp.cxOnePoint)
toolbox.register("mutate", gp.mutUniform, expr=toolbox.branch, pset=pset)
toolbox.register("select", tools.selTournament, tournsize=3)
for alias in ("mate", "mutate"):
    toolbox.decorate(alias, gp.staticLimit(operator.attrgetter("height"), 10))

if __name__ == "__main__":
    problem, algorithm = ep.from_deap(toolbox, size=100)
    result = ep.run(
        problem,
        ep.Islands(algorithm, count=4, every=5),
        seed=0,
        target=-1e-20,
        generations=100,
        n_jobs=2,
        checkpoint="symbolic_regression.ckpt",
    )
    formula = result.best.genome
    print(f"Generation {result.state.generation}: {formula}")
    print(f"Mean squared error: {formula.fitness.values[0]:.3g}")
