"""What the command line saves beside a model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evoplug.categories import Level
from evoplug.jobs.categories import as_numbers, levels_in
from evoplug.jobs.dataset import Dataset
from evoplug.models import Density, DynamicModel, HasInputNames, HasTargetNames, Model, supports
from evoplug.models.features import HasEncoding
from evoplug.models.queries import input_names, parts_of
from evoplug.saving import read_saved
from evoplug.saving.archive import reporting_damage
from evoplug.saving.fields import Fields
from evoplug.series.horizons import HorizonError

Score = dict[str, str | float]
_FAR = 0.25  # Of the training range.
_HEADINGS = {"rmse": "RMSE", "mae": "MAE", "r2": "R2"}


@dataclass(frozen=True)
class ModelCard:
    """A model's columns, the range or the levels of its inputs in training, and how it scored.

    The command line saves these as `about`, and prints them with ``--json``, beside the model's
    `description`, `lags` and `front`.

    - `model`, `seed`: as given to the command.
    - `inputs`, `target`, `time`: column names. A density's `target` is null, and several are joined
      by commas.
    - `low`, `high`, `levels`: each input's range in the training rows, and each category's levels.
    - `step`: a series' sampling interval, in seconds for dates and clock times, or null.
    - `split`, `train_rows`, `test_rows`: which rows were held out, and how many.
    - `group`, `measured`: the column of ``--group`` or null, and the values of ``--measured``.
    - `scores`: a dict for the model, each baseline and the formula alone. A series has them at each
      `horizon`, and for each `target` if there are several.
    - `error_by_horizon`: for each horizon of a series, its `steps`, and the RMSE of `model`,
      `linear`, `naive` and `mean`. Null marks a predictor that diverged.
    - `useful_steps`: the longest horizon at which the model is useful, or 0. Null if untested.
    - `beats_baselines`, `verdict`: the comparison, as a boolean (null if untested) and in words.

    Older files may lack `step`, `group`, `measured`, `levels`, `error_by_horizon` and
    `useful_steps`.
    """

    model: str
    inputs: list[str]
    target: str | None
    time: str | None = None
    low: list[float] | None = None
    high: list[float] | None = None
    seed: int | None = None
    split: str | None = None
    train_rows: int | None = None
    test_rows: int = 0
    scores: list[Score] = field(default_factory=list)
    beats_baselines: bool | None = None
    verdict: str = "It has not been tested on held-out rows."
    step: float | None = None
    group: str | None = None
    measured: list[float] = field(default_factory=list)
    error_by_horizon: list[dict[str, float]] = field(default_factory=list)
    useful_steps: int | None = None
    levels: dict[str, list[Level]] = field(default_factory=dict)

    @classmethod
    def of_training(
        cls, kind: str, train: Dataset, seed: int, split: str, tested: int
    ) -> "ModelCard":
        target = None if train.target is None else str(train.target.name)
        low = train.coded_inputs.min().tolist()
        high = train.coded_inputs.max().tolist()
        names = list(train.inputs)
        card = cls(
            kind, names, target, train.time_column, low, high, seed, split, len(train), tested
        )
        card = replace(card, levels=levels_in(train.inputs))
        return replace(card, group=train.group_column, measured=list(train.measured))

    def stored(self) -> dict[str, Any]:
        return asdict(self)

    def untested(self) -> "ModelCard":
        """For another model of the same training rows."""
        card = replace(self, scores=[], beats_baselines=None, verdict=ModelCard.verdict)
        return replace(card, error_by_horizon=[], useful_steps=None)

    def input_ranges(self) -> dict[str, tuple[float, float]]:
        ranges = zip(self.low or [], self.high or [], strict=False)
        return dict(zip(self.inputs, ranges, strict=False))

    def horizon_errors(self) -> list[HorizonError]:
        return [HorizonError(**point) for point in self.error_by_horizon]  # type: ignore[arg-type]

    def subject(self, is_dynamic: bool) -> str:
        sources = ", ".join(["its own past"] * is_dynamic + self.inputs)
        return f"{self.target} from {sources}" if self.target else f"the density of {sources}"

    def describe_split(self) -> str:
        which = "the last" if self.split == "last" else "a random"
        whole = "" if self.group is None else f", in whole groups of {self.group}"
        tested = f"tested on {which} {self.test_rows:,}{whole}"
        return f"Trained on {self.train_rows:,} rows, and {tested}"

    def score_table(self) -> tuple[list[str], list[list[Any]]]:
        keys = list(dict.fromkeys(key for score in self.scores for key in score))
        rows = [[score.get(key) for key in keys] for score in self.scores]
        return [_HEADINGS.get(key, key.replace("_", " ")) for key in keys], rows

    def far_outside(self, inputs: pd.DataFrame) -> NDArray[np.bool_] | None:
        """The rows with an input well beyond its training range, if that is known."""
        if self.low is None or self.high is None:
            return None
        far = is_far(as_numbers(inputs).to_numpy(), self.low, self.high)
        return np.asarray(far[:, ~inputs.columns.isin(list(self.levels))].any(axis=1))


def is_far(values: NDArray[Any], low: Sequence[float], high: Sequence[float]) -> NDArray[np.bool_]:
    margin = _FAR * np.subtract(high, low)
    return np.asarray((values < low - margin) | (values > high + margin))


def load_with_card(path: Path) -> tuple[Model, ModelCard]:
    """A saved model, with what the command line saved about it or else what it says of itself."""
    model, stored = read_saved(path)
    if not {"model", "inputs", "verdict"} <= set(stored):
        return model, _card_of_model(model)
    with reporting_damage(path, KeyError, TypeError, ValueError):
        return model, _checked(stored)


def _card_of_model(model: Model) -> ModelCard:
    kind = type(parts_of(model)[0].model).__name__
    inputs = input_names(model)
    if supports(model, DynamicModel):
        return ModelCard(kind, inputs, ", ".join(model.output_names_))
    if not supports(model, HasInputNames):
        inputs = [str(place + 1) for place in range(len(inputs))]
    targets = model.target_names_ if supports(model, HasTargetNames) else ["y"]
    card = ModelCard(kind, inputs, None if supports(model, Density) else ", ".join(targets))
    if not (supports(model, HasEncoding) and model.encoding_):
        return card
    pairs = zip(inputs, model.encoding_.levels, strict=True)
    return replace(card, levels={name: list(own) for name, own in pairs if own is not None})


def _checked(stored: dict[str, Any]) -> ModelCard:
    # Older files lack these.
    later = ("step", "group", "measured", "error_by_horizon", "useful_steps", "levels")
    defaults = ModelCard("", [], None).stored()
    fields = Fields({name: defaults[name] for name in later} | stored)
    errors = fields.list("error_by_horizon", dict)
    if not all(type(value) in (int, float) for point in errors for value in HorizonError(**point)):
        raise TypeError("an error at some horizon is not a number")
    inputs = fields.list("inputs", str)
    levels = Fields(fields.get("levels", dict))
    if not set(levels.values) <= set(inputs):
        raise ValueError("a category is no input")
    scores = fields.list("scores", dict)
    if not all(type(k) is str and type(v) in (str, float) for s in scores for k, v in s.items()):
        raise TypeError("a score is neither a number nor a name")
    return ModelCard(
        model=fields.get("model", str),
        inputs=inputs,
        target=fields.get("target", str, None),
        time=fields.get("time", str, None),
        low=fields.list("low", float, length=len(inputs)),
        high=fields.list("high", float, length=len(inputs)),
        seed=fields.get("seed", int),
        split=fields.get("split", str),
        train_rows=fields.get("train_rows", int),
        test_rows=fields.get("test_rows", int),
        scores=scores,
        beats_baselines=fields.get("beats_baselines", bool, None),
        verdict=fields.get("verdict", str),
        step=fields.get("step", float, None),
        group=fields.get("group", str, None),
        measured=fields.list("measured", float),
        error_by_horizon=errors,
        useful_steps=fields.get("useful_steps", int, None),
        levels={name: levels.list(name, str, int, float) for name in levels.values},
    )
