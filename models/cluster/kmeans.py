"""k-means."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import euclidean_distances
from sklearn.utils import Tags
from sklearn.utils.sparsefuncs import mean_variance_axis

from assay.models.base import Estimator
from assay.models.checks import check_choice, check_count, check_flag, check_number, scikit_learn_draws
from assay.models.cluster import checks
from assay.models.cluster.distances import distance_matrix
from assay.models.cluster.lloyd import nearest_centres, run_lloyd, seed_centres, squared_errors
from assay.models.cluster.sparse_lloyd import run_sparse_lloyd
from assay.models.inputs import check_weights, read_sparse


@dataclass(eq=False, repr=False)
class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """Place k centres so that the sum of squared distances from each row to its nearest centre is small.

    Lloyd's rounds assign each row to its nearest centre and move each centre to its rows' mean. Of `n_init`
    starts, the one with the least sum is kept. A new row goes to the nearest centre. X may be sparse.

    Parameters
    ----------
    n_clusters
        k.
    init
        "k-means++", "random", the centres to start from, or a function of X, k and `random_state` that gives
        them.
    n_init, random_state
        The number of starts, and their seed. "auto" is 1 for k-means++, and otherwise 10.
    max_iter, tol
        Stop after so many rounds, or once the centres' squared moves sum to `tol` times the columns' mean
        variance.
    algorithm, copy_x, verbose
        scikit-learn's routes to the same answer. They are checked, and change nothing.

    Attributes
    ----------
    cluster_centers_, labels_
        The centres, and each row's cluster.
    inertia_, n_iter_
        The sum of squared distances, and the rounds that were run.
    start_
        The `init` of the start that was kept, as a mapping for `set_params`.
    n_features_in_, feature_names_in_
        The columns seen in `fit`.

    Examples
    --------
    >>> model = KMeans(2, init=[[0], [1]]).fit([[0], [2], [10], [12]])
    >>> model.cluster_centers_.tolist(), model.inertia_, model.predict([[7]]).tolist()
    ([[1.0], [11.0]], 4.0, [1])
    """

    unmet_checks: ClassVar[dict[str, str]] = {
        f"check_sample_weight_equivalence_on_{form}_data": "The start depends on the order of the rows."
        for form in ("dense", "sparse")
    }

    n_clusters: int = 8
    _: KW_ONLY
    init: Any = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    random_state: Any = None
    algorithm: str = "lloyd"
    copy_x: bool = True
    verbose: int = 0

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        check_choice("algorithm", self.algorithm, ["lloyd", "elkan"])
        check_flag("copy_x", self.copy_x)
        checks.check_verbose(self.verbose)
        rows = read_sparse(self, X) if sparse.issparse(X) else checks.learn_rows(self, X)
        self.fit_rows(rows, check_weights(sample_weight, rows.shape[0]))
        found = np.count_nonzero(np.bincount(self.labels_))
        if found < self.n_clusters:
            warnings.warn(
                f"Found {found} distinct clusters for n_clusters={self.n_clusters}, probably because rows"
                " repeat. Ask for fewer.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def fit_rows(self, rows: Any, weights: np.ndarray) -> Self:
        """`fit`, for another estimator that has checked the rows already."""
        checks.check_cluster_count("n_clusters", self.n_clusters, rows.shape[0])
        check_count("max_iter", self.max_iter)
        tol = check_number("tol", self.tol) and self.tol * _mean_variance(rows)
        run_from = run_sparse_lloyd if sparse.issparse(rows) else run_lloyd
        runs = (
            (start, run_from(rows, weights, start, self.max_iter, tol))
            for start in self._starts(rows, weights)
        )
        best_start, best = next(runs)
        for start, run in runs:
            if run.inertia < best.inertia * (1 - 1e-12):  # Not the same partition, rounded differently.
                best_start, best = start, run
        self.cluster_centers_, self.labels_, self.inertia_, self.n_iter_ = best
        self.start_, self._n_features_out = {"init": best_start}, self.n_clusters
        return self

    def fit_batches(self, batches: Iterable[Any]) -> int:
        """Go on through further rows by mini-batches (Sculley, 2010), keeping the clusters' numbers.

        Each centre stays the mean of all the rows that it has been given. `labels_` and `inertia_` remain
        those of `fit`. Return the rows used.
        """
        sizes = np.bincount(self.labels_, minlength=self.n_clusters)
        for X in batches:
            rows = checks.new_rows(self, X)
            labels = nearest_centres(rows, self.cluster_centers_)
            members = sparse.csr_array(
                (np.ones(len(rows)), (labels, np.arange(len(rows)))), (len(sizes), len(rows))
            )
            sizes += np.bincount(labels, minlength=len(sizes))
            pull = members @ (rows - self.cluster_centers_[labels])
            self.cluster_centers_ = self.cluster_centers_ + pull / np.maximum(sizes, 1)[:, None]
        return int(sizes.sum()) - len(self.labels_)

    def predict(self, X: Any) -> np.ndarray:
        if sparse.issparse(X):
            return np.asarray(self.transform(X)).argmin(axis=1)
        return nearest_centres(checks.unscanned_rows(self, X), self.cluster_centers_)

    def transform(self, X: Any) -> np.ndarray:
        """The distance from each row to each centre."""
        if sparse.issparse(X):
            return euclidean_distances(read_sparse(self, X, reset=False), self.cluster_centers_)
        return distance_matrix(checks.new_rows(self, X), self.cluster_centers_, 2.0)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the sum of squared distances to the nearest centres."""
        distances = np.asarray(self.transform(X)).min(axis=1)
        return -float(check_weights(sample_weight, len(distances)) @ distances**2)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _starts(self, rows: Any, weights: np.ndarray) -> Iterator[np.ndarray]:
        if self.n_init != "auto":
            check_count("n_init", self.n_init)
        if not (isinstance(self.init, str) or callable(self.init)):
            yield checks.check_shape("init", self.init, (self.n_clusters, rows.shape[1]))
            return
        random, usual = scikit_learn_draws(self.random_state), 1 if self.init == "k-means++" else 10
        for _ in range(usual if self.n_init == "auto" else int(self.n_init)):
            yield self._draw_start(rows, weights, random)

    def _draw_start(self, rows: Any, weights: np.ndarray, random: np.random.RandomState) -> np.ndarray:
        k = self.n_clusters
        if callable(self.init):
            return checks.check_shape("init", self.init(rows, k, random_state=random), (k, rows.shape[1]))
        if check_choice("init", self.init, ["k-means++", "random"]) == "random":
            repeat = int(np.count_nonzero(weights)) < k
            drawn = rows[random.choice(len(weights), k, repeat, weights / weights.sum())]
            return drawn.toarray() if sparse.issparse(drawn) else drawn
        if sparse.issparse(rows):
            from sklearn.cluster import kmeans_plusplus  # Slow to import, and seldom needed.

            return kmeans_plusplus(rows, k, sample_weight=weights, random_state=random)[0]
        return seed_centres(rows, weights, k, random)


def _mean_variance(rows: Any) -> float:
    if sparse.issparse(rows):
        return float(mean_variance_axis(rows, 0)[1].mean())
    mean = np.einsum("ij->j", rows)[None] / len(rows)
    return float(squared_errors(rows, mean, np.zeros(len(rows), np.intp)).sum() / rows.size)
