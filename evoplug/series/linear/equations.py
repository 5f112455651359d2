"""Models on lags as equations."""

from collections.abc import Sequence
from dataclasses import replace

from evoplug.equations import Equations, Expression, Past, Value, or_else, symbol, weighted_sum
from evoplug.series.lags import Lags
from evoplug.series.linear.tuning import LinearModel


class Lagged:
    """The symbols of a model on lags, with as much of each signal's past as any `lags` need."""

    def __init__(self, outputs: Sequence[str], inputs: Sequence[str], *lags: Lags) -> None:
        self.names = list(outputs)
        self.inputs = list(map(symbol, inputs))
        self.measured = list(map(symbol, outputs))
        self.history = max(own.history for own in lags)
        now = [None] * len(outputs) + self.inputs
        self.pasts = [
            Past(name, max(max(own.by_signal[signal], default=0) for own in lags), now[signal])
            for signal, name in enumerate([*outputs, *inputs])
        ]

    def regressors(self, lags: Lags) -> list[Expression]:
        return [self.pasts[signal][lag] for signal, lag in lags.pairs]

    def equations(self, outputs: Sequence[Expression]) -> Equations:
        """A measurement, or else the model's own output, is what it remembers."""
        latest = [or_else(*pair) for pair in zip(self.measured, outputs, strict=True)]
        updates: dict[Expression, Value] = {}
        for past, now in zip(self.pasts, latest + self.inputs, strict=True):
            updates |= past.updates(now)
        named = dict(zip(self.names, outputs, strict=True))
        return Equations(self.inputs, named, updates, self.measured, history=self.history)


def tuned_equations(
    free: LinearModel, one_step: LinearModel, outputs: Sequence[str], inputs: Sequence[str]
) -> Equations:
    """The first model simulates, and the second predicts after a measurement."""
    lagged = Lagged(outputs, inputs, free.lags, one_step.lags)
    equations = lagged.equations(_outputs(lagged, free))
    return replace(equations, predictions=_outputs(lagged, one_step))


def _outputs(lagged: Lagged, model: LinearModel) -> list[Expression]:
    lags, line = model
    offsets = line.level - line.centre @ line.slopes
    return [
        weighted_sum(slopes, lagged.regressors(lags), offset).named("output")
        for slopes, offset in zip(line.slopes.T, offsets, strict=True)
    ]
