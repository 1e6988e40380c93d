"""What the methods that compare all pairs of rows share: a stated sample, and clusters for other rows."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin, clone
from sklearn.utils import Tags

from assay.models.base import Estimator, Settings
from assay.models.checks import check_count, generator
from assay.models.cluster import checks
from assay.models.cluster.distances import PRECOMPUTED
from assay.models.cluster.neighbours import nearest_under

MOST_ROWS = 12_000
"""A matrix of all their pairs takes 1.2 GB."""


@dataclass(eq=False, repr=False, kw_only=True)
class SampleClusterer(ClusterMixin, Estimator):
    """Builds a structure over the rows, a tree or a graph's spectrum, and then cuts it into clusters.

    Attributes
    ----------
    rows_, sample_indices_
        The rows in the tree or the graph, and their places in X.
    n_features_in_, feature_names_in_
        The columns seen in `fit`.
    """

    metric: Any = "euclidean"
    p: float | None = None
    max_rows: int | None = MOST_ROWS
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = self._read(X)
        return self._cut(rows, self._build(rows))

    def fit_each(self, search: Sequence[Settings], X: Any, y: Any = None, **fit: Any) -> Iterator[Self]:
        """Settings that differ only in `n_clusters` share one structure."""
        if not search or any(settings.keys() != {"n_clusters"} for settings in search):
            yield from super().fit_each(search, X, y, **fit)
            return
        counts = [check_count("n_clusters", settings["n_clusters"]) for settings in search]
        shared = clone(self).set_params(n_clusters=max(counts))
        rows = shared._read(X)
        structure = shared._build(rows)
        for count in counts:
            yield copy.copy(shared).set_params(n_clusters=count)._cut(rows, structure)

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of the nearest row in the sample. A precomputed X has a column per training row."""
        rows = checks.new_rows(self, X)
        if self._is_precomputed:
            return self.labels_[self._nearest_given(rows)]
        return self.labels_[self.sample_indices_[self._nearest(self.rows_, rows)]]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._is_precomputed
        return tags

    def _read(self, X: Any) -> Any:
        return checks.learn_rows(self, X)

    def _build(self, rows: Any) -> Any:
        raise NotImplementedError

    def _cut(self, rows: Any, structure: Any) -> Self:
        raise NotImplementedError

    @property
    def _is_precomputed(self) -> bool:
        return self.metric == PRECOMPUTED

    def _nearest_given(self, distances: np.ndarray) -> np.ndarray:
        return distances.argmin(axis=1)

    def _draw_sample(self, rows: np.ndarray, max_rows: int | None) -> None:
        """Keep all the rows, or `max_rows` of them in their order."""
        count = rows.shape[0]
        self.sample_indices_ = np.arange(count)
        if self._is_precomputed:
            checks.check_pairwise(rows)
            self.rows_ = np.empty((count, 0))
            return
        if max_rows is not None and count > check_count("max_rows", max_rows, 2):
            warnings.warn(
                f"{type(self).__name__} compares all pairs of rows, so it is fitted on a sample of"
                f" {max_rows:,} of the {count:,}; each other row takes the cluster of its nearest. Raise"
                f" max_rows to use more: all of them need {8e-9 * count**2:,.1f} GB.",
                stacklevel=4,
            )
            self.sample_indices_ = np.sort(
                generator(self.random_state).choice(count, max_rows, replace=False)
            )
        self.rows_ = rows[self.sample_indices_]

    def _spread_labels(self, rows: np.ndarray, places: np.ndarray, labels: np.ndarray) -> None:
        """Label the rows at these places, and every other row as the nearest of them."""
        self.labels_ = np.full(rows.shape[0], -1)
        self.labels_[places] = labels
        if (rest := self.labels_ < 0).any():
            self.labels_[rest] = labels[self._nearest(rows[places], rows[rest])]

    def _nearest(self, rows: np.ndarray, queries: np.ndarray) -> np.ndarray:
        return nearest_under(self.metric, self.p, rows, queries)[1]
