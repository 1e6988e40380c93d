"""What every estimator that is one tree does once it has grown its `tree_`."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from assay.models.inputs import TableEstimator
from assay.models.trees.describe import Wording
from assay.models.trees.structure import Tree


class TreeEstimator(TableEstimator):
    tree_: Tree

    def apply(self, X: Any) -> np.ndarray:
        """The node at which each row stops."""
        matrix = self._code_table(X)
        return self.tree_.apply(matrix)

    def get_depth(self) -> int:
        check_is_fitted(self)
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        check_is_fitted(self)
        return self.tree_.n_leaves

    def rules(self, target: str = "y") -> list[str]:
        """An if-then rule for each leaf, from left to right."""
        check_is_fitted(self)
        return Wording(self, self.tree_, target).rules()


class TreeClassifier(ClassifierMixin, TreeEstimator):
    classes_: np.ndarray

    def predict_proba(self, X: Any) -> np.ndarray:
        matrix = self._code_table(X)
        return self.tree_.predict(matrix)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
