"""What least squares, ridge and lasso share: reading the rows, and predicting from a plane."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from assay.models.base import Estimator, Shape
from assay.models.checks import check_flag
from assay.models.inputs import check_numbers, check_weights, read_matrix
from assay.models.linear.moments import Columns, Moments, moments, weighted_columns
from assay.models.linear.passes import far_origin, project


def gram_rows(shape: Shape) -> int:
    """The rows whose products take a few seconds of one core, and never fewer than five for each column."""
    return max(5 * shape.columns, int(5e10 / max(shape.columns, 50) ** 2))


class LinearRegressor(RegressorMixin, Estimator):
    """Predicts `(X - origin_) @ coef_ + level_`, which is `X @ coef_ + intercept_` with no digits lost."""

    fit_intercept: bool

    def predict(self, X: Any) -> np.ndarray:
        matrix = read_matrix(self, X, reset=False, allow="unchecked")
        return project(matrix, self.origin_, self.coef_, self.level_)

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Columns, Moments]:
        """The correlations are left out when they would take more room than the rows."""
        check_flag("fit_intercept", self.fit_intercept)
        X = read_matrix(self, X, allow="unchecked")
        weights = None if sample_weight is None else check_weights(sample_weight, len(X))
        columns = weighted_columns(X, check_numbers(y, len(X)), weights)
        return columns, moments(columns, self.fit_intercept, correlate=len(columns.X) > columns.width)

    def _set_plane(self, found: Moments, coef: np.ndarray, level: float | None = None) -> None:
        """`level` is the plane's height at `found.shift`. By default it passes through the means."""
        if level is None:
            level = found.shift[-1] + (found.offset[-1] - found.offset[:-1] @ coef)
        self.coef_ = coef
        self.intercept_ = float(level - found.shift[:-1] @ coef)
        self.origin_ = far_origin(found.shift, found.spreads)[:-1]
        self.level_ = float(level - (found.shift[:-1] - self.origin_) @ coef)
