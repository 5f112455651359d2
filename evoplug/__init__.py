"""Evolve the structure of models, with DEAP's toolbox and pluggy's plugins."""

from evoplug import lazy
from evoplug.engine.algorithm import Algorithm, Step
from evoplug.engine.evolution import iterate
from evoplug.engine.individual import Individual
from evoplug.engine.mating import Brood, Disjoint
from evoplug.engine.protocols import (
    Acceptance,
    Mating,
    Operator,
    Outcome,
    Problem,
    Proposal,
    Refined,
    Refiner,
    Representation,
    Scheduler,
    Survival,
)
from evoplug.engine.run import Result, run
from evoplug.engine.state import State
from evoplug.engine.survival import Comma, InPlace, Plus
from evoplug.errors import CompositionError, EvoplugError, PluginError, PluginWarning, ScoreError
from evoplug.plugins.hooks import Factories, hookimpl
from evoplug.plugins.registry import registry

# These need pandas or scikit-learn, which would make `import evoplug` slow.
__getattr__ = lazy.attributes(__name__, {"Narx": "narx", "load": "saving", "save": "saving"})

__all__ = [
    "Acceptance",
    "Algorithm",
    "Brood",
    "Comma",
    "CompositionError",
    "Disjoint",
    "EvoplugError",
    "Factories",
    "InPlace",
    "Individual",
    "Mating",
    "Operator",
    "Outcome",
    "PluginError",
    "PluginWarning",
    "Plus",
    "Problem",
    "Proposal",
    "Refined",
    "Refiner",
    "Representation",
    "Result",
    "Scheduler",
    "ScoreError",
    "State",
    "Step",
    "Survival",
    "hookimpl",
    "iterate",
    "registry",
    "run",
]
