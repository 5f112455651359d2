"""Checks of the extras that any kind of model may have."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from evoplug.models import (
    Front,
    HasDescription,
    HasFront,
    HasRelevance,
    Model,
    Picture,
    Renamable,
    queries,
    supports,
)
from evoplug.testing.support import require


def agree(one: ArrayLike, other: ArrayLike) -> bool:
    """Whether they have one shape, and the same values but for rounding."""
    return np.shape(one) == np.shape(other) and np.allclose(one, other, atol=1e-6, equal_nan=True)


def check_intervals(model: object, at_coverage: Callable[[float], ArrayLike], n_rows: int) -> None:
    narrow, wide = (np.asarray(at_coverage(coverage)) for coverage in (0.5, 0.9))
    require(wide.shape == (n_rows, 2), model, "must give intervals' two ends along a last axis.")
    widths = np.diff(narrow), np.diff(wide)
    require(
        (widths[0] >= 0).all() and (widths[1] >= widths[0]).all() and (widths[1] > widths[0]).any(),
        model,
        "must give intervals with the lower end first, which widen with the coverage.",
    )


def check_extras(model: Model, rows: pd.DataFrame) -> None:
    """`rows` are those that the model was fitted to."""
    for part, names in queries.parts_of(model):
        _check_part(part, names)
    for picture in [*queries.pictures_of(model), *queries.pictures_of(model, rows)]:
        require(isinstance(picture, Picture), model, "must list each picture as a Picture.")
        ax = Figure(picture.size).add_subplot()
        blank = len(ax.get_children())
        picture.draw(ax=ax)
        is_drawn = len(ax.get_children()) > blank
        require(is_drawn, model, f"drew nothing on the axes given to the picture {picture.name!r}.")
    if (summary := queries.posterior_of(model)) is not None:
        is_whole = agree(sum(summary.sizes.values()), 1.0)
        require(is_whole, model, "has sizes whose posterior probabilities do not add up to 1.")
    if supports(model, HasFront):
        front = model.size_front()
        require(isinstance(front, Front), model, "must give a Front from size_front.")
        for nodes in front.rmse:
            picked = model.pick(nodes)
            require(
                isinstance(picked, type(model)) and picked.size_front().shown == nodes,
                model,
                f"must give its own kind of model, with {nodes} nodes, from pick({nodes}).",
            )


def _check_part(model: Model, names: list[str]) -> None:
    if supports(model, HasDescription):
        require(isinstance(model.describe(), str), model, "must return text from describe.")
    if supports(model, HasRelevance):
        shares = np.asarray(model.feature_importances_)
        require(
            shares.shape == (len(names),) and (shares >= 0).all(),
            model,
            "must have a share for each input in feature_importances_, and none below 0.",
        )
    if supports(model, Renamable):
        before = queries.input_names(model)
        others = [f"other {name}" for name in names]
        renamed = model.with_names(others, ["other"])
        require(
            (queries.input_names(renamed), queries.input_names(model)) == (others, before),
            model,
            "must give the new names to a copy in with_names, and keep its own.",
        )
