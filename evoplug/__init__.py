"""Evolve the structure of models, with DEAP's toolbox and pluggy's plugins."""

from typing import TYPE_CHECKING

from evoplug import lazy
from evoplug.deap_programs import from_deap
from evoplug.engine.algorithm import Algorithm, Step
from evoplug.engine.fingerprint import fingerprint
from evoplug.engine.individual import Individual
from evoplug.engine.islands import Islands
from evoplug.engine.iterating import iterate
from evoplug.engine.journal import Journal, saved_seed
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
from evoplug.engine.venues import Jobs
from evoplug.engine.workers import Workers
from evoplug.errors import (
    CheckpointError,
    CompositionError,
    EvoplugError,
    PluginError,
    PluginWarning,
    ScoreError,
)
from evoplug.plugins.hooks import Factories, hookimpl
from evoplug.plugins.registry import registry

if TYPE_CHECKING:
    from evoplug.saving import load as load
    from evoplug.saving import save as save

# These need pandas or scikit-learn, which would make `import evoplug` slow.
__getattr__ = lazy.attributes(__name__, {"Narx": "narx", "load": "saving", "save": "saving"})

__all__ = [
    "Acceptance",
    "Algorithm",
    "Brood",
    "CheckpointError",
    "Comma",
    "CompositionError",
    "Disjoint",
    "EvoplugError",
    "Factories",
    "InPlace",
    "Individual",
    "Islands",
    "Jobs",
    "Journal",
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
    "Workers",
    "fingerprint",
    "from_deap",
    "hookimpl",
    "iterate",
    "registry",
    "run",
    "saved_seed",
]
