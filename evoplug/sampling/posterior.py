"""The draws of several independent runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evoplug.engine.state import State
from evoplug.errors import require_choice
from evoplug.sampling.diagnostics import Diagnostics

Statistic = Callable[[Any], ArrayLike]


@dataclass(frozen=True, eq=False)
class Posterior:
    """What `sample_posterior` found.

    Attributes
    ----------
    statistics
        By name, arrays of shape (runs, draws x cold chains, ...). ``posterior[name]`` gives one.
    diagnostics
        The `Diagnostics` of those.
    runs
        Each run's genomes in order of time, with those of its `cold_chains` side by side.
    acceptance
        The share of each operator's proposals, and of each gap's exchanges, accepted after warm-up.
    state
        The totals of all runs, such as ``evaluations``. Each one's last state is in ``islands``.
    stopped_by
        ``"draws"``, ``"seconds"`` or ``"interrupt"``.

    Examples
    --------
    >>> problem = ep.registry.create("problem", "vector.sphere", size=2)  # The score is -x @ x.
    >>> chain = ep.Algorithm(1, [ep.Step.metropolis(["vector.gaussian"])], exact=True, warmup=100)
    >>> posterior = ep.sample_posterior(problem, chain, draws=2000, statistics={"sum": sum}, seed=0)
    >>> posterior["sum"].shape, round(float(posterior["sum"].var()))
    ((4, 2000), 1)
    """

    runs: list[list[Any]] = field(repr=False)
    statistics: dict[str, NDArray[Any]] = field(repr=False)
    diagnostics: Diagnostics
    acceptance: dict[str, float]
    cold_chains: int
    state: State = field(repr=False)
    stopped_by: str

    def __getitem__(self, name: str) -> NDArray[Any]:
        require_choice("statistic", name, self.statistics)
        return self.statistics[name]

    @property
    def genomes(self) -> list[Any]:
        """The draws of all runs."""
        return [genome for run in self.runs for genome in run]

    @property
    def converged(self) -> bool:
        return self.diagnostics["converged"]

    def distribution(self, name: str) -> dict[Any, float]:
        """The probability of each value that a discrete statistic, such as a size, has taken."""
        if self[name].ndim != 2:
            raise ValueError(f"{name!r} is not a single number. Use posterior[{name!r}] itself.")
        values, counts = np.unique(self[name], return_counts=True)
        return dict(zip(values.tolist(), (counts / counts.sum()).tolist(), strict=True))

    def to_arviz(self) -> Any:
        """The statistics as the ``posterior`` of an `InferenceData`, or from ArviZ 1 a `DataTree`.

        A ``chain`` is an independent run. Several cold chains in a run add a ``walker`` dimension.
        """
        try:
            import arviz
            import xarray
        except ImportError as error:
            raise ImportError("to_arviz needs ArviZ. Install it with: pip install arviz") from error
        walkers = {"walker": self.cold_chains} if self.cold_chains > 1 else {}
        sizes = {"chain": len(self.runs), "draw": len(self.runs[0]) // self.cold_chains, **walkers}
        variables = {
            name: (
                [*sizes, *(f"{name}_dim_{axis}" for axis in range(values.ndim - 2))],
                _as_numbers(values).reshape(*sizes.values(), *values.shape[2:]),
            )
            for name, values in self.statistics.items()
        }
        coordinates = {name: np.arange(size) for name, size in sizes.items()}
        tree = xarray.DataTree.from_dict({"posterior": xarray.Dataset(variables, coordinates)})
        return arviz.from_datatree(tree) if arviz.__version__.startswith("0.") else tree


def _as_numbers(values: NDArray[Any]) -> NDArray[Any]:
    """Booleans as 0 and 1, since ArviZ subtracts draws to find their quantiles."""
    return values.astype(np.int64) if values.dtype == bool else values


def measured(name: str, statistic: Statistic, runs: Sequence[Sequence[Any]]) -> NDArray[Any]:
    """The statistic of every genome. A chain that stands still is measured once."""
    known: dict[int, ArrayLike] = {}
    for run in runs:
        for genome in run:
            if id(genome) not in known:
                known[id(genome)] = statistic(genome)
    try:
        values = np.array([[known[id(genome)] for genome in run] for run in runs])
    except ValueError:
        values = np.array(None)
    if values.dtype.kind not in "biuf" or not values.size:
        raise ValueError(
            f"The statistic {name!r} must give a number, or an array of one shape, for every "
            f"genome. The first gave {known[id(runs[0][0])]!r:.80}."
        )
    return values
