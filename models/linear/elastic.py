"""Logistic regression by L-BFGS-B, for what Newton's method cannot take: an L1 penalty, or sparse rows."""

from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

ITERATIONS_PER_STEP = 20
"""About as many as gain what one step of Newton's method does."""


class Penalty(NamedTuple):
    """Σ l1 |b| + l2 b² / 2, with a value of each for every column."""

    l1: np.ndarray
    l2: np.ndarray


def minimise_elastic(
    Z: Any,
    start: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    penalty: Penalty,
    tol: float,
    max_steps: int,
) -> tuple[np.ndarray, int, bool]:
    """The coefficients of Z from `start` on, the steps, and whether they converged.

    Under an L1 penalty each coefficient is the difference of two that are bounded at 0. The objective is then
    smooth, and a dropped term is exactly 0.
    """
    classes, total = codes.max() + 1, weights.sum()
    shape, members = start.shape, np.eye(classes)[codes]
    signs = np.array([1.0, -1.0] if penalty.l1.any() else [1.0])
    # In these units the objective is about equally curved along every coefficient.
    units = ((weights @ (Z * Z) / 4 + penalty.l2) / total).clip(1e-200) ** -0.5

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        parts = flat.reshape(len(signs), *shape) * units
        coef = np.tensordot(signs, parts, 1)
        logits = np.zeros((len(codes), classes))
        logits[:, -shape[0] :] = Z @ coef.T
        logs = special.log_softmax(logits, axis=1)
        errors = ((np.exp(logs) - members) * weights[:, None])[:, -shape[0] :]
        value = -weights @ (logs * members).sum(axis=1)
        value += (penalty.l2 * coef**2).sum() / 2 + (penalty.l1 * parts).sum()
        gradient = signs[:, None, None] * ((Z.T @ errors).T + penalty.l2 * coef) + penalty.l1
        return value / total, (gradient * units).ravel() / total

    first = start / units if len(signs) == 1 else np.array([start, -start]).clip(0) / units
    result = optimize.minimize(
        objective,
        first.ravel(),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(0, np.inf) if len(signs) > 1 else None,
        options={"maxiter": ITERATIONS_PER_STEP * max_steps, "maxfun": np.inf, "gtol": tol / 100, "ftol": 0},
    )
    coef = np.tensordot(signs, result.x.reshape(len(signs), *shape) * units, 1)
    # Status 2 means that rounding hid any further gain.
    return coef, -(-result.nit // ITERATIONS_PER_STEP), result.status != 1
