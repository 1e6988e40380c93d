"""k-means."""

import warnings
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from assay.models.base import Estimator
from assay.models.checks import check_choice, check_count, check_number, scikit_learn_draws
from assay.models.cluster import checks
from assay.models.cluster.distances import distance_matrix
from assay.models.cluster.lloyd import nearest_centres, run_lloyd, seed_centres, squared_errors
from assay.models.inputs import check_weights


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """Place k centres so that the sum of squared distances from each row to its nearest centre is small.

    Lloyd's rounds assign each row to its nearest centre and move each centre to its rows' mean. Of `n_init`
    starts, the one with the least sum is kept. A new row goes to the nearest centre.

    >>> model = KMeans(2, init=[[0], [1]]).fit([[0], [2], [10], [12]])
    >>> model.cluster_centers_.tolist(), model.inertia_, model.predict([[7]]).tolist()
    ([[1.0], [11.0]], 4.0, [1])
    """

    unmet_checks: ClassVar[dict[str, str]] = {
        "check_sample_weight_equivalence_on_dense_data": "The random start depends on the order of the rows."
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        rows = checks.learn_rows(self, X)
        self.fit_rows(rows, check_weights(sample_weight, len(rows)))
        found = np.count_nonzero(np.bincount(self.labels_))
        if found < self.n_clusters:
            warnings.warn(
                f"Found {found} distinct clusters for n_clusters={self.n_clusters}, probably because rows"
                " repeat. Ask for fewer.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def fit_rows(self, rows: np.ndarray, weights: np.ndarray) -> Self:
        """`fit`, for another estimator that has checked the rows already."""
        checks.check_cluster_count("n_clusters", self.n_clusters, len(rows))
        check_count("max_iter", self.max_iter)
        check_number("tol", self.tol)
        tol = self.tol and self.tol * _mean_variance(rows)
        solutions = (
            run_lloyd(rows, weights, start, self.max_iter, tol) for start in self._starts(rows, weights)
        )
        best = next(solutions)
        for solution in solutions:
            if solution.inertia < best.inertia * (1 - 1e-12):  # Not the same partition, rounded differently.
                best = solution
        self.cluster_centers_, self.labels_, self.inertia_, self.n_iter_ = best
        self._n_features_out = self.n_clusters
        return self

    def predict(self, X: Any) -> np.ndarray:
        return nearest_centres(checks.unscanned_rows(self, X), self.cluster_centers_)

    def transform(self, X: Any) -> np.ndarray:
        """The distance from each row to each centre."""
        return distance_matrix(checks.new_rows(self, X), self.cluster_centers_, 2.0)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the sum of squared distances to the nearest centres."""
        rows, centres = checks.new_rows(self, X), self.cluster_centers_
        errors = squared_errors(rows, centres, nearest_centres(rows, centres))
        return -float(check_weights(sample_weight, len(rows)) @ errors)

    def _starts(self, rows: np.ndarray, weights: np.ndarray) -> Iterator[np.ndarray]:
        if self.n_init != "auto":
            check_count("n_init", self.n_init)
        if not isinstance(self.init, str):
            yield checks.check_shape("init", self.init, (self.n_clusters, rows.shape[1]))
            return
        check_choice("init", self.init, ["k-means++", "random"])
        random, usual = scikit_learn_draws(self.random_state), 10 if self.init == "random" else 1
        for _ in range(usual if self.n_init == "auto" else int(self.n_init)):
            if self.init == "random":
                repeat = int(np.count_nonzero(weights)) < self.n_clusters
                yield rows[random.choice(len(rows), self.n_clusters, repeat, weights / weights.sum())]
            else:
                yield seed_centres(rows, weights, self.n_clusters, random)


def _mean_variance(rows: np.ndarray) -> float:
    mean = np.einsum("ij->j", rows)[None] / len(rows)
    return float(squared_errors(rows, mean, np.zeros(len(rows), np.intp)).sum() / rows.size)
