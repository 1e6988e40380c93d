"""Bottom-up hierarchical clustering (AGNES)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from assay.errors import InputError
from assay.models.checks import check_choice, check_flag
from assay.models.cluster.distances import (
    NORMS,
    as_columns,
    from_reduced,
    measure,
    norm_order,
)
from assay.models.cluster.hierarchy import Hierarchy
from assay.models.docstrings import with_inherited_docs
from assay.models.threads import inner_kernel, kernel

LINKAGES = ("ward", "average", "complete", "single")
WARD, AVERAGE, COMPLETE = 0, 1, 2


@with_inherited_docs
@dataclass(eq=False, repr=False, kw_only=True)
class AgglomerativeClustering(Hierarchy):
    """Start with a cluster for each row, and merge the two nearest clusters until one is left.

    Two clusters are as far apart as their nearest rows (`single`), their farthest (`complete`), the mean over
    their pairs (`average`), or √(2 × the rise in the sum of squares that merging causes) (`ward`).

    Parameters
    ----------
    linkage
        "ward", "average", "complete" or "single".
    connectivity
        Must be None: any two clusters may merge.
    memory, compute_full_tree, compute_distances
        scikit-learn's routes to the same answer. They are checked, and change nothing.

    Attributes
    ----------
    n_connected_components_
        Always 1.

    Examples
    --------
    >>> model = AgglomerativeClustering(linkage="average").fit([[0], [2], [10], [13]])
    >>> model.labels_.tolist(), model.distances_.tolist()
    ([0, 0, 1, 1], [2.0, 3.0, 10.5])
    """

    linkage: str = "ward"
    connectivity: Any = None
    memory: Any = None
    compute_full_tree: bool | str = "auto"
    compute_distances: bool = False

    @property
    def n_connected_components_(self) -> int:
        check_is_fitted(self)
        return 1

    def _links(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._check_settings()
        if self.linkage == "single" and self.metric in NORMS:  # It needs no matrix of all pairs.
            p = norm_order(self.metric, self.p)
            ends, heights = _spanning_tree(X, as_columns(X), p)
            return ends, from_reduced(heights, p)
        return _chain(self._distances(X), LINKAGES.index(self.linkage))

    def _check_settings(self) -> None:
        check_choice("linkage", self.linkage, LINKAGES)
        check_flag("compute_distances", self.compute_distances)
        if self.compute_full_tree != "auto":
            check_flag("compute_full_tree", self.compute_full_tree)
        if not (self.memory is None or isinstance(self.memory, str) or hasattr(self.memory, "cache")):
            raise InputError(f"memory is {self.memory!r}. Give None, a folder or a joblib.Memory.")
        if self.connectivity is not None:
            raise InputError(
                "Merges cannot be limited by connectivity. Leave it None, or use scikit-learn's class."
            )
        if self.linkage == "ward" and not (self.metric in NORMS and norm_order(self.metric, self.p) == 2):
            raise InputError(
                f"Ward's linkage needs Euclidean distances, not {self.metric}."
                " Choose linkage 'average', 'complete' or 'single'."
            )


@kernel
def _spanning_tree(rows: np.ndarray, columns: np.ndarray, p: float) -> tuple[np.ndarray, np.ndarray]:
    """Prim's algorithm. The rows outside the tree are kept together at the front of `columns`."""
    count = len(rows)
    ends, heights = np.empty((count - 1, 2), np.intp), np.empty(count - 1)
    outside, gaps, sources = np.arange(count), np.full(count, np.inf), np.empty(count, np.intp)
    reduced = np.empty(count)
    place = 0
    for step in range(count - 1):
        newest, left = outside[place], count - 1 - step
        outside[place], gaps[place], sources[place] = outside[left], gaps[left], sources[left]
        for f in range(len(columns)):
            columns[f, place] = columns[f, left]
        measure(rows[newest], columns, np.intp(0), left, p, reduced)
        for j in range(left):
            gap, source = gaps[j], sources[j]
            gaps[j], sources[j] = (reduced[j], newest) if reduced[j] < gap else (gap, source)
        place = _lowest(gaps[:left])
        ends[step, 0], ends[step, 1], heights[step] = sources[place], outside[place], gaps[place]
    return ends, heights


@kernel
def _chain(matrix: np.ndarray, linkage: int) -> tuple[np.ndarray, np.ndarray]:
    """Follow nearest neighbours until two are each other's, and merge those into the later one's line.

    Writing a merge down the matrix's column would miss the cache at every line. Instead a line catches up on
    the merges that it has missed when it is next read. With `_lowest`, that halves the time on 10,000 rows.
    """
    count = len(matrix)
    ends, heights = np.empty((count - 1, 2), np.intp), np.empty(count - 1)
    sizes, merged_sizes = np.empty(count), np.empty((count, 2))
    chain, caught_up = np.empty(count, np.intp), np.empty(count, np.intp)
    for i in range(count):
        matrix[i, i], sizes[i], caught_up[i] = np.inf, 1.0, 0
    length = first = 0
    for step in range(count - 1):
        if length == 0:
            while caught_up[first] < 0:
                first += 1
            chain[0], length = first, 1
        while True:
            for x in chain[length - 2 if length > 1 else 0 : length]:
                for missed in range(caught_up[x], step):
                    a, b = np.uintp(ends[missed, 0]), np.uintp(ends[missed, 1])
                    size_a, size_b = merged_sizes[missed, 0], merged_sizes[missed, 1]
                    joined = _merged(
                        linkage, matrix[x, a], matrix[x, b], heights[missed], size_a, size_b, sizes[x]
                    )
                    matrix[x, a], matrix[x, b] = np.inf, joined
                caught_up[x] = step
            x = chain[length - 1]
            y = _lowest(matrix[x])
            if length > 1 and matrix[x, chain[length - 2]] <= matrix[x, y]:
                break
            chain[length] = y
            length += 1
        length -= 2
        x, y = (chain[length], x) if chain[length] < x else (x, chain[length])
        height, size_x, size_y = matrix[x, y], sizes[x], sizes[y]
        ends[step, 0], ends[step, 1], heights[step] = x, y, height
        merged_sizes[step, 0], merged_sizes[step, 1] = size_x, size_y
        _merge_lines(linkage, matrix[x], matrix[y], height, size_x, size_y, sizes)
        matrix[y, x] = matrix[y, y] = np.inf
        sizes[y], caught_up[x], caught_up[y] = size_x + size_y, -1, step + 1
    return ends, heights


@inner_kernel
def _merge_lines(
    linkage: int, a: np.ndarray, b: np.ndarray, height: float, size_a: float, size_b: float, sizes: np.ndarray
) -> None:
    for i in range(len(b)):
        b[i] = _merged(linkage, a[i], b[i], height, size_a, size_b, sizes[i])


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
    return max(to_a, to_b) if linkage == COMPLETE else min(to_a, to_b)


@inner_kernel
def _lowest(values: np.ndarray) -> int:
    """The first place of the least value. Positive floats order like their bits, which vectorise."""
    bits = values.view(np.int64)
    least, first = bits[0], 0
    for start in range(0, len(bits), 256):
        low = least
        for i in range(np.uintp(start), np.uintp(start + 256 if start + 256 < len(bits) else len(bits))):
            low = bits[i] if bits[i] < low else low
        if low < least:
            least, first = low, start
    while bits[first] != least:
        first += 1
    return first
