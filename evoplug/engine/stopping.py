"""When a run ends."""

import math
from dataclasses import astuple, dataclass

from evoplug.engine.state import State
from evoplug.errors import require_between, require_count, require_positive


@dataclass(frozen=True, slots=True)
class Limits:
    """A run stops after the first generation that reaches any of these."""

    generations: int | None = None
    evaluations: float | None = None
    seconds: float | None = None
    target: float | None = None
    stagnation: int | None = None

    def __post_init__(self) -> None:
        if all(limit is None for limit in astuple(self)):
            raise ValueError(
                "The run would never end. Give generations, evaluations, seconds, target or "
                "stagnation, or loop over ep.iterate()."
            )
        if self.generations is not None:
            require_count("generations", self.generations, least=0)
        if self.evaluations is not None:
            require_positive("evaluations", self.evaluations)
        if self.seconds is not None:
            require_positive("seconds", self.seconds)
        if self.target is not None:
            require_between("target", self.target, -math.inf, math.inf)
        if self.stagnation is not None:
            require_count("stagnation", self.stagnation)

    def check(self, state: State) -> None:
        """Refuse limits that mean nothing for this run."""
        if state.objectives > 1 and (self.target, self.stagnation) != (None, None):
            raise ValueError(
                f"target and stagnation need one best score, but this problem has "
                f"{state.objectives} objectives. Use a hook that looks at state.front."
            )

    def reached(self, state: State, elapsed: float) -> str | None:
        """The name of a limit that has been reached, if any."""
        if self.target is not None and state.best.score >= self.target:
            return "target"
        if self.generations is not None and state.generation >= self.generations:
            return "generations"
        if self.evaluations is not None and state.evaluations >= self.evaluations:
            return "evaluations"
        if self.stagnation is not None and state.generation - state.improved_at >= self.stagnation:
            return "stagnation"
        if self.seconds is not None and elapsed >= self.seconds:
            return "seconds"
        return None

    def share_spent(self, state: State, elapsed: float) -> float | None:
        """How much of the tightest budget is gone, or None if the end cannot be foreseen."""
        budgets = (self.generations, self.evaluations, self.seconds)
        spent = (state.generation, state.evaluations, elapsed)
        shares = [min(1.0, a / b) for a, b in zip(spent, budgets, strict=True) if b]
        return max(shares, default=None)
