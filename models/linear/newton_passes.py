"""Newton's method for logistic regression on rows that come in batches. Each step is a pass over them all.

Coefficients have a row for each class but the first. Z holds a column of ones, then the other columns.
"""

from dataclasses import astuple, dataclass
from operator import add
from typing import Self

import numpy as np
from scipy.linalg import cho_solve

from assay.models.linear.likelihood import Likelihood, class_coupling, damped_cholesky
from assay.models.linear.newton import hessian_rows

MOST_PASSES = 12
"""From the fit on a sample, two or three are usual."""
_LEAST_VARIANCE = 1e-12
"""As a share of a column's mean square. Less is only rounding."""


@dataclass(frozen=True)
class LogisticSums:
    """The loss without the penalty, its derivatives, and the weighted sums of Z and of its squares."""

    loss: float
    gradient: np.ndarray
    hessian: np.ndarray
    totals: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, Z: np.ndarray, codes: np.ndarray, weights: np.ndarray, coef: np.ndarray) -> Self:
        likelihood = Likelihood(Z, codes, weights, len(coef) + 1, np.zeros(Z.shape[1]))
        probabilities = np.empty((likelihood.classes, len(Z)))
        loss, gradient = likelihood.evaluate(coef, probabilities)
        hessian = likelihood.hessian(probabilities, hessian_rows(likelihood))
        return cls(loss, gradient, hessian, weights @ Z, np.einsum("i,ij,ij->j", weights, Z, Z))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(add, astuple(self), astuple(other)))

    def variances(self, centre: bool) -> np.ndarray:
        """Of each column of Z. Without `centre`, its mean square."""
        squares = self.squares / self.totals[0]
        variances = squares - centre * (self.totals / self.totals[0]) ** 2
        return np.where(variances > _LEAST_VARIANCE * squares, variances, 0)


class NewtonPasses:
    """`coef` is where the next pass is to take its sums and, after the last pass, the answer."""

    def __init__(self, coef: np.ndarray, tolerance: float) -> None:
        self.coef, self.passes, self.converged = coef, 0, False
        self._tolerance, self._best_coef, self._best_objective = tolerance, coef, np.inf

    def step(self, sums: LogisticSums, penalties: np.ndarray, is_free: np.ndarray) -> bool:
        """Return whether that was the last pass. Only the columns that `is_free` marks may move."""
        self.passes += 1
        penalty = np.kron(class_coupling(len(self.coef) + 1), np.diag(penalties))
        pull = penalty @ self.coef.ravel()
        objective = sums.loss + pull @ self.coef.ravel() / 2
        if objective <= self._best_objective * (1 + 1e-12):
            free = np.tile(is_free, len(self.coef))
            gradient, hessian = (sums.gradient.ravel() + pull)[free], (sums.hessian + penalty)[free][:, free]
            # With a diagonal of ones, no column's units make the Hessian look singular.
            scales = hessian.diagonal().clip(1e-200) ** -0.5
            upper, step = damped_cholesky(hessian * scales * scales[:, None]), np.zeros(len(free))
            step[free] = -scales * cho_solve((upper, False), scales * gradient)
            self.converged = bool(-step[free] @ gradient <= self._tolerance * objective)
            self._best_coef, self._best_objective = self.coef, objective
            self.coef = self.coef + step.reshape(self.coef.shape)
        else:  # The step overshot.
            self.coef = self._best_coef + (self.coef - self._best_coef) / 4
        if self.passes == MOST_PASSES and not self.converged:
            self.coef = self._best_coef
        return self.converged or self.passes == MOST_PASSES
