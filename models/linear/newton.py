"""Minimise a `Likelihood` by Newton's method, as far as its Hessian can be afforded.

A small problem has a fresh Hessian at every step. A large one estimates it from a sample now and then, and
corrects that estimate in between from the change in the gradient (L-BFGS). On 20,000 rows of 26 classes that
is over four times as fast as using every row.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from assay.models.linear.likelihood import Likelihood

_REMEMBERED_STEPS = 20
_STEPS_PER_BLOCK_HESSIAN = 10
_MOST_HALVINGS = 50
_SHORT_STEP, _LONGEST_STEP = 0.01, 50.0


class Optimum(NamedTuple):
    coef: np.ndarray
    steps: int
    converged: bool


class _PastStep(NamedTuple):
    """A step, and what it changed in the gradient before and after preconditioning."""

    step: np.ndarray
    change: np.ndarray
    preconditioned_change: np.ndarray
    curvature: float


def minimise(likelihood: Likelihood, coef: np.ndarray, tolerance: float, max_steps: int) -> Optimum:
    """Step from `coef` until Newton's decrement g'H⁻¹g is within `tolerance` times the objective."""
    rows, sampled_rows = len(likelihood.Z), hessian_rows(likelihood)
    probabilities = np.empty((likelihood.classes, rows))
    objective, gradient = likelihood.evaluate(coef, probabilities)
    if objective > likelihood.weights.sum() * np.log(likelihood.classes) * (1 + 1e-9):
        coef = np.zeros_like(coef)  # The start was worse than a blind guess.
        objective, gradient = likelihood.evaluate(coef, probabilities)
    mean_weight = likelihood.weights.mean()

    steps_per_hessian = _steps_per_hessian(likelihood, min(rows, sampled_rows))
    history: deque[_PastStep] = deque(maxlen=_REMEMBERED_STEPS)
    renew_at = 0
    for count in range(max_steps):
        if count == renew_at:
            precondition = likelihood.preconditioner(probabilities, sampled_rows)
            renew_at += (
                steps_per_hessian
                if likelihood.has_small_hessian
                else steps_per_hessian * (1 + count // steps_per_hessian)
            )
            history.clear()
            preconditioned = precondition(gradient)
        direction = -_inverse_hessian_times(gradient, preconditioned, history)
        decrement = -np.vdot(direction, gradient)
        if decrement <= tolerance * (objective + mean_weight):
            # Where classes are separated there is no curvature, and a long last step may go anywhere.
            last = coef + direction
            is_safe = (
                np.abs(direction).max() < _SHORT_STEP
                or likelihood.evaluate(last, probabilities)[0] <= objective
            )
            return Optimum(last if is_safe else coef, count + 1, True)
        length = min(1.0, max(_LONGEST_STEP, np.abs(coef).max()) / np.abs(direction).max())
        for _ in range(_MOST_HALVINGS):
            trial_objective, trial_gradient = likelihood.evaluate(coef + length * direction, probabilities)
            if trial_objective <= objective - 1e-4 * length * decrement + 1e-14 * objective:
                break
            length /= 2
        else:
            return Optimum(coef, count + 1, False)
        step, change = length * direction, trial_gradient - gradient
        if count + 1 < renew_at:
            preconditioned_change = precondition(change)
            preconditioned = preconditioned + preconditioned_change
            if (curvature := np.vdot(step, change)) > 0:
                history.append(_PastStep(step, change, preconditioned_change, curvature))
        coef, objective, gradient = coef + step, trial_objective, trial_gradient
    return Optimum(coef, max_steps, False)


def hessian_rows(likelihood: Likelihood) -> int:
    """How many rows are enough to estimate the Hessian."""
    width = likelihood.shape[1]
    return max(4000, min(200 * width, 8 * width + int(5e8 / likelihood.parameters**2)))


def _steps_per_hessian(likelihood: Likelihood, sampled_rows: int) -> int:
    """Spend about as long on Hessians as on gradients. Costs are in floating-point operations."""
    if not likelihood.has_small_hessian:
        return _STEPS_PER_BLOCK_HESSIAN
    (rows, width), size = likelihood.Z.shape, likelihood.parameters
    hessian = sampled_rows * size**2 + size**3 + 1000 * rows
    gradient = rows * (16 * width + 4 * size + 300 * likelihood.classes) + 4e6
    return max(1, round(hessian / gradient))


def _inverse_hessian_times(
    gradient: np.ndarray, preconditioned: np.ndarray, history: deque[_PastStep]
) -> np.ndarray:
    """The two-loop recursion of L-BFGS. `preconditioned` is the preconditioned gradient."""
    if not history:
        return preconditioned
    rest, result, shares = gradient.copy(), preconditioned.copy(), []
    for past in reversed(history):
        shares.append(np.vdot(past.step, rest) / past.curvature)
        rest -= shares[-1] * past.change
        result -= shares[-1] * past.preconditioned_change
    result *= history[-1].curvature / np.vdot(history[-1].change, history[-1].preconditioned_change)
    for past, share in zip(history, reversed(shares), strict=True):
        result += (share - np.vdot(past.change, result) / past.curvature) * past.step
    return result
