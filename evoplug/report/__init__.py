"""A fit as one self-contained HTML page, and a model as a notebook's cell."""

from collections.abc import Sequence
from importlib import metadata
from typing import Any

import jinja2

from evoplug.atomic import FilePath, replacing
from evoplug.describing import describe, describe_lags, is_dynamic
from evoplug.formatting import printable, spell
from evoplug.jobs.result import Trial
from evoplug.report import of_errors, of_model

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=lambda value: printable(value) if type(value) is str else value,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["spell"] = spell


def write_report(trial: Trial, sources: Sequence[str], path: FilePath) -> None:
    """`sources` are the names of the files that were fitted."""
    model = trial.model
    about = trial.about
    facts = {
        "Data": ", ".join(sources),
        "Model": about.model,
        "Inputs" if about.target else "Columns": ", ".join(about.inputs),
        "Lags": describe_lags(model),
        "Rows": about.describe_split() if about.test_rows else f"Trained on {about.train_rows:,}",
        "Seed": str(about.seed),
    }
    sections = [
        *of_errors.predictions(trial),
        *of_model.structure(model, trial.rows.columns),
        *of_model.posterior(model),
        *of_errors.residuals(trial),
        *of_model.choices(model),
        *of_model.search(model),
    ]
    page = _TEMPLATES.get_template("page.html").render(
        about=about,
        subject=about.subject(is_dynamic(model)),
        facts=facts,
        unconverged=of_model.is_unconverged(model),
        sections=sections,
        release=metadata.version("evoplug"),
    )
    with replacing(path) as stream:
        stream.write(page.encode(errors="xmlcharrefreplace"))


def model_cell(model: Any) -> str:
    """A fitted model's description and pictures, as a fragment of HTML."""
    sections = [*of_model.structure(model), *of_model.posterior(model), *of_model.choices(model)]
    pictures = [picture for section in sections for picture in section.pictures]
    return _TEMPLATES.get_template("cell.html").render(
        title=repr(model), description=describe(model), pictures=pictures
    )
