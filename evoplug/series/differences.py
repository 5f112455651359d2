"""Turns a model of outputs that integrate into a model of their changes, and back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evoplug.numerics.arrays import Floats, Ints
from evoplug.series.lags import Lags


@dataclass(frozen=True)
class Differences:
    """The change of each of `outputs` is modelled, from its earlier changes and not its level.

    Those outputs must have the lags 1 to n, which give n - 1 changes. With no `outputs`, nothing
    changes. Tables and outputs may have any leading axes.
    """

    levels: Lags
    outputs: tuple[int, ...] = ()

    @staticmethod
    def are_possible(lags: Lags, output: int) -> bool:
        own = lags.by_signal[output]
        is_enough = len(lags.pairs) > lags.n_outputs
        return is_enough and len(own) > 0 and own == tuple(range(1, len(own) + 1))

    @cached_property
    def lags(self) -> Lags:
        """Those of the changes."""
        by_signal = enumerate(self.levels.by_signal)
        shorter = [own[:-1] if signal in self.outputs else own for signal, own in by_signal]
        return Lags(tuple(shorter), self.levels.n_outputs)

    @cached_property
    def _sources(self) -> Ints:
        """Each regressor's column among the levels."""
        column_of = {pair: column for column, pair in enumerate(self.levels.pairs)}
        return np.array([column_of[pair] for pair in self.lags.pairs], np.int32)

    @cached_property
    def _latest(self) -> list[int]:
        return [self.levels.pairs.index((output, 1)) for output in self.outputs]

    def table(self, X: Floats) -> Floats:
        """The regressors of the changes, from those of the levels."""
        if not self.outputs:
            return X
        changed = np.array([signal in self.outputs for signal, _ in self.lags.pairs])
        table = X[..., self._sources]
        table[..., changed] -= X[..., self._sources[changed] + 1]
        return table

    def base(self, X: Floats) -> Floats | float:
        """What a prediction is added to: the last level, or 0 for the other outputs."""
        if not self.outputs:
            return 0.0
        base = np.zeros((*X.shape[:-1], self.levels.n_outputs))
        base[..., self.outputs] = X[..., self._latest]
        return base

    def summed(self, changes: Floats, X: Floats) -> Floats:
        """The levels of runs, as paths x rows x outputs, whose regressors were `X`."""
        if not self.outputs:
            return changes
        levels = changes.copy()
        with np.errstate(invalid="ignore", over="ignore"):
            levels[..., self.outputs] = changes[..., self.outputs].cumsum(axis=-2)
        return levels + self.base(X[..., :1, :])
