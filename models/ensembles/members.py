"""Many trees in one set of arrays, cut down to what prediction needs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from assay.codec import storable
from assay.models import threads
from assay.models.threads import inner_kernel, lean_kernel, parallel_map, row_blocks
from assay.models.trees.structure import LEAF, Cells, Tree, descend, join_nodes, moving_buffer, shares

_FEWEST_ROWS_IN_BLOCK = 256
_CELLS_IN_CACHE = 50_000
_ROWS_IN_SWEEP = 512
_MOST_NODES_TO_SWEEP = 120


@storable
class Members(NamedTuple):
    """Nodes and routes are as in a `Tree`, but a leaf's `child` is a row of `values`, which it may share."""

    nodes: np.ndarray
    routes: np.ndarray
    roots: np.ndarray
    values: np.ndarray
    gains: np.ndarray
    """What each node's split adds to the importance of its column."""
    weights: np.ndarray
    """The training weight that reached each node. A boosted tree counts the rows of its sample."""

    @classmethod
    def of(
        cls, trees: Tree, roots: np.ndarray, values: np.ndarray, rows: np.ndarray, gains: np.ndarray
    ) -> "Members":
        """Keep grown trees, whose leaves in turn predict `values[rows]`."""
        nodes = join_nodes([trees.nodes])
        nodes["child"][trees.branches == 0] = rows
        return cls(nodes, trees.routes, roots, values, gains, trees.weight.astype(np.float32))

    @classmethod
    def joined(cls, parts: Sequence["Members"]) -> "Members":
        if len(parts) == 1:
            return parts[0]
        tables, *others = zip(*parts, strict=True)
        whole = cls(join_nodes(tables), *map(np.concatenate, others))
        sizes = np.array([[len(array) for array in part[:4]] for part in parts])
        nodes, routes, _, values = (sizes.cumsum(axis=0) - sizes).astype(np.int32).T
        shifts = np.repeat([values, nodes], sizes[:, 0], axis=1)
        whole.nodes["child"] += np.where(whole.nodes["feature"] == LEAF, *shifts)
        if len(whole.routes):
            whole.nodes["route"] += np.repeat(routes, sizes[:, 0])
        return whole._replace(roots=whole.roots + np.repeat(nodes, sizes[:, 2]))

    def first(self, trees: int) -> "Members":
        """The first few trees."""
        stop = self._end_of(trees - 1)
        nodes, gains, weights = self.nodes[:stop], self.gains[:stop], self.weights[:stop]
        return self._replace(nodes=nodes, roots=self.roots[:trees], gains=gains, weights=weights)

    def tree(self, number: int) -> Tree:
        """One tree by itself. A node that splits has its children's mean value. Impurities are not kept."""
        own = slice(self.roots[number], self._end_of(number))
        nodes, weight = join_nodes([self.nodes[own]]), self.weights[own].astype(float)
        is_leaf = nodes["feature"] == LEAF
        value = self.values[np.where(is_leaf, nodes["child"], 0)]
        nodes["child"] = np.where(is_leaf, 0, nodes["child"] - own.start)
        branches = np.where(is_leaf, 0, 2).astype(np.int32)
        tree = Tree(nodes, self.routes, branches, value, weight, np.full(len(nodes), np.nan))
        for generation in reversed(list(tree.generations())):
            parents = generation[~is_leaf[generation]]
            left = nodes["child"][parents]
            left_share = (weight[left] / weight[parents])[:, None]
            value[parents] = left_share * value[left] + (1 - left_share) * value[left + 1]
        return tree

    def importances_in(self, number: int, columns: int) -> np.ndarray:
        own = slice(self.roots[number], self._end_of(number))
        return self._replace(nodes=self.nodes[own], gains=self.gains[own]).importances(columns)

    def _end_of(self, tree: int) -> int:
        return self.roots[tree + 1] if tree + 1 < len(self.roots) else len(self.nodes)

    def importances(self, columns: int) -> np.ndarray:
        return shares(np.bincount(self.nodes["feature"] - LEAF, self.gains, columns + 1)[1:])

    def add_to(self, totals: np.ndarray, matrix: np.ndarray, trees: slice = slice(None)) -> np.ndarray:
        """Add the value of each row's leaf in each of the trees to its `totals`, and return them.

        Where `totals` is wider than the values, successive trees add to successive columns in rotation.
        """
        chosen = self._replace(roots=self.roots[trees])
        if not len(self.routes) and len(self.nodes) <= _MOST_NODES_TO_SWEEP * len(self.roots):

            def sweep_block(block: slice) -> None:
                columns = np.array(matrix[block].T, order="C")
                at = np.empty(columns.shape[1], np.int64)
                _sweep(chosen, columns, at, totals[block])

            parallel_map(sweep_block, row_blocks(len(matrix), _ROWS_IN_SWEEP))
            return totals
        cells = Cells.of(matrix)

        def walk_block(block: slice) -> None:
            at = np.empty(block.stop - block.start, np.int32)
            _walk(chosen, cells.from_row(block.start), at, moving_buffer(), totals[block])

        most = min(len(matrix) // threads.THREADS + 1, _CELLS_IN_CACHE // matrix.shape[1])
        size = max(most, _FEWEST_ROWS_IN_BLOCK)
        parallel_map(walk_block, row_blocks(len(matrix), size))
        return totals


def sure_rows(labels: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """A row of 0 and 1 for each class that occurs, and each label's place among those rows.

    >>> [array.tolist() for array in sure_rows(np.array([2, 0, 2]), 3)]
    [[[1.0, 0.0, 0.0], [0.0, 0.0, 1.0]], [1, 0, 1]]
    """
    occurs = np.bincount(labels) > 0
    return 1.0 * (np.flatnonzero(occurs)[:, None] == np.arange(classes)), (occurs.cumsum() - 1)[labels]


@lean_kernel
def _walk(members: Members, cells: Cells, at: np.ndarray, moving: np.ndarray, totals: np.ndarray) -> None:
    for tree in range(len(members.roots)):
        root = members.roots[tree]
        for row in range(len(at)):
            at[row] = root
        descend(members.nodes, members.routes, cells, at, moving)
        _add_leaves(members.nodes, members.values, at, tree, totals)


@lean_kernel
def _sweep(members: Members, columns: np.ndarray, at: np.ndarray, totals: np.ndarray) -> None:
    """Test every row at every node. For 31 leaves on numbers, vector instructions beat a walk five times."""
    for tree in range(len(members.roots)):
        here = last = np.int64(members.roots[tree])
        for row in range(len(at)):
            at[row] = here
        while here <= last:
            node = members.nodes[here]
            if node.feature != LEAF:
                cells, threshold, step = columns[node.feature], node.threshold, node.child - here
                last = max(last, node.child + 1)
                if node.missing:
                    for row in range(len(at)):
                        at[row] += (step + 1 - (cells[row] <= threshold)) & -np.int64(at[row] == here)
                else:
                    for row in range(len(at)):
                        at[row] += (step + (cells[row] > threshold)) & -np.int64(at[row] == here)
            here += 1
        _add_leaves(members.nodes, members.values, at, tree, totals)


@inner_kernel
def _add_leaves(nodes: np.ndarray, values: np.ndarray, at: np.ndarray, tree: int, totals: np.ndarray) -> None:
    width, output = values.shape[1], np.uint64(tree % totals.shape[1])
    for row in range(len(at)):
        leaf = np.uint32(nodes[np.uint32(at[row])].child)
        if width == 1:
            totals[row, output] += values[leaf, 0]
        else:
            for k in range(width):
                totals[row, k] += values[leaf, k]
