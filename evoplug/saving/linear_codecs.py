"""How scikit-learn's linear models are stored."""

from typing import Any

import numpy as np
from sklearn import linear_model

from evoplug.saving.fields import Fields, estimator_fields


class LinearRegressionCodec:
    """An estimator's fields, `coefficients` and `intercept`, but not the solver's diagnostics."""

    type = linear_model.LinearRegression
    version = 1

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
