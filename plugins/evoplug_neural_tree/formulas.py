"""Finds each target's formula: for the method of that name, and beside the default's committee."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from evoplug.numerics.arrays import Floats, Indices
from evoplug.numerics.scaling import Scaling
from evoplug_neural_tree.formula.attempts import searched
from evoplug_neural_tree.formula.beside import (
    CLEAR_LEAD,
    OUTRIGHT,
    TIE,
    Finding,
    Rival,
    find_law,
    summarise,
)
from evoplug_neural_tree.formula.dynamics import Record, refitted_in_free_run, summary_in_free_run
from evoplug_neural_tree.formula.fit import EVALUATIONS, MOST_INPUTS, FormulaOptions, shuffled_rows
from evoplug_neural_tree.formula.kernels.codes import ABSOLUTE
from evoplug_neural_tree.formula.language.printing import READABLE, is_readable
from evoplug_neural_tree.formula.language.units import Dimensions
from evoplug_neural_tree.formula.model import FormulaFront
from evoplug_neural_tree.formula.search.data import FormulaData
from evoplug_neural_tree.kernels.warping import Warps
from evoplug_neural_tree.model import expressions
from evoplug_neural_tree.model.committee import Committee
from evoplug_neural_tree.preparation import Examples, Units
from evoplug_neural_tree.training import Trained

FORMULA_SETTINGS = ("functions", "units", "formulas")
# A formula's evaluations for each of the committee's. They cost about a fifth as much.
_EVALUATIONS_BESIDE = 1.3
_AS_CLOSE = 0.01  # Of the committee's squared error, by which a tree may miss it more.
_ROWS_COMPARED = 2000
_WIDEST = 1e135  # Of a target's typical size, or its inverse.
_FINER_IN_FREE_RUN = 0.5  # Small errors of one step add up, so slighter terms are worth having.


def train_formulas(
    examples: Examples, settings: Mapping[str, Any], seed: int, names: Sequence[str]
) -> tuple[Trained, list[FormulaFront]]:
    """`names` are the inputs' and then the targets'. Targets share `max_time`."""
    X, Y, weights = examples.X, examples.Y, examples.weights
    targets = range(Y.shape[1])
    all_options = [_options(settings, seed, names, X.shape[1], target) for target in targets]
    scalings = Scaling.to_standard(X, weights), Scaling.to_standard(Y, weights)
    trained = Trained(Units(*scalings, Warps.none()))
    fronts = []
    for target, options in enumerate(all_options):
        if "interrupt" in trained.stopped_by:
            options = replace(
                options, seconds=1e-9, running={**options.running, "checkpoint": None}
            )
        data = shuffled_rows(X, Y[:, target], weights, seed)
        if not 1 / _WIDEST < data.floors[ABSOLUTE] < _WIDEST:
            raise ValueError(
                f"{names[X.shape[1] + target]!r} is about {data.floors[ABSOLUTE]:.0e} in size, and "
                f"its squares would not fit in a float. Give it in another unit."
            )
        attempt = searched(data, options)
        result = attempt.result
        front = attempt.front()
        outliers = data.places[attempt.is_outlier]
        if _runs_free(examples) and result.stopped_by != "interrupt":
            record = _record(examples, target, outliers)
            front = refitted_in_free_run(front, record, attempt.search.compared)
        fronts.append(front)
        trained.wild_rows += examples.positions[outliers].tolist()
        trained.logbook = trained.logbook or result.logbook
        trained.stopped_by.append(result.stopped_by)
        trained.evaluations += attempt.evaluations
        trained.generations = trained.generations or result.state.generation
    return trained, fronts


def _options(
    settings: Mapping[str, Any], seed: int, names: Sequence[str], n_inputs: int, target: int
) -> FormulaOptions:
    inputs = names[:n_inputs]
    units = settings["units"]
    if not isinstance(settings["formulas"], list | tuple):
        raise ValueError(f"formulas must be a list of texts, but is {settings['formulas']!r:.80}.")
    path = settings["checkpoint"]
    running = {
        "n_jobs": settings["n_jobs"],
        "progress": bool(settings["progress"]),
        "checkpoint": f"{os.fspath(path)}.{target + 1}" if path and target else path,
    }
    return FormulaOptions(
        names=inputs,
        functions=settings["functions"],
        dimensions=None
        if units is None
        else Dimensions.of(units, inputs, names[n_inputs + target]),
        given=settings["formulas"],
        evaluations=settings["max_evaluations"] or EVALUATIONS,
        seconds=settings["max_time"] and settings["max_time"] / (len(names) - n_inputs),
        seed=seed,
        running=running,
        algorithm=settings["algorithm"],
    )


def _runs_free(examples: Examples) -> bool:
    feedback = examples.feedback
    return feedback is not None and feedback.horizon != 1 and len(feedback.loops) > 0


def _record(examples: Examples, target: int, outliers: Indices | None = None) -> Record:
    assert examples.feedback is not None
    weights = examples.weights.copy()
    weights[[] if outliers is None else outliers] = 0.0
    rows = np.asarray(examples.X, float), np.asarray(examples.Y[:, target], float), weights
    return Record(*rows, examples.feedback, target)


def formulas_beside(
    trained: Trained, examples: Examples, settings: Mapping[str, Any], seed: int,
    names: Sequence[str], deadline: float | None,
) -> tuple[list[FormulaFront], bool]:  # fmt: skip
    """Laws for all the targets and True, or else formulas to show and False. None are for trees.

    `deadline` is by `time.perf_counter`. The laws' outliers become the wild rows of `trained`.
    """
    if "interrupt" in trained.stopped_by:
        return [], False
    inputs = (examples.feedback and examples.feedback.names) or names[: examples.X.shape[1]]
    targets = [
        _Target(
            t, shuffled_rows(examples.X, y, examples.weights, seed), _rival(c, trained.units, t)
        )
        for t, (y, c) in enumerate(zip(examples.Y.T, trained.committees, strict=True))
    ]
    found: list[Finding] = []
    if not (settings["warm_start"] or settings["algorithm"]) and len(inputs) <= MOST_INPUTS:
        evaluations = _EVALUATIONS_BESIDE * trained.evaluations / len(targets)
        options = FormulaOptions(
            inputs, evaluations=evaluations, seed=seed, running={"progress": False}
        )
        for target in targets:
            if not (finding := _law(target, examples, options, deadline)):
                break
            found.append(finding)
    if len(found) == len(targets):
        fronts = [finding.front for finding in found]
        if all(finding.is_law for finding in found):
            rows = [t.data.places[f.is_outlier] for t, f in zip(targets, found, strict=True)]
            trained.wild_rows = examples.positions[np.concatenate(rows)].tolist()
            return fronts, True
        if all(is_readable(front.chosen.terms, inputs) for front in fronts):
            return fronts, False
    short_trees = all(_has_short_tree(trained, target.number, inputs) for target in targets)
    if _runs_free(examples) and short_trees:  # They were fitted in free run already.
        return [], False
    fronts = [_summary(target, examples, inputs) for target in targets]
    if short_trees and all(map(partial(_tree_is_as_close, trained), targets, fronts)):
        return [], False
    return fronts, False


class _Target(NamedTuple):
    number: int
    data: FormulaData
    rival: Rival


def _law(
    target: _Target, examples: Examples, options: FormulaOptions, deadline: float | None
) -> Finding | None:
    seconds = deadline and deadline - time.perf_counter()
    if seconds is not None and seconds <= 0:
        return None
    # One step ahead it is easy to beat a committee that was fitted in free run.
    allowed = OUTRIGHT if _runs_free(examples) else CLEAR_LEAD if examples.feedback else TIE
    found = find_law(target.data, target.rival, replace(options, seconds=seconds), allowed)
    if not (found and _runs_free(examples)):
        return found
    rows = target.data.only(~found.is_outlier).first(_ROWS_COMPARED)
    record = _record(examples, target.number, target.data.places[found.is_outlier])
    front = refitted_in_free_run(found.front, record, rows)
    holds = front.chosen.rmse < target.rival.held_out_error(rows)
    return found._replace(front=front) if holds else None


def _summary(target: _Target, examples: Examples, names: Sequence[str]) -> FormulaFront:
    if not _runs_free(examples):
        return summarise(target.data, target.rival, names)
    summary = summarise(target.data, target.rival, names, _FINER_IN_FREE_RUN)
    rows = target.data.first(_ROWS_COMPARED)
    return summary_in_free_run(summary, _record(examples, target.number), rows, names)


def _rival(committee: Committee, units: Units, target: int) -> Rival:
    scaling = units.y_scaling
    centre = float(scaling.centre[target])
    unit = float(scaling.unit[target])

    def predict(X: Floats) -> Floats:
        return centre + unit * (committee.predict(units.x_scaling.apply(X, "F")) - scaling.middle)

    def log_density(X: Floats, y: Floats) -> Floats:
        scaled = scaling.middle + (y - centre) / (unit or 1.0)
        logs = committee.log_density(units.x_scaling.apply(X, "F"), scaled)
        return np.asarray(logs - np.log(unit or 1.0))

    return Rival(predict, log_density, committee.optimism, committee.relevance)


def _has_short_tree(trained: Trained, target: int, names: Sequence[str]) -> bool:
    committee = trained.committees[target]
    units = trained.units
    tree = committee.front[committee.best].fitted_tree.tree
    scalings = units.x_scaling, committee.ensemble.warps, units.y_scaling
    formula = expressions.formula_of(tree, *scalings, target, committee.link)
    return len(expressions.Python(names, None).write(formula)) <= READABLE


def _tree_is_as_close(trained: Trained, target: _Target, summary: FormulaFront) -> bool:
    """Whether the best tree is about as close to the committee as the summary."""
    committee = trained.committees[target.number]
    rows = target.data.first(_ROWS_COMPARED)
    predictions = target.rival.predict(rows.X)
    alone = _rival(committee.alone(committee.best), trained.units, target.number).predict(rows.X)
    others = np.array([alone, summary.chosen.predict(rows.X), rows.y])
    with np.errstate(all="ignore"):
        of_tree, of_summary, error = np.mean(((others - predictions) / rows.floors[0]) ** 2, axis=1)
    return not of_tree > of_summary + _AS_CLOSE * error
