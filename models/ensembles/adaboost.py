"""AdaBoost for any number of classes: SAMME (Zhu, Zou, Rosset and Hastie, 2009)."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from assay.models.checks import check_limit, check_positive, generator
from assay.models.ensembles.members import Members, sure_rows
from assay.models.ensembles.rounds import Booster
from assay.models.trees.cart import DecisionTreeClassifier
from assay.models.trees.growing import grow_trees
from assay.models.trees.ranking import rank_columns
from assay.models.trees.settings import growth_settings, read_target, sorts_once
from assay.models.trees.structure import Tree, shares

_ROUNDS_SHOWN = 10
_LIGHTEST_ROW = np.finfo(float).eps


class AdaBoostClassifier(ClassifierMixin, Booster):
    """Let small trees vote, each grown with more weight on the rows that the one before got wrong.

    Among K classes, a tree of weighted error ε gets the vote α = `learning_rate`·ln((K − 1)(1 − ε)/ε), and
    the weights of its wrong rows are multiplied by e^α. The trees are CART's, with the Gini index: stumps,
    unless `max_depth` says otherwise. Boosting ends at a tree that is perfect or no better than chance.

    >>> model = AdaBoostClassifier(n_estimators=3).fit([[x] for x in range(10)], list("aaabbbaaab"))
    >>> model.estimator_errors_.round(4).tolist(), "".join(model.predict([[x] for x in range(10)]))
    ([0.3, 0.2143, 0.1818], 'aaabbbaaab')
    """

    _rounds_parameter = "n_estimators"

    def __init__(
        self,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        max_depth: int | None = 1,
        min_samples_leaf: float = 1,
        max_features: float | str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        matrix = self._learn_table(X)
        target = read_target(self, y, sample_weight, len(matrix))
        rounds = check_limit("n_estimators", self.n_estimators)
        rate = check_positive("learning_rate", self.learning_rate)
        template = DecisionTreeClassifier(
            max_depth=self.max_depth, min_samples_leaf=self.min_samples_leaf, max_features=self.max_features
        )
        growth = growth_settings(template, target, self.n_features_in_)
        table = rank_columns(matrix, self.levels_, sorts_once(growth, self.n_features_in_))
        weights, floor = shares(target.weights), _LIGHTEST_ROW * (target.weights > 0)
        rng, classes = generator(self.random_state), target.classes
        parts: list[Members] = []
        errors, votes = [], []
        self.first_trees_: list[Tree] = []
        while len(parts) < rounds:
            tree, root = grow_trees(table, target.values, weights[None], growth, int(rng.integers(2**63)))
            labels = tree.value.argmax(axis=1)
            wrong = labels[tree.apply(matrix)] != target.values
            error = float(weights @ wrong)
            is_useless = error >= (1 - 1 / classes) * (1 - 1e-12)
            if is_useless and parts:
                break
            is_last = is_useless or error == 0
            vote = 1.0 if is_last else rate * math.log((1 - error) / error * (classes - 1))
            ballots, rows = sure_rows(labels[tree.branches == 0], classes)
            parts.append(Members.of(tree, root, vote * ballots, rows, vote * shares(tree.gains())))
            errors.append(error)
            votes.append(vote)
            if len(parts) <= _ROUNDS_SHOWN and self.max_depth == 1:
                self.first_trees_.append(tree)
            if is_last:
                break
            # Shrinking the right rows is the same after scaling, and cannot overflow.
            weights = np.maximum(shares(np.where(wrong, weights, weights * math.exp(-vote))), floor)
        self.members_, self.n_trees_per_iteration_ = Members.joined(parts), 1
        self.estimator_errors_, self.estimator_weights_ = np.array(errors), np.array(votes)
        self.initial_scores_ = np.zeros(classes)
        return self._keep(len(parts))

    def decision_function(self, X: Any) -> np.ndarray:
        """The mean vote: 1 for a tree's class, −1/(K − 1) for the rest. For two classes, the difference."""
        margins = self._margins(X)
        return margins[:, 1] - margins[:, 0] if len(self.classes_) == 2 else margins

    def predict_proba(self, X: Any) -> np.ndarray:
        """The softmax of the mean votes over K − 1. It ranks rows well, but stays close to 1/K."""
        return softmax(self._margins(X) / max(len(self.classes_) - 1, 1), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """The predictions after each round."""
        return (self.classes_[scores.argmax(axis=1)] for scores in self.staged_scores(X))

    def _keep(self, rounds: int) -> Self:
        self.estimator_errors_ = self.estimator_errors_[:rounds]
        self.estimator_weights_ = self.estimator_weights_[:rounds]
        self.first_trees_ = self.first_trees_[:rounds]
        return super()._keep(rounds)

    def _margins(self, X: Any) -> np.ndarray:
        support = self._scores(X) / self.estimator_weights_.sum()
        return support - (1 - support) / max(len(self.classes_) - 1, 1)
