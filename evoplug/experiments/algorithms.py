"""An algorithm as the keys of a TOML table."""

import os
from pathlib import Path
from typing import Any

from evoplug.engine.algorithm import Algorithm
from evoplug.engine.parts.slots import SINGLE_SLOTS, Step
from evoplug.experiments.values import (
    MAX_PARTS,
    listed,
    part,
    read_toml,
    require_keys,
    table,
    within,
)

_SLOTS = ("operators", *SINGLE_SLOTS, "refine_first")


def load_algorithm(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The changes to a search at `path`, for an estimator's `algorithm` or `Algorithm.replace`.

    The keys are those of an experiment's algorithm, at the top or under ``[algorithm]``, and
    `extra_operators`. A mistake raises an `ExperimentError`.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("search.toml").write_text('acceptance = "greedy"')
    >>> list(load_algorithm("search.toml"))
    ['acceptance']
    """
    with within(str(path)):
        keys = read_toml(Path(path))
        if "algorithm" in keys:
            keys = table(keys, ["algorithm"])["algorithm"]
        changes = read_description(keys, "extra_operators")
        if not changes:
            raise ValueError('It changes nothing. Add a line such as acceptance = "greedy".')
        if "extra_operators" in changes:
            changes["extra_operators"] = _operators("extra_operators", changes["extra_operators"])
        if "steps" in changes:
            shared = {slot: changes.pop(slot) for slot in _SLOTS if slot in changes}
            changes["steps"] = [_step(shared | step) for step in changes["steps"]]
    return changes


def read_description(given: object, *other_keys: str) -> dict[str, Any]:
    """An algorithm's keys with their parts built, so that even an overridden one is checked."""
    keys = table(given, ("size", "steps", *_SLOTS, *other_keys))
    description = keys | _slots(keys)
    if "steps" in keys:
        description["steps"] = []
        for number, step in enumerate(listed("steps", keys["steps"], MAX_PARTS), 1):
            with within(f"step {number}"):
                description["steps"].append(_slots(table(step, _SLOTS)))
    return description


def _slots(keys: dict[str, Any]) -> dict[str, Any]:
    slots: dict[str, Any] = {}
    for kind in SINGLE_SLOTS:
        if kind in keys:
            with within(kind):
                switched_off = kind == "refiner" and keys[kind] is False
                slots[kind] = None if switched_off else part(kind, keys[kind])
    if "operators" in keys:
        slots["operators"] = _operators("operators", keys["operators"])
    if "refine_first" in keys:
        slots["refine_first"] = keys["refine_first"]
    return slots


def _operators(key: str, value: object) -> list[Any]:
    given = listed(key, value, MAX_PARTS)
    with within(key):
        built = [part("operator", operator) for operator in given]
    # A bare name stays one, as a scheduler's weights may refer to it.
    return [
        name if isinstance(name, str) else made for name, made in zip(given, built, strict=True)
    ]


def build_algorithm(shared: dict[str, Any], own: dict[str, Any]) -> Algorithm:
    """A variant's keys override the shared ones, and within each a step's override the rest."""
    require_keys(shared | own, "size")
    if "steps" in own:
        layered = [shared | own | step for step in own["steps"]]
    else:
        layered = [shared | step | own for step in shared.get("steps", [{}])]
    algorithm = Algorithm((shared | own)["size"], list(map(_step, layered)))
    for parts in algorithm.parts:
        try:
            parts.scheduler.init(list(parts.operators))  # Only now can it check its settings.
        except TypeError as error:
            raise ValueError(f"{parts.scheduler!r} has a setting of the wrong type.") from error
    return algorithm


def _step(keys: dict[str, Any]) -> Step:
    require_keys(keys, "mating", "operators")
    return Step(**{slot: keys[slot] for slot in _SLOTS if slot in keys})
