"""Takes an estimator's settings and checked data to its committees."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

import evoplug as ep
from evoplug.narx import Feedback
from evoplug.numerics.arrays import Floats, Indices
from evoplug.numerics.scaling import Scaling, Table
from evoplug.observations import is_series, observations
from evoplug_neural_tree.auto.finishing import finish
from evoplug_neural_tree.auto.member import joined
from evoplug_neural_tree.auto.outliers import wild_rows
from evoplug_neural_tree.auto.search import SearchOptions, search
from evoplug_neural_tree.kernels.warping import Warps
from evoplug_neural_tree.model.committee import Committee
from evoplug_neural_tree.model.training_data import NO_LOOPS, TrainingData
from evoplug_neural_tree.posterior import fit as sampling
from evoplug_neural_tree.zhang_cho import fit as zhang_cho

_DEPTH = 7


@dataclass
class Trained:
    """A committee for each target. `logbook` and `generations` are the first search's."""

    x_scaling: Scaling
    y_scaling: Scaling
    wild_rows: Indices
    committees: list[Committee] = field(default_factory=list)
    posteriors: list[ep.Posterior] = field(default_factory=list)
    stopped_by: list[str] = field(default_factory=list)
    evaluations: int = 0
    generations: int = 0
    logbook: Any = None

    def add(self, committees: list[Committee], result: ep.Result, extra: int = 0) -> None:
        if not self.committees:
            self.logbook = result.logbook
            self.generations = result.state.generation
        self.committees += committees
        self.stopped_by.append(result.stopped_by)
        self.evaluations += result.state.evaluations + extra


def train(
    X: Table, Y: Table, weights: Floats, feedback: Feedback | None,
    settings: Mapping[str, Any], seed: int, earlier: Trained | None = None,
) -> Trained:  # fmt: skip
    """Targets are searched one by one, sharing `max_time`, unless they feed each other."""
    method = settings["method"]
    if settings["max_time"] is not None:
        _compile_kernels(method)
    if method in zhang_cho.METHODS:
        data, trained = _prepared_for_the_paper(
            X[weights > 0], Y[weights > 0], weights[weights > 0]
        )
    else:
        data, trained = _prepared(X, Y, weights, feedback, earlier)
    targets = list(range(Y.shape[1]))
    groups = [targets] if len(data.loops) else [[target] for target in targets]
    for number, group in enumerate(groups):
        part = replace(data, Y=data.Y[:, group])
        options = _options(settings, seed, number, len(groups))
        if "interrupt" in trained.stopped_by:
            options = replace(options, seconds=1e-9, running=options.running | {"checkpoint": None})
        if method in zhang_cho.METHODS:
            trained.add(*zhang_cho.evolve(part, settings, options))
        elif method == "posterior":
            draws, posterior, warm_up = sampling.sample(part, options)
            trained.add([draws], warm_up, posterior.state.evaluations)
            trained.posteriors.append(posterior)
            trained.stopped_by.append(posterior.stopped_by)
        else:
            starts = _members([earlier.committees[each] for each in group]) if earlier else ()
            found = search(part, options, list(starts))
            committees, spent = finish(found, options)
            trained.add(committees, found.result, spent)
    return trained


def _options(settings: Mapping[str, Any], seed: int, number: int, count: int) -> SearchOptions:
    path = settings["checkpoint"]
    seconds = settings["max_time"]
    depth = settings["max_depth"]
    if depth is None:
        depth = sampling.DEPTH if settings["method"] == "posterior" else _DEPTH
    running = {
        "n_jobs": settings["n_jobs"],
        "progress": bool(settings["progress"]),
        "checkpoint": f"{os.fspath(path)}.{number + 1}" if path and number else path,
    }
    return SearchOptions(
        settings["n_members"], settings["activations"], depth,
        settings["max_evaluations"], seconds and seconds / count, seed, running,
        settings["algorithm"],
    )  # fmt: skip


def _prepared(
    X: Table, Y: Table, weights: Floats, feedback: Feedback | None, earlier: Trained | None
) -> tuple[TrainingData, Trained]:
    positions = np.arange(len(X))
    if feedback is None:
        table = np.hstack([X, Y])
        positions, weights = observations(table, weights)
        if is_series(table[positions], positions):
            order = positions.argsort(kind="stable")
            positions = positions[order]
            weights = weights[order]
            feedback = Feedback(NO_LOOPS, np.zeros(len(positions), np.int32))
        del table
        X = X[positions]
        Y = Y[positions]
    else:
        weights = weights / weights.mean()
    x_scaling, y_scaling = (Scaling.to_standard(each, weights) for each in (X, Y))
    rough = x_scaling.apply(X), y_scaling.apply(Y)
    wild = np.any([wild_rows(rough[0], y) for y in rough[1].T], axis=0)
    del rough
    if wild.any():
        weights = np.where(wild, 0.0, weights)
        x_scaling, y_scaling = (Scaling.to_standard(each, weights) for each in (X, Y))
    if feedback is not None:
        for column, _, output in feedback.loops.tolist():  # What is fed back must need no change.
            x_scaling.centre[column] = y_scaling.centre[output]
            x_scaling.unit[column] = y_scaling.unit[output]
        if feedback.horizon == 1:
            feedback = feedback._replace(loops=NO_LOOPS)
    if earlier:
        x_scaling = earlier.x_scaling.or_else(x_scaling)
        y_scaling = earlier.y_scaling.or_else(y_scaling)
    data = TrainingData(x_scaling.apply(X), y_scaling.apply(Y), weights, feedback)
    if earlier:
        data = replace(data, warps=earlier.committees[0].ensemble.warps)
    elif not len(data.loops):  # A free run's derivatives do not pass through warps.
        data = replace(data, warps=Warps.fit(data.X[~wild] if wild.any() else data.X))
    return data, Trained(x_scaling, y_scaling, np.unique(positions[wild]))


def _members(committees: list[Committee]) -> Iterator[tuple[Any, int]]:
    for place, bag in enumerate(committees[0].bags):
        yield joined([each.ensemble.fitted_trees[place].tree for each in committees]), bag


def _prepared_for_the_paper(X: Table, Y: Table, weights: Floats) -> tuple[TrainingData, Trained]:
    x_scaling = Scaling.to_range(X)
    y_scaling = Scaling.to_range(Y)
    data = TrainingData(x_scaling.apply(X), y_scaling.apply(Y), weights)
    return data, Trained(x_scaling, y_scaling, np.empty(0, np.intp))


@cache
def _compile_kernels(method: str) -> None:
    """Fit a toy, so that compiling does not use up `max_time`."""
    X = np.random.default_rng(0).random((20, 2)) ** 4  # Skewed, so that it is warped.
    settings = {
        "method": method, "max_evaluations": 1000, "max_time": None,
        "n_members": 1, "activations": ["tanh"], "population_size": 10, "noise": 0.05,
        "max_branches": 2, "min_depth": 1, "mean_depth": 2, "max_depth": 3,
        "n_jobs": 1, "progress": False, "checkpoint": None, "algorithm": None,
    }  # fmt: skip
    train(X, X[:, :1] * X[:, 1:], np.ones(len(X)), None, settings, seed=0)
