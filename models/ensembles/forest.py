"""Random forests (Breiman, 2001) and extremely randomised trees (Geurts, Ernst and Wehenkel, 2006)."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score

from assay.errors import InputError
from assay.models.checks import check_flag, check_limit, generator
from assay.models.ensembles.members import Members, sure_rows
from assay.models.inputs import TableEstimator
from assay.models.threads import parallel_map, row_blocks
from assay.models.trees.growing import grow_trees
from assay.models.trees.ranking import rank_columns
from assay.models.trees.settings import (
    Target,
    count_or_share,
    growth_settings,
    read_target,
    sorts_once,
)
from assay.models.trees.structure import Tree, shares

_ROWS_IN_BATCH = 20_000
_MOST_TREES_IN_BATCH = 50


class _Forest(TableEstimator):
    unmet_checks: ClassVar[dict[str, str]] = {
        "check_sample_weight_equivalence_on_dense_data": "Repeating rows changes the bootstrap samples."
    }
    n_estimators: int
    splitter: str
    max_features: float | str | None
    bootstrap: bool
    max_samples: float | None
    oob_score: bool
    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        matrix = self._learn_table(X)
        rows, columns = matrix.shape
        target = read_target(self, y, sample_weight, rows)
        growth = growth_settings(self, target, columns)._replace(shuffle_columns=True)
        trees, eligible = check_limit("n_estimators", self.n_estimators), np.flatnonzero(target.weights)
        draws = self._draws(len(eligible))
        table = rank_columns(matrix, self.levels_, sorts_once(growth, columns))
        batches = row_blocks(trees, min(max(_ROWS_IN_BATCH // rows, 1), _MOST_TREES_IN_BATCH))
        seeds = generator(self.random_state).integers(2**63, size=len(batches)).tolist()

        def grow_batch(number: int) -> tuple[Members, np.ndarray, np.ndarray]:
            size, rng = batches[number].stop - batches[number].start, np.random.default_rng(seeds[number])
            weights = np.tile(target.weights, (size, 1))
            if draws:
                drawn = eligible[rng.integers(len(eligible), size=(size, draws))]
                drawn += rows * np.arange(size)[:, None]
                weights *= np.bincount(drawn.ravel(), minlength=weights.size).reshape(size, rows)
            members = _compact(*grow_trees(table, target.values, weights, growth, seeds[number]), target)
            importance = members.importances(columns) * members.gains.sum()
            unseen = weights == 0 if self.oob_score else np.empty(0)
            return members._replace(gains=np.empty(0)), importance, unseen

        parts, importances, left_out = zip(*parallel_map(grow_batch, range(len(batches))), strict=True)
        self.members_ = Members.joined(parts)
        self.feature_importances_ = shares(np.sum(importances, axis=0))
        if self.oob_score:
            self._score_out_of_bag(matrix, target, np.concatenate(left_out))
        return self

    def _draws(self, rows: int) -> int:
        """The size of a bootstrap sample: 0 where each tree takes all the rows."""
        wants_bootstrap = check_flag("oob_score", self.oob_score) or self.max_samples is not None
        if check_flag("bootstrap", self.bootstrap):
            if self.max_samples is None:
                return rows
            return count_or_share("max_samples", self.max_samples, rows, 1)
        if wants_bootstrap:
            raise InputError("oob_score and max_samples need bootstrap samples. Set bootstrap=True.")
        return 0

    def _average(self, X: Any) -> np.ndarray:
        matrix = self._code_table(X)
        totals = np.zeros((len(matrix), self.members_.values.shape[1]))
        return self.members_.add_to(totals, matrix) / len(self.members_.roots)

    def _score_out_of_bag(self, matrix: np.ndarray, target: Target, left_out: np.ndarray) -> None:
        """Predict each row by the trees that did not see it: NaN where every tree did."""
        totals = np.zeros((len(matrix), self.members_.values.shape[1]))
        for tree, unseen in enumerate(left_out):
            totals[unseen] = self.members_.add_to(totals[unseen], matrix[unseen], slice(tree, tree + 1))
        voters = left_out.sum(axis=0)
        means = totals / np.where(voters, voters, np.nan)[:, None]
        scored = (voters > 0) & (target.weights > 0)
        if not scored.any():
            raise InputError("Every tree saw every row, so none is out of bag. Raise n_estimators.")
        truth, weights = target.values[scored], target.weights[scored]
        if target.classes:
            self.oob_decision_function_ = means
            self.oob_score_ = float(np.average(means[scored].argmax(axis=1) == truth, weights=weights))
        else:
            self.oob_prediction_ = means[:, 0]
            self.oob_score_ = float(r2_score(truth, means[scored, 0] / target.unit, sample_weight=weights))


class RandomForestClassifier(ClassifierMixin, _Forest):
    """Average the class shares of CART trees, each grown on a bootstrap sample and on random columns.

    `splitter="random"` with `bootstrap=False` gives extremely randomised trees.

    >>> forest = RandomForestClassifier(random_state=0).fit([[0], [1], [2], [7], [8], [9]], list("aaabbb"))
    >>> forest.predict([[1], [8]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool = False,
        class_weight: dict[Any, float] | str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.class_weight = class_weight
        self.random_state = random_state

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._average(X)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class RandomForestRegressor(RegressorMixin, _Forest):
    """Average the predictions of regression trees, grown as in `RandomForestClassifier`.

    >>> forest = RandomForestRegressor(random_state=0).fit([[x] for x in range(20)], [0] * 10 + [5] * 10)
    >>> forest.predict([[1], [18]]).tolist()
    [0.0, 5.0]
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.random_state = random_state

    def predict(self, X: Any) -> np.ndarray:
        return self._average(X)[:, 0]


def _compact(trees: Tree, roots: np.ndarray, target: Target) -> Members:
    """Keep the leaves' values, with one row for all pure leaves of a class. Each tree's gains sum to 1."""
    gains = trees.gains()
    totals = np.add.reduceat(gains, roots)
    gains /= np.repeat(np.where(totals > 0, totals, 1), np.diff(roots, append=len(gains)))
    leaves = np.flatnonzero(trees.branches == 0)
    values = trees.value.take(leaves, axis=0)
    if not target.classes:
        return Members.of(trees, roots, values * target.unit, np.arange(len(leaves)), gains)
    mixed = trees.impurity[leaves] > 0
    pure, rows = sure_rows(values.argmax(axis=1), target.classes)
    rows[mixed] = len(pure) + np.arange(np.count_nonzero(mixed))
    return Members.of(trees, roots, np.concatenate([pure, values[mixed]]), rows, gains)
