"""Turns the members that a search ends with into a committee for each output."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import evoplug as ep
from evoplug.numerics.arrays import Floats, Indices
from evoplug_neural_tree.auto.boosting import FEWEST_ROWS, HELD_OUT, boost
from evoplug_neural_tree.auto.branch_selection import log_prior, pruned
from evoplug_neural_tree.auto.fitting import Fit, fit
from evoplug_neural_tree.auto.lines import error_ratio, given_line, validated
from evoplug_neural_tree.auto.member import Hyperparameters, Member, output_nodes
from evoplug_neural_tree.auto.own_score import climbed
from evoplug_neural_tree.auto.problem import EvidenceProblem
from evoplug_neural_tree.auto.search import SearchOptions, SearchResult
from evoplug_neural_tree.auto.tails import mean_offset, pulls
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.kernels.least_squares import LEAST_NOISE, Rows
from evoplug_neural_tree.kernels.node_info import END
from evoplug_neural_tree.model.committee import (
    Committee,
    Ensemble,
    FittedTree,
    FrontPoint,
    front_of,
)
from evoplug_neural_tree.model.links import IDENTITY, Link
from evoplug_neural_tree.model.noise import MEDIAN_DEVIATION, Noise
from evoplug_neural_tree.model.steps import Steps
from evoplug_neural_tree.model.summary import ROWS_EXAMINED, summarised
from evoplug_neural_tree.model.training_data import TrainingData

_ROWS_REFITTED = 200_000
_STEPS = 6
_ROW_STEPS_A_CALL = 400_000  # A kernel does not see Ctrl-C.
_PRUNED_MEMBERS = 2
_CERTAIN_GAIN = 1e9  # Beyond any change in log evidence, so that every branch is worth cutting.
_WEIGHTS_FOR_EACH_CUT = 12  # Each tree on the front is about a twelfth smaller than the last.
_STEPS_AFTER_A_CUT = 5
_PRICE_OF_A_NODE = 0.5  # Of the tree that is shown: the committee can afford more than a reader.
_HURRY = 20  # Times fewer rows are refitted once time is up.
_LEAST_NOISE_SHARE = 0.7  # Of the training errors' scale. The rest may be the model's variance.
_SMALL_BRANCH = 6  # Nodes, or else a fifth of the tree.


def finish(
    searched: SearchResult, options: SearchOptions, link: Link = IDENTITY,
    boosting_ends: float = -math.inf,
) -> tuple[list[Committee], int]:  # fmt: skip
    """The committees, and the evaluations that they took. The targets have been through `link`.

    Steps may be boosted on what a committee leaves until `time.perf_counter` is at `boosting_ends`.
    """
    problem = searched.problem
    data = problem.data
    members = searched.members
    hurried = searched.result.stopped_by in ("interrupt", "seconds")
    examined = data.sample(options.seed, ROWS_EXAMINED)
    if len(data.loops) and not (hurried or problem.has_own_score):
        members = validated(problem, members, examined)
    chosen = data.sample(options.seed, _ROWS_REFITTED / (_HURRY if hurried else 1))
    shared = problem, chosen, data.rows(chosen)
    with ep.Workers(shared, options.running["n_jobs"], threads=True) as workers:
        pairs = workers.map(_refitted, members)
    rows = data.rows(examined)
    # One fraction for all, so that their evidences compare.
    share = float(np.median([member.hyperparameters.row_fraction for member in members]))
    starts = [
        fit(f.tree, rows, f.hyperparameters._replace(row_fraction=share), 0) for _, f in pairs
    ]
    ranked = sorted(starts, key=lambda start: -_worth(start, problem))[: _PRUNED_MEMBERS - hurried]
    path = [step for start in ranked for step in _pruning(start.tree, start.hyperparameters, rows)]
    path += _pruning(problem.line.tree, ranked[0].hyperparameters, rows)
    best = max(path, key=lambda step: _worth(step, problem))
    if problem.has_own_score:
        path = [_on_own_score(step, rows, members[0].bag, problem) for step in path]
    committees = []
    for output in range(problem.n_outputs):
        X = data.X[examined]
        y = data.Y[examined, output]
        weights = data.weights[examined]
        ensemble = _ensemble([_fitted_tree(after, output) for _, after in pairs], data, X, link)
        early = replace(ensemble, fitted_trees=[_fitted_tree(old, output) for old, _ in pairs])
        steps, offset = _corrections(searched, ensemble, chosen, output, link, boosting_ends)
        raised = [tree.raised(offset) for tree in ensemble.fitted_trees]
        ensemble = replace(ensemble, fitted_trees=raised)
        noise, optimism = _held_out_noise(data, examined, output, members, early, ensemble, offset)
        front = front_of([_front_point(step, data, examined, output, link) for step in path])
        size = len(_fitted_tree(best, output).tree)
        shown = sum(len(point.fitted_tree.tree) <= size for point in front) - 1
        bags = [member.bag for member in members]
        committee = summarised(ensemble, noise, front, shown, bags, X, y, weights, steps)
        # One member on part of the rows does worse than the committee, so its figure is a limit.
        if steps is None and data.feedback is None:
            committee = replace(committee, optimism=min(committee.optimism, optimism))
        committees.append(replace(committee, link=link))
    fits = [*starts, *path, *(fitted for pair in pairs for fitted in pair)]
    return committees, sum(fitted.evaluations for fitted in fits)


def _corrections(
    searched: SearchResult, ensemble: Ensemble, chosen: Indices, output: int, link: Link,
    deadline: float,
) -> tuple[Steps | None, float]:  # fmt: skip
    """Any steps that held-out rows support, and the offset that then gives the mean."""
    data = searched.problem.data
    X = data.X[chosen]
    y = data.Y[chosen, output]
    weights = data.weights[chosen]
    guesses = ensemble.predict(X)
    if len(chosen) >= FEWEST_ROWS and time.perf_counter() < deadline:
        seed = searched.result.state.seed
        is_held = ~np.isin(chosen, data.sample(seed + 1, (1 - HELD_OUT) * len(data)))
        robust = weights * pulls(searched)[chosen]
        if is_held.any() and (boosted := boost(X, y - guesses, robust, is_held, seed, deadline)):
            guesses = guesses[is_held] + boosted.trial
            return boosted.steps, mean_offset(data, link, guesses, y[is_held], weights[is_held])
    return None, mean_offset(data, link, guesses, y, weights)


def _ensemble(
    fitted_trees: list[FittedTree], data: TrainingData, X: Floats, link: Link
) -> Ensemble:
    """Its line beyond the training range is that of its own predictions at `X`."""
    ensemble = Ensemble(fitted_trees, data.box, np.zeros(X.shape[1]), data.warps)
    if link is not IDENTITY:  # A line in logarithms would grow exponentially.
        return ensemble
    guesses = ensemble.predict(X)
    slopes = np.linalg.lstsq(X - X.mean(axis=0), guesses - guesses.mean(), rcond=1e-7)[0]
    return replace(ensemble, slopes=slopes)


def _refitted(shared: tuple[EvidenceProblem, Indices, Rows], member: Member) -> tuple[Fit, Fit]:
    """The member as it is, and after also learning from the rows that it was not shown."""
    problem, chosen, rows = shared
    rows = rows._replace(ages=problem.data.ages(chosen, member.bag))
    before = after = fit(member.tree, problem.bag_rows(member.bag), member.hyperparameters, 0)
    stride = max(1, _ROW_STEPS_A_CALL // len(rows.ages))
    spent = 0
    line = None if problem.has_own_score else given_line(problem)
    # The given line is as held-back rows chose it, and a refit would undo that.
    for taken in range(0, 0 if member.tree == line else _STEPS, stride):
        trial = fit(after.tree, rows, after.hyperparameters, min(stride, _STEPS - taken))
        spent += trial.evaluations
        if trial.evidence == -math.inf or not problem.is_stable(trial.tree):
            break
        is_settled = after is not before and after.cost - trial.cost < 1
        after = trial
        if is_settled:
            break
    # A tree that was fitted on pieces of a long record can grow slowly over the whole of it.
    if line is not None and error_ratio(after.tree, line, rows, rows.weights[: len(chosen)]) > 1:
        before = after = fit(line, problem.bag_rows(member.bag), member.hyperparameters, 0)
    after.evaluations = spent
    if problem.has_own_score:
        after = _on_own_score(after, rows, member.bag, problem)
    return before, after


def _on_own_score(fitted: Fit, rows: Rows, bag: int, problem: EvidenceProblem) -> Fit:
    """Least squares has just undone what the user's score did to the weights."""
    member, _, spent = climbed(problem.member(fitted, bag, 0.0), fitted, problem)
    refitted = fit(member.tree, rows, fitted.hyperparameters, 0)
    refitted.evaluations += fitted.evaluations + spent
    return refitted


def _worth(fitted: Fit, problem: EvidenceProblem) -> float:
    prior = log_prior(fitted.tree, fitted.node_info, problem.n_inputs)
    return fitted.evidence + prior - _PRICE_OF_A_NODE * len(fitted.tree)


def _pruning(tree: NeuralTree, hyperparameters: Hyperparameters, rows: Rows) -> Iterator[Fit]:
    """Ever smaller trees, each refitted, until no branch can go."""
    fitted = fit(tree, rows, hyperparameters, _STEPS_AFTER_A_CUT)
    while fitted.evidence > -math.inf:
        yield fitted
        is_large = fitted.node_info[END, fitted.free] - fitted.free > max(
            len(fitted.tree) // 5, _SMALL_BRANCH
        )
        bonus = np.where(is_large, _CERTAIN_GAIN / 2, _CERTAIN_GAIN)  # Small branches go first.
        smaller = pruned(fitted, 1 + len(fitted.free) // _WEIGHTS_FOR_EACH_CUT, bonus)
        if len(smaller) == len(fitted.tree):
            return
        fitted = fit(smaller, rows, fitted.hyperparameters, _STEPS_AFTER_A_CUT)


def _fitted_tree(fitted: Fit, output: int) -> FittedTree:
    """One output's tree, with the covariance of its own weights."""
    if len(fitted.hyperparameters.noise) == 1:
        return FittedTree(fitted.tree, fitted.free, fitted.root)
    node = int(output_nodes(fitted.tree, len(fitted.hyperparameters.noise))[output])
    tree = fitted.tree.subtree(node)
    own = (fitted.free > node) & (fitted.free < node + len(tree))
    # The RQ decomposition, by way of QR with rows and columns reversed.
    root = np.asarray(np.linalg.qr(fitted.root[own][::-1].T, mode="r")).T[::-1, ::-1]
    return FittedTree(tree, fitted.free[own] - node, np.ascontiguousarray(root))


def _front_point(
    fitted: Fit, data: TrainingData, examined: Indices, output: int, link: Link
) -> FrontPoint:
    y = data.Y[examined, output]
    weights = data.weights[examined]
    guesses = y - fitted.residuals[output, : len(y)]
    offset = mean_offset(data, link, guesses, y, weights)
    square = np.average((link.invert(y) - link.invert(guesses + offset)) ** 2, weights=weights)
    return FrontPoint(_fitted_tree(fitted, output).raised(offset), math.sqrt(square))


def _held_out_noise(
    data: TrainingData, examined: Indices, output: int, members: list[Member],
    early: Ensemble, ensemble: Ensemble, offset: float,
) -> tuple[Noise, float]:  # fmt: skip
    """Fit the noise to how the `early` members, before their refit, missed unseen rows.

    Those are `offset` below the mean, which `ensemble` gives. Also returns how many times larger
    the usual member's misses are than its own.
    """
    X = data.X[examined]
    y = data.Y[examined, output]
    weights = data.weights[examined]
    centres = ensemble.predict(X)
    typical = float(np.median(np.abs(y - centres + offset))) / MEDIAN_DEVIATION
    member_outputs = early.member_outputs(X)
    unseen = data.unseen(examined, [member.bag for member in members])
    known = unseen.any(axis=1)
    variances = early.variances(X)
    guesses, model_variances = (
        np.nanmedian(np.where(unseen, values, np.nan)[known], axis=1)
        for values in (member_outputs, variances)
    )
    misses = y[known] - guesses
    counts = _as_misses(X, weights)[known]
    least = _LEAST_NOISE_SHARE * typical
    noise = Noise.fit(X[known], centres[known], misses, model_variances, counts, least)
    shares = (unseen[known] * counts[:, None]).T[unseen.any(axis=0)]
    own = np.abs(y[:, None] - member_outputs - offset)[known].T[unseen.any(axis=0)]
    seen = (shares @ np.abs(y - centres)[known]).clip(LEAST_NOISE)
    with np.errstate(all="ignore"):
        optimism = float(np.median(np.sum(shares * own, axis=1, where=shares > 0) / seen))
    return replace(noise, location=-offset), max(optimism, 1.0)


def _as_misses(X: Floats, weights: Floats) -> Floats:
    """A heavy row in pieces is still one miss."""
    usual = np.median(weights)
    is_piece = np.append(False, (weights[1:] > usual) & (X[1:] == X[:-1]).all(axis=1))
    counts = np.minimum(weights, usual)
    return np.asarray(np.where(is_piece, 0, counts) + 1e-9)
