"""DBSCAN."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin

from assay.blocks import Block, Line, Lines, Text
from assay.language import counted, say
from assay.models.base import Estimator, Plan, Shape, TrainingRows
from assay.models.checks import check_count, check_positive
from assay.models.cluster import checks
from assay.models.cluster.density import NOISE, dense_clusters
from assay.models.cluster.describe import thinned
from assay.models.cluster.distances import norm_order, reduce
from assay.models.cluster.neighbours import nearest
from assay.models.cluster.selection import k_distances, suggest_eps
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

    @classmethod
    def plan(cls, shape: Shape) -> Plan:
        max_rows = 50_000 if shape.columns <= 4 else 5_000
        # Twice the dimension is the usual advice; more rows need more neighbours to keep chance gaps closed.
        usual = max(2 * min(shape.columns, 10), round(np.log2(min(shape.rows, max_rows))) - 4)
        return Plan({"eps": "auto", "min_samples": max(min(usual, shape.rows // 10), 2)}, max_rows=max_rows)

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
            rows, weights, reduce(self.eps_, p), float(self.min_samples), p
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

    def explain(self, rows: TrainingRows) -> list[Block]:
        summary = say(
            "With ε = {eps:.4g} and at least {least} within it, {core:.1%} of the rows are core points and"
            " {noise:.1%} are noise. A new row takes the cluster of the nearest core point within ε, or is"
            " noise.",
            eps=self.eps_,
            least=counted(self.min_samples, "row"),
            core=len(self.components_) / len(self.labels_),
            noise=float(np.mean(self.labels_ == NOISE)),
        )
        curve = k_distances(rows.X, min(self.min_samples, len(rows.X)), metric=self.metric, p=self.p)
        places = thinned(len(curve))
        figure = Lines(
            say("k-distance curve"),
            say("Share of the rows"),
            say("Smallest ε that makes the row a core point"),
            [Line(say("Training rows"), (places + 1) / len(curve), curve[places])],
            mark_y=self.eps_,
            note=say("The line marks ε. Past the knee of the curve, the rows thin out into noise."),
        )
        return [Text(summary), figure]
