"""What logistic regression and discriminant analysis share: a linear score for each class."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from assay.errors import InputError
from assay.models.base import Estimator
from assay.models.inputs import check_classes, check_weights, read_matrix
from assay.models.linear.moments import Columns, weighted_columns
from assay.models.linear.passes import blocks_of, project, project_block
from assay.models.threads import map_blocks


class LinearClassifier(ClassifierMixin, Estimator):
    """Scores `(X - origin_) @ coef_.T + level_`. Two classes have one score: the log odds of the second."""

    def decision_function(self, X: Any) -> np.ndarray:
        matrix = read_matrix(self, X, reset=False, allow="unchecked")
        if len(self.coef_) == 1:
            return project(matrix, self.origin_, self.coef_[0], self.level_[0])
        return project(matrix, self.origin_, self.coef_, self.level_)

    def predict(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._softmax(X, log=False)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        return self._softmax(X, log=True)

    def _softmax(self, X: Any, log: bool) -> np.ndarray:
        matrix = read_matrix(self, X, reset=False, allow="unchecked")
        # A row for each class, because NumPy reduces long rows far faster than short ones.
        result, scored = np.zeros((len(self.classes_), len(matrix))), slice(-len(self.coef_), None)

        def fill(rows: slice) -> None:
            logits = result[:, rows]
            project_block(matrix[rows], self.origin_, self.coef_, self.level_, logits[scored].T)
            logits -= logits.max(axis=0)
            if log:
                logits -= np.log(np.exp(logits).sum(axis=0))
            else:
                logits *= 1 / np.exp(logits, out=logits).sum(axis=0)

        map_blocks(fill, blocks_of(len(matrix), matrix.shape[1] // 4 + len(result)))
        return result.T

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Columns, np.ndarray]:
        """Learn `classes_`, and return the rows that have weight with their places among the classes."""
        X = read_matrix(self, X, allow="unchecked")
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
