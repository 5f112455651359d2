"""Chooses between normal noise and a model of heavier tails, by the error on held-out rows.

The first search is always by least squares, which estimates the mean whatever the noise is. Only
if its residuals are far from normal does a rival search follow, on the target's logarithm or under
Student's t. Those are steadier, but estimate a middle value, so `mean_offset` puts the mean back.

The residuals choose one such second search, or none:

- They grow with a target that is never negative, and its logarithm gains 0.15 in log likelihood a
  row. The logarithm is fitted, after adding the 10% quantile of the positive values if there are
  zeros. Predictions are multiplied to match the training total, in which one lone spike counts for
  little more than the next largest residual.
- They have 5 times the variance that their median size implies, or 2.5 times if they are also
  large. The noise is taken to be Student's t with 3 degrees of freedom, which gives far rows little
  weight. The mean residual is added back, unless it rests on a single row.
- Their kurtosis is above 15, and a quarter of the targets are one value, as with insurance claims.
  Only linear models are fitted, since a unit that chases one large claim can run wild elsewhere.

The second search is kept unless its squared error on held-out rows is a standard error worse than
the first's. If its misses follow an input, so that it is not the mean in some group, it must
instead win by two standard errors. The two share any budget that the user sets, and otherwise each
has the default. There is no second search with under 30 rows, or with a user's own score. Inside
`Narx` the outputs are fed back, so they get no logarithm, and no mean residual is added.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from evoplug.numerics.arrays import Bools, Floats, Indices
from evoplug_neural_tree.auto.fitting import residuals_of
from evoplug_neural_tree.auto.search import SearchOptions, SearchResult, search
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.kernels.least_squares import LEAST_NOISE
from evoplug_neural_tree.model.links import IDENTITY, Link, LogLink
from evoplug_neural_tree.model.noise import MEDIAN_DEVIATION
from evoplug_neural_tree.model.summary import ROWS_EXAMINED
from evoplug_neural_tree.model.training_data import TrainingData

FREEDOM = 3.0  # The heaviest tail of a Student's t that still has a variance.
CHECKPOINT_SUFFIX = ".tails"

_FEWEST_ROWS = 30  # Fewer cannot decide between two searches.
_MOST_TIES = 0.25  # A middle value that so many rows share, such as no claim, is no guide to means.
_HEAVY_KURTOSIS = 15.0  # Five times a normal's.
_LOW_LEVEL = 0.1  # The quantile of the positive targets that is added if there are zeros.
# What makes a second search worth its time:
_GAIN_OF_A_LOGARITHM = 0.15  # Log likelihood for each row.
_SCATTER_OF_A_LOGARITHM = 0.15  # The mean size of its residuals. Smaller ones are hardly skewed.
# The residuals' variance over that of a normal with the same median size:
_EXCESS_VARIANCE = 5.0  # The misfit of close fits alone reached 4.
_EXCESS_IF_NOISY = 2.5  # If the rest is also `_NOISY`.
_NOISY = 0.005  # Of the target's variance.
_LEAST_UNEXPLAINED = 1e-4  # Of the target's variance. Below it residuals are misfit, not noise.
_BENEFIT = 1.0  # Standard errors by which a rival, which suits the residuals better, may lose.
_LEAD_IF_BIASED = 2.0  # Standard errors by which it must win if it is not the mean in some rows.
_FALSE_ALARMS = 0.02  # About the chance that a sound rival is taken to be so.
_ROWS_OF_A_TREND = 3.0  # A trend in the misses must rest on more than so many spikes.
# In smearing, the largest residual counts in full while it leads the next by less than the larger
# of these, and then ever less, until at twice that lead it counts only as the next:
_LONE_SPIKE = 1.5  # Standard deviations, which a normal sample's exceeds once in a hundred.
_LEAST_LONE_RATIO = 3.0
_BULK = 0.99  # The share of rows that judge a logarithm, which a few spikes must not decide.
_WILD = 10.0  # Scales, at which Student's t gives a row under a twentieth of the usual weight.


class Choice(NamedTuple):
    """The search that won, its link, and the evaluations of the one that lost."""

    searched: SearchResult
    link: Link = IDENTITY
    spent: int = 0


class Rival(NamedTuple):
    """The data of a second search, its link, and whether its trees are to stay linear."""

    data: TrainingData
    link: Link
    is_line: bool = False


def search_tails(
    data: TrainingData,
    options: SearchOptions,
    zero: float | None,
    earlier: Sequence[tuple[NeuralTree, int]] = (),
) -> Choice:
    """`zero` is the scaled 0 of a target that is never negative, which may have a logarithm.

    A rival search has half of any budget that the user set.
    """
    began = time.perf_counter()
    first = search(data, options, earlier, lambda half: _rival(half, zero) is not None)
    spent = first.result.state.evaluations
    evaluations = options.evaluations and options.evaluations - spent / data.Y.shape[1]
    seconds = options.seconds and options.seconds - (time.perf_counter() - began)
    is_over = first.result.stopped_by in ("interrupt", "seconds") or (
        options.evaluations and first.result.stopped_by != "hook"
    )
    if is_over or (rival := _rival(first, zero)) is None:
        return Choice(first)
    rest = replace(
        options.with_checkpoint(CHECKPOINT_SUFFIX),
        size=len(first.members),
        max_depth=1 if rival.is_line else options.max_depth,
        evaluations=evaluations and max(evaluations, 1),
        seconds=seconds and max(seconds, 1e-9),
    )
    second = search(rival.data, rest, () if rival.is_line else earlier)
    if second.result.stopped_by == "interrupt":
        stopped = replace(first, result=replace(first.result, stopped_by="interrupt"))
        return Choice(stopped, IDENTITY, second.result.state.evaluations)
    if _wins(second, rival.link, first):
        return Choice(second, rival.link, spent)
    return Choice(first, IDENTITY, second.result.state.evaluations)


def mean_offset(
    data: TrainingData, link: Link, guesses: Floats, y: Floats, weights: Floats
) -> float:
    """What to add to the outputs of trees that were fitted to `data` for them to give the mean."""
    if isinstance(link, LogLink):  # Smearing, with the factor that makes the totals agree.
        misses = y - guesses
        gap = max(_LONE_SPIKE * misses.std(), math.log(_LEAST_LONE_RATIO) / link.gain)
        second, first = np.sort(misses)[[-min(2, len(misses)), -1]]
        misses = misses.clip(max=second + max(2 * gap - (first - second), 0.0))
        seen, guessed = (weights @ np.exp(link.gain * logs) for logs in (guesses + misses, guesses))
        return math.log(seen / guessed) / link.gain
    if data.freedom == math.inf or data.is_dynamic:  # An offset that is fed back would grow.
        return 0.0
    terms = weights * (y - guesses)
    # This counts the rows that the offset rests on. One spike earns none of it, and three 89%.
    support = terms.sum() ** 2 / max(terms @ terms, LEAST_NOISE**2)
    return float(terms.sum() / weights.sum() * (1 - 1 / max(support, 1) ** 2))


def pulls(searched: SearchResult) -> Floats:
    """Each row's weight under the search's noise, which is near 1 for an ordinary row."""
    data = searched.problem.data
    if data.freedom == math.inf:
        return np.ones(len(data))
    return np.asarray((data.freedom + 1) / (data.freedom + _sizes(searched) ** 2))


def is_wild(searched: SearchResult) -> Bools:
    """The rows that are so far out in the noise's tail that they bend no tree."""
    return pulls(searched) < (FREEDOM + 1) / (FREEDOM + _WILD**2)


def _sizes(searched: SearchResult) -> Floats:
    """Each row's largest residual in scales, by the best member."""
    data = searched.problem.data
    best = max(searched.members, key=lambda member: member.evidence)
    residuals = residuals_of(best.tree, data.rows(np.arange(len(data))))
    return np.asarray(np.abs(residuals / best.hyperparameters.noise[:, None]).max(axis=0))


def _outputs(searched: SearchResult, chosen: Indices) -> Floats:
    """Outputs x rows x members, at the horizon of the fit."""
    data = searched.problem.data
    rows = data.rows(chosen)
    residuals = np.stack([residuals_of(member.tree, rows) for member in searched.members], axis=-1)
    outputs = np.nan_to_num(data.Y[chosen].T[..., None] - residuals)
    return np.asarray(outputs.clip(*data.extremes[..., None, None]))


def _rival(first: SearchResult, zero: float | None) -> Rival | None:
    """The data as the model of noise that best suits the residuals would have it, if not normal."""
    data = first.problem.data
    if len(data) < _FEWEST_ROWS or first.problem.has_own_score:
        return None
    chosen = data.sample(0, ROWS_EXAMINED)
    Y = data.Y[chosen].T
    weights = data.weights[chosen]
    commonest = max(np.bincount(np.unique(y, return_inverse=True)[1], weights).max() for y in Y)
    if commonest > _MOST_TIES * weights.sum():
        # Only least squares will do, but a unit that chases one large value can run wild elsewhere.
        squares = first.problem.line.residuals**2
        is_heavy = np.mean(squares**2) > _HEAVY_KURTOSIS * np.mean(squares) ** 2
        is_noisy = np.mean(squares) > _LEAST_UNEXPLAINED
        return Rival(data, IDENTITY, is_line=True) if is_heavy and is_noisy else None
    guesses = np.median(_outputs(first, chosen), axis=-1)
    if zero is not None:
        y = data.Y[:, 0]
        origin = zero if y.min() > zero else 2 * zero - np.quantile(y[y > zero], _LOW_LEVEL)
        if _favours_logarithm(Y[0] - origin, guesses[0] - origin):
            link = LogLink.standardising(y, data.weights, float(origin))
            return Rival(replace(data, Y=link.apply(data.Y)), link)
    misses = Y - guesses
    squares = np.mean(misses**2, axis=1)
    usual = np.median(np.abs(misses - np.median(misses, axis=1, keepdims=True)), axis=1)
    normal = (usual / MEDIAN_DEVIATION) ** 2
    least = np.minimum(_EXCESS_VARIANCE * normal, _EXCESS_IF_NOISY * normal + _NOISY)
    least = least.clip(_LEAST_UNEXPLAINED)
    return Rival(replace(data, freedom=FREEDOM), IDENTITY) if (squares > least).any() else None


def _favours_logarithm(y: Floats, guesses: Floats) -> bool:
    """By the likelihood under Laplace's noise."""
    ratios = np.log(y / guesses.clip(np.quantile(y, _LOW_LEVEL / 2)))
    plain, logged = map(_usual_size, (y - guesses, ratios))
    if logged < _SCATTER_OF_A_LOGARITHM or not plain:
        return False
    return bool(math.log(plain / logged) - np.log(y).mean() > _GAIN_OF_A_LOGARITHM)


def _usual_size(misses: Floats) -> float:
    sizes = np.sort(np.abs(misses - np.median(misses)))
    return float(sizes[: int(_BULK * len(sizes))].mean())


def _held_out(searched: SearchResult, link: Link, chosen: Indices) -> Floats:
    """Outputs x rows: the mean by the members that never saw the row, or NaN if all did."""
    data = searched.problem.data
    outputs = _outputs(searched, chosen)
    unseen = data.unseen(chosen, [member.bag for member in searched.members])
    known = unseen.any(axis=1)
    means = np.full(outputs.shape[:2], math.nan)
    for mean, own, y in zip(means, outputs, data.Y[chosen].T, strict=True):
        offset = mean_offset(data, link, np.median(own, axis=1), y, data.weights[chosen])
        guesses = np.nanmedian(np.where(unseen, own, math.nan)[known], axis=1)
        mean[known] = link.invert(guesses + offset)
    return means


def _wins(second: SearchResult, link: Link, first: SearchResult) -> bool:
    """By squared errors on held-out rows, which only the mean can minimise."""
    data = first.problem.data
    chosen = data.sample(0, ROWS_EXAMINED)
    Y = data.Y[chosen].T
    plain = _held_out(first, IDENTITY, chosen)
    rival = _held_out(second, link, chosen)
    gains = data.weights[chosen] * ((Y - plain) ** 2 - (Y - rival) ** 2)
    if isinstance(link, LogLink):  # Or the few rows with the largest means would decide.
        gains /= rival - link.origin
    is_biased = not data.is_dynamic and _is_biased(data, chosen, link, rival[0], plain[0])
    least = _LEAD_IF_BIASED if is_biased else -_BENEFIT
    return bool(np.nansum(gains) > least * math.sqrt(np.nansum(gains**2)))


def _is_biased(
    data: TrainingData, chosen: Indices, link: Link, rival: Floats, plain: Floats
) -> bool:
    """Whether the rival's misses follow an input, or its difference from least squares.

    One offset restores the mean only if the noise has the same shape in every row. Where it has
    not, a whole group is predicted too low, which noisy squared errors are slow to show.
    """
    known = ~np.isnan(rival + plain)
    if not known.any():
        return False
    rows = chosen[known]
    rival = rival[known]
    weights = data.weights[rows]
    scales = rival - link.origin if isinstance(link, LogLink) else 1.0
    columns = np.column_stack([data.Y[rows, 0] - rival, plain[known] - rival])
    columns = np.column_stack([(columns.T / scales).T, data.X[rows]])
    columns -= np.average(columns, axis=0, weights=weights)
    misses = columns[:, 0]
    directions = weights[:, None] * columns[:, 1:]
    trends = (misses @ directions) ** 2
    # A trend's variance, from each row's own miss and as if all rows missed alike. The first shows
    # a bias in quiet rows, and the second a cluster of spikes.
    own = misses**2 @ directions**2
    pooled = np.average(misses**2, weights=weights) * (directions**2).sum(axis=0)
    limit = special.ndtri(_FALSE_ALARMS / (2 * len(trends))) ** 2
    return bool(
        (trends > np.maximum(limit * np.minimum(own, pooled), _ROWS_OF_A_TREND * own)).any()
    )
