"""A fitted model as a notebook's cell."""

from evoplug.models import Model
from evoplug.models.queries import description_of
from evoplug.plots import sections
from evoplug.plots.rendering import templates_of

_TEMPLATES = templates_of("evoplug.plots")


def model_cell(model: Model) -> str:
    """A fitted model's description and pictures, as a fragment of HTML."""
    shown = [*sections.structure(model), *sections.posterior(model), *sections.choices(model)]
    pictures = [picture for section in shown for picture in section.pictures]
    return _TEMPLATES.get_template("cell.html").render(
        title=repr(model), description=description_of(model), pictures=pictures
    )
