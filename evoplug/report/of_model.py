"""The sections on the model itself. Each appears if the estimator has what it shows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from evoplug import plots
from evoplug.describing import describe, front_of, joint_names, named_estimators, size_posterior
from evoplug.plots.models import MOST_BARS
from evoplug.report.parts import Picture, Section

_MOST_COLUMNS = 6
_MOST_LEAVES = 150


def structure(model: Any, rows: pd.DataFrame | None = None) -> Iterator[Section]:
    """`rows` are drawn under a mixture."""
    estimator = named_estimators(model)[0]
    pictures = []
    if hasattr(estimator, "plot_tree"):
        tree = estimator.tree_[0] if isinstance(estimator.tree_, list) else estimator.tree_
        if (leaves := int((tree.labels >= 0).sum())) <= _MOST_LEAVES:
            caption = "The tree, in scaled units. Blue weights are positive and orange negative."
            size = min(3.2 + 1.5 * tree.depth, 11), 0.6 + 0.27 * leaves
            pictures.append(Picture.of(caption, partial(plots.plot_tree, model), size))
    if hasattr(estimator, "mixture_"):
        pictures += _mixture_pictures(model, estimator, rows)
    is_formula = hasattr(estimator, "to_text")
    yield Section("The model", pictures=pictures, listing=describe(model), wraps=is_formula)


def posterior(model: Any) -> Iterator[Section]:
    if not size_posterior(model)[1]:
        return
    estimator = named_estimators(model)[0]
    pictures = [Picture.of("How probable each size is.", partial(plots.plot_sizes, model))]
    if hasattr(estimator, "inclusion_probabilities_"):
        caption = "How probable it is that the model uses each input."
        pictures.append(Picture.of(caption, partial(plots.plot_inclusion, model)))
    diagnostics = estimator.diagnostics_
    rows = [[name, each["r_hat"], each["ess"]] for name, each in diagnostics["statistics"].items()]
    table = ["statistic", "R-hat", "effective draws"], rows
    yield Section("The posterior", diagnostics["message"], pictures, table=table)


def is_unconverged(model: Any) -> bool:
    is_sampled = bool(size_posterior(model)[1])
    return is_sampled and not named_estimators(model)[0].diagnostics_["converged"]


def choices(model: Any) -> Iterator[Section]:
    estimator = named_estimators(model)[0]
    pictures = []
    if len(front_of(model)) > 1:
        caption = "The best tree of each size. The ring marks the one in the formula."
        pictures.append(Picture.of(caption, partial(plots.plot_front, model)))
    if len(shares := getattr(estimator, "feature_importances_", [])) > 1 and np.any(shares):
        caption = "How much the predictions depend on each input."
        caption += f" The top {MOST_BARS} are shown." * (len(shares) > MOST_BARS)
        pictures.append(Picture.of(caption, partial(plots.plot_relevance, model)))
    if pictures:
        yield Section("Size and relevance", pictures=pictures)


def search(model: Any) -> Iterator[Section]:
    logbook = getattr(named_estimators(model)[0], "logbook_", None)
    if not logbook:
        return
    caption = "Progress. A line that still climbs at the end would gain from a longer search."
    pictures = [Picture.of(caption, partial(plots.plot_progress, logbook))]
    if logbook.chapters:
        caption = "Operator rates: how likely each kind of change was to be tried."
        pictures.append(Picture.of(caption, partial(plots.plot_rates, logbook)))
    text = f"{logbook[-1]['gen']:,} generations and {logbook[-1]['evaluations']:,} evaluations."
    yield Section("The search", text, pictures)


def _mixture_pictures(model: Any, estimator: Any, rows: pd.DataFrame | None) -> Iterator[Picture]:
    names = joint_names(estimator)
    if hasattr(estimator, "score_samples"):
        views = [[name] for name in names[:_MOST_COLUMNS]]
        views += [[names[0], name] for name in names[1:4]]
    else:
        views = [[name, names[-1]] for name in names[:-1][:_MOST_COLUMNS]]
    for columns in views:
        points = rows[columns] if rows is not None and set(columns) <= set(rows) else None
        caption = "The density is blue" if len(columns) == 1 else "Shades hold 50%, 90% and 99%"
        caption += ", and components are orange."
        yield Picture.of(caption, partial(plots.plot_mixture, model, columns, points))
