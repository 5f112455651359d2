"""Hands the parts with memory their states, and gathers the next ones."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from evoplug.engine.parts.protocols import Problem, StepResult
from evoplug.engine.parts.slots import Parts, is_strategy


class Memory:
    """One step's parts with memory. `states` is set anew from the run's `State` each generation."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts.stateful()
        self._updated = {key: part for key, part in self.parts.items() if not is_strategy(part)}
        self.states: Mapping[str, Any] = {}
        self._operator_numbers = {name: number for number, name in enumerate(parts.operators)}

    def first_states(self, problem: Problem) -> dict[str, Any]:
        return {key: part.init_state(problem) for key, part in self.parts.items()}

    def bound(self, key: str, method: Any) -> Any:
        """`method`, given its part's present state at each call if that part has one."""
        return partial(self._call, key, method) if method and key in self.parts else method

    def _call(self, key: str, method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        return method(*arguments, **keywords, state=self.states[key])

    def next_states(self, result: StepResult, outcome_index: Sequence[int]) -> dict[str, Any]:
        """All the run's states, with those of this step's parts moved on.

        ``result.offspring[i]`` came from ``result.outcomes[outcome_index[i]]``.
        """
        states = dict(self.states)
        for key, part in self._updated.items():
            states[key] = part.update_state(states[key], self._seen_by(key, result, outcome_index))
        return states

    def _seen_by(self, key: str, result: StepResult, outcome_index: Sequence[int]) -> StepResult:
        if (number := self._operator_numbers.get(key)) is None:
            return result
        is_own = [outcome.operator == number for outcome in result.outcomes]
        pairs = zip(result.offspring, outcome_index, strict=True)
        return result._replace(
            offspring=[child for child, index in pairs if is_own[index]],
            outcomes=[outcome for outcome in result.outcomes if outcome.operator == number],
        )
