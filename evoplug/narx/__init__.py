"""Dynamic models: any regressor on lagged outputs and inputs."""

from typing import TYPE_CHECKING

from evoplug import lazy
from evoplug.models.feedback import DivergenceError, Feedback, ages_since, with_past_outputs
from evoplug.narx.stepwise import curved_predictions, has_curvature

if TYPE_CHECKING:
    from evoplug.narx.model import Narx
    from evoplug.narx.scoring import SimulationWarning
    from evoplug.series.validation import Validation

# A plugin that needs only `Feedback` should not have to import pandas.
__getattr__ = lazy.attributes(
    __name__, {"Narx": "model", "SimulationWarning": "scoring", "Validation": "model"}
)
__all__ = [
    "DivergenceError",
    "Feedback",
    "Narx",
    "SimulationWarning",
    "Validation",
    "ages_since",
    "curved_predictions",
    "has_curvature",
    "with_past_outputs",
]
