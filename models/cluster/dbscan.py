"""DBSCAN."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin

from assay.models.base import Estimator
from assay.models.checks import check_count, check_positive
from assay.models.cluster import checks
from assay.models.cluster.density import NOISE, dense_clusters
from assay.models.cluster.distances import norm_order, to_reduced
from assay.models.cluster.neighbours import nearest
from assay.models.cluster.selection import suggest_eps
from assay.models.inputs import check_weights


class DBSCAN(ClusterMixin, Estimator):
    """Join core points that lie within `eps` of each other. Rows within `eps` of no core point are noise, -1.

    A core point has at least `min_samples` rows within `eps`, itself included. Clusters are numbered by their
    first core point, and a border row within reach of several takes the lowest number. `eps="auto"` takes the
    knee of the k-distance curve. A new row takes the cluster of the nearest core point within `eps`.

    >>> model = DBSCAN(eps=1, min_samples=2).fit([[0], [1], [5], [9], [10]])
    >>> model.labels_.tolist(), model.predict([[8.5], [20]]).tolist()
    ([0, 0, -1, 1, 1], [1, -1])
    """

    def __init__(
        self,
        eps: float | str = 0.5,
        *,
        min_samples: int = 5,
        metric: str = "euclidean",
        p: float | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.p = p

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        rows, p = checks.learn_rows(self, X), norm_order(self.metric, self.p)
        weights = check_weights(sample_weight, len(rows))
        check_count("min_samples", self.min_samples)
        if self.eps == "auto":
            self.eps_ = suggest_eps(rows, self.min_samples, metric=self.metric, p=self.p)
        else:
            check_positive("eps", self.eps)
            self.eps_ = float(self.eps)
        is_core, self.labels_ = dense_clusters(
            rows, weights, to_reduced(self.eps_, p), float(self.min_samples), p
        )
        self.core_sample_indices_ = np.flatnonzero(is_core)
        self.components_ = rows.take(self.core_sample_indices_, axis=0)
        return self

    def predict(self, X: Any) -> np.ndarray:
        rows = checks.new_rows(self, X)
        if not len(self.components_):
            return np.full(len(rows), NOISE)
        distances, cores = nearest(self.components_, rows, 1, norm_order(self.metric, self.p))
        return np.where(distances <= self.eps_, self.labels_[self.core_sample_indices_[cores]], NOISE)[:, 0]
