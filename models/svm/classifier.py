"""The support vector classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from assay.errors import InputError
from assay.models.checks import check_choice, check_flag, generator
from assay.models.docstrings import with_inherited_docs
from assay.models.inputs import check_class_weight, check_classes, check_weights, read_matrix
from assay.models.svm.base import Solution, SupportVectorMachine
from assay.models.svm.cache import KernelMatrix
from assay.models.svm.calibration import Calibration, calibrate, held_out_rows
from assay.models.svm.machines import Machines, pairs
from assay.models.svm.smo import Dual
from assay.models.svm.solver import Outcome, Solver
from assay.models.threads import map_blocks

FOLD_TOL = 0.05
"""Held-out margins need not be exact."""
THREADED_ROWS = 300
"""Machines with fewer rows than this spend their time in Python, where threads only take turns."""


class _BinaryProblem(NamedTuple):
    """One machine's rows, their labels ±1, and the line of `dual_coef_` that each row's β goes to."""

    rows: np.ndarray
    signs: np.ndarray
    lines: np.ndarray


@with_inherited_docs
@dataclass(eq=False, repr=False, kw_only=True)
class SVC(ClassifierMixin, SupportVectorMachine):
    """Separate classes by the widest margin in the space of a kernel.

    Each two-class machine maximises Σα - ½ ΣΣ α_i α_j y_i y_j K(x_i, x_j) subject to Σ α_i y_i = 0 and
    0 <= α_i <= C · weight_i, and decides by the sign of Σ α_i y_i K(x_i, x) + b. `C=inf` is the hard margin.

    Parameters
    ----------
    probability : bool, default=False
        Whether to fit `predict_proba`: a softmax of the margins of held-out rows.
    class_weight : dict, "balanced" or None, default=None
        Multiplies C for each class's rows. "balanced" is inverse to their counts, whatever their weights.
    multi_class : {"ovo", "ovr"}, default="ovo"
        A machine for each pair of classes, or for each class against the rest.
    decision_function_shape : {"ovr", "ovo", "margin"}, default="ovr"
        The columns of `decision_function` for three classes or more: each class's votes, each pair's value,
        or each class's value against its strongest rival.
    break_ties : bool, default=False
        Whether a tie in votes goes to the larger sum of decision values. Otherwise the earlier class wins.
    random_state : int, random state or None, default=None
        Draws the rows that `probability` holds out.

    Attributes
    ----------
    classes_, class_weight_
        The sorted labels, and each one's multiple of C.
    pairwise_
        Whether there is a machine for each pair of three or more classes.
    calibration_
        The softmax's slope and offsets, or None without `probability`.

    Examples
    --------
    >>> svm = SVC(kernel="linear", C=float("inf")).fit([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
    >>> svm.coef_.round(3).tolist(), svm.intercept_.round(3).tolist(), svm.support_.tolist()
    ([[0.5, 0.5]], [-2.0], [2, 0])
    """

    probability: bool = False
    class_weight: Mapping[Any, float] | str | None = None
    multi_class: str = "ovo"
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._check_parameters()
        X = read_matrix(self, X)
        self.classes_, codes = check_classes(y, len(X))
        self.class_weight_ = check_class_weight(self.class_weight, self.classes_, np.bincount(codes))
        weights = check_weights(sample_weight, len(X)) * self.class_weight_[codes]
        if np.count_nonzero(np.bincount(codes, weights)) < 2:
            raise InputError("The rows of positive weight hold only one class. A margin needs two classes.")
        self.pairwise_ = self.multi_class == "ovo" and len(self.classes_) > 2
        matrix = self._kernel_matrix(X)
        machines, self.support_, solutions = self._train(matrix, codes, weights, self.tol)
        self._record(solutions)
        self.support_vectors_, self.n_support_ = X[self.support_], machines.sizes
        self.dual_coef_, self.bias_ = machines.coefficients, machines.biases
        self.calibration_ = self._calibrate(matrix, codes, weights) if self.probability else None
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """One value for two classes, positive for the second; otherwise one for each class, or each pair."""
        points, machines = self._points(X), self._machines()
        summaries: dict[str, Any] = {"ovr": machines.votes, "margin": machines.margins, "ovo": np.asarray}
        values = machines.evaluate(
            points, summaries[self.decision_function_shape if machines.pairwise else "ovo"]
        )
        return values[:, 0] if len(self.classes_) == 2 else values

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class if there are probabilities, or else the one with the most votes."""
        points, machines = self._points(X), self._machines()
        if self.calibration_ is not None:
            scores = self.calibration_.probabilities(machines.evaluate(points, machines.margins))
        elif machines.pairwise:
            votes = machines.evaluate(points, machines.votes)
            scores = votes if self.break_ties else votes.round()
        else:
            scores = machines.evaluate(points, machines.margins)
        return self.classes_[scores.argmax(axis=1)]

    @available_if(lambda self: self.probability)
    def predict_proba(self, X: Any) -> np.ndarray:
        margins = self.margins(X)
        if self.calibration_ is None:
            raise InputError("This model was fitted without probabilities. Fit it with probability=True.")
        return self.calibration_.probabilities(margins)

    @available_if(lambda self: self.probability)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        return np.log(self.predict_proba(X))

    def margins(self, X: Any) -> np.ndarray:
        """For each class, the decision value against its strongest rival. The margin's edge is at 1."""
        points, machines = self._points(X), self._machines()
        return machines.evaluate(points, machines.margins)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("multi_class", self.multi_class, ("ovo", "ovr"))
        check_choice("decision_function_shape", self.decision_function_shape, ("ovo", "ovr", "margin"))
        check_flag("break_ties", self.break_ties)
        if self.multi_class == "ovr" and self.decision_function_shape == "ovo":
            raise InputError("One-vs-rest has no values for pairs. Set decision_function_shape to 'ovr'.")
        check_flag("probability", self.probability)

    def _train(
        self, matrix: KernelMatrix, codes: np.ndarray, weights: np.ndarray, tol: float
    ) -> tuple[Machines, np.ndarray, list[Solution]]:
        """Return the machines, the rows that are their support vectors, and each machine's solution."""
        # A class whose rows all weigh nothing keeps its place, and loses to every other.
        rows = np.argsort(codes, kind="stable")
        rows = rows[weights[rows] > 0]
        problems = _binary_problems(rows, codes[rows], len(self.classes_), self.pairwise_)

        def solve(problem: _BinaryProblem) -> Solution:
            if len(problem.rows) == 0:
                return Solution(np.empty(0), Outcome(0, True, 0.0), 0.0)
            limits = self.C * weights[problem.rows] * problem.signs
            lower, upper = np.minimum(limits, 0), np.maximum(limits, 0)
            dual = Dual(np.zeros(len(limits)), problem.signs.copy(), lower, upper, epsilon=0.0)
            return self._solve(Solver(matrix, problem.rows), dual, tol)

        is_large = len(problems[0].rows) + len(problems[-1].rows) >= 2 * THREADED_ROWS
        solutions = map_blocks(solve, problems) if is_large else [solve(problem) for problem in problems]
        coefficients = np.zeros((len(self.classes_) - 1 if self.pairwise_ else len(problems), len(codes)))
        for problem, solution in zip(problems, solutions, strict=True):
            coefficients[problem.lines, problem.rows] = solution.beta
        support = rows[coefficients[:, rows].any(axis=0)]
        machines = Machines(
            kernel=matrix.kernel,
            vectors=matrix.points.take(support),
            coefficients=coefficients.take(support, axis=1),
            biases=np.array([solution.outcome.intercept for solution in solutions]),
            sizes=np.bincount(codes[support], minlength=len(self.classes_)),
            pairwise=self.pairwise_,
        )
        return machines, support, solutions

    def _calibrate(self, matrix: KernelMatrix, codes: np.ndarray, weights: np.ndarray) -> Calibration:
        """Each held-out row is scored by machines that were trained without it."""
        rows = np.flatnonzero(weights)
        folds = [rows[mask] for mask in held_out_rows(codes[rows], generator(self.random_state))]
        if not folds:
            return Calibration(1.0, np.zeros(len(self.classes_)))
        margins = []
        for fold in folds:
            fold_weights = weights.copy()
            fold_weights[fold] = 0
            machines, _, _ = self._train(matrix, codes, fold_weights, max(self.tol, FOLD_TOL))
            margins.append(machines.evaluate(matrix.points.take(fold), machines.margins))
        held_out = np.concatenate(folds)
        return calibrate(np.vstack(margins), codes[held_out], weights[held_out])


def _binary_problems(
    rows: np.ndarray, codes: np.ndarray, classes: int, pairwise: bool
) -> list[_BinaryProblem]:
    """The machines to train on rows that are sorted by class."""
    if not pairwise:
        return [
            _BinaryProblem(rows, np.where(codes == positive, 1.0, -1.0), np.full(len(rows), line))
            for line, positive in enumerate([1] if classes == 2 else range(classes))
        ]
    members = np.split(rows, np.searchsorted(codes, np.arange(1, classes)))
    problems = []
    for first, second in zip(*(side.tolist() for side in pairs(classes)), strict=True):
        sizes = len(members[first]), len(members[second])
        signs, lines = np.array([1.0, -1.0]).repeat(sizes), np.array([second - 1, first]).repeat(sizes)
        problems.append(_BinaryProblem(np.concatenate([members[first], members[second]]), signs, lines))
    return problems
