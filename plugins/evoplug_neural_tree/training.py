"""Takes an estimator's settings and checked data to its committees."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

import evoplug as ep
from evoplug.narx import Feedback
from evoplug.observations import is_series, observations
from evoplug_neural_tree import paper
from evoplug_neural_tree.committee import Committee
from evoplug_neural_tree.learner.bags import NO_LOOPS, Data, Positions
from evoplug_neural_tree.learner.finishing import finish
from evoplug_neural_tree.learner.member import joined
from evoplug_neural_tree.learner.screening import wild_rows
from evoplug_neural_tree.learner.search import Plan, search
from evoplug_neural_tree.scaling import Scaling, Table
from evoplug_neural_tree.tree import Floats


@dataclass(frozen=True)
class Trained:
    """A committee for each target, and the result of each search that made them."""

    x_scaling: Scaling
    y_scaling: Scaling
    committees: list[Committee]
    results: list[ep.Result]
    evaluations: int
    wild_rows: Positions


def train(
    X: Table, Y: Table, weights: Floats, feedback: Feedback | None,
    settings: Mapping[str, Any], seed: int, earlier: Trained | None = None,
) -> Trained:  # fmt: skip
    """Targets are searched one by one, sharing `max_time`, unless they feed each other."""
    if settings["max_time"] is not None:
        _compile_kernels(settings["method"] == "auto")
    if settings["method"] != "auto":
        return _by_the_paper(X[weights > 0], Y[weights > 0], weights[weights > 0], settings, seed)
    data, x_scaling, y_scaling, wild = _prepared(X, Y, weights, feedback, earlier)
    together = len(data.loops) > 0
    groups = [list(range(Y.shape[1]))] if together else [[each] for each in range(Y.shape[1])]
    committees: list[Committee] = []
    results: list[ep.Result] = []
    evaluations = 0
    for group, seconds, running in zip(groups, *_shares(settings, len(groups)), strict=True):
        if any(result.stopped_by == "interrupt" for result in results):
            seconds, running["checkpoint"] = 1e-9, None
        plan = Plan(
            settings["n_members"], settings["activations"], settings["max_depth"],
            settings["max_evaluations"], seconds, seed, running,
        )  # fmt: skip
        starts = list(_members([earlier.committees[each] for each in group])) if earlier else []
        found = search(replace(data, Y=data.Y[:, group]), plan, starts)
        finished, spent = finish(found, plan)
        committees += finished
        results.append(found.result)
        evaluations += found.result.state.evaluations + spent
    return Trained(x_scaling, y_scaling, committees, results, evaluations, wild)


def _prepared(
    X: Table, Y: Table, weights: Floats, feedback: Feedback | None, earlier: Trained | None
) -> tuple[Data, Scaling, Scaling, Positions]:
    positions = np.arange(len(X))
    if feedback is None:
        table = np.hstack([X, Y])
        positions, weights = observations(table, weights)
        if is_series(table[positions], positions):
            order = positions.argsort(kind="stable")
            positions, weights = positions[order], weights[order]
            feedback = Feedback(NO_LOOPS, np.zeros(len(positions), np.int32))
        del table
        X, Y = X[positions], Y[positions]
    else:
        weights = weights / weights.mean()
    rough = Scaling.to_standard(X, weights).apply(X), Scaling.to_standard(Y, weights).apply(Y)
    wild = np.any([wild_rows(rough[0], y) for y in rough[1].T], axis=0)
    del rough
    weights = np.where(wild, 0.0, weights)
    x_scaling, y_scaling = (Scaling.to_standard(each, weights) for each in (X, Y))
    if feedback is not None:
        for column, _, output in feedback.loops.tolist():  # What is fed back must need no change.
            x_scaling.centre[column] = y_scaling.centre[output]
            x_scaling.unit[column] = y_scaling.unit[output]
        if feedback.horizon == 1:
            feedback = feedback._replace(loops=NO_LOOPS)
    if earlier:
        x_scaling, y_scaling = earlier.x_scaling, earlier.y_scaling
    data = Data(x_scaling.apply(X), y_scaling.apply(Y), weights, feedback)
    return data, x_scaling, y_scaling, np.unique(positions[wild])


def _members(committees: list[Committee]) -> Iterator[tuple[Any, int]]:
    for place, bag in enumerate(committees[0].bags):
        yield joined([each.panel.voters[place].tree for each in committees]), bag


def _shares(
    settings: Mapping[str, Any], count: int
) -> tuple[list[float | None], list[dict[str, Any]]]:
    """Each search's seconds, and its other arguments to `ep.run`."""
    path, common = settings["checkpoint"], {"n_jobs": settings["n_jobs"]}
    common["progress"] = bool(settings["progress"])
    paths = [path and (f"{os.fspath(path)}.{n + 1}" if n else path) for n in range(count)]
    seconds = settings["max_time"] and settings["max_time"] / count
    return [seconds] * count, [common | {"checkpoint": each} for each in paths]


def _by_the_paper(
    X: Table, Y: Table, weights: Floats, settings: Mapping[str, Any], seed: int
) -> Trained:
    x_scaling, y_scaling = Scaling.to_range(X), Scaling.to_range(Y)
    inputs, budget = x_scaling.apply(X), settings["max_evaluations"] or paper.BUDGET
    pairs: list[tuple[Committee, ep.Result]] = []
    for y, seconds, running in zip(
        y_scaling.apply(Y).T, *_shares(settings, Y.shape[1]), strict=True
    ):
        if any(result.stopped_by == "interrupt" for _, result in pairs):
            seconds, running["checkpoint"] = 1e-9, None
        running |= {"seed": seed, "evaluations": budget, "seconds": seconds}
        pairs.append(paper.evolve(inputs, y, weights, settings, **running))
    committees, results = map(list, zip(*pairs, strict=True))
    spent = sum(result.state.evaluations for result in results)
    return Trained(x_scaling, y_scaling, committees, results, spent, np.empty(0, np.intp))


@cache
def _compile_kernels(is_auto: bool) -> None:
    """Fit a toy, so that compiling does not use up `max_time`."""
    X = np.random.default_rng(0).random((20, 2))
    settings = {
        "method": "auto" if is_auto else "emcmc", "max_evaluations": 1000, "max_time": None,
        "n_members": 1, "activations": ["tanh"], "population_size": 10, "noise": 0.05,
        "max_branches": 2, "min_depth": 1, "mean_depth": 2, "max_depth": 3,
        "n_jobs": 1, "progress": False, "checkpoint": None,
    }  # fmt: skip
    train(X, X[:, :1] * X[:, 1:], np.ones(len(X)), None, settings, seed=0)
