"""Takes a run from its seed to its first state, and from each state to the next."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from evoplug.engine.algorithm import Algorithm
from evoplug.engine.batches import Batches, uses_global_random
from evoplug.engine.exact.step import ExactStep
from evoplug.engine.exact.tempering import Tempering
from evoplug.engine.history import History, PlainRow, PlainTally, Tally
from evoplug.engine.individual import Individual
from evoplug.engine.parallel.backends import Jobs
from evoplug.engine.parallel.global_random import borrowed, seeding
from evoplug.engine.parallel.threads import stop_if_cancelled
from evoplug.engine.parts.protocols import Problem
from evoplug.engine.parts.slots import Parts, resizes
from evoplug.engine.scoring import Paused, PausingScorer, Scorer
from evoplug.engine.state import Draft, State, empty_hall, updated_hall
from evoplug.engine.steps.bound import BoundStep
from evoplug.engine.steps.refining_first import RefiningFirstStep
from evoplug.engine.steps.strategies import StrategyStep
from evoplug.engine.watching import snapshot
from evoplug.errors import CompositionError, ScoreError

_DRAWS_BEFORE_GIVING_UP = 100
_PARENTS_WATCHED = 100
_MOST_GENERATIONS_WATCHED = 50  # Watching ends sooner once every operator has been used.


def check_pair(problem: Problem, algorithm: Algorithm) -> None:
    """Refuse arguments that are not a problem and an algorithm."""
    if not isinstance(algorithm, Algorithm):
        raise CompositionError(
            f"The second argument must be an ep.Algorithm, but is {algorithm!r:.80}."
        )
    if not hasattr(getattr(problem, "representation", None), "sample") or not hasattr(
        problem, "score"
    ):
        advice = " Wrap a function as evoplug.functions.FunctionProblem(function, representation)."
        raise CompositionError(
            f"A problem needs score(genomes) and a representation with sample(rng), "
            f"but {problem!r:.80} lacks one of them.{advice if callable(problem) else ''}"
        )
    algorithm.check_toolbox()


class Evolution:
    """What stays fixed during a run."""

    def __init__(self, problem: Problem, algorithm: Algorithm, seed: int, n_jobs: Jobs = 1) -> None:
        check_pair(problem, algorithm)
        self.problem = problem
        self.size = algorithm.size
        self.seed = seed
        self.sample = algorithm.toolbox.sample
        self.record = getattr(problem, "record_scores", None)
        self.rng = np.random.Generator(np.random.Philox(seed))
        self._stream: dict[str, Any] = dict(self.rng.bit_generator.state)
        # NumPy reads a list far faster than an array.
        self._stream["state"]["key"] = self._stream["state"]["key"].tolist()
        self._stream["buffer"] = self._stream["buffer"].tolist()
        self._counter = self._stream["state"]["counter"] = [0, 0, 0, 0]
        self._bits = self.rng.bit_generator
        batches = Batches(problem, algorithm, self.rng, n_jobs)
        self.score = batches.score
        self.score_part = batches.score_part
        self._scorer = Scorer(self.score, self.record)
        self.limit = math.inf
        self.unscored: Sequence[Any] = ()  # The genomes at which the limit last paused the run.
        self.initial = algorithm.initial
        self.close = batches.workers.close
        # One loan for a generation is cheaper than several, but would lock worker threads out.
        self.borrows = uses_global_random(problem) and n_jobs == 1
        self._tempering = Tempering(problem, algorithm, self.rng) if algorithm.exact else None
        self.steps = [
            self._kind_of_step(parts)(
                parts, algorithm, problem, self.rng, batches.refiner(parts.suffix)
            )
            for parts in algorithm.parts
        ]
        self.operator_names = algorithm.operator_names

    def _kind_of_step(self, parts: Parts) -> Callable[..., BoundStep]:
        if self._tempering:
            return partial(ExactStep, self._tempering)
        if parts.has_strategies:
            return StrategyStep
        return RefiningFirstStep if parts.refine_first else BoundStep

    def _open_stream(self, generation: int, step: int) -> None:
        # Moving Philox's counter gives an independent stream at a tenth of a new generator's cost.
        self._counter[2] = step
        self._counter[3] = generation
        self._bits.state = self._stream

    def states_from(self, state: State, until: int | None = None) -> Iterator[State]:
        """A state at each generation, which includes `until`."""
        yield state
        unused = set(range(len(self.operator_names)))
        for _ in range(_MOST_GENERATIONS_WATCHED):
            state = self.watched_generation(state)
            yield state
            tallies = state.history.last.operators
            if not (unused := {n for n in unused if tallies[n].rate and not tallies[n].uses}):
                break
        while True:
            state = self.next_state(state)
            yield state

    def watched_generation(self, state: State) -> State:
        """Catch an operator that edits its parents in place, as DEAP's own do."""
        genomes = [individual.genome for individual in state.population[:_PARENTS_WATCHED]]
        before = list(map(snapshot, genomes))
        following = self.next_state(state)
        if before != list(map(snapshot, genomes)):
            raise CompositionError(
                f"A genome was changed in place, so its score no longer holds. Operators "
                f"{list(self.operator_names)} and any refiner must copy a parent before editing it."
            )
        return following

    def limit_evaluations(self, limit: float) -> None:
        """Score nothing once the run has made so many, even within a generation."""
        if any(step.refine for step in self.steps):
            raise CompositionError(
                "A refiner makes evaluations of its own, which can be neither handed out nor cut "
                "off at an exact budget. Leave the refiner out, or use ep.run with a plain budget."
            )
        self.limit = limit

    def first_state(self, keep: int) -> State:
        """It raises `Paused` if the limit of evaluations comes first."""
        scheduler_states = tuple(step.parts.scheduler.init(step.names) for step in self.steps)
        tallies: list[PlainTally] = [
            Tally(rate, 0, 0, 0.0)
            for step, scheduler_state in zip(self.steps, scheduler_states, strict=True)
            for rate in step.checked_rates(step.rates(scheduler_state))
        ]
        tallies += [Tally(1.0, 0, 0, 0.0)] * (len(self.operator_names) - len(tallies))  # Exchanges.
        scorer = PausingScorer(self.score_part, self.record, limit=self.limit)
        population = self._first_population(scorer)
        if self._tempering and scorer.objectives > 1:
            raise ScoreError(
                f"exact=True needs one score for each genome, its log posterior, but this problem "
                f"has {scorer.objectives} objectives."
            )
        hall = updated_hall(empty_hall(keep), population)
        row = _row(0, scorer, hall[0], population, tuple(tallies))
        return State(
            seed=self.seed,
            objectives=scorer.objectives,
            generation=0,
            evaluations=scorer.evaluations,
            nans=scorer.nans,
            improved_at=0,
            population=tuple(population),
            scheduler_states=scheduler_states,
            hall_of_fame=hall,
            history=History(self.operator_names).adding(row),
            tuning=self._tempering.first if self._tempering else None,
            part_states=self.first_part_states(),
        )

    def first_part_states(self) -> dict[str, Any]:
        by_step = [step.memory.first_states(self.problem) for step in self.steps]
        return {key: state for states in by_step for key, state in states.items()}

    def next_state(self, state: State) -> State:
        stop_if_cancelled()
        if self.limit < math.inf or state.pending:
            return self._next_state_or_pause(state)
        scorer = self._scorer
        scorer.objectives = state.objectives
        scorer.evaluations = state.evaluations
        scorer.nans = state.nans
        if self.borrows:
            with borrowed:
                return self._next_state(state, scorer)
        return self._next_state(state, scorer)

    def _next_state_or_pause(self, state: State) -> State:
        """The next state, or this one with what the limit let the next generation score."""
        counts = state.objectives, state.evaluations, state.nans
        scorer = PausingScorer(self.score_part, self.record, *counts, self.limit, [*state.pending])
        self.unscored = ()
        try:
            return self._next_state(state, scorer)
        except Paused as pause:
            self.unscored = pause.genomes
        hall = updated_hall(state.hall_of_fame, scorer.known)
        improved = hall[0].score > state.best.score
        return replace(
            state,
            evaluations=scorer.evaluations,
            nans=scorer.nans,
            improved_at=state.generation + 1 if improved else state.improved_at,
            hall_of_fame=hall,
            pending=tuple(scorer.known),
        )

    def _next_state(self, state: State, scorer: Scorer) -> State:
        generation = state.generation + 1
        population: Sequence[Individual] = state.population
        hall = state.hall_of_fame
        part_states = state.part_states
        scheduler_states: tuple[Any, ...] = ()
        tallies: tuple[PlainTally, ...] = ()
        tuning = None
        if tempering := self._tempering:
            tempering.begin(state.tuning, generation)
        for step in self.steps:
            position = len(scheduler_states)
            self._open_stream(generation, position)
            population, scheduler_state, part_states, counts, scored = step.run(
                population, state.scheduler_states[position], part_states, generation, scorer
            )
            hall = updated_hall(hall, scored)
            scheduler_states += (scheduler_state,)
            tallies += counts
        if tempering:
            population, exchanges = tempering.finish(population)
            tallies += tuple(exchanges)
            tuning = tempering.tuning
        best = hall.items[0]
        improved = hall is not state.hall_of_fame and best.score > state.best.score
        row = _row(generation, scorer, best, population, tallies)
        following: Any = Draft()
        following.seed = state.seed
        following.objectives = state.objectives
        following.generation = generation
        following.evaluations = scorer.evaluations
        following.nans = scorer.nans
        following.improved_at = generation if improved else state.improved_at
        following.population = tuple(population)
        following.scheduler_states = scheduler_states
        following.hall_of_fame = hall
        following.history = state.history.adding(row)
        following.islands = state.islands
        following.tuning = tuning
        following.part_states = part_states
        following.pending = ()
        following.__class__ = State
        return following  # type: ignore[no-any-return]

    def _first_population(self, scorer: Scorer) -> list[Individual]:
        self._open_stream(0, 0)
        draw = seeding(self._draw, self.rng) if uses_global_random(self.problem) else self._draw
        while scorer.evaluations < _DRAWS_BEFORE_GIVING_UP:
            genomes = draw()
            self._check_genomes(genomes)
            population = scorer.evaluate(genomes)
            if scorer.nans < scorer.evaluations:
                return population
        raise ScoreError(
            f"All {scorer.evaluations} genomes drawn for the first population scored NaN, so there "
            f"is nothing to select on. Look for NaN in the data and in the problem's score()."
        )

    def _draw(self) -> list[Any]:
        drawn = [self.sample(self.problem, self.rng) for _ in range(self.size - len(self.initial))]
        return [*self.initial, *drawn]

    def check_state(self, state: State) -> None:
        shape = len(state.population), state.history.operator_names
        size = shape[0] if any(resizes(step.parts.survival) for step in self.steps) else self.size
        if shape != (size, self.operator_names) or state.islands:
            raise CompositionError(
                f"start comes from another algorithm: its size and operators are {shape}, not "
                f"{self.size, self.operator_names}. Pass the algorithm that made it."
            )
        if state.part_states.keys() != {key for step in self.steps for key in step.memory.parts}:
            raise CompositionError(
                f"start comes from an algorithm whose parts with memory are "
                f"{list(state.part_states)}. Pass the algorithm that made it."
            )
        if (state.tuning is None) != (self._tempering is None):
            raise CompositionError(
                "start and this algorithm must both be exact, or neither. To begin from given "
                "genomes, register a 'sample' on the toolbox that returns them."
            )
        self._check_genomes([individual.genome for individual in state.population])

    def _check_genomes(self, genomes: Sequence[Any]) -> None:
        for step in self.steps:
            users = {f"Operator {name!r}": part for name, part in step.parts.operators.items()}
            for label, part in {**users, repr(step.parts.refiner): step.parts.refiner}.items():
                needed = getattr(part, "genome_type", object)
                for genome in genomes:
                    if not isinstance(genome, needed):
                        raise CompositionError(
                            f"{label} works on {getattr(needed, '__name__', needed)} genomes, but "
                            f"this problem's are {type(genome).__name__}. Remove it, or use a "
                            f"problem of its kind."
                        )


def _row(
    generation: int,
    scorer: Scorer,
    best: Individual,
    population: Sequence[Individual],
    tallies: tuple[PlainTally, ...],
) -> PlainRow:
    scores = []
    for individual in population:
        scores.append(individual.score)
    scores.sort()
    record = best.score
    if scorer.objectives > 1:
        scores = [score[0] for score in scores]
        record = record[0]
    middle = len(scores) // 2
    median = scores[middle] * 0.5 + scores[~middle] * 0.5
    top = float(scores[-1])
    return generation, scorer.evaluations, scorer.nans, float(record), top, median, tallies
