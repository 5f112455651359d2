"""What all dynamic models share: records, gaps, scores and baselines."""

from typing import TYPE_CHECKING

from evoplug import lazy

if TYPE_CHECKING:
    from evoplug.series.linear.baseline import TunedLinear as TunedLinear
    from evoplug.series.records import Record as Record
    from evoplug.series.signals.model import SignalModel as SignalModel
    from evoplug.series.validation import Validation as Validation
    from evoplug.series.validation import validate as validate

# These need pandas, and the residual tests, which plots use, do not.
_MODULE_OF = {
    "Record": "records",
    "SignalModel": "signals.model",
    "TunedLinear": "linear.baseline",
    "Validation": "validation",
    "validate": "validation",
}
__all__ = list(_MODULE_OF)
__getattr__ = lazy.attributes(__name__, _MODULE_OF)
