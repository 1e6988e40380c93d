"""Naive Bayes on numbers and categories together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin

from assay.errors import InputError
from assay.models.bayes.normal import (
    ClassMoments,
    ClassNormals,
    blocks_of,
    class_moments,
    fit_normals,
    origin_and_unit,
)
from assay.models.checks import check_number
from assay.models.inputs import TableEstimator, check_classes, check_weights
from assay.models.sums import LearnsFromSums, class_places
from assay.models.threads import parallel_map


@dataclass(frozen=True)
class ClassCounts:
    """All that naive Bayes needs to know of some rows."""

    classes: np.ndarray
    categories: dict[int, np.ndarray]
    """By a column's place: categories x classes."""
    numbers: ClassMoments | None

    def __add__(self, other: "ClassCounts") -> "ClassCounts":
        categories = {place: counts + other.categories[place] for place, counts in self.categories.items()}
        numbers = self.numbers.joined(other.numbers) if self.numbers and other.numbers else None
        return ClassCounts(self.classes + other.classes, categories, numbers)


@dataclass(eq=False, repr=False, kw_only=True)
class NaiveBayes(LearnsFromSums, ClassifierMixin, TableEstimator):
    """Predict the class c with the largest P(c) ∏ⱼ P(xⱼ | c).

    Laplace smoothing adds `alpha` to each count: P(c) = (n_c + α) / (n + α K) for K classes, and
    P(xⱼ = v | c) = (n_cv + α) / (n_cj + α V) for a column of V categories, known in n_cj rows of the class.
    A number column has a normal density in each class, whose variance grows by `var_smoothing` times the
    column's own. A missing value, or a category that training never saw, is left out of the product.

    Parameters
    ----------
    alpha : float, default=1.0
        What Laplace smoothing adds to each count.
    var_smoothing : float, default=1e-9
        The share of a column's variance that is added to its variance in each class.
    priors : array or None, default=None
        P(c) of each class, in place of the smoothed shares.

    Attributes
    ----------
    classes_, class_count_, class_prior_
        The sorted labels, the weight of each one's rows, and P(c).
    levels_, conditionals_
        By a column's place: its categories (None for numbers), and P(category | class) with a row for each.
    number_columns_, normals_
        The places of the number columns, and their densities in scaled units.
    theta_, var_
        The mean and the variance of each number column in each class.
    n_features_in_, feature_names_in_
        The number of columns seen in `fit`, and their names if they had any.

    Examples
    --------
    >>> import pandas as pd
    >>> days = pd.DataFrame({"sky": ["sun", "sun", "rain", None]})
    >>> model = NaiveBayes().fit(days, ["play", "play", "stay", "stay"])
    >>> model.predict_proba(days.tail(2)).round(3).tolist()
    [[0.273, 0.727], [0.5, 0.5]]
    """

    alpha: float = 1.0
    var_smoothing: float = 1e-9
    priors: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_number("alpha", self.alpha)
        check_number("var_smoothing", self.var_smoothing)
        matrix = self._learn_table(X)
        self.classes_, codes = check_classes(y, len(matrix))
        self.number_columns_ = np.flatnonzero([levels is None for levels in self.levels_])
        scale = origin_and_unit(self._numbers(matrix)) if len(self.number_columns_) else None
        self.fit_sums(self._count(matrix, codes, sample_weight, scale))
        return self

    def sums(self, X: Any, y: Any = None, sample_weight: Any = None) -> ClassCounts:
        scale = None if self.normals_ is None else (self.normals_.origin, self.normals_.unit)
        return self._count(self._code_table(X), class_places(self.classes_, y), sample_weight, scale)

    def fit_sums(self, total: ClassCounts) -> bool:
        self.class_count_ = total.classes
        self.class_prior_ = self._prior()
        self.conditionals_ = {place: self._smoothed(counts) for place, counts in total.categories.items()}
        self.normals_ = None if total.numbers is None else fit_normals(total.numbers, self.var_smoothing)
        return True

    def predict(self, X: Any) -> np.ndarray:
        best = self._from_scores(X, lambda scores: scores.argmax(axis=0))
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._from_scores(X, lambda scores: softmax(scores, axis=0).T)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        return self._from_scores(X, lambda scores: log_softmax(scores, axis=0).T)

    @property
    def theta_(self) -> np.ndarray:
        """The mean of each number column in each class."""
        normals = self._fitted_normals()
        return normals.origin + normals.unit * normals.mean

    @property
    def var_(self) -> np.ndarray:
        """The variance of each number column in each class, smoothing included."""
        normals = self._fitted_normals()
        return normals.variance * normals.unit**2

    def _count(
        self,
        matrix: np.ndarray,
        codes: np.ndarray,
        sample_weight: Any,
        scale: tuple[np.ndarray, np.ndarray] | None,
    ) -> ClassCounts:
        """`scale` is the origin and the unit of the number columns, if there are any."""
        weights, classes, categories = check_weights(sample_weight, len(matrix)), len(self.classes_), {}
        for place, levels in enumerate(self.levels_):
            if levels is not None and len(levels):
                cells = _level_places(matrix[:, place], len(levels)) * classes + codes
                counts = np.bincount(cells, weights, (len(levels) + 1) * classes).reshape(-1, classes)
                categories[place] = counts[:-1]
        numbers = class_moments(self._numbers(matrix), codes, weights, classes, *scale) if scale else None
        return ClassCounts(np.bincount(codes, weights, classes), categories, numbers)

    def _prior(self) -> np.ndarray:
        if self.priors is None:
            return self._smoothed(self.class_count_)
        priors = np.array([check_number("A value of priors", prior) for prior in np.ravel(self.priors)])
        if len(priors) != len(self.classes_) or not np.isclose(priors.sum(), 1):
            raise InputError(f"Give priors for {len(self.classes_)} classes that add up to 1.")
        return priors.clip(1e-300)

    def _fitted_normals(self) -> ClassNormals:
        if self.normals_ is None:
            raise AttributeError("The table has no number column, so there are no means or variances.")
        return self.normals_

    def _smoothed(self, counts: np.ndarray) -> np.ndarray:
        # With alpha = 0, a row that is impossible in every class still gets an answer.
        padded = counts + max(self.alpha, 1e-100)
        return padded / padded.sum(axis=0)

    def _numbers(self, matrix: np.ndarray) -> np.ndarray:
        return matrix if len(self.number_columns_) == matrix.shape[1] else matrix[:, self.number_columns_]

    def _from_scores(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply `finish` to the joint log-probabilities (classes x rows) of each block of rows."""
        matrix = self._code_table(X)
        log_prior = np.log(self.class_prior_)[:, None]
        logs = {
            place: np.vstack([np.log(table), np.zeros(len(log_prior))]).T.copy()
            for place, table in self.conditionals_.items()
        }

        def answer(rows: slice) -> np.ndarray:
            block = matrix[rows]
            scores = log_prior.repeat(len(block), axis=1)
            for place, table in logs.items():
                scores += table.take(_level_places(block[:, place], table.shape[1] - 1), axis=1)
            if self.normals_ is not None:
                self.normals_.add_log_density(self._numbers(block), scores)
            return finish(scores)

        return np.concatenate(parallel_map(answer, blocks_of(matrix)))


def _level_places(column: np.ndarray, levels: int) -> np.ndarray:
    """Missing values take the place after the last category."""
    return np.fmin(column, levels).astype(np.intp)
