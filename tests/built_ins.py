"""Small problems on which to check whatever the built-in plugins register."""

from functools import cache

import numpy as np
from scipy.signal import lfilter

import evoplug as ep
from evoplug_mixture import MixtureProblem, Smooth
from evoplug_neural_tree import BranchingPrior, PosteriorProblem, TreeProblem
from evoplug_state_space import Data, SimulationProblem
from evoplug_vector import Box, FunctionProblem

BUILT_IN = ("mixture", "posterior", "state", "tree", "vector")


def built_in_names(kind):
    """Without those of any other plugin that is installed."""
    names = ep.registry.names(kind)
    return [name for name in names if "." not in name or name.split(".")[0] in BUILT_IN]


@cache
def problem_for(name):
    rows = np.random.default_rng(0).random((40, 3))
    match name.split(".")[0]:
        case "mixture":
            return MixtureProblem(rows[:, :2], Smooth(0.01), max_components=12)
        case "posterior":
            trees = BranchingPrior(2, max_depth=2, linear_root=4)
            return PosteriorProblem.of(rows[:, :2], rows[:, 2], trees, shape=3, scale=1)
        case "state":  # A slow state and a quick one, so that every operator has a move to make.
            u, noise = np.random.default_rng(0).normal(size=(2, 60, 1))
            slow, quick = (lfilter([0, 0.3], [1, -pole], u, axis=0) for pole in (0.96, -0.7))
            return SimulationProblem(Data(slow + quick + 0.02 * noise, u, [slice(0, 60)]))
        case "tree":
            return TreeProblem(rows[:, :2], rows[:, 2], BranchingPrior(2, max_depth=3))
    return FunctionProblem(np.sum, Box([-1, 0, 5], [1, 0.1, 50]))


def built(kind, name):
    if kind != "representation":
        return ep.registry.create(kind, name)
    settings = {
        "mixture": {"trainer": problem_for("mixture").trainer},
        "tree": {"n_inputs": 2},
        "vector": {"lower": 0, "upper": [1, 2]},
    }
    return ep.registry.create(kind, name, **settings[name.split(".")[0]])
