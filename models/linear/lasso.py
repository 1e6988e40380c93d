"""The lasso: coordinate descent finds the terms to keep, and one linear system gives their exact values."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from sklearn.exceptions import ConvergenceWarning

from assay.models.checks import check_choice, check_count, check_flag, check_number
from assay.models.docstrings import with_inherited_docs
from assay.models.linear.factor import cholesky
from assay.models.linear.moments import Columns, Moments
from assay.models.linear.penalised import PATH_POINTS, PenalisedRegressor, Solver
from assay.models.threads import vector_kernel

_SWEEPS_PER_ROUND = 15
_MOST_DROPS_PER_ROUND = 8
_WARM_START_RATIO = 0.25
_FINEST_TOLERANCE = 1e-13


@with_inherited_docs
@dataclass(eq=False, repr=False, kw_only=True)
class Lasso(PenalisedRegressor):
    """Minimise Σ w (y - b₀ - x·b)² / 2Σw + alpha ‖b‖₁.

    With `standardize`, the penalty applies to standardised columns and target. Then alpha is a correlation:
    a term enters when its correlation with the target, less what the others explain, exceeds it.

    Parameters
    ----------
    tol : float, default=1e-4
        The largest violation of the optimality conditions that counts as converged, as a correlation.
    max_iter : int, default=1000
        The most sweeps over the columns.
    precompute, selection, warm_start
        Change nothing: they choose among scikit-learn's routes to the same minimum.

    Attributes
    ----------
    dual_gap_
        The duality gap: the objective is at most this far above its minimum.
    sparse_coef_
        `coef_` as a sparse matrix.

    Examples
    --------
    >>> X, y = [[-1, 0.1], [1, 0.1], [-1, -0.1], [1, -0.1]], [-2, 2, -2, 2]
    >>> Lasso(alpha=0.5).fit(X, y).coef_.round(6).tolist()
    [1.5, 0.0]
    """

    precompute: Any = False
    max_iter: int = 1000
    tol: float = 1e-4
    warm_start: bool = False
    selection: str = "cyclic"

    @property
    def sparse_coef_(self) -> sparse.csr_array:
        return sparse.csr_array(np.atleast_2d(self.coef_))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("selection", self.selection, ("cyclic", "random"))
        check_flag("warm_start", self.warm_start)
        if np.ndim(self.precompute) != 2:
            check_flag("precompute", self.precompute)

    def _solve(self, columns: Columns, stats: Moments, solver: Solver) -> Self:
        self.dual_gap_ = 0.0  # It stays so for alpha=0, which is solved directly.
        return super()._solve(columns, stats, solver)

    def _solver(self, columns: Columns, stats: Moments) -> Solver:
        tol, max_sweeps = check_number("tol", self.tol), check_count("max_iter", self.max_iter)
        problem, costs = _Problem(columns, stats, self.positive), self._costs(stats)
        coef = np.zeros(len(costs))
        solved_alpha = (np.abs(problem.target) / costs).max()

        def solve(alpha: float) -> tuple[np.ndarray, dict[str, float]]:
            nonlocal solved_alpha
            # With more columns than rows, a cold start lets in far more terms than can stay.
            while problem.is_wide and (solved_alpha := solved_alpha * _WARM_START_RATIO) > alpha:
                loose_tol = max(np.sqrt(tol) * solved_alpha * costs.min(), tol**2, _FINEST_TOLERANCE)
                problem.descend(coef, solved_alpha * costs, loose_tol, max_sweeps)
            solved_alpha = alpha
            sweeps, violation = problem.descend(
                coef, alpha * costs, max(tol**2, _FINEST_TOLERANCE), max_sweeps
            )
            if violation > max(tol, _FINEST_TOLERANCE):
                message = f"The lasso had not converged after {sweeps} sweeps. Raise max_iter or alpha."
                warnings.warn(message, ConvergenceWarning, stacklevel=4)
            gap = problem.duality_gap(coef, alpha * costs) * self._penalty_units(stats)[-1] ** 2
            return coef.copy(), {"n_iter_": sweeps, "dual_gap_": float(gap)}

        return solve

    def _costs(self, stats: Moments) -> np.ndarray:
        """The penalty on each standardised coefficient when alpha is 1."""
        units = self._penalty_units(stats)
        return 1 / units[:-1] / units[-1]

    def _path_alphas(self, columns: Columns, stats: Moments) -> np.ndarray:
        problem = _Problem(columns, stats, self.positive)
        largest = (np.abs(problem.target) / self._costs(stats)).max() or 1.0
        smallest = min(largest * (1e-2 if problem.is_wide else 1e-3), self.alpha or np.inf)
        return np.geomspace(largest, smallest, PATH_POINTS)


class _Problem:
    """Minimise b'Cb / 2 - b'target + Σ threshold |b|, where C holds the columns' correlations."""

    def __init__(self, columns: Columns, stats: Moments, positive: bool) -> None:
        self.positive = bool(positive)
        self.is_wide = not stats.correlation.size
        if self.is_wide:
            standard = stats.standardise(columns, slice(None), columns.total**-0.5)
            self.terms = np.ascontiguousarray(standard[:, :-1].T)
            self.target = self.terms @ standard[:, -1]
        else:
            self.correlation = np.ascontiguousarray(stats.correlation[:-1, :-1])
            self.target = stats.correlation[-1, :-1]

    def descend(
        self, coef: np.ndarray, thresholds: np.ndarray, tol: float, max_sweeps: int
    ) -> tuple[int, float]:
        """Improve `coef` in place. Return the sweeps used, and how far it is from optimal."""
        sweeps = 0
        while True:
            support, slack = np.flatnonzero(coef), self._slack(coef)
            excess = (slack if self.positive else np.abs(slack)) - thresholds
            excess[support] = np.abs(slack - thresholds * np.sign(coef))[support]
            if excess.max() <= tol or sweeps >= max_sweeps:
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
            sweeps += _sweep(
                correlation,
                slack,
                limits,
                working,
                self.positive,
                tol,
                min(_SWEEPS_PER_ROUND, max_sweeps - sweeps),
            )
            _solve_on_support(correlation, slack, limits, working)
            coef[chosen] = working

    def duality_gap(self, coef: np.ndarray, thresholds: np.ndarray) -> float:
        """The dual point is the residual, shrunk until no column's correlation with it is over threshold."""
        slack, used = self._slack(coef), coef != 0
        pull = slack if self.positive else np.abs(slack)
        is_over = pull > thresholds
        shrink = (thresholds[is_over] / pull[is_over]).min(initial=1)
        residual_squares = 1 - coef @ (self.target + slack)
        penalty = thresholds[used] @ np.abs(coef[used])
        return max((1 - shrink) ** 2 * residual_squares / 2 + penalty - shrink * coef @ slack, 0.0)

    def _slack(self, coef: np.ndarray) -> np.ndarray:
        """Each column's correlation with the residual."""
        if not self.is_wide:
            return self.target - self.correlation @ coef
        support = np.flatnonzero(coef)
        return self.target - self.terms @ (coef[support] @ self.terms[support])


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
    positive: bool,
    tol: float,
    max_sweeps: int,
) -> int:
    """Minimise along each coefficient in turn, keeping `slack` equal to target - C @ coef."""
    for sweep in range(max_sweeps):
        settled = True
        for term in range(len(coef)):
            free = coef[term] + slack[term]  # The diagonal of C is 1, or 0 where the slack is 0 too.
            shrunk = 0.0
            if free > thresholds[term]:
                shrunk = free - thresholds[term]
            elif free < -thresholds[term] and not positive:
                shrunk = free + thresholds[term]
            change = shrunk - coef[term]
            if change != 0:
                coef[term] = shrunk
                for other in range(len(coef)):
                    slack[other] -= change * correlation[term, other]
                settled = settled and -tol < change < tol
        if settled:
            return sweep + 1
    return max_sweeps
