"""Trade two objectives against each other with NSGA-II, and plot the front beside the exact one."""

import numpy as np
from matplotlib.figure import Figure

import evoplug as ep
from evoplug_vector import Box, FunctionProblem, nsga2


def zdt2(x):
    """A concave front, second = 1 - first², which no weighted sum of the two would trace."""
    distance = 1 + 9 * x[1:].mean()
    return x[0], distance - x[0] ** 2 / distance


problem = FunctionProblem(zdt2, Box(0, 1, size=30))
result = ep.run(problem, nsga2(), seed=0, evaluations=25_000)
first, second = problem.value([individual.score for individual in result.front]).T
print(f"Points on the front: {len(first)}, from {first.min():.3f} to {first.max():.3f}")
print(f"Greatest gap to the exact front: {np.max(second - (1 - first**2)):.4f}")

figure = Figure(layout="constrained")
axes, grid = figure.subplots(), np.linspace(0, 1, 200)
axes.plot(grid, 1 - grid**2, color="grey", label="exact")
axes.plot(first, second, ".", label="NSGA-II")
axes.set(xlabel="First objective", ylabel="Second objective")
axes.legend()
figure.savefig("pareto_front.png")
