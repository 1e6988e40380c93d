"""The least squares solution, and all that its tests need to know of the rows."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from assay.codec import storable
from assay.models.linear.factor import Factor, factorise, triangle_of
from assay.models.linear.moments import Columns, Moments
from assay.models.linear.refinement import residual_sums

# Below this, 1 - R² keeps too few digits when it is found by subtraction.
_NEARLY_EXACT = 1e-5
_MOST_REFINEMENTS = 5
_NEARLY_DEPENDENT = 1e3


@storable
class LeastSquaresSolution(NamedTuple):
    """`shift`, `offset` and `spreads` are those of `Moments`, with the target last."""

    coef: np.ndarray
    level: float
    """The plane's height at the shift."""
    unexplained: float
    """1 - R²."""
    kept: np.ndarray
    inverse: np.ndarray
    correlations: np.ndarray
    """Of each column with the target."""
    shift: np.ndarray
    offset: np.ndarray
    spreads: np.ndarray
    intercept: bool
    rows: int
    total_weight: float
    log_weight: float

    @property
    def residual_df(self) -> int:
        return self.rows - len(self.kept) - self.intercept

    @property
    def residual_sd(self) -> float:
        if self.residual_df == 0:
            return np.nan
        return self.spreads[-1] * np.sqrt(self.unexplained * self.total_weight / self.residual_df)

    def leverage(self, X: np.ndarray) -> np.ndarray:
        """The variance of the fitted value at each row, as a multiple of the residual variance."""
        coordinates = self.coordinates(X)
        return np.einsum("ij,ij->i", coordinates, coordinates)

    def coordinates(self, X: np.ndarray) -> np.ndarray:
        """The rows in a basis of the terms that is orthonormal over the training rows."""
        kept, first = self.kept, int(self.intercept)
        centred = X[:, kept] - self.shift[kept]
        centred -= self.offset[kept]
        result = np.full((len(X), first + len(kept)), self.total_weight**-0.5)
        np.matmul(centred, self._whitening, out=result[:, first:])
        return result

    @property
    def contrasts(self) -> np.ndarray:
        """What turns coefficients of the `coordinates` into those of the intercept and the kept columns."""
        slopes = self._whitening.T
        if not self.intercept:
            return slopes
        at_zero = self.coordinates(np.zeros((1, len(self.coef))))[0]
        return np.column_stack([at_zero, np.vstack([np.zeros(len(slopes)), slopes])])

    @property
    def _whitening(self) -> np.ndarray:
        return self.inverse / self.spreads[self.kept, None] / np.sqrt(self.total_weight)


def least_squares(columns: Columns, stats: Moments, intercept: bool) -> LeastSquaresSolution:
    """Minimise the weighted sum of squared residuals. A redundant column gets a coefficient of zero."""
    rows, count = columns.X.shape
    factor = factorise(columns, stats, max_rank=rows - intercept)
    kept, coef = factor.kept, np.zeros(count)
    coef[kept] = factor.inverse @ factor.rotated * (stats.spreads[-1] / stats.spreads[kept])
    rise = stats.offset[-1] - stats.offset[:-1] @ coef
    unexplained = 1 - factor.rotated @ factor.rotated
    if stats.spreads[-1] == 0 or len(kept) == rows - intercept:
        unexplained = 0.0
    elif not factor.well_conditioned or unexplained < _NEARLY_EXACT:
        coef, rise, unexplained = _refine(columns, stats, factor, coef, rise, intercept)

    if stats.correlation.size:
        correlations = stats.correlation[-1, :-1].copy()
    else:
        standard = stats.standardise(columns, slice(None))
        correlations = standard[:, -1] @ standard[:, :-1] / columns.total
    log_weight = 0.0 if columns.weights is None else np.log(columns.weights).sum()
    return LeastSquaresSolution(
        coef,
        float(stats.shift[-1] + rise),
        float(unexplained),
        kept,
        factor.inverse,
        correlations,
        stats.shift,
        stats.offset,
        stats.spreads,
        bool(intercept),
        rows,
        columns.total,
        float(log_weight),
    )


def shortest_plane(
    columns: Columns, solution: LeastSquaresSolution, units: float | np.ndarray = 1.0
) -> tuple[np.ndarray, float]:
    """Of the slopes that fit as well as the solution's, those with the least ‖units · b‖, and their level.

    Redundant columns then share their effect, which predicts new rows far better when there are many.
    """
    kept, varying = solution.kept, np.flatnonzero(solution.spreads[:-1])
    redundant = np.setdiff1d(varying, kept)
    if not len(redundant) or not len(kept):
        return solution.coef, solution.level
    weighted = solution.coordinates(columns.X).T * (1 if columns.weights is None else columns.weights)
    centred = columns.X[:, redundant] - solution.shift[redundant] - solution.offset[redundant]
    # Each column as a combination of the kept ones.
    mixtures = np.zeros((len(solution.coef), len(kept)))
    mixtures[kept] = np.eye(len(kept))
    to_slopes = solution.contrasts[:, int(solution.intercept) :]
    mixtures[redundant] = (weighted @ centred).T @ to_slopes
    if np.abs(solution.inverse).max() > _NEARLY_DEPENDENT:  # Regress what is left, to regain the lost digits.
        kept_columns = columns.X[:, kept] - solution.shift[kept] - solution.offset[kept]
        for _ in range(_MOST_REFINEMENTS):
            mixtures[redundant] += (weighted @ (centred - kept_columns @ mixtures[redundant].T)).T @ to_slopes
    basis, upper = np.linalg.qr(mixtures / np.reshape(units, (-1, 1)))
    coef = basis @ solve_triangular(upper, solution.coef[kept], trans="T") / units
    return coef, float(solution.level + solution.offset[:-1] @ (solution.coef - coef))


def non_negative_slopes(columns: Columns, stats: Moments, roots: np.ndarray) -> np.ndarray:
    """The standardised b ≥ 0 with the least mean squared residual plus ‖roots · b‖²."""
    stacked = np.vstack([triangle_of(columns, stats), np.diag(np.append(roots, 0))])
    return nnls(stacked[:, :-1], stacked[:, -1])[0]


def _refine(
    columns: Columns, stats: Moments, factor: Factor, coef: np.ndarray, rise: float, intercept: bool
) -> tuple[np.ndarray, float, float]:
    """Regress the residuals on the columns, add that fit, and repeat until it changes nothing."""
    units = np.ldexp(1.0, np.frexp(stats.scales)[1])
    kept, spreads, offset = factor.kept, stats.scales / units, stats.offset / units
    slopes, level = np.append(-coef * (units[:-1] / units[-1]), 1.0), float(rise / units[-1])
    for _ in range(_MOST_REFINEMENTS):
        products, total, squares = residual_sums(columns, stats.shift, units, slopes, level)
        mean = total / columns.total if intercept else 0.0
        rotated = factor.inverse.T @ ((products / columns.total - offset * mean) / spreads)[kept]
        step = factor.inverse @ rotated / spreads[kept]
        slopes[kept] -= step
        level += float(mean - offset[kept] @ step)
        if (np.abs(step) <= 1e-11 * np.abs(slopes).max()).all():
            break
    variance = squares / columns.total - mean**2 - rotated @ rotated
    # Residuals no larger than the rounding of the target itself make an exact fit.
    rounding = np.finfo(float).eps * np.hypot(stats.means[-1], stats.spreads[-1]) / units[-1]
    unexplained = variance / spreads[-1] ** 2 if variance > rounding**2 else 0.0
    return 0.0 - slopes[:-1] * (units[-1] / units[:-1]), level * units[-1], unexplained
