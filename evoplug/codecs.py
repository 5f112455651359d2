"""How other libraries' objects are stored: DEAP's logbook and scikit-learn's linear models."""

from typing import Any

import numpy as np
from deap import tools
from sklearn import linear_model

from evoplug.fields import Fields, estimator_fields


class LogbookCodec:
    type, version = tools.Logbook, 1

    def encode(self, logbook: tools.Logbook) -> dict[str, Any]:
        return {
            "header": None if logbook.header is None else list(logbook.header),
            "records": list(logbook),
            "chapters": dict(logbook.chapters),
        }

    def decode(self, fields: Fields) -> tools.Logbook:
        logbook = tools.Logbook()
        logbook.header = fields.get("header", list, None) and fields.list("header", str)
        logbook.extend(fields.list("records", dict))
        chapters = Fields(fields.get("chapters", dict))
        for name in chapters.values:
            logbook.chapters[name] = chapters.get(name, tools.Logbook)
        return logbook


class LinearRegressionCodec:
    """Keeps what predicts, and not the solver's diagnostics."""

    type, version = linear_model.LinearRegression, 1

    def encode(self, model: Any) -> dict[str, Any]:
        return estimator_fields(model) | {
            "coefficients": model.coef_,
            "intercept": model.intercept_,
        }

    def decode(self, fields: Fields) -> Any:
        model = fields.estimator(self.type)
        stored = fields.get("coefficients", np.ndarray)
        dtype = np.float32 if stored.dtype == np.float32 else np.float64
        targets = stored.shape[:1] if stored.ndim == 2 else ()
        model.coef_ = fields.array("coefficients", dtype, *targets, model.n_features_in_)
        model.intercept_ = intercept = fields.get("intercept", float, np.floating, np.ndarray)
        if np.shape(intercept) not in ((), (1,), targets) or not np.isfinite(intercept).all():
            raise ValueError("the intercept does not match the coefficients")
        return model


class RidgeCodec(LinearRegressionCodec):
    type = linear_model.Ridge


class LassoCodec(LinearRegressionCodec):
    type = linear_model.Lasso


class ElasticNetCodec(LinearRegressionCodec):
    type = linear_model.ElasticNet
