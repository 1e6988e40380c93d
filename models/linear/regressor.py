"""What least squares, ridge and lasso share: reading the rows, and predicting from a plane."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from assay.models.base import Estimator
from assay.models.checks import check_flag
from assay.models.inputs import check_numbers, check_weights, read_matrix
from assay.models.linear.moments import Columns, Moments, moments, weighted_columns
from assay.models.linear.passes import far_origin, project


class LinearRegressor(RegressorMixin, Estimator):
    """Predicts `X @ coef_ + intercept_`, measuring from `origin_` so that no digits are lost.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether to fit b₀. Without it the plane passes through the origin.

    Attributes
    ----------
    coef_, intercept_
        The slope b of each column, and b₀.
    origin_, intercept_at_origin_
        The point that rows are measured from, and the intercept there. It is 0 except in columns far from
        0.
    n_features_in_, feature_names_in_
        The number of columns seen in `fit`, and their names if they had any.
    """

    fit_intercept: bool

    def predict(self, X: Any) -> np.ndarray:
        matrix = read_matrix(self, X, reset=False, allow="unchecked")
        return project(matrix, self.origin_, self.coef_, self.intercept_at_origin_)

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Columns, Moments]:
        """The correlations are left out when they would take more room than the rows."""
        check_flag("fit_intercept", self.fit_intercept)
        X = read_matrix(self, X, allow="unchecked")
        weights = None if sample_weight is None else check_weights(sample_weight, len(X))
        columns = weighted_columns(X, check_numbers(y, len(X)), weights)
        return columns, moments(columns, self.fit_intercept, correlate=len(columns.X) > columns.width)

    def _set_plane(self, stats: Moments, coef: np.ndarray, level: float | None = None) -> None:
        """`level` is the plane's height at `stats.shift`. By default it passes through the means."""
        if level is None:
            level = stats.shift[-1] + (stats.offset[-1] - stats.offset[:-1] @ coef)
        self.coef_ = coef
        self.intercept_ = float(level - stats.shift[:-1] @ coef)
        self.origin_ = far_origin(stats.shift, stats.spreads)[:-1]
        self.intercept_at_origin_ = float(level - (stats.shift[:-1] - self.origin_) @ coef)
