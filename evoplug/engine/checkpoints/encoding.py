"""A run's state as plain values and arrays, which is what a checkpoint holds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evoplug.engine.algorithm import Algorithm
from evoplug.engine.checkpoints import flatten
from evoplug.engine.history import History, Row, Tally
from evoplug.engine.individual import Individual, Scored, unconstrained
from evoplug.engine.islands import joined_state
from evoplug.engine.parts.protocols import Problem
from evoplug.engine.scoring import Scorer
from evoplug.engine.state import State, Tuning, empty_hall
from evoplug.errors import CheckpointError, require_count

_COUNTS = ("seed", "objectives", "generation", "evaluations", "nans", "improved_at")


class StateCodec:
    """Encodes the states of one problem and algorithm."""

    def __init__(self, problem: Problem, algorithm: Algorithm) -> None:
        representation = problem.representation
        self._encode = getattr(representation, "encode", None)
        self._decode = getattr(representation, "decode", None)
        if (self._encode is None) != (self._decode is None):
            raise CheckpointError(
                f"{type(representation).__name__} needs both encode and decode for a checkpoint."
            )
        self._restore = getattr(problem, "restore_scores", None)
        self._names = algorithm.operator_names
        self._classes: dict[str, type] = {Tuning.__name__: Tuning}
        for parts in algorithm.parts:
            self._classes |= flatten.classes_beside(parts.scheduler)
            for part in parts.stateful().values():
                self._classes |= flatten.classes_beside(part)
                flatten.flatten(part.init_state(problem), self._classes, {})
            if algorithm.exact and parts.refiner is not None:
                self._classes = flatten.classes_beside(parts.refiner) | self._classes
        flatten.flatten(
            [p.scheduler.init(list(p.operators)) for p in algorithm.parts], self._classes
        )

    def encode(self, state: State) -> dict[str, Any]:
        whole = {"history": _encode_history(state.history), "seed": state.seed}
        if state.islands:
            return whole | {"islands": list(map(self._encode_population, state.islands))}
        return whole | self._encode_population(state)

    def decode(self, plain: dict[str, Any]) -> State:
        history = _decode_history(plain["history"], self._names)
        if "islands" not in plain:
            return self._decode_population(plain, history)
        blank = History.of_one_row(self._names)
        islands = [self._decode_population(island, blank) for island in plain["islands"]]
        return joined_state(plain["seed"], islands, history)

    def decode_carried_on(self, plain: dict[str, Any], fresh: State) -> State:
        """The population, counts and history of a search that has changed; the rest is `fresh`."""
        history = dict(plain["history"])
        shape = len(history["rows"]), len(self._names), len(Tally._fields)
        if history["tallies"].shape != shape:
            history["tallies"] = np.zeros(shape)
        individuals = self.decode_individuals(plain)
        return replace(
            fresh,
            **{name: plain[name] for name in _COUNTS},
            population=tuple(individuals[position] for position in plain["population"]),
            history=_decode_history(history, self._names),
        )

    def encode_individuals(self, individuals: Sequence[Individual]) -> dict[str, Any]:
        genomes = [individual.genome for individual in individuals]
        plain = {
            "genomes": [dict(self._encode(g)) for g in genomes] if self._encode else genomes,
            "scores": np.array([unconstrained(individual.score) for individual in individuals]),
        }
        if any(violations := [individual.violation for individual in individuals]):
            plain["violations"] = np.array(violations)
        if any(individual.extras for individual in individuals):
            plain["extras"] = [dict(individual.extras) for individual in individuals]
        return plain

    def decode_individuals(self, plain: dict[str, Any]) -> list[Individual]:
        genomes = map(self._decode, plain["genomes"]) if self._decode else plain["genomes"]
        count = len(plain["scores"])
        violations = plain.get("violations", np.zeros(count))
        if np.isnan(plain["scores"]).any() or np.isnan(violations).any():
            raise ValueError("a score is NaN")
        if not count:
            return []
        extras = plain.get("extras", [None] * count)
        columns = zip(plain["scores"].tolist(), violations.tolist(), extras, strict=True)
        scorer = Scorer(list, self._restore)
        return scorer.individuals(list(genomes), [Scored(*row) for row in columns])

    def encode_draws(self, draws: Sequence[Individual]) -> dict[str, Any]:
        position = {draw: place for place, draw in enumerate(dict.fromkeys(draws))}
        order = np.array([position[draw] for draw in draws], np.int64)
        return {**self.encode_individuals(list(position)), "order": order}

    def decode_draws(self, plain: dict[str, Any]) -> list[Individual]:
        distinct = self.decode_individuals(plain)
        return [distinct[place] for place in plain["order"].tolist()]

    def _encode_population(self, state: State) -> dict[str, Any]:
        # Survival tells individuals apart by identity, so one that stands twice is saved once.
        distinct = list(dict.fromkeys([*state.population, *state.hall_of_fame, *state.pending]))
        position = {individual: place for place, individual in enumerate(distinct)}
        met: dict[str, type] = {}
        scheduler_states = flatten.flatten(state.scheduler_states, met)
        part_states = flatten.flatten(dict(state.part_states), met, position)
        tuning = {"tuning": flatten.flatten(state.tuning, met)} if state.tuning else {}
        if strangers := sorted(met.keys() - self._classes.keys()):
            raise CheckpointError(
                f"A part's state or a refiner's tuning holds {strangers}, which could not be "
                f"found again on resuming. Define them in that part's module, or use them in its "
                f"first state."
            )
        return {
            **{name: getattr(state, name) for name in _COUNTS},
            **self.encode_individuals(list(position)),
            "population": [position[individual] for individual in state.population],
            "hall_of_fame": [position[individual] for individual in state.hall_of_fame],
            "pending": [position[individual] for individual in state.pending],
            "keep": state.hall_of_fame.maxsize,
            "scheduler_states": scheduler_states,
            "part_states": part_states,
            **tuning,
        }

    def _decode_population(self, plain: dict[str, Any], history: History) -> State:
        for name in (*_COUNTS, "keep"):
            require_count(name, plain[name], least=0)
        individuals = self.decode_individuals(plain)
        hall = empty_hall(plain["keep"])
        hall.items = [individuals[position] for position in plain["hall_of_fame"]]
        hall.keys = [individual.fitness for individual in reversed(hall.items)]
        if len(hall[0].fitness.wvalues) != plain["objectives"]:
            raise ValueError("its scores have the wrong length")
        return State(
            **{name: plain[name] for name in _COUNTS},
            population=tuple(individuals[position] for position in plain["population"]),
            scheduler_states=flatten.rebuild(plain["scheduler_states"], self._classes),
            hall_of_fame=hall,
            history=history,
            tuning=flatten.rebuild(plain.get("tuning"), self._classes),
            part_states=flatten.rebuild(plain.get("part_states", {}), self._classes, individuals),
            pending=tuple(individuals[position] for position in plain.get("pending", ())),
        )


def _encode_history(history: History) -> dict[str, Any]:
    rows = list(history)
    tallies = [number for row in rows for tally in row.operators for number in tally]
    return {
        "stride": history.stride,
        "rows": np.array([row[:-1] for row in rows], np.float64),
        "tallies": np.array(tallies, np.float64).reshape(len(rows), -1, len(Tally._fields)),
    }


def _decode_history(plain: dict[str, Any], names: tuple[str, ...]) -> History:
    require_count("stride", plain["stride"])
    if plain["tallies"].shape != (len(plain["rows"]), len(names), len(Tally._fields)):
        raise ValueError("its history has the wrong shape")
    history = History(names, plain["stride"])
    for row, of_row in zip(plain["rows"].tolist(), plain["tallies"].tolist(), strict=True):
        gen, evaluations, nans, best, top, median = row
        tallies = tuple(Tally(r, int(uses), int(kept), gain) for r, uses, kept, gain in of_row)
        history = history.adding(
            Row(int(gen), int(evaluations), int(nans), best, top, median, tallies)
        )
    return history
