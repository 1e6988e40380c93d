"""Logistic and ridge regression on n-grams, on categories and their pairs, and on splines of the numbers."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from assay.models.base import Estimator
from assay.models.checks import check_count, check_positive
from assay.models.inputs import check_classes, check_numbers, check_weights, read_matrix
from assay.models.text.design import Design, SparseFeatures, minimise, ridge

# p (1 - p) of a row that is predicted fairly well.
_TYPICAL_CURVATURE = 0.05


@dataclass(eq=False, repr=False)
class _TextLinear(Estimator):
    unmet_checks: ClassVar = {
        "check_sample_weight_equivalence_on_dense_data": "Octiles and vocabularies count rows, not weights."
    }

    alpha: float = 1.0
    max_ngrams: int = 100_000
    max_iter: int = 150

    def _columns(self, X: Any, reset: bool) -> list[pd.Series]:
        if not isinstance(X, pd.DataFrame) or X.empty:
            X = pd.DataFrame(read_matrix(self, X, reset, allow="nan"))
        elif reset or X.columns.tolist() != list(getattr(self, "feature_names_in_", ())):
            validate_data(self, X, reset=reset, skip_check_array=True)
        return [column for _, column in X.items()]

    def _learn_design(self, columns: list[pd.Series], scores: int) -> Design:
        check_positive("alpha", self.alpha)
        check_count("max_iter", self.max_iter)
        self.features_ = SparseFeatures.learn(columns, check_count("max_ngrams", self.max_ngrams), scores)
        return self.features_.design(columns)

    def _scores(self, X: Any) -> np.ndarray:
        if "coef_" not in vars(self):
            check_is_fitted(self, "coef_")
        return self.features_.design(self._columns(X, reset=False)).times(self.coef_)

    def phrase_coefficients(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """By the place of each column with n-grams: the keys of its phrases, and their rows of `coef_`."""
        vocabularies = self.features_.ngrams
        by_place, start = {}, len(self.coef_) - sum(len(ngrams.keys) for ngrams in vocabularies.values())
        for place, ngrams in vocabularies.items():
            by_place[place] = ngrams.keys[: ngrams.word_count], self.coef_[start : start + ngrams.word_count]
            start += len(ngrams.keys)
        return by_place

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class TextClassifier(ClassifierMixin, _TextLinear):
    """Logistic regression on a frame's free text (its `str` columns), categories and numbers.

    Minimises the summed log loss + alpha ‖coef‖² / 2. Missing and unseen values are allowed.

    Parameters
    ----------
    alpha
        The strength of the penalty: 1 / C.
    max_ngrams
        The most n-grams of one column. There are fewer with many classes or many such columns.
    max_iter
        The most steps of L-BFGS.

    Attributes
    ----------
    classes_
        The sorted classes.
    features_
        The `SparseFeatures` that were learned.
    coef_
        A row for each feature, the intercept first. A column for each class, or for the second of two.
    n_iter_
        The steps taken.

    Examples
    --------
    >>> X = pd.DataFrame({"note": ["win cash", "cash prize", "see you", "see mum"]})
    >>> model = TextClassifier().fit(X, ["spam", "spam", "ham", "ham"])
    >>> model.predict(pd.DataFrame({"note": ["CASH!"]})).item()
    'spam'
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        columns = self._columns(X, reset=True)
        self.classes_, codes = check_classes(y, len(columns[0]))
        weights = check_weights(sample_weight, len(codes))
        scores = 1 if len(self.classes_) == 2 else len(self.classes_)
        truth = (codes == np.arange(len(self.classes_))[:, None]) * weights

        def loss(row_scores: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(self._class_scores(row_scores), axis=0)
            return -np.vdot(truth, logs), (np.exp(logs[-scores:]) * weights - truth[-scores:]).T

        design, curvature = self._learn_design(columns, scores), _TYPICAL_CURVATURE * weights
        self.coef_, self.n_iter_ = minimise(design, loss, curvature, scores, self.alpha, self.max_iter)
        return self

    def _class_scores(self, scores: np.ndarray) -> np.ndarray:
        """A row for each class."""
        return np.vstack([np.zeros(len(scores)), scores.T]) if len(self.classes_) == 2 else scores.T.copy()

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self._class_scores(self._scores(X)), axis=0).T

    def predict(self, X: Any) -> np.ndarray:
        places = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]


class TextRegressor(RegressorMixin, _TextLinear):
    """Ridge regression on a frame's free text (its `str` columns), categories and numbers.

    Minimises the summed squared error + alpha ‖coef‖². Missing and unseen values are allowed.

    Parameters
    ----------
    alpha
        The strength of the penalty.
    max_ngrams
        The most n-grams of one column. There are fewer with many such columns.
    max_iter
        The most steps of conjugate gradients.

    Attributes
    ----------
    features_
        The `SparseFeatures` that were learned.
    coef_
        One column, with a row for each feature, the intercept first.
    n_iter_
        The steps taken.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        columns = self._columns(X, reset=True)
        target = check_numbers(y, len(columns[0]))
        weights, design = check_weights(sample_weight, len(target)), self._learn_design(columns, 1)
        self.coef_, self.n_iter_ = ridge(design, target[:, None], weights, self.alpha, self.max_iter)
        self.coef_[0] += np.average(target, weights=weights)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X)[:, 0]
