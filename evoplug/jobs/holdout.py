"""Chooses the test rows, so that they resemble no training row more than fresh rows would."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evoplug.errors import require_between, require_choice
from evoplug.jobs.dataset import Dataset

_FEWEST_ROWS = 10
_SERIAL_CORRELATION = 0.7


@dataclass(frozen=True)
class Holdout:
    """The share of rows to hold out, and whether they are the "last", "random" or "auto"."""

    share: float
    split: str
    seed: int

    def __post_init__(self) -> None:
        require_between("--test-share", self.share, 0, 0.9)
        require_choice("--split", self.split, ("auto", "last", "random"))

    def apply(self, data: Dataset) -> tuple[Dataset, Dataset, str]:
        """The training rows, the test rows, and how they were chosen."""
        held, split = self.held_out(data)
        return data.take(~held), data.take(held), split

    def held_out(self, data: Dataset) -> tuple[NDArray[np.bool_], str]:
        if self.share and len(data) < _FEWEST_ROWS:
            raise ValueError(
                f"There are only {len(data)} usable rows, and a test needs {_FEWEST_ROWS}. Give "
                f"more, or pass --test-share 0."
            )
        split = self.split
        if split == "auto":
            split = "last" if data.times is not None or looks_like_a_series(data) else "random"
        if not self.share:
            held = np.zeros(len(data), bool)
        elif split == "last":
            held = self._highest(np.arange(len(data)) if data.times is None else data.times)
        else:
            held = self._highest(self._random_ranks(data.columns))
        if held.all():
            raise ValueError("All rows have the same time, so none is last. Pass --time none.")
        return held, split

    def _highest(self, ranks: NDArray[Any]) -> NDArray[np.bool_]:
        """Rows of one rank stay together, and a row with none is trained on."""
        ranks = np.nan_to_num(ranks, nan=-np.inf)
        return np.asarray(ranks >= np.sort(ranks)[-max(2, round(self.share * len(ranks)))])

    def _random_ranks(self, columns: pd.DataFrame) -> NDArray[np.float64]:
        """Copies of a row share a rank, unless values are so few that fresh rows repeat too."""
        copies, distinct = pd.factorize(pd.util.hash_pandas_object(columns, index=False))
        rng = np.random.default_rng(self.seed)
        if len(distinct) < max(20, len(columns) / 20):
            return rng.random(len(columns))
        return np.asarray(rng.random(len(distinct))[copies])


def looks_like_a_series(data: Dataset) -> bool:
    """Whether neighbouring rows are alike, other than through sorting by a column."""
    # Beside a time column, one that only rises is a meter's total rather than a sort key.
    if data.times is None and any(_is_sorted(column) for _, column in data.columns.items()):
        return False
    modelled = data.inputs if data.target is None else data.target.to_frame()
    with np.errstate(all="ignore"):
        return any(column.autocorr() > _SERIAL_CORRELATION for _, column in modelled.items())


def _is_sorted(column: pd.Series) -> bool:
    steps = np.diff(column.dropna())
    return bool((steps != 0).mean() > 0.5 and ((steps >= 0).all() or (steps <= 0).all()))
