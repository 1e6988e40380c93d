"""Support vector regression."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from assay.errors import InputError
from assay.models.checks import check_flag, check_number
from assay.models.docstrings import with_inherited_docs
from assay.models.inputs import check_numbers, check_weights, read_matrix
from assay.models.svm.base import SupportVectorMachine
from assay.models.svm.smo import Dual
from assay.models.svm.solver import Solver


@with_inherited_docs
@dataclass(eq=False, repr=False, kw_only=True)
class SVR(RegressorMixin, SupportVectorMachine):
    """Fit the flattest function in the space of a kernel, paying C for each unit of error beyond ε.

    The prediction is Σ (α_i - α̂_i) K(x_i, x) + b.

    Parameters
    ----------
    epsilon : float, default=0.1
        Errors up to this size cost nothing.
    scale_target : bool, default=False
        Whether C, `epsilon` and `tol` are in standard deviations of the target, so that units do not
        matter.

    Attributes
    ----------
    epsilon_
        `epsilon` in the target's units.

    Examples
    --------
    >>> svr = SVR(kernel="linear", C=100, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4])
    >>> svr.predict([[0], [2]]).round(3).tolist()
    [0.5, 3.5]
    """

    epsilon: float = 0.1
    scale_target: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._check_parameters()
        X = read_matrix(self, X)
        all_weights = check_weights(sample_weight, len(X))
        rows = np.flatnonzero(all_weights)
        y, weights = check_numbers(y, len(X))[rows], all_weights[rows]
        centre = float((weights / weights.sum()) @ y)
        unit = _spread(y - centre, weights) if self.scale_target else 1.0
        target = (y - centre) / unit
        if np.abs(target).max() > 1e100:
            raise InputError("The target's values are too large to square. Set scale_target=True.")
        solver, limits = Solver(self._kernel_matrix(X), rows), self.C * weights
        dual = Dual(np.zeros(len(rows)), target, -limits, limits, float(self.epsilon))
        solution = self._solve(solver, dual, self.tol)
        self._record([solution])
        self.n_iter_ = solution.outcome.steps  # One number, as in scikit-learn.
        support = np.flatnonzero(solution.beta)
        self.epsilon_ = self.epsilon * unit
        self.support_, self.support_vectors_ = rows[support], X[rows[support]]
        self.n_support_ = np.array([len(support)])
        self.dual_coef_ = solution.beta[None, support] * unit
        self.bias_ = np.array([solution.outcome.intercept * unit + centre])
        return self

    def predict(self, X: Any) -> np.ndarray:
        points = self._points(X)
        return self._machines().evaluate(points, np.asarray)[:, 0]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("epsilon", self.epsilon)
        check_flag("scale_target", self.scale_target)


def _spread(deviations: np.ndarray, weights: np.ndarray) -> float:
    """The standard deviation, without squaring huge values; 1 for a constant target."""
    largest = np.abs(deviations).max()
    return (
        float(largest * np.sqrt(np.average((deviations / largest) ** 2, weights=weights))) if largest else 1.0
    )
