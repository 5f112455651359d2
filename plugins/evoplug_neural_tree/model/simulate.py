"""The free run of a fitted model.

Each member is fed its own outputs, as it was in its fit, and the trajectories are then combined.
Members that shared a fed-back value would make a new dynamic system, which nobody fitted.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from evoplug.numerics.arrays import Floats, Ints
from evoplug.numerics.scaling import Scaling
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.kernels.aggregation import trimmed_means
from evoplug_neural_tree.kernels.evaluation import LANES
from evoplug_neural_tree.kernels.free_run import LAG, Members, run_abreast, run_in_turn
from evoplug_neural_tree.kernels.warping import SOURCE
from evoplug_neural_tree.model.committee import Committee, Ensemble, starts_of

_STEPS_AT_ONCE = 2000  # So that they stay in cache, and Ctrl-C is seen.
_FEWEST_ABREAST = LANES // 4
# Standard deviations. Members that grow together are reported as a divergence well before that.
_BLOWN_UP = 1e5
FEWEST_LEFT = 0.25  # The share of the members that can stand for the committee.
_WIRINGS_KEPT = 64  # A committee and each of its members, for a few models.


class FreeRunMixin:
    """What `evoplug.Narx` asks of an estimator that fits and runs its own free run."""

    method: str
    committees_: list[Committee]
    x_scaling_: Scaling
    y_scaling_: Scaling

    @property
    def fits_feedback(self) -> bool:
        """Tells `evoplug.Narx` that this estimator can fit and run its own free run."""
        return self.method == "auto"

    def simulate(
        self, X: Floats, loops: Ints, shocks: Floats | None = None, member: int | None = None
    ) -> Floats:
        """The compiled free run that `evoplug.Narx` calls. Each array is paths x rows x columns.

        `shocks` are added at each step. With `member`, that one runs alone.
        """
        ensembles = tuple(committee.ensemble for committee in self.committees_)
        members = _wired(ensembles, tuple(map(tuple, loops.tolist())), X.shape[2], member)
        scaled = None if shocks is None else shocks * self.y_scaling_.gain
        runs = simulate(members, X, self.x_scaling_, scaled, run_off_bounds(ensembles, loops))
        with np.errstate(over="ignore", invalid="ignore"):  # Narx reports a divergence.
            return self.y_scaling_.invert(runs)

    @property
    def n_members_(self) -> int:
        return len(self.committees_[0].ensemble.fitted_trees)

    @property
    def optimism_(self) -> Floats:
        return np.array([committee.optimism for committee in self.committees_])


def simulate(
    members: Members, X: Floats, scaling: Scaling, shocks: Floats | None, bounds: Floats
) -> Floats:
    """Paths x rows x outputs: at each row, the trimmed mean of the members' own runs."""
    n_paths, n_rows, _ = X.shape
    n_outputs = len(members.roots) // members.n_members
    run = run_abreast if n_paths >= _FEWEST_ABREAST else run_in_turn
    longest = int(members.loops[:, LAG].max(initial=0))
    stride = max(_STEPS_AT_ONCE, longest)
    combined = np.empty((n_outputs, n_rows, n_paths))
    earlier = np.empty((len(members.roots), 0, n_paths))
    for first in range(0, n_rows, stride):
        rows = slice(first, first + stride)
        piece = scaling.apply(X[:, rows])
        added = np.empty((0, 0, 0)) if shocks is None else np.ascontiguousarray(shocks[:, rows])
        known = earlier.shape[1]
        outputs = np.empty((len(members.roots), known + piece.shape[1], n_paths))
        outputs[:, :known] = earlier
        run(members, piece, added, known, outputs)
        earlier = outputs[:, outputs.shape[1] - min(longest, outputs.shape[1]) :]
        for output, own in enumerate(outputs.reshape(n_outputs, members.n_members, -1)):
            combined[output, rows] = _combined(own, *bounds[output]).reshape(-1, n_paths)[known:]
    return combined.T


def run_off_bounds(ensembles: Sequence[Ensemble], loops: Ints) -> Floats:
    """For each output, the two values beyond which a member has run off.

    An input may drive a plant anywhere. Without one, or where a warp makes the edge of the data
    steep, a member is lost once it is a whole training range outside that range.
    """
    bounds = np.tile([-_BLOWN_UP, _BLOWN_UP], (len(ensembles), 1))
    box = ensembles[0].box
    warped = ensembles[0].warps.sources
    for column, _, output in loops.tolist():
        if len(loops) == box.shape[1] or column in warped:
            low, high = box[:, column]
            bounds[output] = 2 * low - high, 2 * high - low
    return bounds


def _combined(runs: Floats, low: float, high: float) -> Floats:
    """The trimmed mean of each column, over the members between `low` and `high`, if enough are.

    On a chaotic series any member may run off in the end, which says nothing about the others.
    """
    means = np.empty(runs.shape[1])
    trimmed_means(runs, means)
    if low < runs.min() and runs.max() < high:
        return means
    is_left = (low < runs) & (runs < high)
    counts = is_left.sum(axis=0)
    columns = np.flatnonzero((counts < len(runs)) & (counts >= FEWEST_LEFT * len(runs)))
    ranked = np.sort(np.where(is_left, runs, np.inf)[:, columns], axis=0)
    ranks = np.arange(len(runs))[:, None]
    left = counts[columns]
    is_middle = (ranks >= left // 4) & (ranks < left - left // 4)
    means[columns] = ranked.mean(axis=0, where=is_middle)
    return means


@lru_cache(_WIRINGS_KEPT)
def _wired(
    ensembles: Sequence[Ensemble], loops: Sequence[Sequence[int]], width: int, member: int | None
) -> Members:
    """All the members, or just one, with columns of their own for what they feed back."""
    chosen = range(len(ensembles[0].fitted_trees)) if member is None else [member]
    warps = ensembles[0].warps
    n_columns = width + len(chosen) * len(loops)
    own_loops: list[tuple[int, int, int]] = []
    warp_columns: dict[tuple[int, int], int] = {}  # By warp, and the column that it reads.
    trees: list[list[NeuralTree]] = [[] for _ in ensembles]
    for place, number in enumerate(chosen):
        columns = np.arange(width + len(warps.table))
        for column, lag, output in loops:
            columns[column] = width + len(own_loops)
            own_loops.append((column, lag, output * len(chosen) + place))
        for ensemble, own_trees in zip(ensembles, trees, strict=True):
            tree = ensemble.fitted_trees[number].tree
            for warp in np.unique(tree.labels[tree.labels >= width] - width).tolist():
                key = warp, int(columns[warps.sources[warp]])
                columns[width + warp] = warp_columns.setdefault(key, n_columns + len(warp_columns))
            labels = np.where(tree.labels >= 0, columns[tree.labels.clip(0)], tree.labels)
            own_trees.append(NeuralTree(labels, tree.depths, tree.weights))
    in_order = [tree for own_trees in trees for tree in own_trees]
    table = warps.table[[warp for warp, _ in warp_columns]]
    table[:, SOURCE] = [source for _, source in warp_columns]
    return Members(
        *NeuralTree.joining(in_order).arrays(), starts_of(in_order),
        np.array(own_loops, np.int32).reshape(-1, 3), table, len(chosen),
    )  # fmt: skip
