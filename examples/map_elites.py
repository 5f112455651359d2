"""MAP-Elites finds, for each point that a jointed arm can reach, its most evenly bent pose."""

import matplotlib.pyplot as plt
import numpy as np

import evoplug as ep
from evoplug_standard import archive_of, map_elites
from evoplug_vector import Box

JOINTS = 12


def arm(angles):
    """Each row's spread of angles, and where its hand is."""
    directions = angles.cumsum(axis=1)
    hand = np.cos(directions).mean(axis=1), np.sin(directions).mean(axis=1)
    return ep.Scored(angles.std(axis=1), extras={"features": hand})


if __name__ == "__main__":
    problem = ep.FunctionProblem(arm, Box(-np.pi, np.pi, JOINTS), vectorised=True)
    algorithm = map_elites([(-1, 1), (-1, 1)], cells=100, operator="vector.iso_line")
    archive = archive_of(ep.run(problem, algorithm, seed=0, evaluations=100_000).state)
    print(f"{len(archive.elites)} cells filled")
    archive.plot(value=problem.value).set(xlabel="x of the hand", ylabel="y of the hand")
    plt.savefig("map_elites.png")
