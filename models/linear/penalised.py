"""What ridge and lasso share: one pass over the rows serves every strength of the penalty."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from assay.blocks import Block, Line, Lines, Text
from assay.language import say
from assay.models.base import Settings, TrainingRows
from assay.models.checks import check_flag, check_number
from assay.models.inputs import feature_names
from assay.models.linear.inference import INTERCEPT
from assay.models.linear.moments import Columns, Moments
from assay.models.linear.passes import blas_threads_for
from assay.models.linear.regressor import LinearRegressor
from assay.models.linear.solution import least_squares
from assay.models.linear.tables import long_table

Solver = Callable[[float], tuple[np.ndarray, int]]
"""From a positive alpha to the coefficients of the standardised columns and target, and the steps taken."""

PATH_POINTS = 25
_MOST_LINES = 10


class PenalisedRegressor(LinearRegressor):
    alpha: float
    standardize: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        columns, found = self._read(X, y, sample_weight)
        with blas_threads_for(columns.X.shape):
            return self._solve(columns, found, self._solver(columns, found))

    def fit_each(self, search: Sequence[Settings], X: Any, y: Any = None, **fit: Any) -> Iterator[Self]:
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
        return model._path(*model._read(X, y, sample_weight), alphas)

    def explain(self, rows: TrainingRows) -> list[Block]:
        model = clone(self)
        columns, found = model._read(rows.X, rows.y, rows.sample_weight)
        names, to_standard = feature_names(self), found.spreads[:-1] / found.scales[-1]
        standard = self.coef_ * to_standard
        table = pd.DataFrame(
            {"estimate": [self.intercept_, *self.coef_], say("Standardised"): [np.nan, *standard]},
            [INTERCEPT, *names],
        )
        note = say(
            "An estimate is the change in {target!r} for one more unit of the term; standardised, both are "
            "in standard deviations. Penalised estimates have no valid t tests: see least squares for those.",
            target=rows.target,
        )
        table = table[[self.fit_intercept, *(self.coef_ != 0)]]
        importance = table.iloc[:, 1].abs().fillna(np.inf).to_numpy()

        path = model._path(columns, found, None) * to_standard
        strongest = np.lexsort([-path.abs().max().to_numpy(), -np.abs(standard)])[:_MOST_LINES]
        figure = Lines(
            say("Coefficients as the penalty grows"),
            "alpha",
            say("Standardised coefficient"),
            [Line(names[at], path.index.to_numpy(), path.iloc[:, at].to_numpy()) for at in strongest],
            log_x=True,
            mark_x=self.alpha or None,
            note=say("The strongest terms. The mark is at the alpha that was used."),
        )
        return [Text(self._overview()), long_table(say("Coefficients"), table, note, importance), figure]

    def _solver(self, columns: Columns, found: Moments) -> Solver:
        raise NotImplementedError

    def _path_alphas(self, columns: Columns, found: Moments) -> np.ndarray:
        raise NotImplementedError

    def _overview(self) -> str:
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

    def _path(self, columns: Columns, found: Moments, alphas: Any) -> pd.DataFrame:
        alphas = self._path_alphas(columns, found) if alphas is None else alphas
        solver, coefficients = self._solver(columns, found), []
        for alpha in alphas:
            self.alpha = alpha
            coefficients.append(self._solve(columns, found, solver).coef_)
        return pd.DataFrame(coefficients, pd.Index(alphas, name="alpha"), feature_names(self))
