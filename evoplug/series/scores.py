"""Scores on held-out rows, and a plain verdict on them."""

from collections.abc import Mapping

import numpy as np

from evoplug.numerics.arrays import Floats

COVERAGE = 0.9
_BLOCKS = 20  # Enough for a standard error, and each is long beside the errors' memory.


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


def verdict(losses: Floats, baselines: Mapping[str, Floats]) -> tuple[bool, str]:
    """Whether each row's `losses` are lower on average than every baseline's, and in words."""
    gains = {name: baseline - losses for name, baseline in baselines.items()}
    if unbeaten := [name for name, gain in gains.items() if not gain.mean() > 0]:
        return False, f"The model does not beat the {' or the '.join(unbeaten)} baseline."
    if close := [name for name, gain in gains.items() if not _is_clear(gain)]:
        return False, (
            f"The model does not clearly beat the {' or the '.join(close)} baseline: its lead "
            f"could be chance."
        )
    return True, f"The model beats the {' and the '.join(gains)} baseline."


def _is_clear(gain: Floats) -> bool:
    """Whether the mean is two standard errors above zero. Blocks allow for serial correlation."""
    means = np.array([block.mean() for block in np.array_split(gain, min(_BLOCKS, len(gain)))])
    return len(means) > 1 and bool(means.mean() > 2 * means.std(ddof=1) / np.sqrt(len(means)))
