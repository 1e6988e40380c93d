"""The arrays that every tree is made of, and how rows find their leaves."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from assay.codec import storable
from assay.models.threads import lean_kernel, parallel_map, row_blocks

LEAF = -1
SPREAD = -1

NODE = np.dtype([("threshold", "f8"), ("feature", "i4"), ("child", "i4"), ("missing", "i4"), ("route", "i4")])
"""How a node sends a row on. Its children are consecutive and come after it; branch b leads to `child + b`.

feature:   the column that is tested, or LEAF.
threshold: a number takes branch 0 when it is at most this, and otherwise branch 1. NaN for a category.
route:     for a category, where its entry starts in the tree's `routes` (see `route_entry`).
missing:   the branch of a missing value, and of a level that the entry does not list. With SPREAD, a
           missing value goes down every branch in proportion to the children's weights, and such a level
           takes the node's own value.
"""

_ROWS_IN_STEP = 256
_ROWS_IN_BLOCK = 4096
_MOST_PARTS = 100_000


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

    @property
    def node_count(self) -> int:
        return len(self.nodes)

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.branches == 0))

    @property
    def max_depth(self) -> int:
        return sum(1 for _ in self.generations()) - 1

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
        return self.descend(matrix, np.arange(len(matrix)), np.zeros(len(matrix), np.int32))

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """The value of each row's leaf. A row that is spread gets the weighted mean over its leaves."""
        stops = self.apply(matrix)
        values = self.value.take(stops, axis=0)
        rows = np.flatnonzero(self.branches[stops])
        values[rows] = 0
        width = values.shape[1]
        for arrived, nodes, parts in self.arrivals(matrix, rows, stops[rows]):
            cells = arrived[:, None] * width + np.arange(width)
            np.add.at(values.reshape(-1), cells.ravel(), (parts[:, None] * self.value[nodes]).ravel())
        return values

    def arrivals(
        self, matrix: np.ndarray, rows: np.ndarray, stops: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Spread rows on from where they stopped. Yield batches of (rows, final nodes, parts of the rows)."""
        pending = [(rows, stops, np.ones(len(rows)))] if len(rows) else []
        while pending:
            rows, stops, parts = pending.pop()
            if len(rows) > 1 and self.branches[stops].sum() > _MOST_PARTS:
                pending += [(rows[half::2], stops[half::2], parts[half::2]) for half in (0, 1)]
                continue
            spreads = (self.branches[stops] > 0) & np.isnan(matrix[rows, self.nodes["feature"][stops]])
            yield rows[~spreads], stops[~spreads], parts[~spreads]
            if spreads.any():
                rows, stops, parts = rows[spreads], stops[spreads], parts[spreads]
                counts, children = self.branches[stops], self.children(stops)
                rows = np.repeat(rows, counts)
                parts = np.repeat(parts / self.weight[stops], counts) * self.weight[children]
                pending.append((rows, self.descend(matrix, rows, children.astype(np.int32)), parts))

    def descend(self, matrix: np.ndarray, rows: np.ndarray, at: np.ndarray) -> np.ndarray:
        """Move each of the rows on from its node in `at` (int32), which is overwritten and returned."""
        cells, row_step, column_step = flat_cells(matrix)

        def descend_block(block: slice) -> None:
            starts = rows[block] * row_step
            descend(self.nodes, self.routes, cells, column_step, starts, at[block], moving_buffer())

        parallel_map(descend_block, row_blocks(len(rows), _ROWS_IN_BLOCK))
        return at


def route_entry(levels: Sequence[int], branches: Sequence[int]) -> list[int]:
    """What a node on a category adds to `routes` (int32): a count, its levels ascending, their branches.

    >>> route_entry([0, 2, 5], [1, 0, 1])
    [3, 0, 2, 5, 1, 0, 1]
    """
    return [len(levels), *levels, *branches]


def shares(totals: np.ndarray) -> np.ndarray:
    """Scale to a sum of 1, unless all are 0."""
    return totals / (totals.sum() or 1.0)


def flat_cells(matrix: np.ndarray) -> tuple[np.ndarray, int, int]:
    """The cells and the steps between rows and between columns, so that one kernel serves either layout."""
    by_column = matrix.flags.f_contiguous
    cells = matrix.ravel("F" if by_column else "C")
    cells.flags.writeable = False
    return (cells, 1, len(matrix)) if by_column else (cells, matrix.shape[1], 1)


def moving_buffer() -> np.ndarray:
    return np.empty(_ROWS_IN_STEP, np.uint32)


@lean_kernel
def descend(
    nodes: np.ndarray,
    routes: np.ndarray,
    cells: np.ndarray,
    column_step: int,
    starts: np.ndarray,
    at: np.ndarray,
    moving: np.ndarray,
) -> None:
    """Move each row, whose cells begin at `starts`, from its node in `at` until it stops.

    Many rows take one step each in turn, so that the processor overlaps their loads and guesses no branch.
    Unsigned indices spare Numba's test for negative ones.
    """
    for first in range(0, len(at), len(moving)):
        count = 0
        for item in range(first, min(first + len(moving), len(at))):
            moving[np.uint64(count)] = item
            count += nodes[np.uint32(at[np.uint64(item)])].feature != LEAF
        while count:
            still = 0
            for place in range(count):
                item = moving[place]
                node = nodes[np.uint32(at[item])]
                cell = cells[np.uint64(starts[item] + node.feature * column_step)]
                branch = np.int64(cell > node.threshold)
                if np.isnan(cell - node.threshold):
                    branch = np.int64(node.missing)
                    if not np.isnan(cell):
                        listed = np.int64(routes[node.route])
                        found, span = node.route + 1, listed
                        while span > 1:
                            half = span >> 1
                            found += half * (routes[np.uint64(found + half)] <= cell)
                            span -= half
                        if routes[found] == cell:
                            branch = np.int64(routes[found + listed])
                    if branch == SPREAD:
                        continue
                child = np.uint32(node.child + branch)
                at[item] = child
                moving[np.uint64(still)] = item
                still += nodes[child].feature != LEAF
            count = still
