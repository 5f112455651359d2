"""How well a model explains a record: scores beside baselines, and residual tests."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from evoplug.narx.dynamics import Dynamics
from evoplug.narx.linear import Line
from evoplug.narx.records import Record
from evoplug.numerics.arrays import Floats

CONFIDENCE = 0.99
_MOST_LAGS = 25


class Score(NamedTuple):
    """One predictor's error on one output, at a `horizon` such as "one-step" or "free-run".

    `fit` is ``100 (1 - rmse / sd)``, in percent. A predictor that diverged has an infinite `rmse`,
    and the row at which it did in `diverged_at`.
    """

    output: str
    horizon: str
    predictor: str
    rmse: float
    fit: float
    diverged_at: int | None


class Correlation(NamedTuple):
    """An output's residual against `other`, `lags` rows earlier, and the bound of mere chance."""

    output: str
    other: str
    lags: Floats
    values: Floats
    bound: float

    @property
    def outside(self) -> int:
        return int((np.abs(self.values) > self.bound).sum())

    @property
    def passes(self) -> bool:
        """One lag in a hundred is outside by chance, so one is allowed if it is not far out."""
        return self.outside <= 1 and bool(np.abs(self.values).max(initial=0) < 1.5 * self.bound)


@dataclass(frozen=True)
class Validation:
    """What `Narx.validate` found. The tests are of the residuals at `residual_horizon`."""

    scores: list[Score]
    autocorrelations: list[Correlation]
    cross_correlations: list[Correlation]
    residual_horizon: str

    def score(self, horizon: str, predictor: str = "model", output: str | None = None) -> Score:
        """One of `scores`; by default the first output's."""
        for each in self.scores:
            if (each.horizon, each.predictor) == (horizon, predictor) and output in (None, each[0]):
                return each
        known = sorted({each[:3] for each in self.scores})
        raise ValueError(f"There is no score for {output, horizon, predictor}, only for {known}.")

    def r_squared(self, horizon: int | str) -> float:
        """The model's, averaged over the outputs."""
        wanted = horizon_label(horizon), "model"
        fits = np.array([each.fit for each in self.scores if each[1:3] == wanted])
        return float(np.mean(1 - (1 - fits / 100) ** 2))

    def __str__(self) -> str:
        width = max(len("output"), *(len(each.output) for each in self.scores))
        lines = [f"{'output':{width}}  {'horizon':10}{'predictor':10}{'RMSE':>11}{'fit':>9}"]
        for output, horizon, predictor, rmse, fit, diverged_at in self.scores:
            figures = f"{rmse:11.4g}{fit:8.1f}%"
            result = figures if diverged_at is None else f"  diverged at step {diverged_at}"
            lines.append(f"{output:{width}}  {horizon:10}{predictor:10}{result}")
        for test in self.autocorrelations + self.cross_correlations:
            lines.append(
                f"The {self.residual_horizon} residual of {test.output} against {test.other}: "
                f"{test.outside} of {len(test.lags)} lags outside the {CONFIDENCE:.0%} bound, so "
                f"{'no structure shows' if test.passes else 'some structure is left'}."
            )
        return "\n".join(lines)


def horizon_label(horizon: int | str) -> str:
    return {1: "one-step", "free": "free-run"}.get(horizon, f"{horizon}-step")


def validate(
    dynamics: Dynamics,
    line: Line,
    record: Record,
    X: Floats,
    names: tuple[list[str], list[str]],
    horizons: Sequence[int | str],
    residual_horizon: int | str,
) -> Validation:
    """Score every predictor on the same rows. The naive one is the last value, or the mean."""
    Y, U = np.hsplit(record.values, [record.n_outputs])
    models = {"model": dynamics, "linear": replace(dynamics, estimators=[line])}
    scores = []
    residuals = {}
    for horizon in horizons:
        guesses = {
            name: model.runs(X) if isinstance(horizon, str) else model.ahead(X, horizon)
            for name, model in models.items()
        }
        for guess in guesses.values():
            guess[dynamics.is_wild(guess, Y) & (horizon != 1)] = np.inf
        guesses["naive"] = naive = np.full(Y.shape, line.level)
        if isinstance(horizon, int):
            naive[horizon:] = Y[:-horizon]
            naive[record.ages < horizon] = np.nan
        measured = np.where(np.isnan(list(guesses.values())).any(axis=0), np.nan, Y)
        if np.isnan(measured).all(axis=0).any():
            raise ValueError(
                f"No row has enough unbroken history for a {horizon_label(horizon)} prediction. "
                f"Give a longer record."
            )
        for name, guess in guesses.items():
            scores += _scores(measured, guess, names[0], horizon_label(horizon), name)
        residuals[horizon] = measured - guesses["model"]
    tested = residual_horizon if not np.isinf(residuals[residual_horizon]).any() else 1
    pairs = list(zip(residuals[tested].T, names[0], strict=True))
    inputs = list(zip(U.T, names[1], strict=True))
    return Validation(
        scores,
        [autocorrelation(*pair) for pair in pairs],
        [cross_correlation(*pair, *other) for pair in pairs for other in inputs],
        horizon_label(tested),
    )


def _scores(
    measured: Floats, predicted: Floats, names: Sequence[str], horizon: str, predictor: str
) -> list[Score]:
    """Over the rows where `measured` is not NaN. Infinity in `predicted` marks divergence."""
    scores = []
    for name, y, guess in zip(names, measured.T, predicted.T, strict=True):
        known = ~np.isnan(y)
        wild = np.isinf(guess)
        rmse = math.inf if wild.any() else math.sqrt(np.mean((y - guess)[known] ** 2))
        spread = float(y[known].std())
        fit = 100 * (1 - rmse / spread) if spread else math.nan
        step = int(wild.argmax()) if wild.any() else None
        scores.append(Score(name, horizon, predictor, rmse, fit, step))
    return scores


def autocorrelation(residual: Floats, name: str) -> Correlation:
    count, reach = _extent(residual)
    values = correlate(residual, residual, reach)[reach + 1 :]
    return Correlation(name, "its past", np.arange(1.0, reach + 1), values, _bound(1, count))


def cross_correlation(residual: Floats, name: str, signal: Floats, other: str) -> Correlation:
    """The bound allows for each series' own correlation (Bartlett's formula)."""
    signal = np.where(np.isnan(residual), np.nan, signal)
    count, reach = _extent(residual)
    inflation = correlate(residual, residual, reach) @ correlate(signal, signal, reach)
    values = correlate(residual, signal, reach)[reach:]
    bound = _bound(max(float(inflation), 1.0), count)
    return Correlation(name, other, np.arange(0.0, reach + 1), values, bound)


def _extent(residual: Floats) -> tuple[int, int]:
    count = int((~np.isnan(residual)).sum())
    return count, min(_MOST_LAGS, count // 4)


def _bound(inflation: float, count: int) -> float:
    return NormalDist().inv_cdf((1 + CONFIDENCE) / 2) * math.sqrt(inflation / count)


def correlate(later: Floats, earlier: Floats, reach: int) -> Floats:
    """The correlation of ``later[t]`` with ``earlier[t - k]``, for k from `-reach` to `reach`."""
    a, b = (np.nan_to_num(each - np.nanmean(each)) for each in (later, earlier))
    sums = np.correlate(np.pad(a, reach), b, mode="valid")
    return np.asarray(sums / (np.linalg.norm(a) * np.linalg.norm(b) or 1.0))
