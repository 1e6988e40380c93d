"""Ordinary least squares."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from assay.models.checks import check_choice
from assay.models.docstrings import with_inherited_docs
from assay.models.inputs import feature_names, read_matrix
from assay.models.linear.inference import RegressionSummary, critical_value
from assay.models.linear.passes import blas_threads_for
from assay.models.linear.regressor import LinearRegressor
from assay.models.linear.solution import least_squares


@with_inherited_docs
class LinearRegression(LinearRegressor):
    """Minimise Σ w (y - b₀ - x·b)², and test the result.

    A column that is a combination of those before it is left out, as in R. Its place in `coef_` is zero.

    Attributes
    ----------
    rank_
        How many columns are independent of those before them.
    solution_
        What `summary` and `predict_interval` need to know of the training rows.

    Examples
    --------
    >>> model = LinearRegression().fit([[1], [2], [3], [4]], [2, 3, 5, 6])
    >>> model.summary().coefficients[["estimate", "std_error", "p_value"]].round(3)
                 estimate  std_error  p_value
    term...
    (Intercept)       0.5      0.387    0.326
    x0                1.4      0.141    0.010
    """

    def __init__(self, *, fit_intercept: bool = True) -> None:
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        columns, stats = self._read(X, y, sample_weight)
        with blas_threads_for(columns.X.shape):
            self.solution_ = least_squares(columns, stats, self.fit_intercept)
        self.rank_ = len(self.solution_.kept)
        self._set_plane(stats, self.solution_.coef, self.solution_.level)
        return self

    def summary(self, level: float = 0.95, sources: Mapping[str, str] | None = None) -> RegressionSummary:
        """Test the fit. Columns that `sources` maps to one name share one partial F test."""
        check_is_fitted(self)
        return RegressionSummary(self.solution_, feature_names(self), level, sources)

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: Literal["prediction", "confidence"] = "prediction"
    ) -> pd.DataFrame:
        """Each row's estimate, with the interval for a new observation or for the mean ("confidence")."""
        check_choice("kind of interval", kind, ("prediction", "confidence"))
        estimate, solution = self.predict(X), self.solution_
        variance = solution.leverage(read_matrix(self, X, reset=False)) + (kind == "prediction")
        margin = critical_value(level, solution.residual_df) * solution.residual_sd * np.sqrt(variance)
        bounds = {"estimate": estimate, "low": estimate - margin, "high": estimate + margin}
        return pd.DataFrame(bounds, X.index if isinstance(X, pd.DataFrame) else None)
