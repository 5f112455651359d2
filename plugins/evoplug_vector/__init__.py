"""Real vectors within bounds: operators, strategies, recipes and `minimize`."""

import evoplug as ep
from evoplug.functions import FunctionProblem
from evoplug_vector.coordinates import Choice
from evoplug_vector.mating import Guided
from evoplug_vector.minimizing import minimize
from evoplug_vector.operators import (
    Differential,
    Gaussian,
    IsoLine,
    Nudge,
    OneFifth,
    SimulatedBinary,
    Stretch,
)
from evoplug_vector.problems import PROBLEMS
from evoplug_vector.recipes import (
    cma_es,
    differential_evolution,
    ensemble_sampler,
    nsga2,
    portfolio,
    shade,
    tempered_sampler,
)
from evoplug_vector.space import Box
from evoplug_vector.strategies.cma import Cma
from evoplug_vector.strategies.lines import LineSearches
from evoplug_vector.strategies.shade import Shade

__all__ = [
    "Box",
    "Choice",
    "Cma",
    "Differential",
    "FunctionProblem",
    "Gaussian",
    "Guided",
    "IsoLine",
    "LineSearches",
    "Nudge",
    "OneFifth",
    "Shade",
    "SimulatedBinary",
    "Stretch",
    "cma_es",
    "differential_evolution",
    "ensemble_sampler",
    "minimize",
    "nsga2",
    "portfolio",
    "shade",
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
        "vector.cma": Cma,
        "vector.differential": Differential,
        "vector.gaussian": Gaussian,
        "vector.iso_line": IsoLine,
        "vector.lines": LineSearches,
        "vector.nudge": Nudge,
        "vector.one_fifth": OneFifth,
        "vector.sbx": SimulatedBinary,
        "vector.shade": Shade,
        "vector.stretch": Stretch,
    }
