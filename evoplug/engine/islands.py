"""Populations that evolve apart, on any workers, and now and then trade their best."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from evoplug.engine.algorithm import Algorithm
from evoplug.engine.batches import prefers_threads
from evoplug.engine.evolution import Evolution
from evoplug.engine.history import History, Row, Tally
from evoplug.engine.parallel.backends import Jobs
from evoplug.engine.parallel.workers import Workers
from evoplug.engine.parts.exactness import refuse
from evoplug.engine.parts.mating import MAX_POPULATION
from evoplug.engine.parts.protocols import Problem
from evoplug.engine.parts.selection import best_first
from evoplug.engine.state import State, empty_hall, updated_hall
from evoplug.errors import CompositionError, require_count

MAX_ISLANDS = 10_000

Epoch = tuple[State, list[Row]]
"""An island after the generations between two migrations, and their rows of history."""


@dataclass(frozen=True)
class Islands:
    """`count` populations in a ring, each run by `algorithm` under a seed of its own.

    After `every` generations, copies of each one's best `migrants` replace the worst of the next.

    Each has its own scheduler and part states. There may be 10,000, with 1,000,000 individuals in
    all. An exact algorithm needs ``migrants=0``.

    A run's `generations` is met exactly. Other limits, hooks, checkpoints, `iterate` and Ctrl-C see
    one state for each migration, whose population, evaluations and hall of fame cover all islands.
    The logbook has every generation, with the median of their medians and the mean of their rates.
    """

    algorithm: Algorithm
    count: int = 4
    every: int = 10
    migrants: int = 1

    def __post_init__(self) -> None:
        if not isinstance(self.algorithm, Algorithm):
            raise CompositionError(f"Islands need an ep.Algorithm, not {self.algorithm!r:.80}.")
        most = min(MAX_ISLANDS, MAX_POPULATION // self.algorithm.size)
        require_count("The count of Islands", self.count, most=most)
        require_count("every", self.every)
        require_count("migrants", self.migrants, least=0, most=self.algorithm.size)
        if self.algorithm.exact and self.migrants and self.count > 1:
            refuse("migration", "copies the best over the worst", "Pass migrants=0")


class Archipelago:
    """What stays fixed during a run of `Islands`. Its states join those of the islands."""

    def __init__(self, problem: Problem, islands: Islands, seed: int, n_jobs: Jobs) -> None:
        self.islands = islands
        self.seed = seed
        self._local = Evolution(problem, islands.algorithm, seed)
        self.score = self._local.score
        self.workers = Workers((problem, islands.algorithm), n_jobs, prefers_threads(problem))

    def close(self) -> None:
        self.workers.close()

    def first_state(self, keep: int) -> State:
        seeds = np.random.SeedSequence(self.seed).generate_state(self.islands.count, np.uint64)
        epochs = self.workers.map(_start, [(seed, keep) for seed in seeds.tolist()])
        return self.joined(epochs, History(self._local.operator_names))

    def states_from(self, state: State, until: int | None = None) -> Iterator[State]:
        """A state at each migration, and one at generation `until`."""
        every = self.islands.every
        while True:
            yield state
            islands = state.islands
            generations = every - state.generation % every
            if state.generation and generations == every:
                islands = self._migrated(islands)
            if until is not None and until > state.generation:
                generations = min(generations, until - state.generation)
            epochs = self.workers.map(_advance, [(island, generations) for island in islands])
            state = self.joined(epochs, state.history)

    def check_state(self, state: State) -> None:
        if len(state.islands) != self.islands.count:
            raise CompositionError(
                f"start has {len(state.islands)} islands, not {self.islands.count}. "
                f"Pass the algorithm that made it."
            )
        for island in state.islands:
            self._local.check_state(island)

    def _migrated(self, islands: tuple[State, ...]) -> tuple[State, ...]:
        count = self.islands.migrants
        if not count or len(islands) == 1:
            return islands
        orders = [best_first(island.population) for island in islands]
        migrated = []
        for number, island in enumerate(islands):
            source = islands[number - 1].population
            population = list(island.population)
            for leaving, place in zip(orders[number - 1], orders[number][-count:], strict=False):
                # A new individual, as in another process. Survival tells them apart by identity.
                population[place] = replace(source[leaving])
            migrated.append(replace(island, population=tuple(population)))
        return tuple(migrated)

    def joined(self, epochs: Sequence[Epoch], history: History) -> State:
        for rows in zip(*(rows for _, rows in epochs), strict=True):
            history = history.adding(_joined_row(rows))
        return joined_state(self.seed, [island for island, _ in epochs], history)


def joined_state(seed: int, islands: Sequence[State], history: History) -> State:
    famous = chain.from_iterable(island.hall_of_fame for island in islands)
    hall = updated_hall(empty_hall(islands[0].hall_of_fame.maxsize), famous)
    return State(
        seed=seed,
        objectives=islands[0].objectives,
        generation=islands[0].generation,
        evaluations=sum(island.evaluations for island in islands),
        nans=sum(island.nans for island in islands),
        improved_at=min(i.improved_at for i in islands if i.best.score == hall[0].score),
        population=tuple(chain.from_iterable(island.population for island in islands)),
        scheduler_states=(),
        hall_of_fame=hall,
        history=history,
        islands=tuple(islands),
    )


def _start(shared: tuple[Problem, Algorithm], order: tuple[int, int]) -> Epoch:
    seed, keep = order
    state = Evolution(*shared, seed).first_state(keep)
    return _without_history(state), list(state.history)


def _advance(shared: tuple[Problem, Algorithm], order: tuple[State, int]) -> Epoch:
    state, generations = order
    evolution = Evolution(*shared, state.seed)
    rows = list[Row]()
    for _ in range(generations):
        step = evolution.next_state if state.generation else evolution.watched_generation
        state = step(state)
        rows += state.history
        state = _without_history(state)
    return state, rows


def _without_history(state: State) -> State:
    """Only the joined state keeps a history, so that messages do not grow with the run."""
    return replace(state, history=History.of_one_row(state.history.operator_names))


def _joined_row(rows: Sequence[Row]) -> Row:
    gens, evaluations, nans, bests, maxima, medians, operators = zip(*rows, strict=True)
    tallies = []
    for of_islands in zip(*operators, strict=True):
        rate, *totals = map(sum, zip(*of_islands, strict=True))
        tallies.append(Tally(rate / len(rows), *totals))
    median = sorted(medians)[len(rows) // 2]
    return Row(gens[0], sum(evaluations), sum(nans), max(bests), max(maxima), median, (*tallies,))
