"""Compiled edits to a tree's arrays, on which the operators are built."""

from evoplug.jit import kernel
from evoplug.numerics.arrays import Floats, Ints


@kernel
def subtree_end(depths: Ints, node: int) -> int:
    """The position just past the subtree at `node`."""
    end = node + 1
    while end < len(depths) and depths[end] > depths[node]:
        end += 1
    return end


@kernel
def splice_into(
    host_labels: Ints, host_depths: Ints, host_weights: Floats, start: int, stop: int,
    donor_labels: Ints, donor_depths: Ints, donor_weights: Floats, node: int, depth: int,
    labels: Ints, depths: Ints, weights: Floats,
) -> None:  # fmt: skip
    growth = len(labels) - len(host_labels)
    for place in range(len(labels)):
        if start <= place < stop + growth:
            source = node + place - start
            labels[place], weights[place] = donor_labels[source], donor_weights[source]
            depths[place] = donor_depths[source] - donor_depths[node] + depth
        else:
            source = place if place < start else place - growth
            labels[place], weights[place] = host_labels[source], host_weights[source]
            depths[place] = host_depths[source]
