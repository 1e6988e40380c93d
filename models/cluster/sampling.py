"""What the methods that compare all pairs of rows share: a stated sample, and clusters for other rows."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import ClusterMixin

from assay.models.base import Estimator
from assay.models.checks import check_count, generator
from assay.models.cluster import checks
from assay.models.cluster.distances import norm_order
from assay.models.cluster.neighbours import nearest

MOST_ROWS = 12_000
"""A matrix of all their pairs takes 1.2 GB."""


class SampleClusterer(ClusterMixin, Estimator):
    """Clusters `rows_`, the training rows at the places `sample_indices_`."""

    metric: str
    p: float | None
    random_state: Any

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of the nearest row in the sample."""
        rows = checks.new_rows(self, X)
        return self.labels_[self.sample_indices_[self._nearest(self.rows_, rows)]]

    def _draw_sample(self, rows: np.ndarray, max_rows: int | None) -> None:
        """Keep all the rows, or `max_rows` of them in their order."""
        count = len(rows)
        self.sample_indices_ = np.arange(count)
        if max_rows is not None and count > check_count("max_rows", max_rows, 2):
            warnings.warn(
                f"{type(self).__name__} compares all pairs of rows, so it is fitted on a sample of"
                f" {max_rows:,} of the {count:,}; each other row takes the cluster of its nearest. Raise"
                f" max_rows to use more: all of them need {8e-9 * count**2:,.1f} GB.",
                stacklevel=3,
            )
            self.sample_indices_ = np.sort(
                generator(self.random_state).choice(count, max_rows, replace=False)
            )
        self.rows_ = rows[self.sample_indices_]

    def _spread_labels(self, rows: np.ndarray, places: np.ndarray, labels: np.ndarray) -> None:
        """Label the rows at these places, and every other row as the nearest of them."""
        self.labels_ = np.full(len(rows), -1)
        self.labels_[places] = labels
        if (rest := self.labels_ < 0).any():
            self.labels_[rest] = labels[self._nearest(rows[places], rows[rest])]

    def _nearest(self, rows: np.ndarray, queries: np.ndarray) -> np.ndarray:
        return nearest(rows, queries, 1, norm_order(self.metric, self.p))[1][:, 0]
