"""Gradient boosting of trees (Friedman, 2001), with Newton steps and histograms (Ke and others, 2017)."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import RegressorMixin

from assay.models.docstrings import with_inherited_docs
from assay.models.ensembles.boosting_base import GradientBoosting
from assay.models.ensembles.rounds import BoostedClassifier


@with_inherited_docs
@dataclass(eq=False, repr=False)
class HistGradientBoostingClassifier(BoostedClassifier, GradientBoosting):
    """Lower the log loss by adding trees to the log-odds, or to each class's score under a softmax.

    Parameters
    ----------
    loss
        Only "log_loss".
    class_weight
        A weight for each class, or "balanced" to give the classes equal total weight.

    Examples
    --------
    >>> model = HistGradientBoostingClassifier().fit([[x] for x in range(60)], ["low"] * 30 + ["high"] * 30)
    >>> model.predict([[3], [55]]).tolist()
    ['low', 'high']
    """

    loss: str = "log_loss"
    _: KW_ONLY
    class_weight: dict[Any, float] | str | None = None

    def _decision(self, scores: np.ndarray) -> np.ndarray:
        return np.array(scores[:, 0] if scores.shape[1] == 1 else scores)

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores * [-1, 1]) if len(self.classes_) == 2 else softmax(scores, axis=1)


@with_inherited_docs
@dataclass(eq=False, repr=False)
class HistGradientBoostingRegressor(RegressorMixin, GradientBoosting):
    """Lower the squared error by adding trees that are fitted to the residuals.

    Parameters
    ----------
    loss, quantile
        Only "squared_error" and None: other losses are refused.

    Examples
    --------
    >>> model = HistGradientBoostingRegressor().fit([[x] for x in range(60)], [1] * 30 + [5] * 30)
    >>> model.predict([[3], [55]]).round(2).tolist()
    [1.0, 5.0]
    """

    loss: str = "squared_error"
    _: KW_ONLY
    quantile: None = None

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X)[:, 0]

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """The predictions after each round."""
        return (scores[:, 0].copy() for scores in self.staged_scores(X))
