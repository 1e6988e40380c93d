"""What every estimator that is one tree does once it has grown its `tree_`."""

from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from assay.models.inputs import TableEstimator
from assay.models.trees.rule_writer import RuleWriter
from assay.models.trees.structure import LEAF, Tree


class TreeEstimator(TableEstimator):
    """One tree.

    Attributes
    ----------
    tree_
        The nodes, with their tests, values, training weights and impurities.
    feature_importances_
        Each column's share of the fall in impurity.
    """

    tree_: Tree
    n_outputs_ = 1

    def apply(self, X: Any) -> np.ndarray:
        """The node at which each row stops."""
        matrix = self._code_tested(X)
        return self.tree_.apply(matrix)

    def decision_path(self, X: Any) -> csr_matrix:
        """(rows, nodes): 1 where the row passes through the node."""
        nodes, parents = self.apply(X), self.tree_.parents()
        shape, rows, steps = (len(nodes), len(parents)), np.arange(len(nodes)), []
        while len(rows):
            steps.append([rows, nodes])
            rows, nodes = rows[nodes > 0], parents[nodes[nodes > 0]]
        rows, nodes = np.hstack(steps)
        return csr_matrix((np.ones(len(rows), np.int64), (rows, nodes)), shape)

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
        """Coding a column of categories takes longer than the walk, so only those tested are coded."""
        return self._code_table(X, needed=self._tested_columns)


class ProbabilityClassifier(ClassifierMixin):
    """What the classifiers of this family share.

    Attributes
    ----------
    classes_, n_classes_
        The sorted classes, and their number.
    """

    classes_: np.ndarray

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


class TreeClassifier(ProbabilityClassifier, TreeEstimator):
    def predict_proba(self, X: Any) -> np.ndarray:
        matrix = self._code_tested(X)
        return self.tree_.predict(matrix)

    def predict(self, X: Any) -> np.ndarray:
        matrix = self._code_tested(X)
        return self.classes_.take(self.tree_.predict(matrix, lambda shares: shares.argmax(axis=1)))
