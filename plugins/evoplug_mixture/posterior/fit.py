"""What ``method="posterior"`` does with a user's table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import evoplug as ep
from evoplug.errors import require_choice, require_count
from evoplug.estimators import checked_weights, chosen_algorithm
from evoplug.numerics.arrays import Floats
from evoplug.numerics.scaling import Scaling
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.model.fitting import FitRequest, FitResult
from evoplug_mixture.model.table import Table
from evoplug_mixture.posterior.prior import CONSTANTS, Draw, MixturePrior
from evoplug_mixture.posterior.sampler import MixturePosterior, reversible_jump

MAX_ROWS = 100_000

_CELLS_SWEPT_FOR_A_DRAW = 40_000  # Keeps the time for a draw about the same for any table.
_FEWEST_SWEEPS = 2
_MOST_SWEEPS = 100
_WARMUP = 500
_DRAWS_AVERAGED = 1000  # More would slow every prediction, and hardly change it.
_FIRST_SIZES = 5, 15
_LEAST_VARIANCE = 1e-13  # Of a squared range. A narrower component could not be evaluated.
_BAR_LENGTH = 40  # Characters for a probability of 1.
_LEAST_SHOWN = 5e-4  # A smaller probability would print as 0.


def sample_mixtures(
    request: FitRequest,
    values: Floats,
    sample_weight: ArrayLike | None,
    prior: Mapping[str, float] | None,
    draws: int,
    sweeps: int | None,
) -> FitResult:
    """`values` are the rows as the user gave them, since the table has merged their repeats."""
    rows = _untied(values, sample_weight, request.table, request.rng)
    full_prior = _prior_for(prior, request)
    if sweeps is None:
        sweeps = min(max(_CELLS_SWEPT_FOR_A_DRAW // rows.size, _FEWEST_SWEEPS), _MOST_SWEEPS)
    default = reversible_jump(sweeps, _WARMUP)
    algorithm = chosen_algorithm(request.algorithm, default)
    if algorithm.toolbox.sample.func is default.toolbox.sample.func:  # Not a start of the user's.
        algorithm.toolbox.register("sample", _start_on_rows)
    to_unit_range = Scaling(rows.min(axis=0), np.ptp(rows, axis=0), -0.5)
    posterior = ep.sample_posterior(
        MixturePosterior(to_unit_range.apply(rows), full_prior),
        algorithm,
        statistics={"n_components": _size},
        seed=request.seed,
        draws=draws,
        seconds=request.max_time,
        progress=request.progress,
        n_jobs=request.n_jobs,
        checkpoint=request.checkpoint,
    )
    return _summarise(posterior, full_prior, to_unit_range, request.table)


def _prior_for(settings: Mapping[str, float] | None, request: FitRequest) -> MixturePrior:
    if not isinstance(settings, Mapping | None):
        raise ValueError(f"prior must be None or a dict such as {{'most': 10}}, not {settings!r}.")
    given: dict[str, Any] = dict(settings or {})
    for name in given:
        require_choice("A key of prior", name, ("fewest", "most", *CONSTANTS))
    require_count("The prior's most components", most := given.get("most", MixturePrior.most))
    given["most"] = min(most, request.max_components)
    if request.n_components:
        given["fewest"] = given["most"] = request.n_components
    covariance = "diag" if request.covariance == "diag" else "full"
    return MixturePrior(len(request.table.scale), covariance=covariance, **given)


def _summarise(
    posterior: ep.Posterior, prior: MixturePrior, scaling: Scaling, table: Table
) -> FitResult:
    """The predictive density, and the most probable draw of the most probable size."""
    draws = posterior.genomes
    sizes = posterior.distribution("n_components")
    of_modal_size = posterior["n_components"] == max(sizes, key=sizes.__getitem__)
    modal = draws[np.where(of_modal_size, posterior["log_posterior"], -np.inf).argmax()].mixture
    spaced = np.linspace(0, len(draws) - 1, min(len(draws), _DRAWS_AVERAGED)).astype(int)
    predictive = Mixture.average([draws[place].mixture for place in spaced])

    def in_users_units(mixture: Mixture) -> Mixture:
        floor = _LEAST_VARIANCE * (1 if mixture.is_diagonal else np.eye(prior.n_columns))
        floored = Mixture(mixture.weights, mixture.means, mixture.covariances + floor)
        origin = scaling.invert(np.zeros(prior.n_columns))
        return table.in_users_units(floored.rescaled(scaling.unit, origin))

    allowed = range(prior.fewest, prior.most + 1)
    return FitResult(
        in_users_units(predictive),
        interrupted=posterior.stopped_by == "interrupt",
        logbook=posterior.state.logbook,
        modal_mixture=in_users_units(modal),
        component_posterior={size: sizes.get(size, 0.0) for size in allowed},
        posterior=posterior,
    )


def describe_posterior(sizes: Mapping[int, float], modal: str, diagnostics: ep.Diagnostics) -> str:
    lines = ["components  probability"]
    lines += [
        f"{k:>10}  {p:.3f}  {'#' * round(_BAR_LENGTH * p)}".rstrip()
        for k, p in sizes.items()
        if p >= _LEAST_SHOWN
    ]
    lines += ["", "The most probable draw of the most probable size:", modal, ""]
    lines += [
        f"{name}: R-hat {row['r_hat']:.3f}, {row['ess']:,.0f} effective draws"
        for name, row in diagnostics["statistics"].items()
        if row["r_hat"] is not None
    ]
    return "\n".join([*lines, diagnostics["message"]])


def _untied(
    values: Floats, sample_weight: ArrayLike | None, table: Table, rng: np.random.Generator
) -> Floats:
    """A row for each observation, with tied values spread over the step they were rounded to.

    A component could otherwise shrink onto a tie without limit.
    """
    counts = checked_weights(sample_weight, len(values))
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
    rows = table.scaling.apply(values.repeat(counts.astype(np.intp), axis=0))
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
