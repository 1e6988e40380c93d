"""The neighbour search: a balanced k-d tree whose leaves are measured with vector instructions.

Node i has children 2i + 1 and 2i + 2, and owns the places starts[i]..stops[i] of the reordered rows. In many
dimensions the boxes prune little, so the leaves grow, and Euclidean searches go to `screening`.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from assay.models.cluster import screening
from assay.models.cluster.distances import (
    NORMS,
    TILE,
    as_columns,
    distances_under,
    from_reduced,
    measure,
    norm_order,
)
from assay.models.threads import inner_kernel, kernel, map_blocks, parallel_map, row_blocks

LARGEST_LEAF = 256
STACK = 256
"""More than a walk over one tree, or over a pair of them, can have waiting."""


class KDTree(NamedTuple):
    order: np.ndarray
    """The caller's row at each place."""
    rows: np.ndarray
    columns: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    low: np.ndarray
    high: np.ndarray


def build_tree(X: np.ndarray) -> KDTree:
    """SciPy puts the rows in order. Its search is not used: ours is 2.5 times as fast from 16 columns."""
    count, width = X.shape
    leaf_size = 32 if width <= 4 else 64 if width <= 8 else LARGEST_LEAF
    order = cKDTree(X, leaf_size).indices
    rows, edges = X[order], [np.array([0, count])]
    while np.diff(edges[-1]).max() > leaf_size:
        middles = (edges[-1][:-1] + edges[-1][1:]) // 2
        edges.append(np.sort(np.concatenate([edges[-1], middles])))
    low, high = [np.minimum.reduceat(rows, edges[-1][:-1])], [np.maximum.reduceat(rows, edges[-1][:-1])]
    while len(low[0]) > 1:
        low.insert(0, np.minimum(low[0][::2], low[0][1::2]))
        high.insert(0, np.maximum(high[0][::2], high[0][1::2]))
    starts = np.concatenate([level[:-1] for level in edges])
    stops = np.concatenate([level[1:] for level in edges])
    return KDTree(order, rows, as_columns(rows), starts, stops, np.vstack(low), np.vstack(high))


def level_nodes(level: int) -> range:
    return range(2**level - 1, 2 ** (level + 1) - 1)


def nearest(rows: np.ndarray, queries: np.ndarray, k: int, p: float = 2.0) -> tuple[np.ndarray, np.ndarray]:
    """The distances to each query's k nearest rows, ascending, and those rows. Needs k rows.

    >>> nearest(np.array([[0.0], [4.0], [5.0]]), np.array([[3.0]]), 2)
    (array([[1., 2.]]), array([[1, 2]]))
    """
    reduced, places = np.full((len(queries), k), np.inf), np.zeros((len(queries), k), np.intp)
    if screening.suits(rows, p):
        strip_of = screening.strips_over(rows)

        def search(block: slice) -> None:
            screening.keep_nearest(strip_of(queries[block], len(rows)), reduced[block], places[block])

        map_blocks(search, screening.query_blocks(queries, rows))
        return from_reduced(reduced, p, out=reduced), places
    tree = build_tree(rows)
    ordered = tree.rows if queries is rows else queries  # In the tree's order, queries share its cache.
    parallel_map(
        lambda block: _nearest(tree, ordered[block], p, reduced[block], places[block]),
        row_blocks(len(queries), 512),
    )
    if queries is rows:
        reduced[tree.order], places[tree.order] = reduced.copy(), places.copy()
    return from_reduced(reduced, p, out=reduced), tree.order[places]


def nearest_under(
    metric: Any, p: float | None, rows: np.ndarray, queries: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The distance to each query's one nearest row, and that row, under any metric."""
    if metric in NORMS:
        distances, places = nearest(rows, queries, 1, norm_order(metric, p))
        return distances[:, 0], places[:, 0]
    distances, places = np.empty(len(queries)), np.empty(len(queries), np.intp)
    for block in row_blocks(len(queries), TILE):
        strip = distances_under(metric, p, queries[block], rows)
        distances[block], places[block] = strip.min(axis=1), strip.argmin(axis=1)
    return distances, places


@inner_kernel
def box_gap(low: np.ndarray, high: np.ndarray, a: int, tree: KDTree, b: int, p: float) -> float:
    """At most the reduced distance from box a to any row of node b. A point is a box with low = high."""
    total = 0.0
    for f in range(low.shape[1]):
        below, above = tree.low[b, f] - high[a, f], low[a, f] - tree.high[b, f]
        gap = below if below > above else above
        gap = gap if gap > 0 else 0.0
        total = total + gap * gap if p == 2 else total + gap if p == 1 else (gap if gap > total else total)
    return total


@kernel
def _nearest(tree: KDTree, queries: np.ndarray, p: float, found: np.ndarray, places: np.ndarray) -> None:
    stack, reduced = np.empty(STACK, np.intp), np.empty(LARGEST_LEAF)
    first_leaf, last = len(tree.starts) // 2, found.shape[1] - 1
    for query in range(len(queries)):
        stack[0], waiting, worst = 0, 1, np.inf
        while waiting:
            waiting -= 1
            node = stack[waiting]
            if worst < np.inf and box_gap(queries, queries, query, tree, node, p) >= worst:
                continue
            while node < first_leaf:
                near, far = 2 * node + 1, 2 * node + 2
                near_gap = box_gap(queries, queries, query, tree, near, p)
                far_gap = box_gap(queries, queries, query, tree, far, p)
                if far_gap < near_gap:
                    near, far, far_gap = far, near, near_gap
                if far_gap < worst:
                    stack[waiting] = far
                    waiting += 1
                node = near
            start, stop = tree.starts[node], tree.stops[node]
            measure(queries[query], tree.columns, start, stop, p, reduced)
            for j in range(stop - start):
                if reduced[j] < worst:
                    rank = last
                    while rank and found[query, rank - 1] > reduced[j]:
                        found[query, rank] = found[query, rank - 1]
                        places[query, rank] = places[query, rank - 1]
                        rank -= 1
                    found[query, rank], places[query, rank] = reduced[j], start + j
                    worst = found[query, last]
