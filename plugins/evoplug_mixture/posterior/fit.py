"""What ``method="posterior"`` does with a user's table."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import evoplug as ep
from evoplug.errors import require_choice, require_count
from evoplug.estimators import checked_weights
from evoplug.numerics.arrays import Floats
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.model.table import Table
from evoplug_mixture.posterior.prior import CONSTANTS, Draw, MixturePrior
from evoplug_mixture.posterior.sampler import MixturePosterior, reversible_jump

MAX_ROWS = 100_000

_CELLS_SWEPT_FOR_A_DRAW = 40_000
_FEWEST_SWEEPS = 2
_MOST_SWEEPS = 100
_WARMUP = 500
_DRAWS_AVERAGED = 1000
_FIRST_SIZES = 5, 15
_LEAST_VARIANCE = 1e-13  # Of a squared range. A narrower component could not be evaluated.


class Summary(NamedTuple):
    """In the data's units. `modal` is the most probable draw of the most probable size."""

    predictive: Mixture
    modal: Mixture
    sizes: dict[int, float]
    posterior: ep.Posterior


def prior_for(
    settings: Mapping[str, float] | None,
    n_columns: int,
    covariance: str,
    n_components: int | None,
    max_components: int,
) -> MixturePrior:
    if not isinstance(settings, Mapping | None):
        raise ValueError(f"prior must be None or a dict such as {{'most': 10}}, not {settings!r}.")
    given: dict[str, Any] = dict(settings or {})
    for name in given:
        require_choice("A key of prior", name, ("fewest", "most", *CONSTANTS))
    require_count("The prior's most components", most := given.get("most", MixturePrior.most))
    given["most"] = min(most, max_components)
    if n_components:
        given["fewest"] = given["most"] = n_components
    return MixturePrior(n_columns, covariance="diag" if covariance == "diag" else "full", **given)


def summarise(
    rows: Floats, table: Table, prior: MixturePrior, sweeps: int | None, seed: int, **sampling: Any
) -> Summary:
    """`rows` are in the table's units, and `sampling` goes to `ep.sample_posterior`."""
    low = rows.min(axis=0)
    span = np.ptp(rows, axis=0)
    if sweeps is None:
        sweeps = min(max(_CELLS_SWEPT_FOR_A_DRAW // rows.size, _FEWEST_SWEEPS), _MOST_SWEEPS)
    algorithm = reversible_jump(sweeps, _WARMUP)
    algorithm.toolbox.register("sample", _start_on_rows)
    problem = MixturePosterior((rows - low) / span - 0.5, prior)
    posterior = ep.sample_posterior(
        problem, algorithm, statistics={"n_components": _size}, seed=seed, **sampling
    )
    draws = posterior.genomes
    sizes = posterior.distribution("n_components")
    of_modal_size = posterior["n_components"] == max(sizes, key=sizes.__getitem__)
    modal = draws[np.where(of_modal_size, posterior["log_posterior"], -np.inf).argmax()].mixture
    spaced = np.linspace(0, len(draws) - 1, min(len(draws), _DRAWS_AVERAGED)).astype(int)
    predictive = Mixture.average([draws[place].mixture for place in spaced])

    def in_users_units(mixture: Mixture) -> Mixture:
        floor = _LEAST_VARIANCE * (1 if mixture.is_diagonal else np.eye(len(span)))
        floored = Mixture(mixture.weights, mixture.means, mixture.covariances + floor)
        return table.in_users_units(floored.rescaled(span, low + span / 2))

    every_size = {size: sizes.get(size, 0.0) for size in range(prior.fewest, prior.most + 1)}
    return Summary(in_users_units(predictive), in_users_units(modal), every_size, posterior)


def described(sizes: Mapping[int, float], modal: str, diagnostics: ep.Diagnostics) -> str:
    lines = ["components  probability"]
    lines += [
        f"{k:>10}  {p:.3f}  {'#' * round(40 * p)}".rstrip() for k, p in sizes.items() if p >= 5e-4
    ]
    lines += ["", "The most probable draw of the most probable size:", modal, ""]
    lines += [
        f"{name}: R-hat {row['r_hat']:.3f}, {row['ess']:,.0f} effective draws"
        for name, row in diagnostics["statistics"].items()
        if row["r_hat"] is not None
    ]
    return "\n".join([*lines, diagnostics["message"]])


def untied(
    parts: list[Floats], sample_weight: ArrayLike | None, table: Table, rng: np.random.Generator
) -> Floats:
    """A row for each observation, with tied values spread over the step they were rounded to.

    A component could otherwise shrink onto a tie without limit.
    """
    values = np.hstack(parts)
    counts = checked_weights(sample_weight, len(parts[0]))
    if (counts != counts.round()).any():
        raise ValueError(
            "method='posterior' counts each row sample_weight times, so the weights must be whole "
            "numbers. Round them, or use method='auto'."
        )
    if counts.sum() > MAX_ROWS:
        raise ValueError(
            f"{counts.sum():,.0f} rows are above the limit of {MAX_ROWS:,} for method='posterior'. "
            f"Use fewer, or method='auto'."
        )
    rows = (values.repeat(counts.astype(np.intp), axis=0) - table.centre) / table.scale
    if np.isnan(rows).any():
        raise ValueError(
            "method='posterior' needs complete rows, but the data contains NaN. Drop those rows, "
            "or use method='auto'."
        )
    rows = rows[np.lexsort(rows.T)]  # So that their order changes nothing.
    for column, half_step in zip(rows.T, np.sqrt(table.floor), strict=True):
        _, level_of, ties = np.unique(column, return_inverse=True, return_counts=True)
        column += (ties[level_of] > 1) * rng.uniform(-half_step, half_step, len(column))
    return np.asarray(rows)


def _start_on_rows(problem: MixturePosterior, rng: np.random.Generator) -> Draw:
    """Too many components, as spare ones die sooner than missing ones are born."""
    prior = problem.representation
    rows = problem.rows
    size = int(np.clip(rng.integers(*_FIRST_SIZES, endpoint=True), prior.fewest, prior.most))
    variances = rows.var(axis=0) / size
    mixture = Mixture(np.ones(size), rng.choice(rows, size), np.tile(variances, (size, 1)))
    return Draw(mixture.as_full() if prior.block > 1 else mixture, prior.shape * variances)


def _size(draw: Draw) -> int:
    return len(draw.mixture)
