"""SciPy's bounds, with integers and choices, as a `Box` and a way back from it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from evoplug_vector.space import Box, Vector


@dataclass(frozen=True, init=False)
class Choice:
    """In place of a pair of bounds: a coordinate that takes one of these options, of any type."""

    options: tuple[Any, ...]

    def __init__(self, *options: Any) -> None:
        if len(options) == 1 and isinstance(options[0], list | range | np.ndarray):
            options = tuple(options[0])
        if not options:
            raise ValueError("A Choice needs at least one option.")
        object.__setattr__(self, "options", options)


class Coordinates:
    """The search runs in a `box` of real numbers, which leaves out any coordinate that is fixed.

    An integer, or an option's position, owns the interval that rounds to it. A *point* has all the
    coordinates, rounded.
    """

    def __init__(self, bounds: Any, integrality: Any = None) -> None:
        pairs = _pairs(bounds)
        self.choices = {at: pair for at, pair in enumerate(pairs) if isinstance(pair, Choice)}
        for at, choice in self.choices.items():
            pairs[at] = 0, len(choice.options) - 1
        try:
            lower, upper = np.array(pairs, np.float64).reshape(len(pairs), 2).T
            self.is_whole = np.full(len(pairs), False if integrality is None else integrality, bool)
        except (TypeError, ValueError):
            raise ValueError(
                f"bounds must have a (lower, upper) pair or a Choice for each coordinate, and "
                f"integrality a truth value for each, but they are {bounds!r:.60} and "
                f"{integrality!r:.40}."
            ) from None
        self.is_whole[list(self.choices)] = True
        self.lower = np.where(self.is_whole, np.ceil(lower), lower)
        self.upper = np.where(self.is_whole, np.floor(upper), upper)
        is_sound = np.isfinite(lower) & np.isfinite(upper) & (self.lower <= self.upper)
        if not is_sound.all():
            at = int(is_sound.argmin())
            raise ValueError(
                f"Bounds must be finite and hold at least one value, but coordinate {at} has "
                f"{pairs[at]}."
            )
        self.is_free = self.lower < self.upper
        if not self.is_free.any():
            raise ValueError("The bounds fix every coordinate, so there is nothing to search.")
        margin = 0.5 * self.is_whole
        self.box = Box((self.lower - margin)[self.is_free], (self.upper + margin)[self.is_free])
        self.is_real = self.is_free & ~self.is_whole
        self._is_plain = bool(self.is_real.all())

    @property
    def count(self) -> float:
        """How many points there are."""
        if self.is_real.any():
            return math.inf
        return math.prod((self.upper - self.lower + 1).tolist())

    def points(self, genomes: Any) -> Vector:
        if self._is_plain:
            return np.array(genomes)
        points = np.tile(self.lower, (len(genomes), 1))
        points[:, self.is_free] = genomes
        rounded = np.where(self.is_whole, np.rint(points), points).clip(self.lower, self.upper)
        return np.asarray(rounded + 0.0)  # The sum turns -0.0 into 0.0.

    def argument(self, point: Vector) -> Any:
        """A new array for the user's function. With a `Choice` it is an array of objects."""
        if not self.choices:
            return point.copy()
        values = point.astype(object)
        for at in np.flatnonzero(self.is_whole).tolist():
            whole = int(point[at])
            values[at] = self.choices[at].options[whole] if at in self.choices else whole
        return values

    def genome(self, x0: Any) -> Vector:
        """The inverse of `points` and `argument`."""
        try:
            point = np.array(
                [
                    self.choices[at].options.index(value) if at in self.choices else value
                    for at, value in enumerate(x0)
                ],
                np.float64,
            )
            if point.shape == self.lower.shape and all(point.clip(self.lower, self.upper) == point):
                return point[self.is_free]
        except (TypeError, ValueError):
            pass
        raise ValueError(
            f"x0 must have a value within each coordinate's bounds, but is {x0!r:.80}."
        )


def _pairs(bounds: Any) -> list[Any]:
    if hasattr(bounds, "lb") and hasattr(bounds, "ub"):
        return list(
            zip(*np.broadcast_arrays(np.ravel(bounds.lb), np.ravel(bounds.ub)), strict=True)
        )
    return list(bounds) if np.iterable(bounds) else [bounds]
