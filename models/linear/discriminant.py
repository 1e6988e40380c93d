"""Fisher's linear discriminants, as a classifier and as a projection."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg
from sklearn.base import clone

from assay.errors import InputError
from assay.models.checks import (
    check_choice,
    check_count,
    check_flag,
    check_number,
    check_positive,
    check_share,
)
from assay.models.inputs import check_classes, dense, read_matrix
from assay.models.linear.classifier import LinearClassifier
from assay.models.linear.condensed import CondensedRows
from assay.models.linear.covariance import class_covariance
from assay.models.linear.moments import Columns, Moments, moments
from assay.models.linear.passes import far_origin, row_products
from assay.models.reduction.axes import with_fixed_signs
from assay.models.reduction.projection import Projection
from assay.models.sums import LearnsFromSums, class_places


class _Scatter(NamedTuple):
    """The eigenvalues and eigenvectors (columns) of the pooled covariance of the standardised columns."""

    stats: Moments
    sizes: np.ndarray
    values: np.ndarray
    vectors: np.ndarray


@dataclass(eq=False, repr=False)
class LinearDiscriminantAnalysis(LearnsFromSums, LinearClassifier, Projection):
    """Model the classes as Gaussians with one covariance, pooled with n - k degrees of freedom as in R.

    `transform` projects on the directions that best separate the class means, scaled to unit variance within
    classes.

    Parameters
    ----------
    solver : "svd", "lsqr" or "eigen", default="svd"
        The last two take scikit-learn's covariance: each class's by maximum likelihood, averaged by `priors`.
    shrinkage : float, "auto" or None, default=None
        The share of the way, from 0 to 1, that the covariance moves towards its diagonal. Under "lsqr" and
        "eigen" it moves towards a multiple of the identity, and "auto" takes Ledoit and Wolf's share.
    covariance_estimator : estimator or None, default=None
        Under "lsqr" and "eigen", what estimates each class's covariance.
    store_covariance : bool, default=False
        Whether "svd" keeps that averaged covariance too, as `covariance_`.
    priors : array or None, default=None
        The probability of each class. None takes their shares of the rows.
    n_components : int or None, default=None
        How many discriminants `transform` gives. None gives all: at most one fewer than the classes.
    tol : float, default=1e-4
        The spread given to a direction in which no class varies, so that it can still separate them.

    Attributes
    ----------
    classes_, coef_, intercept_
        The sorted labels, with a row of slopes and an intercept for each. Two classes have one row.
    origin_, intercept_at_origin_
        The point that rows are measured from, and the intercept there. It is 0 except in columns far from
        0.
    n_features_in_, feature_names_in_
        The number of columns seen in `fit`, and their names if they had any.
    priors_, means_, xbar_
        Each class's probability and mean, and the overall mean.
    scalings_
        A column of weights for each discriminant.
    singular_values_, explained_variance_ratio_
        Each discriminant's spread between classes over that within them, and its share of the separation.
    exact_directions_
        How many directions separate the classes while no class varies along them.
    n_components_, axes_, pattern_, centre_
        Scores are `(X - origin_ - centre_) @ axes_.T`, and `scores @ pattern_` rebuilds the centred rows.

    Examples
    --------
    >>> model = LinearDiscriminantAnalysis().fit([[0], [2], [6], [8]], ["a", "a", "b", "b"])
    >>> model.predict([[3.9], [4.1]]).tolist()
    ['a', 'b']
    """

    axis_prefix = "LD"

    solver: str = "svd"
    _: KW_ONLY
    shrinkage: float | str | None = None
    priors: Any = None
    n_components: int | None = None
    store_covariance: bool = False
    tol: float = 1e-4
    covariance_estimator: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_choice("solver", self.solver, ("svd", "lsqr", "eigen"))
        if self.solver == "svd" and (self.covariance_estimator is not None or self.shrinkage == "auto"):
            raise InputError("shrinkage='auto' and covariance_estimator need the solver 'lsqr' or 'eigen'.")
        self._solve(_scatter(*self._read(X, y, sample_weight)))
        if self.solver != "svd" or check_flag("store_covariance", self.store_covariance):
            if sample_weight is not None:
                raise InputError("sample_weight needs solver='svd' and store_covariance=False.")
            matrix = read_matrix(self, dense(X), reset=False)
            self._pool_covariances(matrix, check_classes(y, len(matrix))[1])
        return self

    def fit_each(self, search: Sequence[dict[str, Any]], X: Any, y: Any = None, **fit: Any) -> Iterator[Self]:
        changed = {name for settings in search for name in settings}
        if self.solver != "svd" or self.store_covariance or changed - {"shrinkage", "n_components"}:
            yield from super().fit_each(search, X, y, **fit)
            return
        template = clone(self)
        scatter = _scatter(*template._read(X, y, fit.get("sample_weight")))
        for settings in search:
            yield copy(template).set_params(**settings)._solve(scatter)

    @property
    def takes_sums(self) -> bool:
        return self.solver == "svd" and not self.store_covariance

    def sums(self, X: Any, y: Any = None, sample_weight: Any = None) -> CondensedRows:
        matrix = read_matrix(self, dense(X), reset=False)
        return CondensedRows.of(matrix, sample_weight, class_places(self.classes_, y))

    def fit_sums(self, total: CondensedRows) -> bool:
        present, codes = np.unique(total.groups, return_inverse=True)
        self.classes_ = self.classes_[present]
        self._solve(_scatter(Columns(total.X, None, total.weights), codes))
        return True

    def transform(self, X: Any) -> np.ndarray:
        return super().transform(dense(X))

    def _pool_covariances(self, X: np.ndarray, codes: np.ndarray) -> None:
        """Learn `covariance_`. Under scikit-learn's other two solvers, it then decides the fit."""
        estimate = partial(class_covariance, shrinkage=self.shrinkage, estimator=self.covariance_estimator)
        self.covariance_ = sum(prior * estimate(X[codes == at]) for at, prior in enumerate(self.priors_))
        if self.solver == "svd":
            return
        coef = linalg.lstsq(self.covariance_, self.means_.T)[0].T
        level, zeros = np.log(self.priors_) - (self.means_ * coef).sum(axis=1) / 2, np.zeros(X.shape[1])
        if len(coef) == 2:
            coef, level = np.diff(coef, axis=0), np.diff(level)
        axes, pattern, centre = self.axes_, self.pattern_, self.xbar_
        if self.solver == "eigen":
            values, vectors = linalg.eigh(estimate(X) - self.covariance_, self.covariance_)
            self.explained_variance_ratio_ = values[::-1][: len(axes)] / values.sum()
            axes, centre = with_fixed_signs(vectors.T[::-1][: len(axes)]), zeros
            self.scalings_, pattern = axes.T, linalg.lstsq(X @ axes.T, X)[0]
        self._set_scores(coef, zeros, level)
        self._set_axes(axes, pattern, zeros, centre)

    def _solve(self, scatter: _Scatter) -> Self:
        stats, sizes = scatter.stats, scatter.sizes
        classes, total, reference = len(sizes), sizes.sum(), stats.shift[0]
        max_components = min(classes - 1, len(reference))
        why = f"{classes} classes and {len(reference)} columns have {max_components} discriminants"
        count = (
            max_components
            if self.n_components is None
            else check_count("n_components", self.n_components, 1, max_components, why)
        )
        self.priors_ = self._priors(sizes)

        deviations = stats.shift - reference + stats.offset
        centre = self.priors_ @ deviations
        deviations -= centre
        self.means_, self.xbar_ = stats.means, reference + centre
        # A column that is constant within classes is measured by its spread between them.
        within = stats.spreads * np.sqrt(total / (total - classes if total > classes else total))
        scales = np.where(within > 0, within, np.abs(deviations).max(axis=0))
        scales[scales <= np.finfo(float).eps * np.abs(reference)] = np.inf

        whiten = self._whitener(scatter)
        whitened_means = whiten(deviations / scales)
        _, values, axes = np.linalg.svd(np.sqrt(self.priors_)[:, None] * whitened_means, full_matrices=False)
        self.scalings_ = with_fixed_signs(whiten(axes[:count]) / scales).T
        self.singular_values_ = values[:count] * np.sqrt(total / (classes - 1))
        self.explained_variance_ratio_ = values[:count] ** 2 / (values @ values or 1)
        self.exact_directions_ = int((values[:max_components] > 0.01 / self.tol).sum())

        origin = far_origin(reference, np.where(scales < np.inf, scales, 0))
        from_origin = reference - origin + centre
        coef = whiten(whitened_means) / scales
        level = np.log(self.priors_) - (whitened_means**2).sum(axis=1) / 2 - coef @ from_origin
        if classes == 2:
            coef, level = np.diff(coef, axis=0), np.diff(level)
        self._set_scores(coef, origin, level)

        # Rows are rebuilt by regressing the columns on the scores, over all classes together.
        within_classes = (
            (self.scalings_.T * stats.spreads) @ scatter.vectors * scatter.values
        ) @ scatter.vectors.T
        between_classes = np.sqrt(self.priors_)[:, None] * deviations
        covariance = within_classes * stats.spreads + (between_classes @ self.scalings_).T @ between_classes
        pattern = np.linalg.lstsq(covariance @ self.scalings_, covariance)[0]
        self._set_axes(self.scalings_.T, pattern, origin, from_origin)
        return self

    def _priors(self, sizes: np.ndarray) -> np.ndarray:
        if self.priors is None:
            return sizes / sizes.sum()
        priors = np.array([check_positive("A value of priors", prior) for prior in np.ravel(self.priors)])
        if len(priors) != len(sizes):
            raise InputError(f"priors has {len(priors)} values. Give one for each of {len(sizes)} classes.")
        return priors / priors.sum()

    def _whitener(self, scatter: _Scatter) -> Callable[[np.ndarray], np.ndarray]:
        """Multiplies rows by the inverse square root of the shrunken correlations."""
        share = 0.0 if self.shrinkage in (None, "auto") else check_number("shrinkage", self.shrinkage, most=1)
        floor = max(share, check_share("tol", self.tol) ** 2)
        vectors, gains = scatter.vectors, np.maximum((1 - share) * scatter.values + share, floor) ** -0.5
        # With more columns than rows, the directions beyond the eigenvectors have no spread.
        beyond = 0.0 if vectors.shape[0] == vectors.shape[1] else floor**-0.5
        return lambda rows: (rows @ vectors * (gains - beyond)) @ vectors.T + beyond * rows


def _scatter(columns: Columns, codes: np.ndarray) -> _Scatter:
    stats = moments(columns, correlate=len(codes) >= columns.width, groups=codes)
    sizes = np.bincount(codes, columns.weights).astype(float)
    if stats.correlation.size:
        return _Scatter(stats, sizes, *np.linalg.eigh(stats.correlation))
    by_row = stats._replace(shift=stats.shift[codes], offset=stats.offset[codes])
    Z = by_row.standardise(columns, slice(None), columns.total**-0.5)
    values, left = np.linalg.eigh(row_products(Z))
    real = values > 1e-12 * values[-1]
    return _Scatter(stats, sizes, values[real], Z.T @ left[:, real] / np.sqrt(values[real]))
