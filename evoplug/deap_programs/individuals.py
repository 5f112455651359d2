"""A toolbox's individuals as a representation, and its `evaluate` as a problem."""

import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from operator import mul
from typing import Any, ClassVar

import numpy as np
from deap import base, creator, gp

from evoplug.deap_programs.nodes import Nodes
from evoplug.deap_programs.ordering import has_own_order, ordered_by
from evoplug.engine.individual import Individual, Infeasible, Scored, as_tuple
from evoplug.engine.parallel.transport import is_created
from evoplug.engine.parts.protocols import Score
from evoplug.errors import CheckpointError, ScoreError

_CONTAINERS = (list, array.array, np.ndarray, base.Fitness)


class DeapSpace:
    """What `individual` makes. It draws from the global generators, which a run seeds."""

    uses_global_random = True

    def __init__(
        self, individual: Callable[[], Any], example: Any, psets: Sequence[gp.PrimitiveSetTyped]
    ) -> None:
        self.individual = individual
        self._nodes = Nodes(psets)
        own = [gp.PrimitiveTree, array.array, type(example), type(example.fitness)]
        self._classes = {cls.__name__: cls for cls in own}

    def sample(self, rng: np.random.Generator) -> Any:
        return self.individual()

    def log_prior(self, genome: Any) -> float:
        return 0.0

    def record_scores(self, individuals: Sequence[Individual]) -> None:
        """Set each one's fitness, and have its score rank as that does."""
        for individual in individuals:
            score = individual.score
            values = (score,) if type(score) is float else tuple(as_tuple(score))
            individual.genome.fitness.wvalues = values
        if individuals and has_own_order(individuals[0].genome.fitness.__class__):
            for individual in individuals:
                if individual.violation:
                    raise ScoreError(
                        "A Fitness with comparisons of its own cannot also be ranked by a "
                        "violation. Use a plain Fitness with ep.Scored."
                    )
                individual.score = ordered_by(individual.genome.fitness)

    def encode(self, genome: Any) -> dict[str, Any]:
        if not isinstance(genome, _CONTAINERS):
            raise CheckpointError(
                f"A checkpoint holds individuals that are lists, arrays or trees, which "
                f"{type(genome).__name__} is not. Base it on one of those."
            )
        return {"individual": self.flatten(genome)}

    def decode(self, arrays: Mapping[str, Any]) -> Any:
        return self.rebuild(arrays["individual"])

    def flatten(self, value: Any) -> Any:
        """`value` with the individuals in it as plain values."""
        cls = type(value)
        if cls is Infeasible:
            return value.value
        if cls is list or cls is tuple:
            return cls([self.flatten(item) for item in value])
        if cls is dict:
            return {"dict": [(key, self.flatten(item)) for key, item in value.items()]}
        if cls is np.ndarray or not isinstance(value, _CONTAINERS):
            return value
        if self._class_named(cls.__name__) is None:
            raise CheckpointError(
                f"An individual holds a {cls.__name__}, which could not be found again on "
                f"resuming. Make that class with creator.create, or use a plain list."
            )
        items: Any = None
        if isinstance(value, gp.PrimitiveTree):
            items = list(map(self._nodes.encode, value))
        elif isinstance(value, list | array.array):
            items = _as_array(value)
            items = self.flatten(list(value)) if items is None else items
        elif isinstance(value, np.ndarray):
            items = np.asarray(value)
        attributes = self.flatten(getattr(value, "__dict__", {}))
        code = value.typecode if isinstance(value, array.array) else None
        return {"class": cls.__name__, "items": items, "code": code, "attributes": attributes}

    def rebuild(self, plain: Any) -> Any:
        kind = type(plain)
        if kind is list or kind is tuple:
            return kind([self.rebuild(item) for item in plain])
        if kind is not dict:
            return plain
        if "dict" in plain:
            return {key: self.rebuild(item) for key, item in plain["dict"]}
        cls = self._class_named(plain["class"])
        items = plain["items"]
        if isinstance(items, np.ndarray) and not issubclass(cls, np.ndarray):
            items = items.tolist()
        value: Any
        if issubclass(cls, list):
            value = list.__new__(cls)
            is_tree = issubclass(cls, gp.PrimitiveTree)
            list.extend(value, map(self._nodes.decode if is_tree else self.rebuild, items))
        elif issubclass(cls, array.array):
            value = array.array.__new__(cls, plain["code"], items)
        else:
            value = items.view(cls) if issubclass(cls, np.ndarray) else object.__new__(cls)
        getattr(value, "__dict__", {}).update(self.rebuild(plain["attributes"]))
        return value

    def _class_named(self, name: str) -> Any:
        created = vars(creator).get(name)
        return self._classes.get(name, created if is_created(created) else None)


def _as_array(items: Sequence[Any]) -> Any:
    """Items of one numeric type as an array, which is far smaller than their JSON, or else None."""
    kinds = set(map(type, items))
    if kinds in ({float}, {bool}) or (kinds == {int} and max(map(abs, items)) < 2**63):
        return np.array(items)
    return None


@dataclass(frozen=True)
class DeapProblem:
    """Scores an individual by its fitness values times their `weights`."""

    representation: DeapSpace
    evaluate: Callable[[Any], Any]
    weights: tuple[float, ...]
    uses_global_random: ClassVar[bool] = True

    def score(self, genomes: Sequence[Any]) -> list[Score]:
        scores = []
        for genome in genomes:  # A noisy `evaluate` gets one at a time, so this starts cheaply.
            scores.append(self._weighted(self.evaluate(genome)))
        return scores

    def _weighted(self, values: Any) -> Score:
        if type(values) is not tuple:
            if isinstance(values, Scored):
                return Scored(self._weighted(values.value), values.violation, values.extras)
            if isinstance(values, Real):
                values = (values,)
        try:
            if len(self.weights) == 1:
                (value,) = values
                return float(value) * self.weights[0]
            if len(values) == len(self.weights):
                return tuple(map(mul, map(float, values), self.weights))
        except (TypeError, ValueError):
            pass
        raise ScoreError(
            f"toolbox.evaluate must return one number for each of the weights {self.weights}, "
            f"but returned {values!r:.80}."
        )

    def record_scores(self, individuals: Sequence[Individual]) -> None:
        self.representation.record_scores(individuals)

    restore_scores = record_scores

    def adopt(self, genomes: Sequence[Any]) -> Sequence[Any]:
        return genomes
