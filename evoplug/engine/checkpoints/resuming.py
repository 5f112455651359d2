"""Saves a run as it goes, and resumes it only under the problem and algorithm that made it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evoplug.atomic import FilePath
from evoplug.engine.algorithm import Algorithm, bare, sample
from evoplug.engine.checkpoints.encoding import StateCodec
from evoplug.engine.checkpoints.file import Journal
from evoplug.engine.evolution import check_pair
from evoplug.engine.fingerprint import fingerprint
from evoplug.engine.individual import Individual, unconstrained
from evoplug.engine.islands import Islands
from evoplug.engine.iterating import Search, first_state
from evoplug.engine.parts.protocols import Problem
from evoplug.engine.scoring import Scorer
from evoplug.engine.state import State, empty_hall, updated_hall
from evoplug.saving.archive import ArchiveError

_PROBLEM = "problem, or other data"
_WITNESSES = 16
_WITNESSES_IF_UNCHANGED = 2
_ROUNDING = 1e-12
_ROUNDING_IF_UNCHANGED = 1e-5  # Single precision, in a batch of another shape.


class Checkpoint:
    """One run's file.

    A problem may hold caches, counters and code, so its content alone cannot say whether it is
    the same. The file keeps a few genomes as witnesses, which must get their old scores again.
    """

    def __init__(
        self, path: FilePath, problem: Problem, algorithm: Algorithm | Islands, kind: str = "run"
    ) -> None:
        inner = algorithm.algorithm if isinstance(algorithm, Islands) else algorithm
        check_pair(problem, inner)
        self._declared = getattr(problem, "fingerprint", None)
        identity = identity_of(problem, algorithm, kind)
        self._adopt: Any = getattr(problem, "adopt", None)
        self._can_carry_on = bool(self._adopt) and algorithm is inner and not inner.exact
        revisable = ["algorithm", _PROBLEM] if self._can_carry_on else []
        if inner.exact and bare(inner.toolbox.sample) is not sample:
            revisable = ["algorithm"]  # Its starts may come from a search that has changed.
        self.journal = Journal(path, identity, self._content, revisable)
        self._refines = any(alias.startswith("refine") for alias in vars(inner.toolbox))
        self._codec = StateCodec(problem, inner)
        undeclared = [problem, problem.score] if self._declared is None else None
        self._digest = fingerprint(undeclared, deep=True)
        self._witnesses: dict[str, Any] = {}
        self._state: State | None = None
        self.draws: list[list[Individual]] = []

    def first_state(self, search: Search, keep: int | None, start: State | None) -> State:
        """The saved state if there is one, and otherwise a new run's."""
        journal = self.journal
        journal.use_seed(search.seed)
        if journal.saved is None:
            state = first_state(search, keep, start)
            witnesses = state.population[: _WITNESSES if self._declared is None else 0]
            if state.generation:  # Their scores may be a refiner's, which round differently.
                witnesses = tuple(_scored_again(search, witnesses))
            self._witnesses = self._codec.encode_individuals(witnesses)
            return state
        if journal.revised and self._can_carry_on:
            return self._carried_on(search, keep)
        with journal.decoding():
            self._witnesses = journal.saved["witnesses"]
            digest = journal.saved["digest"]
            old = self._codec.decode_individuals(self._witnesses)
            self._state = state = self._codec.decode(journal.saved["state"])
            self.draws = list(map(self._codec.decode_draws, journal.saved.get("draws", [])))
        if keep not in (None, state.hall_of_fame.maxsize):
            journal.refuse(f"keep={state.hall_of_fame.maxsize}")
        search.check_state(state)
        unchanged = digest == self._digest
        if not unchanged and not self._refines:  # Random genomes may all be infeasible alike.
            old += [state.best, *state.population[:_WITNESSES]]
        if not _same_problem(search, old, unchanged):
            journal.refuse("another problem, or other data, as its genomes now score differently")
        return state

    def _carried_on(self, search: Search, keep: int | None) -> State:
        """An earlier release's population, in the search as it is now."""
        journal = self.journal
        fresh = search.first_state(keep or 1)
        with journal.decoding():
            self._witnesses = journal.saved["witnesses"]
            state = self._codec.decode_carried_on(journal.saved["state"], fresh)
        if len(state.population) != len(fresh.population):
            journal.refuse(f"a population of {len(state.population)}")
        genomes = [individual.genome for individual in state.population]
        try:
            genomes = self._adopt(genomes) if _PROBLEM in journal.revised else genomes
        except ValueError:
            journal.refuse(f"another {_PROBLEM}")
        population = Scorer(search.score, None).evaluate(genomes)
        hall = updated_hall(empty_hall(fresh.hall_of_fame.maxsize), population)
        return replace(state, population=tuple(population), hall_of_fame=hall)

    def reached(self, state: State, draws: Sequence[list[Individual]] = ()) -> None:
        """`draws` are what each independent run of a sampler has kept so far."""
        if state is not self._state:
            self._state = state
            self.draws = list(draws)
            try:
                self.journal.changed()
            except ArchiveError as error:
                error.add_note("Any other genome needs encode and decode on its representation.")
                raise

    def _content(self) -> dict[str, Any]:
        assert self._state is not None
        state = self._codec.encode(self._state)
        draws = {"draws": list(map(self._codec.encode_draws, self.draws))} if self.draws else {}
        return {"digest": self._digest, "witnesses": self._witnesses, "state": state, **draws}


def identity_of(problem: Problem, algorithm: Algorithm | Islands, kind: str) -> dict[str, str]:
    """What a file must share with the work that resumes from it."""
    space: Any = problem.representation
    return {
        "kind of search": kind,
        "algorithm": fingerprint(_settings(algorithm)),
        "representation, or other data": fingerprint(type(space) if space is problem else space),
        _PROBLEM: fingerprint(getattr(problem, "fingerprint", None)),
    }


def _settings(algorithm: Algorithm | Islands) -> list[Any]:
    if isinstance(algorithm, Islands):
        return [
            _settings(algorithm.algorithm),
            algorithm.count,
            algorithm.every,
            algorithm.migrants,
        ]
    parts = [(alias, bare(part)) for alias, part in sorted(vars(algorithm.toolbox).items())]
    sampling = [algorithm.warmup, algorithm.ladder] if algorithm.exact else []
    refining_first = [step.suffix for step in algorithm.parts if step.refine_first]
    return [algorithm.size, parts, *sampling, *refining_first, *algorithm.initial]


def _same_problem(search: Search, witnesses: list[Individual], unchanged: bool) -> bool:
    """`unchanged` says that the problem's content is as it was, which settles it if it is noisy."""
    if not unchanged:
        return _agree(witnesses, _scored_again(search, witnesses), _ROUNDING)
    few = witnesses[:_WITNESSES_IF_UNCHANGED]
    if _agree(few, _scored_again(search, few), _ROUNDING_IF_UNCHANGED):
        return True
    return not _agree(_scored_again(search, witnesses), _scored_again(search, witnesses), 0.0)


def _scored_again(search: Search, individuals: Sequence[Individual]) -> list[Individual]:
    return Scorer(search.score, None).evaluate([individual.genome for individual in individuals])


def _agree(first: Sequence[Individual], second: Sequence[Individual], rounding: float) -> bool:
    old, new = (
        np.array([(*unconstrained(one.score), one.violation) for one in side])
        for side in (first, second)
    )
    return old.shape == new.shape and np.allclose(old, new, rtol=rounding, atol=0)
