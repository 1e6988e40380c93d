"""What the boosters share: their scores are a sum of trees, which can be read after any round."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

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
    """

    members_: Members
    n_iter_: int
    n_trees_per_iteration_: int
    initial_scores_: np.ndarray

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
