"""The sections on the model itself. Each appears if the model has the extras that it shows."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from evoplug.models import Model, queries
from evoplug.plots.models import MOST_BARS, plot_front, plot_inclusion, plot_relevance, plot_sizes
from evoplug.plots.rendering import Image, Section
from evoplug.plots.search import plot_progress, plot_rates

_TALLEST_INCHES = 41.2  # Four printed pages. A taller picture is left out.


def structure(model: Model, rows: pd.DataFrame | None = None) -> Iterator[Section]:
    """The model's description and its own pictures, which may show the `rows`."""
    images = [
        Image.of(picture.caption, picture.draw, picture.size)
        for picture in queries.pictures_of(model, rows)
        if picture.size[1] <= _TALLEST_INCHES
    ]
    listing = queries.description_of(model)
    yield Section("The model", pictures=images, listing=listing, wraps=queries.has_formula(model))


def posterior(model: Model) -> Iterator[Section]:
    if (summary := queries.posterior_of(model)) is None:
        return
    images = [Image.of("How probable each size is.", partial(plot_sizes, model))]
    if summary.inclusion is not None:
        caption = "How probable it is that the model uses each input."
        images.append(Image.of(caption, partial(plot_inclusion, model)))
    statistics = summary.diagnostics["statistics"]
    rows = [[name, figures["r_hat"], figures["ess"]] for name, figures in statistics.items()]
    table = ["statistic", "R-hat", "effective draws"], rows
    yield Section("The posterior", summary.diagnostics["message"], images, table=table)


def is_unconverged(model: Model) -> bool:
    summary = queries.posterior_of(model)
    return summary is not None and not summary.diagnostics["converged"]


def choices(model: Model) -> Iterator[Section]:
    images = []
    if (front := queries.front_of(model)) and len(front.rmse) > 1:
        caption = "The best model of each size. The ring marks the one in the formula."
        images.append(Image.of(caption, partial(plot_front, model)))
    if len(shares := queries.relevance_of(model)) > 1 and any(shares.values()):
        caption = "How much the predictions depend on each input."
        caption += f" The top {MOST_BARS} are shown." * (len(shares) > MOST_BARS)
        images.append(Image.of(caption, partial(plot_relevance, model)))
    if images:
        yield Section("Size and relevance", pictures=images)


def search(model: Model) -> Iterator[Section]:
    if (logbook := queries.logbook_of(model)) is None:
        return
    caption = "Progress. A line that still climbs at the end would gain from a longer search."
    images = [Image.of(caption, partial(plot_progress, logbook))]
    if logbook.chapters:
        caption = "Operator rates: how likely each kind of change was to be tried."
        images.append(Image.of(caption, partial(plot_rates, logbook)))
    text = f"{logbook[-1]['gen']:,} generations and {logbook[-1]['evaluations']:,} evaluations."
    yield Section("The search", text, images)
