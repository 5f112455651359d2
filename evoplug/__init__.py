"""Evolve the structure of models, with DEAP's toolbox and pluggy's plugins.

Names load on first use, so that the command line starts without NumPy.
"""

from typing import TYPE_CHECKING

from evoplug import lazy

if TYPE_CHECKING:
    from evoplug.ask_tell import AskTell as AskTell
    from evoplug.deap_programs import from_deap as from_deap
    from evoplug.engine.algorithm import Algorithm as Algorithm
    from evoplug.engine.checkpoints.file import Journal as Journal
    from evoplug.engine.checkpoints.file import saved_seed as saved_seed
    from evoplug.engine.columns import Batch as Batch
    from evoplug.engine.fingerprint import fingerprint as fingerprint
    from evoplug.engine.individual import Candidate as Candidate
    from evoplug.engine.individual import Chain as Chain
    from evoplug.engine.individual import Individual as Individual
    from evoplug.engine.individual import Infeasible as Infeasible
    from evoplug.engine.individual import Scored as Scored
    from evoplug.engine.islands import Islands as Islands
    from evoplug.engine.iterating import iterate as iterate
    from evoplug.engine.parallel.backends import Jobs as Jobs
    from evoplug.engine.parallel.workers import Workers as Workers
    from evoplug.engine.parts.ladder import Ladder as Ladder
    from evoplug.engine.parts.mating import Brood as Brood
    from evoplug.engine.parts.mating import Disjoint as Disjoint
    from evoplug.engine.parts.protocols import Acceptance as Acceptance
    from evoplug.engine.parts.protocols import ExactRefiner as ExactRefiner
    from evoplug.engine.parts.protocols import Mating as Mating
    from evoplug.engine.parts.protocols import Operator as Operator
    from evoplug.engine.parts.protocols import Outcome as Outcome
    from evoplug.engine.parts.protocols import Problem as Problem
    from evoplug.engine.parts.protocols import Proposal as Proposal
    from evoplug.engine.parts.protocols import Refined as Refined
    from evoplug.engine.parts.protocols import Refiner as Refiner
    from evoplug.engine.parts.protocols import Representation as Representation
    from evoplug.engine.parts.protocols import Scheduler as Scheduler
    from evoplug.engine.parts.protocols import Stateful as Stateful
    from evoplug.engine.parts.protocols import StepResult as StepResult
    from evoplug.engine.parts.protocols import Strategy as Strategy
    from evoplug.engine.parts.protocols import Survival as Survival
    from evoplug.engine.parts.protocols import Tuned as Tuned
    from evoplug.engine.parts.slots import Step as Step
    from evoplug.engine.parts.slots import Whole as Whole
    from evoplug.engine.parts.survival import Comma as Comma
    from evoplug.engine.parts.survival import InPlace as InPlace
    from evoplug.engine.parts.survival import Plus as Plus
    from evoplug.engine.parts.survival import Replace as Replace
    from evoplug.engine.run import Result as Result
    from evoplug.engine.run import run as run
    from evoplug.engine.state import State as State
    from evoplug.errors import CheckpointError as CheckpointError
    from evoplug.errors import CompositionError as CompositionError
    from evoplug.errors import EvoplugError as EvoplugError
    from evoplug.errors import PluginError as PluginError
    from evoplug.errors import PluginWarning as PluginWarning
    from evoplug.errors import SamplingWarning as SamplingWarning
    from evoplug.errors import ScoreError as ScoreError
    from evoplug.functions import FunctionProblem as FunctionProblem
    from evoplug.identification import identify as identify
    from evoplug.narx import DivergenceError as DivergenceError
    from evoplug.narx import Narx as Narx
    from evoplug.plugins.hooks import Factories as Factories
    from evoplug.plugins.hooks import hookimpl as hookimpl
    from evoplug.plugins.registry import registry as registry
    from evoplug.sampling.diagnostics import Diagnostics as Diagnostics
    from evoplug.sampling.posterior import Posterior as Posterior
    from evoplug.sampling.sampler import sample_posterior as sample_posterior
    from evoplug.saving import load as load
    from evoplug.saving import save as save

_NAMES_IN = {
    "ask_tell": "AskTell",
    "deap_programs": "from_deap",
    "engine.algorithm": "Algorithm",
    "engine.parts.slots": "Step Whole",
    "engine.columns": "Batch",
    "engine.fingerprint": "fingerprint",
    "engine.individual": "Candidate Chain Individual Infeasible Scored",
    "engine.islands": "Islands",
    "engine.iterating": "iterate",
    "engine.checkpoints.file": "Journal saved_seed",
    "engine.parts.ladder": "Ladder",
    "engine.parts.mating": "Brood Disjoint",
    "engine.parts.protocols": (
        "Acceptance ExactRefiner Mating Operator Outcome Problem Proposal "
        "Refined Refiner Representation Scheduler Stateful StepResult Strategy Survival Tuned"
    ),
    "engine.run": "Result run",
    "engine.state": "State",
    "engine.parts.survival": "Comma InPlace Plus Replace",
    "engine.parallel.backends": "Jobs",
    "engine.parallel.workers": "Workers",
    "errors": (
        "CheckpointError CompositionError EvoplugError PluginError PluginWarning "
        "SamplingWarning ScoreError"
    ),
    "functions": "FunctionProblem",
    "identification": "identify",
    "narx": "DivergenceError Narx",
    "plugins.hooks": "Factories hookimpl",
    "plugins.registry": "registry",
    "sampling.diagnostics": "Diagnostics",
    "sampling.posterior": "Posterior",
    "sampling.sampler": "sample_posterior",
    "saving": "load save",
}
_MODULE_OF = {name: module for module, names in _NAMES_IN.items() for name in names.split()}
__all__ = list(_MODULE_OF)
__getattr__ = lazy.attributes(__name__, _MODULE_OF)


def __dir__() -> list[str]:
    return __all__
