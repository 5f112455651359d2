"""Checks on the values in an experiment's file, and the parts that they name.

A name is only ever looked up among those registered, so a file cannot name code to run.
"""

import inspect
import pkgutil
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from deap import tools

from evoplug.errors import EvoplugError, require_count, suggest
from evoplug.plugins.hooks import Kind
from evoplug.plugins.registry import registry

MAX_BYTES = 100_000
MAX_PARTS = 100
MAX_TEXT = 100

_SELECTORS: dict[str, Callable[..., Any]] = {
    name: getattr(tools, name)
    for name in (
        "selBest",
        "selNSGA2",
        "selRandom",
        "selRoulette",
        "selSPEA2",
        "selStochasticUniversalSampling",
        "selTournament",
        "selTournamentDCD",
    )
}


class ExperimentError(EvoplugError, ValueError):
    """An experiment's file cannot be read, or describes something that cannot run."""


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where in the file a mistake lies."""
    try:
        yield
    except ValueError as error:
        raise ExperimentError(f"{place}: {error}") from error


def read_toml(path: Path) -> dict[str, Any]:
    with path.open("rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"The file is above the limit of {MAX_BYTES:,} bytes. Split it.")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"This is not valid TOML in UTF-8: {error}.") from None


def table(value: object, known: Collection[str] | None = None) -> dict[str, Any]:
    """A table whose keys are all `known`, if those are given."""
    if not isinstance(value, dict):
        raise ValueError(f"This must be a table of keys and values, but is {value!r:.60}.")
    for key in value:
        if known is not None and key not in known:
            raise ValueError(f"The key {key!r:.60} is not known. {suggest(key[:MAX_TEXT], known)}")
    return value


def require_keys(given: Mapping[str, Any], *keys: str) -> None:
    if missing := [key for key in keys if key not in given]:
        raise ValueError(f"Add a value for {' and '.join(missing)}.")


def listed(name: str, value: object, most: int) -> list[Any]:
    if not isinstance(value, list) or not 0 < len(value) <= most:
        raise ValueError(f"{name} must be a list of 1 to {most:,} items, but is {value!r:.60}.")
    return value


def text(name: str, value: object) -> str:
    if not (isinstance(value, str) and value.isprintable() and 0 < len(value.strip()) <= MAX_TEXT):
        raise ValueError(
            f"{name} must be one line of 1 to {MAX_TEXT} printable characters, "
            f"but is {value!r:.60}."
        )
    return value


def part(kind: Kind, value: object) -> Any:
    """The part given as ``"name"`` or ``{name = "name", setting = value}``."""
    name, settings = _named(value)
    if "selector" in settings:
        with within("selector"):
            settings["selector"] = _selector(settings["selector"])
    for offer in registry.offers():
        if (offer.kind, offer.name) == (kind, name):
            _check_settings(offer.factory, settings)
    return registry.create(kind, name, **settings)


def _named(value: object) -> tuple[str, dict[str, Any]]:
    settings = dict(value) if isinstance(value, dict) else {"name": value}
    require_keys(settings, "name")
    return text("A name", settings.pop("name")), settings


def _selector(value: object) -> Callable[..., Any]:
    name, settings = _named(value)
    if name not in _SELECTORS:
        raise ValueError(f"No selector is named {name!r}. {suggest(name, _SELECTORS)}")
    keys = ("tournsize",) if name == "selTournament" else ()
    require_keys(table(settings, keys), *keys)
    for key in keys:
        require_count(key, settings[key], most=1000)
    return partial(_SELECTORS[name], **settings)


def _check_settings(factory: Any, settings: dict[str, Any]) -> None:
    try:
        build = pkgutil.resolve_name(factory) if isinstance(factory, str) else factory
        parameters = inspect.signature(build).parameters
    except Exception:
        return  # The registry explains a plugin that does not load.
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        table(settings, parameters)
    for key in settings.keys() & parameters.keys():
        # The text "false" would count as true.
        if isinstance(parameters[key].default, bool) and not isinstance(settings[key], bool):
            raise ValueError(f"{key} must be true or false, but is {settings[key]!r:.60}.")
