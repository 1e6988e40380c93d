"""The support vector classifier."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from assay.errors import InputError
from assay.models.checks import check_choice, check_flag, generator
from assay.models.inputs import check_class_weight, check_classes
from assay.models.svm.base import Solution, SupportVectorMachine, TrainingSet
from assay.models.svm.cache import Space
from assay.models.svm.calibration import Calibration, calibrate, held_out_rows
from assay.models.svm.kernels import points_about
from assay.models.svm.machines import Machines, pairs
from assay.models.svm.solver import Dual, Outcome, Solver, withdrawals
from assay.models.threads import one_blas_thread, parallel_map

FOLD_TOL = 0.05
"""Held-out margins need not be exact. What a looser stop leaves of the full solution counts against them."""
THREADED_ROWS = 300
"""Machines with fewer rows than this spend their time in Python, where threads only take turns."""


class _Contest(NamedTuple):
    """One machine's rows, their labels ±1, and the line of `dual_coef_` that each row's β goes to."""

    rows: np.ndarray
    signs: np.ndarray
    lines: np.ndarray


class _Fitted(NamedTuple):
    """One machine under one setting. The first line is the fit to all rows; the others leave out a fold."""

    support: np.ndarray
    betas: np.ndarray
    outcomes: list[Outcome]
    objective: float


class SVC(ClassifierMixin, SupportVectorMachine):
    """Separate classes by the widest margin in the space of a kernel.

    Each two-class machine maximises Σα - ½ ΣΣ α_i α_j y_i y_j K(x_i, x_j) subject to Σ α_i y_i = 0 and
    0 <= α_i <= C · weight_i, and decides by the sign of Σ α_i y_i K(x_i, x) + b. `C=inf` is the hard margin.

    >>> svm = SVC(kernel="linear", C=float("inf")).fit([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
    >>> svm.coef_.round(3).tolist(), svm.intercept_.round(3).tolist(), svm.support_.tolist()
    ([[0.5, 0.5]], [-2.0], [2, 0])
    """

    calibration_: Calibration | None

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        gamma_factor: float = 1.0,
        coef0: float = 0.0,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Mapping[Any, float] | str | None = None,
        max_iter: int = -1,
        multi_class: str = "ovo",
        decision_function_shape: str = "ovr",
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.gamma_factor = gamma_factor
        self.coef0 = coef0
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.multi_class = multi_class
        self.decision_function_shape = decision_function_shape
        self.random_state = random_state

    def decision_function(self, X: Any) -> np.ndarray:
        """One value for two classes, positive for the second; otherwise one for each class, or each pair."""
        points, machines = self._points(X), self._machines()
        as_votes = machines.pairwise and self.decision_function_shape == "ovr"
        values = machines.evaluate(points, machines.votes if as_votes else np.asarray)
        return values[:, 0] if len(self.classes_) == 2 else values

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class if there are probabilities, or else the one with the most votes."""
        points, machines = self._points(X), self._machines()
        if self.calibration_ is None:
            return self.classes_[machines.winners(points)]
        scores = self.calibration_.probabilities(machines.evaluate(points, machines.margins))
        return self.classes_[scores.argmax(axis=1)]

    @available_if(lambda self: self.probability)
    def predict_proba(self, X: Any) -> np.ndarray:
        margins = self.margins(X)
        if self.calibration_ is None:
            raise InputError("This model was fitted without probabilities. Fit it with probability=True.")
        return self.calibration_.probabilities(margins)

    def margins(self, X: Any) -> np.ndarray:
        """For each class, the decision value against its strongest rival. The margin's edge is at 1."""
        points, machines = self._points(X), self._machines()
        return machines.evaluate(points, machines.margins)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in ("multi_class", "decision_function_shape"):
            check_choice(name, getattr(self, name), ("ovo", "ovr"))
        if self.multi_class == "ovr" and self.decision_function_shape == "ovo":
            raise InputError("One-vs-rest has no values for pairs. Set decision_function_shape to 'ovr'.")
        check_flag("probability", self.probability)

    def _fit_path(self, path: Sequence[Self], data: TrainingSet) -> None:
        classes, codes = check_classes(data.y, len(data.X))
        class_weights = check_class_weight(self.class_weight, classes, np.bincount(codes, data.weights))
        weights = data.weights * class_weights[codes]
        # A class whose rows all weigh nothing keeps its place, and loses every contest.
        order = np.argsort(codes, kind="stable")
        order = order[weights[order] > 0]
        if len(order) == 0 or codes[order[0]] == codes[order[-1]]:
            raise InputError("The rows of positive weight hold only one class. A margin needs two classes.")
        pairwise = self.multi_class == "ovo" and len(classes) > 2
        contests = _contests(order, codes[order], len(classes), pairwise)
        held_out = np.zeros((0, len(codes)), bool)
        if self.probability:
            folds = held_out_rows(codes[order], generator(self.random_state))
            held_out = np.zeros((len(folds), len(codes)), bool)
            held_out[:, order] = folds
        space, origin = self._space(data, path, weights)

        def fit_contest(contest: _Contest) -> list[_Fitted]:
            return _fit_contest(path, space, contest, weights[contest.rows], held_out.take(contest.rows, 1))

        if len(contests) > 1 and len(contests[0].rows) + len(contests[-1].rows) >= 2 * THREADED_ROWS:
            with one_blas_thread():
                results = parallel_map(fit_contest, contests)
        else:
            results = [fit_contest(contest) for contest in contests]

        lines = len(classes) - 1 if pairwise else len(contests)
        for model, fitted in zip(path, zip(*results, strict=True), strict=True):
            model._record([one.outcomes[0] for one in fitted], [one.objective for one in fitted])
            coefficients, biases = _assemble(contests, fitted, lines, len(codes))
            model.classes_, model.class_weight_, model.pairwise_ = classes, class_weights, pairwise
            model.kernel_, model.origin_ = space.kernel, origin
            model.support_ = support = order[coefficients[:, 0, order].any(axis=0)]
            model.support_vectors_ = data.X[support]
            model.n_support_ = np.bincount(codes[support], minlength=len(classes))
            model.dual_coef_, model.bias_ = coefficients[:, 0].take(support, axis=1), biases[:, 0].copy()
            model.calibration_ = None
            if self.probability:
                support = order[coefficients[:, 1:, order].any(axis=(0, 1))]
                sizes = np.bincount(codes[support], minlength=len(classes))
                vectors, by_fold = space.rough.take(support), coefficients[:, 1:].take(support, axis=2)
                machines = Machines(space.kernel, vectors, by_fold, biases[:, 1:], sizes, pairwise)
                model.calibration_ = _calibrate(machines, space, held_out, codes, weights)

    def _machines(self) -> Machines:
        vectors = points_about(self.support_vectors_, self.origin_)
        return Machines(self.kernel_, vectors, self.dual_coef_, self.bias_, self.n_support_, self.pairwise_)

    def _linear_weights(self) -> np.ndarray:
        return self._machines().combine(lambda coefficients, vectors: coefficients @ vectors.X)


def _contests(rows: np.ndarray, codes: np.ndarray, classes: int, pairwise: bool) -> list[_Contest]:
    """The machines to train on rows that are sorted by class."""
    if not pairwise:
        return [
            _Contest(rows, np.where(codes == positive, 1.0, -1.0), np.full(len(rows), line))
            for line, positive in enumerate([1] if classes == 2 else range(classes))
        ]
    members = np.split(rows, np.searchsorted(codes, np.arange(1, classes)))
    contests = []
    for first, second in zip(*(side.tolist() for side in pairs(classes)), strict=True):
        sizes = len(members[first]), len(members[second])
        signs, lines = np.array([1.0, -1.0]).repeat(sizes), np.array([second - 1, first]).repeat(sizes)
        contests.append(_Contest(np.concatenate([members[first], members[second]]), signs, lines))
    return contests


def _fit_contest(
    path: Sequence[SVC], space: Space, contest: _Contest, weights: np.ndarray, held_out: np.ndarray
) -> list[_Fitted]:
    if len(weights) == 0:
        outcomes = [Outcome(0, True, 0.0)] * (1 + len(held_out))
        return [_Fitted(contest.rows, np.empty((len(outcomes), 0)), outcomes, 0.0)] * len(path)
    solver, results = Solver(space, contest.rows), []
    solution: Solution | None = None
    for model in path:
        limits = model.C * weights * contest.signs
        bounds = np.minimum(limits, 0), np.maximum(limits, 0)
        solution = model._solve(solver, contest.signs, bounds, 0.0, solution)
        betas, outcomes = solution.dual.beta[None].repeat(1 + len(held_out), axis=0), [solution.outcome]
        if len(held_out):
            lowers, uppers = (np.where(held_out, 0.0, bound) for bound in bounds)
            tol, most_steps = max(float(model.tol), FOLD_TOL), model._most_steps(len(weights))
            for fold, pending in enumerate(withdrawals(solution.dual.beta, held_out)):
                dual = Dual(betas[1 + fold], solution.dual.residual.copy(), lowers[fold], uppers[fold])
                outcomes.append(solver.solve(dual, 0.0, tol, most_steps, pending))
        support = np.nonzero(betas.any(axis=0))[0]
        results.append(_Fitted(support, betas[:, support], outcomes, solution.objective))
    return results


def _assemble(
    contests: list[_Contest], fitted: Sequence[_Fitted], lines: int, rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients shaped (lines, fits, rows) and biases shaped (machines, fits). The folds follow fit 0."""
    biases = np.array([[outcome.intercept for outcome in one.outcomes] for one in fitted])
    coefficients = np.zeros((lines, biases.shape[1], rows))
    for contest, one in zip(contests, fitted, strict=True):
        coefficients[contest.lines[one.support], :, contest.rows[one.support]] = one.betas.T
    return coefficients, biases


def _calibrate(
    folds: Machines, space: Space, held_out: np.ndarray, codes: np.ndarray, weights: np.ndarray
) -> Calibration:
    """Each held-out row is scored by the fold that left it out. One pass serves all the folds."""
    fold, rows = held_out.nonzero()
    if len(rows) == 0:
        return Calibration(1.0, np.zeros(len(folds.sizes)))
    scores = folds.evaluate(space.rough.take(rows), folds.margins)[np.arange(len(rows)), fold]
    return calibrate(scores, codes[rows], weights[rows])
