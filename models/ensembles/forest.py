"""Random forests (Breiman, 2001) and extremely randomised trees (Geurts, Ernst and Wehenkel, 2006)."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from assay.errors import InputError
from assay.models.checks import UNLIMITED, check_flag, check_limit, check_verbose, generator
from assay.models.docstrings import with_inherited_docs
from assay.models.ensembles.member_list import MemberList
from assay.models.ensembles.members import Members, sure_rows
from assay.models.inputs import TableEstimator
from assay.models.threads import parallel_map, row_blocks
from assay.models.trees.base import ProbabilityClassifier
from assay.models.trees.growing import grow_trees
from assay.models.trees.pruning import shortened
from assay.models.trees.ranking import rank_columns
from assay.models.trees.settings import GrowthParameters, Target, count_or_share, read_target
from assay.models.trees.structure import Tree, shares

_ROWS_IN_BATCH = 20_000  # Growing several trees in a call halves the time of a small forest.
_MOST_TREES_IN_BATCH = 50


@dataclass(eq=False, repr=False)
class _Forest(GrowthParameters, TableEstimator):
    """What the two forests share.

    Parameters
    ----------
    n_estimators
        The number of trees.
    bootstrap
        Whether each tree learns from rows drawn with replacement, in proportion to their weights.
    max_samples
        How many rows each tree draws, or their share. None is all. Without `bootstrap`, none repeats.
    oob_score
        Whether to score each row by the trees that did not draw it.
    warm_start
        Whether `fit` keeps the trees that it has, and adds to them. It cannot go with `oob_score`.
    n_jobs, verbose
        Checked, and without effect. A forest prints nothing, and uses `NUMBA_NUM_THREADS` threads.

    Attributes
    ----------
    estimators_
        The trees as estimators, without impurities or row counts. `len(forest)` and `forest[0]` read them.
    members_
        The same trees in one set of arrays.
    feature_importances_
        Each column's share of a tree's fall in impurity, averaged over the trees.
    oob_score_
        The out-of-bag accuracy or R².
    """

    unmet_checks: ClassVar[dict[str, str]] = {
        f"check_sample_weight_equivalence_on_{form}_data": "Repeating rows changes the bootstrap samples."
        for form in ("dense", "sparse")
    }
    n_estimators: int = 100
    _: KW_ONLY
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool = False
    warm_start: bool = False
    n_jobs: int | None = None
    verbose: int = 0

    n_outputs_ = 1

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_verbose(self.verbose)
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise InputError(f"n_jobs is {self.n_jobs!r}. Give None, or a whole number other than 0.")
        kept = self._kept_trees(y)
        matrix = self._code_table(X) if kept else self._learn_table(X)
        rows, columns = matrix.shape
        target = read_target(self, y, sample_weight, rows)
        growth = self._growth(target, columns)._replace(shuffle_columns=True)
        prunes = growth.max_leaves < UNLIMITED or growth.leaf_cost > 0
        draws = self._draws(int(np.count_nonzero(target.weights)))
        table = rank_columns(matrix, self.levels_, growth.sorts_once)
        batch_size = 1 if prunes else min(max(_ROWS_IN_BATCH // rows, 1), _MOST_TREES_IN_BATCH)
        batches = row_blocks(check_limit("n_estimators", self.n_estimators, max(kept, 1)) - kept, batch_size)
        seeds = generator(self.random_state).integers(2**63, size=kept + len(batches))[kept:].tolist()

        draw_weights = _bootstrap_counts if self.bootstrap else _subset_weights

        def grow_batch(number: int) -> tuple[Members, np.ndarray]:
            size = batches[number].stop - batches[number].start
            weights = draw_weights(target.weights, size, draws, np.random.default_rng(seeds[number]))
            trees, roots = grow_trees(table, target.values, weights, growth, seeds[number])
            members = _compact(shortened(trees, growth) if prunes else trees, roots, target)
            return members, weights == 0 if self.oob_score else np.empty(0)

        grown = parallel_map(grow_batch, range(len(batches)))
        earlier = [self.members_] if kept else []
        self.members_: Members = Members.joined(earlier + [members for members, _ in grown])
        self.feature_importances_ = self.members_.importances(columns)
        if self.oob_score:
            self._score_out_of_bag(matrix, target, np.concatenate([left_out for _, left_out in grown]))
        return self

    @property
    def estimators_(self) -> MemberList:
        return MemberList(self)

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, place: Any) -> Any:
        return self.estimators_[place]

    def __bool__(self) -> bool:
        """Otherwise `if forest` would ask for the length, which an unfitted forest lacks."""
        return True

    def decision_path(self, X: Any) -> tuple[sparse.csr_matrix, np.ndarray]:
        """The trees' decision paths side by side, and the columns at which they start and end."""
        check_is_fitted(self)
        paths = [tree.decision_path(X) for tree in self.estimators_]
        return sparse.hstack(paths, "csr"), np.cumsum([0, *(path.shape[1] for path in paths)])

    def apply(self, X: Any) -> np.ndarray:
        """(rows, trees): the leaf that each row reaches in each tree."""
        matrix, members = self._code_table(X), self.members_
        return np.column_stack([members.tree(number).apply(matrix) for number in range(len(members.roots))])

    def _kept_trees(self, y: Any) -> int:
        if not (check_flag("warm_start", self.warm_start) and hasattr(self, "members_")):
            return 0
        if self.oob_score:
            raise InputError("oob_score needs the samples of the earlier trees. Set warm_start=False.")
        if hasattr(self, "classes_") and not np.array_equal(np.unique(y), self.classes_):
            raise InputError("warm_start needs the classes of the earlier fit. Set warm_start=False.")
        return len(self.members_.roots)

    def _draws(self, rows: int) -> int:
        """The size of a tree's sample: 0 where each tree takes all the rows."""
        bootstrap = check_flag("bootstrap", self.bootstrap)
        if check_flag("oob_score", self.oob_score) and not bootstrap:
            raise InputError("oob_score needs bootstrap samples. Set bootstrap=True.")
        if self.max_samples is None:
            return rows if bootstrap else 0
        return count_or_share("max_samples", self.max_samples, rows, 1)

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
        is_scored = (voters > 0) & (target.weights > 0)
        if not is_scored.any():
            raise InputError("Every tree saw every row, so none is out of bag. Raise n_estimators.")
        truth, weights = target.values[is_scored], target.weights[is_scored]
        if target.classes:
            self.oob_decision_function_ = means
            self.oob_score_ = float(np.average(means[is_scored].argmax(axis=1) == truth, weights=weights))
        else:
            self.oob_prediction_ = means[:, 0]
            self.oob_score_ = float(r2_score(truth, means[is_scored, 0] / target.unit, sample_weight=weights))


@with_inherited_docs
@dataclass(eq=False, repr=False, kw_only=True)
class RandomForestClassifier(ProbabilityClassifier, _Forest):
    """Average the class shares of CART trees, each grown on a bootstrap sample and on random columns.

    `splitter="random"` with `bootstrap=False` gives extremely randomised trees.

    Parameters
    ----------
    class_weight
        A weight for each class, or "balanced" to give the classes equal total weight.

    Attributes
    ----------
    oob_decision_function_
        Each training row's out-of-bag probabilities: NaN if every tree drew it.

    Examples
    --------
    >>> forest = RandomForestClassifier(random_state=0).fit([[0], [1], [2], [7], [8], [9]], list("aaabbb"))
    >>> forest.predict([[1], [8]]).tolist()
    ['a', 'b']
    """

    max_features: float | str | None = "sqrt"
    class_weight: dict[Any, float] | str | None = None

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._average(X)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


@with_inherited_docs
@dataclass(eq=False, repr=False, kw_only=True)
class RandomForestRegressor(RegressorMixin, _Forest):
    """Average the predictions of regression trees, grown as in `RandomForestClassifier`.

    Attributes
    ----------
    oob_prediction_
        Each training row's out-of-bag prediction: NaN if every tree drew it.

    Examples
    --------
    >>> forest = RandomForestRegressor(random_state=0).fit([[x] for x in range(20)], [0] * 10 + [5] * 10)
    >>> forest.predict([[1], [18]]).tolist()
    [0.0, 5.0]
    """

    criterion: str = "squared_error"
    max_features: float | str | None = 1.0

    def predict(self, X: Any) -> np.ndarray:
        return self._average(X)[:, 0]


def _subset_weights(weights: np.ndarray, trees: int, draws: int, rng: np.random.Generator) -> np.ndarray:
    """(trees, rows): the weights of the rows that each tree drew, or of all where there are no draws."""
    subsets, eligible = np.tile(weights, (trees, 1)), np.flatnonzero(weights)
    if 0 < draws < len(eligible):
        for subset in subsets:
            subset[rng.permutation(eligible)[draws:]] = 0
    return subsets


def _bootstrap_counts(weights: np.ndarray, trees: int, draws: int, rng: np.random.Generator) -> np.ndarray:
    """(trees, rows): how often each tree drew each row."""
    eligible = np.flatnonzero(weights)
    chances = shares(weights[eligible]) if np.ptp(weights[eligible]) else None
    drawn = rng.choice(eligible, (trees, draws), p=chances) + len(weights) * np.arange(trees)[:, None]
    return np.bincount(drawn.ravel(), minlength=trees * len(weights)).reshape(trees, -1).astype(float)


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
