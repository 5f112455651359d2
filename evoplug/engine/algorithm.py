"""An algorithm's description, and the DEAP toolbox that holds its parts."""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np
from deap import base

from evoplug.engine.parts.exactness import check_exact, is_exact, refuse
from evoplug.engine.parts.ladder import Ladder
from evoplug.engine.parts.mating import MAX_POPULATION
from evoplug.engine.parts.protocols import (
    Acceptance,
    ExactRefiner,
    Mating,
    Operator,
    Problem,
    Refiner,
    Scheduler,
    Survival,
)
from evoplug.errors import CompositionError, require_count
from evoplug.plugins.hooks import Kind
from evoplug.plugins.registry import registry

_WARMUP = 1000
_MEMBERS: dict[Kind, tuple[str, ...]] = {
    "mating": ("keeps_siblings", "count", "mate"),
    "operator": ("genome_type", "arity", "propose"),
    "acceptance": ("__call__",),
    "refiner": ("refine",),
    "survival": ("survive",),
    "scheduler": ("init", "rates", "update"),
}
_ARGUMENTS = {
    "accept": "delta, log_ratio, rng",
    "accept_at": "generation",
    "choose": "state, count, rng",
    "group": "population, arities, select, rng",
    "propose": "parents, problem, rng",
    "rates": "state",
    "refine": "individuals, problem, seeds",
    "sample": "problem, rng",
    "score": "genomes, problem",
    "select": "individuals, k",
    "select_parents": "individuals, k",
    "survive": "population, offspring, places, select, rng",
    "update_rates": "state, outcomes",
}


@dataclass(frozen=True)
class Stay:
    """Proposes nothing, for a step that only refines."""

    genome_type: ClassVar[type] = object
    name = "stay"
    arity = 1
    reversible = True

    def propose(self, parents: Sequence[Any], problem: Any, rng: np.random.Generator) -> None:
        return None


@dataclass(frozen=True)
class Step:
    """One pass of mate, propose, score, accept, refine, survive and update rates.

    Every slot takes a registered name or an object that follows the slot's protocol.
    """

    mating: Mating | str
    operators: Sequence[Operator | str]
    acceptance: Acceptance | str = "always"
    survival: Survival | str = "comma"
    refiner: Refiner | ExactRefiner | str | None = None
    scheduler: Scheduler | str = "fixed"

    def __post_init__(self) -> None:
        if not isinstance(self.operators, list | tuple) or not self.operators:
            raise CompositionError(
                f"operators must be a list of one or more operators, but is {self.operators!r}."
            )
        object.__setattr__(self, "operators", tuple(self.operators))

    @classmethod
    def metropolis(
        cls,
        operators: Sequence[Operator | str] = (Stay(),),
        refiner: ExactRefiner | str | None = None,
        scheduler: Scheduler | str = "fixed",
        mating: Mating | str = "disjoint",
    ) -> "Step":
        """The step of an exact algorithm. Without operators it only refines."""
        return cls(mating, operators, "metropolis", "in_place", refiner, scheduler)


@dataclass(frozen=True)
class Parts:
    """A step with its names resolved. `suffix` sets its aliases apart from other steps'."""

    suffix: str
    mating: Mating
    operators: dict[str, Operator]
    acceptance: Acceptance
    survival: Survival
    refiner: Refiner | None
    scheduler: Scheduler

    def functions(self) -> dict[str, Callable[..., Any]]:
        """What the loop calls for this step, by toolbox alias."""
        timed_rule = getattr(self.acceptance, "at", None)
        slots = {
            "choose": getattr(self.scheduler, "choose", None),
            "select_parents": getattr(self.mating, "selector", None),
            "group": self.mating.mate,
            "accept": None if timed_rule else self.acceptance,
            "accept_at": timed_rule,
            "refine": self.refiner.refine if self.refiner else None,
            "select": getattr(self.survival, "selector", None),
            "survive": self.survival.survive,
            "rates": self.scheduler.rates,
            "update_rates": self.scheduler.update,
        }
        return {
            **{alias + self.suffix: part for alias, part in slots.items() if part is not None},
            **{operator_alias(name): part.propose for name, part in self.operators.items()},
        }


@dataclass(frozen=True)
class Algorithm:
    """A population size, and the steps that make one generation.

    Its parts are registered on `toolbox`, and a run calls whatever is there when it starts.

    Parameters
    ----------
    exact
        Make each individual a Markov chain on ``exp(score)``, and refuse any part that would
        bias it. The next two need this.
    warmup
        The generations in which rates, step sizes and temperatures adapt. Then they freeze.
    ladder
        Temperatures. Only the first `cold_chains` of the population then sample the posterior.
    """

    size: int
    steps: Sequence[Step]
    _: KW_ONLY
    exact: bool = False
    warmup: int = _WARMUP
    ladder: Ladder | None = None
    parts: tuple[Parts, ...] = field(init=False, repr=False, compare=False)
    toolbox: base.Toolbox = field(init=False, repr=False, compare=False)
    _vouched: dict[str, Any] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        require_count("The population size", self.size, most=MAX_POPULATION)
        steps = tuple(self.steps) if isinstance(self.steps, list | tuple) else ()
        if not steps or not all(isinstance(step, Step) for step in steps):
            raise CompositionError(
                f"steps must be a list of one or more ep.Step, but is {self.steps!r}."
            )
        taken: Counter[str] = Counter()
        parts = tuple(_resolve_step(step, number, taken) for number, step in enumerate(steps, 1))
        for step_parts in parts:
            _check_size(step_parts, self.size)
        object.__setattr__(self, "steps", steps)
        object.__setattr__(self, "parts", parts)
        self._check_sampling()
        object.__setattr__(self, "toolbox", base.Toolbox())
        self.toolbox.unregister("clone")  # Genomes are never modified, and scoring is batched.
        self.toolbox.unregister("map")
        for alias, function in self._functions().items():
            if not callable(function):
                raise CompositionError(f"{alias} must be a function, but is {function!r}.")
            self.toolbox.register(alias, function)
        object.__setattr__(self, "_vouched", dict(vars(self.toolbox)))

    @property
    def first_betas(self) -> tuple[float, ...]:
        return self.ladder.first_betas if self.ladder else (1.0,)

    @property
    def cold_chains(self) -> int:
        """How many individuals are on each rung of the ladder, and so on the first."""
        return self.size // len(self.first_betas)

    @property
    def operator_names(self) -> tuple[str, ...]:
        """The chapters of a run's logbook."""
        exchanges = [f"exchange {rung}-{rung + 1}" for rung in range(len(self.first_betas) - 1)]
        return (*(name for parts in self.parts for name in parts.operators), *exchanges)

    def _check_sampling(self) -> None:
        require_count("warmup", self.warmup, least=0)
        if not isinstance(self.exact, bool) or not isinstance(self.ladder, Ladder | None):
            raise CompositionError(
                f"exact must be True or False, and ladder an ep.Ladder or None, but they are "
                f"{self.exact!r:.40} and {self.ladder!r:.40}."
            )
        samples = any(is_exact(parts.refiner) for parts in self.parts)
        if not self.exact and (self.ladder or self.warmup != _WARMUP or samples):
            raise CompositionError(
                "A ladder, a warm-up and an exact refiner serve only a sampler. Pass exact=True."
            )
        if self.size % (rungs := len(self.first_betas)):
            raise CompositionError(
                f"A population of {self.size} cannot be shared equally among the ladder's {rungs} "
                f"rungs. Make its size a multiple of {rungs}."
            )
        if self.exact:
            for parts in self.parts:
                check_exact(parts, rungs)

    def _functions(self) -> dict[str, Callable[..., Any]]:
        functions: dict[str, Callable[..., Any]] = {"sample": sample, "score": score}
        for parts in self.parts:
            functions |= parts.functions()
        return functions

    def check_toolbox(self) -> None:
        """Refuse a toolbox that lacks a part, or holds one that the loop would ignore."""
        called = set(self._functions())
        registered = set(vars(self.toolbox))
        if missing := sorted(called - registered):
            raise CompositionError(f"The toolbox has lost {missing}. Register them again.")
        if ignored := sorted(registered - called - {f"refine{p.suffix}" for p in self.parts}):
            raise CompositionError(
                f"The toolbox holds {ignored}, which this algorithm would never call. "
                f"Unregister them, and use the aliases that it does call: {sorted(called)}."
            )
        for alias in registered:
            function = getattr(self.toolbox, alias)
            _check_signature(alias, function)
            # Where a chain starts does not bias it.
            if self.exact and alias != "sample" and function is not self._vouched.get(alias):
                refuse(
                    f"the toolbox's {alias!r}",
                    "was registered after the parts were checked",
                    "Put the part in its ep.Step",
                )


def _check_signature(alias: str, function: Callable[..., Any]) -> None:
    role = "propose" if alias.startswith("propose_") else re.sub(r"_\d+$", "", alias)
    signature = inspect.signature(function)
    expected = _ARGUMENTS[role]
    generator = {"rng": None} if "select" in role and "rng" in signature.parameters else {}
    try:
        signature.bind(*expected.split(", "), **generator)
    except TypeError as error:
        raise CompositionError(
            f"The toolbox's {alias!r} is called with ({expected}), which does not fit its "
            f"parameters {signature}: {error}."
        ) from None


def sample(problem: Problem, rng: np.random.Generator) -> Any:
    """The toolbox's default for drawing a genome."""
    return problem.representation.sample(rng)


def score(genomes: Sequence[Any], problem: Problem) -> Any:
    """The toolbox's default for scoring a batch."""
    return problem.score(genomes)


def bare(function: Any) -> Any:
    """What was registered, without the toolbox's wrapper if that binds no argument."""
    if isinstance(function, partial) and not function.args and not function.keywords:
        return function.func
    return function


def operator_alias(name: str) -> str:
    """The toolbox alias of the operator that the history calls `name`."""
    return "propose_" + re.sub(r"[.#]", "_", name)


def _resolve_step(step: Step, number: int, taken: Counter[str]) -> Parts:
    operators = {}
    for given in step.operators:
        operator = _resolve("operator", given)
        name = given if isinstance(given, str) else getattr(given, "name", type(given).__name__)
        alias = operator_alias(name)
        taken[alias] += 1
        operators[name if taken[alias] == 1 else f"{name}#{taken[alias]}"] = operator
    return Parts(
        suffix=f"_{number}" if number > 1 else "",
        mating=_resolve("mating", step.mating),
        operators=operators,
        acceptance=_resolve("acceptance", step.acceptance),
        survival=_resolve("survival", step.survival),
        refiner=None if step.refiner is None else _resolve("refiner", step.refiner),
        scheduler=_resolve("scheduler", step.scheduler),
    )


def _resolve(kind: Kind, given: object) -> Any:
    part = registry.create(kind, given) if isinstance(given, str) else given
    if isinstance(part, type):
        raise CompositionError(
            f"The {kind} slot was given the class {part.__name__}. Pass {part.__name__}()."
        )
    if missing := [member for member in _MEMBERS[kind] if not hasattr(part, member)]:
        raise CompositionError(
            f"{part!r} cannot fill the {kind} slot, as it lacks {', '.join(missing)}. "
            f"Pass a registered name, or an object that follows ep.{kind.title()}."
        )
    return part


def _check_size(parts: Parts, size: int) -> None:
    for name, operator in parts.operators.items():
        require_count(f"The arity of operator {name!r}", operator.arity)
        if operator.arity > size:
            raise CompositionError(
                f"Operator {name!r} needs {operator.arity} parents, but the population has "
                f"{size}. Raise the size, or remove the operator."
            )
    if check := getattr(parts.survival, "check", None):
        check(size, parts.mating.count(size))
