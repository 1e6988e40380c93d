"""Ridge regression."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.linalg import lapack, solve_triangular
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from assay.errors import InputError
from assay.models.checks import check_choice, check_count, check_number
from assay.models.docstrings import with_inherited_docs
from assay.models.linear.factor import cholesky, triangle_of
from assay.models.linear.moments import Columns, Moments
from assay.models.linear.passes import row_products
from assay.models.linear.penalised import PATH_POINTS, PenalisedRegressor, Solver
from assay.models.linear.solution import non_negative_slopes

# A Cholesky pivot this small, relative to its diagonal, would leave fewer than about eight digits.
_SMALLEST_PIVOT = 1e-7
_SOLVERS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")


@with_inherited_docs
@dataclass(eq=False, repr=False, kw_only=True)
class Ridge(PenalisedRegressor):
    """Minimise Σ w (y - b₀ - x·b)² + alpha ‖b‖². With several targets, alpha may hold a value for each.

    Parameters
    ----------
    solver, tol, max_iter
        Change nothing: they choose among scikit-learn's routes to the answer, which is found directly here.

    Attributes
    ----------
    solver_
        The route that was asked for, or "cholesky" for "auto". It does not say how the answer was found.

    Examples
    --------
    >>> Ridge(alpha=2).fit([[-1], [0], [1]], [-1, 0, 1]).coef_.round(6).tolist()
    [0.5]
    """

    max_iter: int | None = None
    tol: float = 1e-4
    solver: str = "auto"

    @property
    def solver_(self) -> str:
        check_is_fitted(self)
        return "cholesky" if self.solver == "auto" else self.solver

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("solver", self.solver, _SOLVERS)
        check_number("tol", self.tol)
        if self.max_iter is not None:
            check_count("max_iter", self.max_iter)

    def _for_each_target(self, count: int) -> list[Self]:
        if np.size(self.alpha) not in (1, count):
            raise InputError(
                f"alpha has {np.size(self.alpha)} values. Give one, or one for each of {count} targets."
            )
        return [clone(self).set_params(alpha=alpha) for alpha in np.resize(self.alpha, count).tolist()]

    def _solver(self, columns: Columns, stats: Moments) -> Solver:
        units = self._penalty_units(stats)[:-1] * np.sqrt(columns.total)
        if self.positive:
            return lambda alpha: (non_negative_slopes(columns, stats, np.sqrt(alpha) / units), {})
        return (_solver_by_columns if stats.correlation.size else _solver_by_rows)(columns, stats, units)

    def _path_alphas(self, columns: Columns, stats: Moments) -> np.ndarray:
        middle = columns.total * np.median(self._penalty_units(stats)[:-1]) ** 2
        return np.geomspace(
            max(1e2 * middle, self.alpha), min(1e-4 * middle, self.alpha or np.inf), PATH_POINTS
        )


def _solver_by_columns(columns: Columns, stats: Moments, units: np.ndarray) -> Solver:
    """Solve (Z'Z + D) b = Z'y, or by QR of Z stacked on √D where that would lose digits."""
    correlation = stats.correlation
    triangle = cache(lambda: triangle_of(columns, stats))

    def solve(alpha: float) -> tuple[np.ndarray, dict[str, float]]:
        roots = np.sqrt(alpha) / units
        coef = _solve_if_safe(correlation[:-1, :-1] + np.diag(roots**2), correlation[:-1, -1])
        if coef is None:
            upper = np.asarray(np.linalg.qr(np.vstack([triangle(), np.diag(np.append(roots, 0))]), "r"))
            coef = solve_triangular(upper[:-1, :-1], upper[:-1, -1])
        return coef, {}

    return solve


def _solver_by_rows(columns: Columns, stats: Moments, units: np.ndarray) -> Solver:
    """With more columns than rows, b = Z'(ZZ' + alpha I)⁻¹y needs only a matrix of rows by rows."""
    standard = stats.standardise(columns, slice(None), np.append(units, 1) / np.sqrt(columns.total))
    Z, y = standard[:, :-1], standard[:, -1]
    products = row_products(Z)
    decomposed = cache(lambda: np.linalg.svd(Z, full_matrices=False))

    def solve(alpha: float) -> tuple[np.ndarray, dict[str, float]]:
        if (dual := _solve_if_safe(products + alpha * np.eye(len(y)), y)) is not None:
            return dual @ Z * units, {}
        left, values, right = decomposed()
        values = np.where(values > np.finfo(float).eps * max(Z.shape) * values[0], values, 0)
        return (y @ left * values / (values**2 + alpha)) @ right * units, {}

    return solve


def _solve_if_safe(matrix: np.ndarray, target: np.ndarray) -> np.ndarray | None:
    upper = cholesky(matrix)
    if upper is None or (upper.diagonal() ** 2 < _SMALLEST_PIVOT * matrix.diagonal()).any():
        return None
    return lapack.dpotrs(upper, target)[0]
