"""Classification and regression trees (Breiman, Friedman, Olshen and Stone, 1984)."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin, clone
from sklearn.utils import Bunch

from assay.models.checks import check_number, generator
from assay.models.docstrings import with_inherited_docs
from assay.models.trees.base import TreeClassifier, TreeEstimator
from assay.models.trees.counts import CountedTree, row_counts
from assay.models.trees.growing import grow_trees
from assay.models.trees.pruning import WeakestLinks, best_first, pruned_at, weakest_links
from assay.models.trees.ranking import rank_columns
from assay.models.trees.settings import GrowthParameters, Target, feature_count, read_target
from assay.models.trees.structure import Tree

_PRUNING = {"ccp_alpha", "ccp_share"}
_MOST_PATH_POINTS = 200


@dataclass(eq=False, repr=False, kw_only=True)
class _CART(GrowthParameters, TreeEstimator):
    """What CART's classifier and regressor share.

    Parameters
    ----------
    ccp_share
        The α of pruning as a share of the root's impurity. The larger of this and `ccp_alpha` applies.

    Attributes
    ----------
    max_features_
        The number of columns that a node searches.
    pruning_path_
        The leaves of the best subtrees, and the share of the root's impurity in each. None if not pruned.
    """

    ccp_share: float = 0.0

    @property
    def max_features_(self) -> int:
        return feature_count(self.max_features, self.n_features_in_)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        grown, target, matrix = self._grow(X, y, sample_weight)
        return self._finish(grown, target, matrix, weakest_links(grown) if self._prunes() else None)

    def fit_each(self, search: Sequence[dict[str, Any]], X: Any, y: Any = None, **fit: Any) -> Iterator[Self]:
        """Settings that differ only in their pruning share one grown tree."""
        growth = None
        for settings in search:
            wanted = {name: value for name, value in settings.items() if name not in _PRUNING}
            if wanted != growth:
                growth, model = wanted, clone(self).set_params(**wanted)
                grown, target, matrix = model._grow(X, y, **fit)
                links = weakest_links(grown)
            pruned = copy(model).set_params(**settings)
            yield pruned._finish(grown, target, matrix, links if pruned._prunes() else None)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which the grown tree shrinks, with its `impurities` and `n_leaves` at each."""
        grown, target, _ = clone(self)._grow(X, y, sample_weight)
        links, area = weakest_links(grown), target.unit * target.unit
        return Bunch(
            ccp_alphas=links.alphas * area, impurities=links.impurities * area, n_leaves=links.leaves
        )

    def _prunes(self) -> bool:
        alpha = check_number("ccp_alpha", self.ccp_alpha)
        return max(alpha, check_number("ccp_share", self.ccp_share, most=1)) > 0

    def _grow(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Tree, Target, np.ndarray]:
        matrix = self._learn_table(X)
        target = read_target(self, y, sample_weight, len(matrix))
        growth = self._growth(target, self.n_features_in_)
        seed = 0
        if growth.shuffle_columns or growth.random_splits:
            seed = int(generator(self.random_state).integers(2**63))
        table = rank_columns(matrix, self.levels_, growth.sorts_once)
        tree, _ = grow_trees(table, target.values, target.weights[None], growth, seed)
        return best_first(tree, growth.max_leaves), target, matrix

    def _finish(self, tree: Tree, target: Target, matrix: np.ndarray, links: WeakestLinks | None) -> Self:
        """Prune, and return to the user's units."""
        self.pruning_path_ = None
        if links is not None:
            shown = np.unique(np.geomspace(1, len(links.leaves), _MOST_PATH_POINTS).round().astype(int))
            left = links.impurities[-shown] / (tree.impurity[0] or 1.0)
            self.pruning_path_ = (links.leaves[-shown], left)
            alpha = max(self._leaf_cost(target), self.ccp_share * tree.impurity[0])
            tree = pruned_at(tree, links, alpha)
        self.feature_importances_ = tree.importances(self.n_features_in_)
        with np.errstate(over="ignore"):  # The variance of values near 1e300 is beyond any float.
            impurity = tree.impurity * target.unit * target.unit
        counts = row_counts(tree, matrix, target.weights)
        tree = tree._replace(
            value=tree.value * target.unit, weight=tree.weight * target.weight_unit, impurity=impurity
        )
        self.tree_ = CountedTree(*tree, n_node_samples=counts)
        return self

    def split_scores(self, X: Any, y: Any, sample_weight: Any = None) -> dict[int, np.ndarray]:
        """For each node that splits, the `criterion` of each column's best split on the training rows.

        A score is NaN where the column cannot split the node. The work suits a small tree only.
        """
        tree, matrix = self.tree_, self._code_table(X)
        target = read_target(copy(self), y, sample_weight, len(matrix))
        growth = self._growth(target, 1)._replace(max_depth=1, min_gain=0.0, random_splits=False)
        splits = np.flatnonzero(tree.branches)
        weights = self.decision_path(X)[:, splits].toarray().T * target.weights
        scores = np.full((len(splits), self.n_features_in_), np.nan)
        for column, levels in enumerate(self.levels_):
            table = rank_columns(matrix[:, [column]], [levels])
            stumps, roots = grow_trees(table, target.values, weights, growth)
            can_split = stumps.branches[roots] > 0
            scores[can_split, column] = self._criterion_at(stumps, roots[can_split])
        return dict(zip(splits.tolist(), scores, strict=True))

    def _criterion_at(self, tree: Tree, nodes: np.ndarray) -> np.ndarray:
        gains, weights, left = tree.gains()[nodes], tree.weight[nodes], tree.nodes["child"][nodes]
        if self.criterion == "phi":
            balance = 2 * tree.weight[left] * tree.weight[left + 1] / weights**2
            return balance * np.abs(tree.value[left] - tree.value[left + 1]).sum(axis=1)
        if self.criterion == "gini":
            return np.maximum(tree.impurity[nodes] - gains / weights, 0)
        return gains / weights / (tree.impurity[nodes] if isinstance(self, RegressorMixin) else 1)


@with_inherited_docs
@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeClassifier(_CART, TreeClassifier):
    """Split each node in two, at a midpoint or by a subset of a category's levels, to part the classes.

    A tie goes to the earlier column, then to the lower threshold. Missing values take the branch that gains
    most, or the heavier one where training saw none.

    Parameters
    ----------
    class_weight
        A weight for each class, or "balanced" to give the classes equal total weight.

    Examples
    --------
    >>> stump = DecisionTreeClassifier(criterion="entropy", max_depth=1)
    >>> stump.fit([[1], [3], [5], [7], [9]], [0, 1, 0, 1, 0]).rules()
    ['IF x0 ≤ 2 THEN y = 0  (100% of 1 row)', 'IF x0 > 2 THEN y = 0  (50% of 4 rows)']
    """

    class_weight: dict[Any, float] | str | None = None


@with_inherited_docs
@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeRegressor(RegressorMixin, _CART):
    """Split each node in two to lower the squared error, and predict the mean of each leaf.

    Ties and missing values are as in `DecisionTreeClassifier`.

    Examples
    --------
    >>> DecisionTreeRegressor(max_depth=1).fit([[1], [2], [8], [9]], [1, 3, 10, 12]).predict([[0], [7]])
    array([ 2., 11.])
    """

    criterion: str = "squared_error"

    def predict(self, X: Any) -> np.ndarray:
        matrix = self._code_tested(X)
        return self.tree_.predict(matrix)[:, 0]
