"""A plain Python function as a problem, for any representation."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evoplug.engine.blame import blame
from evoplug.engine.columns import ScoredColumns
from evoplug.engine.individual import Scored
from evoplug.engine.parts.protocols import Representation
from evoplug.errors import ScoreError, require_choice

_SIGNS = {"min": -1.0, "max": 1.0}
_COPIED = (np.ndarray, list, dict, set)


@dataclass(frozen=True)
class FunctionProblem:
    """Minimise or maximise ``function(genome)``, which gives a number or one for each objective.

    Scores are always higher for better, so a minimised value is negated; `value` undoes that.
    The function may give a `Scored`, to add constraints and side results.

    It is handed copies of arrays, lists, dicts and sets, so it may work in place. Genomes are drawn
    by `representation`, which may be of any kind.

    Parameters
    ----------
    goal
        ``"min"`` or ``"max"``, for all objectives or in a list with one for each.
    vectorised
        The function takes a whole batch, as a table with a row for each genome if those are
        arrays. It gives a value or a row of values for each, or a tuple of columns. So do the
        fields of a `Scored`.
    add_prior
        Add the representation's log prior to the score, as sampling a posterior needs.
    """

    function: Callable[[Any], Any]
    representation: Representation
    _: KW_ONLY
    goal: str | Sequence[str] = "min"
    vectorised: bool = False
    add_prior: bool = False

    def __post_init__(self) -> None:
        if not callable(self.function) or not hasattr(self.representation, "sample"):
            raise ValueError(
                f"FunctionProblem takes a function and then a representation such as "
                f"Box(-1, 1, size=3), but was given {self.function!r:.60} and "
                f"{self.representation!r:.60}."
            )
        for goal in self._goals:
            require_choice("goal", goal, _SIGNS)

    @property
    def _goals(self) -> Sequence[Any]:
        return self.goal if isinstance(self.goal, list | tuple) and self.goal else [self.goal]

    @cached_property
    def _signs(self) -> Any:
        signs = [_SIGNS[goal] for goal in self._goals]
        return signs if len(signs) > 1 else signs[0]

    def value(self, score: ArrayLike) -> Any:
        """The function's value for a score, or its values for a list of scores."""
        return np.multiply(score, self._signs)

    def score(self, genomes: Sequence[Any]) -> Any:
        return self.scores_from(self._call(genomes), genomes)

    def scores_from(self, answer: Any, genomes: Sequence[Any]) -> Sequence[Any]:
        """The scores of these genomes, given what the function gave for them."""
        details = batch = None
        if isinstance(answer, Scored):
            batch = _columns(answer, len(genomes))
            answer = answer.value
        elif type(answer) is list and Scored in set(map(type, answer)):
            full = [item if isinstance(item, Scored) else Scored(item) for item in answer]
            details = [item.violation for item in full], [item.extras for item in full]
            answer = [item.value for item in full]
        values = self._table(answer, len(genomes))
        if not isinstance(self.goal, str) and len(self.goal) != values.shape[1]:
            raise ScoreError(
                f"goal={self.goal!r} names {len(self.goal)} objectives, but the function gave "
                f"{values.shape[1]}. Give one goal for each."
            )
        table = values * self._signs
        if self.add_prior:
            table += [[self.representation.log_prior(genome)] for genome in genomes]
        if batch:
            violations, extras = batch
            columns = ScoredColumns(table[:, 0], extras)
            if extras and table.shape[1] == 1 and np.isfinite(table).all() and not violations.any():
                return columns
            details = violations.tolist(), list(map(columns.extras_of, range(len(genomes))))
        scores = table[:, 0].tolist() if values.shape[1] == 1 else list(map(tuple, table.tolist()))
        return list(map(Scored, scores, *details)) if details else scores

    def _call(self, genomes: Sequence[Any]) -> Any:
        # The function gets copies, so one that works in place cannot spoil the population.
        if self.vectorised and _stackable(genomes):
            return self.function(np.array(genomes))
        copies = [g.copy() if isinstance(g, _COPIED) else g for g in genomes]
        if self.vectorised:
            return self.function(copies)
        answers: list[Any] = []
        try:
            for genome in copies:
                answers.append(self.function(genome))
        except Exception as error:
            blame(error, [genomes[len(answers)]])
            raise
        return answers

    def _table(self, answer: Any, count: int) -> NDArray[np.float64]:
        """What the function gave, with a row for each genome and a column for each objective."""
        try:
            values = np.asarray(answer)
        except ValueError:
            values = np.asarray(None)
        if isinstance(answer, tuple):
            values = values.T
        if values.dtype.kind == "O" and all(hasattr(item, "__float__") for item in values.flat):
            values = values.astype(np.float64)  # Fractions, decimals and huge integers.
        if (
            values.dtype.kind in "biuf"
            and values.ndim in (1, 2)
            and len(values) == count <= values.size
        ):
            return values.astype(np.float64).reshape(count, -1)
        advice = " A vectorised function must reduce along axis=1." if self.vectorised else ""
        raise ScoreError(
            f"The function must give a real number, or equally many of them, for each genome, "
            f"but for {count} genomes it gave {answer!r:.80}.{advice}"
        )


def _columns(batch: Scored, count: int) -> tuple[NDArray[np.float64], dict[str, Any]]:
    """Each genome's violation and side results, from one `Scored` for a whole batch."""

    def column(name: str, given: Any) -> Any:
        rows = np.column_stack(given) if isinstance(given, tuple) else given
        if not hasattr(rows, "__len__") or len(rows) != count:
            raise ScoreError(
                f"A vectorised function must give {name!r} for each of the {count} genomes, but "
                f"gave {given!r:.80}."
            )
        return list(rows) if isinstance(rows, list) else np.array(rows)  # It may be reused.

    violations = np.zeros(count)
    if not np.isscalar(batch.violation) or batch.violation:
        table = np.asarray(column("violation", batch.violation), np.float64).reshape(count, -1)
        violations = np.maximum(table, 0).sum(axis=1)
    return violations, {name: column(name, given) for name, given in (batch.extras or {}).items()}


def _stackable(genomes: Sequence[Any]) -> bool:
    return isinstance(genomes[0], np.ndarray) and len({genome.shape for genome in genomes}) == 1
