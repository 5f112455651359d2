"""`Narx`, around our trees and around scikit-learn's `Ridge`. Fits are judged in free run."""

from functools import cache, partial

import pandas as pd
from skforecast.recursive import ForecasterRecursive
from sklearn.linear_model import Ridge
from sysidentpy.basis_function import Polynomial
from sysidentpy.general_estimators import NARX
from sysidentpy.model_structure_selection import FROLS
from sysidentpy.parameter_estimation import LeastSquares

import evoplug as ep
from evoplug.narx.intervals import N_PATHS
from evoplug_neural_tree import NeuralTreeRegressor
from features.inputs import plant, rms
from features.measuring import Row
from features.trees import scratch

LAGS = 3
ESTIMATORS = {"trees": partial(NeuralTreeRegressor, random_state=0), "Ridge": Ridge}


def rows():
    for kind, sizes in {"trees": (100, 1000, 10_000), "Ridge": (100, 100_000, 1_000_000)}.items():
        for n in sizes:
            yield Row("Narx fit", n, kind, partial(fit, kind, n), judge)
    for n in (1000, 10_000, 100_000):
        yield Row("Narx fit, automatic lags", n, "Ridge", partial(automatic, n))
    for kind in ESTIMATORS:
        for n in (50, 100_000, 1_000_000):
            yield Row("Narx one step", n, kind, partial(ahead, kind, n, 1))
        for feature, make in {
            "Narx ten steps": partial(ahead, steps=10),
            "Narx simulate": simulate,
            "Narx simulate, intervals": partial(unrivalled, "simulate_interval"),
            "Narx validate": partial(unrivalled, "validate"),
        }.items():
            for n in (50, 10_000, 100_000):
                yield Row(feature, n, kind, partial(make, kind, n))
        for n in (1000, 10_000):
            yield Row("Narx ten steps, intervals", n, kind, partial(unrivalled, "ahead", kind, n))
        for feature, banded in {"Narx forecast": False, "Narx forecast, intervals": True}.items():
            for n in (1, 100, 1000):
                yield Row(feature, n, kind, partial(forecast, kind, n, banded))
    yield Row("Narx one step", 100_000, "Ridge, dated frame", dated)
    yield Row("Narx save and load", 0, "trees", round_trip)


def frols(degree, lags=LAGS):
    return FROLS(
        ylag=lags, xlag=lags, basis_function=Polynomial(degree), estimator=LeastSquares(),
        info_criteria="bic", n_info_values=40 if degree > 1 else 2 * lags,
    )  # fmt: skip


def pair(kind):
    around_ridge = NARX(ylag=LAGS, xlag=LAGS, base_estimator=Ridge(), basis_function=Polynomial(1))
    return ep.Narx(ESTIMATORS[kind](), LAGS, LAGS), frols(3) if kind == "trees" else around_ridge


def columns(y, u):
    return {"X": u[:, None], "y": y[:, None]}


@cache
def fitted(kind):
    (ours, theirs), (y, u) = pair(kind), plant(500)
    theirs.fit(**columns(y, u))
    ours.fit(y, u).simulate_interval(y[:LAGS], u)
    return ours, theirs


def fit(kind, n):
    (ours, theirs), (y, u), _ = pair(kind), plant(n), fitted(kind)
    return partial(ours.fit, y, u), {"SysIdentPy": lambda: theirs.fit(**columns(y, u))}


def judge(model):
    y, u = plant(2000, seed=1)
    if isinstance(model, ep.Narx):
        return rms(model.simulate(y[:LAGS], u) - y)
    return rms(model.predict(**columns(y[:LAGS], u))[:, 0] - y)


def automatic(n):
    y, u = plant(n)
    ours = ep.Narx(Ridge(), "auto", "auto")
    return partial(ours.fit, y, u), {"SysIdentPy": partial(frols(1, 20).fit, **columns(y, u))}


def ahead(kind, n, steps):
    (ours, theirs), (y, u) = fitted(kind), plant(n, seed=1)
    peer = partial(theirs.predict, **columns(y, u), steps_ahead=steps)
    return partial(ours.predict, y, u, steps), {"SysIdentPy": peer}


def dated():
    (ours, theirs), (y, u) = fitted("Ridge"), plant(100_000, seed=1)
    frame = pd.DataFrame({"y": y, "u": u}, pd.date_range("2024", periods=len(y), freq="min"))
    return partial(ours.predict, frame["y"], frame["u"]), {
        "SysIdentPy": lambda: theirs.predict(**columns(*frame.to_numpy().T), steps_ahead=1)
    }


def simulate(kind, n):
    (ours, theirs), (y, u) = fitted(kind), plant(n, seed=1)
    peer = partial(theirs.predict, **columns(y[:LAGS], u))
    return partial(ours.simulate, y[:LAGS], u), {"SysIdentPy": peer}


def unrivalled(method, kind, n):
    model, (y, u) = fitted(kind)[0], plant(n, seed=1)
    return {
        "simulate_interval": partial(model.simulate_interval, y[:LAGS], u),
        "validate": partial(model.validate, y, u),
        "ahead": partial(model.predict_interval, y, u, steps=10),
    }[method], {}


def round_trip():
    model, path = fitted("trees")[0], scratch("plant.evoplug")
    return lambda: (ep.save(model, path), ep.load(path)), {}


@cache
def forecasters(kind):
    """skforecast is given the same fitted trees, as a plain regressor."""
    y = plant(500)[0]
    ours = ep.Narx(ESTIMATORS[kind](), LAGS).fit(y)
    ours.forecast_interval(y, 2)
    theirs = ForecasterRecursive(ESTIMATORS[kind](), lags=LAGS)
    theirs.fit(pd.Series(y), store_in_sample_residuals=True)
    return ours, theirs, y


def forecast(kind, horizon, banded):
    ours, theirs, y = forecasters(kind)
    if not banded:
        return partial(ours.forecast, y, horizon), {"skforecast": partial(theirs.predict, horizon)}
    peer = partial(theirs.predict_interval, horizon, method="bootstrapping", n_boot=N_PATHS)
    return partial(ours.forecast_interval, y, horizon), {"skforecast": peer}
