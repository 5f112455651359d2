"""The whole model of one output, on plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evoplug.numerics.arrays import Floats, Indices
from evoplug_seasonal.averages import bridged
from evoplug_seasonal.combination import Combination
from evoplug_seasonal.remainder import Remainder
from evoplug_seasonal.season import Decomposition, Season
from evoplug_seasonal.transform import Transform


@dataclass(frozen=True, eq=False)
class Forecaster:
    """The transformed output is the inputs times their `effects`, the `seasons`, and the rest."""

    transform: Transform
    effects: Floats
    seasons: Sequence[Season]
    combination: Combination
    remainder: Remainder | None = None

    @property
    def history(self) -> int:
        return max((season.history for season in self.seasons), default=1)

    def ahead(
        self, y: Floats, u: Floats, origins: Indices, steps: Indices
    ) -> tuple[Floats, Indices]:
        """The values so many steps after each origin, and how old its last measured row was.

        They are NaN where too few rows lead up to the origin. `u` goes on to the last of them.
        """
        z = self.transform.forward(y) - u[: len(y)] @ self.effects
        is_known = ~np.isnan(z)
        first = int(is_known.argmax())
        latest = np.maximum.accumulate(np.where(is_known, np.arange(len(z)), -1))[origins]
        ages = origins - latest
        values = np.full(len(origins), np.nan)
        if (can := latest >= first + self.history - 1).any():
            rows = slice(first, latest.max() + 1)
            values[can] = self.of_transformed(z[rows], latest[can] - first, (steps + ages)[can])
        values = self.transform.backward(values + u[origins + steps] @ self.effects)
        if self.transform.has_floor:
            values = np.where(np.fmin.accumulate(y)[origins] >= 0, values.clip(0), values)
        return values, ages

    def of_transformed(self, z: Floats, origins: Indices, steps: Indices) -> Floats:
        """As `ahead`, without the inputs' part. The origins are measured rows."""
        parts, adjusted = decomposed(z, self.seasons)
        a = bridged(adjusted)
        values = self.combination.ahead(a, origins, steps)
        if self.remainder is not None:
            near = self.remainder.ahead(a, origins, steps)
            values = np.where(np.isnan(near), values, near)
        return values + sum(part.ahead(origins, steps) for part in parts)


def decomposed(z: Floats, seasons: Sequence[Season]) -> tuple[list[Decomposition], Floats]:
    """Each season's part, and what all of them leave."""
    parts = []
    for season in seasons:
        parts.append(season.split(z))
        z = parts[-1].adjusted
    return parts, z
