"""Problems with constraints: distances from the optimum, and fronts beside pymoo's NSGA-II.

It needs pymoo: pip install ".[benchmarks]".
"""

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.indicators.hv import HV
from pymoo.optimize import minimize as pymoo_minimize
from pymoo.problems import get_problem
from scipy.optimize import NonlinearConstraint

import evoplug as ep
from constrained_problems import PROBLEMS
from evoplug_vector import Box, minimize, nsga2, shade

SEEDS = range(5)
EVALUATIONS = 10_000
REFERENCES = {"bnh": (140, 55), "tnk": (1.2, 1.2), "osy": (0, 80)}


def by_minimize(function, bounds, constraints, seed):
    limits = NonlinearConstraint(constraints, -np.inf, 0)
    return minimize(function, bounds, limits, evaluations=EVALUATIONS, seed=seed).x


def by_shade(function, bounds, constraints, seed):
    box = Box(*np.transpose(bounds))
    problem = ep.FunctionProblem(lambda x: ep.Scored(function(x), constraints(x)), box)
    algorithm = shade(evaluations=EVALUATIONS)
    return ep.run(problem, algorithm, seed=seed, evaluations=EVALUATIONS, strict=True).best.genome


def our_front(task, seed):
    def evaluate(rows):
        return ep.Scored(*task.evaluate(rows, return_values_of=["F", "G"]))

    problem = ep.FunctionProblem(evaluate, Box(task.xl, task.xu), vectorised=True)
    front = ep.run(problem, nsga2(), seed=seed, evaluations=2 * EVALUATIONS, strict=True).front
    return problem.value([individual.score for individual in front])


def pymoo_front(task, seed):
    return pymoo_minimize(task, NSGA2(100), ("n_eval", 2 * EVALUATIONS), seed=seed).F


def main() -> None:
    for problem in PROBLEMS:
        function, bounds, constraints, least = problem()
        for solve in (by_minimize, by_shade):
            points = [solve(function, bounds, constraints, seed) for seed in SEEDS]
            feasible = sum(max(constraints(x)) <= 0 for x in points)
            worst = max(abs(function(x) / least - 1) for x in points)
            print(
                f"{problem.__name__} {solve.__name__}: {feasible} feasible, worst gap {worst:.0e}"
            )
    for name, reference in REFERENCES.items():
        volume = HV(ref_point=np.array(reference))
        ours, theirs = (
            np.median([volume(front(get_problem(name), seed)) for seed in SEEDS])
            for front in (our_front, pymoo_front)
        )
        print(f"{name}: median hypervolume {ours:.5g}, and pymoo's {theirs:.5g}")


if __name__ == "__main__":
    main()
