"""What the boosters share: a model of fewer rounds is the beginning of a model of more."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from assay.models.checks import check_limit
from assay.models.ensembles.members import Members
from assay.models.inputs import TableEstimator


class Booster(TableEstimator):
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
