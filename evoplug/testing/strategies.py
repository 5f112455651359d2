"""The check on strategies."""

import math
from functools import partial
from typing import Any

import numpy as np

from evoplug.engine.checkpoints import flatten
from evoplug.engine.individual import Individual
from evoplug.engine.parts.protocols import Problem, Strategy
from evoplug.engine.scoring import Scorer
from evoplug.errors import require_count
from evoplug.testing.genomes import Inspector, Validity
from evoplug.testing.support import frozen, repeated, require, resolve

_POPULATION = 10


def check_strategy(
    strategy: Strategy | str,
    problem: Problem | str,
    *,
    valid: Validity | None = None,
    generations: int = 30,
    seed: int = 0,
) -> None:
    """Genomes are valid, states and the population stay unchanged, and a `seed` repeats.

    `strategy` runs on `problem` for `generations`, in one of which some scores fail, and in one
    all. `valid` is as for `check_operator`.

    Examples
    --------
    >>> check_strategy("vector.cma", ep.registry.create("problem", "vector.sphere", size=2))
    """
    require_count("generations", generations)
    part = resolve("operator", strategy, "init_state", "ask", "tell")
    task = resolve("problem", problem, "representation", "score")
    inspector = Inspector(task.representation, valid)
    rng = np.random.default_rng(seed)
    scorer = Scorer(task.score, getattr(task, "record_scores", None))
    population = scorer.evaluate([task.representation.sample(rng) for _ in range(_POPULATION)])
    parents = [individual.genome for individual in population]
    before = inspector.snapshot(parents)

    def content(value: Any) -> Any:
        individuals: dict[Individual, int] = {}
        plain = flatten.flatten(value, {}, individuals)
        return frozen(plain), inspector.snapshot([one.genome for one in individuals])

    def unchanging(method: str, state: Any, *arguments: Any) -> Any:
        held = content(state)
        answer = getattr(part, method)(state, *arguments)
        require(
            content(state) == held,
            part,
            f"changed the state that {method} was given, which earlier generations still hold. "
            f"Return a new one.",
        )
        inspector.require_unchanged(parents, before, part)
        return answer

    def view(answer: Any) -> Any:
        require(
            type(answer) is tuple and len(answer) == 2 and hasattr(answer[0], "__len__"),
            part,
            f"must answer ask with (genomes, state), but returned {answer!r:.200}.",
        )
        return inspector.snapshot(list(answer[0])), content(answer[1])

    state = part.init_state(task)
    told = 0
    for _ in range(generations):
        ask = partial(unchanging, "ask", state, population, task)
        genomes, state = repeated(part, ask, int(rng.integers(2**63)), view)
        for genome in genomes:
            inspector.require_valid(genome, part)
        if offspring := scorer.evaluate(list(genomes)):
            told += 1
            if scorer.objectives == 1 and told in (generations // 2, generations // 2 + 1):
                for position in range(0, len(offspring), 1 + told % 2):
                    offspring[position] = Individual(offspring[position].genome, -math.inf)
            tell = partial(unchanging, "tell", state, offspring)
            state = repeated(part, lambda _, tell=tell: tell(), seed, content)  # type: ignore[misc]
    require(told, part, f"asked for nothing in {generations} generations, so nothing was checked.")
