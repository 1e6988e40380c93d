"""Gradient boosting of trees (Friedman, 2001), with Newton steps and histograms (Ke and others, 2017)."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin

from assay.errors import InputError
from assay.models import threads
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
from assay.models.ensembles.binning import BINS, BinnedColumns, bin_columns
from assay.models.ensembles.cuts import Limits
from assay.models.ensembles.leafwise import boost, make_space
from assay.models.ensembles.losses import Problem, best_constant, mean_loss, update_means
from assay.models.ensembles.members import Members
from assay.models.ensembles.rounds import Booster
from assay.models.threads import parallel_map, row_blocks
from assay.models.trees import settings
from assay.models.trees.settings import Target

_MIN_HESSIAN = 1e-3
_AUTO_STOPPING_ROWS = 10_000
_CELLS_IN_CALL = 20_000_000
_MOST_NODES_IN_CALL = 20_000
_CELLS_WORTH_THREADS = 100_000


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
        max_bins: int = 255,
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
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
        self.max_bins = max_bins
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        matrix = self._learn_table(X)
        target = settings.learn_target(self, y, sample_weight, len(matrix))
        if not (kept := target.weights > 0).all():
            matrix = matrix[kept]
            target = target._replace(values=target.values[kept], weights=target.weights[kept])
        rng, limits = generator(self.random_state), self._limits(target)
        binned = bin_columns(matrix, self.levels_, check_count("max_bins", self.max_bins, 2, BINS - 1), rng)
        held = self._hold_out(target, rng)
        weights = target.weights.copy()
        weights[held] = 0
        start = best_constant(target, weights)
        scores = np.repeat(start[:, None], len(matrix), axis=1)
        problem = Problem(
            target.values, weights, target.classes > 0, scores, np.empty((len(start) + 1, len(matrix)))
        )

        parts, losses = [], [mean_loss(scores, target, held)] if len(held) else []
        patience = check_limit("n_iter_no_change", self.n_iter_no_change)
        tolerance = check_number("tol", self.tol) * (losses[0] if losses and not target.classes else 1)
        for members in self._run_rounds(binned, problem, limits, rng, one_at_a_time=len(held) > 0):
            parts += members
            if len(held):
                losses.append(mean_loss(scores, target, held))
                if len(losses) > patience and min(losses[-patience:]) >= losses[-patience - 1] - tolerance:
                    break
        joined = Members.joined(parts)
        self.members_ = joined._replace(values=joined.values * target.unit)
        self.initial_scores_, self.n_trees_per_iteration_ = start * target.unit, len(start)
        self.validation_loss_ = np.array(losses) if target.classes else np.sqrt(losses) * target.unit
        return self._keep(len(joined.roots) // len(start))

    def _keep(self, rounds: int) -> Self:
        self.validation_loss_ = self.validation_loss_[: rounds + 1]
        return super()._keep(rounds)

    def _limits(self, target: Target) -> Limits:
        min_rows = check_limit("min_samples_leaf", self.min_samples_leaf)
        depth = settings.optional_limit("max_depth", self.max_depth)
        leaves = settings.optional_limit("max_leaf_nodes", self.max_leaf_nodes, 2)
        columns = int(np.ceil(check_share("colsample_bytree", self.colsample_bytree) * self.n_features_in_))
        return Limits(
            max_leaves=min(leaves, max(len(target.values) // min_rows, 1), 2 ** min(depth, 31)),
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
        )

    def _hold_out(self, target: Target, rng: np.random.Generator) -> np.ndarray:
        """The rows that decide when to stop: a share of each class, which always keeps one to learn from."""
        rows, stops = len(target.values), self.early_stopping
        if not (rows > _AUTO_STOPPING_ROWS if stops == "auto" else check_flag("early_stopping", stops)):
            return np.empty(0, np.intp)
        share = check_share("validation_fraction", self.validation_fraction)
        groups = target.values.astype(np.intp) if target.classes else np.zeros(rows, np.intp)
        order = rng.permutation(rows)
        order, counts = order[groups[order].argsort(kind="stable")], np.bincount(groups)
        ends = np.cumsum(counts) - counts + np.minimum(np.round(share * counts), counts - 1)
        held = np.sort(order[np.arange(rows) < np.repeat(ends, counts)])
        if not len(held):
            raise InputError(
                f"validation_fraction={share:g} of {rows} rows holds none out. "
                "Raise it, or set early_stopping=False."
            )
        return held

    def _run_rounds(
        self,
        binned: BinnedColumns,
        problem: Problem,
        limits: Limits,
        rng: np.random.Generator,
        one_at_a_time: bool,
    ) -> Iterator[list[Members]]:
        """Yield the trees of successive rounds. Small rounds run many to a call; large ones share threads."""
        rounds, (outputs, rows) = check_limit("max_iter", self.max_iter), problem.scores.shape
        cells = outputs * rows * limits.tree_columns
        cores = threads.THREADS if cells >= _CELLS_WORTH_THREADS else 1
        teams = row_blocks(outputs, -(-outputs // cores))
        spaces = [make_space(binned, limits) for _ in teams]
        step = min(_CELLS_IN_CALL // cells, _MOST_NODES_IN_CALL // (outputs * limits.max_leaves))
        update_means(problem)
        for block in row_blocks(rounds, 1 if one_at_a_time or len(teams) > 1 else max(step, 1)):
            seeds = rng.integers(2**63, size=(block.stop - block.start, outputs), dtype=np.uint64)
            jobs = [(space, seeds[:, team], team.start) for space, team in zip(spaces, teams, strict=True)]
            members = parallel_map(
                lambda job: boost(binned, problem, limits, *job, cores // len(teams)), jobs
            )
            if len(teams) > 1:
                update_means(problem)
            yield members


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
