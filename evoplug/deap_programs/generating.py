"""A toolbox's `generate` and `update`, as a strategy."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from types import MethodType
from typing import Any, ClassVar

import numpy as np

from evoplug.engine.individual import Individual
from evoplug.engine.parts.selection import innermost
from evoplug.errors import CompositionError

Function = Callable[..., Any]


@dataclass(frozen=True)
class GenerateUpdate:
    """The two are methods of one object, such as a `deap.cma.Strategy`.

    That object's attributes are the state. Each call is made on a copy, so it is never changed.
    """

    generate: Function
    update: Function
    name: ClassVar[str] = "generate"

    def __post_init__(self) -> None:
        methods = [innermost(self.generate), innermost(self.update)]
        owners = [getattr(method, "__self__", None) for method in methods]
        is_bound = all(isinstance(method, MethodType) for method in methods)
        if not (is_bound and owners[0] is owners[1] and hasattr(owners[0], "__dict__")):
            raise CompositionError(
                "toolbox.generate and toolbox.update must be methods of one object, as those of "
                "deap.cma.Strategy are, so that a run can copy what they remember. Move that into "
                "a class, or write an ep.Strategy."
            )

    @property
    def _owner(self) -> Any:
        return innermost(self.generate).__self__

    def individual(self) -> Any:
        """One of those that the first generation might hold."""
        return _on(copy.deepcopy(self._owner), self.generate)()[0]

    def init_state(self, problem: Any) -> dict[str, Any]:
        return _state_of(copy.deepcopy(self._owner), problem.representation)

    def ask(
        self, state: Any, population: Sequence[Individual], problem: Any, rng: np.random.Generator
    ) -> tuple[list[Any], Any]:
        space = problem.representation
        owner = self._restored(state, space)
        return _on(owner, self.generate)(), (owner, space)

    def tell(self, state: Any, offspring: Sequence[Individual]) -> dict[str, Any]:
        owner, space = copy.deepcopy(state[0]), state[1]
        _on(owner, self.update)([_scored_copy(child.genome) for child in offspring])
        return _state_of(owner, space)

    def _restored(self, state: dict[str, Any], space: Any) -> Any:
        owner = copy.copy(self._owner)
        vars(owner).update(
            {name: space.rebuild(plain) for name, plain in copy.deepcopy(state).items()}
        )
        return owner


def _scored_copy(genome: Any) -> Any:
    """`update` may keep and change the individuals that it gets."""
    twin = copy.deepcopy(genome)
    vars(twin).update(copy.deepcopy(vars(genome)))  # Some of DEAP's classes copy only the fitness.
    return twin


def _state_of(owner: Any, space: Any) -> dict[str, Any]:
    """Its functions are settings, which stay with the toolbox's own object."""
    return {
        name: space.flatten(value) for name, value in vars(owner).items() if not callable(value)
    }


def _on(owner: Any, function: Function) -> Function:
    """The same method, with the same arguments, of another object."""
    if isinstance(function, partial):
        return partial(_on(owner, function.func), *function.args, **function.keywords)
    assert isinstance(function, MethodType)
    return MethodType(function.__func__, owner)
