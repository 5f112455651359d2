"""Reads an experiment's TOML file, and builds everything in it before anything runs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from evoplug.engine.algorithm import Algorithm
from evoplug.engine.parts.protocols import Problem
from evoplug.engine.stopping import Limits
from evoplug.errors import require_between, require_count
from evoplug.experiments.algorithms import build_algorithm, read_description
from evoplug.experiments.values import (
    MAX_PARTS,
    listed,
    part,
    read_toml,
    require_keys,
    table,
    text,
    within,
)

MAX_SEEDS = 1000
MAX_VARIANTS = 20

_KEYS = ("title", "problem", "seeds", "stop", "reference", "algorithm", "variants")


@dataclass(frozen=True)
class Experiment:
    """One `problem`, and the algorithms to compare on it: `variants` by name, each run on `seeds`.

    `stop` holds limits as `run` names them. Its target and the `reference` point are in the
    problem's own values, as is all that an experiment reports. `title` heads its figure.

    Examples
    --------
    >>> problem = ep.registry.create("problem", "vector.sphere", size=2)
    >>> variants = {"cma": ep.Algorithm(4, [ep.Step.strategies(["vector.cma"])])}
    >>> experiment = Experiment("Which?", problem, variants, (0, 1), {"generations": 5})
    >>> [row["variant"] for row in run_experiment(experiment).summary()]
    ['cma']
    """

    title: str
    problem: Problem
    variants: Mapping[str, Algorithm]
    seeds: tuple[int, ...]
    stop: Mapping[str, Any]
    reference: tuple[float, ...] | None = None


def load_experiment(path: str | os.PathLike[str]) -> Experiment:
    """Read and check the TOML file at `path`. A mistake in it raises an `ExperimentError`.

    Notes
    -----
    `seeds` is a count or a list, by default 5, and `title` is by default the file's name. `stop`
    needs one of `generations`, `evaluations` and `seconds`, and may have `target` and `stagnation`.

    `algorithm` needs `size`, `mating` and `operators`, and may have `Step`'s other slots and
    `refine_first`. For several steps give ``steps = [{ ... }, { ... }]``, whose defaults are the
    slots beside it. A variant's slot applies to every shared step, unless it has `steps` of its
    own, and ``refiner = false`` removes a refiner. Strategies take ``mating = "whole"``.

    A mating's or survival's `selector` is one of DEAP's `selBest`, `selNSGA2`, `selRandom`,
    `selRoulette`, `selSPEA2`, `selStochasticUniversalSampling` and `selTournamentDCD`, or
    ``{ name = "selTournament", tournsize = 3 }``.

    A file may have 100,000 bytes, 1,000 seeds, 20 variants, 100 steps, and 100 operators a step.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("trial.toml").write_text('''
    ... problem = { name = "vector.sphere", size = 5 }
    ... seeds = 3
    ... stop = { generations = 10 }
    ... algorithm = { size = 10, mating = "brood", operators = ["vector.nudge"] }
    ... variants = { comma = {}, plus = { survival = "plus" } }
    ... ''')
    >>> list(load_experiment("trial.toml").variants)
    ['comma', 'plus']
    """
    with within(str(path)):
        given = table(read_toml(Path(path)), _KEYS)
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
        shared = read_description(base)
        if given is None:
            return {"algorithm": build_algorithm(shared, {})}
    with within("variants"):
        labels = [text("A variant's name", label) for label in table(given)]
        require_count("Their number", len(labels), most=MAX_VARIANTS)
    variants = {}
    for label in labels:
        with within(f"variant {label!r}"):
            variants[label] = build_algorithm(shared, read_description(table(given)[label]))
    return variants
