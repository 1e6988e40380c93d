"""How gradient boosting checks its parameters, holds rows out and stops."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.ndimage import minimum_filter1d
from sklearn.base import clone, is_classifier
from sklearn.utils import check_consistent_length

from assay.errors import InputError, unknown
from assay.models.checks import (
    check_choice,
    check_count,
    check_flag,
    check_limit,
    check_number,
    check_positive,
    check_share,
    check_verbose,
    generator,
)
from assay.models.ensembles.binning import BINS, BinnedColumns, bin_columns
from assay.models.ensembles.cuts import TreeSettings
from assay.models.ensembles.descent import run_rounds
from assay.models.ensembles.losses import NEVER_HELD, Problem, best_constant
from assay.models.ensembles.members import Members
from assay.models.ensembles.rounds import Booster
from assay.models.trees.settings import Target, optional_limit, read_target, refuse_unless

_MIN_HESSIAN = 1e-3
_AUTO_STOPPING_ROWS = 10_000
_DEEPEST_SYMMETRIC_TREE = 10
_ABSENT_SCORE = 100.0
"""Taken from a class's score, it leaves the class no probability, and so no gradient."""


@dataclass(eq=False, repr=False, kw_only=True)
class GradientBoosting(Booster):
    """What gradient boosting's classifier and regressor share.

    Parameters
    ----------
    learning_rate
        A leaf adds −`learning_rate`·G/(H + `l2_regularization`), where G and H sum its training rows' first
        and second derivatives of the loss.
    l2_regularization
        Draws the values of small leaves towards 0.
    max_iter
        The most rounds. A round grows one tree, or one for each class if there are more than two.
    max_leaf_nodes, max_depth
        Limits on a tree's size, or None.
    min_samples_leaf
        The fewest rows of a tree's sample in a leaf.
    subsample, colsample_bytree
        The shares of the rows and of the columns on which a tree chooses its splits.
    max_features
        The share of the tree's columns that each split searches.
    splitter
        "best" tries every bin of a number. "random" draws one, which gives a smoother model in more rounds.
    grow_policy
        "leafwise" splits the leaf that gains most. "symmetric" gives all nodes at one depth the same test.
    category_penalty
        What a split on a category pays for each level beyond two, in units of a chance split's gain.
    categorical_features
        "from_dtype" or None, or the names, places or mask of further columns to treat as categories.
    max_bins
        The most bins of a number, up to 255.
    early_stopping
        Whether held-out rows decide when to stop. "auto" means above 10,000 rows.
    validation_fraction
        The share of the rows that is held out, when `validation_folds` is 1.
    validation_folds
        With more than 1, as many boosters grow side by side, each holding out one fold. Their pooled loss
        stops them all, and their scores are averaged. On a small table this beats one noisy hold-out.
    n_iter_no_change, tol
        Stop after this many rounds that do not lower the loss by `tol`. For a regression, `tol` is a share of
        the loss before the first round.
    random_state
        Seeds every draw.
    scoring, monotonic_cst, interaction_cst, warm_start
        Only their defaults: other values are refused.
    verbose
        Checked, and without effect.

    Attributes
    ----------
    validation_loss_
        The held-out rows' log loss or RMSE, before the first round and after each. Empty without stopping.
    validation_score_
        The same in scikit-learn's terms: minus the log loss, or minus half the squared error.
    do_early_stopping_
        Whether rows were held out.
    is_categorical_
        Whether each column is a category, or None if none is.
    """

    learning_rate: float = 0.1
    max_iter: int = 100
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    l2_regularization: float = 0.0
    max_features: float = 1.0
    colsample_bytree: float = 1.0
    subsample: float = 1.0
    splitter: str = "best"
    grow_policy: str = "leafwise"
    category_penalty: float = 0.0
    max_bins: int = 255
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.1
    validation_folds: int = 1
    n_iter_no_change: int = 10
    tol: float = 1e-7
    random_state: Any = None
    categorical_features: Any = "from_dtype"
    monotonic_cst: None = None
    interaction_cst: None = None
    warm_start: bool = False
    scoring: str = "loss"
    verbose: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows of one of the `groups` are held out together, so that early stopping sees new groups."""
        self._check_unsupported()
        matrix = self._learn_table(self._with_categories(X))
        target = read_target(self, y, sample_weight, len(matrix))
        check_consistent_length(matrix, groups)
        if not (kept := target.weights > 0).all():
            matrix, groups = matrix[kept], None if groups is None else np.asarray(groups)[kept]
            target = target._replace(values=target.values[kept], weights=target.weights[kept])
        rounds, rng = check_limit("max_iter", self.max_iter), generator(self.random_state)
        binned, fold_of_row = self._bin(matrix, rng), self._hold_out(target, groups, rng)
        folds = max(int(fold_of_row.max()) + 1, 1)
        trains_any = (fold_of_row == NEVER_HELD) | (folds > 1)
        start = best_constant(target.values, target.classes, target.weights * trains_any)
        scores = np.tile(start[:, None], (folds, 1, len(matrix)))
        del matrix  # It is eight times the size of the bins.
        self.members_, losses = self._grow(binned, target, fold_of_row, scores, rounds, rng)
        self.initial_scores_, self.n_trees_per_iteration_ = start * target.unit, folds * len(start)
        self.validation_loss_ = losses if target.classes else np.sqrt(losses) * target.unit
        return self._keep(len(losses) - 1 if len(losses) else rounds)

    def fit_more(self, X: Any, y: Any, rounds: int, groups: Any = None) -> Self:
        """Add up to `rounds` rounds that learn from these rows alone, such as a table's next batch.

        With early stopping, only the rounds up to the best are kept, and that may be none. A class that the
        rows lack is left as it is: they teach only how to tell their own classes apart.
        """
        matrix, learner = self._code_table(self._with_categories(X)), clone(self)
        target = read_target(learner, y, None, len(matrix))
        check_consistent_length(matrix, groups)
        start = self.members_.add_to(np.tile(self.initial_scores_, (len(matrix), 1)), matrix).T / target.unit
        if target.classes:
            places = pd.Index(self.classes_).get_indexer(learner.classes_)
            if places.min() < 0:
                raise unknown("class", learner.classes_[places.argmin()], list(map(str, self.classes_)))
            if len(places) < 2:
                return self
            target = target._replace(
                values=places[target.values.astype(np.intp)] * 1.0, classes=len(self.classes_)
            )
            start[np.setdiff1d(np.arange(len(start)), places)] -= _ABSENT_SCORE
        rng = np.random.default_rng([int(generator(self.random_state).integers(2**63)), self.n_iter_])
        binned, fold_of_row = self._bin(matrix, rng), self._hold_out(target, groups, rng)
        folds = self.n_trees_per_iteration_ // len(start)
        fold_of_row[fold_of_row >= folds] = NEVER_HELD
        scores = np.ascontiguousarray(np.tile(start, (folds, 1, 1)))
        members, losses = self._grow(binned, target, fold_of_row, scores, check_count("rounds", rounds), rng)
        self.members_ = Members.joined([self.members_, members])
        return self._keep(self.n_iter_ + (int(losses.argmin()) if len(losses) else rounds))

    def _bin(self, matrix: np.ndarray, rng: np.random.Generator) -> BinnedColumns:
        return bin_columns(matrix, self.levels_, check_count("max_bins", self.max_bins, 2, BINS - 1), rng)

    def _grow(
        self,
        binned: BinnedColumns,
        target: Target,
        fold_of_row: np.ndarray,
        scores: np.ndarray,
        rounds: int,
        rng: np.random.Generator,
    ) -> tuple[Members, np.ndarray]:
        """The trees, and the held rows' loss before the first round and after each, up to the stop."""
        folds, outputs, rows = scores.shape
        held, predictions = np.flatnonzero(fold_of_row != NEVER_HELD), np.empty((folds, outputs + 1, rows))
        has_classes, held_weight = target.classes > 0, target.weights[held].sum()
        problem = Problem(target.values, target.weights, has_classes, fold_of_row, held, scores, predictions)
        parts, losses = [], np.empty(0)
        for members, summed_losses in run_rounds(binned, problem, self._tree_settings(target), rounds, rng):
            parts += members
            if held_weight:
                losses = np.append(losses, summed_losses / held_weight)
                if last_round := self._stopping_round(losses, target):
                    losses = losses[: last_round + 1]
                    break
        joined = Members.joined(parts)
        return joined._replace(values=joined.values * (target.unit / folds)), losses

    @property
    def validation_score_(self) -> np.ndarray:
        return -self.validation_loss_ if is_classifier(self) else -(self.validation_loss_**2) / 2

    @property
    def do_early_stopping_(self) -> bool:
        return len(self.validation_loss_) > 0

    @property
    def is_categorical_(self) -> np.ndarray | None:
        is_category = np.array([levels is not None for levels in self.levels_])
        return is_category if is_category.any() else None

    def _check_unsupported(self) -> None:
        refuse_unless(self, "scoring", "loss", "Early stopping watches the loss.")
        refuse_unless(self, "warm_start", False, "Fit the most rounds once, and use staged_predict.")
        for name in ("monotonic_cst", "interaction_cst"):
            refuse_unless(self, name, None, "Leave it out: our trees take no constraints.")
        if is_classifier(self):
            refuse_unless(self, "loss", "log_loss", "The loss is 'log_loss'.")
        else:
            refuse_unless(self, "loss", "squared_error", "The loss is 'squared_error'.")
            refuse_unless(self, "quantile", None, "The loss is 'squared_error'.")
        check_verbose(self.verbose)

    def _with_categories(self, X: Any) -> Any:
        chosen = self.categorical_features
        if isinstance(chosen, str):
            check_choice("categorical_features", chosen, ["from_dtype"])
        if chosen is None or isinstance(chosen, str) or not len(chosen):
            return X
        frame, chosen = pd.DataFrame(X), np.asarray(chosen)
        try:
            names = frame.columns[chosen] if chosen.dtype.kind in "biu" else frame[chosen].columns
        except (IndexError, KeyError) as error:
            raise InputError(f"categorical_features does not fit the columns of X: {error}") from error
        return frame.astype(dict.fromkeys(names, "category"))

    def _stopping_round(self, losses: np.ndarray, target: Target) -> int:
        """The first round to end `n_iter_no_change` rounds that were no better than the one before, or 0."""
        patience = check_limit("n_iter_no_change", self.n_iter_no_change)
        tolerance = check_number("tol", self.tol) * (1 if target.classes else losses[0])
        if len(losses) <= patience:
            return 0
        best_after = minimum_filter1d(losses[1:], patience, origin=-(patience // 2))[: len(losses) - patience]
        stalls = np.flatnonzero(best_after >= losses[:-patience] - tolerance)
        return int(stalls[0]) + patience if len(stalls) else 0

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

    def _hold_out(self, target: Target, groups: Any, rng: np.random.Generator) -> np.ndarray:
        """The fold in which each row decides when to stop."""
        rows, stops = len(target.values), self.early_stopping
        if not (rows > _AUTO_STOPPING_ROWS if stops == "auto" else check_flag("early_stopping", stops)):
            return np.full(rows, NEVER_HELD, np.int8)
        folds = check_count("validation_folds", self.validation_folds, 1, 100)
        share = check_share("validation_fraction", self.validation_fraction)
        if groups is not None:
            codes, distinct = pd.factorize(np.asarray(groups), use_na_sentinel=False)
            if (count := len(distinct)) > 1:
                return _draw_folds(np.zeros(count, np.intp), max(share, 1 / count), folds, rng)[codes]
        strata = target.values.astype(np.intp) if target.classes else np.zeros(rows, np.intp)
        fold_of_row = _draw_folds(strata, share, folds, rng)
        if fold_of_row.max() == NEVER_HELD:
            raise InputError(
                f"validation_fraction={share:g} of {rows} rows holds none out. "
                "Raise it, or set early_stopping=False."
            )
        return fold_of_row


def _draw_folds(strata: np.ndarray, share: float, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Hold out a share of each stratum, or deal it all into folds. Each keeps an item to learn from."""
    order, counts = rng.permutation(len(strata)), np.bincount(strata)
    order = order[strata[order].argsort(kind="stable")]
    held_counts = np.minimum(np.round(share * counts), counts - 1) if folds == 1 else counts * (counts > 1)
    held = order[np.arange(len(strata)) < np.repeat(np.cumsum(counts) - counts + held_counts, counts)]
    fold_of_item = np.full(len(strata), NEVER_HELD, np.int8)
    fold_of_item[held] = np.arange(len(held)) % folds
    return fold_of_item
