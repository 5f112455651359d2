"""Compiled reversible moves on trees, each with its log Hastings factor.

A move writes its proposal to `new`, and returns the proposal's size, or 0 if there is none. New
weights are drawn from their prior. A "node" is never a bias leaf.
"""

import math

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Ints
from evoplug_neural_tree.kernels.branching import (
    Nodes,
    Rules,
    Stream,
    draw_branch,
    log_branch,
    log_normal,
    next_below,
    next_normal,
    next_uniform,
    node_info_of,
)
from evoplug_neural_tree.kernels.labels import BIAS
from evoplug_neural_tree.kernels.node_info import ABOVE, ARITY, END
from evoplug_neural_tree.kernels.splice import splice_into

ADD_DROP, GRAFT_CUT, WRAP_UNWRAP, REGROW, RELABEL, NUDGE = range(6)
ANY, BELOW_ROOT, WITH_ROOM, SPARE_LEAF, SPARE, ONLY_PARENT, WEIGHTED = range(7)


@kernel
def jump(
    move: int, old: Nodes, rules: Rules, stream: Stream, branch: Nodes, new: Nodes
) -> tuple[int, float]:
    """`branch` is scratch space. A move and its inverse are one, each taken half the time."""
    node_info = node_info_of(old)
    forward = next_uniform(stream) < 0.5
    if move in (ADD_DROP, GRAFT_CUT):
        spare = SPARE_LEAF if move == ADD_DROP else SPARE
        node = choose(old, node_info, WITH_ROOM if forward else spare, rules, stream)
    elif move == WRAP_UNWRAP:
        node = choose(old, node_info, BELOW_ROOT if forward else ONLY_PARENT, rules, stream)
    else:
        among = BELOW_ROOT if move == REGROW else ANY if move == RELABEL else WEIGHTED
        node = choose(old, node_info, among, rules, stream)
    if node < 0:
        return 0, 0.0
    depth = old.depths[node]
    end = node_info[END, node]

    if move in (ADD_DROP, GRAFT_CUT) and forward:
        place = node + 2
        for _ in range(next_below(stream, node_info[ARITY, node] + 1)):
            place = node_info[END, place]
        if move == GRAFT_CUT:
            length = draw_branch(depth + 1, rules, stream, branch)
        else:
            branch.labels[0], branch.depths[0] = next_below(stream, rules.n_inputs), depth + 1
            branch.weights[0] = next_normal(stream)
            length = 1
        grown = _spliced(old, place, place, branch, 0, length, depth + 1, new)
        return len(grown.labels), _log_adding(old, grown, place, spare, rules)
    if move in (ADD_DROP, GRAFT_CUT):
        cut = _spliced(old, node, end, old, node, 0, depth, new)
        return len(cut.labels), -_log_adding(cut, old, node, spare, rules)

    if move == WRAP_UNWRAP and forward:
        branch.labels[0] = rules.unit_labels[next_below(stream, len(rules.unit_labels))]
        branch.labels[1], branch.depths[0], branch.depths[1] = BIAS, depth, depth + 1
        branch.weights[0], branch.weights[1] = old.weights[node], next_normal(stream)
        wrapped = _spliced(old, node, node, branch, 0, 2, depth, new)
        for inner in range(node + 2, end + 2):
            wrapped.depths[inner] += 1
        wrapped.weights[node + 2] = next_normal(stream)
        return len(wrapped.labels), _log_wrapping(old, wrapped, node, rules)
    if move == WRAP_UNWRAP:
        bare = _spliced(old, node, end, old, node + 2, end - node - 2, depth, new)
        bare.weights[node] = old.weights[node]
        return len(bare.labels), -_log_wrapping(bare, old, node, rules)

    if move == REGROW:
        length = draw_branch(depth, rules, stream, branch)
        grown = _spliced(old, node, end, branch, 0, length, depth, new)
        return len(grown.labels), _log_growing(old, node, rules) - _log_growing(grown, node, rules)

    same = _spliced(old, node, node, old, node, 0, depth, new)
    if move == NUDGE:
        same.weights[node] += 2 * 0.02 ** next_uniform(stream) * next_normal(stream)
    elif old.labels[node] > BIAS:
        same.labels[node] = next_below(stream, rules.n_inputs)
    else:
        kinds = rules.unit_labels if node else rules.root_labels
        same.labels[node] = kinds[next_below(stream, len(kinds))]
    return len(same.labels) * (move == NUDGE or same.labels[node] != old.labels[node]), 0.0


@kernel
def _log_adding(small: Nodes, large: Nodes, place: int, spare: int, rules: Rules) -> float:
    """For the move that makes `large` by putting a branch at `place`."""
    node_info = node_info_of(large)
    if spare == SPARE_LEAF:
        log_draw = log_normal(large.weights[place]) - math.log(rules.n_inputs)
    else:
        log_draw = log_branch(large, node_info, place, node_info[END, place], rules)
    ways = (
        count(small, node_info_of(small), WITH_ROOM, rules)
        * node_info[ARITY, node_info[ABOVE, place]]
    )
    return math.log(ways / count(large, node_info, spare, rules)) - log_draw


@kernel
def _log_wrapping(small: Nodes, large: Nodes, place: int, rules: Rules) -> float:
    ways = count(small, node_info_of(small), BELOW_ROOT, rules) * len(rules.unit_labels)
    log_draw = log_normal(large.weights[place + 1]) + log_normal(large.weights[place + 2])
    return math.log(ways / count(large, node_info_of(large), ONLY_PARENT, rules)) - log_draw


@kernel
def _log_growing(tree: Nodes, place: int, rules: Rules) -> float:
    """The log density of drawing the branch at `place`, over the chance of choosing that place."""
    node_info = node_info_of(tree)
    log_draw = log_branch(tree, node_info, place, node_info[END, place], rules)
    return log_draw + math.log(count(tree, node_info, BELOW_ROOT, rules))


@helper
def _is(tree: Nodes, node_info: Ints, node: int, among: int, rules: Rules) -> bool:
    label = tree.labels[node]
    arity = node_info[ARITY, node]
    if among == WEIGHTED:
        return node > 0
    if among == WITH_ROOM:
        return bool(label < BIAS and arity < rules.arities[tree.depths[node]])
    if label == BIAS or node == 0:
        return bool(label != BIAS and among == ANY)
    if among in (SPARE, SPARE_LEAF):
        return bool(
            node_info[ARITY, node_info[ABOVE, node]] > 1 and (among == SPARE or label > BIAS)
        )
    return bool(among != ONLY_PARENT or arity == 1)


@kernel
def count(tree: Nodes, node_info: Ints, among: int, rules: Rules) -> int:
    total = 0
    for node in range(len(tree.labels)):
        total += _is(tree, node_info, node, among, rules)
    return total


@kernel
def choose(tree: Nodes, node_info: Ints, among: int, rules: Rules, stream: Stream) -> int:
    """One such node, each as likely, or -1."""
    left = next_below(stream, count(tree, node_info, among, rules))
    for node in range(len(tree.labels)):
        left -= _is(tree, node_info, node, among, rules)
        if left < 0:
            return node
    return -1


@kernel
def _spliced(
    host: Nodes, start: int, stop: int, donor: Nodes, node: int, length: int, depth: int, new: Nodes
) -> Nodes:
    size = len(host.labels) - (stop - start) + length
    part = Nodes(new.labels[:size], new.depths[:size], new.weights[:size])
    splice_into(
        host.labels, host.depths, host.weights, start, stop,
        donor.labels, donor.depths, donor.weights, node, depth,
        part.labels, part.depths, part.weights,
    )  # fmt: skip
    return part
