"""Chooses among the installed kinds of dynamic model, and gives any kind its user's methods."""

from typing import TYPE_CHECKING

from evoplug import lazy

if TYPE_CHECKING:
    from evoplug.identification.base import BaseDynamicModel as BaseDynamicModel
    from evoplug.identification.base import Estimate as Estimate
    from evoplug.identification.error_growth import ErrorGrowth as ErrorGrowth
    from evoplug.identification.model import Identifier as Identifier
    from evoplug.identification.model import identify as identify

_MODULE_OF = {
    "BaseDynamicModel": "base",
    "Estimate": "base",
    "ErrorGrowth": "error_growth",
    "Identifier": "model",
    "identify": "model",
}
__all__ = list(_MODULE_OF)
__getattr__ = lazy.attributes(__name__, _MODULE_OF)
