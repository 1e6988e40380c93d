"""AdaBoost for any number of classes: SAMME (Zhu, Zou, Rosset and Hastie, 2009)."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.metrics import accuracy_score

from assay.errors import InputError
from assay.models.checks import check_limit, check_positive, generator
from assay.models.docstrings import with_inherited_docs
from assay.models.ensembles.member_list import MemberList
from assay.models.ensembles.members import Members, sure_rows
from assay.models.ensembles.rounds import BoostedClassifier
from assay.models.trees.cart import DecisionTreeClassifier
from assay.models.trees.growing import grow_trees
from assay.models.trees.pruning import shortened
from assay.models.trees.ranking import rank_columns
from assay.models.trees.settings import read_target, refuse_unless
from assay.models.trees.structure import shares

_LIGHTEST_ROW = np.finfo(float).eps


@with_inherited_docs
@dataclass(eq=False, repr=False)
class AdaBoostClassifier(BoostedClassifier):
    """Let small trees vote, each grown with more weight on the rows that the one before got wrong.

    Among K classes, a tree of weighted error ε gets the vote α = `learning_rate`·ln((K − 1)(1 − ε)/ε), and
    the weights of its wrong rows are multiplied by e^α. Boosting ends at a tree that is perfect or no
    better than chance.

    Parameters
    ----------
    estimator
        A `DecisionTreeClassifier`, ours or scikit-learn's, whose parameters the trees take.
    n_estimators
        The most rounds.
    learning_rate
        Scales each vote.
    max_depth, min_samples_leaf, max_features
        The trees' parameters where there is no `estimator`. By default they are stumps.
    random_state
        Seeds the draws of columns.

    Attributes
    ----------
    estimators_
        The trees. Each gives the class of its leaf a probability of 1.
    estimator_errors_, estimator_weights_
        Each tree's ε and α.

    Examples
    --------
    >>> model = AdaBoostClassifier(n_estimators=3).fit([[x] for x in range(10)], list("aaabbbaaab"))
    >>> model.estimator_errors_.round(4).tolist(), "".join(model.predict([[x] for x in range(10)]))
    ([0.3, 0.2143, 0.1818], 'aaabbbaaab')
    """

    estimator: Any = None
    _: KW_ONLY
    n_estimators: int = 50
    learning_rate: float = 1.0
    max_depth: int | None = 1
    min_samples_leaf: float = 1
    max_features: float | str | None = None
    random_state: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        matrix = self._learn_table(X)
        target = read_target(self, y, sample_weight, len(matrix))
        rounds = check_limit("n_estimators", self.n_estimators)
        rate = check_positive("learning_rate", self.learning_rate)
        growth = self._template()._growth(target, self.n_features_in_)
        table = rank_columns(matrix, self.levels_, growth.sorts_once)
        weights, floor = shares(target.weights), _LIGHTEST_ROW * (target.weights > 0)
        rng, classes = generator(self.random_state), target.classes
        parts: list[Members] = []
        errors, votes = [], []
        while len(parts) < rounds:
            tree, root = grow_trees(table, target.values, weights[None], growth, int(rng.integers(2**63)))
            tree = shortened(tree, growth)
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
            if is_last:
                break
            # Shrinking the right rows is the same after scaling, and cannot overflow.
            weights = np.maximum(shares(np.where(wrong, weights, weights * math.exp(-vote))), floor)
        self.members_, self.n_trees_per_iteration_ = Members.joined(parts), 1
        self.estimator_errors_, self.estimator_weights_ = np.array(errors), np.array(votes)
        self.initial_scores_ = np.zeros(classes)
        return self._keep(len(parts))

    @property
    def estimators_(self) -> MemberList:
        return MemberList(self)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        return (accuracy_score(y, labels, sample_weight=sample_weight) for labels in self.staged_predict(X))

    def _template(self) -> DecisionTreeClassifier:
        own = {name: getattr(self, name) for name in ("max_depth", "min_samples_leaf", "max_features")}
        if self.estimator is None:
            return DecisionTreeClassifier(**own)
        if type(self.estimator).__name__ != "DecisionTreeClassifier":
            raise InputError(f"estimator={self.estimator!r} is not supported. Give a DecisionTreeClassifier.")
        if own != {"max_depth": 1, "min_samples_leaf": 1, "max_features": None}:
            raise InputError("With an estimator, set max_depth, min_samples_leaf and max_features on it.")
        template = DecisionTreeClassifier(**self.estimator.get_params())
        refuse_unless(template, "class_weight", None, "Give sample_weight to fit instead.")
        refuse_unless(template, "ccp_share", 0.0, "Use ccp_alpha.")
        return template

    def _margins(self, scores: np.ndarray) -> np.ndarray:
        support = scores / scores.sum(axis=1, keepdims=True)
        return support - (1 - support) / max(len(self.classes_) - 1, 1)

    def _decision(self, scores: np.ndarray) -> np.ndarray:
        """The mean vote: 1 for a tree's class, −1/(K − 1) for the rest. For two classes, the difference."""
        margins = self._margins(scores)
        return margins[:, 1] - margins[:, 0] if len(self.classes_) == 2 else margins

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        """The softmax of the mean votes over K − 1. It ranks rows well, but stays close to 1/K."""
        return softmax(self._margins(scores) / max(len(self.classes_) - 1, 1), axis=1)
