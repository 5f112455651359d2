"""Whether independent runs agree. ArviZ supplies R-hat and the effective sample size."""

from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from evoplug.saving.fields import Fields

MAX_R_HAT = 1.05
MIN_ESS = 200


class Agreement(TypedDict):
    """The worst among a statistic's entries. None if all are constant, or any is not finite."""

    r_hat: float | None
    ess: float | None


class Diagnostics(TypedDict):
    """The verdict on a sample, as a plain dict that a model file can hold.

    Runs have `converged` if every statistic that varies has a rank-normalised split R-hat under
    1.05 and a bulk effective sample size over 200, both from `arviz-stats`. `statistics` has the
    worst `r_hat` and `ess` among each one's entries, and `message` says it in words. `draws` counts
    those of one of the `runs`. A single run never counts as converged.

    The cold chains of one run interact, so they are not compared with each other. Their mean in
    each generation is that run's series, and its effective size is multiplied by the ratio of a
    draw's variance to that mean's.

    Examples
    --------
    >>> problem = ep.registry.create("problem", "vector.sphere", size=2)  # The score is -x @ x.
    >>> chain = ep.Algorithm(1, [ep.Step.metropolis(["vector.gaussian"])], exact=True, warmup=100)
    >>> ep.sample_posterior(problem, chain, draws=20, seed=0, warn=False).diagnostics["converged"]
    False
    """

    converged: bool
    message: str
    runs: int
    draws: int
    statistics: dict[str, Agreement]


def diagnose(statistics: Mapping[str, NDArray[Any]], cold_chains: int = 1) -> Diagnostics:
    """Judge arrays of shape (runs, draws, ...), where each `cold_chains` draws are simultaneous."""
    runs, draws = next(iter(statistics.values())).shape[:2]
    table: dict[str, Agreement] = {}
    faults = ["one run cannot be checked against another"] if runs < 2 else []
    for name, values in statistics.items():
        table[name] = {"r_hat": None, "ess": None}
        entries = np.asarray(values, np.float64).reshape(runs, draws, -1)
        if not np.isfinite(entries).all():
            faults.append(f"{name} is not always finite")
        elif runs > 1 and (varying := np.ptp(entries, axis=(0, 1)) > 0).any():
            r_hat, ess = _worst(entries[..., varying], cold_chains)
            table[name] = {"r_hat": r_hat, "ess": ess}
            if not (r_hat < MAX_R_HAT and ess > MIN_ESS):
                faults.append(f"{name} has R-hat {r_hat:.3g} and {ess:.0f} effective draws")
    if not faults and all(row["r_hat"] is None for row in table.values()):
        faults.append("no statistic varies, so there is nothing to judge by")
    aim = f"R-hat under {MAX_R_HAT} and over {MIN_ESS} effective draws for every statistic"
    message = (
        f"Not converged: {'; '.join(faults)}. Trust needs {aim}, across several runs. Sample and "
        f"warm up for longer, or use more temperatures."
        if faults
        else f"Converged: {runs} independent runs give {aim}."
    )
    return Diagnostics(
        converged=not faults, message=message, runs=runs, draws=draws, statistics=table
    )


def read_diagnostics(stored: Mapping[str, Any]) -> Diagnostics:
    """For a codec: what a file holds, checked."""
    fields = Fields(stored)
    table = dict[str, Agreement]()
    for name, row in fields.get("statistics", dict).items():
        kind = None if Fields(row).get("r_hat", float, None) is None else float
        table[str(name)] = {"r_hat": row["r_hat"], "ess": Fields(row).get("ess", kind)}
    return Diagnostics(
        converged=fields.get("converged", bool),
        message=fields.get("message", str),
        runs=fields.get("runs", int),
        draws=fields.get("draws", int),
        statistics=table,
    )


def _worst(entries: NDArray[np.float64], cold_chains: int) -> tuple[float, float]:
    """A run's chains interact, so their mean is its one series.

    One independent value of that mean is worth as many draws as it has less variance than a draw.
    """
    from arviz_stats.base import array_stats  # Here, as it loads much of SciPy.

    runs, _, count = entries.shape
    series = entries.reshape(runs, -1, cold_chains, count).mean(axis=2)
    with np.errstate(all="ignore"):  # Runs that never move have no variance.
        worth = np.fmin(entries.var(axis=(0, 1)) / series.var(axis=(0, 1)), cold_chains)
        r_hat = array_stats.rhat(series, chain_axis=0, draw_axis=1)
        ess = array_stats.ess(series, chain_axis=0, draw_axis=1) * worth
    largest = float(np.finfo(np.float32).max)
    return float(np.fmin(r_hat, largest).max()), float(np.nan_to_num(ess).min())
