"""`NeuralTreeRegressor`. Fits are judged by their RMSE on fresh rows."""

import tempfile
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import skops.io
import sympy
from sklearn.ensemble import HistGradientBoostingRegressor

import evoplug as ep
from evoplug_neural_tree import NeuralTreeRegressor
from features.inputs import FORMS, SIZES, rms, shape, surface
from features.measuring import Row
from peers import operon, ten_networks


def rows():
    sizes = [(n, 10) for n in (50, 1000, 10_000, 100_000, 1_000_000)] + [(1000, 1), (1000, 100)]
    for n, d in sizes:
        yield Row("Tree fit", n, shape(d), partial(fit, n, d), partial(error, d))
    for method in ("posterior", "emcmc"):
        for n in (100, 1000):
            yield Row(f"Tree {method}, 50,000 evaluations", n, shape(3), partial(other, method, n))
    inputs = [(n, 10, "") for n in SIZES] + [(100_000, 1, ""), (100_000, 100, "")]
    inputs += [(1, 10, "frame")] + [(100_000, 10, form) for form in FORMS]
    for n, d, form in inputs:
        yield Row("Committee predict", n, shape(d, form), partial(predict, n, d, form))
    for feature, make in {"Shown tree predict": shown, "Tree intervals": intervals}.items():
        for n in SIZES:
            yield Row(feature, n, shape(10), partial(make, n))
    for n in (10_000, 100_000):
        yield Row("Tree log density", n, shape(10), partial(log_density, n))
    for name in ("text", "latex", "sympy"):
        yield Row(f"Formula, to_{name}", 0, "", partial(formula, name))
    yield Row("Tree save", 0, "", lambda: saving(fitted(10).ours, fitted(10).networks))
    yield Row("Tree load", 0, "", lambda: loading(fitted(10).ours, fitted(10).networks))


@cache
def fitted(columns: int, named: bool = False):
    X, y = surface(1000, columns)
    X = FORMS["frame"](X) if named else X
    ours, networks = NeuralTreeRegressor(random_state=0).fit(X, y), ten_networks(0).fit(X, y)
    ours.predict_interval(X)
    return SimpleNamespace(ours=ours, networks=networks, X=X, y=y)


@cache
def brief_operon():
    model = operon(0).set_params(max_evaluations=fitted(10).ours.n_evaluations_)
    return model.fit(*surface(1000, 10))


def fit(n, d):
    X, y = surface(n, d)
    budget = fitted(10).ours.n_evaluations_
    return partial(NeuralTreeRegressor(random_state=0).fit, X, y), {
        "Operon": partial(operon(0).set_params(max_evaluations=budget).fit, X, y),
        "ten MLPs": partial(ten_networks(0).fit, X, y),
    }


def error(d, model):
    X, y = surface(5000, d, seed=1)
    return rms(model.predict(X) - y)


def other(method, n):
    NeuralTreeRegressor(method, max_evaluations=2000).fit(*surface(50, 3))
    model = NeuralTreeRegressor(method, max_evaluations=50_000, random_state=0)
    return partial(model.fit, *surface(n, 3)), {}


def predict(n, d, form):
    models, X = fitted(d, named=form == "frame"), surface(n, d, seed=1)[0]
    X = FORMS[form](X) if form else X
    return partial(models.ours.predict, X), {"ten MLPs": partial(models.networks.predict, X)}


def shown(n):
    X = surface(n, 10, seed=1)[0]
    peer = brief_operon().predict
    return partial(fitted(10).ours.pick().predict, X), {"Operon": partial(peer, X)}


def intervals(n):
    models, X = fitted(10), surface(n, 10, seed=1)[0]
    ends = [
        HistGradientBoostingRegressor(loss="quantile", quantile=level).fit(models.X, models.y)
        for level in (0.05, 0.95)
    ]
    scaler, voting = models.networks.regressor_

    def scatter():
        member_outputs = voting.transform(scaler.transform(X))
        return member_outputs.mean(axis=1) + np.outer([-1.645, 1.645], member_outputs.std(axis=1))

    return partial(models.ours.predict_interval, X), {
        "quantile boosting": lambda: [end.predict(X) for end in ends],
        "ten MLPs' scatter": scatter,
    }


def log_density(n):
    return partial(fitted(10).ours.log_density, *surface(n, 10, seed=1)), {}


def formula(name):
    model = brief_operon()
    text = partial(model.get_model_string, model.model_, 12)
    theirs = {
        "text": text,
        "sympy": lambda: sympy.sympify(text()),
        "latex": lambda: sympy.latex(sympy.sympify(text())),
    }
    return getattr(fitted(10).ours, f"to_{name}"), {"Operon": theirs[name]}


@cache
def _scratch():
    return tempfile.TemporaryDirectory()


def scratch(name: str) -> Path:
    return Path(_scratch().name, name)


def saving(ours, theirs):
    """skops is the peer because, unlike pickle, it runs no code when it loads."""
    return partial(ep.save, ours, scratch("model.evoplug")), {
        "skops": partial(skops.io.dump, theirs, scratch("model.skops"))
    }


def loading(ours, theirs):
    save, peers = saving(ours, theirs)
    save(), peers["skops"]()
    trusted = skops.io.get_untrusted_types(file=scratch("model.skops"))
    return partial(ep.load, scratch("model.evoplug")), {
        "skops": partial(skops.io.load, scratch("model.skops"), trusted)
    }
