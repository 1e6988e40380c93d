"""What the bottom-up and the top-down method share: the tree of merges, its cuts, and rows outside it."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
import pandas as pd

from assay.errors import InputError
from assay.models.checks import check_number
from assay.models.cluster import checks
from assay.models.cluster.distances import distances_under
from assay.models.cluster.sampling import SampleClusterer
from assay.models.threads import inner_kernel, kernel


@dataclass(eq=False, repr=False)
class Hierarchy(SampleClusterer):
    """A tree of merges over the rows.

    Parameters
    ----------
    n_clusters, distance_threshold
        Where the tree is cut: into so many clusters, or at this height. Set one, and the other to None.
    metric, p
        "euclidean", "manhattan", "chebyshev", or "minkowski" with the power `p`. Also "cosine" and the other
        `LIBRARY_METRICS`, a function of two rows, or "precomputed", where X holds the distances.
    max_rows, random_state
        More rows than this are sampled with that seed, and a warning says so. None takes them all.

    Attributes
    ----------
    labels_, n_clusters_
        Each row's cluster, numbered in the order of first appearance, and how many there are.
    merges_
        The tree, as a SciPy linkage matrix.
    children_, distances_, n_leaves_
        The two nodes of each merge, its height, and the number of rows in the tree.
    coefficient_
        One less the mean height of a row's first merge, as a share of the last merge's.
    """

    n_clusters: int | None = 2
    _: KW_ONLY
    distance_threshold: float | None = None

    def _links(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row from each side of every merge, and the heights. Equal heights merge in the order given."""
        raise NotImplementedError

    def _build(self, rows: np.ndarray) -> np.ndarray:
        self._draw_sample(rows, self.max_rows)
        self._check_cut(len(self.rows_))
        ends, heights = self._links(rows if self._is_precomputed else self.rows_)
        order = np.argsort(heights, kind="stable")
        self.merges_ = _link(ends[order], heights[order])
        self.children_, self.distances_ = self.merges_[:, :2].astype(np.intp), heights[order]
        self.n_leaves_ = len(self.rows_)
        first_heights = np.repeat(self.distances_, 2)[self.children_.ravel() < self.n_leaves_]
        self.coefficient_ = float(1 - first_heights.mean() / heights.max()) if heights.any() else 0.0
        return self.children_

    def _distances(self, X: np.ndarray) -> np.ndarray:
        """A matrix that the caller may write."""
        matrix = (
            np.add(X, X.T, order="C") / 2
            if self._is_precomputed
            else distances_under(self.metric, self.p, X, X)
        )
        np.fill_diagonal(matrix, 0)
        return matrix

    def _check_cut(self, rows: int) -> None:
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise InputError("Set exactly one of n_clusters and distance_threshold, and the other to None.")
        if self.n_clusters is None:
            check_number("distance_threshold", self.distance_threshold)
        else:
            checks.check_cluster_count("n_clusters", self.n_clusters, rows)

    def _cut(self, rows: np.ndarray, children: np.ndarray) -> Self:
        self.n_clusters_ = self.n_clusters or int((self.distances_ >= self.distance_threshold).sum()) + 1
        labels = pd.factorize(branches_at(children, self.n_clusters_))[0]
        self._spread_labels(rows, self.sample_indices_, labels)
        return self


def branches_at(children: np.ndarray, count: int) -> np.ndarray:
    """The node above each leaf once the last `count` − 1 merges are undone."""
    leaves = len(children) + 1
    parents = np.arange(2 * leaves - count)
    parents[children[: leaves - count]] = np.arange(leaves, len(parents))[:, None]
    return all_roots(parents)[:leaves]


def all_roots(parents: np.ndarray) -> np.ndarray:
    """The root above each node of a forest. Each step doubles how far up the pointers reach."""
    while not np.array_equal(higher := parents[parents], parents):
        parents = higher
    return parents


@inner_kernel
def find_root(parents: np.ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def _link(ends: np.ndarray, heights: np.ndarray) -> np.ndarray:
    count = len(heights) + 1
    merges, parents, sizes = np.empty((count - 1, 4)), np.arange(2 * count - 1), np.ones(2 * count - 1)
    for step in range(count - 1):
        a, b = find_root(parents, ends[step, 0]), find_root(parents, ends[step, 1])
        parents[a] = parents[b] = count + step
        merges[step, 0], merges[step, 1] = (a, b) if a < b else (b, a)
        merges[step, 2] = heights[step]
        merges[step, 3] = sizes[count + step] = sizes[a] + sizes[b]
    return merges
