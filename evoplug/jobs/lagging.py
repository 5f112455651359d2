"""Reads ``--lags``, ``--input-lags`` and ``--horizon`` as the settings of a dynamic model."""

import re
from typing import Any

from evoplug.errors import require_count
from evoplug.models import DynamicModel, HasLags, Horizon, Regressor, fits_free_run, supports
from evoplug.series.lags import MAX_LAG, MAX_REGRESSORS, MAX_STEPS

_SPAN = re.compile(r"(\d{1,18})(?:-(\d{1,18}))?")


def lag_settings(lags: str | None, input_lags: str | None, horizon: str | None) -> dict[str, Any]:
    """The settings that these options state; none if they do not ask for a dynamic model."""
    settings: dict[str, Any] = {}
    if lags in (None, "0") and input_lags is None and horizon is None:
        return settings
    if lags is not None:
        settings["y_lags"] = _lags("--lags", lags or "auto", least=1)
    if input_lags is not None:
        settings["u_lags"] = [0] if input_lags == "0" else _lags("--input-lags", input_lags, 0)
    if horizon is not None:
        settings["horizon"] = int(horizon) if horizon.isdecimal() else horizon
        if horizon != "free":
            require_count("--horizon, unless it is free,", settings["horizon"], most=MAX_STEPS)
    return settings


def _lags(option: str, text: str, least: int) -> str | int | list[int]:
    if text == "auto":
        return text
    spans = [_SPAN.fullmatch(part.strip()) for part in text.removesuffix(",").split(",")]
    if not all(spans):
        raise ValueError(
            f"{option} must be auto, a count such as 3, or a list such as 1-3,12, but is {text!r}."
        )
    if text.isdecimal():
        require_count(option, int(text), least=0, most=MAX_REGRESSORS)
        return int(text)
    lags: set[int] = set()
    for span in filter(None, spans):
        first, last = sorted([int(span[1]), int(span[2] or span[1])])
        for lag in (first, last):
            require_count(f"A lag in {option}", lag, least=least, most=MAX_LAG)
        lags.update(range(first, last + 1))
    require_count(f"The number of lags in {option}", len(lags), most=MAX_REGRESSORS)
    return sorted(lags)


def signal_lags(model: DynamicModel) -> list[list[int]]:
    """Each target's and then each input's. Unless the model says, any within its history."""
    if supports(model, HasLags):
        return model.y_lags_ + model.u_lags_
    recent = list(range(model.history_ + 1))
    return [recent[1:]] * len(model.output_names_) + [recent] * len(model.input_names_)


def check_horizon(regressor: Regressor, horizon: Horizon) -> None:
    if horizon != 1 and not fits_free_run(regressor):
        raise ValueError(
            "This --model and --method can fit only the one-step error. Leave --horizon out, or "
            "use the default neural tree."
        )
