"""Shorten a grown binary tree: by cost and complexity, or to a number of leaves."""

import heapq
from typing import NamedTuple

import numpy as np

from assay.models.trees.growing import GrowthSettings
from assay.models.trees.structure import Tree


class WeakestLinks(NamedTuple):
    """Breiman's nested subtrees, each of which minimises R(T) + α·leaves(T) over a range of α.

    R is the leaves' impurity, averaged by weight.
    """

    node_alphas: np.ndarray
    """The α from which each node is a leaf, unless an ancestor has become one."""
    alphas: np.ndarray
    """Where each subtree's range begins, from the whole tree to the root alone."""
    impurities: np.ndarray
    leaves: np.ndarray


def weakest_links(tree: Tree) -> WeakestLinks:
    """Find the whole sequence in one pass from the leaves up.

    Each subtree keeps a heap of groups of splits that vanish together. A split cannot go before those below
    it, so it takes in every group that earns more for each split than its own does.
    """
    gains, first_child = (tree.gains() / tree.weight[0]).tolist(), tree.nodes["child"].tolist()
    node_alphas = np.zeros(tree.node_count)
    heaps: dict[int, list[tuple[float, float, int]]] = {}
    for node in np.flatnonzero(tree.branches)[::-1].tolist():
        heap, smaller = heaps.pop(first_child[node], []), heaps.pop(first_child[node] + 1, [])
        if len(heap) < len(smaller):
            heap, smaller = smaller, heap
        for group in smaller:
            heapq.heappush(heap, group)
        gain, splits = gains[node], 1
        while heap and -heap[0][0] >= gain / splits:
            _, more_gain, more_splits = heapq.heappop(heap)
            gain, splits = gain + more_gain, splits + more_splits
        node_alphas[node] = gain / splits
        heapq.heappush(heap, (-gain / splits, gain, splits))
        heaps[node] = heap
    steps = np.array([(0.0, 0.0, 0), *sorted(heaps.get(0, []), reverse=True)])
    whole = (tree.weight * tree.impurity)[tree.branches == 0].sum() / tree.weight[0]
    leaves = tree.n_leaves - steps[:, 2].cumsum().astype(int)
    return WeakestLinks(node_alphas, np.abs(steps[:, 0]), whole + steps[:, 1].cumsum(), leaves)


def pruned_at(tree: Tree, links: WeakestLinks, alpha: float) -> Tree:
    return tree.pruned(links.node_alphas <= alpha * (1 + 1e-12))


def shortened(tree: Tree, growth: GrowthSettings) -> Tree:
    """Apply `max_leaf_nodes` and `ccp_alpha` to a member of an ensemble."""
    tree = best_first(tree, growth.max_leaves)
    return pruned_at(tree, weakest_links(tree), growth.leaf_cost) if growth.leaf_cost else tree


def best_first(tree: Tree, leaves: int) -> Tree:
    """Keep what would have grown by always splitting the leaf that gains most, up to this many leaves."""
    if tree.n_leaves <= leaves:
        return tree
    return tree.pruned(~leading_splits(tree, tree.gains(), room=2 * (leaves - 1)))


def leading_splits(tree: Tree, merits: np.ndarray, room: int) -> np.ndarray:
    """Mark the splits that open from the root down, the highest merit first, within `room` more nodes."""
    is_open, ready = np.zeros(tree.node_count, bool), [(0.0, 0)]
    while ready and room:
        _, node = heapq.heappop(ready)
        first, branches = int(tree.nodes["child"][node]), int(tree.branches[node])
        if 0 < branches <= room:
            is_open[node] = True
            room -= branches
            for child in range(first, first + branches):
                heapq.heappush(ready, (-merits[child], child))
    return is_open
