"""Encode many-valued categories, and combinations of categories, by the target and by their counts."""

from itertools import combinations, compress

import numpy as np
import pandas as pd

from assay.blocks import Block, Text
from assay.data.prepared import TrainingRows
from assay.data.steps.base import Step, category_names, derived, derived_names, many_valued_names, with_matrix
from assay.data.steps.crossfitting import CrossFolds, cross_folds, is_related, target_columns
from assay.language import listed, say
from assay.models.text.values import Combinations, Group, distinct_values, multipliers, value_hashes
from assay.models.threads import one_blas_thread

_FOLDS = 10
_PAIRED_COLUMNS = 8
_TRIPLED_COLUMNS = 5
_CHOOSING_CELLS = 60_000
# A combination must explain this many times what noise would, and this share of the target's variance.
_LEAST_F = 12.0
_LEAST_SHARE = 3e-4


class EncodeTargets(Step):
    """Replace each category of over 30 values with how its value shifts the target and how common it is.

    The shift is Σ (y − mean) / (rows + smoothing) over the rows with that value, so it is 0 for a new value.
    Pairs and triples of categories, and all of them together, are encoded too where they explain more of the
    target. The training rows are cross-fitted: each is encoded from other rows, and never from its own group
    or a later time. So `fit_transform` differs from `fit` and then `transform`.

    Parameters
    ----------
    smoothing
        The number of rows at which a value gets half of its own mean shift.
    max_combinations
        The most combinations of columns. There are fewer with many classes.

    Attributes
    ----------
    columns_, replaced_
        The category columns that are read, and the many-valued ones among them.
    groups_
        The columns of each encoded category or combination.
    combinations_, encodings_
        The values seen in training, and for each its shifts and the logarithm of 1 + its count. The last
        row of `encodings_` is for new values.
    kept_, names_
        Which of each group's encodings become columns, and their names. A category whose shifts are not
        related to the target beyond chance keeps only its count.

    Examples
    --------
    >>> X = pd.DataFrame({"town": pd.Categorical(np.arange(400) // 10)})
    >>> step = EncodeTargets(smoothing=10).fit(X, np.arange(400) // 200 * 8.0)
    >>> step.transform(pd.DataFrame({"town": [0, 39, 77]}))["town (mean y)"].tolist()
    [-2.0, 2.0, 0.0]
    """

    def __init__(self, smoothing: float = 2.0, max_combinations: int = 12) -> None:
        self.smoothing = smoothing
        self.max_combinations = max_combinations

    def is_costly(self, X: pd.DataFrame) -> bool:
        return bool(many_valued_names(X))

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        self.columns_: list[str] = []
        self.groups_: list[list[str]] = []
        self.names_: list[str] = []
        self.replaced_ = many_valued_names(rows.X)
        if not self.replaced_:
            return rows
        values = {name: distinct_values(rows.X[name]) for name in category_names(rows.X)}
        names = sorted(values, key=lambda name: -len(values[name][1]))
        hashes = value_hashes([values[name] for name in names])
        (target, labels), folds = target_columns(rows), cross_folds(rows, _FOLDS, rng)
        singles: list[Group] = [(names.index(name),) for name in self.replaced_]
        groups = singles + self._best_combinations(hashes, singles, target, folds)

        read = sorted({place for group in groups for place in group})
        self.columns_ = [names[place] for place in read]
        self.groups_ = [[names[place] for place in group] for group in groups]
        hashes, groups = hashes[:, read], [tuple(map(read.index, group)) for group in groups]
        self.combinations_ = Combinations.learn(hashes, groups)
        codes = self.combinations_.codes(hashes).T
        self.encodings_ = np.zeros((len(self.combinations_.keys) + 1, len(labels) + 1))
        for own in codes:
            dense, seen = pd.factorize(own)
            sums = _sums(dense, len(seen), np.column_stack([target - target.mean(axis=0), np.ones(len(own))]))
            self.encodings_[seen] = self._encoded(sums[:, :-1], sums[:, -1:], sums[:, -1:])

        blocks = [self._cross_fitted(own, target, folds) for own in codes]
        self.kept_ = np.ones((len(groups), len(labels) + 1), bool)
        for place in range(len(singles)):
            self.kept_[place, :-1] = is_related(blocks[place][:, :-1], target)
        parts = [*(f"mean {label}" for label in labels), "count"]
        wanted = [(f"{' & '.join(group)} ({part})", group[0]) for group in self.groups_ for part in parts]
        parents = derived_names(rows.X, compress(wanted, self.kept_.ravel()))
        self.names_ = list(parents)
        matrix = np.hstack(blocks)[:, self.kept_.ravel()]
        return derived(rows, with_matrix(rows.X, self.names_, matrix, without=self.replaced_), parents)

    def _encoded(self, shifts: np.ndarray, counts: np.ndarray, expected_counts: np.ndarray) -> np.ndarray:
        return np.hstack([shifts / np.maximum(counts + self.smoothing, 1), np.log1p(expected_counts)])

    def _cross_fitted(self, keys: np.ndarray, target: np.ndarray, folds: CrossFolds) -> np.ndarray:
        codes, distinct = pd.factorize(keys)
        count, tallied = len(folds.sees), np.column_stack([target, np.ones(len(codes))])
        by_fold = _sums(folds.of_row * len(distinct) + codes, count * len(distinct), tallied)
        with one_blas_thread():
            visible = (folds.sees @ by_fold.reshape(count, -1)).reshape(count, len(distinct), -1)
        totals = visible.sum(axis=1)[folds.of_row]
        own, visible_rows = visible[folds.of_row, codes], np.maximum(totals[:, -1:], 1)
        counts = own[:, -1:]
        shifts = own[:, :-1] - counts * totals[:, :-1] / visible_rows
        # Early folds of a time split see few rows, so their counts are scaled to those that later rows get.
        in_time_order = not folds.sees[0].any()
        return self._encoded(shifts, counts, counts * len(codes) / visible_rows if in_time_order else counts)

    def _best_combinations(
        self, hashes: np.ndarray, singles: list[Group], target: np.ndarray, folds: CrossFolds
    ) -> list[Group]:
        """Forward selection, in a linear regression of the target on the cross-fitted encodings."""
        width, outputs = hashes.shape[1], target.shape[1]
        if width < 2 or not outputs:
            return []
        paired = range(min(width, _PAIRED_COLUMNS))
        pairs, triples = combinations(paired, 2), combinations(paired[:_TRIPLED_COLUMNS], 3)
        # Trees combine categories of few values by themselves.
        tried = [group for group in dict.fromkeys([*pairs, *triples, tuple(paired)]) if group[:1] in singles]
        # What a category explains alone is no merit of its combinations.
        alone = list(dict.fromkeys([*singles, *combinations(paired, 1)]))
        some = slice(None, None, 1 + target.size // _CHOOSING_CELLS)
        keys = multipliers(alone + tried, width).T
        encoded = [self._cross_fitted(hashes @ own, target, folds)[some] for own in keys]
        most = self.max_combinations * 2 // (outputs + 1)
        with one_blas_thread():
            chosen = _forward_selection(encoded[: len(alone)], encoded[len(alone) :], target[some], most)
        return [tried[place] for place in chosen]

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        if not self.names_:
            return X
        codes = self.combinations_.codes(value_hashes([distinct_values(X[name]) for name in self.columns_]))
        return with_matrix(X, self.names_, self.encodings_[codes][:, self.kept_], without=self.replaced_)

    def describe(self) -> list[Block]:
        if not self.groups_:
            return []
        text = say(
            "For forests, boosting, networks and kernels, these are encoded by the mean target and the "
            "count of their values, each training row from other rows alone: {names}.",
            names=listed((" & ".join(group) for group in self.groups_), 20),
        )
        return [Text(text)]


def _sums(codes: np.ndarray, size: int, values: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(codes, column, size) for column in values.T])


def _forward_selection(
    given: list[np.ndarray], blocks: list[np.ndarray], target: np.ndarray, most: int
) -> list[int]:
    """The blocks of columns that, one after another, most reduce the squared error."""
    matrix = np.hstack([*given, *blocks, target])
    matrix -= matrix.mean(axis=0)
    matrix /= np.where(matrix.any(axis=0), matrix.std(axis=0), 1)
    moments, size, outputs = matrix.T @ matrix / len(matrix), blocks[0].shape[1], target.shape[1]
    start = size * len(given)
    spans = {place: start + size * place + np.arange(size) for place in range(len(blocks))}

    def explained(columns: np.ndarray, among: slice) -> np.ndarray:
        own = moments[np.ix_(columns, columns)] + 1e-6 * np.eye(len(columns))
        return moments[among, columns] @ np.linalg.solve(own, moments[columns, among])

    moments -= explained(np.arange(start), slice(None))
    chosen: list[int] = []
    while spans and len(chosen) < most:
        gains = {place: np.trace(explained(span, slice(-outputs, None))) for place, span in spans.items()}
        best = max(gains, key=gains.__getitem__)
        noise = np.trace(moments[-outputs:, -outputs:]) * size / len(matrix)
        if gains[best] <= max(_LEAST_F * noise, _LEAST_SHARE * outputs):
            break
        moments -= explained(spans.pop(best), slice(None))
        chosen.append(best)
    return chosen
