"""MAP-Elites: the best genome of each kind, where kinds are the cells of a grid of features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

import evoplug as ep
from evoplug.errors import require_count

MAX_CELLS = 1_000_000
_MOST_RECENT = 0.1  # As a share of the elites. Beyond it, those that were replaced are dropped.
_NOBODY = ep.Batch.of([])


class Archive(NamedTuple):
    """The best feasible individual so far in each cell of a grid. It is never modified.

    An individual's cell follows from its ``extras["features"]``, and features beyond `lower` or
    `upper` count as on the edge. `scores` has the grid's shape, with NaN for an empty cell. There
    may be 1,000,000 cells.

    New elites are appended to `recent`, so that adding them copies little. `places` has each cell's
    position in ``settled + recent``, and `filled` the cells that have one.

    Examples
    --------
    >>> Archive.empty([(0, 1), (0, 1)], cells=[4, 5]).scores.shape
    (4, 5)
    """

    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    scores: NDArray[np.float64]
    places: NDArray[np.intp]
    filled: NDArray[np.intp]
    settled: ep.Batch
    recent: ep.Batch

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
        scores = np.full(shape, math.nan)
        places = np.zeros(scores.size, np.intp)
        return cls(lower, upper, scores, places, np.zeros(0, np.intp), _NOBODY, _NOBODY)

    @property
    def elites(self) -> ep.Batch:
        """The individuals, in a sequence that also has `genomes`, `scores` and `extras`."""
        return (self.settled + self.recent).take(self.places[self.filled])

    @property
    def coverage(self) -> float:
        """The share of the cells that are filled."""
        return len(self.filled) / self.scores.size

    def random_genomes(self, count: int, rng: np.random.Generator) -> Any:
        """A column of the genomes of so many elites, drawn with replacement."""
        places = self.places[self.filled[rng.integers(len(self.filled), size=count)]]
        is_recent = places >= len(self.settled)
        settled = self.settled.take(places[~is_recent])
        recent = self.recent.take(places[is_recent] - len(self.settled))
        return (settled + recent).take(rng.permutation(count)).genomes

    def adding(self, individuals: Sequence[ep.Individual]) -> "Archive":
        """The archive after meeting these. One that is infeasible or has failed is left out."""
        batch = ep.Batch.of(individuals)
        if batch.scores.ndim > 1:
            raise ep.ScoreError("An archive needs one score for each genome, not several.")
        if not (is_sound := batch.scores > -math.inf).all():
            batch = batch.take(np.flatnonzero(is_sound))
        if not len(batch):
            return self
        cells = self._cells(batch)
        order = np.lexsort((-batch.scores, cells))
        cells = cells[order]
        wins = ~(batch.scores[order] <= self.scores.take(cells))  # True against NaN.
        wins[1:] &= cells[1:] != cells[:-1]  # Only the best of the batch in each cell.
        if not wins.any():
            return self
        return self._with(batch.take(order[wins]), cells[wins])

    def _with(self, winners: ep.Batch, cells: NDArray[np.intp]) -> "Archive":
        filled = np.concatenate([self.filled, cells[np.isnan(self.scores.take(cells))]])
        scores = self.scores.copy()
        scores.put(cells, winners.scores)
        places = self.places.copy()
        places[cells] = len(self.settled) + len(self.recent) + np.arange(len(cells))
        settled = self.settled
        recent = self.recent + winners
        if len(recent) > _MOST_RECENT * len(filled):
            settled = (settled + recent).take(places[filled])
            recent = _NOBODY
            places[filled] = np.arange(len(filled))
        return Archive(self.lower, self.upper, scores, places, filled, settled, recent)

    def plot(self, ax: Any = None, value: Any = np.positive) -> Any:
        """Colour a grid of two features by ``value(score)``, and return the Matplotlib axes."""
        from matplotlib import pyplot  # Not at the top, as finding plugins must be quick.

        if self.scores.ndim != 2:
            raise ValueError(f"A picture needs two features, but there are {self.scores.ndim}.")
        ax = ax or pyplot.subplots()[1]
        extent = self.lower[0], self.upper[0], self.lower[1], self.upper[1]
        image = ax.imshow(value(self.scores).T, origin="lower", extent=extent, aspect="auto")
        ax.figure.colorbar(image, ax=ax)
        ax.set(xlabel="feature 1", ylabel="feature 2", title=f"{self.coverage:.0%} of cells filled")
        return ax

    def _cells(self, batch: ep.Batch) -> NDArray[np.intp]:
        shape = self.scores.shape
        try:
            features = np.asarray(batch.extras["features"], np.float64)
            features = features.reshape(len(batch), len(shape))
        except (KeyError, TypeError, ValueError):
            features = np.array(math.nan)
        if np.isnan(features).any():
            raise ep.ScoreError(
                f"An archive needs {len(shape)} features for each genome, and none may be NaN. "
                f"Score with ep.Scored(value, extras={{'features': ...}})."
            )
        shares = np.minimum(np.maximum((features - self.lower) / (self.upper - self.lower), 0), 1)
        indexes = (shares * shape).astype(np.intp)
        return np.asarray(np.ravel_multi_index(tuple(indexes.T), shape, mode="clip"))


@dataclass(frozen=True)
class BestOffspring:
    """A survival for a strategy that needs no population: only the batch's best is kept."""

    resizes: ClassVar[bool] = True

    def survive(
        self,
        population: Sequence[ep.Individual],
        offspring: Sequence[ep.Individual],
        places: Sequence[int],
        select: Any,
        rng: np.random.Generator,
    ) -> list[ep.Individual]:
        return [offspring[int(ep.Batch.of(offspring).scores.argmax())]]


@dataclass(frozen=True, eq=False)
class MapElites:
    """A strategy that varies `batch` random elites, and keeps the best of each cell in `archive`.

    An `operator` with ``propose_many(parents, problem, rng)`` is called once a generation. It gets
    a column of `batch` genomes for each of its parents, and returns the children.

    Examples
    --------
    >>> from evoplug_vector import IsoLine
    >>> strategy = MapElites(Archive.empty([(0, 1)], cells=10), IsoLine(), batch=20)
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
        if not len(state.filled):
            state = state.adding(population)
        if not len(state.filled):  # Nothing is feasible yet.
            return [problem.representation.sample(rng) for _ in range(self.batch)], state
        drawn = state.random_genomes(self.operator.arity * self.batch, rng)
        parents = [drawn[start : start + self.batch] for start in range(0, len(drawn), self.batch)]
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
    """Fill a grid of features with the best genome for each cell. `archive_of` gives the result.

    Parameters
    ----------
    bounds, cells
        A (lower, upper) pair for each feature, and one count of cells, or one for each.
    operator, batch
        Each generation, this operator varies so many random elites.

    Notes
    -----
    The population is only the latest batch's best, so a large archive costs little more. With a
    vectorised function and an operator that has `propose_many`, a generation is array operations
    throughout. Other functions, ``strict=True`` or workers make an object for each offspring.
    """
    part = ep.registry.create("operator", operator) if isinstance(operator, str) else operator
    strategy = MapElites(Archive.empty(bounds, cells), part, batch)
    return ep.Algorithm(batch, [ep.Step.strategies([strategy], BestOffspring())])


def archive_of(state: ep.State) -> Archive:
    """The archive in the `state` of a run of `map_elites`. Those of islands are merged."""
    states = state.islands or (state,)
    if any(MapElites.name not in one.part_states for one in states):
        raise ValueError("This state has no archive. Pass the state of a run of map_elites().")
    archive: Archive = states[0].part_states[MapElites.name]
    for one in states:
        others = one.part_states[MapElites.name].elites if one is not states[0] else ()
        archive = archive.adding([*others, *one.population, *one.pending])
    return archive
