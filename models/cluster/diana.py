"""Top-down hierarchical clustering (DIANA)."""

import numpy as np

from assay.models.cluster.hierarchy import Hierarchy
from assay.models.docstrings import with_inherited_docs
from assay.models.threads import inner_kernel, kernel

TIE = 1e-13
"""Totals that differ by no more than this share differ only by rounding."""


@with_inherited_docs
class DIANA(Hierarchy):
    """Start with one cluster, and split the one of largest diameter until every row is alone.

    The row with the largest mean distance to the others starts a splinter group. Then, one at a time, the row
    whose mean distance to the rest most exceeds its mean distance to the group joins it, until none does.
    The height of a split is the diameter of the cluster that it divides.

    Examples
    --------
    >>> DIANA().fit([[0], [1], [2], [10], [11], [12.5]]).labels_.tolist()
    [0, 0, 0, 1, 1, 1]
    """

    def _links(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        order, heights = np.arange(len(X)), np.empty(len(X) - 1)
        _divide(self._distances(X), order, heights)
        # As in R, of two splits at one height the one earlier in the order is cut first.
        return np.column_stack([order[:-1], order[1:]])[::-1], heights[::-1]


@kernel
def _divide(matrix: np.ndarray, order: np.ndarray, heights: np.ndarray) -> None:
    """Order the rows so that every cluster is a run, and note the height of the split between each two.

    A row keeps its total distance within its cluster, and its farthest member, from one split to the next.
    Both are found afresh only when that member has left, so peeling off outliers does not take cubic time.
    """
    count = len(matrix)
    totals, farthest, cluster_starts = np.empty(count), np.arange(count), np.zeros(count, np.intp)
    to_group, in_group, leavers = np.empty(count), np.empty(count, np.bool_), np.empty(count, np.intp)
    stack = np.empty((count + 1, 2), np.intp)
    stack[0, 0], stack[0, 1], waiting = 0, count, 1
    while waiting:
        waiting -= 1
        start, stop = stack[waiting, 0], stack[waiting, 1]
        if stop - start < 2:
            continue
        members, diameter = order[start:stop], 0.0
        for row in members:
            if farthest[row] == row or cluster_starts[farthest[row]] != start:
                totals[row], farthest[row] = _total_and_farthest(matrix[row], members)
            reach = float(matrix[row, farthest[row]])
            diameter = reach if reach > diameter else diameter
        _splinter(matrix, members, totals, to_group, in_group)
        stayed = left = 0
        for place in range(len(members)):
            row = members[place]
            totals[row] = to_group[place] if in_group[place] else totals[row] - to_group[place]
            if in_group[place] == in_group[0]:
                members[stayed] = row
                stayed += 1
            else:
                leavers[left] = row
                left += 1
        for place in range(left):
            members[stayed + place], cluster_starts[leavers[place]] = leavers[place], start + stayed
        heights[start + stayed - 1] = diameter
        stack[waiting, 1] = stack[waiting + 1, 0] = start + stayed
        stack[waiting + 1, 1] = stop
        waiting += 2


@inner_kernel
def _total_and_farthest(distances: np.ndarray, members: np.ndarray) -> tuple[float, int]:
    """The total distance to the members, and the last of the farthest: ties are split off from the front."""
    total, largest, farthest = 0.0, 0.0, members[0]
    for member in members:
        distance = distances[np.uintp(member)]
        total += distance
        if distance >= largest:
            largest, farthest = distance, member
    return total, farthest


@inner_kernel
def _splinter(
    matrix: np.ndarray, members: np.ndarray, totals: np.ndarray, to_group: np.ndarray, in_group: np.ndarray
) -> None:
    """Mark the splinter group, and total each member's distances to it. Ties go to the earlier row."""
    size, mover = len(members), 0
    for place in range(size):
        to_group[place], in_group[place] = 0.0, False
        if totals[members[place]] > totals[members[mover]] * (1 + TIE):
            mover = place
    for moved in range(1, size):
        in_group[mover] = True
        moving, rest, mover, best = members[mover], size - moved - 1, -1, 0.0
        for place in range(size):
            row = np.uintp(members[place])
            to_group[place] += matrix[moving, row]
            # The difference of the two means, multiplied by both counts.
            gain = totals[row] * moved - to_group[place] * (size - 1)
            if gain > best + TIE * totals[row] * moved and rest and not in_group[place]:
                mover, best = place, gain
        if mover < 0:
            return
