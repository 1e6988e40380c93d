"""The penalised log-likelihood of logistic and softmax regression, with its derivatives.

Coefficients have a row for each class but the first, whose logit is zero. For three classes or more the
penalty is on each class's distance from the mean of all the classes, so it favours none of them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from assay.models.linear.factor import cholesky, invert
from assay.models.linear.passes import blocks_of, sum_blocks

Preconditioner = Callable[[np.ndarray], np.ndarray]
"""Multiplies a gradient by an estimate of the inverse Hessian."""

_MOST_EXACT_PARAMETERS = 500
_MOST_FACTORED_COLUMNS = 1500


@dataclass(frozen=True)
class Likelihood:
    Z: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    classes: int
    penalties: np.ndarray
    """For each column of Z, the multiple of half its squared coefficients."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.classes - 1, self.Z.shape[1]

    @property
    def parameters(self) -> int:
        return (self.classes - 1) * self.Z.shape[1]

    @property
    def has_small_hessian(self) -> bool:
        """Whether the solver can afford the Hessian itself. Without a penalty, little else converges."""
        limit = _MOST_FACTORED_COLUMNS if self.classes == 2 or not self.penalties.any() else 0
        return self.parameters <= max(limit, _MOST_EXACT_PARAMETERS)

    @cached_property
    def _coupling(self) -> np.ndarray:
        return np.eye(self.classes - 1) - (1 / self.classes if self.classes > 2 else 0)

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.Z, self.Z)

    def evaluate(self, coef: np.ndarray, chances: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the objective and its gradient, and fill `chances` (class by row) with the probabilities."""

        def of_block(rows: slice) -> tuple[float, np.ndarray]:
            Z, weights = self.Z[rows], self.weights[rows]
            logits = np.zeros((self.classes, len(Z)))
            np.matmul(coef, Z.T, out=logits[1:])
            logits -= logits.max(axis=0)
            observed = self.codes[rows] * len(Z) + np.arange(len(Z))
            own = logits.take(observed)
            totals = np.exp(logits, out=logits).sum(axis=0)
            np.multiply(logits, 1 / totals, out=chances[:, rows])
            logits *= weights / totals
            logits.ravel()[observed] -= weights
            return weights @ (np.log(totals) - own), logits[1:] @ Z

        loss, gradient = sum_blocks(of_block, blocks_of(len(self.Z), self.shape[1] // 4 + self.classes))
        pull = self._coupling @ coef * self.penalties
        return loss + np.vdot(pull, coef) / 2, gradient + pull

    def hessian(self, chances: np.ndarray, most_rows: int | None = None) -> np.ndarray:
        """Σ w (diag p - pp') ⊗ zz' and the penalty's share, estimated from a sample above `most_rows`."""
        Z, chances, weights = self._sample(chances, most_rows)
        free, width = self.shape

        def of_block(rows: slice) -> tuple[np.ndarray, ...]:
            if free == 1:
                part = Z[rows] * np.sqrt(weights[rows] * chances[0, rows] * chances[1, rows])[:, None]
                return (part.T @ part,)
            part = Z[rows] * np.sqrt(weights[rows, None])
            spread = np.einsum("ki,ij->ikj", chances[1:, rows], part, order="C").reshape(len(part), -1)
            return spread.T @ spread, spread.T @ part

        hessian, *within = sum_blocks(of_block, blocks_of(len(Z), self.parameters))
        by_class = hessian.reshape(free, width, free, width)
        if within:
            hessian *= -1
            by_class[range(free), :, range(free), :] += within[0].reshape(free, width, width)
        by_class[:, range(width), :, range(width)] += self.penalties[:, None, None] * self._coupling
        return hessian

    def preconditioner(self, chances: np.ndarray, most_rows: int) -> Preconditioner:
        if self.has_small_hessian:
            upper = damped_cholesky(self.hessian(chances, most_rows))
            return lambda gradient: lapack.dpotrs(upper, gradient.ravel())[0].reshape(self.shape)
        return self._shared_preconditioner(chances, most_rows)

    def _shared_preconditioner(self, chances: np.ndarray, most_rows: int) -> Preconditioner:
        """One matrix of the columns' products serves every class, rescaled to that class's own diagonal."""
        Z, chances, weights = self._sample(chances, most_rows)
        curvature = chances * (1 - chances) * weights
        diagonals = curvature @ Z**2 + self.penalties + 1e-12 * weights.mean()
        scales = np.sqrt(diagonals.mean(axis=0) / diagonals)
        root = None
        if Z.shape[1] <= min(_MOST_FACTORED_COLUMNS, 2 * len(self.Z)):
            part = Z * np.sqrt(curvature.mean(axis=0))[:, None]
            root = invert(damped_cholesky(part.T @ part + np.diag(self.penalties)))

        def apply(gradient: np.ndarray) -> np.ndarray:
            full = np.vstack([-gradient.sum(axis=0), gradient])
            step = full / diagonals if root is None else (full * scales) @ root @ root.T * scales
            return step[1:] - step[0]

        return apply

    def _sample(self, chances: np.ndarray, size: int | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pick rows in proportion to their share of the Hessian, so that rare categories are not missed."""
        if size is None or len(self.Z) <= size:
            return self.Z, chances, self.weights
        share = self.weights * (1 + 1e-12 - np.einsum("ki,ki->i", chances, chances)) * (self._lengths + 1e-12)
        inclusion = np.minimum(share * (size / share.sum()), 1)
        rows = np.flatnonzero(np.diff(np.floor(np.cumsum(inclusion) + 0.5), prepend=0))
        return self.Z[rows], chances[:, rows], self.weights[rows] / inclusion[rows]


def damped_cholesky(hessian: np.ndarray) -> np.ndarray:
    """Factor a Hessian that rounding may have left singular, raising its diagonal as little as will do."""
    floor = hessian.diagonal().clip(1e-3 * np.median(hessian.diagonal()).clip(1e-200))
    for damping in np.logspace(-14, 2, 9):
        if (upper := cholesky(hessian + np.diag(damping * floor))) is not None:
            return upper
    raise FloatingPointError("The Hessian of the log-likelihood is not finite.")
