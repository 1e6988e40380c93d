"""What every estimator that is one tree does once it has grown its `tree_`."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from assay.models.inputs import TableEstimator
from assay.models.trees.rule_writer import RuleWriter
from assay.models.trees.structure import LEAF, Tree


class TreeEstimator(TableEstimator):
    tree_: Tree

    def apply(self, X: Any) -> np.ndarray:
        """The node at which each row stops."""
        matrix = self._code_tested(X)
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
        return RuleWriter(self, self.tree_, target).rules()

    def _tested_columns(self) -> list[int]:
        return np.bincount(self.tree_.nodes["feature"] - LEAF)[1:].nonzero()[0].tolist()

    def _code_tested(self, X: Any) -> np.ndarray:
        return self._code_table(X, needed=self._tested_columns)


class TreeClassifier(ClassifierMixin, TreeEstimator):
    classes_: np.ndarray

    def predict_proba(self, X: Any) -> np.ndarray:
        matrix = self._code_tested(X)
        return self.tree_.predict(matrix)

    def predict(self, X: Any) -> np.ndarray:
        matrix = self._code_tested(X)
        return self.classes_.take(self.tree_.predict(matrix, lambda shares: shares.argmax(axis=1)))
