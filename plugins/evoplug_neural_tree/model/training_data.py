"""The training data, and the share of it that each member learns from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evoplug.narx import Feedback, ages_since
from evoplug.numerics.arrays import Bools, Floats, Indices
from evoplug_neural_tree.kernels.evaluation import LANES, in_blocks
from evoplug_neural_tree.kernels.least_squares import Rows
from evoplug_neural_tree.kernels.warping import Warps

NO_LOOPS = np.empty((0, 3), np.int32)
_HELD_OUT = 0.12
_LARGEST_BAG = 6000
_PIECES = 50  # Of a series, whose rows are held out in blocks.
_PIECES_OF_A_SAMPLE = 8
_LATEST_RESTART = 16  # As one over the share of the record.


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Standardised rows. A series has a `feedback`, even if that has no loops.

    The noise is Student's t if it has a finite number of degrees of `freedom`, and else normal.
    """

    X: Floats
    Y: Floats
    weights: Floats
    feedback: Feedback | None = None
    warps: Warps = field(default_factory=Warps.none)
    freedom: float = math.inf
    fingerprint_name = "Data"

    def __len__(self) -> int:
        return len(self.X)

    @property
    def loops(self) -> NDArray[np.int32]:
        return NO_LOOPS if self.feedback is None else self.feedback.loops

    @property
    def is_dynamic(self) -> bool:
        """Whether the model will be fed its own outputs, even if it is fitted one step ahead."""
        return self.feedback is not None and (len(self.loops) > 0 or self.feedback.horizon == 1)

    @cached_property
    def extremes(self) -> Floats:
        """The lowest and the highest value of each output."""
        fitted = self.Y[self.weights > 0]
        return np.array([fitted.min(axis=0), fitted.max(axis=0)])

    @cached_property
    def box(self) -> Floats:
        """The lowest and the highest value of each input."""
        return np.array([self.X.min(axis=0), self.X.max(axis=0)])

    def sample(self, seed: int, count: float) -> Indices:
        """About `count` rows in their order: of a series, in a few long pieces."""
        size = len(self)
        share = min(count / len(self), 1.0)
        pieces = size
        if self.feedback is not None:
            pieces = min(size, _PIECES if share > 0.5 else round(_PIECES_OF_A_SAMPLE / share))
        taken = np.random.default_rng(seed).permutation(pieces) < max(1, round(share * pieces))
        return np.flatnonzero(taken[np.arange(size) * pieces // size])

    def in_bag(self, bag: int) -> Indices:
        """A free run holds out one long block. Short ones would share their neighbours' drift."""
        count = min(math.floor((1 - _HELD_OUT) * len(self)), _LARGEST_BAG)
        if not len(self.loops) or 2 * count <= len(self):
            return self.sample(bag, count)
        first = np.random.default_rng(bag).integers(len(self))
        return np.sort((first + np.arange(count)) % len(self))

    def unseen(self, chosen: Indices, bags: Sequence[int]) -> Bools:
        """Rows at `chosen` x `bags`: which are held out. If none is, the first bag's all count."""
        unseen = np.column_stack([~np.isin(chosen, self.in_bag(bag)) for bag in bags])
        unseen[:, 0] |= not unseen.any()
        return unseen

    def bag_rows(self, bag: int) -> Rows:
        """A free run goes on through the rows that are held out, unless they are most."""
        inside = self.in_bag(bag)
        if not len(self.loops) or len(self) > 1.25 * _LARGEST_BAG:
            return self.rows(inside, bag)
        rows = self.rows(np.arange(len(self)), bag)
        rows.weights[np.delete(np.arange(len(self)), inside)] = 0.0
        return rows

    def ages(self, chosen: Indices, bag: int | None = None) -> NDArray[np.int32]:
        """For a free run over the rows at `chosen`, which a `bag` restarts at rows of its own.

        A run begins from noisy measurements. Members must not all bend to the same noise.
        """
        if self.feedback is None or not len(self.loops):
            return np.zeros(len(chosen), np.int32)
        opens = np.diff(chosen, prepend=-2) != 1
        if horizon := self.feedback.horizon:
            opens |= (chosen + (bag or 0) % horizon) % horizon == 0
        elif bag is not None:
            opens[bag % (1 + len(chosen) // _LATEST_RESTART)] = True
        return np.asarray(np.minimum(self.feedback.ages[chosen], ages_since(opens)), np.int32)

    def rows(self, chosen: Indices, bag: int | None = None) -> Rows:
        padding = 0, -len(chosen) % LANES
        targets = np.ascontiguousarray(np.pad(self.Y[chosen].T, ((0, 0), padding)))
        weights = np.pad(self.weights[chosen], padding)
        blocks = in_blocks(self.warps.appended(self.X[chosen]))
        return Rows(blocks, targets, weights, self.ages(chosen, bag), self.loops, self.freedom)
