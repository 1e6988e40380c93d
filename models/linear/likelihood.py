"""The penalised log-likelihood of logistic and softmax regression, with its derivatives.

Coefficients have a row for each class but the first, whose logit is zero. For three classes or more the
penalty is on each class's distance from the mean of all the classes, so it favours none of them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.linalg import blas, lapack

from assay.models.linear.factor import cholesky
from assay.models.linear.passes import blocks_of, sum_blocks
from assay.models.threads import map_blocks

Preconditioner = Callable[[np.ndarray], np.ndarray]
"""Multiplies a gradient by an estimate of the inverse Hessian."""

_MOST_EXACT_PARAMETERS = 500
_MOST_FACTORED_COLUMNS = 1500
_MOST_FACTORED_CELLS = 5e7
_BLOCK_ROWS_PER_COLUMN = 6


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

    @cached_property
    def has_small_hessian(self) -> bool:
        """Whether the solver can afford the Hessian itself. Without a penalty, little else converges."""
        limit = _MOST_FACTORED_COLUMNS if self.classes == 2 or not self.penalties.any() else 0
        return self.parameters <= max(limit, _MOST_EXACT_PARAMETERS)

    @cached_property
    def _squared_norms(self) -> np.ndarray:
        parts = map_blocks(lambda rows: np.einsum("ij,ij->i", self.Z[rows], self.Z[rows]), self._blocks)
        return np.concatenate(parts)

    @cached_property
    def _float32_Z(self) -> np.ndarray:
        return self.Z.astype(np.float32)

    @cached_property
    def _blocks(self) -> list[slice]:
        return blocks_of(len(self.Z), self.shape[1] // 4 + self.classes)

    def evaluate(self, coef: np.ndarray, probabilities: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the objective and its gradient, and fill `probabilities` (class by row)."""

        def of_block(rows: slice) -> tuple[float, np.ndarray]:
            Z, weights = self.Z[rows], self.weights[rows]
            logits = np.zeros((self.classes, len(Z)))
            np.matmul(coef, Z.T, out=logits[1:])
            logits -= logits.max(axis=0)
            observed = self.codes[rows] * len(Z) + np.arange(len(Z))  # Each row's own class, flattened.
            own = logits.take(observed)
            totals = np.exp(logits, out=logits).sum(axis=0)
            np.multiply(np.multiply(logits, 1 / totals, out=probabilities[:, rows]), weights, out=logits)
            logits.ravel()[observed] -= weights
            return weights @ (np.log(totals) - own), logits[1:] @ Z

        loss, gradient = sum_blocks(of_block, self._blocks)
        pull = class_coupling(self.classes) @ coef * self.penalties
        return loss + np.vdot(pull, coef) / 2, gradient + pull

    def hessian(self, probabilities: np.ndarray, most_rows: int | None = None) -> np.ndarray:
        """Σ w (diag p - pp') ⊗ zz' and the penalty's share, estimated from a sample above `most_rows`."""
        Z, probabilities, weights = self._sample(probabilities, most_rows)
        if self.classes == 2:
            hessian = _products(Z, weights * probabilities[0] * probabilities[1])
            hessian.flat[:: len(hessian) + 1] += self.penalties
            return hessian
        free, width = self.shape

        def of_block(rows: slice) -> tuple[np.ndarray]:
            part = np.ascontiguousarray(Z[rows].T * np.sqrt(weights[rows]))
            shares = probabilities[:, rows].clip(
                1e-100
            )  # Subnormal numbers would slow the product a hundredfold.
            spread = (shares[:, None] * part).reshape(-1, len(shares[0]))
            return (spread @ spread.T,)

        (products,) = sum_blocks(of_block, blocks_of(len(Z), self.parameters // 4))
        by_class = -products.reshape(self.classes, width, self.classes, width)
        # Each row of diag p - pp' sums to zero, which gives its diagonal without cancellation.
        own = np.arange(self.classes)
        by_class[own, :, own, :] = 0
        by_class[own, :, own, :] = -by_class.sum(axis=2)
        by_class, terms = by_class[1:, :, 1:, :], np.arange(width)
        by_class[:, terms, :, terms] += self.penalties[:, None, None] * class_coupling(self.classes)
        return by_class.reshape(free * width, -1)

    def preconditioner(self, probabilities: np.ndarray, most_rows: int) -> Preconditioner:
        if self.has_small_hessian:
            upper = damped_cholesky(self.hessian(probabilities, most_rows))
            return lambda gradient: lapack.dpotrs(upper, gradient.ravel())[0].reshape(self.shape)
        # Each class gets its own block of the Hessian or, where that is too large, the block's diagonal.
        width, unit = self.shape[1], self.weights.mean()
        curvatures = probabilities * (1 - probabilities) * (self.weights / unit)
        ridge = self.penalties / unit + 1e-12
        solvers: list[Preconditioner]
        if width <= _MOST_FACTORED_COLUMNS and self.classes * width**2 <= _MOST_FACTORED_CELLS:
            solvers = map_blocks(lambda curvature: self._block_solver(curvature, ridge), list(curvatures))
        else:
            (sums,) = sum_blocks(lambda rows: (curvatures[:, rows] @ self.Z[rows] ** 2,), self._blocks)
            solvers = [partial(np.multiply, 1 / (diagonal + ridge)) for diagonal in sums]

        def apply(gradient: np.ndarray) -> np.ndarray:
            full = np.vstack([-gradient.sum(axis=0), gradient]) / unit
            step = np.array([solve(row) for solve, row in zip(solvers, full, strict=True)], float)
            return step[1:] - step[0]

        return apply

    def _block_solver(self, curvature: np.ndarray, ridge: np.ndarray) -> Preconditioner:
        """It only steers, so single precision will do: a fit on images is then 1.6 times as fast."""
        rows, inclusion = _draw(curvature * self._squared_norms, _BLOCK_ROWS_PER_COLUMN * len(ridge))
        # Scaled to a diagonal near 1, so that no penalty or weight is out of range.
        total = curvature.sum() + 1e-12
        scales = (total + ridge) ** -0.5
        part = self._float32_Z[rows]
        part *= np.sqrt((curvature[rows] / inclusion / total).clip(1e-20), dtype=np.float32)[:, None]
        part *= (np.sqrt(total) * scales).astype(np.float32)
        block = part.T @ part
        block.flat[:: len(ridge) + 1] += ridge * scales**2
        for damping in (1e-4, 1e-2, 1.0):
            block.flat[:: len(ridge) + 1] *= 1 + damping
            upper, failed = lapack.spotrf(block.T, clean=False)
            if not failed:
                break
        return lambda row: scales * blas.strsv(upper, blas.strsv(upper, scales * row, trans=1))

    def _sample(
        self, probabilities: np.ndarray, size: int | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pick rows in proportion to their share of the Hessian, so that rare categories are not missed."""
        if size is None or len(self.Z) <= size:
            return self.Z, probabilities, self.weights
        share = 1 + 1e-12 - np.einsum("ki,ki->i", probabilities, probabilities)
        share *= self.weights
        share *= self._squared_norms
        rows, inclusion = _draw(share, size)
        return self.Z[rows], probabilities[:, rows], self.weights[rows] / inclusion


def class_coupling(classes: int) -> np.ndarray:
    """The matrix M of a column's penalty b'Mb, where b holds its coefficient for each class but the first."""
    return np.eye(classes - 1) - (1 / classes if classes > 2 else 0)


def _draw(shares: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `size` rows, at even steps along their summed shares, and each one's chance of being drawn."""
    if len(shares) <= size:
        return np.arange(len(shares)), np.ones(len(shares))
    reached = np.cumsum(shares)
    if not reached[-1] > 0:
        return np.arange(size), np.ones(size)
    stride = reached[-1] / size
    rows = np.unique(reached.searchsorted((np.arange(size) + 0.5) * stride))
    return rows, np.minimum(shares[rows] / stride, 1)


def _products(Z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Σ w zz'."""

    def of_block(rows: slice) -> tuple[np.ndarray]:
        part = Z[rows] * np.sqrt(weights[rows])[:, None]
        return (part.T @ part,)

    return sum_blocks(of_block, blocks_of(*Z.shape))[0]


def damped_cholesky(hessian: np.ndarray) -> np.ndarray:
    """Factor a Hessian that rounding may have left singular, raising its diagonal as little as will do."""
    diagonal = hessian.diagonal()
    upper = cholesky(hessian)
    if upper is not None and (upper.diagonal() ** 2 > 1e-12 * diagonal.max(initial=0)).all():
        return upper
    floor = diagonal.clip(1e-3 * np.median(diagonal).clip(1e-200))
    for damping in np.logspace(-14, 2, 9):
        if (upper := cholesky(hessian + np.diag(damping * floor))) is not None:
            return upper
    raise FloatingPointError("The Hessian of the log-likelihood is not finite.")
