"""An algorithm's description, and the DEAP toolbox that holds its parts."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
from deap import base

from evoplug.engine.parts.exactness import check_exact, is_exact, refuse
from evoplug.engine.parts.ladder import Ladder
from evoplug.engine.parts.mating import MAX_POPULATION
from evoplug.engine.parts.protocols import (
    Problem,
)
from evoplug.engine.parts.slots import (
    ALIASES,
    Parts,
    Step,
    check_size,
    operator_alias,
    resolve_step,
)
from evoplug.engine.signatures import signature_of
from evoplug.errors import CompositionError, require_choice, require_count

_WARMUP = 1000
_OPERATOR_ROLES = ("propose", "ask", "tell")
_ARGUMENTS = {
    "accept": "delta, log_ratio, rng",
    "accept_at": "generation",
    "ask": "state, population, problem, rng",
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
    "tell": "state, offspring",
    "update_rates": "state, outcomes",
}


@dataclass(frozen=True)
class Algorithm:
    """A population size, and the steps that make one generation.

    Parts that do not fit are refused before anything is scored: an operator or refiner for another
    genome, more parents than the population holds, or too few offspring to fill it.

    Parameters
    ----------
    size
        Up to 1,000,000.
    steps
        Each `Step` runs once a generation, in order.
    initial
        Genomes with which the first population begins. The rest of it is drawn.
    exact
        Make each individual a Markov chain on ``exp(score)``, and refuse any part that would
        bias it. The next two need this.
    warmup
        The generations in which rates, step sizes and temperatures adapt. Then they freeze, in
        the state's `scheduler_states` and in its `tuning` (`scales`, `betas` and `refiners`).
    ladder
        Temperatures. Only the first `cold_chains` of the population then sample the posterior.

    Notes
    -----
    The parts are registered on `toolbox`, and a run calls whatever is there when it starts:

    - ``sample(problem, rng)`` and ``score(genomes, problem)``;
    - `select_parents` and `select`: the selectors of the mating and of the survival;
    - ``propose_<operator>``, ``ask_<strategy>`` and ``tell_<strategy>``, with dots as underscores;
    - `group`, `refine` and `survive`: the methods of the mating, refiner and survival;
    - `accept`, or `accept_at` for a rule that changes with time;
    - `rates`, `update_rates` and `choose`: the scheduler's methods.

    The second step's aliases end in ``_2``, and so on. One that the loop would never call, such
    as `mutate`, is refused. If `score` is replaced, refined genomes are scored again with it, at
    one more evaluation each. An exact algorithm lets only `sample` be replaced.
    """

    size: int
    steps: Sequence[Step]
    _: KW_ONLY
    initial: Sequence[Any] = field(default=(), repr=False, compare=False)
    exact: bool = False
    warmup: int = _WARMUP
    ladder: Ladder | None = None
    parts: tuple[Parts, ...] = field(init=False, repr=False, compare=False)
    toolbox: base.Toolbox = field(init=False, repr=False, compare=False)
    _vouched: dict[str, Any] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        require_count("The population size", self.size, most=MAX_POPULATION)
        object.__setattr__(self, "initial", tuple(self.initial))
        require_count("The number of initial genomes", len(self.initial), least=0, most=self.size)
        steps = _checked_steps(self.steps)
        taken: Counter[str] = Counter()
        parts = tuple(resolve_step(step, number, taken) for number, step in enumerate(steps, 1))
        for step_parts in parts:
            check_size(step_parts, self.size)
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

    def replace(self, **changes: Any) -> "Algorithm":
        """A copy with some settings changed, and some slots changed in every step.

        `extra_operators` are added to those of the first step. Functions that were registered on
        the toolbox stay, unless their slot is changed.
        """
        own = [field.name for field in fields(self) if field.init]
        slots = [field.name for field in fields(Step)]
        for name in changes:
            require_choice("A part of an algorithm", name, [*own, *slots, "extra_operators"])
        settings = {name: changes.get(name, getattr(self, name)) for name in own}
        slot_changes = {name: changes[name] for name in slots if name in changes}
        steps = [replace(step, **slot_changes) for step in _checked_steps(settings["steps"])]
        if "extra_operators" in changes:
            extra = replace(steps[0], operators=changes["extra_operators"]).operators
            steps[0] = replace(steps[0], operators=(*steps[0].operators, *extra))
        settings["steps"] = steps
        changed = Algorithm(**settings)
        replaced_slots = slots if "steps" in changes else slot_changes
        for alias, function in vars(self.toolbox).items():
            if function is not self._vouched.get(alias) and _slot_of(alias) not in replaced_slots:
                setattr(changed.toolbox, alias, function)
        return changed

    def __sklearn_clone__(self) -> Self:
        return self  # A run changes no part, and a user's part may not be copyable.

    @property
    def replaces_score(self) -> bool:
        """Whether the toolbox holds a scoring function of the user's own."""
        return bare(self.toolbox.score) is not score

    def as_scored(self, problem: Any) -> Any:
        """The problem as refiners see it: with the toolbox's score, if it can take that on."""
        if self.replaces_score and hasattr(problem, "with_score"):
            return problem.with_score(partial(_call_score, self.toolbox.score, problem))
        return problem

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
        with_state = {_main_alias(key, parts) for parts in self.parts for key in parts.stateful()}
        for alias in registered:
            function = getattr(self.toolbox, alias)
            _check_signature(alias, bare(function), alias in with_state)
            # Where a chain starts does not bias it.
            if self.exact and alias != "sample" and function is not self._vouched.get(alias):
                refuse(
                    f"the toolbox's {alias!r}",
                    "was registered after the parts were checked",
                    "Put the part in its ep.Step",
                )


def _checked_steps(steps: object) -> tuple[Step, ...]:
    listed = tuple(steps) if isinstance(steps, list | tuple) else ()
    if not listed or not all(isinstance(step, Step) for step in listed):
        raise CompositionError(f"steps must be a list of one or more ep.Step, but is {steps!r}.")
    return listed


def _role_of(alias: str) -> str:
    prefix = alias.partition("_")[0]
    return prefix if prefix in _OPERATOR_ROLES else re.sub(r"_\d+$", "", alias)


def _slot_of(alias: str) -> str | None:
    slots = ALIASES | {"operators": _OPERATOR_ROLES}
    return next((slot for slot, roles in slots.items() if _role_of(alias) in roles), None)


def _main_alias(key: str, parts: Parts) -> str:
    if key in parts.operators:
        return operator_alias(key)
    return ALIASES[key.removesuffix(parts.suffix)][0] + parts.suffix


def _check_signature(alias: str, function: Callable[..., Any], has_state: bool) -> None:
    role = _role_of(alias)
    signature = signature_of(function)
    expected = _ARGUMENTS[role]
    keywords = {"rng": None} if "select" in role and "rng" in signature.parameters else {}
    arguments = expected.split(", ")
    if has_state:
        keywords["state"] = None
        expected += ", state=state"
    try:
        signature.bind(*arguments, **keywords)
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


def _call_score(function: Callable[..., Any], problem: Problem, genomes: Sequence[Any]) -> Any:
    return function(genomes, problem)


def bare(function: Any) -> Any:
    """What was registered, without the toolbox's wrapper if that binds no argument."""
    if isinstance(function, partial) and not function.args and not function.keywords:
        return function.func
    return function
