"""Principal component analysis."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from assay.models.checks import check_choice, check_count, check_flag
from assay.models.docstrings import with_inherited_docs
from assay.models.inputs import read_matrix
from assay.models.linear.condensed import CondensedRows
from assay.models.linear.passes import blas_threads_for, far_origin
from assay.models.reduction.axes import column_summary, leading_axes
from assay.models.reduction.projection import SingularProjection, wanted_axes
from assay.models.sums import LearnsFromSums


@with_inherited_docs
@dataclass(eq=False, repr=False)
class PCA(LearnsFromSums, SingularProjection):
    """Project on the eigenvectors of the covariance matrix, largest eigenvalue first.

    Parameters
    ----------
    n_components
        A count, a share of the variance to exceed, or None for all (one fewer with `svd_solver="arpack"`).
    whiten
        Whether to scale the scores to variance 1. As in scikit-learn, it also scales the axes in
        `get_covariance` and `score`, which then no longer describe X: compare likelihoods without it.
    copy, svd_solver, iterated_power
        scikit-learn's routes to the same answer. They are checked, and the answer is always the exact one.

    Attributes
    ----------
    mean_, n_samples_
        The columns' means, and the number of rows.
    noise_variance_
        The mean variance along the axes that were left out.

    Examples
    --------
    >>> model = PCA(0.9).fit([[-2, -2], [-1, -1.2], [1, 1.2], [2, 2]])
    >>> model.n_components_, model.components_.round(2).tolist()
    (1, [[0.69, 0.72]])
    """

    axis_prefix = "PC"

    n_components: float | None = None
    _: KW_ONLY
    whiten: bool = False
    copy: bool = True
    svd_solver: str = "auto"
    iterated_power: int | str = "auto"

    def fit(self, X: Any, y: Any = None) -> Self:
        check_flag("whiten", self.whiten)
        check_flag("copy", self.copy)
        check_choice(
            "svd_solver", self.svd_solver, ["auto", "full", "covariance_eigh", "arpack", "randomized"]
        )
        if self.iterated_power != "auto":
            check_count("iterated_power", self.iterated_power, 0)
        self._check_solver_settings()
        X = read_matrix(self, X, allow="unchecked")
        return self._fit_axes(X, len(X))

    def sums(self, X: Any, y: Any = None, sample_weight: Any = None) -> CondensedRows:
        """As in `fit`, every row weighs the same."""
        return CondensedRows.of(read_matrix(self, X, reset=False))

    def fit_sums(self, total: CondensedRows) -> bool:
        """Each axis keeps the direction that it had, so that scores keep their meaning."""
        before = self.components_
        self._fit_axes(total.X, total.count)
        for place in range(min(len(before), self.n_components_)):
            if before[place] @ self.components_[place] < 0:
                for axes in (self.components_, self.axes_, self.pattern_):
                    axes[place] *= -1
        return True

    def _fit_axes(self, X: np.ndarray, rows: int) -> Self:
        """X stands for this many rows."""
        wanted = wanted_axes(self.n_components, X.shape)
        if self.n_components is None and self.svd_solver == "arpack":
            wanted = max(wanted - 1, 1)
        summary = column_summary(X, wanted)
        with blas_threads_for(X.shape):
            values, self.components_ = leading_axes(X, summary, True, wanted, self.random_state)
        values = values * np.sqrt(rows / len(X))

        freedom, unit = max(rows - 1, 1), summary.spreads.max() or 1.0
        total = rows * np.sum((summary.spreads / unit) ** 2)
        deviations, left_out = values / np.sqrt(freedom), min(X.shape) - len(values)
        self.mean_, self.singular_values_, self.n_samples_ = summary.means, values, rows
        self.explained_variance_ratio_ = (values / unit) ** 2 / (total or 1)
        with np.errstate(over="ignore"):  # A variance beyond 1e308 is infinite; its share is not.
            self.explained_variance_ = deviations**2
            unexplained = max(1 - self.explained_variance_ratio_.sum(), 0) * total / freedom
            self.noise_variance_ = float(unexplained / left_out * unit * unit) if left_out else 0.0

        # An axis with no variance is left unscaled, since whitening it would magnify only rounding.
        gains = np.where(self.whiten & (values > 1e-14 * values[0]), deviations, 1.0)[:, None]
        origin = far_origin(summary.shift, summary.spreads)
        centre = summary.shift - origin + summary.offset
        self._set_axes(self.components_ / gains, self.components_ * gains, origin, centre)
        return self

    def get_covariance(self) -> np.ndarray:
        """Probabilistic PCA's covariance: the components' variances, and `noise_variance_` elsewhere."""
        check_is_fitted(self)
        excess = np.maximum(self.explained_variance_ - self.noise_variance_, 0)
        if self.whiten:
            excess *= self.explained_variance_
        return self.components_.T * excess @ self.components_ + self.noise_variance_ * np.eye(len(self.mean_))

    def get_precision(self) -> np.ndarray:
        return np.linalg.inv(self.get_covariance())

    def score_samples(self, X: Any) -> np.ndarray:
        """Each row's log density under the Gaussian with that covariance."""
        centred, precision = read_matrix(self, X, reset=False) - self.mean_, self.get_precision()
        squares = np.einsum("ij,ij->i", centred @ precision, centred)
        return (np.linalg.slogdet(precision / (2 * np.pi))[1] - squares) / 2

    def score(self, X: Any, y: Any = None) -> float:
        return float(self.score_samples(X).mean())
