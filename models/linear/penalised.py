"""What ridge and lasso share: one pass over the rows serves every strength of the penalty."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from assay.models.checks import check_flag, check_number, generator
from assay.models.inputs import feature_names
from assay.models.linear.moments import Columns, Moments
from assay.models.linear.regressor import LinearRegressor, has_several_targets
from assay.models.linear.solution import least_squares, non_negative_slopes, shortest_plane

Solver = Callable[[float], tuple[np.ndarray, dict[str, float]]]
"""From a positive alpha to the coefficients of the standardised columns and target, and attributes to set."""

PATH_POINTS = 25


@dataclass(eq=False, repr=False)
class PenalisedRegressor(LinearRegressor):
    """Least squares with a penalty on the slopes.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty. 0 gives least squares.
    standardize : bool, default=False
        Whether the penalty applies to standardised coefficients, so that units do not matter.
    random_state : int or None, default=None
        Changes nothing: no draw is made.

    Attributes
    ----------
    n_iter_
        The lasso's sweeps over the columns; 1 for a direct solution.
    """

    alpha: Any = 1.0
    _: KW_ONLY
    standardize: bool = False
    random_state: Any = None

    def fit_each(self, search: Sequence[dict[str, Any]], X: Any, y: Any = None, **fit: Any) -> Iterator[Self]:
        if any(settings.keys() - {"alpha"} for settings in search) or has_several_targets(y):
            yield from super().fit_each(search, X, y, **fit)
            return
        template = clone(self)
        columns, stats = template._read(X, y, fit.get("sample_weight"))
        solver = template._solver(columns, stats)
        for settings in search:
            yield copy.copy(template).set_params(**settings)._solve(columns, stats, solver)

    def path(self, X: Any, y: Any, alphas: Any = None, sample_weight: Any = None) -> pd.DataFrame:
        """The coefficients at each alpha, a row each. By default from a strong penalty to a slight one."""
        model = clone(self)
        columns, stats = model._read(X, y, sample_weight)
        alphas = model._path_alphas(columns, stats) if alphas is None else alphas
        solver = model._solver(columns, stats)
        coefficients = [
            model.set_params(alpha=alpha)._solve(columns, stats, solver).coef_ for alpha in alphas
        ]
        return pd.DataFrame(coefficients, pd.Index(alphas, name="alpha"), feature_names(model))

    def _fit_one_target(self, columns: Columns, stats: Moments) -> Self:
        return self._solve(columns, stats, self._solver(columns, stats))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        generator(self.random_state)

    def _solver(self, columns: Columns, stats: Moments) -> Solver:
        raise NotImplementedError

    def _path_alphas(self, columns: Columns, stats: Moments) -> np.ndarray:
        raise NotImplementedError

    def _penalty_units(self, stats: Moments) -> np.ndarray:
        """The spreads, with the target's last, as the penalty sees them."""
        check_flag("standardize", self.standardize)
        return np.ones_like(stats.spreads) if self.standardize else stats.scales.clip(1e-100, 1e100)

    def _solve(self, columns: Columns, stats: Moments, solver: Solver) -> Self:
        alone = self.alpha[0] if np.shape(self.alpha) == (1,) else self.alpha
        self.n_iter_ = 1
        if alpha := check_number("alpha", alone):
            standard, attributes = solver(alpha)
            self.__dict__.update(attributes)
            self._set_standard_plane(stats, standard)
        elif self.positive:
            self._set_standard_plane(stats, non_negative_slopes(columns, stats, np.zeros(columns.width - 1)))
        else:
            solution = least_squares(columns, stats, self.fit_intercept)
            units = stats.scales[:-1] if self.standardize else 1.0
            self._set_plane(stats, *shortest_plane(columns, solution, units))
        return self
