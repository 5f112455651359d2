"""Takes members of a free-run fit back to the lines that they grew from, where those do better.

The evidence counts a free run's correlated errors only roughly, so a tree can fit the slow drift
of a plant as if it were structure. The long block of rows that each member never saw shows that.
"""

from collections.abc import Sequence

import numpy as np

from evoplug.numerics.arrays import Floats, Indices
from evoplug_neural_tree.auto.fitting import residuals_of
from evoplug_neural_tree.auto.member import Member
from evoplug_neural_tree.auto.problem import EvidenceProblem
from evoplug_neural_tree.kernels.least_squares import Rows

_MEMBERS_TO_BE_SURE = 4
_CLEAR_GAIN = 0.6  # Times a line's error. If the first few all gain so much, the rest are spared.
_LOSSES_BY_CHANCE = 0.25  # The share of members that a committee's trimmed mean can outvote.


def validated(problem: EvidenceProblem, members: Sequence[Member], chosen: Indices) -> list[Member]:
    """Each member or its line, by the errors on those of the rows at `chosen` that it held out."""
    data = problem.data
    rows = data.rows(chosen)
    unseen = data.unseen(chosen, [member.bag for member in members])
    better = []
    ratios = []
    for member, is_unseen in zip(members, unseen.T, strict=True):
        line = problem.member_from(problem.line.tree, member.bag)
        ratio = _error_ratio(member, line, rows, data.weights[chosen] * is_unseen)
        ratios.append(ratio)
        better.append(line if ratio > 1 else member)
        if len(ratios) == _MEMBERS_TO_BE_SURE and max(ratios) < _CLEAR_GAIN:
            break
    losses = sum(ratio > 1 for ratio in ratios)
    return better if losses > _LOSSES_BY_CHANCE * len(members) else list(members)


def _error_ratio(member: Member, line: Member, rows: Rows, weights: Floats) -> float:
    """Of the absolute errors, which a sensor's spike does not decide; 1 if no row is held out."""
    with np.errstate(all="ignore"):
        own, of_line = (
            np.nan_to_num(np.abs(residuals_of(rival.tree, rows)) @ weights, nan=np.inf).mean()
            for rival in (member, line)
        )
        return float(np.nan_to_num(own / of_line, nan=1.0))
