"""Minimise a `Likelihood` by Newton's method, as far as its Hessian can be afforded.

A small problem has a fresh Hessian at every step. A large one estimates it from a sample now and then, and
corrects that estimate in between from the change in the gradient (L-BFGS).
"""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from assay.models.linear.likelihood import Likelihood, Preconditioner

_REMEMBERED_STEPS = 20
_MOST_HALVINGS = 50
_LONGEST_STEP = 50.0


class Optimum(NamedTuple):
    coef: np.ndarray
    steps: int
    converged: bool


def minimise(
    likelihood: Likelihood, coef: np.ndarray, tolerance: float, most_steps: int, warm: bool = False
) -> Optimum:
    """Step from `coef` until Newton's decrement g'H⁻¹g is within `tolerance` times the objective."""
    rows, sample = len(likelihood.Z), _hessian_rows(likelihood)
    if not warm and rows > 8 * sample:
        coef = _start_from_sample(likelihood, coef, rows // (2 * sample))
    chances = np.empty((likelihood.classes, rows))
    value, gradient = likelihood.evaluate(coef, chances)
    if value > likelihood.weights.sum() * np.log(likelihood.classes) * (1 + 1e-9):
        coef = np.zeros_like(coef)  # The start was worse than a blind guess.
        value, gradient = likelihood.evaluate(coef, chances)
    one_row = likelihood.weights.mean()

    wait = _steps_per_hessian(likelihood, min(rows, sample))
    history: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_REMEMBERED_STEPS)
    renew_at = 0
    for count in range(most_steps):
        if count == renew_at:
            precondition = likelihood.preconditioner(chances, sample)
            renew_at += wait if likelihood.has_small_hessian else wait * (1 + count // wait)
            history.clear()
        direction = -_inverse_hessian_times(gradient, precondition, history)
        decrement = -np.vdot(direction, gradient)
        if decrement <= tolerance * (value + one_row):
            return Optimum(coef + direction, count + 1, True)
        length = min(1.0, max(_LONGEST_STEP, np.abs(coef).max()) / np.abs(direction).max())
        for _ in range(_MOST_HALVINGS):
            trial, trial_gradient = likelihood.evaluate(coef + length * direction, chances)
            if trial <= value - 1e-4 * length * decrement + 1e-14 * value:
                break
            length /= 2
        else:
            return Optimum(coef, count + 1, False)
        step, change = length * direction, trial_gradient - gradient
        if np.vdot(step, change) > 0:
            history.append((step, change))
        coef, value, gradient = coef + step, trial, trial_gradient
    return Optimum(coef, most_steps, False)


def _hessian_rows(likelihood: Likelihood) -> int:
    width = likelihood.shape[1]
    return max(4000, min(200 * width, 8 * width + int(5e8 / likelihood.parameters**2)))


def _steps_per_hessian(likelihood: Likelihood, sample: int) -> int:
    """Spend about as long on Hessians as on gradients. Costs are in floating-point operations."""
    rows, width = likelihood.Z.shape
    size = likelihood.parameters if likelihood.has_small_hessian else width
    hessian = sample * size**2 + size**3 + 1000 * rows
    gradient = rows * (16 * width + 4 * likelihood.parameters + 300 * likelihood.classes) + 4e6
    steps = max(1, round(hessian / gradient))
    return steps if likelihood.has_small_hessian else max(8, min(steps, 20))


def _start_from_sample(likelihood: Likelihood, start: np.ndarray, stride: int) -> np.ndarray:
    """The first, long steps need few rows. A slight penalty keeps terms that the sample lacks finite."""
    rows = np.sort(np.random.default_rng(0).integers(len(likelihood.Z), size=len(likelihood.Z) // stride))
    weights = likelihood.weights[rows]
    few = replace(
        likelihood,
        Z=likelihood.Z[rows],
        codes=likelihood.codes[rows],
        weights=weights,
        penalties=likelihood.penalties / stride + 0.01 * weights.mean(),
    )
    return minimise(few, start, 1e-3, 30, warm=True).coef


def _inverse_hessian_times(
    gradient: np.ndarray, precondition: Preconditioner, history: deque[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    """The two-loop recursion of L-BFGS."""
    result, shares = gradient.copy(), []
    for step, change in reversed(history):
        shares.append(np.vdot(step, result) / np.vdot(step, change))
        result -= shares[-1] * change
    result = precondition(result)
    if history:
        step, change = history[-1]
        result *= np.vdot(step, change) / np.vdot(change, precondition(change))
    for (step, change), share in zip(history, reversed(shares), strict=True):
        result += (share - np.vdot(change, result) / np.vdot(step, change)) * step
    return result
