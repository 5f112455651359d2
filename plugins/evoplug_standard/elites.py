"""MAP-Elites: the best genome of each kind, where kinds are the cells of a grid of features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

import evoplug as ep
from evoplug.errors import require_count

MAX_CELLS = 10_000_000
_EMPTY = -1


class Archive(NamedTuple):
    """The best feasible individual so far in each cell of a grid. It is never modified.

    An individual's cell follows from its ``extras["features"]``, and features beyond the grid
    count as on its edge. `places` has the shape of the grid, and holds each cell's position in
    `elites`, or -1.
    """

    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    places: NDArray[np.int32]
    elites: tuple[ep.Individual, ...] = ()

    @classmethod
    def empty(cls, bounds: ArrayLike, cells: int | Sequence[int]) -> "Archive":
        """Each feature has a (lower, upper) pair, and a count of `cells`, which all may share."""
        try:
            lower, upper = np.array(bounds, np.float64, ndmin=2).T
            shape = np.broadcast_to(cells, lower.shape).tolist()
            is_sound = lower.ndim == 1 and np.isfinite(upper - lower).all() and all(lower < upper)
        except (TypeError, ValueError):
            is_sound = False
        if not is_sound:
            raise ValueError(
                f"A grid needs a finite (lower, upper) pair and a number of cells for each "
                f"feature, but has bounds={bounds!r:.60} and cells={cells!r:.40}."
            )
        for count in shape:
            require_count("cells", count)
        require_count("The number of cells in all", math.prod(shape), most=MAX_CELLS)
        return cls(lower, upper, np.full(shape, _EMPTY, np.int32))

    @property
    def coverage(self) -> float:
        """The share of the cells that are filled."""
        return len(self.elites) / self.places.size

    @property
    def scores(self) -> NDArray[np.float64]:
        """Each cell's score, or NaN if it is empty."""
        return np.array([*(elite.score for elite in self.elites), math.nan])[self.places]

    def adding(self, individuals: Sequence[ep.Individual]) -> "Archive":
        """The archive after meeting these. One that is infeasible or has failed is left out."""
        if individuals and isinstance(individuals[0].score, tuple):
            raise ep.ScoreError("An archive needs one score for each genome, not several.")
        entrants = [individual for individual in individuals if float(individual.score) > -math.inf]
        if not entrants:
            return self
        cells = self._cells(entrants)
        elites = list(self.elites)
        opened: dict[int, int] = {}
        held = self.places.ravel()[cells].tolist()
        for entrant, cell, place in zip(entrants, cells.tolist(), held, strict=True):
            if place == _EMPTY and (place := opened.setdefault(cell, len(elites))) == len(elites):
                elites.append(entrant)
            elif entrant.score > elites[place].score:
                elites[place] = entrant
        places = self.places.copy() if opened else self.places
        places.put(list(opened), list(opened.values()))
        return Archive(self.lower, self.upper, places, tuple(elites))

    def plot(self, ax: Any = None, value: Any = np.positive) -> Any:
        """Colour a grid of two features by ``value(score)``, and return the Matplotlib axes."""
        from matplotlib import pyplot  # Not at the top, as finding plugins must be quick.

        if self.places.ndim != 2:
            raise ValueError(f"A picture needs two features, but there are {self.places.ndim}.")
        ax = ax or pyplot.subplots()[1]
        extent = self.lower[0], self.upper[0], self.lower[1], self.upper[1]
        image = ax.imshow(value(self.scores).T, origin="lower", extent=extent, aspect="auto")
        ax.figure.colorbar(image, ax=ax)
        ax.set(xlabel="feature 1", ylabel="feature 2", title=f"{self.coverage:.0%} of cells filled")
        return ax

    def _cells(self, individuals: Sequence[ep.Individual]) -> NDArray[np.intp]:
        shape = self.places.shape
        try:
            rows = [individual.extras["features"] for individual in individuals]
            features = np.array(rows, np.float64).reshape(len(rows), len(shape))
        except (KeyError, TypeError, ValueError):
            features = np.array(math.nan)
        if np.isnan(features).any():
            raise ep.ScoreError(
                f"An archive needs {len(shape)} features for each genome, and none may be NaN. "
                f"Score with ep.Scored(value, extras={{'features': ...}})."
            )
        shares = ((features - self.lower) / (self.upper - self.lower)).clip(0, 1)
        indexes = (shares * shape).astype(np.intp)
        return np.asarray(np.ravel_multi_index(tuple(indexes.T), shape, mode="clip"))


@dataclass(frozen=True, eq=False)
class MapElites:
    """A strategy that varies `batch` random elites, and keeps the best of each cell.

    An operator with ``propose_many(parents, problem, rng)`` is called once a generation. It gets a
    list of `batch` genomes for each of its parents, and returns the children.
    """

    archive: Archive
    operator: Any
    batch: int = 100
    name: ClassVar[str] = "map_elites"

    def __post_init__(self) -> None:
        require_count("batch", self.batch, most=1_000_000)
        if not hasattr(self.operator, "propose") or hasattr(self.operator, "init_state"):
            raise ep.CompositionError(
                f"MAP-Elites needs an operator without memory, but got {self.operator!r:.60}."
            )

    @property
    def genome_type(self) -> type:
        kind: type = self.operator.genome_type
        return kind

    def init_state(self, problem: Any) -> Archive:
        return self.archive

    def ask(
        self,
        state: Archive,
        population: Sequence[ep.Individual],
        problem: Any,
        rng: np.random.Generator,
    ) -> tuple[Any, Archive]:
        if not state.elites:
            state = state.adding(population)
        if not (elites := state.elites):  # Nothing is feasible yet.
            return [problem.representation.sample(rng) for _ in range(self.batch)], state
        picks = rng.integers(len(elites), size=(self.operator.arity, self.batch)).tolist()
        parents = [[elites[place].genome for place in row] for row in picks]
        if hasattr(self.operator, "propose_many"):
            return self.operator.propose_many(parents, problem, rng), state
        groups = zip(*parents, strict=True)
        proposals = [self.operator.propose(group, problem, rng) for group in groups]
        return [proposal.children[0] for proposal in proposals if proposal], state

    def tell(self, state: Archive, offspring: Sequence[ep.Individual]) -> Archive:
        return state.adding(offspring)


def map_elites(
    bounds: ArrayLike, cells: int | Sequence[int], operator: ep.Operator | str, batch: int = 100
) -> ep.Algorithm:
    """Fill a grid of features with the best genome for each cell. `archive_of` gives the result."""
    part = ep.registry.create("operator", operator) if isinstance(operator, str) else operator
    strategy = MapElites(Archive.empty(bounds, cells), part, batch)
    return ep.Algorithm(batch, [ep.Step.strategies([strategy])])


def archive_of(state: ep.State) -> Archive:
    """The archive of a run of `map_elites`. Those of islands are merged."""
    states = state.islands or (state,)
    if any(MapElites.name not in one.part_states for one in states):
        raise ValueError("This state has no archive. Pass the state of a run of map_elites().")
    archive: Archive = states[0].part_states[MapElites.name]
    for one in states:
        others = one.part_states[MapElites.name].elites if one is not states[0] else ()
        archive = archive.adding([*others, *one.population, *one.pending])
    return archive
