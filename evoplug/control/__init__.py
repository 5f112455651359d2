"""Puts any model to work: steps it, linearises it and watches it. See docs/using-a-model.md."""

from typing import TYPE_CHECKING

from evoplug import lazy

if TYPE_CHECKING:
    from evoplug.control.linear import SteadyStateError as SteadyStateError
    from evoplug.control.linear import linearize as linearize
    from evoplug.control.linear import steady_state as steady_state
    from evoplug.control.mixins import DensityTools as DensityTools
    from evoplug.control.mixins import DynamicTools as DynamicTools
    from evoplug.control.mixins import RegressorTools as RegressorTools
    from evoplug.control.stepper import Stepper as Stepper
    from evoplug.control.watching import HasErrors as HasErrors
    from evoplug.control.watching import HasScaledErrors as HasScaledErrors
    from evoplug.control.watching import alarms as alarms
    from evoplug.control.watching import scaled_errors as scaled_errors

_NAMES_IN = {
    "linear": "SteadyStateError linearize steady_state",
    "mixins": "DensityTools DynamicTools RegressorTools",
    "stepper": "Stepper",
    "watching": "HasErrors HasScaledErrors alarms scaled_errors",
}
_MODULE_OF = {name: module for module, names in _NAMES_IN.items() for name in names.split()}
__all__ = list(_MODULE_OF)
__getattr__ = lazy.attributes(__name__, _MODULE_OF)
