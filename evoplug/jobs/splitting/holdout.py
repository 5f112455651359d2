"""Chooses the test rows, so that they resemble no training row more than fresh rows would."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from evoplug.errors import require_between, require_choice
from evoplug.jobs.categories import as_numbers
from evoplug.jobs.dataset import Dataset
from evoplug.jobs.splitting.copies import copy_groups, pasted_rows
from evoplug.jobs.splitting.order import follow_one_another, sequence_of
from evoplug.numerics.arrays import Bools, Floats, Indices

_FEWEST_ROWS = 10
# Mixed into the seed, since the user's data may have been drawn from ``default_rng(seed)``.
_STREAM = int.from_bytes(b"evoplug holdout")


class Split(NamedTuple):
    """Which rows are `held` out, and whether they are the "last" or "random" ones.

    `groups` number the rows that stay together, from 0 in the order in which they are trained on.
    """

    held: Bools
    how: str
    groups: Indices
    notes: list[str]


@dataclass(frozen=True)
class Holdout:
    """The share of rows to hold out, and whether they are the "last", "random" or "auto"."""

    share: float
    split: str
    seed: int

    def __post_init__(self) -> None:
        require_between("--test-share", self.share, 0, 0.9)
        require_choice("--split", self.split, ("auto", "last", "random"))

    def of_table(self, data: Dataset) -> Split:
        """Keeps the stated groups whole, or else the copies of a row."""
        self._require_rows(data)
        sequence = None if self.split == "random" else sequence_of(data)
        if sequence is None and self.split == "last":
            sequence = np.arange(len(data), dtype=np.float64)
        groups = data.groups
        notes = []
        if groups is None and not self.share:
            groups = np.arange(len(data))
        elif groups is None and sequence is not None and follow_one_another(data, sequence):
            groups = _groups_in_a_series(data)
        elif groups is None:
            groups = _copies(data)
            if copies := np.count_nonzero(np.bincount(groups)[groups] > 1):
                notes.append(
                    f"{copies:,} rows are copies or near copies of others, and stay with them on "
                    f"one side of the split. To say which rows belong together, pass --group."
                )
        if sequence is not None:
            ranks = _earliest(sequence, groups, parts_ties=data.group_column is not None)
            return self._split(ranks, groups, "last", data, notes)
        rng = np.random.default_rng([_STREAM, self.seed])
        ranks = rng.permutation(groups.max() + 1)[groups].astype(np.float64)
        return self._split(ranks, groups, "random", data, notes)

    def of_series(self, data: Dataset) -> Split:
        """The latest rows or, if groups are stated, the last groups."""
        if self.split == "random":
            raise ValueError("A series is tested on its last rows. Leave --split random out.")
        self._require_rows(data)
        ranks = np.arange(len(data), dtype=np.float64) if data.times is None else data.times
        groups = np.arange(len(data)) if data.groups is None else data.groups
        ranks = _earliest(ranks, groups, parts_ties=data.group_column is not None)
        return self._split(ranks, groups, "last", data, [])

    def _require_rows(self, data: Dataset) -> None:
        if self.share and len(data) < _FEWEST_ROWS:
            raise ValueError(
                f"There are only {len(data)} usable rows, and a test needs {_FEWEST_ROWS}. Give "
                f"more, or pass --test-share 0."
            )

    def _split(
        self, ranks: Floats, groups: Indices, how: str, data: Dataset, notes: list[str]
    ) -> Split:
        """Holds out the highest ranks. Rows of one rank stay together."""
        _, places, sizes = np.unique(ranks, return_inverse=True, return_counts=True)
        groups = np.unique(places * (groups.max() + 1) + groups, return_inverse=True)[1]
        if not self.share:
            return Split(np.zeros(len(ranks), bool), how, groups, notes)
        if len(sizes) < 2 and data.group_column is not None:
            raise ValueError(f"All rows have the same {data.group_column!r}. Leave --group out.")
        if len(sizes) < 2:
            raise ValueError("All rows have the same time, so none is last. Pass --time none.")
        after_each = len(ranks) - sizes.cumsum()[:-1]
        misses = np.abs(after_each - max(2, round(self.share * len(ranks))))
        return Split(places > misses.argmin(), how, groups, notes)


def _groups_in_a_series(data: Dataset) -> Indices:
    """Only copies that stand together, since a series that returns to a state will do so again."""
    if (pasted := pasted_rows(as_numbers(data.columns))) is not None:
        return pasted
    return np.append(0, np.cumsum(np.diff(_copies(data)) != 0))


def _copies(data: Dataset) -> Indices:
    """By the numbers alone, since rows that merely share a level or a gap are no copies."""
    numbers = data.numeric_inputs
    known = numbers.notna().any(axis=1).to_numpy()
    groups = len(data) + np.arange(len(data))
    if np.count_nonzero(known) > 1:
        target = None if data.target is None else data.target[known]
        groups[known] = copy_groups(numbers[known], target)
    return np.asarray(np.unique(groups, return_inverse=True)[1])


def _earliest(times: Floats, groups: Indices, parts_ties: bool) -> Floats:
    """Ranks each row by when its group begins. A row with no time comes first.

    Stated groups may all begin together, and with `parts_ties` then come in the table's order.
    """
    times = np.nan_to_num(times, nan=-np.inf)
    starts = pd.Series(times).groupby(groups).transform("min")
    return np.asarray(starts.groupby([starts, groups]).ngroup() if parts_ties else starts, float)
