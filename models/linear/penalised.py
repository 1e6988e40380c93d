"""What ridge and lasso share: one pass over the rows serves every strength of the penalty."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from assay.models.checks import check_flag, check_number
from assay.models.inputs import feature_names
from assay.models.linear.moments import Columns, Moments
from assay.models.linear.passes import blas_threads_for
from assay.models.linear.regressor import LinearRegressor
from assay.models.linear.solution import least_squares

Solver = Callable[[float], tuple[np.ndarray, int]]
"""From a positive alpha to the coefficients of the standardised columns and target, and the steps taken."""

PATH_POINTS = 25


class PenalisedRegressor(LinearRegressor):
    alpha: float
    standardize: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        columns, found = self._read(X, y, sample_weight)
        with blas_threads_for(columns.X.shape):
            return self._solve(columns, found, self._solver(columns, found))

    def fit_each(self, search: Sequence[dict[str, Any]], X: Any, y: Any = None, **fit: Any) -> Iterator[Self]:
        if any(settings.keys() - {"alpha"} for settings in search):
            yield from super().fit_each(search, X, y, **fit)
            return
        template = clone(self)
        columns, found = template._read(X, y, fit.get("sample_weight"))
        solver = template._solver(columns, found)
        for settings in search:
            yield copy.copy(template).set_params(**settings)._solve(columns, found, solver)

    def path(self, X: Any, y: Any, alphas: Any = None, sample_weight: Any = None) -> pd.DataFrame:
        """The coefficients at each alpha, a row each. By default from a strong penalty to a slight one."""
        model = clone(self)
        columns, found = model._read(X, y, sample_weight)
        alphas = model._path_alphas(columns, found) if alphas is None else alphas
        solver = model._solver(columns, found)
        coefficients = [
            model.set_params(alpha=alpha)._solve(columns, found, solver).coef_ for alpha in alphas
        ]
        return pd.DataFrame(coefficients, pd.Index(alphas, name="alpha"), feature_names(model))

    def _solver(self, columns: Columns, found: Moments) -> Solver:
        raise NotImplementedError

    def _path_alphas(self, columns: Columns, found: Moments) -> np.ndarray:
        raise NotImplementedError

    def _penalty_units(self, found: Moments) -> np.ndarray:
        """The spreads, with the target's last, as the penalty sees them."""
        check_flag("standardize", self.standardize)
        return np.ones_like(found.spreads) if self.standardize else found.scales.clip(1e-100, 1e100)

    def _solve(self, columns: Columns, found: Moments, solver: Solver) -> Self:
        if alpha := check_number("alpha", self.alpha):
            standard, self.n_iter_ = solver(alpha)
            self._set_plane(found, standard * (found.spreads[-1] / found.scales[:-1]))
        else:
            solution, self.n_iter_ = least_squares(columns, found, self.fit_intercept), 1
            self._set_plane(found, solution.coef, solution.level)
        return self
