"""The arrays that every tree is made of, and how rows find their leaves."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import types

from assay.codec import storable
from assay.models.intrinsics import intrinsic
from assay.models.threads import inner_kernel, lean_kernel, parallel_map, row_blocks
from assay.models.trees.ranking import as_int

LEAF = -1
SPREAD = -1

NODE = np.dtype([("threshold", "f8"), ("feature", "i4"), ("child", "i4"), ("missing", "i4"), ("route", "i4")])
"""How a node sends a row on. Its children are consecutive and come after it; branch b leads to `child + b`.

feature:   the column that is tested, or LEAF.
threshold: a number takes branch 0 when it is at most this, and otherwise branch 1. NaN for a category.
route:     for a category, where its entry starts in the tree's `routes`: a count, that many levels
           ascending, and then their branches.
missing:   the branch of a missing value, and of a level that the entry does not list. With SPREAD, a
           missing value goes down every branch in proportion to the children's weights, and such a level
           takes the node's own value.
"""

_ROWS_IN_STEP = 256
_ROWS_IN_BLOCK = 8192
_STOPPED = 1 << 31


class Cells(NamedTuple):
    """A matrix as one line of values, so that one kernel serves either layout."""

    values: np.ndarray
    row_step: int
    column_step: int

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Cells":
        by_column = matrix.flags.f_contiguous
        values = matrix.ravel("F" if by_column else "C")
        values.flags.writeable = False
        return cls(values, 1, len(matrix)) if by_column else cls(values, matrix.shape[1], 1)

    def from_row(self, row: int) -> "Cells":
        return Cells(self.values[row * self.row_step :], self.row_step, self.column_step)


@storable
class Tree(NamedTuple):
    """Node 0 is the root. Every array but `routes` has an entry for each node."""

    nodes: np.ndarray
    routes: np.ndarray
    branches: np.ndarray
    """The number of children: 0 at a leaf."""
    value: np.ndarray
    """What a node predicts, as (nodes, outputs): the classes' shares, or the mean."""
    weight: np.ndarray
    impurity: np.ndarray

    @classmethod
    def blank(cls, nodes: int, routes: int, outputs: int) -> "Tree":
        """Room for a kernel to fill in."""
        return cls(
            np.empty(nodes, NODE),
            np.empty(routes, np.int32),
            np.empty(nodes, np.int32),
            np.empty((nodes, outputs)),
            np.empty(nodes),
            np.empty(nodes),
        )

    def trimmed(self, nodes: int, routes: int) -> "Tree":
        """A copy without the room that was not used."""
        others = (array[:nodes].copy() for array in self[2:])
        return Tree(join_nodes([self.nodes[:nodes]]), self.routes[:routes].copy(), *others)

    @property
    def node_count(self) -> int:
        return len(self.nodes)

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.branches == 0))

    @property
    def max_depth(self) -> int:
        return sum(1 for _ in self.generations()) - 1

    @property
    def feature(self) -> np.ndarray:
        """The column that each node tests. As in scikit-learn, this and `threshold` are -2 at a leaf."""
        return np.where(self.branches > 0, self.nodes["feature"], -2)

    @property
    def threshold(self) -> np.ndarray:
        return np.where(self.branches > 0, self.nodes["threshold"], -2)

    @property
    def children_left(self) -> np.ndarray:
        """Each node's first child, or -1 at a leaf."""
        return np.where(self.branches > 0, self.nodes["child"], -1)

    @property
    def children_right(self) -> np.ndarray:
        """Each node's last child, or -1 at a leaf."""
        return np.where(self.branches > 0, self.nodes["child"] + self.branches - 1, -1)

    def parents(self) -> np.ndarray:
        """Each node's parent, or -1 at the root."""
        splits, parents = np.flatnonzero(self.branches), np.full(self.node_count, -1)
        parents[self.children(splits)] = np.repeat(splits, self.branches[splits])
        return parents

    def children(self, parents: np.ndarray) -> np.ndarray:
        """The children of each of the nodes in turn."""
        counts = self.branches[parents]
        before = np.cumsum(counts) - counts
        return np.repeat(self.nodes["child"][parents] - before, counts) + np.arange(counts.sum())

    def generations(self) -> Iterator[np.ndarray]:
        """The nodes at each depth, from the root down."""
        generation = np.zeros(1, np.intp)
        while len(generation):
            yield generation
            generation = self.children(generation)

    def pruned(self, cut: np.ndarray) -> "Tree":
        """Make leaves of the nodes where `cut` is true. What is left is numbered breadth first."""
        shorter = self._replace(branches=np.where(cut, 0, self.branches))
        kept = np.concatenate(list(shorter.generations()))
        nodes, branches = self.nodes[kept], shorter.branches[kept]
        nodes["child"] = 1 + np.cumsum(branches) - branches
        nodes["feature"][branches == 0] = LEAF
        return Tree(nodes, self.routes, branches, self.value[kept], self.weight[kept], self.impurity[kept])

    def gains(self) -> np.ndarray:
        """How far each node's split lowers the weighted impurity: 0 at a leaf."""
        cost, split = self.weight * self.impurity, np.flatnonzero(self.branches)
        after = np.bincount(np.repeat(split, self.branches[split]), cost[self.children(split)], len(cost))
        return np.where(self.branches > 0, np.maximum(cost - after, 0), 0.0)

    def importances(self, columns: int) -> np.ndarray:
        """Each column's share of the fall in impurity."""
        split = self.branches > 0
        return shares(np.bincount(self.nodes["feature"][split], self.gains()[split], columns))

    def routed_levels(self, node: int) -> tuple[np.ndarray, np.ndarray]:
        """The levels that a node on a category lists, and the branch of each."""
        start = self.nodes["route"][node] + 1
        count = self.routes[start - 1]
        return self.routes[start : start + count], self.routes[start + count : start + 2 * count]

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        """The node at which each row stops: its leaf, unless a node on the way would spread it."""
        return self._for_blocks(matrix, lambda stops, _: stops)

    def predict(
        self, matrix: np.ndarray, finish: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> np.ndarray:
        """`finish` the value of each row's leaf. A row that is spread gets its leaves' weighted mean."""

        def answer(stops: np.ndarray, cells: Cells) -> np.ndarray:
            values = self.value.take(stops, axis=0)
            if np.count_nonzero(self.branches.take(stops)):
                pending, parts = np.empty(self.node_count, np.int64), np.empty(self.node_count)
                _spread(self, cells, stops, pending, parts, values)
            return finish(values)

        return self._for_blocks(matrix, answer)

    def _for_blocks(
        self, matrix: np.ndarray, answer: Callable[[np.ndarray, Cells], np.ndarray]
    ) -> np.ndarray:
        """Move each block of rows down until they stop, and join the blocks' answers."""
        all_cells = Cells.of(matrix)

        def visit(rows: slice) -> np.ndarray:
            cells, stops = all_cells.from_row(rows.start), np.zeros(rows.stop - rows.start, np.int32)
            descend(self.nodes, self.routes, cells, stops, moving_buffer())
            return answer(stops, cells)

        answers = parallel_map(visit, row_blocks(len(matrix), _ROWS_IN_BLOCK))
        return answers[0] if len(answers) == 1 else np.concatenate(answers)


def join_nodes(tables: Sequence[np.ndarray]) -> np.ndarray:
    """Always a copy. NumPy copies bytes twenty times faster than records."""
    return np.concatenate([nodes.view(np.uint8) for nodes in tables]).view(NODE)


def shares(totals: np.ndarray) -> np.ndarray:
    """Scale to a sum of 1, unless all are 0."""
    return totals / (totals.sum() or 1.0)


def moving_buffer() -> np.ndarray:
    return np.empty(_ROWS_IN_STEP, np.uint32)


@inner_kernel
def cell_at(cells: Cells, row: int, column: int) -> float:
    return cells.values[np.uint64(row * cells.row_step + column * cells.column_step)]


@lean_kernel
def descend(nodes: np.ndarray, routes: np.ndarray, cells: Cells, at: np.ndarray, moving: np.ndarray) -> None:
    """Move each row from its node in `at` until it stops.

    Many rows take one step each in turn, so that the processor overlaps their loads and guesses no branch.
    That makes a forest's prediction three times as fast.
    The rows that have stopped are dropped in a loop of their own, because a store whose address depends on
    the step would hold up the next row's loads. Unsigned indices spare Numba's test for negative ones.
    """
    for first in range(0, len(at), len(moving)):
        count = min(len(moving), len(at) - first)
        for place in range(count):
            item = np.uint32(first + place)
            moving[place] = item | _STOPPED * (nodes[np.uint32(at[item])].feature == LEAF)
        while count:
            still = 0
            for place in range(count):
                item = moving[np.uint64(still)] = moving[place]
                still += item < _STOPPED
            count = still
            for place in range(count):
                item = moving[place]
                node = nodes[np.uint32(at[item])]
                branch = branch_taken(node, cell_at(cells, item, node.feature), routes)
                if branch == SPREAD:
                    moving[place] = _STOPPED
                    continue
                child = at[item] = np.uint32(node.child + branch)
                moving[place] = item | _STOPPED * (nodes[child].feature == LEAF)


@lean_kernel
def _spread(
    tree: Tree, cells: Cells, stops: np.ndarray, pending: np.ndarray, parts: np.ndarray, values: np.ndarray
) -> None:
    """Send on, in parts, the rows that stopped at a split. Set their `values` from where the parts end."""
    for row in range(len(stops)):
        if not tree.branches[stops[row]]:
            continue
        for k in range(values.shape[1]):
            values[row, k] = 0.0
        pending[0], parts[0], waiting = stops[row], 1.0, 1
        while waiting:
            waiting -= 1
            at, part = pending[waiting], parts[waiting]
            node = tree.nodes[at]
            if node.feature != LEAF:
                cell = cell_at(cells, row, node.feature)
                branch = branch_taken(node, cell, tree.routes)
                if branch != SPREAD:
                    pending[waiting] = node.child + branch
                    waiting += 1
                    continue
                if np.isnan(cell):
                    for child in range(node.child, node.child + tree.branches[at]):
                        pending[waiting], parts[waiting] = child, part / tree.weight[at] * tree.weight[child]
                        waiting += 1
                    continue
            for k in range(values.shape[1]):
                values[row, k] += part * tree.value[at, k]


@inner_kernel
def branch_taken(node: np.record, cell: float, routes: np.ndarray) -> int:
    """The branch of a row that has this cell in the node's column, or SPREAD."""
    if not np.isnan(cell - node.threshold):
        return as_int(cell > node.threshold)
    if np.isnan(cell):
        return as_int(node.missing)
    level, listed = as_int(cell), as_int(routes[np.uint32(node.route)])
    found, span = node.route + 1, listed
    if node.missing == SPREAD and routes[np.uint64(found + listed - 1)] == listed - 1 and 0 <= level < listed:
        return level  # Most of ID3's nodes have a branch for every level. Its walk is 1.5 times as fast.
    while span > 1:
        # Spare halvings change nothing. A fixed number of them, without jumps, makes a walk twice as fast.
        for _ in range(3):
            half = span >> 1
            found = _select(routes[np.uint64(found + half)] <= level, found + half, found)
            span -= half
    return _select(routes[np.uint64(found)] == level, routes[np.uint64(found + listed)], node.missing)


@intrinsic
def _select(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """One of two integers. LLVM would compile an `if` to a jump, which a search misguesses half the time."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), generate
