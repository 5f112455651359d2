"""Finds rows that are copies or near copies of each other, as a specimen's replicates are."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from evoplug.numerics.arrays import Bools, Floats, Indices

_FEWEST_GROUPS = 8  # Fewer are regimes or clusters, which fresh rows would fall into too.
_LARGEST_GROUP = 0.2  # Of the rows. A larger one is a state that recurs, such as idling.
_FEW_LEVELS = 20
_ROWS_A_LEVEL = 20
_CELLS_A_LEVEL = 4  # Levels that take up a quarter of their grid are a design.
_PROBES = 200
_NEIGHBOURS = 100
_ROWS_EXAMINED = 20_000
_MOST_COLUMNS_LEFT_OUT = 8
_MOST_ROWS = 0.8  # With a column left out, a few rows may agree by design and be no copies.
_LINKS = 8
_JOINS_A_ROW = 0.05  # A repeated row seldom starts a passage, and mostly carries one on.
_MOST_PASTINGS = 3  # A series that repeats more often is periodic.
_MATERIAL_SHARE = 0.01  # Of the target's variance.
_GAP = 2.0  # How many times further than the last copy the next row lies.
_REACH = 3.0  # Times the distance to the nearest copy, which leaves no straggler out.
# Pairs of a gap's surprise, in nats, and the share of rows that must show it. Chance gives half
# of that share at the most.
_EVIDENCE = ((4.0, 0.3), (9.0, 0.05))


def copy_groups(inputs: pd.DataFrame, target: pd.Series | None) -> Indices:
    """A number for each row, which it shares with its copies."""
    given = inputs.to_numpy(np.float64)
    whole = given if target is None else np.column_stack([given, target])
    scaled = _standardised(whole)
    n_inputs = given.shape[1]

    def copies_in(views: list[Indices], find: Callable[[Floats], Indices]) -> Iterator[Indices]:
        for columns in views:
            labels = find(scaled[:, columns])
            is_found = _are_specimens(labels, given[:, columns[columns < n_inputs]])
            if is_found and (target is None or not _differences_matter(labels, scaled)):
                yield labels

    every = np.arange(whole.shape[1])
    views = [every] if target is None else [every, every[:n_inputs]]
    exact = list(copies_in(views, _equal_rows))
    near = list(copies_in(views, _near_rows))
    if 2 < n_inputs <= _MOST_COLUMNS_LEFT_OUT:  # One may number the replicates, or the rows.
        views = [np.delete(every, left_out) for left_out in range(n_inputs)]
        near += filter(_is_replicated_throughout, copies_in(views, _near_rows))
    groups = np.arange(len(whole))
    for labels in exact + sorted(near, key=np.max):
        joined = _components(np.column_stack([_leaders(groups), _leaders(labels)]))
        if not _is_too_large(joined).any():  # Several views can chain up what none does alone.
            groups = joined
    return groups


def pasted_rows(columns: pd.DataFrame) -> Indices | None:
    """As `copy_groups`, if a series holds whole passages twice. Single rows repeat by chance."""
    rows = _equal_rows(columns.to_numpy(np.float64))
    n_distinct = rows.max() + 1
    n_successions = len(np.unique(rows[:-1] * n_distinct + rows[1:]))
    surplus = len(rows) - n_distinct
    is_pasted = n_successions - n_distinct < _JOINS_A_ROW * surplus
    return rows if is_pasted and 1 < len(rows) / n_distinct <= _MOST_PASTINGS else None


def _standardised(values: Floats) -> Floats:
    """By the range of the central rows, which one absurd cell does not stretch. A gap is 0."""
    low, middle, high = np.nanquantile(values, [0.05, 0.5, 0.95], axis=0)
    spread = np.where(high > low, high - low, np.nanstd(values, axis=0))
    return np.asarray(np.arcsinh(np.nan_to_num((values - middle) / np.where(spread, spread, 1))))


def _equal_rows(points: Floats) -> Indices:
    """Numbered by their hashes, and so in no order."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(points), index=False)
    return np.asarray(np.unique(hashes.to_numpy(), return_inverse=True)[1])


def _near_rows(points: Floats) -> Indices:
    exact = _equal_rows(points)
    distinct = points[np.unique(exact, return_index=True)[1]]
    radius = _radius_of_copies(distinct)
    if radius is None and len(distinct) > _FEWEST_GROUPS * _NEIGHBOURS:
        # A sample shows groups of very many copies.
        radius = _radius_of_copies(distinct[: 2 * _PROBES])
    if radius is None:
        return exact
    distances, nearest = KDTree(distinct).query(distinct, _LINKS, distance_upper_bound=radius)
    own = np.arange(len(distinct))[:, None]
    while True:
        near = _components(np.where(distances <= radius, nearest, own))
        if not _is_too_large(near).any():
            return np.asarray(near[exact])
        radius *= 0.8  # Neighbouring specimens have chained up.


def _radius_of_copies(points: Floats) -> float | None:
    """The distance within which distinct `points` are near copies, if they come in such groups.

    Among scattered points in D dimensions, the neighbour after the j-th lies r times further than
    it with probability ``r ** (-j * D)``, whatever the local density. Copies leave a wider gap.
    """
    if len(points) < 2 * _FEWEST_GROUPS:
        return None
    if len(points) > _ROWS_EXAMINED:  # A region, since a sample would part the copies.
        from_one = ((points - points[0]) ** 2).sum(axis=1)
        points = points[np.sort(np.argpartition(from_one, _ROWS_EXAMINED)[:_ROWS_EXAMINED])]
    count = min(_NEIGHBOURS, len(points) // _FEWEST_GROUPS) + 1
    distances = np.partition(cdist(points[:_PROBES], points), count, axis=1)[:, : count + 1]
    distances = np.maximum(np.sort(distances, axis=1)[:, 1:], np.finfo(float).eps)
    ratios = distances[:, 1:] / distances[:, :-1]
    gaps = np.arange(1, count) * np.log(ratios)
    usual_gap = float(np.median(gaps[:, :_LINKS]))
    dimension = math.log(2) / max(usual_gap, math.log(2) / points.shape[1])
    surprise = np.where(ratios > _GAP, max(dimension, 1) * gaps, 0)
    for least, share in _EVIDENCE:
        probes = np.flatnonzero(surprise.max(axis=1) > least)
        if len(probes) >= max(share * len(surprise), _FEWEST_GROUPS):
            last = surprise[probes].argmax(axis=1)
            in_the_gap = np.sqrt(distances[probes, last] * distances[probes, last + 1])
            past_nearest = _REACH * np.quantile(distances[probes, 0], 0.9)
            return float(min(np.median(in_the_gap), past_nearest))
    return None


def _are_specimens(labels: Indices, inputs: Floats) -> bool:
    """Not if they are the few levels of a design or of counts, which fresh rows repeat too."""
    count = int(labels.max()) + 1
    if not _FEWEST_GROUPS <= count < len(labels):
        return False
    if count >= max(_FEW_LEVELS, len(labels) / _ROWS_A_LEVEL):
        return True
    return math.prod(len(np.unique(column)) for column in inputs.T) > _CELLS_A_LEVEL * count


def _differences_matter(labels: Indices, scaled: Floats) -> bool:
    """Whether the inputs move the target, which is the last column, within the groups.

    The rows are then a sweep, such as one mixture at several ages, and no copies.
    """
    table = pd.DataFrame(scaled)
    within = (table - table.groupby(labels).transform("mean")).to_numpy()
    inputs, target = within[:, :-1], within[:, -1]
    explained = float(np.sum((inputs @ np.linalg.lstsq(inputs, target)[0]) ** 2))
    # Each slope explains one degree of freedom by chance, and seldom three.
    by_chance = 3 * inputs.shape[1] * (target @ target) / (len(labels) - labels.max() - 1)
    return bool(explained - by_chance > _MATERIAL_SHARE * len(labels) * scaled[:, -1].var())


def _is_replicated_throughout(labels: Indices) -> bool:
    return bool((np.bincount(labels)[labels] > 1).mean() > _MOST_ROWS)


def _is_too_large(labels: Indices) -> Bools:
    return np.asarray(np.bincount(labels)[labels] > _LARGEST_GROUP * len(labels))


def _leaders(labels: Indices) -> Indices:
    """The first row of each row's group, or the row itself if that group is too large."""
    firsts = np.unique(labels, return_index=True)[1][labels]
    return np.where(_is_too_large(labels), np.arange(len(labels)), firsts)


def _components(linked: Indices) -> Indices:
    """`linked` has a row for each point, which lists points of its group."""
    size = len(linked)
    ends = np.arange(size).repeat(linked.shape[1]), linked.ravel()
    graph = coo_array((np.ones(linked.size), ends), shape=(size, size))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)
