"""DBSCAN."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClusterMixin
from sklearn.utils import Tags

from assay.errors import InputError
from assay.models.base import Estimator
from assay.models.checks import check_choice, check_count, check_positive
from assay.models.cluster import checks
from assay.models.cluster.density import NOISE, dense_clusters, graph_clusters
from assay.models.cluster.distances import NORMS, PRECOMPUTED, TILE, distances_under, norm_order, to_reduced
from assay.models.cluster.neighbours import nearest_under
from assay.models.cluster.selection import suggest_eps
from assay.models.inputs import check_weights
from assay.models.threads import row_blocks


@dataclass(eq=False, repr=False)
class DBSCAN(ClusterMixin, Estimator):
    """Join core points that lie within `eps` of each other. Rows within `eps` of no core point are noise, -1.

    A core point has at least `min_samples` rows within `eps`, itself included. Clusters are numbered by their
    first core point, and a border row within reach of several takes the lowest number. `eps="auto"` takes the
    knee of the k-distance curve. A new row takes the cluster of the nearest core point within `eps`.

    Parameters
    ----------
    eps, min_samples
        The radius, or "auto", and the rows that a core point has within it.
    metric, p
        "euclidean", "manhattan", "chebyshev", or "minkowski" with the power `p`. Also "cosine" and the other
        `LIBRARY_METRICS`, a function of two rows, or "precomputed", where X holds the distances.
    metric_params
        May hold `p`, and nothing else.
    algorithm, leaf_size, n_jobs
        scikit-learn's routes to the same answer. They are checked, and change nothing.

    Attributes
    ----------
    labels_
        Each row's cluster, or -1.
    eps_
        The radius that was used.
    components_, core_sample_indices_
        The core points, and their places in X.
    n_features_in_, feature_names_in_
        The columns seen in `fit`.

    Examples
    --------
    >>> model = DBSCAN(eps=1, min_samples=2).fit([[0], [1], [5], [9], [10]])
    >>> model.labels_.tolist(), model.predict([[8.5], [20]]).tolist()
    ([0, 0, -1, 1, 1], [1, -1])
    """

    eps: float | str = 0.5
    _: KW_ONLY
    min_samples: int = 5
    metric: Any = "euclidean"
    p: float | None = None
    metric_params: dict[str, Any] | None = None
    algorithm: str = "auto"
    leaf_size: int = 30
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._check_settings()
        rows = checks.learn_rows(self, X)
        weights = check_weights(sample_weight, len(rows))
        if self.eps == "auto":
            self.eps_ = suggest_eps(rows, self.min_samples, metric=self.metric, p=self._power)
        else:
            self.eps_ = check_positive("eps", self.eps)
        if self.metric in NORMS:
            p = norm_order(self.metric, self._power)
            is_core, self.labels_ = dense_clusters(
                rows, weights, to_reduced(self.eps_, p), float(self.min_samples), p
            )
        else:
            is_core, self.labels_ = graph_clusters(self._neighbourhoods(rows), weights, self.min_samples)
        self.core_sample_indices_ = np.flatnonzero(is_core)
        self.components_ = rows.take(self.core_sample_indices_, axis=0)
        return self

    def predict(self, X: Any) -> np.ndarray:
        rows = checks.new_rows(self, X)
        if not len(self.components_):
            return np.full(len(rows), NOISE)
        if self.metric == PRECOMPUTED:
            to_cores = rows[:, self.core_sample_indices_]
            distances, cores = to_cores.min(axis=1), to_cores.argmin(axis=1)
        else:
            distances, cores = nearest_under(self.metric, self._power, self.components_, rows)
        return np.where(distances <= self.eps_, self.labels_[self.core_sample_indices_[cores]], NOISE)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == PRECOMPUTED
        return tags

    @property
    def _power(self) -> float | None:
        return (self.metric_params or {}).get("p", self.p)

    def _check_settings(self) -> None:
        check_count("min_samples", self.min_samples)
        check_choice("algorithm", self.algorithm, ["auto", "ball_tree", "kd_tree", "brute"])
        check_count("leaf_size", self.leaf_size)
        checks.check_jobs(self.n_jobs)
        if set(self.metric_params or ()) - {"p"}:
            raise InputError(
                "metric_params may hold only 'p'. For any other, give metric a function of two rows."
            )
        if self.eps == "auto" and self.metric not in NORMS:
            raise InputError(f"eps cannot be suggested under metric={self.metric!r}. Give eps a number.")

    def _neighbourhoods(self, rows: np.ndarray) -> sparse.csr_array:
        if self.metric == PRECOMPUTED:
            checks.check_pairwise(rows)
            return sparse.csr_array(rows <= self.eps_)
        strips = (
            distances_under(self.metric, None, rows[block], rows) for block in row_blocks(len(rows), TILE)
        )
        return sparse.vstack([sparse.csr_array(strip <= self.eps_) for strip in strips])
