"""What ``method="auto"`` does with a user's table."""

from evoplug_mixture.auto import given_size, selection
from evoplug_mixture.auto.balancing import balance_weights
from evoplug_mixture.auto.runner import PathRunner, open_journal
from evoplug_mixture.genome.space import MAX_COLUMNS
from evoplug_mixture.model.fitting import FitRequest, FitResult
from evoplug_mixture.model.table import Table


def cross_validate(request: FitRequest) -> FitResult:
    """Choose size, covariance type and smoothing by the likelihood of held-out rows, if need be."""
    covariances = _covariance_types(request)
    if given_size.needs_no_validation(request, covariances):
        if request.checkpoint is not None:  # The seed is all that so short a fit has to keep.
            with open_journal(request, covariances, list) as journal:
                if journal.saved is None:
                    journal.changed()
        return given_size.fit_directly(request, covariances)
    size = request.n_components
    interrupted = False
    with PathRunner(request, covariances) as runner:
        try:
            if size is None:
                mixture, members = selection.select(runner, covariances, request)
            else:
                mixture, members = selection.select_at_size(runner, covariances, size)
        except KeyboardInterrupt:
            if not runner.paths:
                raise
            interrupted = True
            mixture, members = selection.best_so_far(runner, size, request.max_components)
    if request.table.n_targets:
        mixture = balance_weights(mixture, request.table)
    return FitResult(request.table.in_users_units(mixture), interrupted, members)


def richest_covariance(table: Table) -> str:
    """Full, unless the table has too many columns, or too few rows for even one such component."""
    n_rows, n_columns = table.values.shape
    enough_rows = n_rows >= selection.rows_for_a_component("full", n_columns)
    return "full" if enough_rows and 1 < n_columns <= MAX_COLUMNS["full"] else "diag"


def _covariance_types(request: FitRequest) -> list[str]:
    if request.covariance != "auto":
        return [request.covariance]
    return ["diag", "full"] if 1 < len(request.table.scale) <= MAX_COLUMNS["full"] else ["diag"]
