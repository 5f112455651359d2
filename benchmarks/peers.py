"""Operon, SysIdentPy and scikit-learn on the tasks of `accuracy.py`, and two speeds beside ours.

SysIdentPy pins an older NumPy, so give this an environment of its own: pip install ".[peers]".
"""

import argparse
import time
import timeit
import warnings

import numpy as np
import pyoperon
from pyoperon.sklearn import SymbolicRegressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, VotingRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sysidentpy.basis_function import Polynomial
from sysidentpy.model_structure_selection import FROLS
from sysidentpy.parameter_estimation import LeastSquares

import evoplug as ep
import records
from evoplug_neural_tree import BranchingPrior, NeuralTreeRegressor, TreeProblem, Unit
from records import WARM_UP, report, rms


def operon(seed):
    return SymbolicRegressor(
        allowed_symbols="add,sub,mul,aq,tanh,constant,variable",
        optimizer_iterations=5,
        objectives=["r2", "length"],
        model_selection_criterion="bayesian_information_criterion",
        random_state=seed,
    )


def ten_networks(seed):
    settings = {"hidden_layer_sizes": (8,), "activation": "tanh", "solver": "lbfgs"}
    settings |= {"alpha": 0.01, "max_iter": 2000}
    members = [(str(n), MLPRegressor(**settings, random_state=10 * seed + n)) for n in range(10)]
    return standardised(VotingRegressor(members))


def standardised(model):
    return TransformedTargetRegressor(
        make_pipeline(StandardScaler(), model), transformer=StandardScaler()
    )


def one_step(name, seeds):
    X, y, X_test, y_test = records.one_step(name)
    X, X_test = ((each - y.mean()) / y.std() for each in (X, X_test))
    y, y_test = ((each - y.mean()) / y.std() for each in (y, y_test))
    ours = lambda seed: NeuralTreeRegressor(random_state=seed)  # noqa: E731
    ours(0).fit(X, y)
    for label, make in {"evoplug": ours, "Operon": operon, "ten MLPs": ten_networks}.items():
        errors, seconds = [], []
        for seed in range(seeds):
            began = time.perf_counter()
            model = make(seed).fit(X, y)
            seconds.append(time.perf_counter() - began)
            errors.append(np.mean((model.predict(X_test) - y_test) ** 2) / y_test.var())
        report(f"{name}, NMSE, {label}", errors, seconds)


def frols(name):
    """A cubic fit to the first 10,000 rows: its time, and a function that simulates the test."""
    u, y, u_test, y_test, _ = records.free_run(name)
    lead = int(name == "silverbox")  # SysIdentPy has no lag 0, so the input is moved one earlier.
    model = FROLS(
        ylag=3, xlag=3 + lead, basis_function=Polynomial(3), estimator=LeastSquares(),
        info_criteria="bic", n_info_values=40,
    )  # fmt: skip
    y_start = y_test[WARM_UP - 3 - lead : WARM_UP]

    def scaled(values, like, shift=0):
        return ((np.roll(values, -shift) - like.mean()) / like.std())[:, None]

    def simulate():
        inputs = scaled(u_test, u, lead)[WARM_UP - len(y_start) :]
        return y.mean() + y.std() * model.predict(X=inputs, y=scaled(y_start, y))[len(y_start) :, 0]

    began = time.perf_counter()
    model.fit(X=scaled(u, u, lead)[:10_000], y=scaled(y, y)[:10_000])
    return time.perf_counter() - began, simulate


def free_run(name, _):
    """FROLS's error, and the speed of both fitted models' simulations."""
    u, y, u_test, y_test, u_lags = records.free_run(name)
    seconds, simulate = frols(name)
    report(f"{name}, free-run RMSE, FROLS", [rms(simulate() - y_test[WARM_UP:])], [seconds])
    model = ep.Narx(NeuralTreeRegressor(random_state=0), 3, u_lags).fit(y, u)
    runs = {"SysIdentPy": simulate}
    for label, each in (("committee", model), ("shown tree", model.pick())):
        runs[label] = lambda each=each: each.simulate(y_test[:WARM_UP], u_test)
    rates = {label: (len(u_test) - WARM_UP) / fastest(run) for label, run in runs.items()}
    for label, rate in rates.items():
        print(f"  {label:12}{rate:14,.0f} steps/s{rate / rates['SysIdentPy']:8.1f} times")


def concrete(*_):
    for label, model in {
        "boosting": HistGradientBoostingRegressor(),
        "ten MLPs": ten_networks(0),
    }.items():
        began, splits = time.perf_counter(), records.concrete_splits()
        errors = [rms(model.fit(X, y).predict(X_test) - y_test) for X, y, X_test, y_test in splits]
        report(f"concrete, RMSE, {label}", [np.mean(errors)], [(time.perf_counter() - began) / 20])


def evaluator(*_):
    """The same trees through both evaluators. Operon's works in float32, and ours in float64."""
    units = Unit("sum", "tanh"), Unit("sum", "identity"), Unit("product", "identity")
    space, rng = BranchingPrior(5, 4, 1, 4, units, linear_root=8), np.random.default_rng(0)
    trees = [space.sample(rng) for _ in range(200)]
    print(f"Trees of {np.mean(list(map(len, trees))):.0f} nodes on average")
    for rows in (500, 5000, 100_000):
        X = rng.uniform(-1, 1, (rows, 5))
        columns = np.asfortranarray(X, np.float32)  # The dataset is only a view of this.
        data = pyoperon.Dataset(columns)
        hashes = {f"x{v.Index}": v.Hash for v in data.Variables}
        theirs = [pyoperon.InfixParser.Parse(infix(tree), hashes) for tree in trees]
        found, span = np.empty(len(trees) * rows, np.float32), pyoperon.Range(0, rows)
        problem = TreeProblem(X, X[:, 0], space)
        ours = fastest(lambda p=problem: [p.squared_error(tree) for tree in trees])
        peer = fastest(lambda a=(theirs, data, span, found): pyoperon.EvaluateTrees(*a, 1))
        np.testing.assert_allclose(found[:rows], trees[0].predict(X), atol=1e-3)
        work = rows * sum(map(len, trees)) / 1e9
        print(f"{rows:8,} rows: {work / ours:.1f} against {work / peer:.1f} billion node-rows/s")


def infix(tree, node=0):
    label = int(tree.labels[node])
    if label >= 0:
        return f"x{label}"
    unit, bias = Unit.of_label(label), tree.weights[node + 1]
    children = [(tree.weights[child], infix(tree, child)) for child in tree.children(node)]
    if unit.combination == "product":  # One gain for all its factors, which favours Operon.
        gain = bias * np.prod([weight for weight, _ in children])
        return f"(({gain:.9f}) * {' * '.join(text for _, text in children)})"
    net = " + ".join([f"({bias:.9f})", *(f"(({w:.9f}) * {text})" for w, text in children)])
    return f"tanh({net})" if unit.activation == "tanh" else f"({net})"


def fastest(job):
    job()
    return min(timeit.repeat(job, number=1, repeat=5))


PARTS = {
    "laser": one_step,
    "sunspots": one_step,
    "tanks": free_run,
    "silverbox": free_run,
    "concrete": concrete,
    "evaluator": evaluator,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.parts:
        PARTS[name](name, options.seeds)


if __name__ == "__main__":
    main()
