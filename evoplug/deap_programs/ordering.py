"""Scores that rank as a program's own subclass of `Fitness` says."""

import copy
import math
from functools import lru_cache
from typing import Any

from deap import base

from evoplug.engine.individual import Scores, as_tuple

_COMPARISONS = ("__lt__", "__le__", "__gt__", "__ge__", "dominates")


def _overrides(cls: type, method: str) -> bool:
    return getattr(cls, method) is not getattr(base.Fitness, method)


@lru_cache(maxsize=16)
def has_own_order(cls: type) -> bool:
    return any(_overrides(cls, method) for method in _COMPARISONS)


class _OwnOrder:
    """Compares by `fitness`. Against a plain number, such as a target, it is its own value."""

    _fitness: Any

    @property
    def fitness(self) -> Any:
        """A copy, on which a selector may write."""
        return copy.copy(self._fitness)

    @property
    def is_partial(self) -> bool:
        """Whether the class says who dominates, so that the best are a front."""
        return _overrides(type(self._fitness), "dominates") and isinstance(self, tuple)

    def _order(self, other: Any) -> int:
        if not isinstance(other, _OwnOrder):
            mine, theirs = tuple(self._fitness.wvalues), as_tuple(other)
            return int(mine > theirs) - int(mine < theirs)
        mine, theirs = self._fitness, other._fitness
        failed = [max(side.wvalues) == -math.inf for side in (mine, theirs)]
        if any(failed):
            return int(failed[1]) - int(failed[0])
        cls = type(mine)
        # A subclass may define only one of the comparisons, and the others then disagree with it.
        if _overrides(cls, "__lt__") or _overrides(cls, "__ge__"):
            return int(not theirs >= mine) - int(not mine >= theirs)
        return int(mine > theirs) - int(theirs > mine)

    def __lt__(self, other: Any) -> bool:
        return self._order(other) < 0

    def __le__(self, other: Any) -> bool:
        return self._order(other) <= 0

    def __gt__(self, other: Any) -> bool:
        return self._order(other) > 0

    def __ge__(self, other: Any) -> bool:
        return self._order(other) >= 0

    def __sub__(self, other: Any) -> float:
        """How far apart the values are, with the sign that the order gives."""
        sign = self._order(other)
        if self.is_partial and isinstance(other, _OwnOrder):
            sign = self._fitness.dominates(other._fitness) - other._fitness.dominates(self._fitness)
        theirs = other._fitness.wvalues if isinstance(other, _OwnOrder) else as_tuple(other)
        pairs = zip(self._fitness.wvalues, theirs, strict=True)
        return float(sign and sign * sum(abs(a - b) for a, b in pairs if a != b))


class _OrderedScore(_OwnOrder, float):
    pass


class _OrderedScores(_OwnOrder, Scores):
    pass


def ordered_by(fitness: base.Fitness) -> Any:
    """The weighted values of `fitness`, as a score that ranks as it does."""
    values = fitness.wvalues
    score = _OrderedScores(values) if len(values) > 1 else _OrderedScore(values[0])
    score._fitness = copy.copy(fitness)
    return score
