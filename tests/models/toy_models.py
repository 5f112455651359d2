"""A third party's regressor and dynamic model, written from docs/models.md alone."""

import numpy as np
from sklearn.base import BaseEstimator

import evoplug as ep
from evoplug.models import Picture
from evoplug.saving import estimator_fields
from evoplug.series import Record


class Staircase(BaseEstimator):
    """The target's mean in each quarter of the first input."""

    def fit(self, X, y):
        self.n_features_in_ = np.shape(X)[1]
        self.edges_ = np.quantile(np.asarray(X)[:, 0], [0.25, 0.5, 0.75])
        stairs = self.stairs(X)
        self.levels_ = np.bincount(stairs, y) / np.bincount(stairs)
        return self

    def stairs(self, X):
        return np.digitize(np.asarray(X)[:, 0], self.edges_)

    def predict(self, X):
        return self.levels_[self.stairs(X)]

    def describe(self):
        return f"Four stairs, from {self.levels_[0]:.2f}"

    def report_pictures(self, rows=None):
        return [Picture("stairs", "My stairs.", lambda ax: ax.bar(list("ABCD"), self.levels_))]


class Tank(BaseEstimator):
    """y[t] = a y[t-1] + b u[t-1], with one output and one input."""

    history_ = 1
    horizon_ = 1

    def fit(self, y, u=None):
        record = Record.read(y, u)
        self.output_names_, self.input_names_ = record.names()
        rows = np.flatnonzero(record.ages > 0)
        self.gains_ = np.linalg.lstsq(record.values[rows - 1], record.values[rows, 0])[0]
        return self

    def predict(self, y, u=None, steps=1):
        record = Record.read(y, u)
        level, flow = record.values.T
        for _ in range(steps):
            level = np.roll(self.gains_ @ [level, flow], 1)
        return record.split(np.where(record.ages >= steps, level, np.nan)[:, None])

    def simulate(self, y_start, u):
        path = list(y_start)
        for flow in np.ravel(u)[len(path) - 1 : -1]:
            path.append(self.gains_ @ [path[-1], flow])
        return np.array(path)

    def forecast(self, y, horizon, u=None):
        return self.simulate(y, u[: len(y) + horizon])[len(y) :]

    def describe(self):
        return f"A tank that keeps {self.gains_[0]:.1f}"

    def report_pictures(self, rows=None):
        return [Picture("decay", "My decay.", lambda ax: ax.plot(self.gains_[0] ** np.arange(9)))]


class StaircaseCodec:
    type, version = Staircase, 1

    def encode(self, model):
        return estimator_fields(model) | {"edges": model.edges_, "levels": model.levels_}

    def decode(self, fields):
        model = fields.estimator(Staircase)
        model.edges_ = fields.array("edges", float, 3)
        model.levels_ = fields.array("levels", float, 4)
        return model


class TankCodec:
    type, version = Tank, 1

    def encode(self, model):
        return {"gains": model.gains_, "names": model.output_names_ + model.input_names_}

    def decode(self, fields):
        model = Tank()
        model.gains_ = fields.array("gains", float, 2)
        output, flow = fields.list("names", str, length=2)
        model.output_names_, model.input_names_ = [output], [flow]
        return model


class Lookalike(Staircase):
    """Uses, for its own ends, names that the built-in models have."""

    front_ = mixture_ = regressor_names_ = diagnostics_ = "mine"
    logbook_ = ("started", "finished")

    def plot_tree(self):
        raise AssertionError

    pick = plot_tree


class Plugin:
    @ep.hookimpl
    def evoplug_models(self):
        return {"staircase": Staircase, "lookalike": Lookalike}

    @ep.hookimpl
    def evoplug_dynamic_models(self):
        return {"tank": Tank}

    @ep.hookimpl
    def evoplug_codecs(self):
        return {"toy.staircase": StaircaseCodec, "toy.tank": TankCodec}
