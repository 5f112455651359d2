"""What any fitted model says of itself through its extras, and what stands in where it has none."""

from typing import TYPE_CHECKING, Any

import numpy as np

from evoplug.models import extras
from evoplug.models.extras import Front, Part, Picture, PosteriorSummary
from evoplug.models.features import HasEncoding, HasNamedRelevance
from evoplug.models.protocols import DynamicModel, Model, supports
from evoplug.numerics.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd

_LOGBOOK_COLUMNS = {"gen", "evaluations", "best", "median"}


def input_names(model: object) -> list[str]:
    """The names of a fitted `model`'s inputs: its own, or else x0, x1 and so on.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> input_names(Ridge().fit(np.eye(2), [0, 1]))
    ['x0', 'x1']
    """
    if supports(model, DynamicModel):
        return list(model.input_names_)
    if supports(model, extras.HasInputNames):
        return list(map(str, model.feature_names_in_))
    count = model.n_features_in_ if supports(model, extras.HasInputCount) else 0
    return [f"x{column}" for column in range(count)]


def feature_names(model: object) -> list[str]:
    """What it reads: its inputs, or the features into which it encodes them."""
    names = input_names(model)
    if supports(model, HasEncoding) and model.encoding_:
        return list(map(str, model.encoding_.names(names)))
    return names


def parts_of(model: Model) -> list[Part]:
    """The models that it is made of, or else itself."""
    if supports(model, extras.HasParts):
        return model.named_parts()
    return [Part(model, input_names(model))]


def description_of(model: Model) -> str:
    """Each part's own description, or else its settings and coefficients."""
    return "\n".join(map(_describe_part, parts_of(model)))


def _describe_part(part: Part) -> str:
    model = part.model
    if supports(model, extras.HasDescription):
        return str(model.describe())
    if not supports(model, extras.HasCoefficients) or np.ndim(model.coef_) != 1:
        return repr(model)
    terms = zip(np.ravel(model.coef_), part.input_names, strict=False)
    lines = [f"{slope:+.6g}*{name!r}" for slope, name in terms]
    return "\n    ".join([repr(model), f"{np.ravel(model.intercept_)[0]:.6g}", *lines])


def has_formula(model: Model) -> bool:
    return supports(parts_of(model)[0].model, extras.HasFormula)


def pictures_of(model: Model, rows: "pd.DataFrame | None" = None) -> list[Picture]:
    first = parts_of(model)[0].model
    return list(first.report_pictures(rows)) if supports(first, extras.HasPictures) else []


def front_of(model: Model) -> Front | None:
    return model.size_front() if supports(model, extras.HasFront) else None


def formula_alone(model: Model) -> Any:
    """The one member that is printed, or None unless the predictions come from more than that."""
    if supports(model, extras.HasFront) and model.size_front().n_members > 1:
        return model.pick()
    return None


def posterior_of(model: Model) -> PosteriorSummary | None:
    first = parts_of(model)[0].model
    return first.posterior_summary() if supports(first, extras.HasPosterior) else None


def relevance_of(model: Model) -> dict[str, float]:
    """Each input's share by name; empty if the model gives none."""
    first = parts_of(model)[0].model
    if supports(first, HasNamedRelevance):
        return dict(first.relevance_)
    if not supports(first, extras.HasRelevance) or np.ndim(first.feature_importances_) != 1:
        return {}
    return by_input(model, np.asarray(first.feature_importances_, np.float64))


def by_input(model: Model, values: Floats) -> dict[str, float]:
    """One value for each input or feature of the model's first part, by name."""
    first, names = parts_of(model)[0]
    if supports(first, HasEncoding) and len(features := feature_names(first)) == len(values):
        names = features
    if len(names) != len(values):
        names = [f"x{column}" for column in range(len(values))]
    return dict(zip(names, values.tolist(), strict=True))


def logbook_of(model: Model) -> Any:
    """The history of the model's search, or None unless it comes from evoplug's engine."""
    from deap.tools import Logbook  # Only reports need it.

    first = parts_of(model)[0].model
    logbook = first.logbook_ if supports(first, extras.HasSearchHistory) else None
    is_ours = isinstance(logbook, Logbook) and logbook and set(logbook[-1]) >= _LOGBOOK_COLUMNS
    return logbook if is_ours else None


def lags_of(model: Model) -> dict[str, list[int]]:
    """The lags of each output and then of each input; empty if the model declares none."""
    if not supports(model, DynamicModel):
        return {}
    names = model.output_names_ + model.input_names_
    if not supports(model, extras.HasLags):
        return {}
    return dict(zip(names, model.y_lags_ + model.u_lags_, strict=True))


def describe_lags(model: Model) -> str:
    listed = {name: ", ".join(map(str, lags)) or "none" for name, lags in lags_of(model).items()}
    return "; ".join(f"{name}: {lags}" for name, lags in listed.items())
