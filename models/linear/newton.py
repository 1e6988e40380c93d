"""Minimise a `Likelihood` by Newton's method, as far as its Hessian can be afforded.

A small problem has a fresh Hessian at every step. A large one estimates it from a sample now and then, and
corrects that estimate in between from the change in the gradient (L-BFGS).
"""

from collections import deque
from dataclasses import replace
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


class _Step(NamedTuple):
    """A step, and what it changed in the gradient before and after preconditioning."""

    step: np.ndarray
    change: np.ndarray
    guess_change: np.ndarray
    curvature: float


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
    history: deque[_Step] = deque(maxlen=_REMEMBERED_STEPS)
    renew_at, stretch = 0, 1.0
    for count in range(most_steps):
        if count == renew_at:
            precondition = likelihood.preconditioner(chances, sample)
            renew_at += wait if likelihood.has_small_hessian else wait * (1 + count // wait)
            history.clear()
            guess = precondition(gradient)
        direction = -_inverse_hessian_times(gradient, guess, history)
        decrement = -np.vdot(direction, gradient)
        if decrement <= tolerance * (value + one_row):
            # Where classes are separated there is no curvature, and a long last step may go anywhere.
            last = coef + direction
            is_safe = np.abs(direction).max() < _SHORT_STEP or likelihood.evaluate(last, chances)[0] <= value
            return Optimum(last if is_safe else coef, count + 1, True)
        length = min(stretch, max(_LONGEST_STEP, np.abs(coef).max()) / np.abs(direction).max())
        for _ in range(_MOST_HALVINGS):
            trial, trial_gradient = likelihood.evaluate(coef + length * direction, chances)
            if trial <= value - 1e-4 * length * decrement + 1e-14 * value:
                break
            length /= 2
        else:
            return Optimum(coef, count + 1, False)
        step, change = length * direction, trial_gradient - gradient
        if wait == 1:
            # While probabilities head for 0 and 1 the curvature fades, and Newton's steps fall short.
            slope_left = -np.vdot(direction, trial_gradient) / decrement
            stretch = 2.0 if slope_left * length**2 > 0.2 else 1.0
        if count + 1 < renew_at:
            guess_change = precondition(change)
            guess = guess + guess_change
            if (curvature := np.vdot(step, change)) > 0:
                history.append(_Step(step, change, guess_change, curvature))
        coef, value, gradient = coef + step, trial, trial_gradient
    return Optimum(coef, most_steps, False)


def _hessian_rows(likelihood: Likelihood) -> int:
    width = likelihood.shape[1]
    return max(4000, min(200 * width, 8 * width + int(5e8 / likelihood.parameters**2)))


def _steps_per_hessian(likelihood: Likelihood, sample: int) -> int:
    """Spend about as long on Hessians as on gradients. Costs are in floating-point operations."""
    if not likelihood.has_small_hessian:
        return _STEPS_PER_BLOCK_HESSIAN
    (rows, width), size = likelihood.Z.shape, likelihood.parameters
    hessian = sample * size**2 + size**3 + 1000 * rows
    gradient = rows * (16 * width + 4 * size + 300 * likelihood.classes) + 4e6
    return max(1, round(hessian / gradient))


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


def _inverse_hessian_times(gradient: np.ndarray, guess: np.ndarray, history: deque[_Step]) -> np.ndarray:
    """The two-loop recursion of L-BFGS. `guess` is the preconditioned gradient."""
    if not history:
        return guess
    rest, result, shares = gradient.copy(), guess.copy(), []
    for past in reversed(history):
        shares.append(np.vdot(past.step, rest) / past.curvature)
        rest -= shares[-1] * past.change
        result -= shares[-1] * past.guess_change
    result *= history[-1].curvature / np.vdot(history[-1].change, history[-1].guess_change)
    for past, share in zip(history, reversed(shares), strict=True):
        result += (share - np.vdot(past.change, result) / past.curvature) * past.step
    return result
