"""The tuned linear model as a kind of its own, and how a model file holds it."""

from typing import Any

import numpy as np

from evoplug.errors import require_count
from evoplug.formatting import printable
from evoplug.models import Horizon
from evoplug.saving import Fields
from evoplug.series.lags import MAX_LAG, MAX_STEPS, Lags
from evoplug.series.linear.baseline import TunedLinear
from evoplug.series.linear.line import Line
from evoplug.series.linear.tuning import LinearModel
from evoplug.series.signals.layout import Layout


class Arx(TunedLinear):
    """Each output as a weighted sum of earlier outputs and inputs, whose lags are tuned."""

    def describe(self) -> str:
        """The equations of the model that simulates."""
        lags, line = self.models_["free"]
        regressors = lags.names(list(map(printable, self.output_names_ + self.input_names_)))
        lines = ["Linear model on lags. In free run:"]
        offsets = line.level - line.centre @ line.slopes
        for name, offset, slopes in zip(self.output_names_, offsets, line.slopes.T, strict=True):
            terms = [f"{s:+.5g}*{r}" for s, r in zip(slopes, regressors, strict=True) if s]
            lines.append(f"    {printable(name)}[t] = {offset:.5g} {' '.join(terms)}")
        return "\n".join(lines)


class ArxCodec:
    """The signals' fields (only their names in version 1), `horizon` and `models`.

    Each model has its tuned `horizon`, `lags`, `centre`, `slopes` and `level`.
    """

    type = Arx
    version = 2

    def encode(self, model: Arx) -> dict[str, Any]:
        return {
            "horizon": model.horizon_,
            **model.layout_.fields(),
            "models": [
                {"horizon": horizon, "lags": list(map(list, lags.by_signal)), **vars(line)}
                for horizon, (lags, line) in model.models_.items()
            ],
        }

    def decode(self, fields: Fields) -> Arx:
        layout = Layout.from_fields(fields)
        outputs, inputs = layout.output_names, layout.input_names
        models = {
            read_horizon(entry): _linear_model(entry, len(outputs), len(inputs))
            for entry in map(Fields, fields.list("models", dict))
        }
        if "free" not in models:
            raise ValueError("it has no model for the free run")
        return Arx(read_horizon(fields)).holding(models, outputs, inputs).reading(layout)


def read_horizon(fields: Fields) -> Horizon:
    horizon: Horizon = fields.get("horizon", int, str)
    if horizon != "free":
        require_count("the horizon", horizon, most=MAX_STEPS)
    return horizon


def _linear_model(fields: Fields, n_outputs: int, n_inputs: int) -> LinearModel:
    by_signal = fields.list("lags", list, length=n_outputs + n_inputs)
    for signal, own in enumerate(by_signal):
        for lag in own:
            require_count("a lag", lag, least=int(signal < n_outputs), most=MAX_LAG)
    lags = Lags(tuple(map(tuple, by_signal)), n_outputs)
    width = len(lags.pairs)
    shapes = {"centre": [width], "slopes": [width, n_outputs], "level": [n_outputs]}
    arrays = {name: fields.array(name, np.float64, *shape) for name, shape in shapes.items()}
    return LinearModel(lags, Line(**arrays))
