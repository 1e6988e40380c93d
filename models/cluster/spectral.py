"""Spectral clustering."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone

from assay.models.checks import check_choice, check_count, check_positive
from assay.models.cluster import checks
from assay.models.cluster.distances import distance_matrix, norm_order
from assay.models.cluster.kmeans import KMeans
from assay.models.cluster.laplacian import Spectrum, lowest_spectrum
from assay.models.cluster.neighbours import nearest
from assay.models.cluster.sampling import MOST_ROWS, SampleClusterer
from assay.models.threads import parallel_map, row_blocks


class SpectralClustering(SampleClusterer):
    """Run k-means on the lowest k eigenvectors of the similarity graph's Laplacian, I − D⁻¹W.

    W is exp(−gamma d²) for `rbf`. For `nearest_neighbors` it is 1 where two rows are each among the other's
    `n_neighbors` nearest, itself included, and ½ where only one is. If the graph falls into k parts or more,
    the k largest are the clusters. Any other row, and a new one, takes the cluster of its nearest row.

    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> SpectralClustering(2, affinity="nearest_neighbors", n_neighbors=3).fit(X).labels_.tolist()
    [0, 0, 0, 1, 1, 1]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        affinity: str = "rbf",
        gamma: float = 1.0,
        n_neighbors: int = 10,
        metric: str = "euclidean",
        p: float | None = None,
        n_init: int = 10,
        max_rows: int | None = MOST_ROWS,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.affinity = affinity
        self.gamma = gamma
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.p = p
        self.n_init = n_init
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = checks.learn_rows(self, X)
        checks.check_cluster_count("n_clusters", self.n_clusters, len(rows))
        return self._label(rows, self._decompose(rows, self.n_clusters))

    def fit_each(self, search: Sequence[dict[str, Any]], X: Any, y: Any = None, **fit: Any) -> Iterator[Self]:
        """Settings that differ only in `n_clusters` share one graph and its eigenvectors."""
        if not search or any(settings.keys() != {"n_clusters"} for settings in search):
            yield from super().fit_each(search, X, y, **fit)
            return
        shared = clone(self)
        rows = checks.learn_rows(shared, X)
        for settings in search:
            checks.check_cluster_count("n_clusters", settings["n_clusters"], len(rows))
        spectrum = shared._decompose(rows, max(settings["n_clusters"] for settings in search))
        for settings in search:
            yield copy.copy(shared).set_params(**settings)._label(rows, spectrum)

    def _decompose(self, rows: np.ndarray, count: int) -> Spectrum:
        check_choice("affinity", self.affinity, ["rbf", "nearest_neighbors"])
        check_positive("gamma", self.gamma)
        check_count("n_neighbors", self.n_neighbors, 2)
        check_count("n_init", self.n_init)
        p, dense = norm_order(self.metric, self.p), self.affinity == "rbf"
        self._draw_sample(rows, self.max_rows if dense else None)
        checks.check_cluster_count("n_clusters", count, len(self.rows_))
        graph = (
            _gaussian_graph(self.rows_, self.gamma, p)
            if dense
            else _neighbour_graph(rows, self.n_neighbors, p)
        )
        return lowest_spectrum(graph, count)

    def _label(self, rows: np.ndarray, spectrum: Spectrum) -> Self:
        k, self.n_connected_components_ = self.n_clusters, int(spectrum.parts.max()) + 1
        self.eigenvalues_ = spectrum.values[:k]
        if self.n_connected_components_ >= k:
            labels = spectrum.parts
        else:
            means = KMeans(k, n_init=self.n_init, random_state=self.random_state)
            labels = means.fit_rows(spectrum.vectors[:, :k].copy(), np.ones(len(self.rows_))).labels_
        kept = labels < k
        self._spread_labels(rows, self.sample_indices_[kept], labels[kept])
        return self


def _gaussian_graph(rows: np.ndarray, gamma: float, p: float) -> np.ndarray:
    graph = distance_matrix(rows, rows, p)

    def weigh(block: slice) -> None:
        exponents = graph[block] ** 2 * -gamma
        # Links this weak carry nothing, and their products would be slow subnormal numbers.
        graph[block] = np.exp(np.maximum(exponents, -200)) * (exponents > -200)

    parallel_map(weigh, row_blocks(len(rows), 64))
    np.fill_diagonal(graph, 0)
    return graph


def _neighbour_graph(rows: np.ndarray, n_neighbors: int, p: float) -> sparse.csr_array:
    count = len(rows)
    targets = nearest(rows, rows, min(n_neighbors, count), p)[1]
    sources = np.broadcast_to(np.arange(count)[:, None], targets.shape)
    links = sources != targets
    ends = np.concatenate([sources[links], targets[links]]), np.concatenate([targets[links], sources[links]])
    return sparse.csr_array((np.full(len(ends[0]), 0.5), ends), shape=(count, count))
