"""A MkDocs hook. It adds the README, the changelog, the examples and a generated reference.

A public name with no docstring, an unexplained parameter or no example fails the strict build.
"""

import dataclasses
import importlib
import inspect
import json
import logging
import pkgutil
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import evoplug as ep
from evoplug.cli import app

ROOT = Path(__file__).parents[2]
# Each one's `__all__` is public.
PACKAGES = Path(__file__).with_name("packages.txt").read_text("utf-8").split()
PARTS = "problem representation mating operator acceptance refiner survival scheduler"
# The headings of three pages, and the modules or names whose docstrings stand under them.
COMMAND_RULES = {
    "Status, repeated options and limits": "evoplug.cli:main",
    "Columns and rows": "evoplug.jobs.columns",
    "Held-out rows": "evoplug.jobs.splitting",
    "Baselines": "evoplug.jobs.result",
    "Series": "evoplug.jobs.dynamic",
    "Error against the horizon": "evoplug.series.horizons",
    "Predictions": "evoplug.jobs.prediction",
    "The report": "evoplug.report",
    "What inspect prints": "evoplug.cli.inspect",
    "Options and a model's settings": "evoplug.jobs.kinds",
}
SHARED_FIELDS = {
    "The container": "evoplug.saving.archive",
    "A model": "evoplug.saving",
    "What the command line adds": "evoplug.jobs.card:ModelCard",
    "An encoding": "evoplug.categories:Encoding.stored",
    "The signals": "evoplug.series.signals.layout:Layout.fields",
    "Any BaseDynamicModel": "evoplug.identification:BaseDynamicModel.shared_fields",
}
METHODS = {
    "The default trees": "evoplug_neural_tree.training",
    "Heavy tails": "evoplug_neural_tree.auto.tails",
    "Categories and missing inputs": "evoplug_neural_tree.encoded",
    "Formulas": "evoplug_neural_tree.formula.fit",
    "Formulas under the default method": "evoplug_neural_tree.formula.beside",
    "Sampled trees": "evoplug_neural_tree.posterior.fit",
    "Zhang and Cho's trees": "evoplug_neural_tree.zhang_cho.fit",
    "Choosing a dynamic model": "evoplug.identification.contest",
    "Hidden state": "evoplug_state_space.estimator",
}

log = logging.getLogger("mkdocs.reference")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = {
        "index.md": _read(ROOT / "README.md"),
        "changelog.md": _read(ROOT / "CHANGELOG.md"),
        **dict(_examples()),
    }
    guides = {page.src_uri: page.content_string for page in files.documentation_pages()}
    listed: dict[int, str] = {}  # The public name of each class or function, by its id.
    references = {
        f"reference/{package}.md": _reference(package, guides | pages, listed)
        for package in PACKAGES
    }
    references["reference/parts.md"] = _registered_parts(listed)
    references["reference/commands.md"] = _page("Commands", *_commands(), *_notes(COMMAND_RULES))
    references["reference/fields.md"] = _page("Saved fields", *_notes(SHARED_FIELDS), *_codecs())
    references["reference/methods.md"] = _page("Methods", *_notes(METHODS))
    for name, text in (pages | references).items():
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Turns links that suit the repository into those of the site."""
    markdown = re.sub(r'(\]\(|src=")docs/', r"\1", markdown)
    markdown = markdown.replace("](CHANGELOG.md", "](changelog.md")
    example = r"\]\((?:\.\./)?examples/(\w+)(?:\.py|\.toml|/[\w./]*)?\)"
    markdown = re.sub(example, r"](examples/\1.md)", markdown)
    return re.sub(r"\[([^]]+)\]\((?:\.\./)?(?:examples|evoplug/[\w./]+)\)", r"\1", markdown)


def _read(path: Path) -> str:
    return path.read_text("utf-8")


def _examples() -> Iterator[tuple[str, str]]:
    for example in sorted((ROOT / "examples").iterdir()):
        paths = sorted(example.rglob("*")) if example.is_dir() else [example]
        blocks = [
            f"`{path.relative_to(ROOT).as_posix()}`\n\n"
            f"```{'python' if path.suffix == '.py' else 'toml'}\n{_read(path)}```"
            for path in paths
            if path.suffix in (".py", ".toml")
        ]
        if blocks:
            yield f"examples/{example.stem}.md", "\n\n".join([f"# {example.stem}", *blocks])


def _reference(package: str, pages: dict[str, str], listed: dict[int, str]) -> str:
    module = importlib.import_module(package)
    sections = [f"# {package}", inspect.getdoc(module) or ""]
    for name in sorted(module.__all__, key=str.lower):
        value = inspect.unwrap(getattr(module, name))
        if not (inspect.isclass(value) or inspect.isroutine(value)):
            value = type(value)  # A shared instance, such as the registry, or a constant.
            if value.__name__ in module.__all__:
                continue
        if id(value) in listed or not value.__module__.startswith("evoplug"):
            continue
        listed[id(value)] = f"{package}.{name}"
        users = [page for page, text in pages.items() if _shows(text, package, name, value)]
        for fault in _faults(value, has_example=bool(users)):
            log.warning("%s.%s %s.", package, name, fault)
        sections.append(
            _section(value, f"{package}.{name}", toc_label=name, members=_methods(value))
        )
        sections += [_section(base, name, show_root_heading=False) for base in _explaining(value)]
        if users:
            links = ", ".join(f"[{Path(page).stem}](../{page})" for page in users)
            sections.append(f"`{name}` in use: {links}.")
    return "\n\n".join(sections)


def _registered_parts(listed: dict[int, str]) -> str:
    """Every name that a built-in plugin gives to a part of a search."""
    sections = ["# Registered parts", "A slot takes these names, as does `ep.registry.create`."]
    offers = sorted(ep.registry.offers(), key=lambda offer: offer.name)
    for kind in PARTS.split():
        sections.append(f"## {kind}")
        for name, factory in ((o.name, o.factory) for o in offers if o.kind == kind):
            factory = pkgutil.resolve_name(factory) if isinstance(factory, str) else factory
            value = getattr(factory, "func", factory)
            sections.append(f"### {name}")
            if kind == "operator" and hasattr(value, "arity"):
                reversible = "Reversible" if value.reversible else "Not reversible"
                sections.append(f"Parents: {value.arity}. {reversible}.")
            if public := listed.get(id(value)):
                sections.append(f"[{public}][{value.__module__}.{value.__name__}]")
            elif not value.__doc__:
                log.warning("The %s %s has no docstring.", kind, name)
            else:
                sections.append(_section(value, name, show_root_heading=False))
            settings = inspect.signature(factory).parameters.values()
            if settings := [str(one.replace(annotation=one.empty)) for one in settings]:
                sections.append(f"Settings: `{', '.join(settings)}`")
    return "\n\n".join(sections)


def _page(title: str, *sections: str) -> str:
    return "\n\n".join([f"# {title}", *sections])


def _notes(sources: dict[str, str]) -> Iterator[str]:
    """Each docstring without its first line, which is for readers of the code."""
    for heading, source in sources.items():
        _, _, notes = (inspect.getdoc(pkgutil.resolve_name(source)) or "").partition("\n\n")
        if not notes:
            log.warning("The docstring of %s has no notes on %r.", source, heading)
        yield f"## {heading}\n\n{notes}"


def _commands() -> Iterator[str]:
    group: Any = typer.main.get_command(app)
    for name, command in group.commands.items():
        context = typer.Context(command, info_name=f"evoplug {name}", terminal_width=100)
        yield f"## {name}\n\n```text\n{command.get_help(context)}\n```"


def _codecs() -> Iterator[str]:
    for name in sorted(ep.registry.names("codec")):
        codec = ep.registry.create("codec", name)
        if not (fields := inspect.getdoc(type(codec))):
            log.warning("The codec %s does not list its fields.", name)
        yield f"## {name}\n\nVersion {codec.version}, for `{codec.type.__name__}`. {fields}"


def _section(value: Any, heading: str, **options: Any) -> str:
    options = {"heading": heading, "members": [], "show_root_toc_entry": False} | options
    options |= {"inherited_members": options["members"], "show_root_full_path": False}
    return f"::: {value.__module__}.{value.__name__}\n    options: {json.dumps(options)}"


def _explaining(value: Any) -> list[type]:
    """The base classes that explain parameters which the class itself does not."""
    missing = _unexplained(value, value.__doc__ or "") if _is_called(value) else []
    bases = [c for c in getattr(value, "__mro__", ())[1:] if c.__module__.startswith("evoplug")]
    return [base for base in bases if set(missing) - set(_unexplained(value, base.__doc__ or ""))]


def _shows(page: str, package: str, name: str, value: Any) -> bool:
    """Code has to use it, unless it is a protocol or an error, which programs seldom name."""
    if not _is_called(value):
        return bool(re.search(rf"\b{name}\b", page))
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    imported = rf"from {package} import (?:\([^)]*|.*)\b{name}\b"
    return bool(re.search(rf"{imported}|\b(?:ep|{package.split('.')[-1]})\.{name}\b", code))


def _is_called(value: Any) -> bool:
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    return not (is_error or getattr(value, "_is_protocol", False))


def _methods(value: Any) -> list[str]:
    """Those that evoplug defines and documents, and not scikit-learn's. All of a protocol's."""
    owners = [c for c in getattr(value, "__mro__", ()) if c.__module__.startswith("evoplug")]
    members = {name: member for owner in owners[::-1] for name, member in vars(owner).items()}
    return [
        name
        for name, member in members.items()
        if not name.startswith("_")
        and (inspect.isroutine(member) or isinstance(member, property))
        and (member.__doc__ or getattr(value, "_is_protocol", False))
    ]


def _faults(value: Any, has_example: bool) -> Iterator[str]:
    text = value.__doc__ or ""
    is_generated = dataclasses.is_dataclass(value) or hasattr(value, "_fields")
    if not text or (is_generated and text.startswith(f"{value.__name__}(")):
        yield "has no docstring"
    elif _is_called(value):
        inherited = [base.__doc__ for base in _explaining(value)]
        if missing := _unexplained(value, " ".join([text, *inherited])):
            yield f"does not explain {', '.join(missing)}"
    if not has_example and ">>>" not in text:
        yield "has no example in its docstring, the manual or examples/"


def _unexplained(value: Any, text: str) -> list[str]:
    parameters = [name for name in _parameters(value) if name[0] != "_"]
    return [name for name in parameters if not re.search(rf"\b{name}\b", text)]


def _parameters(value: Any) -> list[str]:
    function = value.__init__ if inspect.isclass(value) else value
    if not inspect.isfunction(function):
        return list(getattr(value, "_fields", ()))
    return [name for name in inspect.signature(function).parameters if name != "self"]
