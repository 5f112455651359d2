"""The free run of a fitted model."""

from collections.abc import Sequence

import numpy as np

from evoplug.narx import with_past_outputs
from evoplug.numerics.arrays import Floats, Ints
from evoplug.numerics.scaling import Scaling
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.kernels.evaluation import in_blocks
from evoplug_neural_tree.kernels.free_run import free_run
from evoplug_neural_tree.model.committee import Committee, Ensemble, starts_of

_STEPS_AT_ONCE = 2**13  # So that they stay in cache, and Ctrl-C is seen.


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

        `shocks` are added at each step. With `member`, only a few trees from that one on vote.
        """
        ensembles = [committee.ensemble for committee in self.committees_]
        if member is not None:
            ensembles = [ensemble.subset(member) for ensemble in ensembles]
        scaled = None if shocks is None else shocks * self.y_scaling_.gain
        inputs = self.x_scaling_.apply(X, "F" if len(X) == 1 else "C")
        return self.y_scaling_.invert(simulate(ensembles, inputs, loops, scaled))

    @property
    def n_members_(self) -> int:
        return len(self.committees_[0].ensemble.fitted_trees)

    @property
    def optimism_(self) -> Floats:
        return np.array([committee.optimism for committee in self.committees_])


def simulate(
    ensembles: Sequence[Ensemble], X: Floats, loops: Ints, shocks: Floats | None
) -> Floats:
    """Paths x rows x outputs, with a panel for each output."""
    forest, roots = _joined(ensembles)
    slopes = np.array([ensemble.slopes for ensemble in ensembles])
    n_paths, n_rows, width = X.shape
    found = np.empty((n_paths, n_rows, len(ensembles)))
    stride = max(_STEPS_AT_ONCE, int(loops[:, 1].max(initial=0)))
    for first in range(0, n_rows, stride):
        rows = slice(first, first + stride)
        piece = with_past_outputs(X[:, rows], loops, found[:, :first]) if first else X[:, rows]
        ages = np.arange(n_paths * piece.shape[1], dtype=np.int32) % piece.shape[1]
        outputs = np.empty((len(ensembles), len(ages)))
        added = outputs[:0] if shocks is None else shocks[:, rows].reshape(len(ages), -1).T.copy()
        free_run(
            *forest.arrays(), roots, in_blocks(piece.reshape(-1, width)), ages, loops,
            ensembles[0].warps.table, ensembles[0].box, slopes, added, outputs,
        )  # fmt: skip
        found[:, rows] = outputs.T.reshape(n_paths, -1, len(ensembles))
    return found


def _joined(ensembles: Sequence[Ensemble]) -> tuple[NeuralTree, Ints]:
    """One tree that holds them all, and the nodes of the roots as outputs x members."""
    forests, roots = zip(*(ensemble.forest for ensemble in ensembles), strict=True)
    if len(ensembles) == 1:
        return forests[0], roots[0][None]
    return NeuralTree.joining(forests), starts_of(forests)[:, None] + np.array(roots)
