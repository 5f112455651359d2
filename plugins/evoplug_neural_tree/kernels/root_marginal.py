"""The compiled regression on a linear root's children, kept up to date as one of them changes."""

from typing import NamedTuple

import numpy as np

from evoplug.jit import dot, kernel
from evoplug.numerics.arrays import Floats, Ints
from evoplug.numerics.linear_algebra import factorise
from evoplug_neural_tree.kernels.branching import Nodes
from evoplug_neural_tree.kernels.evaluation import unit_outputs
from evoplug_neural_tree.kernels.least_squares import Rows

_TARGET = 0
_BIAS = 1


class Terms(NamedTuple):
    """`table` has a slot for the target, the bias and each child; `gram` has their products.

    The first ``used[0]`` of `slots` are those of the bias and the children, and the next is free.
    """

    table: Floats
    gram: Floats
    slots: Ints
    used: Ints


@kernel
def terms_of(tree: Nodes, rows: Rows, scales: Floats, most: int, scratch: Nodes) -> Terms:
    """For a root that may have `most` children. Every row is multiplied by its scale."""
    size = most + 3
    slots = np.empty(most + 2, np.int32)
    for place in range(len(slots)):
        slots[place] = _BIAS + place
    table = np.empty((size, len(rows.weights)))
    gram = np.empty((size, size))
    terms = Terms(table, gram, slots, np.ones(1, np.int32))
    for row in range(len(rows.weights)):
        table[_TARGET, row], table[_BIAS, row] = (
            rows.targets[0, row] * scales[0, row],
            scales[0, row],
        )
    _multiply(terms, _BIAS)
    for node in range(2, len(tree.labels)):
        if tree.depths[node] == 1:
            _fill_free_slot(terms, tree, node, rows, scales, scratch)
            terms.used[0] += 1
    return terms


@kernel
def slots_after(
    terms: Terms, old: Nodes, new: Nodes, rows: Rows, scales: Floats, scratch: Nodes
) -> Ints:
    """The slots of `new`'s terms, where one child of `old` was added, dropped or changed."""
    count = 0
    for node in range(len(new.labels)):
        count += new.depths[node] == 1
    growth = count - terms.used[0]
    place, top = _first_difference(old, new)
    slots = np.empty(count, np.int32)
    for term in range(count):
        slots[term] = terms.slots[term if term < place else term - growth]
    if growth >= 0 and place < count:
        slots[place] = _fill_free_slot(terms, new, top, rows, scales, scratch)
    return slots


@kernel
def _first_difference(old: Nodes, new: Nodes) -> tuple[int, int]:
    """The first term that is not the same in both, but for its weight; and where it begins."""
    place = 0
    top = 1
    for node in range(2, max(len(old.labels), len(new.labels)) + 1):
        depth = old.depths[node] if node < len(old.labels) else 1
        if depth != (new.depths[node] if node < len(new.labels) else 1):
            break
        if depth == 1:
            place = place + 1
            top = node
        if node >= min(len(old.labels), len(new.labels)) or old.labels[node] != new.labels[node]:
            break
        if depth > 1 and old.weights[node] != new.weights[node]:
            break
    return place, top


@kernel
def keep(terms: Terms, slots: Ints) -> None:
    """Make `slots` the current ones, and put a free one after them."""
    is_used = np.zeros(len(terms.table), np.bool_)
    for place in range(len(slots)):
        terms.slots[place] = slots[place]
        is_used[slots[place]] = True
    terms.used[0], free = len(slots), _BIAS
    while is_used[free]:
        free += 1
    terms.slots[len(slots)] = free


@kernel
def marginal_log_likelihood(gram: Floats, slots: Ints) -> tuple[float, Floats]:
    """The log marginal likelihood under N(0, 1) weights, but for a constant; and its factor."""
    count = len(slots)
    chosen = np.empty((count + 1, count + 1))
    factor = np.empty((count + 1, count + 1))
    for i in range(count + 1):
        for j in range(min(i + 1, count)):
            chosen[i, j] = gram[slots[i] if i < count else _TARGET, slots[j]]
    height = -factorise(chosen, np.ones(count), 0.0, factor)
    for term in range(count):
        height += 0.5 * factor[count, term] ** 2
    return height, factor


@kernel
def _fill_free_slot(
    terms: Terms, tree: Nodes, top: int, rows: Rows, scales: Floats, scratch: Nodes
) -> int:
    """Evaluate the child at `top`, as the only child of a copy of the root."""
    slot = terms.slots[terms.used[0]]
    size = 0
    for node in range(len(tree.labels)):
        if node > top and tree.depths[node] == 1:
            break
        if node < 2 or node >= top:
            scratch.labels[size], scratch.depths[size] = tree.labels[node], tree.depths[node]
            scratch.weights[size] = tree.weights[node]
            size += 1
    unit_outputs(
        scratch.labels[:size], scratch.depths[:size], scratch.weights[:size],
        np.full(1, 2, np.int32), rows.blocks, terms.table[slot : slot + 1],
    )  # fmt: skip
    values = terms.table[slot]
    for row in range(len(values)):
        values[row] *= scales[0, row]
    _multiply(terms, slot)
    return int(slot)


@kernel
def _multiply(terms: Terms, slot: int) -> None:
    """Fill in a slot's products with itself, the target and the slots in use."""
    for place in range(-2, terms.used[0]):
        other = terms.slots[place] if place >= 0 else slot if place == -1 else _TARGET
        product = dot(terms.table, slot, terms.table, other, terms.table.shape[1])
        terms.gram[slot, other] = terms.gram[other, slot] = product
