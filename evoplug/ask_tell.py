"""The engine's loop turned inside out, for evaluations that are made elsewhere."""

import copy
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evoplug.atomic import FilePath
from evoplug.engine.algorithm import Algorithm
from evoplug.engine.checkpoints.encoding import StateCodec
from evoplug.engine.checkpoints.file import Journal
from evoplug.engine.checkpoints.resuming import identity_of
from evoplug.engine.evolution import Evolution, check_pair
from evoplug.engine.individual import Individual, Scored
from evoplug.engine.iterating import checked_seed
from evoplug.engine.parts.protocols import Representation
from evoplug.engine.run import IDLE_GENERATIONS
from evoplug.engine.scoring import Paused
from evoplug.engine.state import State, same_genome
from evoplug.errors import CompositionError, EvoplugError, ScoreError, require_count
from evoplug.functions import FunctionProblem


class _Told:
    """A problem whose scores are the `values` that were last told, for the `asked` genomes."""

    def __init__(self, representation: Representation, goal: str | Sequence[str]) -> None:
        self.representation = representation
        self.rules = FunctionProblem(list, representation, goal=goal)
        self.fingerprint = goal
        self.values: list[Any] = []
        self.asked: Sequence[Any] = ()
        self.uses_global_random = getattr(representation, "uses_global_random", False)
        self.record_scores = self.restore_scores = getattr(representation, "record_scores", None)

    def score(self, genomes: Sequence[Any]) -> Sequence[Any]:
        values = self.values[: len(genomes)]
        del self.values[: len(genomes)]
        # The last genomes are those that were asked for. Any before them failed earlier.
        asked = self.asked[: max(len(self.asked) - len(self.values), 0)]
        if not all(map(same_genome, reversed(genomes), reversed(asked))):
            raise CompositionError(
                "The algorithm made other genomes when its generation was run again, so these "
                "values would go to the wrong ones. Its parts must draw only from their rng."
            )
        return self.rules.scores_from(values, genomes)


class AskTell:
    """A search that hands out genomes with `ask`, and takes their values with `tell`.

    It gives the same result as `run` on a `FunctionProblem` with the same seed and `goal`. `best`
    is an individual, whose score is negated under ``"min"``, and `value` undoes that. `state` has
    the population, front, logbook and counts.

    Parameters
    ----------
    representation, algorithm, seed
        As for `run`. For a DEAP program, pass its ``problem.representation``.
    goal
        ``"min"`` or ``"max"``, or a list with one for each objective.
    checkpoint
        A file that is written at the start and at every `tell`. If it exists the search carries on
        from it. Nothing is evaluated to check it, and only one process may use it at a time.
    evaluations
        An exact budget. The last batch is cut short, and after it `ask` gives an empty list.
    keep
        How many of the best the hall of fame holds; by default 1.

    Notes
    -----
    The first `ask` gives the first population, and each step has a batch of its own. Until `tell`,
    every `ask` gives copies of the same batch. A `tell` that is refused changes nothing. It runs
    the generation again from its start, so operators are called twice, and one that does not
    repeat under its `rng` is refused. So are refiners and islands.
    """

    def __init__(
        self,
        representation: Representation,
        algorithm: Algorithm,
        *,
        seed: int | None = None,
        goal: str | Sequence[str] = "min",
        checkpoint: FilePath | None = None,
        evaluations: int | None = None,
        keep: int | None = None,
    ) -> None:
        if not hasattr(representation, "sample"):
            raise ValueError(
                f"AskTell takes a representation such as Box(-1, 1, size=3) and then an "
                f"algorithm, but was given {representation!r:.60}."
            )
        self._problem = problem = _Told(representation, goal)
        check_pair(problem, algorithm)
        if algorithm.replaces_score:
            raise CompositionError("AskTell takes its scores from tell. Register no 'score'.")
        if evaluations is not None:
            require_count("evaluations", evaluations, least=algorithm.size)
        if keep is not None:
            require_count("keep", keep)
        self._budget = evaluations or math.inf
        self._keep = keep or 1
        self._state: State | None = None
        self._failures = 0  # Evaluations of first populations in which every one failed.
        self._batch: Sequence[Any] | None = None
        self._journal = None
        if checkpoint is not None:
            self._codec = StateCodec(problem, algorithm)
            identity = identity_of(problem, algorithm, "ask and tell")
            self._journal = Journal(checkpoint, identity, self._content)
            seed = self._journal.seed if seed is None else seed
        self._evolution = Evolution(problem, algorithm, checked_seed(seed))
        self._evolution.limit_evaluations(0)
        if self._journal:
            self._open(self._journal, keep)

    @property
    def state(self) -> State:
        """The run so far, with its `population`, `front`, `logbook` and counts."""
        if self._state is None:
            raise EvoplugError("No genome has a value yet. Call tell first.")
        return self._state

    @property
    def best(self) -> Individual:
        """The best so far. Its score is negated if the goal is "min", which `value` undoes."""
        return self.state.best

    @property
    def evaluations(self) -> int:
        return self._state.evaluations if self._state else self._failures

    def value(self, score: ArrayLike) -> Any:
        """The value that was told for a score, or the values for a list of scores."""
        return self._problem.rules.value(score)

    def ask(self) -> list[Any]:
        """Copies of the genomes that need values next. They stay the same until `tell`.

        The list is empty if the budget is spent, or if the operators have no move left.
        """
        return [copy.deepcopy(genome) for genome in self._waiting()]

    def tell(self, values: Iterable[Any]) -> None:
        """Give a value for each genome of `ask`, in order. NaN or None marks a failure.

        A value is a number, one for each objective, or a `Scored`. If this raises an error about
        the values, nothing has changed, and it can be called again.
        """
        expected = len(self._waiting())
        told = list(values) if isinstance(values, Iterable) else [values]
        if len(told) != expected:
            raise ScoreError(
                f"tell needs a value for each of the {expected} genomes that ask gives, but got "
                f"{len(told)}. Mark a failed evaluation with NaN."
            )
        if told:
            self._advance(told)
            if self._journal:
                self._journal.write_now()

    def _waiting(self) -> Sequence[Any]:
        for _ in range(IDLE_GENERATIONS):
            if self._batch is not None or self.evaluations >= self._budget:
                break
            self._advance([])
        batch = self._batch or ()
        return batch[: int(max(0, min(len(batch), self._budget - self.evaluations)))]

    def _advance(self, values: list[Any]) -> None:
        """Run until the generation ends, or needs more than these values."""
        evolution = self._evolution
        self._problem.asked = (self._batch or ())[: len(values)]
        evolution.limit = self.evaluations + len(values)
        if self._state is not None:
            self._problem.values = _with_failures(values, self._state.objectives)
            is_first = self._state.generation == 0
            advance = evolution.watched_generation if is_first else evolution.next_state
            self._state = advance(self._state)
            self._batch = evolution.unscored or None
            return
        goal = self._problem.rules.goal
        width = 1 if isinstance(goal, str) else len(goal)
        self._problem.values = _with_failures([None] * self._failures + values, width)
        try:
            self._state = evolution.first_state(self._keep)
            self._batch = None
        except Paused as pause:
            self._failures += len(values)
            self._batch = pause.genomes

    def _open(self, journal: Journal, keep: int | None) -> None:
        journal.use_seed(self._evolution.seed)
        if journal.saved is None:
            journal.write_now()  # The seed must be safe before any genome is handed out.
            return
        with journal.decoding():
            require_count("failures", journal.saved["failures"], least=0)
            self._failures = journal.saved["failures"]
            self._keep = journal.saved["keep"]
            if journal.saved["state"] is not None:
                self._state = self._codec.decode(journal.saved["state"])
        if keep not in (None, self._keep):
            journal.refuse(f"keep={self._keep}")
        if self._state is not None:
            self._evolution.check_state(self._state)

    def _content(self) -> dict[str, Any]:
        state = self._state and self._codec.encode(self._state)
        return {"state": state, "failures": self._failures, "keep": int(self._keep)}


def _with_failures(values: list[Any], objectives: int) -> list[Any]:
    """The values, with each None or NaN as a NaN in the shape of the others."""
    failed = [value is None or (isinstance(value, float) and math.isnan(value)) for value in values]
    if not any(failed):
        return values
    failure: Any = math.nan if objectives == 1 else (math.nan,) * objectives
    if not all(failed):
        sound = values[failed.index(False)]
        failure = np.full(np.shape(sound.value if isinstance(sound, Scored) else sound), math.nan)
    return [
        failure if is_failed else value for value, is_failed in zip(values, failed, strict=True)
    ]
