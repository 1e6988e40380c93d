"""The lasso: coordinate descent finds the terms to keep, and one linear system gives their exact values."""

import warnings

import numpy as np
from scipy.linalg import lapack
from sklearn.exceptions import ConvergenceWarning

from assay.models.checks import check_count, check_positive
from assay.models.linear.factor import cholesky
from assay.models.linear.moments import Columns, Moments
from assay.models.linear.penalised import PATH_POINTS, PenalisedRegressor, Solver
from assay.models.threads import vector_kernel

_SWEEPS_PER_ROUND = 15
_MOST_DROPS_PER_ROUND = 8
_WARM_START_RATIO = 0.25
_FINEST_TOLERANCE = 1e-13


class Lasso(PenalisedRegressor):
    """Minimise Σ w (y - b₀ - x·b)² / 2Σw + alpha ‖b‖₁.

    With `standardize`, the penalty applies to standardised columns and target. Then alpha is a correlation:
    a term enters when its correlation with the target, less what the others explain, exceeds it.

    >>> X, y = [[-1, 0.1], [1, 0.1], [-1, -0.1], [1, -0.1]], [-2, 2, -2, 2]
    >>> Lasso(alpha=0.5).fit(X, y).coef_.round(6).tolist()
    [1.5, 0.0]
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        standardize: bool = False,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 1000,
    ) -> None:
        self.alpha = alpha
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter

    def _solver(self, columns: Columns, found: Moments) -> Solver:
        tol, most_sweeps = check_positive("tol", self.tol), check_count("max_iter", self.max_iter)
        problem, costs = _Problem(columns, found), self._costs(found)
        coef = np.zeros(len(costs))
        reached = (np.abs(problem.target) / costs).max()

        def solve(alpha: float) -> tuple[np.ndarray, int]:
            nonlocal reached
            # With more columns than rows, a cold start lets in far more terms than can stay.
            while problem.is_wide and (reached := reached * _WARM_START_RATIO) > alpha:
                roughly = max(np.sqrt(tol) * reached * costs.min(), tol**2, _FINEST_TOLERANCE)
                problem.descend(coef, reached * costs, roughly, most_sweeps)
            reached = alpha
            sweeps, violation = problem.descend(
                coef, alpha * costs, max(tol**2, _FINEST_TOLERANCE), most_sweeps
            )
            if violation > tol:
                message = f"The lasso had not converged after {sweeps} sweeps. Raise max_iter or alpha."
                warnings.warn(message, ConvergenceWarning, stacklevel=4)
            return coef.copy(), sweeps

        return solve

    def _costs(self, found: Moments) -> np.ndarray:
        """The penalty on each standardised coefficient when alpha is 1."""
        units = self._penalty_units(found)
        return 1 / units[:-1] / units[-1]

    def _path_alphas(self, columns: Columns, found: Moments) -> np.ndarray:
        problem = _Problem(columns, found)
        largest = (np.abs(problem.target) / self._costs(found)).max() or 1.0
        smallest = min(largest * (1e-2 if problem.is_wide else 1e-3), self.alpha or np.inf)
        return np.geomspace(largest, smallest, PATH_POINTS)


class _Problem:
    """Minimise b'Cb / 2 - b'target + Σ threshold |b|, where C holds the columns' correlations."""

    def __init__(self, columns: Columns, found: Moments) -> None:
        self.is_wide = not found.correlation.size
        if self.is_wide:
            standard = found.standardise(columns, slice(None), columns.total**-0.5)
            self.terms = np.ascontiguousarray(standard[:, :-1].T)
            self.target = self.terms @ standard[:, -1]
        else:
            self.correlation = np.ascontiguousarray(found.correlation[:-1, :-1])
            self.target = found.correlation[-1, :-1]

    def descend(self, coef: np.ndarray, thresholds: np.ndarray, tol: float, most: int) -> tuple[int, float]:
        """Improve `coef` in place. Return the sweeps used, and how far it is from optimal."""
        sweeps = 0
        while True:
            support = np.flatnonzero(coef)
            if self.is_wide:
                slack = self.target - self.terms @ (coef[support] @ self.terms[support])
            else:
                slack = self.target - self.correlation @ coef
            excess = np.abs(slack) - thresholds
            excess[support] = np.abs(slack - thresholds * np.sign(coef))[support]
            if excess.max() <= tol or sweeps >= most:
                return max(sweeps, 1), excess.max()
            if self.is_wide:
                excess[support] = np.inf
                size = min(len(coef), len(support) * 3 // 2 + 20)
                chosen = np.sort(np.argpartition(-excess, size - 1)[:size])
                part = self.terms[chosen]
                correlation = part @ part.T
            else:
                chosen, correlation = np.arange(len(coef)), self.correlation
            working, slack, limits = coef[chosen], slack[chosen], thresholds[chosen]
            sweeps += _sweep(correlation, slack, limits, working, tol, min(_SWEEPS_PER_ROUND, most - sweeps))
            _solve_on_support(correlation, slack, limits, working)
            coef[chosen] = working


def _solve_on_support(
    correlation: np.ndarray, slack: np.ndarray, thresholds: np.ndarray, coef: np.ndarray
) -> None:
    """With fixed signs the objective is quadratic. Step to its minimum, dropping terms that reach zero."""
    for _ in range(_MOST_DROPS_PER_ROUND):
        support = np.flatnonzero(coef)
        kept = correlation[support][:, support]
        # The small addition lets dependent columns through: they step along their dependence until one drops.
        if not len(support) or (upper := cholesky(kept + 1e-11 * np.eye(len(support)))) is None:
            return
        step = lapack.dpotrs(upper, slack[support] - thresholds[support] * np.sign(coef[support]))[0]
        overshoot = -step / coef[support]
        first = overshoot.argmax()
        step /= max(1, overshoot[first])
        coef[support] += step
        if overshoot[first] < 1:
            return
        coef[support[first]] = 0
        slack[support] -= kept @ step


@vector_kernel
def _sweep(
    correlation: np.ndarray,
    slack: np.ndarray,
    thresholds: np.ndarray,
    coef: np.ndarray,
    tol: float,
    most: int,
) -> int:
    """Minimise along each coefficient in turn, keeping `slack` equal to target - C @ coef."""
    for sweep in range(most):
        settled = True
        for term in range(len(coef)):
            free = coef[term] + slack[term]  # The diagonal of C is 1, or 0 where the slack is 0 too.
            shrunk = 0.0
            if free > thresholds[term]:
                shrunk = free - thresholds[term]
            elif free < -thresholds[term]:
                shrunk = free + thresholds[term]
            change = shrunk - coef[term]
            if change != 0:
                coef[term] = shrunk
                for other in range(len(coef)):
                    slack[other] -= change * correlation[term, other]
                settled = settled and -tol < change < tol
        if settled:
            return sweep + 1
    return most
