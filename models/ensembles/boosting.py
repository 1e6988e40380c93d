"""Gradient boosting of trees (Friedman, 2001), with Newton steps and histograms (Ke and others, 2017)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import RegressorMixin

from assay.models.docstrings import with_inherited_docs
from assay.models.ensembles.boosting_base import GradientBoosting
from assay.models.ensembles.rounds import BoostedClassifier


@with_inherited_docs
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

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        colsample_bytree: float = 1.0,
        subsample: float = 1.0,
        splitter: str = "best",
        grow_policy: str = "leafwise",
        category_penalty: float = 0.0,
        max_bins: int = 255,
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        validation_folds: int = 1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        random_state: Any = None,
        categorical_features: Any = "from_dtype",
        monotonic_cst: None = None,
        interaction_cst: None = None,
        warm_start: bool = False,
        scoring: str = "loss",
        verbose: int = 0,
        class_weight: dict[Any, float] | str | None = None,
    ) -> None:
        self.loss = loss
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.max_features = max_features
        self.colsample_bytree = colsample_bytree
        self.subsample = subsample
        self.splitter = splitter
        self.grow_policy = grow_policy
        self.category_penalty = category_penalty
        self.max_bins = max_bins
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.validation_folds = validation_folds
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.random_state = random_state
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.interaction_cst = interaction_cst
        self.warm_start = warm_start
        self.scoring = scoring
        self.verbose = verbose
        self.class_weight = class_weight

    def _decision(self, scores: np.ndarray) -> np.ndarray:
        return np.array(scores[:, 0] if scores.shape[1] == 1 else scores)

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores * [-1, 1]) if len(self.classes_) == 2 else softmax(scores, axis=1)


@with_inherited_docs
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

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        colsample_bytree: float = 1.0,
        subsample: float = 1.0,
        splitter: str = "best",
        grow_policy: str = "leafwise",
        category_penalty: float = 0.0,
        max_bins: int = 255,
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        validation_folds: int = 1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        random_state: Any = None,
        categorical_features: Any = "from_dtype",
        monotonic_cst: None = None,
        interaction_cst: None = None,
        warm_start: bool = False,
        scoring: str = "loss",
        verbose: int = 0,
        quantile: None = None,
    ) -> None:
        self.loss = loss
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.max_features = max_features
        self.colsample_bytree = colsample_bytree
        self.subsample = subsample
        self.splitter = splitter
        self.grow_policy = grow_policy
        self.category_penalty = category_penalty
        self.max_bins = max_bins
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.validation_folds = validation_folds
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.random_state = random_state
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.interaction_cst = interaction_cst
        self.warm_start = warm_start
        self.scoring = scoring
        self.verbose = verbose
        self.quantile = quantile

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X)[:, 0]

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """The predictions after each round."""
        return (scores[:, 0].copy() for scores in self.staged_scores(X))
