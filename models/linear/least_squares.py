"""Ordinary least squares."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from assay.errors import InputError
from assay.models.checks import check_choice, check_count, check_number
from assay.models.docstrings import with_inherited_docs
from assay.models.inputs import dense, feature_names, read_matrix
from assay.models.linear.condensed import CondensedRows
from assay.models.linear.inference import RegressionSummary, critical_value
from assay.models.linear.moments import Columns, Moments
from assay.models.linear.regressor import LinearRegressor
from assay.models.linear.solution import (
    LeastSquaresSolution,
    least_squares,
    non_negative_slopes,
    shortest_plane,
)


@with_inherited_docs
@dataclass(eq=False, repr=False, kw_only=True)
class LinearRegression(LinearRegressor):
    """Minimise Σ w (y - b₀ - x·b)², and test the result.

    Where columns are combinations of others, `coef_` is the shortest of the equally good solutions, as in
    scikit-learn. `summary` leaves out the later of such columns, as R does.

    Parameters
    ----------
    tol, n_jobs
        Change nothing: the solution is direct, and uses every core.

    Attributes
    ----------
    rank_
        How many columns are independent of those before them.
    singular_
        The singular values of the centred columns, if none is redundant.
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

    _keeps_target_axis = True

    tol: float = 1e-6
    n_jobs: int | None = None

    def fit_sums(self, total: CondensedRows) -> bool:
        super().fit_sums(total)
        # The tests count the real rows. For the log-likelihood, their weights are taken as equal.
        log_weight = total.count * np.log(self.solution_.total_weight / total.count)
        self.solution_: LeastSquaresSolution = self.solution_._replace(
            rows=total.count, log_weight=float(log_weight)
        )
        return True

    def summary(self, level: float = 0.95, sources: Mapping[str, str] | None = None) -> RegressionSummary:
        """Test the fit. Columns that `sources` maps to one name share one partial F test."""
        return RegressionSummary(self._tested_solution(), feature_names(self), level, sources)

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: Literal["prediction", "confidence"] = "prediction"
    ) -> pd.DataFrame:
        """Each row's estimate, with the interval for a new observation or for the mean ("confidence")."""
        check_choice("kind of interval", kind, ("prediction", "confidence"))
        solution, estimate = self._tested_solution(), self.predict(X)
        variance = solution.leverage(read_matrix(self, dense(X), reset=False)) + (kind == "prediction")
        margin = critical_value(level, solution.residual_df) * solution.residual_sd * np.sqrt(variance)
        bounds = {"estimate": estimate, "low": estimate - margin, "high": estimate + margin}
        return pd.DataFrame(bounds, X.index if isinstance(X, pd.DataFrame) else None)

    @property
    def singular_(self) -> np.ndarray:
        solution = self.solution_
        if len(solution.kept) < len(solution.coef):
            raise AttributeError("Some columns are redundant, so singular_ is not kept. See rank_.")
        slopes = slice(int(solution.intercept), None)
        return 1 / np.linalg.svd(solution.contrasts[slopes, slopes], compute_uv=False)[::-1]

    def _fit_one_target(self, columns: Columns, stats: Moments) -> Self:
        self.solution_ = least_squares(columns, stats, self.fit_intercept)
        self.rank_ = len(self.solution_.kept)
        if self.positive:
            self._set_standard_plane(stats, non_negative_slopes(columns, stats, np.zeros(columns.width - 1)))
        else:
            self._set_plane(stats, *shortest_plane(columns, self.solution_))
        return self

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("tol", self.tol)
        if self.n_jobs is not None:
            check_count("n_jobs", self.n_jobs, least=-1024)

    def _tested_solution(self) -> LeastSquaresSolution:
        check_is_fitted(self)
        if self.positive or self.coef_.ndim > 1:
            raise InputError("Tests and intervals need a y of one dimension, and positive=False.")
        return self.solution_
