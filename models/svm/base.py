"""What the classifier and the regressor share: checks, the kernel, and solving one dual problem."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from assay.errors import InputError
from assay.models.base import Estimator
from assay.models.checks import check_choice, check_count, check_flag, check_positive, check_verbose
from assay.models.inputs import read_matrix
from assay.models.svm.cache import KernelMatrix
from assay.models.svm.kernels import (
    KERNEL_NAMES,
    LAPLACIAN,
    LINEAR,
    Kernel,
    Points,
    choose_origin,
    points_about,
)
from assay.models.svm.machines import Machines
from assay.models.svm.smo import Dual
from assay.models.svm.solver import Outcome, Solver


class Solution(NamedTuple):
    beta: np.ndarray
    outcome: Outcome
    objective: float


@dataclass(eq=False, repr=False, kw_only=True)
class SupportVectorMachine(Estimator):
    """A weighted sum of kernel values, whose weights SMO finds.

    Parameters
    ----------
    C : float, default=1.0
        The penalty for each unit by which a row violates the margin. Infinity is the hard margin.
    kernel : {"rbf", "laplacian", "linear", "poly", "sigmoid"}, default="rbf"
        exp(-γ‖x - z‖²), exp(-γ‖x - z‖), x·z, (γ x·z + coef0)^degree or tanh(γ x·z + coef0).
    gamma : float, "scale" or "auto", default="scale"
        γ. "scale" is 1 / (columns * X.var()) and "auto" 1 / columns; the Laplacian kernel takes their root.
    gamma_factor : float, default=1.0
        Multiplies "scale" or "auto", so that one search suits every table.
    degree : int, default=3
        The polynomial kernel's power.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    tol : float, default=1e-3
        The largest violation of the KKT conditions that counts as converged.
    cache_size : float, default=200
        The megabytes of one cache of kernel values.
    max_iter : int, default=-1
        The most SMO steps. -1 means ten million, or 100 a row if that is more.
    shrinking : bool, default=True
        Picks only LIBSVM's route to the same answer. This solver always narrows the rows that it works on.
    verbose : bool or int, default=False
        Whether to print each machine's steps and objective.

    Attributes
    ----------
    support_, support_vectors_, n_support_
        The support vectors' places among the training rows, their values, and their count in each class.
    dual_coef_, intercept_
        The vectors' signed multipliers, laid out as in scikit-learn, and each machine's b.
    coef_
        Each machine's w, for the linear kernel only.
    kernel_, origin_, bias_
        The kernel with γ as a number, the point that rows are measured from, and the intercepts there.
    n_iter_, dual_objective_, fit_status_
        Each machine's steps and objective; 1 if any stopped at `max_iter`, or else 0.
    n_features_in_, feature_names_in_
        The number of columns seen in `fit`, and their names if they had any.
    shape_fit_
        The shape of the training rows.
    """

    unmet_checks: ClassVar[dict[str, str]] = {
        "check_sample_weight_equivalence_on_dense_data": "As in scikit-learn, `gamma` ignores weights."
    }

    C: float = 1.0
    kernel: str = "rbf"
    degree: int = 3
    gamma: str | float = "scale"
    gamma_factor: float = 1.0
    coef0: float = 0.0
    tol: float = 1e-3
    shrinking: bool = True
    cache_size: float = 200
    verbose: bool | int = False
    max_iter: int = -1

    @property
    def coef_(self) -> np.ndarray:
        """The weights w of w·x + b, a row for each machine."""
        check_is_fitted(self)
        if self.kernel_.kind != LINEAR:
            raise AttributeError("coef_ exists only for the linear kernel.")
        return self._machines().combine(lambda coefficients, vectors: coefficients @ vectors.X)

    @property
    def intercept_(self) -> np.ndarray:
        return self.bias_ - self.coef_ @ self.origin_ if self.kernel_.kind == LINEAR else self.bias_

    def _machines(self) -> Machines:
        vectors = points_about(self.support_vectors_, self.origin_)
        pairwise = getattr(self, "pairwise_", False)
        return Machines(self.kernel_, vectors, self.dual_coef_, self.bias_, self.n_support_, pairwise)

    def _check_parameters(self) -> None:
        check_choice("kernel", self.kernel, KERNEL_NAMES)
        if not (isinstance(self.C, Real) and self.C > 0):
            raise InputError(f"C is {self.C!r}. Give a positive number, or infinity for a hard margin.")
        if not isinstance(self.gamma, str):
            check_positive("gamma", self.gamma)
        elif self.gamma not in ("scale", "auto"):
            raise InputError(f"gamma is {self.gamma!r}. Give a positive number, 'scale' or 'auto'.")
        for name in ("gamma_factor", "tol", "cache_size"):
            check_positive(name, getattr(self, name))
        check_flag("shrinking", self.shrinking)
        check_verbose(self.verbose)
        check_count("degree", self.degree, 0)
        if not (isinstance(self.coef0, Real) and math.isfinite(self.coef0)):
            raise InputError(f"coef0 is {self.coef0!r}. Give a finite number.")
        if not (isinstance(self.max_iter, Integral) and (self.max_iter > 0 or self.max_iter == -1)):
            raise InputError(f"max_iter is {self.max_iter!r}. Give a positive whole number, or -1.")

    def _kernel_matrix(self, X: np.ndarray) -> KernelMatrix:
        """Learn `kernel_`, `origin_` and `shape_fit_`."""
        kind, gamma = KERNEL_NAMES.index(self.kernel), self.gamma
        self.shape_fit_, self.origin_ = X.shape, choose_origin(X, kind)
        points = points_about(X, self.origin_)
        if isinstance(gamma, str):
            # As in scikit-learn, the variance takes no notice of the rows' weights.
            spread = X.shape[1] * ((X.var() or 1.0) if gamma == "scale" else 1.0)
            # The Laplacian kernel multiplies a distance, and the others a square.
            gamma = self.gamma_factor / (math.sqrt(spread) if kind == LAPLACIAN else spread)
        self.kernel_ = Kernel(kind, float(gamma), float(self.coef0), int(self.degree))
        return KernelMatrix.build(self.kernel_, points, int(self.cache_size * 2**20 / 8))

    def _solve(self, solver: Solver, dual: Dual, tol: float) -> Solution:
        """`dual` starts at β = 0, where the residual is the target."""
        target = dual.residual.copy()
        max_steps = max(10_000_000, 100 * len(target)) if self.max_iter == -1 else int(self.max_iter)
        outcome = solver.solve(dual, float(tol), max_steps)
        objective = dual.beta @ (target + dual.residual) / 2 - dual.epsilon * np.abs(dual.beta).sum()
        return Solution(dual.beta, outcome, objective)

    def _record(self, solutions: Sequence[Solution]) -> None:
        self.n_iter_: Any = np.array([solution.outcome.steps for solution in solutions])
        self.dual_objective_ = np.array([solution.objective for solution in solutions])
        self.fit_status_ = int(not all(solution.outcome.converged for solution in solutions))
        if not np.isfinite(self.dual_objective_).all():
            raise InputError("The solution grew without limit. Give a smaller C, or scale the columns.")
        if self.verbose:
            for steps, objective in zip(self.n_iter_, self.dual_objective_, strict=True):
                print(f"SMO took {steps} steps to a dual objective of {objective:.6g}.")
        if self.fit_status_:
            remedy = "No hard margin may exist: give a finite C" if math.isinf(self.C) else "Lower C"
            message = f"SMO stopped at its cap of {self.n_iter_.max():,} steps. {remedy}, scale the columns"
            warnings.warn(f"{message} or raise max_iter.", ConvergenceWarning, stacklevel=2)

    def _points(self, X: Any) -> Points:
        return points_about(read_matrix(self, X, reset=False), self.origin_)
