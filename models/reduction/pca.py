"""Principal component analysis."""

from typing import Any, Self

import numpy as np

from assay.models.checks import check_flag
from assay.models.inputs import read_matrix
from assay.models.linear.passes import blas_threads_for, far_origin
from assay.models.reduction.axes import column_summary, leading_axes
from assay.models.reduction.projection import Projection, wanted_axes


class PCA(Projection):
    """Project on the eigenvectors of the covariance matrix, largest eigenvalue first.

    `n_components` is a count, or a share of the variance to exceed, or None for all.

    >>> model = PCA(0.9).fit([[-2, -2], [-1, -1.2], [1, 1.2], [2, 2]])
    >>> model.n_components_, model.components_.round(2).tolist()
    (1, [[0.69, 0.72]])
    """

    axis_prefix = "PC"

    def __init__(
        self, n_components: float | None = None, *, whiten: bool = False, random_state: Any = None
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        check_flag("whiten", self.whiten)
        X = read_matrix(self, X, allow="unchecked")
        wanted = wanted_axes(self.n_components, X.shape)
        summary = column_summary(X, wanted)
        with blas_threads_for(X.shape):
            values, self.components_ = leading_axes(X, summary, True, wanted, self.random_state)

        freedom, unit = max(len(X) - 1, 1), summary.spreads.max() or 1.0
        total = len(X) * np.sum((summary.spreads / unit) ** 2)
        deviations, left_out = values / np.sqrt(freedom), min(X.shape) - len(values)
        self.mean_, self.singular_values_, self.n_samples_ = summary.means, values, len(X)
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
