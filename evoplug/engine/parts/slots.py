"""A step's slots, and the parts that their names resolve to."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from evoplug.engine.parts.protocols import (
    Acceptance,
    ExactRefiner,
    Mating,
    Operator,
    Refiner,
    Scheduler,
    Stateful,
    Strategy,
    Survival,
)
from evoplug.errors import CompositionError, require_count
from evoplug.plugins.hooks import Kind
from evoplug.plugins.registry import registry

SINGLE_SLOTS: tuple[Kind, ...] = ("mating", "acceptance", "refiner", "survival", "scheduler")
ALIASES = {
    "mating": ("group", "select_parents"),
    "acceptance": ("accept", "accept_at"),
    "refiner": ("refine",),
    "survival": ("survive", "select"),
    "scheduler": ("rates", "update_rates", "choose"),
}
"""The toolbox aliases that each slot fills, its main method's first."""

_MEMBERS: dict[Kind, tuple[str, ...]] = {
    "mating": ("keeps_siblings", "count", "mate"),
    "operator": ("genome_type", "arity", "propose"),
    "acceptance": ("__call__",),
    "refiner": ("refine",),
    "survival": ("survive",),
    "scheduler": ("init", "rates", "update"),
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
class Whole:
    """The mating of a step of strategies: one of them is drawn, and is shown everyone.

    Examples
    --------
    >>> ep.Step.strategies(["vector.cma"]).mating
    Whole()
    """

    keeps_siblings: ClassVar[bool] = False

    def count(self, size: int) -> int:
        return 1

    def mate(
        self, population: Sequence[Any], arities: Sequence[int], select: Any, rng: Any
    ) -> list[range]:
        return [range(len(population))]


@dataclass(frozen=True)
class Step:
    """One pass of mate, propose, score, accept, refine, survive and update rates.

    Every slot takes a registered name or an object that follows the slot's protocol.

    Parameters
    ----------
    mating
        Puts parents into groups, one for each proposal: ``"brood"`` or ``"disjoint"``.
    operators
        One is drawn by its rate for each group, and makes its children.
    survival
        Chooses the next population: ``"comma"``, ``"plus"``, ``"in_place"`` or ``"replace"``.
    refiner
        Improves every offspring, including a parent that stands in for a rejected child.
    scheduler
        Sets the operators' rates.
    acceptance
        By default ``"always"``, or ``"metropolis"`` in a step that refines first.
    refine_first
        Refine each child and then judge it, as suits a structure that has no score until its
        parameters are fitted. By default this follows the refiner's attribute of that name.

    Notes
    -----
    A step that refines first does not score a child beforehand, or refine a parent that stands in.
    Only accepted children can then become the run's best.

    Any DEAP selector serves in a mating or a survival, and repeats under the run's seed. It sees
    individuals with `fitness`, `genome`, `score` and the genome's ``len()``. Asked for more than
    the pool holds, it is called repeatedly, so `selBest` picks everyone for a brood larger than
    the population. `selRoulette` and `selStochasticUniversalSampling` see ranks, since log scores
    have no natural zero. Your own function may wrap them, so it sees `fitness` shifted above zero.
    It gets the run's generator if it has an `rng` parameter. Otherwise it borrows the global
    generators, which repeats only while no other thread draws from them. `selNSGA3WithMemory`
    forgets at each run, resume and migration, so it alone does not resume exactly.
    """

    mating: Mating | str
    operators: Sequence[Operator | Strategy | str]
    acceptance: Acceptance | str | None = None
    survival: Survival | str = "comma"
    refiner: Refiner | ExactRefiner | str | None = None
    scheduler: Scheduler | str = "fixed"
    refine_first: bool | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.refine_first, bool | None):
            raise CompositionError(
                f"refine_first must be True, False or None, but is {self.refine_first!r:.40}."
            )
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

    @classmethod
    def strategies(
        cls,
        strategies: Sequence[Strategy | str],
        survival: Survival | str = "replace",
        scheduler: Scheduler | str = "fixed",
    ) -> "Step":
        """A step in which one `Strategy`, drawn by its rate, makes all the offspring."""
        return cls(Whole(), strategies, survival=survival, scheduler=scheduler)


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
    refine_first: bool

    @property
    def has_strategies(self) -> bool:
        return isinstance(self.mating, Whole)

    def stateful(self) -> dict[str, Stateful]:
        """The parts with memory, by operator name or by slot, as `State.part_states` has them."""
        slots = [slot for slot in SINGLE_SLOTS if slot != "scheduler"]
        parts: dict[str, Any] = {slot + self.suffix: getattr(self, slot) for slot in slots}
        parts |= self.operators
        return {key: part for key, part in parts.items() if hasattr(part, "init_state")}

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
        roles = ["propose"]
        if self.has_strategies:
            roles = ["ask", "tell"]
            del slots["group"], slots["accept"]
        functions = {alias + self.suffix: part for alias, part in slots.items() if part is not None}
        for name, part in self.operators.items():
            functions |= {operator_alias(name, role): getattr(part, role) for role in roles}
        return functions


def operator_alias(name: str, role: str = "propose") -> str:
    """The toolbox alias of the operator that the history calls `name`."""
    return f"{role}_" + re.sub(r"[.#]", "_", name)


def is_strategy(part: object) -> bool:
    return hasattr(part, "ask") and not hasattr(part, "propose")


def resizes(survival: object) -> bool:
    return bool(getattr(survival, "resizes", False))


def threshold_of(rule: object) -> Callable[..., float] | None:
    """The rule's `bar` method, unless a subclass has since changed how the rule decides."""
    for cls in type(rule).__mro__:
        if "bar" in vars(cls) or "__call__" in vars(cls):
            bar = getattr(rule, "bar", None)
            return bar if "bar" in vars(cls) and callable(bar) else None
    return None


def resolve_step(step: Step, number: int, taken: Counter[str]) -> Parts:
    operators = {}
    for given in step.operators:
        operator = _resolve("operator", given)
        name = given if isinstance(given, str) else getattr(given, "name", type(given).__name__)
        alias = operator_alias(name)
        taken[alias] += 1
        operators[name if taken[alias] == 1 else f"{name}#{taken[alias]}"] = operator
    refiner = None if step.refiner is None else _resolve("refiner", step.refiner)
    refine_first = step.refine_first
    if refine_first is None:
        refine_first = bool(getattr(refiner, "refine_first", False))
    if refine_first and refiner is None:
        raise CompositionError("refine_first=True needs a refiner. Name one, or leave it out.")
    acceptance = step.acceptance
    if acceptance is None:
        acceptance = "metropolis" if refine_first else "always"
    parts = Parts(
        suffix=f"_{number}" if number > 1 else "",
        mating=_resolve("mating", step.mating),
        operators=operators,
        acceptance=_resolve("acceptance", acceptance),
        survival=_resolve("survival", step.survival),
        refiner=refiner,
        scheduler=_resolve("scheduler", step.scheduler),
        refine_first=refine_first,
    )
    _check_strategies(parts, acceptance)
    return parts


def _check_strategies(parts: Parts, acceptance: object) -> None:
    for name, part in parts.operators.items():
        if is_strategy(part) != parts.has_strategies:
            raise CompositionError(
                f"{name!r} is {'a strategy' if is_strategy(part) else 'an operator'}, which this "
                f"step cannot use. Put strategies in ep.Step.strategies([...]), and operators in "
                f"a step of their own with a mating."
            )
    if parts.has_strategies and (acceptance != "always" or parts.refine_first):
        raise CompositionError(
            "A strategy judges its own offspring, so its step takes no acceptance rule and cannot "
            "refine first. Leave those out."
        )


def _resolve(kind: Kind, given: object) -> Any:
    part = registry.create(kind, given) if isinstance(given, str) else given
    if isinstance(part, type):
        raise CompositionError(
            f"The {kind} slot was given the class {part.__name__}. Pass {part.__name__}()."
        )
    if kind == "operator" and is_strategy(part):
        if not hasattr(part, "init_state") or not hasattr(part, "tell"):
            raise CompositionError(f"{part!r} needs init_state, ask and tell. See ep.Strategy.")
        return part
    if missing := [member for member in _MEMBERS[kind] if not hasattr(part, member)]:
        raise CompositionError(
            f"{part!r} cannot fill the {kind} slot, as it lacks {', '.join(missing)}. "
            f"Pass a registered name, or an object that follows ep.{kind.title()}."
        )
    if hasattr(part, "init_state") != hasattr(part, "update_state"):
        raise CompositionError(
            f"{part!r} needs both init_state and update_state to have memory. See ep.Stateful."
        )
    return part


def check_size(parts: Parts, size: int) -> None:
    if parts.has_strategies:
        return
    for name, operator in parts.operators.items():
        require_count(f"The arity of operator {name!r}", operator.arity)
        if operator.arity > size:
            raise CompositionError(
                f"Operator {name!r} needs {operator.arity} parents, but the population has "
                f"{size}. Raise the size, or remove the operator."
            )
    if check := getattr(parts.survival, "check", None):
        check(size, parts.mating.count(size))
