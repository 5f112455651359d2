"""The temperatures of a population of chains, and how they tune themselves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from numbers import Real

import numpy as np

from evoplug.errors import require_between, require_count

MAX_RUNGS = 100

_FIRST_RATIO = 0.6
# In log beta. The second keeps the hottest from underflowing.
_LEAST_GAP = 1e-4
_MOST_GAP = 7.0


@dataclass(frozen=True)
class Ladder:
    """Inverse temperatures. A chain at `beta` samples ``prior * likelihood ** beta``.

    The population is shared equally among up to 100 rungs, coldest first. Every generation ends
    with offers to exchange states, between rungs 0-1, 2-3 and so on, and then 1-2, 3-4 and so on.
    They cost no evaluation, and the logbook counts them as ``exchange 0-1`` and so on. The log
    likelihood is the score less the problem's `log_prior`, or else the representation's.

    Parameters
    ----------
    rungs
        Their number: warm-up then spaces them so that `exchange_rate` of exchanges are accepted.
        Or a list that falls from 1, to 0 at the least: warm-up keeps its ends, and moves the rest
        until all neighbours exchange equally often. 0 needs a proper prior.
    tune
        False keeps the rungs where they start. A number of them starts at 1, 0.6, 0.36 and so on.
    """

    rungs: int | Sequence[float] = 8
    tune: bool = True
    exchange_rate: float = 0.3

    def __post_init__(self) -> None:
        require_between("exchange_rate", self.exchange_rate, 0.01, 0.99)
        if not isinstance(self.rungs, list | tuple | np.ndarray):
            require_count("rungs", self.rungs, most=MAX_RUNGS)
            return
        betas = tuple(float(beta) if isinstance(beta, Real) else math.nan for beta in self.rungs)
        falling = all(cold > hot >= 0 for cold, hot in pairwise(betas))
        if not (0 < len(betas) <= MAX_RUNGS and betas[0] == 1 and falling):
            raise ValueError(
                f"rungs must be up to {MAX_RUNGS} inverse temperatures that start at 1 and fall, "
                f"to 0 at the least, such as [1, 0.3, 0], but is {self.rungs!r:.80}."
            )
        object.__setattr__(self, "rungs", betas)

    @property
    def first_betas(self) -> tuple[float, ...]:
        if isinstance(self.rungs, Sequence):
            return tuple(self.rungs)
        return tuple(_FIRST_RATIO**rung for rung in range(self.rungs))

    def tuned(
        self, betas: tuple[float, ...], chances: Sequence[float], gain: float
    ) -> tuple[float, ...]:
        """Widen each gap whose chance of an exchange was above the goal, and narrow the others."""
        pinned = isinstance(self.rungs, Sequence)
        if not self.tune or len(betas) < 2 + pinned:
            return betas
        goal = sum(chances) / len(chances) if pinned else self.exchange_rate
        gaps = [
            min(max(math.log(cold / hot) * math.exp(gain * (chance - goal)), _LEAST_GAP), _MOST_GAP)
            for (cold, hot), chance in zip(pairwise(betas), chances, strict=True)
            if hot
        ]
        stretch = -math.log(betas[-1]) / sum(gaps) if pinned and betas[-1] else 1.0
        moved = (1.0, *(math.exp(-stretch * depth) for depth in accumulate(gaps)))
        return (*moved[: len(betas) - 1], betas[-1]) if pinned else moved
