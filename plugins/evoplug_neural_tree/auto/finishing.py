"""Turns the members that a search ends with into a committee for each output."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

import evoplug as ep
from evoplug.numerics.arrays import Floats, Indices
from evoplug_neural_tree.auto.branch_selection import log_prior, pruned
from evoplug_neural_tree.auto.fitting import Fit, fit
from evoplug_neural_tree.auto.member import Hyperparameters, Member, output_nodes
from evoplug_neural_tree.auto.own_score import climbed
from evoplug_neural_tree.auto.problem import EvidenceProblem
from evoplug_neural_tree.auto.search import SearchOptions, SearchResult
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.kernels.least_squares import Rows
from evoplug_neural_tree.kernels.node_info import END
from evoplug_neural_tree.model.committee import (
    Committee,
    Ensemble,
    FittedTree,
    FrontPoint,
    front_of,
)
from evoplug_neural_tree.model.noise import Noise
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


def finish(found: SearchResult, options: SearchOptions) -> tuple[list[Committee], int]:
    """The committees, and the evaluations that they took."""
    problem = found.problem
    data = found.problem.data
    members = found.members
    hurried = found.result.stopped_by in ("interrupt", "seconds")
    chosen = data.sample(options.seed, _ROWS_REFITTED / (20 if hurried else 1))
    shared = problem, chosen, data.rows(chosen)
    with ep.Workers(shared, options.running["n_jobs"], threads=True) as workers:
        pairs = workers.map(_refitted, members)
    examined = data.sample(options.seed, ROWS_EXAMINED)
    rows = data.rows(examined)
    # One fraction for all, so that their evidences compare.
    share = float(np.median([member.hyperparameters.row_fraction for member in members]))
    starts = [
        fit(f.tree, rows, f.hyperparameters._replace(row_fraction=share), 0) for _, f in pairs
    ]
    ranked = sorted(starts, key=lambda each: -_worth(each, problem))[: _PRUNED_MEMBERS - hurried]
    path = [step for start in ranked for step in _pruning(start.tree, start.hyperparameters, rows)]
    path += _pruning(problem.line.tree, ranked[0].hyperparameters, rows)
    best = max(path, key=lambda each: _worth(each, problem))
    if problem.has_own_score:
        path = [_on_own_score(step, rows, members[0].bag, problem) for step in path]
    committees = []
    fitted = data.X if data.weights.all() else data.X[data.weights > 0]
    box = np.array([fitted.min(axis=0), fitted.max(axis=0)])
    for output in range(problem.n_outputs):
        X = data.X[examined]
        y = data.Y[examined, output]
        weights = data.weights[examined]
        ensemble = _with_own_slopes(
            [_fitted_tree(after, output) for _, after in pairs], box, data, X
        )
        before = [_fitted_tree(before, output) for before, _ in pairs]
        noise = _held_out_noise(data, examined, output, members, before, ensemble)
        front = _front(path, rows, output)
        size = len(_fitted_tree(best, output).tree)
        shown = sum(len(point.fitted_tree.tree) <= size for point in front) - 1
        bags = [member.bag for member in members]
        committees.append(summarised(ensemble, noise, front, shown, bags, X, y, weights))
    fits = [*starts, *path, *(each for pair in pairs for each in pair)]
    return committees, sum(each.evaluations for each in fits)


def _with_own_slopes(
    fitted_trees: list[FittedTree], box: Floats, data: TrainingData, X: Floats
) -> Ensemble:
    """The line beyond the range is that of the panel's own predictions, whose dynamics it keeps."""
    ensemble = Ensemble(fitted_trees, box, np.zeros(X.shape[1]), data.warps)
    inside = X.clip(*box)
    guesses = ensemble.predict(inside)
    slopes = np.linalg.lstsq(inside - inside.mean(axis=0), guesses - guesses.mean(), rcond=1e-7)[0]
    return replace(ensemble, slopes=slopes)


def _refitted(shared: tuple[EvidenceProblem, Indices, Rows], member: Member) -> tuple[Fit, Fit]:
    """The member as it is, and after also learning from the rows that it was not shown."""
    problem, chosen, rows = shared
    rows = rows._replace(ages=problem.data.ages(chosen, member.bag))
    before = after = fit(member.tree, problem.bag_rows(member.bag), member.hyperparameters, 0)
    stride = max(1, _ROW_STEPS_A_CALL // len(rows.ages))
    spent = 0
    for taken in range(0, _STEPS, stride):
        trial = fit(after.tree, rows, after.hyperparameters, min(stride, _STEPS - taken))
        spent += trial.evaluations
        if trial.evidence == -math.inf or not problem.is_stable(trial.tree):
            break
        is_settled = after is not before and after.cost - trial.cost < 1
        after = trial
        if is_settled:
            break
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


def _worth(found: Fit, problem: EvidenceProblem) -> float:
    prior = log_prior(found.tree, found.node_info, problem.n_inputs)
    return found.evidence + prior - _PRICE_OF_A_NODE * len(found.tree)


def _pruning(tree: NeuralTree, hyperparameters: Hyperparameters, rows: Rows) -> Iterator[Fit]:
    """Ever smaller trees, each refitted, until no branch can go."""
    found = fit(tree, rows, hyperparameters, _STEPS_AFTER_A_CUT)
    while found.evidence > -math.inf:
        yield found
        is_large = found.node_info[END, found.free] - found.free > max(len(found.tree) // 5, 6)
        bonus = np.where(is_large, _CERTAIN_GAIN / 2, _CERTAIN_GAIN)  # Small branches go first.
        smaller = pruned(found, 1 + len(found.free) // _WEIGHTS_FOR_EACH_CUT, bonus)
        if len(smaller) == len(found.tree):
            return
        found = fit(smaller, rows, found.hyperparameters, _STEPS_AFTER_A_CUT)


def _fitted_tree(found: Fit, output: int) -> FittedTree:
    """One output's tree, with the covariance of its own weights."""
    if len(found.hyperparameters.noise) == 1:
        return FittedTree(found.tree, found.free, found.root)
    node = int(output_nodes(found.tree, len(found.hyperparameters.noise))[output, 0])
    tree = found.tree.subtree(node)
    own = (found.free > node) & (found.free < node + len(tree))
    # The RQ decomposition, by way of QR with rows and columns reversed.
    root = np.asarray(np.linalg.qr(found.root[own][::-1].T, mode="r")).T[::-1, ::-1]
    return FittedTree(tree, found.free[own] - node, np.ascontiguousarray(root))


def _front(path: Sequence[Fit], rows: Rows, output: int) -> list[FrontPoint]:
    weights = rows.weights[: len(rows.ages)]
    squares = (np.average(f.residuals[output, : len(weights)] ** 2, weights=weights) for f in path)
    pairs = zip(path, squares, strict=True)
    return front_of([FrontPoint(_fitted_tree(f, output), math.sqrt(square)) for f, square in pairs])


def _held_out_noise(
    data: TrainingData, examined: Indices, output: int, members: list[Member],
    before: list[FittedTree], ensemble: Ensemble,
) -> Noise:  # fmt: skip
    """Fit the noise to how members, `before` their refit, missed rows that they never saw."""
    X = data.X[examined]
    y = data.Y[examined, output]
    weights = data.weights[examined]
    centres = ensemble.predict(X)
    typical = float(np.median(np.abs(y - centres))) / 0.6745
    early = replace(ensemble, fitted_trees=before)
    member_outputs = early.member_outputs(X)
    unseen = np.column_stack([~np.isin(examined, data.in_bag(each.bag)) for each in members])
    unseen[:, 0] |= not unseen.any()
    known = unseen.any(axis=1)
    variances = early.variances(X)
    guesses, model_variances = (
        np.nanmedian(np.where(unseen, each, np.nan)[known], axis=1)
        for each in (member_outputs, variances)
    )
    misses = y[known] - guesses
    counts = _as_misses(X, weights)[known]
    return Noise.fit(X[known], centres[known], misses, model_variances, counts, 0.7 * typical)


def _as_misses(X: Floats, weights: Floats) -> Floats:
    """Wild rows were not fitted, but will come again. A heavy row in pieces is still one miss."""
    usual = np.median(weights)
    is_piece = np.append(False, (weights[1:] > usual) & (X[1:] == X[:-1]).all(axis=1))
    counts = np.where(weights > 0, np.minimum(weights, usual), usual)
    return np.asarray(np.where(is_piece, 0, counts) + 1e-9)
