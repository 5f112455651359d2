"""Turns the members that a search ends with into a committee for each output."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

import evoplug as ep
from evoplug_neural_tree.anatomy import END
from evoplug_neural_tree.committee import Committee, FrontPoint, Panel, Voter, front_of
from evoplug_neural_tree.learner.bags import Data, Positions
from evoplug_neural_tree.learner.fitting import Fit, fit
from evoplug_neural_tree.learner.member import Belief, Member, output_nodes
from evoplug_neural_tree.learner.problem import EvidenceProblem
from evoplug_neural_tree.learner.search import Found, Plan
from evoplug_neural_tree.learner.sifting import log_prior, pruned
from evoplug_neural_tree.least_squares import Rows
from evoplug_neural_tree.noise import Noise
from evoplug_neural_tree.summary import ROWS_EXAMINED, summarised
from evoplug_neural_tree.tree import Floats, NeuralTree

_ROWS_REFITTED, _STEPS = 200_000, 6
_ROW_STEPS_A_CALL = 400_000  # A kernel does not see Ctrl-C.
_PRUNED_MEMBERS = 2
_PRICE_OF_A_NODE = 0.5  # Of the tree that is shown: the committee can afford more than a reader.


def finish(found: Found, plan: Plan) -> tuple[list[Committee], int]:
    """The committees, and the evaluations that they took."""
    problem, data, members = found.problem, found.problem.data, found.members
    hurried = found.result.stopped_by in ("interrupt", "seconds")
    chosen = data.sample(plan.seed, _ROWS_REFITTED / (20 if hurried else 1))
    shared = problem, chosen, data.rows(chosen)
    with ep.Workers(shared, plan.running["n_jobs"], threads=True) as workers:
        pairs = workers.map(_refitted, members)
    examined = data.sample(plan.seed, ROWS_EXAMINED)
    rows = data.rows(examined)
    share = float(np.median([member.belief.share for member in members]))  # So evidences compare.
    starts = [fit(f.tree, rows, f.belief._replace(share=share), 0) for _, f in pairs]
    ranked = sorted(starts, key=lambda each: -_worth(each, problem))[: _PRUNED_MEMBERS - hurried]
    path = [step for start in ranked for step in _pruning(start.tree, start.belief, rows)]
    path += _pruning(problem.line.tree, ranked[0].belief, rows)
    best = max(path, key=lambda each: _worth(each, problem))
    committees, fitted = [], data.X if data.weights.all() else data.X[data.weights > 0]
    box = np.array([fitted.min(axis=0), fitted.max(axis=0)])
    for output in range(problem.n_outputs):
        X, y, weights = data.X[examined], data.Y[examined, output], data.weights[examined]
        panel = _with_own_slopes([_voter(after, output) for _, after in pairs], box, data, X)
        before = [_voter(before, output) for before, _ in pairs]
        noise = _held_out_noise(data, examined, output, members, before, panel)
        front = _front(path, rows, output)
        size = len(_voter(best, output).tree)
        shown = sum(len(point.voter.tree) <= size for point in front) - 1
        bags = [member.bag for member in members]
        committees.append(summarised(panel, noise, front, shown, bags, X, y, weights))
    fits = [*starts, *path, *(each for pair in pairs for each in pair)]
    return committees, sum(each.evaluations for each in fits)


def _with_own_slopes(voters: list[Voter], box: Floats, data: Data, X: Floats) -> Panel:
    """The line beyond the range is that of the panel's own predictions, whose dynamics it keeps."""
    panel, inside = Panel(voters, box, np.zeros(X.shape[1]), data.warps), X.clip(*box)
    guesses = panel.predict(inside)
    slopes = np.linalg.lstsq(inside - inside.mean(axis=0), guesses - guesses.mean(), rcond=1e-7)[0]
    return replace(panel, slopes=slopes)


def _refitted(shared: tuple[EvidenceProblem, Positions, Rows], member: Member) -> tuple[Fit, Fit]:
    """The member as it is, and after also learning from the rows that it was not shown."""
    problem, chosen, rows = shared
    rows = rows._replace(ages=problem.data.ages(chosen, member.bag))
    before = after = fit(member.tree, problem.bag_rows(member.bag), member.belief, 0)
    stride, spent = max(1, _ROW_STEPS_A_CALL // len(rows.ages)), 0
    for taken in range(0, _STEPS, stride):
        trial = fit(after.tree, rows, after.belief, min(stride, _STEPS - taken))
        spent += trial.evaluations
        if trial.evidence == -math.inf or not problem.is_stable(trial.tree):
            break
        is_settled, after = after is not before and after.cost - trial.cost < 1, trial
        if is_settled:
            break
    after.evaluations = spent
    return before, after


def _worth(found: Fit, problem: EvidenceProblem) -> float:
    prior = log_prior(found.tree, found.anatomy, problem.n_inputs)
    return found.evidence + prior - _PRICE_OF_A_NODE * len(found.tree)


def _pruning(tree: NeuralTree, belief: Belief, rows: Rows) -> Iterator[Fit]:
    """Ever smaller trees, each refitted, until no branch can go."""
    found = fit(tree, rows, belief, 5)
    while found.evidence > -math.inf:
        yield found
        # Every loss is made to look like a gain, but a large branch's less so, to keep steps small.
        is_large = found.anatomy[END, found.free] - found.free > max(len(found.tree) // 5, 6)
        smaller = pruned(found, most=1 + len(found.free) // 12, bonus=1e9 - 1e8 * is_large)
        if len(smaller) == len(found.tree):
            return
        found = fit(smaller, rows, found.belief, 5)


def _voter(found: Fit, output: int) -> Voter:
    """One output's tree, with the covariance of its own weights."""
    if len(found.belief.noise) == 1:
        return Voter(found.tree, found.free, found.root)
    node = int(output_nodes(found.tree, len(found.belief.noise))[output, 0])
    tree = found.tree.subtree(node)
    own = (found.free > node) & (found.free < node + len(tree))
    # The RQ decomposition, by way of QR with rows and columns reversed.
    root = np.asarray(np.linalg.qr(found.root[own][::-1].T, mode="r")).T[::-1, ::-1]
    return Voter(tree, found.free[own] - node, np.ascontiguousarray(root))


def _front(path: Sequence[Fit], rows: Rows, output: int) -> list[FrontPoint]:
    weights = rows.weights[: len(rows.ages)]
    squares = (np.average(f.residuals[output, : len(weights)] ** 2, weights=weights) for f in path)
    pairs = zip(path, squares, strict=True)
    return front_of([FrontPoint(_voter(f, output), math.sqrt(square)) for f, square in pairs])


def _held_out_noise(
    data: Data, examined: Positions, output: int, members: list[Member], before: list[Voter],
    panel: Panel,
) -> Noise:  # fmt: skip
    """Fit the noise to how members, `before` their refit, missed rows that they never saw."""
    X, y, weights = data.X[examined], data.Y[examined, output], data.weights[examined]
    centres = panel.predict(X)
    typical = float(np.median(np.abs(y - centres))) / 0.6745
    early = replace(panel, voters=before)
    votes = early.votes(X)
    unseen = np.column_stack([~np.isin(examined, data.in_bag(each.bag)) for each in members])
    unseen[:, 0] |= not unseen.any()
    known = unseen.any(axis=1)
    variances = early.variances(X)
    guesses, doubts = (
        np.nanmedian(np.where(unseen, each, np.nan)[known], axis=1) for each in (votes, variances)
    )
    misses, counts = y[known] - guesses, _as_misses(X, weights)[known]
    return Noise.fit(X[known], centres[known], misses, doubts, counts, 0.7 * typical)


def _as_misses(X: Floats, weights: Floats) -> Floats:
    """Wild rows were not fitted, but will come again. A heavy row in pieces is still one miss."""
    usual = np.median(weights)
    is_piece = np.append(False, (weights[1:] > usual) & (X[1:] == X[:-1]).all(axis=1))
    counts = np.where(weights > 0, np.minimum(weights, usual), usual)
    return np.asarray(np.where(is_piece, 0, counts) + 1e-9)
