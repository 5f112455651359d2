"""A correction that is constant between thresholds on the inputs: a sum of decision trees."""

from dataclasses import dataclass

import numpy as np

from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.kernels.aggregation import add_leaves

LEAF = -1


@dataclass(frozen=True, eq=False)
class Steps:
    """Each row of `splits` is a node: an input's column, and two later nodes.

    A row goes to the first of them if that input is at most the node's entry in `numbers`. A node
    whose column is `LEAF` adds its number instead. The trees start at `roots`. On held-out rows,
    the steps multiplied the committee's error by `error_ratio`.
    """

    splits: Ints
    numbers: Floats
    roots: Ints
    error_ratio: float = 1.0

    @property
    def columns(self) -> Ints:
        """The inputs that it reads."""
        return np.unique(self.splits[self.splits[:, 0] != LEAF, 0])

    def predict(self, X: Floats) -> Floats:
        totals = np.zeros(len(X))
        add_leaves(self.splits, self.numbers, self.roots, np.array(X, order="C"), totals)
        return totals

    def is_sound(self, n_inputs: int) -> bool:
        """Whether the nodes form trees over these inputs. The kernel does not check that."""
        inner = np.flatnonzero(self.splits[:, 0] != LEAF)
        children = self.splits[inner, 1:]
        reached = np.sort(np.append(children, self.roots))
        return bool(
            np.array_equal(reached, np.arange(len(self.numbers)))
            and (children > inner[:, None]).all()
            and set(self.columns.tolist()) <= set(range(n_inputs))
            and np.isfinite(self.numbers).all()
            and 0 < self.error_ratio <= 1
        )
