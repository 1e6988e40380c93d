"""What the boosters share: a model of fewer rounds is the beginning of a model of more."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from assay.models.checks import check_limit
from assay.models.ensembles.members import Members
from assay.models.inputs import TableEstimator
from assay.models.trees.base import ProbabilityClassifier


class Booster(TableEstimator):
    """A sum of trees, grown in rounds.

    Attributes
    ----------
    members_
        All the trees, in the order of growth. `members_.tree(number)` gives one.
    n_iter_, n_trees_per_iteration_
        The number of rounds, and of trees in each.
    initial_scores_
        The scores before the first round.
    feature_importances_
        Each column's share of what the splits gained.
    levels_
        For each column, the categories seen in training, or None for a number.
    n_features_in_, feature_names_in_
        The number of columns, and their names if they had any.
    """

    _rounds_parameter: ClassVar[str]
    members_: Members
    n_iter_: int
    n_trees_per_iteration_: int
    initial_scores_: np.ndarray

    def fit_each(self, search: Sequence[dict[str, Any]], X: Any, y: Any = None, **fit: Any) -> Iterator[Self]:
        """dict[str, Any] that differ only in their number of rounds share the longest fit."""
        name = self._rounds_parameter
        rounds = [check_limit(name, settings.get(name, getattr(self, name))) for settings in search]
        others = [settings | {name: None} for settings in search]
        longest: dict[int, Self] = {}
        for settings, count, rest in zip(search, rounds, others, strict=True):
            group = others.index(rest)
            if group not in longest:
                most = max(each for each, other in zip(rounds, others, strict=True) if other == rest)
                longest[group] = clone(self).set_params(**settings | {name: most}).fit(X, y, **fit)
            model = copy(longest[group]).set_params(**{name: count})
            yield model._keep(min(count, model.n_iter_))

    def _keep(self, rounds: int) -> Self:
        """End the fitted model after this many rounds."""
        self.n_iter_ = rounds
        self.members_ = self.members_.first(rounds * self.n_trees_per_iteration_)
        self.feature_importances_ = self.members_.importances(self.n_features_in_)
        return self

    def _scores(self, X: Any) -> np.ndarray:
        matrix = self._code_table(X)
        return self.members_.add_to(np.tile(self.initial_scores_, (len(matrix), 1)), matrix)

    def staged_scores(self, X: Any, stages: Sequence[int] | None = None) -> Iterator[np.ndarray]:
        """The scores after each of the numbers of rounds, in one array that is updated in place."""
        matrix = self._code_table(X)
        scores, done = np.tile(self.initial_scores_, (len(matrix), 1)), 0
        for rounds in stages or range(1, self.n_iter_ + 1):
            trees = rounds * self.n_trees_per_iteration_
            yield self.members_.add_to(scores, matrix, slice(done, trees))
            done = trees


class BoostedClassifier(ProbabilityClassifier, Booster):
    """Each `staged_` method yields its answer after each round."""

    def decision_function(self, X: Any) -> np.ndarray:
        return self._decision(self._scores(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._probabilities(self._scores(X))

    def predict(self, X: Any) -> np.ndarray:
        return self._labels(self._scores(X))

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        return map(self._decision, self.staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        return map(self._probabilities, self.staged_scores(X))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        return map(self._labels, self.staged_scores(X))

    def _labels(self, scores: np.ndarray) -> np.ndarray:
        """A single score is the second class's lead over the first."""
        is_lead = scores.shape[1] < len(self.classes_)
        return self.classes_[(scores[:, 0] > 0).astype(np.intp) if is_lead else scores.argmax(axis=1)]

    def _decision(self, scores: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        raise NotImplementedError
