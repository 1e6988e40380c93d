"""Solve one dual problem: choose the rows worth working on, and hand them to SMO.

Most rows end at zero or at a bound. So a large problem is solved on its most promising rows (which may be
narrowed again), and the residuals of the others are then brought up to date by matrix products. It ends
only when every row meets the KKT conditions, so the choice of rows affects the time and not the answer.
"""

from typing import NamedTuple

import numpy as np

from assay.models.svm.cache import KernelCache, KernelMatrix
from assay.models.svm.smo import Dual, intercept_of, take_steps

DIRECT_ROWS = 2000
"""Up to this size, SMO is tried on all the rows first."""
SMALLEST_TO_NARROW = 200
NARROWING = 0.6
"""Narrowing gives up the cache, so it must leave no more than this share of the rows."""
TIGHTENING = 10
"""A subset is solved this many times more exactly than the whole stands, before the whole is checked."""


class Outcome(NamedTuple):
    steps: int
    converged: bool
    intercept: float


class Solver:
    """Solves a problem on some rows of a kernel matrix, and keeps their values from round to round."""

    def __init__(self, matrix: KernelMatrix, rows: np.ndarray) -> None:
        self.matrix, self.rows = matrix, rows
        self.cache: KernelCache | None = None

    def solve(self, dual: Dual, tol: float, max_steps: int) -> Outcome:
        """Optimise until no violation exceeds `tol`."""
        size, used = len(self.rows), 0
        if size <= DIRECT_ROWS:
            outcome = self._run_smo(dual, tol, max_steps)
            if outcome.converged:
                return outcome
            used = outcome.steps
        while True:
            intercept = intercept_of(dual)
            gains, losses = _gains_and_losses(dual)
            gap = gains.max() - losses.min()
            if not gap > tol or used >= max_steps:
                return Outcome(used, bool(gap <= tol), intercept)
            chosen, complete = _promising(dual, gains - intercept, intercept - losses)
            if size > SMALLEST_TO_NARROW and len(chosen) <= NARROWING * size:
                part_tol = tol if complete else max(tol, gap / TIGHTENING)
                outcome = self._narrow(dual, chosen, part_tol, max_steps - used)
            else:
                outcome = self._run_smo(dual, tol, max_steps - used)
                if outcome.converged:
                    return outcome._replace(steps=used + outcome.steps)
            used += max(outcome.steps, 1)

    def _run_smo(self, dual: Dual, tol: float, max_steps: int) -> Outcome:
        size = len(self.rows)
        if self.cache is None:
            self.cache = KernelCache.build(self.matrix, self.rows)
        steps = min(max_steps, max(2 * size, 2000) if size > SMALLEST_TO_NARROW else 100_000)
        return Outcome(*take_steps(self.cache, self.matrix.kernel, dual, tol, steps))

    def _narrow(self, dual: Dual, chosen: np.ndarray, tol: float, max_steps: int) -> Outcome:
        if self.cache is not None and self.cache.values.size > self.matrix.capacity // 4:
            self.cache = None  # The subset needs the memory.
        part = dual.take(chosen)
        outcome = Solver(self.matrix, self.rows[chosen]).solve(part, tol, max_steps)
        change = part.beta - dual.beta[chosen]
        dual.beta[chosen], dual.residual[chosen] = part.beta, part.residual
        moved, others = np.flatnonzero(change), np.delete(np.arange(len(self.rows)), chosen)
        dual.residual[others] -= self.matrix.sums(change[moved], self.rows[chosen[moved]], self.rows[others])
        return outcome


def _gains_and_losses(dual: Dual) -> tuple[np.ndarray, np.ndarray]:
    beta, residual, lower, upper, epsilon = dual
    gains = np.where(beta < upper, residual + np.where(beta < 0, epsilon, -epsilon), -np.inf)
    losses = np.where(beta > lower, residual + np.where(beta > 0, -epsilon, epsilon), np.inf)
    return gains, losses


def _promising(
    dual: Dual, gain_above_intercept: np.ndarray, loss_below_intercept: np.ndarray
) -> tuple[np.ndarray, bool]:
    """The free rows and the worst violators of the KKT conditions, and whether they may suffice."""
    size, complete = len(dual.beta), False
    if size > DIRECT_ROWS and not dual.beta.any():
        chosen = np.arange(size) % 4 == 0  # A sample's solution shows where the margin lies.
    else:
        free = (dual.beta != 0) & (dual.lower < dual.beta) & (dual.beta < dual.upper)
        violation = np.where(free, np.inf, np.maximum(gain_above_intercept, loss_below_intercept))
        free_count, violator_count = int(free.sum()), int((violation >= 0).sum())
        complete = violator_count <= 1.3 * free_count
        count = min(int(1.4 * violator_count) + 50, size)  # Rows that nearly violate are the next to do so.
        if size > DIRECT_ROWS:  # Several rounds of few rows beat one round whose kernel values do not fit.
            count = min(count, max(int(0.4 * size), free_count + 600))
        chosen = np.zeros(size, bool)
        chosen[np.argpartition(violation, size - count)[size - count :]] = True
    # The worst pair ensures progress.
    chosen[[gain_above_intercept.argmax(), loss_below_intercept.argmax()]] = True
    return np.flatnonzero(chosen), complete
