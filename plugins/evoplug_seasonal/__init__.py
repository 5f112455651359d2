"""Trends and seasons: a combination of exponential smoothing and its kin.

Names load on first use, so that plugin discovery imports neither statsmodels nor scikit-learn.
"""

from typing import TYPE_CHECKING

import evoplug as ep
from evoplug import lazy

if TYPE_CHECKING:
    from evoplug_seasonal.estimator import Seasonal as Seasonal

__all__ = ["Seasonal"]
__getattr__ = lazy.attributes(__name__, {"Seasonal": "estimator"})


@ep.hookimpl
def evoplug_dynamic_models() -> ep.Factories:
    return {"seasonal": f"{__name__}.estimator:Seasonal"}


@ep.hookimpl
def evoplug_codecs() -> ep.Factories:
    return {"seasonal.model": f"{__name__}.codec:SeasonalCodec"}
