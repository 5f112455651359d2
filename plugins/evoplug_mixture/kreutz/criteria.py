"""The named criteria under which the paper's method can evolve a mixture of a table."""

from typing import Any

import numpy as np

from evoplug.errors import require_choice
from evoplug_mixture.model.folds import assign_folds
from evoplug_mixture.model.table import Table
from evoplug_mixture.search import objectives
from evoplug_mixture.search.problem import DEFAULT_FLOOR, MixtureProblem

CRITERIA = ("bic", "held_out", "smooth", "entropy")


def problem_for(
    table: Table,
    criterion: str,
    gamma: float,
    blocked: bool,
    rng: np.random.Generator,
    **space: Any,
) -> MixtureProblem:
    """With ``"held_out"``, a fifth of the rows score mixtures and the rest fit them."""
    require_choice("criterion", criterion, CRITERIA)
    fitted = np.ones(len(table), bool)
    objective: objectives.Objective = objectives.Bic()
    if criterion == "held_out":
        folds = assign_folds(table, blocked, rng)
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
        **space,
    )
