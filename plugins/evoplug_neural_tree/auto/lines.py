"""Replaces members of a free-run fit by linear models, where those do better.

The evidence counts a free run's correlated errors only roughly, so a tree can fit the slow drift
of a plant as if it were structure. The long block of rows that each member never saw shows that.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evoplug.numerics.arrays import Floats, Indices
from evoplug_neural_tree.auto.fitting import NEGLIGIBLE, residuals_of
from evoplug_neural_tree.auto.member import Member, joined
from evoplug_neural_tree.auto.problem import EvidenceProblem
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.genome.units import LINEAR
from evoplug_neural_tree.kernels.least_squares import Rows

_MEMBERS_TO_BE_SURE = 4
_CLEAR_GAIN = 0.6  # Times a line's error. If the first few all gain so much, the rest are spared.
_LOSSES_BY_CHANCE = 0.25  # The share of members that a committee's trimmed mean can outvote.


def given_line(problem: EvidenceProblem) -> NeuralTree | None:
    """The linear model that came with the feedback, if any did."""
    feedback = problem.data.feedback
    if feedback is None or feedback.line is None or not len(feedback.loops):
        return None
    trees = []
    for *slopes, level in feedback.line.T.tolist():
        branches = [(slope or NEGLIGIBLE, column) for column, slope in enumerate(slopes)]
        trees.append(NeuralTree.build(LINEAR, level, *branches))
    return joined(trees)


def validated(problem: EvidenceProblem, members: Sequence[Member], chosen: Indices) -> list[Member]:
    """Each member or a line, by the errors on those of the rows at `chosen` that it held out.

    The line is the given one, or else the one that the member grew from.
    """
    data = problem.data
    rows = data.rows(chosen)
    unseen = data.unseen(chosen, [member.bag for member in members])
    given = given_line(problem)
    better = []
    ratios = []
    for member, is_unseen in zip(members, unseen.T, strict=True):
        if given is None:
            line = problem.member_from(problem.line.tree, member.bag)
        else:
            line = replace(member, tree=given)
        ratio = error_ratio(member.tree, line.tree, rows, data.weights[chosen] * is_unseen)
        ratios.append(ratio)
        better.append(line if ratio > 1 else member)
        if len(ratios) == _MEMBERS_TO_BE_SURE and max(ratios) < _CLEAR_GAIN:
            break
    losses = sum(ratio > 1 for ratio in ratios)
    return better if losses > _LOSSES_BY_CHANCE * len(members) else list(members)


def error_ratio(tree: NeuralTree, line: NeuralTree, rows: Rows, weights: Floats) -> float:
    """Of the absolute errors, which a sensor's spike does not decide; 1 if no row is held out."""
    with np.errstate(all="ignore"):
        own, of_line = (
            np.nan_to_num(np.abs(residuals_of(rival, rows)) @ weights, nan=np.inf).mean()
            for rival in (tree, line)
        )
        return float(np.nan_to_num(own / of_line, nan=1.0))
