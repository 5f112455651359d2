"""What ``method="evolve"`` does with a user's table."""

import numpy as np

import evoplug as ep
from evoplug.errors import require_choice
from evoplug.estimators import chosen_algorithm
from evoplug_mixture.model.fitting import FitRequest, FitResult
from evoplug_mixture.model.folds import assign_folds
from evoplug_mixture.search import objectives
from evoplug_mixture.search.problem import DEFAULT_FLOOR, MixtureProblem
from evoplug_mixture.search.recipes import mixture_ea

CRITERIA = ("bic", "held_out", "smooth", "entropy")


def evolve(request: FitRequest, criterion: str, gamma: float, generations: int) -> FitResult:
    """The best mixture of one run."""
    result = ep.run(
        _problem(request, criterion, gamma),
        chosen_algorithm(request.algorithm, mixture_ea()),
        seed=request.seed,
        generations=generations,
        seconds=request.max_time,
        progress=request.progress,
        n_jobs=request.n_jobs,
        checkpoint=request.checkpoint,
    )
    return FitResult(
        request.table.in_users_units(result.best.genome),
        interrupted=result.stopped_by == "interrupt",
        logbook=result.logbook,
    )


def _problem(request: FitRequest, criterion: str, gamma: float) -> MixtureProblem:
    """With ``"held_out"``, a fifth of the rows score mixtures and the rest fit them."""
    require_choice("criterion", criterion, CRITERIA)
    table = request.table
    fitted = np.ones(len(table), bool)
    objective: objectives.Objective = objectives.Bic()
    if criterion == "held_out":
        folds = assign_folds(table, request.blocked, request.rng)
        fitted = folds < folds.max()
        objective = objectives.HeldOut(table.values[~fitted], table.weights[~fitted])
    elif criterion == "smooth":
        objective = objectives.Smooth(gamma)
    elif criterion == "entropy":
        objective = objectives.EntropyCriterion()
    return MixtureProblem(
        table.values[fitted],
        objective,
        sample_weight=table.weights[fitted],
        floor=np.maximum(table.floor, DEFAULT_FLOOR),
        n_targets=table.n_targets,
        covariance="full" if request.covariance == "full" else "diag",
        max_components=request.n_components or request.max_components,
    )
