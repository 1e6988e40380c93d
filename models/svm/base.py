"""What the classifier and the regressor share: checks, the kernel, and fitting several settings at once."""

import math
import warnings
from collections.abc import Iterator, Sequence
from itertools import groupby
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from assay.errors import InputError
from assay.models.base import Estimator
from assay.models.checks import check_choice, check_count, check_positive
from assay.models.inputs import check_weights, read_matrix
from assay.models.svm.cache import Space, shared_products
from assay.models.svm.kernels import (
    KERNEL_NAMES,
    LAPLACIAN,
    LINEAR,
    Kernel,
    Points,
    choose_origin,
    points_about,
)
from assay.models.svm.solver import Dual, Outcome, Solver, rescaled


class Solution(NamedTuple):
    dual: Dual
    outcome: Outcome
    objective: float


class TrainingSet:
    """The checked rows, prepared once for all the kernels that share an origin."""

    def __init__(self, X: np.ndarray, y: Any, sample_weight: Any) -> None:
        self.X, self.y, self.weights = X, y, check_weights(sample_weight, len(X))
        self._prepared: tuple[np.ndarray, Points, np.ndarray] | None = None

    def variance(self) -> float:
        """Of all the entries of X together, as `gamma="scale"` defines it."""
        shares = self.weights / (self.weights.sum() * self.X.shape[1])
        with np.errstate(over="ignore", invalid="ignore"):  # `points_about` refuses such values.
            deviations = self.X - (shares @ self.X).sum()
            return float(shares @ np.einsum("ij,ij->i", deviations, deviations))

    def space(self, kernel: Kernel, capacity: int, slack: float) -> tuple[Space, np.ndarray]:
        origin = choose_origin(self.X, kernel.kind)
        if self._prepared is None or not np.array_equal(origin, self._prepared[0]):
            points = points_about(self.X, origin)
            self._prepared = origin, points, shared_products(points, capacity)
        return Space.build(kernel, *self._prepared[1:], capacity, slack), origin


class SupportVectorMachine(Estimator):
    unmet_checks: ClassVar[dict[str, str]] = {
        "check_sample_weight_equivalence_on_dense_data": "SMO stops at `tol`, and the check asks for 1e-7."
    }

    C: float
    kernel: str
    degree: int
    gamma: str | float
    gamma_factor: float
    coef0: float
    tol: float
    cache_size: float
    max_iter: int

    kernel_: Kernel
    origin_: np.ndarray
    support_vectors_: np.ndarray
    dual_coef_: np.ndarray
    bias_: np.ndarray
    """The intercepts for rows measured from `origin_`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._check_parameters()
        data = TrainingSet(read_matrix(self, X), y, sample_weight)
        self._fit_path([self], data)
        return self

    def fit_each(self, search: Sequence[dict[str, Any]], X: Any, y: Any = None, **fit: Any) -> Iterator[Self]:
        """Neighbours that differ only in C or ε share kernel values, and each starts from the one before."""
        checked = clone(self)
        data = TrainingSet(read_matrix(checked, X), y, fit.get("sample_weight"))
        columns = {name: value for name, value in vars(checked).items() if name.endswith("_in_")}
        models = [clone(self).set_params(**settings) for settings in search]
        for _, group in groupby(models, lambda model: model.get_params() | {"C": 0, "epsilon": 0}):
            path = list(group)
            for model in path:
                model._check_parameters()
                vars(model).update(columns)
            path[0]._fit_path(path, data)
            yield from path

    @property
    def coef_(self) -> np.ndarray:
        """The weights w of w·x + b, a row for each machine."""
        check_is_fitted(self)
        if self.kernel_.kind != LINEAR:
            raise AttributeError("coef_ exists only for the linear kernel.")
        return self._linear_weights()

    @property
    def intercept_(self) -> np.ndarray:
        return self.bias_ - self.coef_ @ self.origin_ if self.kernel_.kind == LINEAR else self.bias_

    def _fit_path(self, path: Sequence[Self], data: TrainingSet) -> None:
        """Fit the models, which differ from this one only in C or ε."""
        raise NotImplementedError

    def _linear_weights(self) -> np.ndarray:
        return self.dual_coef_ @ (self.support_vectors_ - self.origin_)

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
        check_count("degree", self.degree, 0)
        if not (isinstance(self.coef0, Real) and math.isfinite(self.coef0)):
            raise InputError(f"coef0 is {self.coef0!r}. Give a finite number.")
        if not (isinstance(self.max_iter, Integral) and (self.max_iter > 0 or self.max_iter == -1)):
            raise InputError(f"max_iter is {self.max_iter!r}. Give a positive whole number, or -1.")

    def _space(
        self, data: TrainingSet, path: Sequence[Self], weights: np.ndarray
    ) -> tuple[Space, np.ndarray]:
        kind = KERNEL_NAMES.index(self.kernel)
        if isinstance(self.gamma, str):
            spread = data.X.shape[1] * ((data.variance() or 1.0) if self.gamma == "scale" else 1.0)
            # The Laplacian kernel multiplies a distance, and the others a square.
            gamma = self.gamma_factor / (math.sqrt(spread) if kind == LAPLACIAN else spread)
        else:
            gamma = self.gamma
        kernel = Kernel(kind, float(gamma), float(self.coef0), int(self.degree))
        # Independent errors in kernel values move a residual by their size times ‖β‖, at most C ‖weights‖.
        slack = self.tol / (2 * max(model.C for model in path) * float(np.linalg.norm(weights)))
        return data.space(kernel, int(self.cache_size * 2**20 / 8), slack)

    def _most_steps(self, rows: int) -> int:
        return max(10_000_000, 100 * rows) if self.max_iter == -1 else int(self.max_iter)

    def _solve(
        self,
        solver: Solver,
        target: np.ndarray,
        bounds: tuple[np.ndarray, np.ndarray],
        epsilon: float,
        previous: Solution | None,
    ) -> Solution:
        if previous is None:
            dual = Dual(np.zeros(len(target)), target.copy(), *bounds)
        else:
            dual = rescaled(previous.dual, target, *bounds, epsilon)
        outcome = solver.solve(dual, epsilon, float(self.tol), self._most_steps(len(target)))
        objective = dual.beta @ (target + dual.residual) / 2 - epsilon * np.abs(dual.beta).sum()
        return Solution(dual, outcome, objective)

    def _record(self, outcomes: Sequence[Outcome], objectives: Sequence[float]) -> None:
        self.n_iter_ = np.array([outcome.steps for outcome in outcomes])
        self.dual_objective_ = np.array(objectives)
        self.fit_status_ = int(not all(outcome.converged for outcome in outcomes))
        if not np.isfinite(self.dual_objective_).all():
            raise InputError("The solution grew without limit. Give a smaller C, or scale the columns.")
        if self.fit_status_:
            remedy = "No hard margin may exist: give a finite C" if math.isinf(self.C) else "Lower C"
            message = f"SMO stopped at its cap of {self.n_iter_.max():,} steps. {remedy}, scale the columns"
            warnings.warn(f"{message} or raise max_iter.", ConvergenceWarning, stacklevel=2)

    def _points(self, X: Any) -> Points:
        return points_about(read_matrix(self, X, reset=False), self.origin_)
