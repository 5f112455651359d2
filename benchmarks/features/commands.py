"""The command line, beside the shortest script for the job. Times include Python's start."""

import subprocess
import sys
from functools import cache, partial

import joblib
import pandas as pd

import evoplug as ep
from features import series, trees
from features.inputs import FORMS, clusters, plant, shape, surface
from features.measuring import Command, Row
from features.trees import scratch
from peers import ten_networks

READ = "import sys, pandas as pd; table = pd.read_csv(sys.argv[1])\n"
LOAD = READ + "import joblib; model = joblib.load(sys.argv[2])\n"
WRITE = "\npd.DataFrame(found).to_csv(sys.stdout)"
SIZES = (50, 100_000, 1_000_000)


def rows():
    for n, d in [*((n, 10) for n in SIZES), (100_000, 100)]:
        yield Row("evoplug inspect", n, shape(d), partial(inspect, n, d))
    for n in (50, 1000):
        yield Row("evoplug fit", n, shape(10), partial(fit, n))
    yield Row("evoplug fit --report", 1000, shape(10), partial(reported, 1000))
    for n in (10_000, 100_000):
        yield Row("evoplug density", n, shape(5), partial(density, n))
    for feature, make in {"evoplug predict": predict, "evoplug simulate": simulate}.items():
        for n in SIZES:
            yield Row(feature, n, shape(10) if make is predict else "", partial(make, n))
    yield Row("evoplug forecast", 100, "", forecast)
    yield Row("evoplug show", 0, "", lambda: (evoplug("show", saved_models("table")[0]), {}))


def python(*arguments):
    def run():
        # A fresh go-between, because a child's peak memory starts from its parent's size.
        watch = "import resource as r, subprocess as s, sys\n"
        watch += "s.run(sys.argv[1:], stdout=s.DEVNULL, stderr=s.DEVNULL, check=True)\n"
        watch += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        command = [sys.executable, "-S", "-c", watch, sys.executable, *map(str, arguments)]
        return Command(int(subprocess.check_output(command)) * 1024 / 1e6)

    return run


evoplug = partial(python, "-m", "evoplug")
script = partial(python, "-c")


def written(name, frame):
    frame.round(5).to_csv(scratch(name), index=False)
    return scratch(name)


@cache
def table(n, d=10):
    X, y = surface(n, d)
    return written(f"table-{n}-{d}.csv", FORMS["frame"](X).assign(y=y))


def record(n):
    return written("record.csv", pd.DataFrame(dict(zip("yu", plant(n, seed=1), strict=True))))


@cache
def saved_models(kind):
    y, u = (pd.Series(values, name=name) for values, name in zip(plant(500), "yu", strict=True))
    if kind == "table":
        ours, theirs = trees.fitted(10, True).ours, trees.fitted(10, True).networks
    elif kind == "plant":
        ours, theirs = series.pair("trees")[0].fit(y, u), series.fitted("trees")[1]
    else:
        ours, theirs = series.pair("trees")[0].fit(y), series.forecasters("trees")[1]
    paths = scratch(f"{kind}.evoplug"), scratch(f"{kind}.joblib")
    ep.save(ours, paths[0]), joblib.dump(theirs, paths[1])
    return paths


def inspect(n, d):
    peer = READ + "print(table.agg(['count', 'mean', 'min', 'max']))"
    return evoplug("inspect", table(n, d)), {"pandas": script(peer, table(n, d))}


def fit(n):
    joblib.dump(ten_networks(0), unfitted := scratch("unfitted.joblib"))
    peer = LOAD + "y = table.pop('y'); cut = len(y) * 4 // 5\n"
    peer += "print(model.fit(table[:cut], y[:cut]).score(table[cut:], y[cut:]))"
    return evoplug("fit", table(n), "--target", "y"), {"ten MLPs": script(peer, table(n), unfitted)}


def reported(n):
    return evoplug("fit", table(n), "--target", "y", "--report", scratch("report.html")), {}


def density(n):
    path = written("clusters.csv", FORMS["frame"](clusters(n, 5)))
    peer = READ + "from sklearn.mixture import GaussianMixture as G; X = table[: len(table)*4//5]\n"
    peer += "print(min(G(size, random_state=0).fit(X).bic(X) for size in range(1, 31)))"
    return evoplug("density", path), {"BIC sweep": script(peer, path)}


def predict(n):
    ours, theirs = saved_models("table")
    peer = LOAD + "scaler, networks = model.regressor_\n"
    peer += "votes = networks.transform(scaler.transform(table.drop(columns='y').to_numpy()))\n"
    peer += "found = votes.mean(axis=1)[:, None] + votes.std(axis=1)[:, None] * [0, -1.645, 1.645]"
    return evoplug("predict", ours, table(n)), {"ten MLPs": script(peer + WRITE, table(n), theirs)}


def simulate(n):
    (ours, theirs), path = saved_models("plant"), record(n)
    peer = LOAD + "found = model.predict(X=table[['u']].to_numpy(), y=table[['y']].to_numpy()[:3])"
    return evoplug("simulate", ours, path), {"SysIdentPy": script(peer + WRITE, path, theirs)}


def forecast():
    (ours, theirs), path = saved_models("series"), record(500)
    peer = LOAD + "found = model.predict_interval(100, last_window=table['y'], n_boot=200)"
    return evoplug("forecast", ours, path, "--horizon", 100), {
        "skforecast": script(peer + WRITE, path, theirs)
    }
