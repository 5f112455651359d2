"""What ``method="auto"`` does with a user's table."""

from evoplug_mixture.auto import selection
from evoplug_mixture.auto.runner import PathRunner
from evoplug_mixture.genome.space import MAX_COLUMNS
from evoplug_mixture.model.fitting import FitRequest, FitResult


def cross_validate(request: FitRequest) -> FitResult:
    """Choose size, covariance type and smoothing by the likelihood of held-out rows."""
    covariances = _covariance_types(request)
    with PathRunner(request, covariances) as runner:
        if request.n_components is None:
            mixture, members = selection.select(
                runner, covariances, request.max_components, request.max_time
            )
        else:
            mixture, members = selection.select_at_size(runner, covariances, request.n_components)
    return FitResult(request.table.in_users_units(mixture), members=members)


def _covariance_types(request: FitRequest) -> list[str]:
    if request.covariance != "auto":
        return [request.covariance]
    return ["diag", "full"] if 1 < len(request.table.scale) <= MAX_COLUMNS["full"] else ["diag"]
