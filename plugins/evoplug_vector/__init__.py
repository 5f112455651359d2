"""Real vectors within bounds: a small plugin to copy when writing your own."""

import evoplug as ep
from evoplug.functions import FunctionProblem
from evoplug_vector.mating import Guided
from evoplug_vector.operators import (
    Differential,
    Gaussian,
    Nudge,
    OneFifth,
    SimulatedBinary,
    Stretch,
)
from evoplug_vector.problems import PROBLEMS
from evoplug_vector.recipes import differential_evolution, ensemble_sampler, nsga2, tempered_sampler
from evoplug_vector.space import Box

__all__ = [
    "Box",
    "Differential",
    "FunctionProblem",
    "Gaussian",
    "Guided",
    "Nudge",
    "OneFifth",
    "SimulatedBinary",
    "Stretch",
    "differential_evolution",
    "ensemble_sampler",
    "nsga2",
    "tempered_sampler",
]


@ep.hookimpl
def evoplug_problems() -> ep.Factories:
    return PROBLEMS


@ep.hookimpl
def evoplug_representations() -> ep.Factories:
    return {"vector.box": Box}


@ep.hookimpl
def evoplug_matings() -> ep.Factories:
    return {"vector.guided": Guided}


@ep.hookimpl
def evoplug_operators() -> ep.Factories:
    return {
        "vector.differential": Differential,
        "vector.gaussian": Gaussian,
        "vector.nudge": Nudge,
        "vector.one_fifth": OneFifth,
        "vector.sbx": SimulatedBinary,
        "vector.stretch": Stretch,
    }
