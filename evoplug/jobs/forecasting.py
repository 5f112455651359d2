"""For a series with no input: the model that it gets by default, and the refit before saving."""

from dataclasses import replace

from sklearn.base import clone

from evoplug.identification.contest import Contest
from evoplug.identification.fitter import LINEAR_KIND, SEASONAL_KIND, Fitter, installed_kinds
from evoplug.identification.held_back import HeldBack
from evoplug.identification.incumbent import is_clearly_better, is_level
from evoplug.jobs.dataset import Dataset
from evoplug.jobs.dynamic import fit_on
from evoplug.jobs.result import FitResult
from evoplug.jobs.splitting.holdout import Holdout
from evoplug.models import DynamicModel, HasSeasons, supports
from evoplug.models.settings import models_inside


def suits_lags(data: Dataset, holdout: Holdout) -> bool:
    """Whether the training rows show dynamics about a steady level, and so need no contest."""
    if SEASONAL_KIND not in installed_kinds():
        return True
    series = data.series.within(~holdout.of_series(data).held)
    if series.times is not None or not is_level(series):
        return False
    fitter = Fitter((list(data.targets), []), holdout.seed, False, sampling=data.sampling)
    contest = Contest([LINEAR_KIND, SEASONAL_KIND], HeldBack.of(series), fitter)
    contest.compare()
    linear, seasonal = (candidate.errors for candidate in contest.candidates)
    if linear is None or seasonal is None:
        return seasonal is None
    return contest.has_dynamics and not is_clearly_better(seasonal, linear)


def refitted(result: FitResult, model: DynamicModel, data: Dataset) -> FitResult:
    """With a model of all rows, since a forecast goes on from the latest. A plant's is kept."""
    card = result.card
    if not card.test_rows or (model.input_names_ and not supports(model, HasSeasons)):
        return result
    model = clone(model)
    for part in (model, *models_inside(model)):
        if (path := part.get_params(deep=False).get("checkpoint")) is not None:
            part.set_params(checkpoint=f"{path}.refit")  # The first fit's is of other rows.
    rows = data.complete_rows(model)
    fit_on(model, data, rows)
    words = (
        f"These scores come from before a refit. The saved model has learnt from all "
        f"{rows.sum():,} rows, the held-out ones too."
    )
    return replace(result, model=model, card=replace(card, verdict=f"{card.verdict}\n{words}"))
