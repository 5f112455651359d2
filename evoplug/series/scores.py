"""Scores on held-out rows, and a plain verdict on them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from evoplug.numerics.arrays import Floats, Indices

COVERAGE = 0.9
_BLOCKS = (20, 10, 5)  # Fewer would give no standard error to speak of.
_SERIAL_CORRELATION = 0.25  # Between neighbouring blocks that still count as independent.
_CONFIDENCE = 0.975
_LEAST_GAIN = 1e-3  # Two fits of one model may differ steadily by less.
_ROUNDING = 1e-12  # Errors below this share of the values are equally good.


def error_scores(
    measured: Floats, predicted: Floats, interval: Floats | None = None
) -> dict[str, float]:
    errors = measured - predicted
    spread = float(measured.var())
    squared = float(np.mean(errors**2))
    scores = {
        "rmse": squared**0.5,
        "mae": float(np.abs(errors).mean()),
        "r2": 1 - squared / spread if spread else np.nan,
    }
    if interval is not None:
        inside = (interval[:, 0] <= measured) & (measured <= interval[:, 1])
        scores[f"in_{COVERAGE:.0%}_interval"] = float(inside.mean())
    return scores


class Verdict(NamedTuple):
    beats: bool
    words: str


def verdict(
    losses: Floats,
    baselines: Mapping[str, Floats],
    is_clear: Callable[[Floats, Floats], bool],
    of_own_mean: Floats | None,
) -> Verdict:
    """Whether each row's `losses` are clearly lower than every baseline's, and in words.

    `of_own_mean` are the losses of the tested rows' own mean. After a drift every baseline may do
    worse than that, and to beat them shows nothing.
    """
    mean = losses.mean()
    if unbeaten := [name for name, other in baselines.items() if not mean < other.mean()]:
        return Verdict(False, f"The model does not beat the {_either(unbeaten)} baseline.")
    if of_own_mean is not None and not mean < of_own_mean.mean():
        return Verdict(False, "The model is no better than the mean of the held-out rows.")
    close = [name for name, other in baselines.items() if not is_clear(losses, other)]
    if close:
        rival = f"{_either(close)} baseline"
    elif of_own_mean is not None and not is_clear(losses, of_own_mean):
        rival = "mean of the held-out rows"
    else:
        return Verdict(True, f"The model beats the {' and the '.join(baselines)} baseline.")
    return Verdict(False, f"The model does not clearly beat the {rival}: its lead could be chance.")


def verdict_on_errors(
    measured: Floats,
    predicted: Floats,
    baselines: Mapping[str, Floats],
    groups: Indices | None = None,
) -> Verdict:
    """The verdict on squared errors. `baselines` are predictions, as `predicted` is."""
    rounding = (_ROUNDING * np.abs(measured).max()) ** 2

    def losses(guess: Floats | float) -> Floats:
        return np.asarray((measured - guess) ** 2 + rounding)

    others = {name: losses(guess) for name, guess in baselines.items()}
    is_clear = partial(is_clearly_smaller, groups=groups)
    return verdict(losses(predicted), others, is_clear, losses(float(measured.mean())))


def is_clearly_smaller(squares: Floats, others: Floats, groups: Indices | None = None) -> bool:
    """For squared errors. Each block's gain is relative, so that one wild block cannot rule."""

    def gains(blocks: Indices) -> Floats:
        own, other = np.bincount(blocks, squares), np.bincount(blocks, others)
        return np.asarray((other - own) / np.maximum(other + own, np.finfo(float).tiny))

    return _is_positive(gains, len(squares), groups)


def is_clearly_lower(losses: Floats, others: Floats, groups: Indices | None = None) -> bool:
    """For losses that have no natural zero, such as negative log densities."""

    def gains(blocks: Indices) -> Floats:
        return np.asarray(np.bincount(blocks, others - losses) / np.bincount(blocks))

    return _is_positive(gains, len(losses), groups)


def _is_positive(gains: Callable[[Indices], Floats], n_rows: int, groups: Indices | None) -> bool:
    """Student's test over blocks of whole groups, lengthened while neighbouring blocks agree."""
    units = np.arange(n_rows)
    # Within a single group, only skill beyond that group's own level is being claimed.
    if groups is not None and np.ptp(groups):
        units = np.unique(groups, return_inverse=True)[1]
    n_units = int(units.max()) + 1
    if n_units < 2:
        return False
    for n_blocks in _BLOCKS:
        means = gains(units * min(n_blocks, n_units) // n_units)
        if not np.isfinite(means).all():
            return bool((means > 0).all())
        centred = means - means.mean()
        if centred[1:] @ centred[:-1] <= _SERIAL_CORRELATION * (centred @ centred):
            break
    error = means.std(ddof=1) / np.sqrt(len(means))
    return bool(means.mean() > max(stdtrit(len(means) - 1, _CONFIDENCE) * error, _LEAST_GAIN))


def _either(names: list[str]) -> str:
    return " or the ".join(names)
