"""What least squares, ridge and lasso share: reading the rows, and predicting from a plane."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_array

from assay.models.base import Estimator
from assay.models.checks import check_flag
from assay.models.inputs import check_numbers, check_weights, dense, read_matrix, read_sparse
from assay.models.linear.condensed import CondensedRows
from assay.models.linear.moments import Columns, Moments, moments, weighted_columns
from assay.models.linear.passes import blas_threads_for, far_origin, project
from assay.models.sums import LearnsFromSums

_FOR_EACH_TARGET = {"coef_", "intercept_", "intercept_at_origin_", "n_iter_", "dual_gap_"}


@dataclass(eq=False, repr=False, kw_only=True)
class LinearRegressor(LearnsFromSums, RegressorMixin, Estimator):
    """Predicts `X @ coef_ + intercept_`, measuring from `origin_` so that no digits are lost.

    X may be sparse; `fit` makes it dense. A y with several columns gets a separate fit for each.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether to fit b₀. Without it the plane passes through the origin.
    positive : bool, default=False
        Whether the slopes are kept from falling below 0.
    copy_X : bool, default=True
        Changes nothing: X is never written.

    Attributes
    ----------
    coef_, intercept_
        The slope b of each column, and b₀. With several targets, a row and a value for each.
    origin_, intercept_at_origin_
        The point that rows are measured from, and the intercept there. It is 0 except in columns far from
        0.
    n_features_in_, feature_names_in_
        The number of columns seen in `fit`, and their names if they had any.
    """

    fit_intercept: bool = True
    positive: bool = False
    copy_X: bool = True

    _keeps_target_axis: ClassVar[bool] = False
    """Whether a y of one column gives predictions of one column, as in scikit-learn's class of that name."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if has_several_targets(y):
            return self._fit_each_target(dense(X), y, sample_weight)
        columns, stats = self._read(X, y, sample_weight)
        with blas_threads_for(columns.X.shape):
            return self._fit_one_target(columns, stats)

    def predict(self, X: Any) -> np.ndarray:
        if sparse.issparse(X):
            return read_sparse(self, X, reset=False) @ self.coef_.T + self.intercept_
        matrix = read_matrix(self, X, reset=False, allow="unchecked")
        # Where the two are the same, `intercept_` is used, since users may assign to it.
        level = self.intercept_at_origin_ if self.origin_.any() else self.intercept_
        return project(matrix, self.origin_, self.coef_, level)

    def sums(self, X: Any, y: Any = None, sample_weight: Any = None) -> CondensedRows:
        matrix = read_matrix(self, dense(X), reset=False)
        return CondensedRows.of(np.column_stack([matrix, check_numbers(y, len(matrix))]), sample_weight)

    def fit_sums(self, total: CondensedRows) -> bool:
        columns = Columns(total.X[:, :-1], total.X[:, -1], total.weights)
        self._fit_one_target(columns, moments(columns, self.fit_intercept))
        return True

    def _fit_one_target(self, columns: Columns, stats: Moments) -> Self:
        raise NotImplementedError

    def _fit_each_target(self, X: Any, y: Any, sample_weight: Any) -> Self:
        targets = check_array(y, dtype=np.float64, input_name="y").T
        read_matrix(self, X, allow="unchecked")
        models = self._for_each_target(len(targets))
        fits = [model.fit(X, target, sample_weight) for model, target in zip(models, targets, strict=True)]
        self.__dict__.pop("solution_", None)
        for name in vars(fits[0]).keys() & {"origin_", "rank_"}:
            setattr(self, name, getattr(fits[0], name))
        for name in vars(fits[0]).keys() & _FOR_EACH_TARGET:
            setattr(self, name, np.array([getattr(fit, name) for fit in fits]))
        if len(fits) == 1 and not self._keeps_target_axis:
            self.coef_: np.ndarray = self.coef_[0]
        return self

    def _for_each_target(self, count: int) -> list[Self]:
        return [clone(self) for _ in range(count)]

    def _check_parameters(self) -> None:
        for name in ("fit_intercept", "positive", "copy_X"):
            check_flag(name, getattr(self, name))

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Columns, Moments]:
        """The correlations are left out when they would take more room than the rows."""
        self._check_parameters()
        X = read_matrix(self, dense(X), allow="unchecked")
        if isinstance(sample_weight, Real):
            sample_weight = np.full(len(X), sample_weight)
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

    def _set_standard_plane(self, stats: Moments, standard: np.ndarray) -> None:
        """From the coefficients of the standardised columns and target."""
        self._set_plane(stats, standard * (stats.spreads[-1] / stats.scales[:-1]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        return tags


def has_several_targets(y: Any) -> bool:
    """Whether y is a matrix, even one of a single column."""
    return y is not None and np.asarray(y).ndim == 2
