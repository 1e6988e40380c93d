"""What CLS, ID3 and C4.5 share: running the walks of `multiway.py`, and reading the tree that they leave."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from assay.models.inputs import check_classes, check_weights
from assay.models.trees.attributes import (
    C45,
    CELLS_FOR_A_ROW,
    CLS,
    ID3,
    SCORE,
    ColumnScoring,
    InductionSettings,
)
from assay.models.trees.base import TreeClassifier
from assay.models.trees.multiway import DRAFT, FRAME, Walk, copy_drafts, walk_tree
from assay.models.trees.ranking import MOST_RADIX_BITS, RankedColumns, rank_columns
from assay.models.trees.settings import optional_limit
from assay.models.trees.splitting import ROW_STATS
from assay.models.trees.structure import LEAF, Tree

_NO_LEVEL = -1


@dataclass(eq=False, repr=False, kw_only=True)
class MultiwayTree(TreeClassifier):
    """A branch for each level of a category, two for a number, and all of them for a missing value.

    Parameters
    ----------
    max_depth
        The most tests on the way to a leaf, or None.
    """

    max_depth: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        policy, matrix = self._policy(), self._learn_table(X)
        self.classes_, codes = check_classes(y, len(matrix))
        weights = check_weights(sample_weight, len(matrix))
        unit = _weight_unit(weights, policy)
        table, walk, _ = _induce(matrix, self.levels_, codes, len(self.classes_), weights / unit, policy)
        self.tree_ = _finished_tree(table, walk, unit)
        return self

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in entropy."""
        check_is_fitted(self)
        return self.tree_.importances(self.n_features_in_)

    def count_unrouted(self, X: Any) -> int:
        """The number of rows that reach a test with a level for which it has no branch."""
        matrix = self._code_tested(X)
        if all(levels is None for levels in self.levels_):
            return 0
        matrix = np.where(np.isnan(matrix) & pd.DataFrame(X).notna().to_numpy(), _NO_LEVEL, matrix)
        ends_at_split = self.tree_._replace(value=(self.tree_.branches[:, None] > 0).astype(float))
        return int(np.count_nonzero(ends_at_split.predict(matrix)))

    def split_scores(self, X: Any, y: Any, sample_weight: Any = None) -> dict[int, np.ndarray]:
        """For each node that splits, each column's "gain", "split_information" and "ratio".

        Give the training rows. A gain is NaN where the column cannot split. The work suits a small tree only.
        """
        tree, matrix = self.tree_, self._code_table(X)
        policy = self._policy()._replace(max_depth=1, confidence=0.0)
        if policy.method == CLS:  # It would stop at the first column.
            policy = policy._replace(method=ID3)
        codes = pd.Index(self.classes_).get_indexer(pd.Index(np.asarray(y)))
        weights = check_weights(sample_weight, len(matrix))
        reaching, scores = {0: weights / _weight_unit(weights, policy)}, {}
        for node in np.flatnonzero(tree.branches).tolist():
            weights = reaching.pop(node)
            scores[node] = _induce(matrix, self.levels_, codes, len(self.classes_), weights, policy)[2]
            for branch, child in enumerate(tree.children(np.array([node]))):
                reaching[child] = weights * _shares_taking(tree, node, branch, matrix)
        return scores

    def _policy(self) -> InductionSettings:
        """Check the parameters, and put them in the engine's terms."""
        raise NotImplementedError

    def _depth_limit(self) -> int:
        return optional_limit("max_depth", self.max_depth)


def _weight_unit(weights: np.ndarray, policy: InductionSettings) -> float:
    """C4.5's limits count cases. For CLS and ID3 only ratios matter, and the lightest row counts as one."""
    return 1.0 if policy.method == C45 else float(max(weights[weights > 0].min(), 1e-6 * weights.max()))


def _shares_taking(tree: Tree, node: int, branch: int, matrix: np.ndarray) -> np.ndarray:
    test = tree.nodes[node]
    cells = matrix[:, test["feature"]]
    if np.isnan(test["threshold"]):
        takes = cells == tree.routed_levels(node)[0][branch]
    else:
        takes = (cells > test["threshold"]) == branch
    return np.where(np.isnan(cells), tree.weight[test["child"] + branch] / tree.weight[node], takes)


def _induce(
    matrix: np.ndarray,
    levels: list[Any],
    codes: np.ndarray,
    classes: int,
    weights: np.ndarray,
    policy: InductionSettings,
) -> tuple[RankedColumns, Walk, np.ndarray]:
    """Return the ranked rows of positive weight, the walk's nodes, and the scores of the last search."""
    if np.count_nonzero(weights) < len(weights):
        matrix, codes, weights = matrix[weights > 0], codes[weights > 0], weights[weights > 0]
    rows, table = len(matrix), rank_columns(matrix, levels, keep_keys=False)
    row_stats, scores = np.empty(rows, ROW_STATS), np.empty(len(levels), SCORE)
    row_stats["value"], scores["gain"], scores["ratio"] = codes, np.nan, np.nan
    counts = table.starts[1:] - table.starts[:-1]
    scores["in_average"] = True
    if np.count_nonzero(table.is_category):
        # A category with nearly a level for each row would raise the average gain beyond the others' reach.
        level_counts = counts - np.isinf(table.values[table.starts[1:] - 1])
        many_valued = table.is_category & (level_counts >= 0.3 * weights.sum())
        scores["in_average"] = ~many_valued | many_valued.all()
    total, known, left = np.empty((3, classes + 2))
    keys, spare = np.empty((2, rows), np.int64)
    cells = np.empty((min(max(counts.tolist()), CELLS_FOR_A_ROW * rows // classes), classes), ROW_STATS)
    cells["value"] = np.arange(classes)
    buckets = np.empty(1 << MOST_RADIX_BITS, np.int64)
    search = ColumnScoring(
        table, policy, row_stats, cells.ravel(), total, known, left, keys, spare, buckets, scores
    )

    room = 4 * rows  # Fractions of rows may need more nodes and entries than any simple bound.
    while True:
        walk = _start_walk(weights, classes, room)
        count = walk_tree(search, walk, 1, False)
        if count and policy.confidence:
            count = walk_tree(search, walk, count, True)
        if count:
            return table, walk._replace(nodes=walk.nodes[:count], tallies=walk.tallies[:count]), scores
        room *= 4


def _start_walk(weights: np.ndarray, classes: int, room: int) -> Walk:
    rows, entries = len(weights), 4 * room
    walk = Walk(
        nodes=np.zeros(room, DRAFT),
        tallies=np.empty((room, classes)),
        frames=np.zeros(rows + 2, FRAME),  # Each split leaves out a row, which bounds the depth.
        rows=np.empty(entries, np.int64),
        weights=np.empty(entries),
        branches=np.empty(entries, np.int32),
    )
    walk.rows[:rows], walk.weights[:rows] = np.arange(rows), weights
    walk.nodes["feature"][0] = LEAF
    walk.frames["stop"][0] = walk.frames["free"][0] = rows
    return walk


def _finished_tree(table: RankedColumns, walk: Walk, unit: float) -> Tree:
    room, classes = walk.tallies.shape
    tree = Tree.blank(room, 3 * room, classes)
    return tree.trimmed(*copy_drafts(table, walk, unit, tree))
