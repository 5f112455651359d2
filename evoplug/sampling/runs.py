"""Independent runs: islands that never trade, and that keep their cold chains' draws."""

from dataclasses import replace
from typing import Any

from evoplug.engine.algorithm import Algorithm
from evoplug.engine.evolution import Evolution
from evoplug.engine.history import History, Row
from evoplug.engine.individual import Individual
from evoplug.engine.islands import Archipelago
from evoplug.engine.parts.protocols import Problem
from evoplug.engine.state import State

Draws = list[list[Individual]]


class Runs(Archipelago):
    """The islands' `every` is the number of generations from one draw to the next."""

    def advanced(self, state: State, generations: int) -> tuple[State, Draws]:
        """The state that many generations on, or at the end of warm-up, and each run's new draws.

        Its history is one row, whose counts start again after warm-up.
        """
        warmup = self.islands.algorithm.warmup
        history = state.history
        if state.generation < warmup:
            generations = min(generations, warmup - state.generation)
        if state.generation <= warmup:
            history = History.of_one_row(history.operator_names)
        orders = [(run, generations, self.islands.every) for run in state.islands]
        done = self.workers.map(_advance, orders)
        return self.joined([reply[:2] for reply in done], history), [reply[2] for reply in done]


def _advance(
    shared: tuple[Problem, Algorithm], order: tuple[State, int, int]
) -> tuple[State, list[Row], list[Any]]:
    problem, algorithm = shared
    state, generations, thin = order
    evolution = Evolution(problem, algorithm, state.seed)
    blank = state.history
    cold_chains = algorithm.cold_chains
    draws = list[Individual]()
    for _ in range(generations):
        step = evolution.next_state if state.generation else evolution.watched_generation
        state = step(state)
        if (age := state.generation - algorithm.warmup) > 0 and age % thin == 0:
            draws += state.population[:cold_chains]
    return replace(state, history=blank), list(state.history), draws
