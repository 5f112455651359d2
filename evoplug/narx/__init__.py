"""Dynamic models: any regressor on lagged outputs and inputs."""

from typing import TYPE_CHECKING

from evoplug import lazy
from evoplug.narx.feedback import DivergenceError, Feedback, ages_since, carried_on
from evoplug.narx.stepwise import has_curvature

if TYPE_CHECKING:
    from evoplug.narx.model import Narx
    from evoplug.narx.validation import Validation

# A plugin that needs only `Feedback` should not have to import pandas.
__getattr__ = lazy.attributes(__name__, {"Narx": "model", "Validation": "validation"})
__all__ = [
    "DivergenceError",
    "Feedback",
    "Narx",
    "Validation",
    "ages_since",
    "carried_on",
    "has_curvature",
]
