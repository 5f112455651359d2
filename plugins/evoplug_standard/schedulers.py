"""Schedulers that give each of K operators a probability."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import evoplug as ep
from evoplug.errors import require_between, require_count
from evoplug_standard.rewards import Rewarded

Values = tuple[float, ...]


def _shares(values: Sequence[float]) -> Values:
    """The values scaled to sum to 1, or equal shares if all are 0."""
    total = sum(values)
    return tuple(value / total if total > 0 else 1 / len(values) for value in values)


def _floored(shares: Values, floor: float) -> Values:
    """Spread `floor` of the probability evenly, and the rest by `shares`."""
    return tuple(floor / len(shares) + (1 - floor) * share for share in shares)


def _toward(old: Values, target: Values, step: float) -> Values:
    return tuple(a + step * (b - a) for a, b in zip(old, target, strict=True))


@dataclass(frozen=True)
class Fixed:
    """Constant rates in proportion to `weights`, given in order or by name; equal by default.

    Examples
    --------
    >>> Fixed({"a": 3, "b": 1}).init(["a", "b"])
    (0.75, 0.25)
    """

    weights: Sequence[float] | Mapping[str, float] | None = None

    def init(self, names: Sequence[str]) -> Values:
        weights = [1.0] * len(names) if self.weights is None else self.weights
        if isinstance(weights, Mapping):
            weights = [weights[name] for name in names] if set(weights) == set(names) else []
        if len(weights) != len(names) or min(weights) < 0 or not 0 < sum(weights) < math.inf:
            raise ep.CompositionError(
                f"Fixed needs one weight for each of {list(names)}, none negative and not all 0, "
                f"but has {self.weights}."
            )
        return _shares(weights)

    def rates(self, state: Values) -> Values:
        return state

    def update(self, state: Values, outcomes: Sequence[ep.Outcome]) -> Values:
        return state


class Period(NamedTuple):
    """Smoothed shares, and each operator's totals over the `age` generations since they changed."""

    shares: Values
    totals: Values
    uses: tuple[int, ...]
    age: int

    @classmethod
    def opening(cls, shares: Values) -> "Period":
        return cls(shares, (0.0,) * len(shares), (0,) * len(shares), 0)

    def adding(self, rewards: Sequence[tuple[int, float]]) -> "Period":
        totals = list(self.totals)
        uses = list(self.uses)
        for operator, reward in rewards:
            totals[operator] += reward
            uses[operator] += 1
        return Period(self.shares, tuple(totals), tuple(uses), self.age + 1)


@dataclass(frozen=True, kw_only=True)
class Adaptive(Rewarded):
    """`step` is how far estimates move at an update. Of K rates, none falls below ``floor / K``."""

    step: float = 0.3
    floor: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between("step", self.step, 0, 1)
        require_between("floor", self.floor, 0, 1)


@dataclass(frozen=True, kw_only=True)
class IgelKreutz(Adaptive):
    """Every `period` generations, move toward each operator's share of the mean reward.

    This is the rule of Igel and Kreutz (2003).

    Examples
    --------
    >>> scheduler = IgelKreutz(period=2, reward="success")
    """

    period: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("period", self.period)

    def init(self, names: Sequence[str]) -> Period:
        return Period.opening(_shares([1.0] * len(names)))

    def rates(self, state: Period) -> Values:
        return _floored(state.shares, self.floor)

    def update(self, state: Period, outcomes: Sequence[ep.Outcome]) -> Period:
        state = state.adding([(outcome.operator, self.reward_of(outcome)) for outcome in outcomes])
        if state.age < self.period:
            return state
        means = [total / max(n, 1) for total, n in zip(state.totals, state.uses, strict=True)]
        return Period.opening(_toward(state.shares, _shares(means), self.step))


@dataclass(frozen=True, kw_only=True)
class IgelKreutz1999:
    """Their earlier rule, on the summed gain over the population's best.

    Every `period` generations the rates move `step` of the way toward each operator's share of
    that sum, taken as at least ``floor / K``, and are normalised.

    Examples
    --------
    >>> scheduler = IgelKreutz1999(step=0.2)
    """

    period: int = 4
    step: float = 0.5
    floor: float = 0.1

    def __post_init__(self) -> None:
        require_count("period", self.period)
        require_between("step", self.step, 0, 1)
        require_between("floor", self.floor, 0, 1)

    def init(self, names: Sequence[str]) -> Period:
        return Period.opening(_shares([1.0] * len(names)))

    def rates(self, state: Period) -> Values:
        return state.shares

    def update(self, state: Period, outcomes: Sequence[ep.Outcome]) -> Period:
        state = state.adding([(outcome.operator, outcome.lead) for outcome in outcomes])
        if state.age < self.period:
            return state
        least = self.floor / len(state.shares)
        target = tuple(max(least, share) for share in _shares(state.totals))
        return Period.opening(_shares(_toward(state.shares, target, self.step)))


@dataclass(frozen=True, kw_only=True)
class ProbabilityMatching(Adaptive):
    """Rates in proportion to a running average of each operator's reward.

    Examples
    --------
    >>> scheduler = ProbabilityMatching(floor=0.1)
    """

    def init(self, names: Sequence[str]) -> Values:
        return (0.0,) * len(names)

    def rates(self, state: Values) -> Values:
        return _floored(_shares(state), self.floor)

    def update(self, state: Values, outcomes: Sequence[ep.Outcome]) -> Values:
        quality = list(state)
        for outcome in outcomes:
            _learn(quality, outcome, self)
        return tuple(quality)


class Pursuit(NamedTuple):
    quality: Values
    rates: Values


@dataclass(frozen=True, kw_only=True)
class AdaptivePursuit(Adaptive):
    """After each use, move the rates toward the operator with the best running average.

    Operators that tie share the winner's rate, which is the mean of breaking the tie at random.

    Examples
    --------
    >>> scheduler = AdaptivePursuit(step=0.1)
    """

    def init(self, names: Sequence[str]) -> Pursuit:
        return Pursuit((0.0,) * len(names), _shares([1.0] * len(names)))

    def rates(self, state: Pursuit) -> Values:
        return state.rates

    def update(self, state: Pursuit, outcomes: Sequence[ep.Outcome]) -> Pursuit:
        quality = list(state.quality)
        rates = state.rates
        for outcome in outcomes:
            _learn(quality, outcome, self)
            best = max(quality)
            winners = _shares([float(value == best) for value in quality])
            rates = _toward(rates, _floored(winners, self.floor), self.step)
        return Pursuit(tuple(quality), rates)


def _learn(quality: list[float], outcome: ep.Outcome, settings: Adaptive) -> None:
    error = settings.reward_of(outcome) - quality[outcome.operator]
    quality[outcome.operator] += settings.step * error
