"""Sequential minimal optimisation of the dual that classification and regression share:

    maximise  t·β - ε Σ|β| - ½ βᵀKβ   subject to  Σβ = 0,  lower <= β <= upper.

For a classifier t holds the labels ±1, β = tα and ε = 0. For regression t is the target and β = α - α̂.
The residual t - Kβ is kept up to date. Raising β_i gains residual_i + rise_i for each unit, and lowering
it loses residual_i + fall_i, where rise and fall are ±ε, or infinite at a bound. β is optimal when no gain
exceeds a loss (the KKT conditions), and the intercept then lies between the two.
"""

from typing import Any, NamedTuple

import numpy as np

from assay.models.svm.cache import KernelCache, slot_for
from assay.models.svm.kernels import Kernel
from assay.models.threads import inner_kernel, lean_kernel

_LEAST_CURVATURE = 1e-12
_PLACE_BITS = (1 << 31) - 1


class Dual(NamedTuple):
    """The state of that problem. Solving changes `beta` and `residual` in place."""

    beta: np.ndarray
    residual: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    epsilon: float

    def take(self, places: np.ndarray) -> "Dual":
        beta, residual, lower, upper, epsilon = self
        return Dual(beta[places], residual[places], lower[places], upper[places], epsilon)


@lean_kernel
def take_steps(
    cache: KernelCache, kernel: Kernel, dual: Dual, tol: float, max_steps: int
) -> tuple[int, bool, float]:
    """Improve β in place. Return the steps, whether it converged, and the intercept.

    Each step raises the β with the largest gain, and lowers the one with which the objective grows most
    (the second-order rule of Fan, Chen and Lin, 2005).
    """
    beta, residual, lower, upper, epsilon = dual
    size, diagonal = len(beta), cache.diagonal
    rise, fall = cache.slopes[0], cache.slopes[1]
    i: Any = np.intp(0)  # A literal 0 would compile `slot_for` a second time.
    for t in range(size):
        rise[t], fall[t] = _slopes(beta[t], lower[t], upper[t], epsilon)
        if residual[t] + rise[t] > residual[i] + rise[i]:
            i = t

    steps, converged = 0, False
    while steps < max_steps:
        row_i = cache.values[slot_for(cache, kernel, i)]
        gain, diagonal_i, best = residual[i] + rise[i], diagonal[i], np.int64(0)
        for t in range(size):
            violation = gain - residual[t] - fall[t]
            growth = violation * violation / _curvature(diagonal_i, diagonal[t], row_i[t])
            best = _better(best, growth if violation > tol else -1.0, t)
        converged = best == 0
        if converged:
            break
        j: Any = best & _PLACE_BITS
        row_j = cache.values[slot_for(cache, kernel, j)]

        # A step ends at a bound, or at zero, where the slope of |β| changes.
        ceiling, floor = 0.0 if beta[i] < 0 else upper[i], 0.0 if beta[j] > 0 else lower[j]
        room_i, room_j = ceiling - beta[i], beta[j] - floor
        step = (gain - residual[j] - fall[j]) / _curvature(diagonal_i, diagonal[j], row_i[j])
        step = step if step < room_i else room_i
        step = step if step < room_j else room_j
        beta[i] = ceiling if step == room_i else beta[i] + step
        beta[j] = floor if step == room_j else beta[j] - step
        rise[i], fall[i] = _slopes(beta[i], lower[i], upper[i], epsilon)
        rise[j], fall[j] = _slopes(beta[j], lower[j], upper[j], epsilon)

        # Gains are ranked by how far they exceed a value just below that of j, which can now rise.
        base, best = residual[j] - step * (row_i[j] - row_j[j]) + rise[j] - tol, j
        for t in range(size):
            updated = residual[t] - step * (row_i[t] - row_j[t])
            residual[t] = updated
            best = _better(best, updated + rise[t] - base, t)
        i = best & _PLACE_BITS
        steps += 1
    return steps, converged, intercept_of(dual)


@lean_kernel
def intercept_of(dual: Dual) -> float:
    """The mean over the free support vectors; without any, the middle of the range that the others allow."""
    beta, residual, lower, upper, epsilon = dual
    total, free, gain, loss = 0.0, 0, -np.inf, np.inf
    for t in range(len(beta)):
        rise, fall = _slopes(beta[t], lower[t], upper[t], epsilon)
        if beta[t] != 0 and lower[t] < beta[t] < upper[t]:
            total += residual[t] + rise
            free += 1
        gain = residual[t] + rise if residual[t] + rise > gain else gain
        loss = residual[t] + fall if residual[t] + fall < loss else loss
    if free:
        return total / free
    return loss if gain == -np.inf else gain if loss == np.inf else (gain + loss) / 2


@inner_kernel
def _curvature(k_ii: float, k_jj: float, k_ij: float) -> float:
    """Equal rows give a curvature of zero, and the sigmoid kernel can give a negative one."""
    curvature = k_ii + k_jj - 2 * k_ij
    return curvature if curvature > _LEAST_CURVATURE else _LEAST_CURVATURE


@inner_kernel
def _slopes(beta: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    rise = -np.inf if beta >= upper else epsilon if beta < 0 else -epsilon
    fall = np.inf if beta <= lower else -epsilon if beta > 0 else epsilon
    return rise, fall


@inner_kernel
def _better(best: Any, value: float, place: int) -> Any:
    """Rank by an integer that sorts as a positive value does and ends in its place, so as to vectorise."""
    rank = (np.float64(value).view(np.int64) & ~_PLACE_BITS) | place
    return rank if rank > best else best
