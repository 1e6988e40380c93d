"""Spectral clustering."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse
from sklearn.utils import Tags

from assay.errors import InputError
from assay.models.checks import check_choice, check_count, check_number, check_positive
from assay.models.cluster import checks
from assay.models.cluster.distances import PRECOMPUTED, distance_matrix, norm_order
from assay.models.cluster.kmeans import KMeans
from assay.models.cluster.laplacian import Spectrum, lowest_spectrum
from assay.models.cluster.neighbours import nearest
from assay.models.cluster.sampling import SampleClusterer
from assay.models.docstrings import with_inherited_docs
from assay.models.inputs import read_sparse
from assay.models.threads import parallel_map, row_blocks


@with_inherited_docs
@dataclass(eq=False, repr=False)
class SpectralClustering(SampleClusterer):
    """Run k-means on the lowest k eigenvectors of the similarity graph's Laplacian, I − D⁻¹W.

    W is exp(−gamma d²) for `rbf`. For `nearest_neighbors` it is 1 where two rows are each among the other's
    `n_neighbors` nearest, itself included, and ½ where only one is. If the graph falls into k parts or more,
    the k largest are the clusters. Any other row, and a new one, takes the cluster of its nearest row.

    Parameters
    ----------
    n_clusters, n_components
        The number of clusters, and of eigenvectors: as many, by default.
    affinity
        "rbf" with `gamma`, "nearest_neighbors" with `n_neighbors`, or "precomputed", where X is W, dense or
        sparse.
    gamma, n_neighbors
        See `affinity`.
    metric, p
        The distance d: "euclidean", "manhattan", "chebyshev", or "minkowski" with the power `p`.
    assign_labels, n_init
        "kmeans" with its number of starts, or "cluster_qr", which draws nothing.
    max_rows
        With "rbf", more rows than this are sampled, and a warning says so.
    random_state
        Seeds the sample and k-means.
    degree, coef0, kernel_params
        Of scikit-learn's other affinities, which are refused.
    eigen_solver, eigen_tol, n_jobs, verbose
        scikit-learn's routes to the same answer. They are checked, and change nothing.

    Attributes
    ----------
    labels_
        Each row's cluster.
    eigenvalues_
        The Laplacian's lowest, one for each cluster.
    affinity_matrix_, n_connected_components_
        W, computed again when it is read, and the number of its connected parts.

    Examples
    --------
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> SpectralClustering(2, affinity="nearest_neighbors", n_neighbors=3).fit(X).labels_.tolist()
    [0, 0, 0, 1, 1, 1]
    """

    n_clusters: int = 8
    _: KW_ONLY
    affinity: str = "rbf"
    gamma: float = 1.0
    n_neighbors: int = 10
    n_init: int = 10
    random_state: Any = None
    n_components: int | None = None
    assign_labels: str = "kmeans"
    eigen_solver: str | None = None
    eigen_tol: float | str = "auto"
    degree: float = 3
    coef0: float = 1
    kernel_params: dict[str, Any] | None = None
    n_jobs: int | None = None
    verbose: int = False

    @property
    def affinity_matrix_(self) -> Any:
        if self._is_precomputed or not hasattr(self, "rows_"):
            raise AttributeError("affinity_matrix_ is computed from fitted rows. A given matrix is not kept.")
        graph = self._graph(self.rows_)
        return graph + (sparse.eye_array if sparse.issparse(graph) else np.eye)(len(self.rows_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._is_precomputed
        return tags

    @property
    def _is_precomputed(self) -> bool:
        return self.affinity == PRECOMPUTED

    def _nearest_given(self, similarities: np.ndarray) -> np.ndarray:
        return similarities.argmax(axis=1)

    def _read(self, X: Any) -> Any:
        check_choice("affinity", self.affinity, ["rbf", "nearest_neighbors", PRECOMPUTED])
        check_choice("assign_labels", self.assign_labels, ["kmeans", "cluster_qr"])
        if self.assign_labels == "cluster_qr" and self.n_components is not None:
            raise InputError("cluster_qr takes one eigenvector for each cluster. Leave n_components out.")
        check_positive("gamma", self.gamma)
        check_count("n_neighbors", self.n_neighbors, 2)
        check_count("n_init", self.n_init)
        check_choice("eigen_solver", self.eigen_solver or "arpack", ["arpack", "lobpcg", "amg"])
        if self.eigen_tol != "auto":
            check_number("eigen_tol", self.eigen_tol)
        checks.check_jobs(self.n_jobs)
        checks.check_verbose(self.verbose)
        if self._is_precomputed and sparse.issparse(X):
            return read_sparse(self, X)
        return checks.learn_rows(self, X)

    def _build(self, rows: Any) -> Spectrum:
        self._draw_sample(rows, self.max_rows if self.affinity == "rbf" else None)
        checks.check_cluster_count("n_clusters", self.n_clusters, len(self.rows_))
        if self.n_components is not None:
            checks.check_cluster_count("n_components", self.n_components, len(self.rows_))
        graph = self._graph(rows if self._is_precomputed else self.rows_)
        return lowest_spectrum(graph, max(self.n_clusters, self.n_components or 0))

    def _graph(self, rows: Any) -> Any:
        if self._is_precomputed:
            return rows - sparse.diags_array(rows.diagonal())
        p = norm_order(self.metric, self.p)
        if self.affinity == "rbf":
            return _gaussian_graph(rows, self.gamma, p)
        return _neighbour_graph(rows, self.n_neighbors, p)

    def _cut(self, rows: np.ndarray, spectrum: Spectrum) -> Self:
        k, self.n_connected_components_ = self.n_clusters, int(spectrum.parts.max()) + 1
        self.eigenvalues_ = spectrum.values[:k]
        if self.n_connected_components_ >= k:
            labels = spectrum.parts
        elif self.assign_labels == "cluster_qr":
            labels = _labels_by_qr(spectrum.vectors[:, :k])
        else:
            means = KMeans(k, n_init=self.n_init, random_state=self.random_state)
            embedding = spectrum.vectors[:, : self.n_components or k].copy()
            labels = means.fit_rows(embedding, np.ones(len(self.rows_))).labels_
        if self._is_precomputed:  # A stray part is near no other, so it joins the largest.
            labels = np.where(labels < k, labels, 0)
        kept = labels < k
        self._spread_labels(rows, self.sample_indices_[kept], labels[kept])
        return self


def _labels_by_qr(embedding: np.ndarray) -> np.ndarray:
    """Turn the axes towards the most independent rows, and give each row its nearest (Damle et al., 2019)."""
    pivots = linalg.qr(embedding.T, mode="r", pivoting=True)[1][: embedding.shape[1]]
    rotation = linalg.polar(embedding[pivots].T)[0]
    return np.abs(embedding @ rotation).argmax(axis=1)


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
