"""The free run of fitted panels, in scaled units."""

from collections.abc import Sequence

import numpy as np

from evoplug.narx import carried_on
from evoplug_neural_tree.committee import Panel, starts_of
from evoplug_neural_tree.evaluation import in_blocks
from evoplug_neural_tree.simulation import free_run
from evoplug_neural_tree.tree import Floats, Ints, NeuralTree

_STEPS_AT_ONCE = 2**13  # So that they stay in cache, and Ctrl-C is seen.


def simulate(panels: Sequence[Panel], X: Floats, loops: Ints, shocks: Floats | None) -> Floats:
    """Paths x rows x outputs, with a panel for each output."""
    forest, roots = _joined(panels)
    slopes, (n_paths, n_rows, width) = np.array([panel.slopes for panel in panels]), X.shape
    found = np.empty((n_paths, n_rows, len(panels)))
    stride = max(_STEPS_AT_ONCE, int(loops[:, 1].max(initial=0)))
    for first in range(0, n_rows, stride):
        rows = slice(first, first + stride)
        piece = carried_on(X[:, rows], loops, found[:, :first]) if first else X[:, rows]
        ages = np.arange(n_paths * piece.shape[1], dtype=np.int32) % piece.shape[1]
        outputs = np.empty((len(panels), len(ages)))
        added = outputs[:0] if shocks is None else shocks[:, rows].reshape(len(ages), -1).T.copy()
        free_run(
            *forest.arrays(), roots, in_blocks(piece.reshape(-1, width)), ages, loops,
            panels[0].warps.table, panels[0].box, slopes, added, outputs,
        )  # fmt: skip
        found[:, rows] = outputs.T.reshape(n_paths, -1, len(panels))
    return found


def _joined(panels: Sequence[Panel]) -> tuple[NeuralTree, Ints]:
    """One tree that holds them all, and the nodes of the roots as outputs x members."""
    forests, roots = zip(*(panel.forest for panel in panels), strict=True)
    if len(panels) == 1:
        return forests[0], roots[0][None]
    return NeuralTree.joining(forests), starts_of(forests)[:, None] + np.array(roots)
