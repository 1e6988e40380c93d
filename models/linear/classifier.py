"""What logistic regression and discriminant analysis share: a linear score for each class."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from assay.errors import InputError
from assay.models.base import Estimator
from assay.models.inputs import check_classes, check_weights
from assay.models.linear.moments import Columns, weighted_columns
from assay.models.linear.passes import blocks_of, map_blocks, project, read_matrix


class LinearClassifier(ClassifierMixin, Estimator):
    """Scores `(X - origin_) @ coef_.T + level_`. Two classes have one score: the log odds of the second."""

    def decision_function(self, X: Any) -> np.ndarray:
        matrix = read_matrix(self, X, reset=False)
        if len(self.coef_) == 1:
            return project(matrix, self.origin_, self.coef_[0], self.level_[0])
        return project(matrix, self.origin_, self.coef_, self.level_)

    def predict(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._softmax(self.decision_function(X), log=False)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        return self._softmax(self.decision_function(X), log=True)

    def _softmax(self, scores: np.ndarray, log: bool) -> np.ndarray:
        result = np.empty((len(scores), len(self.classes_)))

        def fill(rows: slice) -> None:
            # A row for each class, because NumPy reduces long rows far faster than short ones.
            logits = np.zeros(result[rows].shape[::-1])
            logits[int(scores.ndim == 1) :] = scores[rows].T
            logits -= logits.max(axis=0)
            odds = np.exp(logits)
            result[rows] = (logits - np.log(odds.sum(axis=0)) if log else odds / odds.sum(axis=0)).T

        map_blocks(fill, blocks_of(len(result), 4 * result.shape[1]))
        return result

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Columns, np.ndarray]:
        """Learn `classes_`, and return the rows that have weight with their places among the classes."""
        X = read_matrix(self, X)
        self.classes_, codes = check_classes(y, len(X))
        weights = None if sample_weight is None else check_weights(sample_weight, len(X))
        if weights is not None and not weights.all():
            present, codes = np.unique(codes[weights > 0], return_inverse=True)
            self.classes_ = self.classes_[present]
        if len(self.classes_) < 2:
            raise InputError(
                f"The rows hold one class, {str(self.classes_[0])!r}. Give rows of at least two."
            )
        return weighted_columns(X, None, weights), codes

    def _set_scores(self, coef: np.ndarray, origin: np.ndarray, level: np.ndarray) -> None:
        self.coef_, self.origin_, self.level_ = coef, origin, level
        self.intercept_ = level - coef @ origin
