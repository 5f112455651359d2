"""What a fit's test leaves for the report."""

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
