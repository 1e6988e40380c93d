"""Models that ignore the features: what any other model has to beat."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from assay.models.inputs import TableEstimator, check_classes, check_numbers, check_weights


class BaselineClassifier(ClassifierMixin, TableEstimator):
    """Predict the commonest class, with the classes' shares as probabilities.

    >>> BaselineClassifier().fit([[0], [1], [2]], ["a", "b", "b"]).predict([[0]]).tolist()
    ['b']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = len(self._learn_table(X))
        self.classes_, codes = check_classes(y, rows)
        totals = np.bincount(codes, check_weights(sample_weight, rows))
        self.class_prior_ = totals / totals.sum()
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        rows = len(self._code_table(X, needed=lambda: ()))
        return np.tile(self.class_prior_, (rows, 1))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


class BaselineRegressor(RegressorMixin, TableEstimator):
    """Predict the mean.

    >>> BaselineRegressor().fit([[0], [1]], [1, 3]).predict([[5]]).tolist()
    [2.0]
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = len(self._learn_table(X))
        self.mean_ = float(np.average(check_numbers(y, rows), weights=check_weights(sample_weight, rows)))
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.full(len(self._code_table(X, needed=lambda: ())), self.mean_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags
