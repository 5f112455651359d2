"""A global search along each coordinate, for functions whose coordinates hardly interact."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

import evoplug as ep
from evoplug.errors import require_count
from evoplug_vector.space import Vector
from evoplug_vector.strategies.shared import ROUNDING, box_of, leader_of

MAX_COORDINATES = 2000  # A round has as many vectors as coordinates.
_MOST_ROUNDS = 500
_MOST_MISPREDICTED = 0.1
# Rounds take turns to halve a gap anywhere, to fit a parabola, and to halve a gap near the lowest
# point, as a kink needs. These are the gains that they seek, as shares of a line's median height.
_SOUGHT_GAINS = (1e-3, 1e-3, 1e-14)
_PARABOLAS_TURN = 1


class Lines(NamedTuple):
    """What is known of the lines through `centre`, with a row for each coordinate.

    `places` are in rising order, and `losses` are how far they score below the centre. `tried` are
    the present round's places. `predicted` is the loss expected of the best places combined.
    """

    centre: ep.Individual | None = None
    places: Any = None
    losses: Any = None
    tried: Any = None
    predicted: float = 0.0
    stalled: int = 0
    has_ended: bool = False


@dataclass(frozen=True)
class LineSearches:
    """Searches the whole line through one point along each coordinate, and combines the results.

    A round tries one place on each line: the lowest point of a parabola through three neighbours,
    or else the middle of the gap that is likeliest to hide a better one. That follows Brent-STEP
    (Baudiš and Pošík, 2015). It passes for good once the combination shows that the coordinates
    interact, or after `patience` rounds without a gain.

    Examples
    --------
    >>> step = ep.Step.strategies([LineSearches(), "vector.cma"], "plus", "budget_shares")
    >>> problem = FunctionProblem(lambda x: (x - 1) @ (x - 1), Box(-5, 5, size=2))
    >>> ep.run(problem, ep.Algorithm(20, [step]), seed=0, evaluations=2000).best.genome.round(1)
    array([1., 1.])
    """

    patience: int = 80
    name: ClassVar[str] = "vector.lines"
    genome_type: ClassVar[type] = np.ndarray

    def __post_init__(self) -> None:
        require_count("patience", self.patience)

    def init_state(self, problem: Any) -> Lines:
        n = len(box_of(problem, self).lower)
        require_count("The number of coordinates for line searches", n, most=MAX_COORDINATES)
        return Lines()

    def ask(
        self,
        state: Lines,
        population: Sequence[ep.Individual],
        problem: Any,
        rng: np.random.Generator,
    ) -> tuple[Any, Lines]:
        if state.has_ended:
            return [], state
        box = problem.representation
        if (centre := state.centre) is None:
            centre = leader_of(population, self)
            if not math.isfinite(centre.score):
                return [], state
            state = Lines(centre, centre.genome[:, None], np.zeros((len(box.lower), 1)))
        rounds = state.places.shape[1]
        if rounds < 3:
            tried = box.lower if rounds == 1 else box.upper
        else:
            tried = box.clip(_next_places(state.places, state.losses))
        rows = np.arange(len(tried))
        genomes = np.tile(centre.genome, (len(tried) + 1, 1))
        genomes[rows, rows] = tried
        genomes[-1] = state.places[rows, state.losses.argmin(axis=1)]
        predicted = float(state.losses.min(axis=1).sum())
        return genomes, state._replace(tried=tried, predicted=predicted)

    def tell(self, state: Lines, offspring: Sequence[ep.Individual]) -> Lines:
        assert state.centre is not None
        *on_lines, combined = (state.centre.score - child.score for child in offspring)
        losses = np.column_stack([state.losses, on_lines])
        rounding = ROUNDING * (abs(state.centre.score) - state.predicted)
        has_gained = losses.min(axis=1).sum() < state.predicted - rounding
        stalled = 0 if has_gained else state.stalled + 1
        if (
            not np.isfinite(losses).all()
            or abs(combined - state.predicted) > rounding - _MOST_MISPREDICTED * state.predicted
            or stalled > self.patience
            or losses.shape[1] > _MOST_ROUNDS
        ):
            return Lines(has_ended=True)
        places = np.column_stack([state.places, state.tried])
        order = np.arange(len(places))[:, None], places.argsort(axis=1, kind="stable")
        return Lines(state.centre, places[order], losses[order], stalled=stalled)


def _next_places(places: Vector, losses: Vector) -> Vector:
    rows = np.arange(len(places))
    heights = losses - losses.min(axis=1, keepdims=True)
    gaps = np.diff(places)
    turn = places.shape[1] % len(_SOUGHT_GAINS)
    with np.errstate(all="ignore"):  # Places may coincide, and a line may be flat.
        # The less curvature it takes to dip below the lowest point, the likelier the gap.
        roots = np.sqrt(
            heights + _SOUGHT_GAINS[turn] * np.median(heights, axis=1, keepdims=True) + 1e-300
        )
        likeliest = (gaps / (roots[:, 1:] + roots[:, :-1])).argmax(axis=1)
        middles = places[rows, likeliest] + gaps[rows, likeliest] / 2
        if turn != _PARABOLAS_TURN:
            return np.asarray(middles)
        slopes = np.diff(heights) / gaps
        bends = np.diff(slopes) / (gaps[:, 1:] + gaps[:, :-1])
        offsets = -(slopes[:, :-1] / bends + gaps[:, :-1]) / 2
        dips = heights[:, 1:-1] - bends * offsets**2
        is_valley = (slopes[:, :-1] < 0) & (slopes[:, 1:] > 0) & np.isfinite(dips)
        dips = np.where(is_valley, dips, np.inf)
        deepest = dips.argmin(axis=1)
        bottoms = places[rows, deepest + 1] + offsets[rows, deepest]
    is_worth_trying = dips[rows, deepest] < -ROUNDING * np.abs(losses).max(axis=1) / len(places)
    return np.asarray(np.where(is_worth_trying, bottoms, middles))
