"""Logistic and softmax regression by maximum likelihood."""

import copy
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import assert_all_finite, check_is_fitted

from assay.errors import InputError
from assay.models.checks import check_choice, check_count, check_flag, check_number, check_positive, generator
from assay.models.docstrings import with_inherited_docs
from assay.models.inputs import check_class_weight, check_weights, dense, feature_names, read_matrix
from assay.models.linear.classifier import LinearClassifier
from assay.models.linear.design import Design, standard_design
from assay.models.linear.elastic import Penalty, minimise_elastic
from assay.models.linear.likelihood import Likelihood
from assay.models.linear.moments import Columns
from assay.models.linear.newton import minimise
from assay.models.linear.newton_passes import LogisticSums, NewtonPasses
from assay.models.linear.passes import far_origin
from assay.models.linear.wald import LogisticEvidence, LogisticSummary, gather_evidence, no_evidence
from assay.models.sums import LearnsFromSums, class_places
from assay.models.threads import one_blas_thread

_SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
_MOST_SUMMED_PARAMETERS = 1500
_TOLERANCE_ROWS = 1000


@with_inherited_docs
@dataclass(eq=False, repr=False)
class LogisticRegression(LearnsFromSums, LinearClassifier):
    """Minimise -Σ w log p(y | x) + ‖b‖² / 2C, where p is the softmax of linear scores.

    `C=inf` or `penalty=None` gives the maximum likelihood estimate, which `summary` tests.

    Parameters
    ----------
    penalty : "l2", "l1", "elasticnet" or None, default="l2"
        Whether the slopes are penalised. "l1" stands for `l1_ratio=1`.
    l1_ratio : float, default=0.0
        The share of the penalty that falls on ‖b‖₁ / C, which sets some slopes to exactly 0.
    solver : str, default="lbfgs"
        One of scikit-learn's. Only "liblinear" changes the answer: it penalises the intercept too.
    intercept_scaling : float, default=1
        Under "liblinear", the intercept is penalised as the slope of a constant column of this value.
    warm_start : bool, default=False
        Whether a fit starts from the coefficients of the one before.
    dual, random_state, verbose, n_jobs
        Change nothing: they choose among scikit-learn's routes to the same minimum.
    C : float, default=1.0
        The inverse of the penalty's strength.
    standardize : bool, default=False
        Whether the penalty applies to standardised coefficients, so that units do not matter.
    fit_intercept : bool, default=True
        Whether each score has a constant term.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weights of each class's rows. "balanced" gives every class the same total.
    tol : float, default=1e-4
        Stop when Newton's method foresees a gain below tol² of the objective. Without a penalty it is tol³,
        of the objective on at most 1,000 rows.
    max_iter : int, default=100
        The most steps.

    Attributes
    ----------
    n_iter_, converged_
        The steps taken, and whether they met `tol`.
    evidence_
        What `summary` needs for its tests.

    Examples
    --------
    >>> X, y = [[0], [0], [0], [1], [1], [1]], ["no", "no", "yes", "no", "yes", "yes"]
    >>> summary = LogisticRegression(penalty=None).fit(X, y).summary()
    >>> round(float(summary.odds_ratios.loc["x0", "estimate"]), 6)
    4.0
    """

    penalty: str | None = "l2"
    _: KW_ONLY
    C: float = 1.0
    l1_ratio: float | None = 0.0
    standardize: bool = False
    dual: bool = False
    tol: float = 1e-4
    fit_intercept: bool = True
    intercept_scaling: float = 1
    class_weight: str | dict | None = None
    random_state: Any = None
    solver: str = "lbfgs"
    max_iter: int = 100
    verbose: int = 0
    warm_start: bool = False
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self._suits_newton(X):
            design, codes, weights = self._prepare(X, y, sample_weight)
            start = None
            if self._can_resume():
                scores = self._contrasts()
                start = design.from_units(scores[:, 1:], scores[:, 0])
            self._solve(design, codes, weights, start)
        else:
            self._solve_elastic(*self._read_weighted(X, y, sample_weight, keep_sparse=True))
        return self._warn_if_unconverged()

    def fit_each(self, search: Sequence[dict[str, Any]], X: Any, y: Any = None, **fit: Any) -> Iterator[Self]:
        """Standardise once, and start each fit from that of the nearest C."""
        if not all(settings.keys() == {"C"} and settings["C"] != np.inf for settings in search) or (
            self._strength() == 0 or not self._suits_newton(X)
        ):
            yield from super().fit_each(search, X, y, **fit)
            return
        template = copy.copy(self)
        problem = template._prepare(X, y, fit.get("sample_weight"))
        solved: dict[float, np.ndarray] = {}
        for settings in search:
            model = copy.copy(template).set_params(**settings)
            strength = np.log(model._strength())
            start = solved[min(solved, key=lambda other: abs(other - strength))] if solved else None
            solved[strength] = model._solve(*problem, start)
            yield model._warn_if_unconverged()

    @property
    def takes_sums(self) -> bool:
        is_plain = self._suits_newton(None) and self.class_weight is None
        return is_plain and self._contrasts().size <= _MOST_SUMMED_PARAMETERS

    def sums(self, X: Any, y: Any = None, sample_weight: Any = None) -> LogisticSums:
        matrix = read_matrix(self, dense(X), reset=False)
        Z = np.ones((len(matrix), 1 + matrix.shape[1]))
        np.subtract(matrix, self.origin_, out=Z[:, 1:])
        codes, weights = class_places(self.classes_, y), check_weights(sample_weight, len(Z))
        return LogisticSums.of(Z, codes, weights, self._contrasts(self._levels))

    def fit_sums(self, total: LogisticSums) -> bool:
        """One step of Newton's method. The result has no tests."""
        if not hasattr(self, "_newton"):
            self._newton = NewtonPasses(self._contrasts(self._levels), max(self.tol**2, 1e-14))
        newton, variances = self._newton, total.variances(self.fit_intercept)[1:]
        penalties = self._strength() * np.append(0, variances if self.standardize else variances > 0)
        is_last = newton.step(total, penalties, self.evidence_.estimated & np.append(True, variances > 0))
        by_class = _by_class(newton.coef)
        self._set_scores(by_class[:, 1:], self.origin_, by_class[:, 0])
        if is_last:
            del self._newton
            self.n_iter_, self.converged_ = np.array([newton.passes]), newton.converged
            self.evidence_: LogisticEvidence = no_evidence(
                len(self.classes_), self.n_features_in_, self.fit_intercept
            )
            if not self.converged_:
                message = f"Logistic regression stopped after {newton.passes} passes. Lower C."
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return is_last

    def summary(self, level: float = 0.95, sources: Mapping[str, str] | None = None) -> LogisticSummary:
        """Test a fit without a penalty; with one, every test is NaN. `sources` groups columns into terms."""
        check_is_fitted(self)
        contrasts = self._contrasts()
        return LogisticSummary(self.evidence_, contrasts, feature_names(self), self.classes_, level, sources)

    def without_penalty(self, X: Any, y: Any) -> Self:
        """A new fit of the same terms by plain maximum likelihood, for tests. It does not warn."""
        model = type(self)(None, fit_intercept=self.fit_intercept)
        model._solve(*model._prepare(X, y, None))
        return model

    @property
    def is_penalised(self) -> bool:
        return self._strength() > 0

    def _contrasts(self, intercepts: np.ndarray | None = None) -> np.ndarray:
        """The intercept and the slopes of each later class against the first."""
        scores = np.column_stack([self.intercept_ if intercepts is None else intercepts, self.coef_])
        return scores if len(scores) == 1 else scores[1:] - scores[0]

    def _slope_shape(self) -> tuple[int, int]:
        return len(self.classes_) if len(self.classes_) > 2 else 1, self.n_features_in_

    def _can_resume(self) -> bool:
        return self.warm_start and hasattr(self, "coef_") and self.coef_.shape == self._slope_shape()

    def _warn_if_unconverged(self) -> Self:
        if not self.converged_:
            message = f"Logistic regression stopped at step {self.n_iter_[0]}. Raise max_iter or lower C."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def _strength(self) -> float:
        """1 / C, or zero without a penalty."""
        if self.penalty not in ("l2", "l1", "elasticnet", None):
            raise InputError(f"penalty is {self.penalty!r}. Give 'l2', 'l1', 'elasticnet' or None.")
        if self.penalty is None or np.inf == self.C:
            return 0.0
        return 1 / check_positive("C", self.C)

    def _l1_share(self) -> float:
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise InputError("l1_ratio must be specified when penalty is elasticnet.")
        return 1.0 if self.penalty == "l1" else check_number("l1_ratio", self.l1_ratio or 0, most=1)

    def _suits_newton(self, X: Any) -> bool:
        penalises_intercept = self.solver == "liblinear" and self.fit_intercept
        return not (self.is_penalised and (self._l1_share() or penalises_intercept or sparse.issparse(X)))

    def _read_weighted(
        self, X: Any, y: Any, sample_weight: Any, keep_sparse: bool = False
    ) -> tuple[Columns, np.ndarray]:
        for name in ("standardize", "fit_intercept", "dual", "warm_start"):
            check_flag(name, getattr(self, name))
        check_choice("solver", self.solver, _SOLVERS)
        generator(self.random_state)
        columns, codes = self._read(X, y, sample_weight, keep_sparse)
        if self.solver == "liblinear" and len(self.classes_) > 2:
            raise InputError(
                "The 'liblinear' solver does not support multiclass classification. Use another."
            )
        if self.class_weight is not None:
            columns = Columns(columns.X, None, self._weights_by_class(codes, columns.weights))
        return columns, codes

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> tuple[Design, np.ndarray, np.ndarray]:
        columns, codes = self._read_weighted(X, y, sample_weight)
        weights = np.ones(len(codes)) if columns.weights is None else columns.weights
        return standard_design(columns, self.fit_intercept, independent=not self.is_penalised), codes, weights

    @one_blas_thread()
    def _solve_elastic(self, columns: Columns, codes: np.ndarray) -> None:
        X, width = columns.X, columns.X.shape[1]
        assert_all_finite(X, input_name="X")
        weights = np.ones(len(codes)) if columns.weights is None else columns.weights
        shares, is_liblinear = weights / weights.sum(), self.solver == "liblinear"
        # Centring speeds the descent, but would fill a sparse matrix and change a penalised intercept.
        centres = self.fit_intercept and not is_liblinear and not sparse.issparse(X)
        origin = shares @ X if centres else np.zeros(width)
        X = X - origin if centres else X
        scales = np.ones(width)
        if self.standardize:
            scales = np.sqrt((shares @ (X * X) - self.fit_intercept * (shares @ X) ** 2).clip(1e-100))
        if self.fit_intercept:
            ones = np.ones((len(codes), 1))
            X = sparse.hstack([X, ones], "csr") if sparse.issparse(X) else np.hstack([X, ones])
            scales = np.append(
                scales, is_liblinear / check_positive("intercept_scaling", self.intercept_scaling)
            )
        strength, l1_share = self._strength(), self._l1_share()
        penalty = Penalty(strength * l1_share * scales, strength * (1 - l1_share) * scales**2)
        tol, max_steps = check_number("tol", self.tol), check_count("max_iter", self.max_iter)
        start = np.zeros((self._slope_shape()[0], X.shape[1]))
        if self._can_resume():
            start = np.column_stack([self.coef_, self.intercept_ + self.coef_ @ origin])[:, : X.shape[1]]
        coef, steps, self.converged_ = minimise_elastic(X, start, codes, weights, penalty, tol, max_steps)
        self.n_iter_ = np.array([steps])
        self._set_scores(coef[:, :width], origin, coef[:, -1] if self.fit_intercept else np.zeros(len(coef)))
        if len(coef) > 1:  # Softmax ignores a shift of all the intercepts.
            self._set_scores(self.coef_, origin, self.intercept_at_origin_ - self.intercept_.mean())
        self.evidence_ = no_evidence(len(self.classes_), width, self.fit_intercept)

    def _weights_by_class(self, codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        by_class = check_class_weight(self.class_weight, self.classes_, np.bincount(codes, weights))
        if not by_class.all():
            raise InputError(f"class_weight is {self.class_weight!r}. Give each class a positive weight.")
        return by_class[codes] * (1 if weights is None else weights)

    @one_blas_thread()  # NumPy and SciPy each bring a BLAS, whose idle threads would spin against each other.
    def _solve(
        self, design: Design, codes: np.ndarray, weights: np.ndarray, start: np.ndarray | None = None
    ) -> np.ndarray:
        """Fit, and return the coefficients on the design's own columns."""
        strength, classes, stats = self._strength(), len(self.classes_), design.stats
        tol, max_steps = check_number("tol", self.tol), check_count("max_iter", self.max_iter)
        scales = np.ones(len(design.kept)) if self.standardize else stats.spreads[design.kept].clip(1e-100)
        penalties = np.append([0.0] * design.intercept, strength / scales / scales)
        likelihood = Likelihood(design.Z, codes, weights, classes, penalties)

        coef = np.zeros(likelihood.shape) if start is None else start
        if start is None and design.intercept:
            totals = np.bincount(codes, weights)
            coef[:, 0] = np.log(totals[1:] / totals[0])
        # Estimates that will be tested are taken further, to the digits that R prints. The objective grows
        # with the rows, and the error that is allowed in a z statistic must not.
        tolerance = max(tol**2 if strength else tol**3 * min(1, _TOLERANCE_ROWS / len(codes)), 1e-20)
        steps, self.converged_ = 0, True
        if coef.size:
            coef, steps, self.converged_ = minimise(likelihood, coef, tolerance, max_steps)
        self.n_iter_ = np.array([steps])

        origin = far_origin(stats.shift, stats.spreads)
        slopes, level = design.in_units(_by_class(coef), origin)
        self._set_scores(slopes, origin, level)
        if strength:
            self.evidence_ = no_evidence(classes, len(origin), design.intercept)
        else:
            self.evidence_ = gather_evidence(likelihood, design, coef, self.converged_)
        return coef


def _by_class(contrasts: np.ndarray) -> np.ndarray:
    """Of three classes or more, a row for each class. The rows add up to 0."""
    if len(contrasts) == 1:
        return contrasts
    scores = np.vstack([np.zeros(contrasts.shape[1]), contrasts])
    return scores - scores.mean(axis=0)
