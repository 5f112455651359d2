"""Samples a posterior by several independent runs of an exact algorithm."""

import time
import warnings
from collections.abc import Mapping
from contextlib import closing, nullcontext
from typing import Any

import numpy as np

from evoplug.atomic import FilePath
from evoplug.engine.algorithm import Algorithm
from evoplug.engine.checkpoints.resuming import Checkpoint
from evoplug.engine.evolution import check_pair
from evoplug.engine.exact.tempering import log_prior_of
from evoplug.engine.islands import MAX_ISLANDS, Islands
from evoplug.engine.iterating import checked_seed
from evoplug.engine.parallel.backends import Jobs
from evoplug.engine.parts.protocols import Problem
from evoplug.engine.progress import progress_display
from evoplug.engine.state import State
from evoplug.engine.stopping import Limits
from evoplug.errors import CompositionError, SamplingWarning, require_count
from evoplug.sampling.diagnostics import diagnose
from evoplug.sampling.posterior import Posterior, Statistic, measured
from evoplug.sampling.runs import Draws, Runs

MAX_DRAWS = 10_000_000

_FEWEST_DRAWS = 4  # R-hat halves each run, and needs a variance in each half.
_SECONDS_IN_A_ROUND = 0.5
_BUILT_IN = ("log_posterior", "log_likelihood")


def sample_posterior(
    problem: Problem,
    algorithm: Algorithm,
    *,
    draws: int = 1000,
    thin: int = 1,
    runs: int = 4,
    statistics: Mapping[str, Statistic] | None = None,
    seed: int | None = None,
    seconds: float | None = None,
    n_jobs: Jobs = 1,
    checkpoint: FilePath | None = None,
    progress: bool | None = None,
    warn: bool = True,
) -> Posterior:
    """Draw from ``exp(score)``, and warn unless independent runs agree.

    Each run discards the algorithm's warm-up, and then keeps its cold chains `draws` times, at
    every `thin`-th generation. Ctrl-C returns the draws so far, if there are any to judge.

    Parameters
    ----------
    problem, algorithm
        As for `run`, with ``exact=True``. A score must be one number, the same each time.
    runs, draws, thin
        Each run has its own seed, start and warm-up. There may be 10,000,000 draws in all.
    statistics
        Functions of a genome that give a number or an array, by name. Convergence is judged on
        these, on ``log_posterior`` and, if the prior is known, on ``log_likelihood``.
    seconds
        Stop early after this long, though not before warm-up and four draws are done.
    seed, n_jobs, checkpoint, progress
        As for `run`. Workers take whole runs. A checkpoint can be extended to more `draws`.
    warn
        False leaves the verdict in ``diagnostics`` without raising a `SamplingWarning`.
    """
    statistics = {} if statistics is None else statistics
    _check(problem, algorithm, draws, thin, runs, statistics)
    last, earliest = (algorithm.warmup + thin * count for count in (draws, _FEWEST_DRAWS))
    limits = Limits(last, seconds=seconds)
    islands = Islands(algorithm, runs, thin, migrants=0)
    began = time.perf_counter()
    stopped_by = "draws"
    span = 1
    file = None if checkpoint is None else Checkpoint(checkpoint, problem, islands, "sampling")
    if file and seed is None:
        seed = file.journal.seed
    search = Runs(problem, islands, checked_seed(seed), n_jobs)
    saving = file.journal if file else nullcontext()
    with saving, closing(search), progress_display(progress, limits) as show:
        state = file.first_state(search, None, None) if file else search.first_state(1)
        kept: Draws = (file.draws if file else []) or [[] for _ in range(runs)]
        for name, statistic in statistics.items():  # A fault should not wait for the end.
            measured(name, statistic, [[run.population[0].genome for run in state.islands]])
        try:
            while state.generation < last:
                opened = time.perf_counter()
                if seconds and opened - began >= seconds and state.generation >= earliest:
                    stopped_by = "seconds"
                    break
                following, new = search.advanced(state, min(span, last - state.generation))
                state = following
                kept = [old + more for old, more in zip(kept, new, strict=True)]
                if file:
                    file.reached(state, kept)
                now = time.perf_counter()
                if show:
                    show(state, now - began, state.generation >= last)
                length = min(_SECONDS_IN_A_ROUND, (seconds or np.inf) / 10)
                span = max(1, int(span * min(4, length / max(now - opened, 1e-9))))
        except KeyboardInterrupt:
            if state.generation < earliest:
                raise
            stopped_by = "interrupt"
    kept = [run[: draws * algorithm.cold_chains] for run in kept]
    posterior = _posterior(problem, algorithm, state, kept, statistics, stopped_by)
    if warn and not posterior.converged:
        warnings.warn(posterior.diagnostics["message"], SamplingWarning, stacklevel=2)
    return posterior


def _check(
    problem: Problem, algorithm: Algorithm, draws: int, thin: int, runs: int, statistics: Any
) -> None:
    check_pair(problem, algorithm)
    if not algorithm.exact:
        raise CompositionError(
            "An optimiser's population is not a posterior. Build the ep.Algorithm with exact=True."
        )
    require_count("runs", runs, most=MAX_ISLANDS)
    require_count("draws", draws, _FEWEST_DRAWS, MAX_DRAWS // (runs * algorithm.cold_chains))
    require_count("thin", thin)
    if not isinstance(statistics, Mapping) or not all(
        isinstance(name, str) and name not in _BUILT_IN and callable(statistic)
        for name, statistic in statistics.items()
    ):
        raise ValueError(
            f"statistics must map names other than {_BUILT_IN} to functions of a genome, as "
            f"{{'size': len}} does, but is {statistics!r:.80}."
        )


def _posterior(
    problem: Problem,
    algorithm: Algorithm,
    state: State,
    kept: Draws,
    statistics: Mapping[str, Statistic],
    stopped_by: str,
) -> Posterior:
    genomes = [[draw.genome for draw in run] for run in kept]
    values = {"log_posterior": np.array([[draw.score for draw in run] for run in kept])}
    if log_prior := log_prior_of(problem):
        with np.errstate(invalid="ignore"):
            rest = values["log_posterior"] - measured("log_prior", log_prior, genomes)
        # With the likelihood off this is rounding error, which is no guide to convergence.
        noise = 1e-12 * np.abs(values["log_posterior"]).max()
        values["log_likelihood"] = np.full_like(rest, rest.mean()) if np.ptp(rest) < noise else rest
    values |= {name: measured(name, statistic, genomes) for name, statistic in statistics.items()}
    *_, row = state.history
    tallies = zip(state.history.operator_names, row.operators, strict=True)
    return Posterior(
        runs=genomes,
        statistics=values,
        diagnostics=diagnose(values, algorithm.cold_chains),
        acceptance={name: tally.accepted / tally.uses for name, tally in tallies if tally.uses},
        cold_chains=algorithm.cold_chains,
        state=state,
        stopped_by=stopped_by,
    )
