"""What logistic regression and discriminant analysis share: a linear score for each class."""

from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from assay.errors import InputError
from assay.models.base import Estimator
from assay.models.inputs import check_classes, check_weights, dense, read_matrix, read_sparse
from assay.models.linear.moments import Columns, weighted_columns
from assay.models.linear.passes import blocks_of, project, project_block
from assay.models.threads import map_blocks


class LinearClassifier(ClassifierMixin, Estimator):
    """Scores `X @ coef_.T + intercept_`, measuring from `origin_` so that no digits are lost.

    Attributes
    ----------
    classes_
        The sorted labels.
    coef_, intercept_
        A row of slopes and an intercept for each class. Two classes have one: the log odds of the second.
    origin_, intercept_at_origin_
        The point that rows are measured from, and the intercept there. It is 0 except in columns far from
        0.
    n_features_in_, feature_names_in_
        The number of columns seen in `fit`, and their names if they had any.
    """

    def decision_function(self, X: Any) -> np.ndarray:
        if sparse.issparse(X):
            scores = read_sparse(self, X, reset=False) @ self.coef_.T + self.intercept_
            return scores[:, 0] if len(self.coef_) == 1 else scores
        matrix = read_matrix(self, X, reset=False, allow="unchecked")
        if len(self.coef_) == 1:
            return project(matrix, self.origin_, self.coef_[0], self._levels[0])
        return project(matrix, self.origin_, self.coef_, self._levels)

    def predict(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._softmax(X, log=False)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        return self._softmax(X, log=True)

    @property
    def _levels(self) -> np.ndarray:
        """Where the two are the same, `intercept_` is used, since users may assign to it."""
        return self.intercept_at_origin_ if self.origin_.any() else self.intercept_

    def _softmax(self, X: Any, log: bool) -> np.ndarray:
        if sparse.issparse(X):
            scores = self.decision_function(X)
            scores = scores if scores.ndim == 2 else np.column_stack([np.zeros(len(scores)), scores])
            return (special.log_softmax if log else special.softmax)(scores, axis=1)
        matrix = read_matrix(self, X, reset=False, allow="unchecked")
        # A row for each class, since NumPy reduces long rows faster: over twice the speed of SciPy's softmax.
        result, score_rows = np.zeros((len(self.classes_), len(matrix))), slice(-len(self.coef_), None)

        def fill(rows: slice) -> None:
            logits = result[:, rows]
            project_block(matrix[rows], self.origin_, self.coef_, self._levels, logits[score_rows].T)
            logits -= logits.max(axis=0)
            if log:
                logits -= np.log(np.exp(logits).sum(axis=0))
            else:
                logits *= 1 / np.exp(logits, out=logits).sum(axis=0)

        map_blocks(fill, blocks_of(len(matrix), matrix.shape[1] // 4 + len(result)))
        return result.T

    def _read(
        self, X: Any, y: Any, sample_weight: Any, keep_sparse: bool = False
    ) -> tuple[Columns, np.ndarray]:
        """Learn `classes_`, and return the rows that have weight with their places among the classes."""
        if keep_sparse and sparse.issparse(X):
            X = read_sparse(self, X)
        else:
            X = read_matrix(self, dense(X), allow="unchecked")
        self.classes_, codes = check_classes(y, X.shape[0])
        weights = None if sample_weight is None else check_weights(sample_weight, X.shape[0])
        if weights is not None and not weights.all():
            present, codes = np.unique(codes[weights > 0], return_inverse=True)
            self.classes_ = self.classes_[present]
        if len(self.classes_) < 2:
            raise InputError(
                f"The rows hold one class, {str(self.classes_[0])!r}. Give rows of at least two."
            )
        return weighted_columns(X, None, weights), codes

    def _set_scores(self, coef: np.ndarray, origin: np.ndarray, intercept: np.ndarray) -> None:
        self.coef_, self.origin_, self.intercept_at_origin_ = coef, origin, intercept
        self.intercept_ = intercept - coef @ origin

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
