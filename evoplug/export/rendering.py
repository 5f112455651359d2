"""Fills in the templates of exported files."""

from typing import Any

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("evoplug.export"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def rendered(template: str, **values: Any) -> str:
    """Users' names must be quoted by the caller, as nothing is escaped here."""
    return _TEMPLATES.get_template(f"{template}.jinja").render(**values)
