"""Finds each target's formula: for the method of that name, and beside the default's committee."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evoplug.numerics.arrays import Floats
from evoplug.numerics.scaling import Scaling
from evoplug_neural_tree.formula.beside import Rival, find_law, summarise
from evoplug_neural_tree.formula.dynamics import refitted_in_free_run
from evoplug_neural_tree.formula.fit import FormulaOptions, FormulaSearch, shuffled_rows
from evoplug_neural_tree.formula.language.printing import READABLE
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
_AS_CLOSE = (
    0.01  # Of the committee's squared error, by which a tree may miss it more than a summary.
)
_ROWS_COMPARED = 2000


def train_formulas(
    examples: Examples, settings: Mapping[str, Any], seed: int, names: Sequence[str]
) -> tuple[Trained, list[FormulaFront]]:
    """`names` are the inputs' and then the targets'. Targets share `max_time`."""
    X, Y, weights, feedback = examples.X, examples.Y, examples.weights, examples.feedback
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
        search = FormulaSearch(shuffled_rows(X, Y[:, target], weights, seed), options)
        result = search.run()
        front = search.front(result)
        if feedback is not None and _runs_free(examples) and result.stopped_by != "interrupt":
            rows = np.asarray(X, float), np.asarray(Y[:, target], float), weights
            front = refitted_in_free_run(front, *rows, feedback, target)
        fronts.append(front)
        trained.logbook = trained.logbook or result.logbook
        trained.stopped_by.append(result.stopped_by)
        trained.evaluations += result.state.evaluations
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
        evaluations=settings["max_evaluations"],
        seconds=settings["max_time"] and settings["max_time"] / (len(names) - n_inputs),
        seed=seed,
        running=running,
        algorithm=settings["algorithm"],
    )


def _runs_free(examples: Examples) -> bool:
    feedback = examples.feedback
    return feedback is not None and feedback.horizon != 1 and len(feedback.loops) > 0


def formulas_beside(
    trained: Trained, examples: Examples, settings: Mapping[str, Any], seed: int,
    names: Sequence[str], deadline: float | None,
) -> tuple[list[FormulaFront], bool]:  # fmt: skip
    """Laws for all the targets and True, or else summaries and False. None are for showing trees.

    `deadline` is by `time.perf_counter`.
    """
    if _runs_free(examples) or "interrupt" in trained.stopped_by:
        return [], False
    targets = range(examples.Y.shape[1])
    inputs = names[: examples.X.shape[1]]
    tables = [shuffled_rows(examples.X, examples.Y[:, t], examples.weights, seed) for t in targets]
    rivals = [_rival(trained.committees[t], trained.units, t) for t in targets]
    if not (settings["warm_start"] or settings["algorithm"]):
        options = FormulaOptions(
            inputs,
            evaluations=_EVALUATIONS_BESIDE * trained.evaluations / len(targets),
            seed=seed,
            running={"progress": False},
        )
        laws = []
        for data, rival in zip(tables, rivals, strict=True):
            seconds = deadline and deadline - time.perf_counter()
            if seconds is not None and seconds <= 0:
                break
            must_lead = examples.feedback is not None
            if not (law := find_law(data, rival, replace(options, seconds=seconds), must_lead)):
                break
            laws.append(law)
        else:
            return laws, True
    fronts = [summarise(data, rival, inputs) for data, rival in zip(tables, rivals, strict=True)]
    trees_suffice = all(_tree_suffices(trained, t, tables[t], fronts[t], inputs) for t in targets)
    return [] if trees_suffice else fronts, False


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


def _tree_suffices(
    trained: Trained, target: int, data: FormulaData, summary: FormulaFront, names: Sequence[str]
) -> bool:
    """Whether the best tree can be read, and is about as close to the committee as the summary."""
    committee = trained.committees[target]
    units = trained.units
    tree = committee.front[committee.best].fitted_tree.tree
    scalings = units.x_scaling, committee.ensemble.warps, units.y_scaling
    formula = expressions.formula_of(tree, *scalings, target, committee.link)
    if len(expressions.Python(names, None).write(formula)) > READABLE:
        return False
    rows = data.first(_ROWS_COMPARED)
    predictions = _rival(committee, units, target).predict(rows.X)
    alone = _rival(committee.alone(committee.best), units, target).predict(rows.X)
    others = np.array([alone, summary.chosen.predict(rows.X), rows.y])
    with np.errstate(all="ignore"):
        of_tree, of_summary, error = np.mean(((others - predictions) / rows.floors[0]) ** 2, axis=1)
    return not of_tree > of_summary + _AS_CLOSE * error
