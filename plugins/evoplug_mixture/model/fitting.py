"""What every method of fitting is given, and what it gives back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from deap import tools

import evoplug as ep
from evoplug.atomic import FilePath
from evoplug.estimators import AlgorithmSetting
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.model.smoothing import Smoothing
from evoplug_mixture.model.table import Table


@dataclass(frozen=True)
class FitRequest:
    """A table, and the estimator's settings that all methods use. `rng` comes from `seed`.

    `max_averaged` takes the place of `max_components` once a density averages in larger fits.
    """

    table: Table
    blocked: bool
    covariance: str
    algorithm: AlgorithmSetting
    n_components: int | None
    max_components: int
    max_averaged: int
    seed: int
    rng: np.random.Generator
    max_time: float | None
    progress: bool
    n_jobs: ep.Jobs
    checkpoint: FilePath | None


class Member(NamedTuple):
    """A cross-validated setting that is part of the result."""

    n_components: int
    covariance: str
    smoothing: Smoothing


@dataclass(frozen=True)
class FitResult:
    """Mixtures are in the user's units. The estimators' attributes say what the others hold."""

    mixture: Mixture
    interrupted: bool = False
    members: list[Member] | None = None
    logbook: tools.Logbook | None = None
    modal_mixture: Mixture | None = None
    component_posterior: dict[int, float] | None = None
    posterior: ep.Posterior | None = None
