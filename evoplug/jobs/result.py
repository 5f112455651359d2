"""What a fit's test leaves for the report.

A table's linear baseline is ridge or lasso regression, with the penalty that does best on five
folds of the training rows. The folds keep groups and order. A series' is a `TunedLinear`.

A series' naive baseline is the last measured value or season. In free run it is the training mean,
if that is nearer or there is an input.

A density's baseline is one normal distribution with a full covariance. If it is tested on its last
rows, it must also beat that normal moved to their mean.

A lead must pass Student's one-sided test at 97.5% over 20 blocks of held-out rows, which keep
groups whole. If neighbouring blocks are alike, 10 or 5 are used. The model must also beat the
held-out rows' own mean, since after a drift every baseline may do worse than that. The JSON has the
verdict as `beats_baselines`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evoplug.jobs.card import ModelCard
from evoplug.jobs.dataset import Dataset
from evoplug.models import Model

FORMULA = "formula alone"


@dataclass(frozen=True, eq=False)
class Trace:
    """Predictions for each of a result's rows, at a horizon such as "one-step"; NaN where none."""

    horizon: str | None
    predicted: NDArray[np.float64]
    interval: NDArray[np.float64] | None
    linear: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class FitResult:
    """`rows` are the held-out ones, or the training rows if none were held out.

    A fit of several targets has no `traces` of its own, but a result for each in `by_target`.
    """

    model: Model
    card: ModelCard
    rows: Dataset
    traces: Sequence[Trace] = ()
    by_target: Sequence["FitResult"] = ()
