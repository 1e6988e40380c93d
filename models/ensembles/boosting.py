"""Gradient boosting of trees (Friedman, 2001), with Newton steps and histograms (Ke and others, 2017)."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.ndimage import minimum_filter1d
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin

from assay.errors import InputError
from assay.models.checks import (
    check_choice,
    check_count,
    check_flag,
    check_limit,
    check_number,
    check_positive,
    check_share,
    generator,
)
from assay.models.ensembles.binning import BINS, bin_columns
from assay.models.ensembles.cuts import TreeSettings
from assay.models.ensembles.descent import run_rounds
from assay.models.ensembles.losses import NEVER_HELD, Problem, best_constant
from assay.models.ensembles.members import Members
from assay.models.ensembles.rounds import Booster
from assay.models.trees.settings import Target, optional_limit, read_target

_MIN_HESSIAN = 1e-3
_AUTO_STOPPING_ROWS = 10_000
_DEEPEST_SYMMETRIC_TREE = 10


class _GradientBoosting(Booster):
    _rounds_parameter = "max_iter"

    def __init__(
        self,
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
    ) -> None:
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        matrix = self._learn_table(X)
        target = read_target(self, y, sample_weight, len(matrix))
        if not (kept := target.weights > 0).all():
            matrix = matrix[kept]
            target = target._replace(values=target.values[kept], weights=target.weights[kept])
        rng, settings = generator(self.random_state), self._tree_settings(target)
        binned = bin_columns(matrix, self.levels_, check_count("max_bins", self.max_bins, 2, BINS - 1), rng)
        fold_of_row = self._hold_out(target, rng)
        folds = max(fold_of_row.max() + 1, 1)
        start = best_constant(
            target.values, target.classes, target.weights * ((fold_of_row != 0) | (folds > 1))
        )
        scores = np.tile(start[:, None], (folds, 1, len(matrix)))
        predictions = np.empty((folds, len(start) + 1, len(matrix)))
        problem = Problem(target.values, target.weights, target.classes > 0, fold_of_row, scores, predictions)

        held_weight = target.weights[fold_of_row != NEVER_HELD].sum()
        rounds, parts, losses = check_limit("max_iter", self.max_iter), [], np.empty(0)
        for members, summed_losses in run_rounds(binned, problem, settings, rounds, rng):
            parts += members
            if held_weight:
                losses = np.append(losses, summed_losses / held_weight)
                if last_round := self._stopping_round(losses, target):
                    rounds = last_round
                    break
        joined = Members.joined(parts)
        self.members_ = joined._replace(values=joined.values * (target.unit / folds))
        self.initial_scores_, self.n_trees_per_iteration_ = start * target.unit, int(folds) * len(start)
        self.validation_loss_ = losses if target.classes else np.sqrt(losses) * target.unit
        return self._keep(rounds)

    def _stopping_round(self, losses: np.ndarray, target: Target) -> int:
        """The first round to end `n_iter_no_change` rounds that were no better than the one before, or 0."""
        patience = check_limit("n_iter_no_change", self.n_iter_no_change)
        tolerance = check_number("tol", self.tol) * (1 if target.classes else losses[0])
        if len(losses) <= patience:
            return 0
        best_after = minimum_filter1d(losses[1:], patience, origin=-(patience // 2))[: len(losses) - patience]
        stalls = np.flatnonzero(best_after >= losses[:-patience] - tolerance)
        return int(stalls[0]) + patience if len(stalls) else 0

    def _keep(self, rounds: int) -> Self:
        self.validation_loss_ = self.validation_loss_[: rounds + 1]
        return super()._keep(rounds)

    def _tree_settings(self, target: Target) -> TreeSettings:
        min_rows = check_limit("min_samples_leaf", self.min_samples_leaf)
        depth = optional_limit("max_depth", self.max_depth)
        leaves = optional_limit("max_leaf_nodes", self.max_leaf_nodes, 2)
        columns = int(np.ceil(check_share("colsample_bytree", self.colsample_bytree) * self.n_features_in_))
        leaves = min(leaves, 2 ** min(depth, 31))
        symmetric = check_choice("grow_policy", self.grow_policy, ("leafwise", "symmetric")) == "symmetric"
        if symmetric:
            depth = min(leaves.bit_length() - 1, _DEEPEST_SYMMETRIC_TREE)
        return TreeSettings(
            max_leaves=2**depth if symmetric else min(leaves, max(len(target.values) // min_rows, 1)),
            max_depth=depth,
            min_rows=min_rows,
            min_hessian=_MIN_HESSIAN * float(target.weights.mean()),
            l2=check_number("l2_regularization", self.l2_regularization) / target.weight_unit,
            learning_rate=check_positive("learning_rate", self.learning_rate),
            subsample=check_share("subsample", self.subsample),
            tree_columns=columns,
            split_columns=int(np.ceil(check_share("max_features", self.max_features) * columns)),
            random_splits=check_choice("splitter", self.splitter, ("best", "random")) == "random",
            lanes=4 if target.classes or (target.weights != 1).any() else 2,
            symmetric=symmetric,
            category_penalty=check_number("category_penalty", self.category_penalty),
        )

    def _hold_out(self, target: Target, rng: np.random.Generator) -> np.ndarray:
        """The fold in which each row decides when to stop. A class always keeps a row to learn from."""
        rows, stops = len(target.values), self.early_stopping
        fold_of_row = np.full(rows, NEVER_HELD, np.int8)
        if not (rows > _AUTO_STOPPING_ROWS if stops == "auto" else check_flag("early_stopping", stops)):
            return fold_of_row
        share = check_share("validation_fraction", self.validation_fraction)
        folds = check_count("validation_folds", self.validation_folds, 1, 100)
        groups = target.values.astype(np.intp) if target.classes else np.zeros(rows, np.intp)
        order = rng.permutation(rows)
        order, counts = order[groups[order].argsort(kind="stable")], np.bincount(groups)
        held_counts = (
            np.minimum(np.round(share * counts), counts - 1) if folds == 1 else counts * (counts > 1)
        )
        held = order[np.arange(rows) < np.repeat(np.cumsum(counts) - counts + held_counts, counts)]
        if not len(held):
            raise InputError(
                f"validation_fraction={share:g} of {rows} rows holds none out. "
                "Raise it, or set early_stopping=False."
            )
        fold_of_row[held] = np.arange(len(held)) % folds
        return fold_of_row


class HistGradientBoostingClassifier(ClassifierMixin, _GradientBoosting):
    """Lower the log loss by adding trees to the log-odds, or to each class's score under a softmax.

    A leaf adds −`learning_rate`·G/(H + `l2_regularization`), where G and H sum its rows' first and second
    derivatives of the loss. Each tree sees a `subsample` of the rows and `colsample_bytree` of the columns,
    and each split `max_features` of those.

    >>> model = HistGradientBoostingClassifier().fit([[x] for x in range(60)], ["low"] * 30 + ["high"] * 30)
    >>> model.predict([[3], [55]]).tolist()
    ['low', 'high']
    """

    def decision_function(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return expit(scores * [-1, 1]) if len(self.classes_) == 2 else softmax(scores, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        return self._labels(self._scores(X))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """The predictions after each round."""
        return map(self._labels, self.staged_scores(X))

    def _labels(self, scores: np.ndarray) -> np.ndarray:
        return self.classes_[
            (scores[:, 0] > 0).astype(np.intp) if len(self.classes_) == 2 else scores.argmax(axis=1)
        ]


class HistGradientBoostingRegressor(RegressorMixin, _GradientBoosting):
    """Lower the squared error by adding trees that are fitted to the residuals.

    The parameters are those of `HistGradientBoostingClassifier`. `tol` is a share of the loss before the
    first round, so that stopping does not depend on the target's units.

    >>> model = HistGradientBoostingRegressor().fit([[x] for x in range(60)], [1] * 30 + [5] * 30)
    >>> model.predict([[3], [55]]).round(2).tolist()
    [1.0, 5.0]
    """

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X)[:, 0]

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """The predictions after each round."""
        return (scores[:, 0].copy() for scores in self.staged_scores(X))
