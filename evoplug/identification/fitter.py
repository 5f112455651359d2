"""Builds each installed kind of dynamic model, and fits it under the user's limits."""

import copy
import math
import sys
import time
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evoplug.engine.fingerprint import fingerprint
from evoplug.errors import PluginError
from evoplug.models import DynamicModel, NeedsInputs, supports
from evoplug.models.settings import set_everywhere
from evoplug.plugins.registry import registry
from evoplug.series.running import Series
from evoplug.series.spacing import Sampling

OWN_KIND = "identify"
LINEAR_KIND = "arx"
SEASONAL_KIND = "seasonal"  # A series with no input gets it, unless another is clearly better.
_REGRESSOR = "neural-tree"  # For a kind that is built around one, as `Narx` is.
# For all outputs together. Its own budget is for each, and would take most of the whole time.
_EVALUATIONS = 30_000  # Times the root of the number of outputs.
_EVALUATIONS_IF_LONG = 60_000
_LEAST_SECONDS = 1e-3


def installed_kinds() -> list[str]:
    """The cheap kinds first, so that there is always a model to fall back on."""
    names = [name for name in registry.names("dynamic_model") if name != OWN_KIND]
    return sorted(names, key=lambda name: (name != LINEAR_KIND, name != SEASONAL_KIND, name))


def is_tried_by_default(kind: str, has_inputs: bool) -> bool:
    if has_inputs:
        return kind != SEASONAL_KIND  # It would learn a test signal that repeats.
    try:
        model = registry.create("dynamic_model", kind)
    except ValueError:
        return True  # The contest then reports why it cannot be built.
    return not (supports(model, NeedsInputs) and model.needs_inputs)


def is_built_on_a_regressor(kind: str) -> bool:
    return registry.create("dynamic_model", kind).get_params(deep=False).get("estimator", 0) is None


@dataclass(frozen=True)
class Fitter:
    """`names` are the outputs' and the inputs'. `folder` takes each fit's checkpoint."""

    names: tuple[list[str], list[str]]
    seed: int
    is_long: bool
    deadline: float = math.inf
    folder: Path | None = None
    progress: bool = False
    n_jobs: Any = field(default=1, repr=False)
    sampling: Sampling | None = None

    @property
    def is_late(self) -> bool:
        return time.monotonic() >= self.deadline

    def build(self, kind: str, earlier: DynamicModel | None = None) -> DynamicModel:
        """A model to fit, which starts where an `earlier` one ended if its kind can."""
        if earlier is not None and "warm_start" in earlier.get_params(deep=False):
            warm = copy.deepcopy(earlier)
            warm.set_params(warm_start=True)
            return warm
        model: DynamicModel = registry.create("dynamic_model", kind)
        settings = model.get_params(deep=False)
        if settings.get("estimator", ...) is None:
            if _REGRESSOR not in registry.names("model"):
                raise PluginError(f"It needs the regressor {_REGRESSOR!r}, which is not installed.")
            model.set_params(estimator=registry.create("model", _REGRESSOR))
            n_outputs = len(self.names[0])
            if self.is_long or n_outputs > 1 or self.names[1]:
                evaluations = (
                    _EVALUATIONS_IF_LONG if self.is_long else _EVALUATIONS * n_outputs**0.5
                )
                set_everywhere(model, "max_evaluations", evaluations / n_outputs)
        model.set_params(**{name: "auto" for name in ("y_lags", "u_lags") if name in settings})
        set_everywhere(model, "random_state", self.seed)
        set_everywhere(model, "flags", [])  # They are gaps by now.
        return model

    def fit(self, kind: str, model: DynamicModel, series: Series, time_share: float) -> None:
        """Fit in that share of the time that is left."""
        y, u = series.named_recordings(*self.names, self.sampling)
        if self.progress:
            print(f"Fitting {kind} to {series.in_use.sum():,} rows.", file=sys.stderr, flush=True)
        settings = {"n_jobs": self.n_jobs, "progress": self.progress}
        if self.deadline < math.inf:
            seconds = time_share * (self.deadline - time.monotonic())
            settings["max_time"] = max(seconds, _LEAST_SECONDS)
        if self.folder is not None:
            self.folder.mkdir(exist_ok=True)
            digest = fingerprint([kind, self.seed, series.outputs, series.inputs, series.in_use])
            settings["checkpoint"] = str(self.folder / f"{digest[:16]}.ckpt")
        for name, value in settings.items():
            set_everywhere(model, name, value)
        try:
            # A kind's advice is about settings that the user cannot reach here.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                model.fit(y, u)
        finally:
            set_everywhere(model, "n_jobs", 1)  # An executor could not be copied with the model.
