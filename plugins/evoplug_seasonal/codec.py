"""What a model file holds of a `Seasonal`: plain numbers, and perhaps a regressor."""

from dataclasses import asdict
from typing import Any

import numpy as np

from evoplug.errors import require_between, require_choice, require_count, require_positive
from evoplug.models import Regressor, supports
from evoplug.saving import Fields
from evoplug.series.seasons import MAX_PERIOD
from evoplug_seasonal import trends
from evoplug_seasonal.combination import Combination
from evoplug_seasonal.estimator import Seasonal
from evoplug_seasonal.forecaster import Forecaster
from evoplug_seasonal.remainder import LONGEST_REACH, Remainder
from evoplug_seasonal.season import Season
from evoplug_seasonal.transform import NAMES, Transform


class SeasonalCodec:
    """Beside the fields of any `BaseDynamicModel`, `outputs` holds each `Forecaster`'s parts."""

    type = Seasonal
    version = 1

    def encode(self, model: Seasonal) -> dict[str, Any]:
        shared = model.shared_fields()
        return shared | {"outputs": list(map(_fields, model.forecasters_, model.patterns_))}

    def decode(self, fields: Fields) -> Seasonal:
        model = Seasonal.restored(fields)
        outputs = list(map(Fields, fields.list("outputs", dict, length=len(model.output_names_))))
        model.forecasters_ = [_forecaster(own, len(model.input_names_)) for own in outputs]
        model.patterns_ = [
            [
                season.array("pattern", float, season.get("period", int))
                for season in _each(own, "seasons")
            ]
            for own in outputs
        ]
        if model.history_ != max(forecaster.history for forecaster in model.forecasters_):
            raise ValueError("the history does not match the seasons")
        return model


def _fields(forecaster: Forecaster, patterns: list[Any]) -> dict[str, Any]:
    seasons = zip(forecaster.seasons, patterns, strict=True)
    return {
        "transform": asdict(forecaster.transform),
        "effects": forecaster.effects,
        "seasons": [asdict(season) | {"pattern": pattern} for season, pattern in seasons],
        "methods": list(map(asdict, forecaster.combination.methods)),
        "weights": forecaster.combination.weights,
        "remainder": forecaster.remainder and dict(vars(forecaster.remainder)),
    }


def _each(fields: Fields, name: str) -> list[Fields]:
    return list(map(Fields, fields.list(name, dict)))


def _number(fields: Fields, name: str, least: float = 0, most: float = 1) -> float:
    value: float = fields.get(name, float)
    require_between(name, value, least, most)
    return value


def _count(fields: Fields, name: str, least: int, most: int) -> int:
    value: int = fields.get(name, int)
    require_count(name, value, least, most)
    return value


def _forecaster(fields: Fields, n_inputs: int) -> Forecaster:
    methods = list(map(_method, _each(fields, "methods")))
    weights = fields.array("weights", float, len(methods))
    if (weights < 0).any() or not np.isclose(weights.sum(), 1):
        raise ValueError("the methods' weights do not add up to 1")
    remainder = fields.get("remainder", dict, None)
    return Forecaster(
        _transform(Fields(fields.get("transform", dict))),
        fields.array("effects", float, n_inputs),
        list(map(_season, _each(fields, "seasons"))),
        Combination(methods, weights),
        None if remainder is None else _remainder(Fields(remainder)),
    )


def _transform(fields: Fields) -> Transform:
    power, unit, knee = _number(fields, "power"), fields.get("unit", float), _number(fields, "knee")
    require_positive("the unit", unit)
    if power not in NAMES or (power < 1 and not knee):
        raise ValueError("the transform is not known")
    return Transform(power, unit, knee, fields.get("has_floor", bool))


def _season(fields: Fields) -> Season:
    period = _count(fields, "period", 2, MAX_PERIOD)
    doubt = _number(fields, "doubt", most=np.inf)
    return Season(period, _number(fields, "gain"), doubt, _count(fields, "width", 1, period))


def _method(fields: Fields) -> trends.Method:
    if "drifts" in fields.values:
        return trends.Smoothing(_number(fields, "gain"), fields.get("drifts", bool))
    if "damping" in fields.values:
        gains = _number(fields, "gain"), _number(fields, "slope_gain")
        return trends.DampedTrend(*gains, _number(fields, "damping", most=0.999))
    slopes = fields.array("slopes", float, None)
    require_count("an order", len(slopes), most=trends.MOST_LAGS)
    require_choice("about", fields.get("about", str), trends.ABOUT)
    return trends.Autoregression(slopes, fields.get("about", str))


def _remainder(fields: Fields) -> Remainder:
    if not supports(regressor := fields.values["regressor"], Regressor):
        raise ValueError("the remainder's model is not a regressor")
    return Remainder(regressor, _count(fields, "reach", 1, LONGEST_REACH))
