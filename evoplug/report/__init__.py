"""A fit as one self-contained HTML page.

Every report has a summary of the columns, lags, verdict and scores, and the model's description and
pictures. The other sections appear where they apply:

- Predictions with intervals, and errors against predictions, for a regressor or a dynamic model.
- The error against the horizon, for a series with held-out rows.
- The response, for a dynamic model with inputs.
- The errors' correlation with their past and with the first 20 inputs, for rows in order.
- The posterior, the front of size against error, each input's relevance and the search, for a model
  that has those extras.

It draws held-out rows, or training rows after ``--test-share 0``. A curve shows up to 400 rows, and
a scatter 1,000 with the extreme ones, so a page is about 1 MB at most. Scores and tests use the
rows that are not drawn too.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib import metadata

from evoplug.atomic import FilePath, replacing
from evoplug.categories.cells import listed
from evoplug.jobs.result import FitResult
from evoplug.models import DynamicModel, supports
from evoplug.models.queries import describe_lags
from evoplug.plots import sections as of_model
from evoplug.plots.rendering import Image, Section, templates_of
from evoplug.plots.response import figures, pictures, response_of
from evoplug.report import of_errors

_TEMPLATES = templates_of(__name__)


def write_report(result: FitResult, sources: Sequence[str], path: FilePath) -> None:
    """`sources` are the names of the files that were fitted."""
    model = result.model
    card = result.card
    is_dynamic = supports(model, DynamicModel)
    facts = {
        "Data": ", ".join(sources),
        "Model": card.model,
        "Inputs" if card.target else "Columns": ", ".join(card.inputs),
        "Levels": "; ".join(f"{name}: {listed(own)}" for name, own in card.levels.items()),
        "Lags": describe_lags(model),
        "Rows": card.describe_split() if card.test_rows else f"Trained on {card.train_rows:,}",
        "Seed": str(card.seed),
    }
    sections = [
        *_for_each_target(of_errors.predictions, result),
        *_for_each_target(of_errors.horizons, result),
        *of_model.structure(model, result.rows.columns),
        *_response(result),
        *of_model.posterior(model),
        *_for_each_target(of_errors.residuals, result),
        *of_model.choices(model),
        *of_model.search(model),
    ]
    page = _TEMPLATES.get_template("page.html").render(
        card=card,
        subject=card.subject(is_dynamic),
        is_dynamic=is_dynamic,
        facts=facts,
        unconverged=of_model.is_unconverged(model),
        sections=sections,
        release=metadata.version("evoplug"),
    )
    with replacing(path) as stream:
        stream.write(page.encode(errors="xmlcharrefreplace"))


def _response(result: FitResult) -> Iterator[Section]:
    try:
        response = response_of(result.model, result.card.input_ranges())
    except ValueError as error:  # It has no equations, or too many states.
        yield Section("The response", f"It is not shown. {error}")
        return
    if response is not None:
        tables = figures(response)
        images = [Image.of(picture.caption, picture.draw) for picture in pictures(response)]
        yield Section("The response", response.summary(), images, table=tables.get("Gains"))
        if "Poles" in tables and tables["Poles"][1]:
            text = "Of the model linearised there. A negative time constant means growth."
            yield Section("Poles and time constants", text, table=tables["Poles"])


def _for_each_target(
    sections_of: Callable[[FitResult], Iterator[Section]], result: FitResult
) -> Iterator[Section]:
    if not result.by_target:
        yield from sections_of(result)
    for own in result.by_target:
        for section in sections_of(own):
            yield replace(section, title=f"{own.card.target}: {section.title}")
