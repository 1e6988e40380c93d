"""Solve one dual problem: choose the rows worth working on, and hand them to SMO.

Most rows end at zero or at a bound. So a large problem is solved on its most promising rows (which may be
narrowed again), and the residuals of the others are then brought up to date by matrix products. It ends
only when every row meets the KKT conditions, so the choice of rows affects the time and not the answer.
"""

from typing import NamedTuple

import numpy as np

from assay.models.svm.cache import DIRECT_ROWS, Cache, Space
from assay.models.svm.smo import intercept_of, take_steps

SMALLEST_TO_NARROW = 200
NARROWING = 0.6
"""Narrowing gives up the cache, so it must leave no more than this share of the rows."""
TIGHTENING = 10
"""A subset is solved this many times more exactly than the whole stands, before the whole is checked."""

_NOTHING = np.empty(0)


class Dual(NamedTuple):
    """The state of the problem of `smo.py`. Solving changes `beta` and `residual` in place."""

    beta: np.ndarray
    residual: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    def take(self, places: np.ndarray) -> "Dual":
        return Dual(*(part[places] for part in self))

    def is_free(self) -> np.ndarray:
        return (self.beta != 0) & (self.lower < self.beta) & (self.beta < self.upper)


class Outcome(NamedTuple):
    steps: int
    converged: bool
    intercept: float


class Solver:
    """Solves problems on the same rows of a space, and keeps their kernel values from one to the next."""

    def __init__(self, space: Space, rows: np.ndarray, narrowed: bool = False) -> None:
        self.space, self.rows = space, rows
        # Narrowed rows are nearly all needed, and wide ones are slow to compute singly.
        self.preloads = (narrowed or space.is_wide) and not len(space.products)
        self.cache: Cache | None = None

    def solve(
        self, dual: Dual, epsilon: float, tol: float, most_steps: int, pending: np.ndarray = _NOTHING
    ) -> Outcome:
        """Add `pending` to β, then optimise until no violation exceeds `tol`."""
        size, used = len(self.rows), 0
        if size <= DIRECT_ROWS:
            outcome = self._run_smo(dual, epsilon, tol, most_steps, pending)
            if outcome.converged:
                return outcome
            used = outcome.steps
        elif len(pending):
            dual.beta[:] += pending
            self._update_residuals(dual, pending, np.arange(size))
        while True:
            intercept = intercept_of(*dual, epsilon)
            gains, losses = _gains_and_losses(dual, epsilon)
            gap = gains.max() - losses.min()
            if not gap > tol or used >= most_steps:
                return Outcome(used, bool(gap <= tol), intercept)
            chosen, complete = _promising(dual, gains - intercept, intercept - losses)
            if size > SMALLEST_TO_NARROW and len(chosen) <= NARROWING * size:
                part_tol = tol if complete else max(tol, gap / TIGHTENING)
                outcome = self._narrow(dual, chosen, epsilon, part_tol, most_steps - used)
            else:
                outcome = self._run_smo(dual, epsilon, tol, most_steps - used, _NOTHING)
                if outcome.converged:
                    return outcome._replace(steps=used + outcome.steps)
            used += max(outcome.steps, 1)

    def _run_smo(
        self, dual: Dual, epsilon: float, tol: float, most_steps: int, pending: np.ndarray
    ) -> Outcome:
        size = len(self.rows)
        if self.cache is None:
            self.cache = Cache.build(self.space, self.rows)
            if self.preloads:
                self.cache.preload(self.space, np.argsort(~dual.is_free(), kind="stable"))
        steps = min(most_steps, max(2 * size, 2000) if size > SMALLEST_TO_NARROW else 100_000)
        return Outcome(*take_steps(self.cache, self.space.kernel, *dual, pending, epsilon, tol, steps))

    def _narrow(self, dual: Dual, chosen: np.ndarray, epsilon: float, tol: float, most_steps: int) -> Outcome:
        if self.cache is not None and self.cache.values.size > self.space.capacity // 4:
            self.cache = None  # The subset needs the memory.
        part = dual.take(chosen)
        outcome = Solver(self.space, self.rows[chosen], narrowed=True).solve(part, epsilon, tol, most_steps)
        change = np.zeros(len(self.rows))
        change[chosen] = part.beta - dual.beta[chosen]
        dual.beta[chosen], dual.residual[chosen] = part.beta, part.residual
        self._update_residuals(dual, change, np.delete(np.arange(len(self.rows)), chosen))
        return outcome

    def _update_residuals(self, dual: Dual, change: np.ndarray, places: np.ndarray) -> None:
        moved = np.flatnonzero(change)
        dual.residual[places] -= self.space.sums(change[moved], self.rows[moved], self.rows[places])


def _gains_and_losses(dual: Dual, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
    beta, residual, lower, upper = dual
    gains = np.where(beta < upper, residual + np.where(beta < 0, epsilon, -epsilon), -np.inf)
    losses = np.where(beta > lower, residual + np.where(beta > 0, -epsilon, epsilon), np.inf)
    return gains, losses


def _promising(dual: Dual, wish_to_rise: np.ndarray, wish_to_fall: np.ndarray) -> tuple[np.ndarray, bool]:
    """The free rows and the worst violators of the KKT conditions, and whether they may suffice."""
    size, complete = len(dual.beta), False
    if size > DIRECT_ROWS and not dual.beta.any():
        chosen = np.arange(size) % 4 == 0  # A sample's solution shows where the margin lies.
    else:
        free = dual.is_free()
        urgency = np.where(free, np.inf, np.maximum(wish_to_rise, wish_to_fall))
        free_count, urgent_count = int(free.sum()), int((urgency >= 0).sum())
        complete = urgent_count <= 1.3 * free_count
        count = min(int(1.4 * urgent_count) + 50, size)  # Rows that nearly violate are the next to do so.
        if size > DIRECT_ROWS:  # Several rounds of few rows beat one round whose kernel values do not fit.
            count = min(count, max(int(0.4 * size), free_count + 600))
        chosen = np.zeros(size, bool)
        chosen[np.argpartition(urgency, size - count)[size - count :]] = True
    chosen[[wish_to_rise.argmax(), wish_to_fall.argmax()]] = True  # The worst pair ensures progress.
    return np.flatnonzero(chosen), complete


def rescaled(dual: Dual, target: np.ndarray, lower: np.ndarray, upper: np.ndarray, epsilon: float) -> Dual:
    """The best multiple of a solution within new bounds: a start that needs no kernel values."""
    support = np.flatnonzero(dual.beta)
    beta, fitted = dual.beta[support], target - dual.residual
    curvature = beta @ fitted[support]
    if not curvature > 0:
        return Dual(np.zeros(len(target)), target.copy(), lower, upper)
    limits = np.where(beta > 0, upper[support], lower[support])
    best = (beta @ target[support] - epsilon * np.abs(beta).sum()) / curvature
    factor = max(min(best, (limits / beta).min()), 0.0)
    start = np.zeros(len(target))
    start[support] = np.where(factor * beta / limits > 1 - 1e-12, limits, factor * beta)
    return Dual(start, target - factor * fitted, lower, upper)


def withdrawals(beta: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """For each line of `held_out`, a change that takes those rows' β to zero and keeps Σβ = 0.

    >>> withdrawals(np.array([1.0, 2.0, -3.0]), np.array([[True, False, False]])).tolist()
    [[-1.0, 0.0, 1.0]]
    """
    kept = np.where(held_out, 0.0, beta)
    surplus = kept.sum(axis=1, keepdims=True)
    side = np.sign(surplus)
    spare = np.maximum(side * kept, 0)
    given_up = np.minimum(np.maximum(side * surplus - (spare.cumsum(axis=1) - spare), 0), spare)
    return kept - beta - side * given_up
