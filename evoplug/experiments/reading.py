"""Reads an experiment's TOML file, and builds everything in it before anything runs."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from evoplug.engine.algorithm import Algorithm, Step
from evoplug.engine.parts.protocols import Problem
from evoplug.engine.stopping import Limits
from evoplug.errors import require_between, require_count
from evoplug.experiments.values import listed, part, require_keys, table, text, within
from evoplug.plugins.hooks import Kind

MAX_BYTES = 100_000
MAX_SEEDS = 1000
MAX_VARIANTS = 20
MAX_PARTS = 100

_KEYS = ("title", "problem", "seeds", "stop", "reference", "algorithm", "variants")
_SINGLE_SLOTS: tuple[Kind, ...] = ("mating", "acceptance", "refiner", "survival", "scheduler")
_SLOTS = ("operators", *_SINGLE_SLOTS)


@dataclass(frozen=True)
class Experiment:
    """One problem, and the algorithms to compare on it.

    `stop` holds limits as `run` names them. Its target and the `reference` point are in the
    problem's own values, as is all that an experiment reports.
    """

    title: str
    problem: Problem
    variants: Mapping[str, Algorithm]
    seeds: tuple[int, ...]
    stop: Mapping[str, Any]
    reference: tuple[float, ...] | None = None


def load_experiment(path: str | os.PathLike[str]) -> Experiment:
    """Read and check an experiment. A mistake in it raises an `ExperimentError`."""
    with within(str(path)):
        given = table(_parse(Path(path)), _KEYS)
        require_keys(given, "problem", "stop")
        title = text("title", given["title"]) if "title" in given else Path(path).stem
        seeds = _seeds(given.get("seeds", 5))
        reference = _reference(given["reference"]) if "reference" in given else None
        with within("stop"):
            stop = _stop(given["stop"])
        variants = _variants(given.get("algorithm", {}), given.get("variants"))
        with within("problem"):
            problem = part("problem", given["problem"])
    return Experiment(title, problem, variants, seeds, stop, reference)


def _parse(path: Path) -> dict[str, Any]:
    with path.open("rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"The file is above the limit of {MAX_BYTES:,} bytes. Split it.")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"This is not valid TOML in UTF-8: {error}.") from None


def _seeds(given: object) -> tuple[int, ...]:
    if not isinstance(given, list):
        require_count("seeds", given, most=MAX_SEEDS)
    seeds = listed("seeds", list(range(given)) if isinstance(given, int) else given, MAX_SEEDS)
    for seed in seeds:
        require_count("Each seed", seed, least=0, most=2**63 - 1)
    if len(set(seeds)) < len(seeds):
        raise ValueError("A seed is listed twice, so one run would count as two. Remove it.")
    return tuple(seeds)


def _reference(given: object) -> tuple[float, ...]:
    values = listed("reference", given, MAX_PARTS)
    for value in values:
        require_between("Each reference value", value, -1e300, 1e300)
    return tuple(map(float, values))


def _stop(given: object) -> dict[str, Any]:
    stop = table(given, [field.name for field in fields(Limits)])
    if not stop.keys() & {"generations", "evaluations", "seconds"}:
        raise ValueError("Add generations, evaluations or seconds, so that every run ends.")
    Limits(**stop)
    return stop


def _variants(base: object, given: object) -> dict[str, Algorithm]:
    with within("algorithm"):
        shared = _description(base)
        if given is None:
            return {"algorithm": _algorithm(shared, {})}
    with within("variants"):
        labels = [text("A variant's name", label) for label in table(given)]
        require_count("Their number", len(labels), most=MAX_VARIANTS)
    variants = {}
    for label in labels:
        with within(f"variant {label!r}"):
            variants[label] = _algorithm(shared, _description(table(given)[label]))
    return variants


def _description(given: object) -> dict[str, Any]:
    """An algorithm's keys with their parts built, so that even an overridden one is checked."""
    keys = table(given, ("size", "steps", *_SLOTS))
    description = keys | _slots(keys)
    if "steps" in keys:
        description["steps"] = []
        for number, step in enumerate(listed("steps", keys["steps"], MAX_PARTS), 1):
            with within(f"step {number}"):
                description["steps"].append(_slots(table(step, _SLOTS)))
    return description


def _slots(keys: dict[str, Any]) -> dict[str, Any]:
    slots: dict[str, Any] = {}
    for kind in _SINGLE_SLOTS:
        if kind in keys:
            with within(kind):
                switched_off = kind == "refiner" and keys[kind] is False
                slots[kind] = None if switched_off else part(kind, keys[kind])
    if "operators" in keys:
        given = listed("operators", keys["operators"], MAX_PARTS)
        with within("operators"):
            built = [part("operator", operator) for operator in given]
        # A bare name stays one, as a scheduler's weights may refer to it.
        slots["operators"] = [
            g if isinstance(g, str) else b for g, b in zip(given, built, strict=True)
        ]
    return slots


def _algorithm(shared: dict[str, Any], own: dict[str, Any]) -> Algorithm:
    """A variant's keys override the shared ones, and within each a step's override the rest."""
    require_keys(shared | own, "size")
    if "steps" in own:
        layered = [shared | own | step for step in own["steps"]]
    else:
        layered = [shared | step | own for step in shared.get("steps", [{}])]
    steps = []
    for keys in layered:
        require_keys(keys, "mating", "operators")
        steps.append(Step(**{slot: keys[slot] for slot in _SLOTS if slot in keys}))
    algorithm = Algorithm((shared | own)["size"], steps)
    for parts in algorithm.parts:
        try:
            parts.scheduler.init(list(parts.operators))  # Only now can it check its settings.
        except TypeError as error:
            raise ValueError(f"{parts.scheduler!r} has a setting of the wrong type.") from error
    return algorithm
