"""Bottom-up hierarchical clustering (AGNES)."""

from typing import Any

import numpy as np

from assay.errors import InputError
from assay.models.checks import check_choice
from assay.models.cluster.distances import as_columns, distance_matrix, from_reduced, measure
from assay.models.cluster.hierarchy import Hierarchy
from assay.models.cluster.sampling import MOST_ROWS
from assay.models.threads import inner_kernel, kernel

LINKAGES = ("ward", "average", "complete", "single")
WARD, AVERAGE = 0, 1


class AgglomerativeClustering(Hierarchy):
    """Start with a cluster for each row, and merge the two nearest clusters until one is left.

    Two clusters are as far apart as their nearest rows (`single`), their farthest (`complete`), the mean over
    their pairs (`average`), or √(2 × the rise in the sum of squares that merging causes) (`ward`).

    >>> model = AgglomerativeClustering(linkage="average").fit([[0], [2], [10], [13]])
    >>> model.labels_.tolist(), model.distances_.tolist()
    ([0, 0, 1, 1], [2.0, 3.0, 10.5])
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: str = "euclidean",
        p: float | None = None,
        linkage: str = "ward",
        distance_threshold: float | None = None,
        max_rows: int | None = MOST_ROWS,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.p = p
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.max_rows = max_rows
        self.random_state = random_state

    def _links(self, rows: np.ndarray, p: float) -> tuple[np.ndarray, np.ndarray]:
        check_choice("linkage", self.linkage, LINKAGES)
        if self.linkage == "ward" and p != 2:
            raise InputError(
                f"Ward's linkage needs Euclidean distances, not {self.metric}."
                " Choose linkage 'average', 'complete' or 'single'."
            )
        ends, heights = np.empty((len(rows) - 1, 2), np.intp), np.empty(len(rows) - 1)
        if self.linkage == "single":
            _spanning_tree(rows, as_columns(rows), np.arange(len(rows)), p, ends, heights)
            return ends, from_reduced(heights, p)
        _chain(distance_matrix(rows, rows, p), LINKAGES.index(self.linkage), ends, heights)
        return ends, heights


@kernel
def _spanning_tree(
    rows: np.ndarray,
    columns: np.ndarray,
    outside: np.ndarray,
    p: float,
    ends: np.ndarray,
    heights: np.ndarray,
) -> None:
    """Prim's algorithm. The rows outside the tree are kept together at the front of `columns`."""
    count = len(rows)
    reduced, gaps, sources = np.empty(count), np.full(count, np.inf), np.empty(count, np.intp)
    place = 0
    for step in range(count - 1):
        newest, left = outside[place], count - 1 - step
        outside[place], gaps[place], sources[place] = outside[left], gaps[left], sources[left]
        for f in range(len(columns)):
            columns[f, place] = columns[f, left]
        measure(rows[newest], columns, np.intp(0), left, p, reduced)
        place, least = 0, np.inf
        for j in range(left):
            if reduced[j] < gaps[j]:
                gaps[j], sources[j] = reduced[j], newest
            if gaps[j] < least:
                place, least = j, gaps[j]
        ends[step, 0], ends[step, 1], heights[step] = sources[place], outside[place], gaps[place]


@kernel
def _chain(matrix: np.ndarray, linkage: int, ends: np.ndarray, heights: np.ndarray) -> None:
    """Follow nearest neighbours until two are each other's, and merge those into the later one's line."""
    count = len(matrix)
    sizes, chain, length = np.ones(count), np.empty(count, np.intp), 0
    remaining = np.arange(count)
    for step in range(count - 1):
        clusters = remaining[: count - step]
        if length == 0:
            chain[0], length = clusters[0], 1
        while True:
            x = chain[length - 1]
            y = chain[length - 2] if length > 1 else -1  # On a tie it stays the nearest, so the chain ends.
            height = matrix[x, y] if length > 1 else np.inf
            for other in clusters:
                if matrix[x, other] < height and other != x:
                    y, height = other, matrix[x, other]
            if length > 1 and y == chain[length - 2]:
                break
            chain[length] = y
            length += 1
        length -= 2
        x, y = min(x, y), max(x, y)
        ends[step, 0], ends[step, 1], heights[step] = x, y, height
        kept = 0
        for other in clusters:
            to_x, to_y = matrix[x, other], matrix[y, other]
            matrix[y, other] = matrix[other, y] = _merged(
                linkage, to_x, to_y, height, sizes[x], sizes[y], sizes[other]
            )
            remaining[kept] = other
            kept += other != x
        sizes[y] += sizes[x]


@inner_kernel
def _merged(
    linkage: int, to_a: float, to_b: float, height: float, size_a: float, size_b: float, size: float
) -> float:
    """Lance and Williams's distance to the union of a and b, from a cluster of the given size."""
    if linkage == WARD:
        share = 1.0 / (size_a + size_b + size)
        squares = (size + size_a) * share * to_a * to_a + (size + size_b) * share * to_b * to_b
        return np.sqrt(squares - size * share * height * height)
    if linkage == AVERAGE:
        return (size_a * to_a + size_b * to_b) / (size_a + size_b)
    return to_a if to_a > to_b else to_b
