"""Features that are learned from the target, without a training row seeing its own."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainc

from assay.data.prepared import TrainingRows
from assay.models.threads import one_blas_thread

_MOST_CLASSES = 8
_TESTED_ROWS = 100_000
_SIGNIFICANCE = 0.01


class CrossFolds(NamedTuple):
    """A row's features come from the other folds or, in time order, from the earlier ones."""

    of_row: np.ndarray
    sees: np.ndarray
    """1 where the fold of this row of the matrix learns from the fold of this column, and otherwise 0."""


def cross_folds(rows: TrainingRows, count: int, rng: np.random.Generator) -> CrossFolds:
    """Rows of one group, or of one time, share a fold."""
    if rows.times is not None:
        earlier_rows = np.sort(rows.times).searchsorted(rows.times)
        return CrossFolds(earlier_rows * count // len(rows.times), np.tri(count, k=-1))
    units = np.arange(len(rows.X)) if rows.groups is None else pd.factorize(rows.groups)[0]
    return CrossFolds((rng.permutation(units.max() + 1) % count)[units], 1 - np.eye(count))


def target_columns(rows: TrainingRows) -> tuple[np.ndarray, list[str]]:
    """The target as numbers, and a label for each column: itself, or 0/1 for each of the commonest classes.

    Of two classes, only the second has a column. Without a target there are no columns.
    """
    if rows.y is None:
        return np.empty((len(rows.X), 0)), []
    has_classes = rows.y.dtype.kind != "f" if rows.has_classes is None else rows.has_classes
    if not has_classes:
        return rows.y.astype(np.float64)[:, None], [rows.target]
    codes, classes = pd.factorize(rows.y, sort=True)
    commonest = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:_MOST_CLASSES])
    kept = commonest[1:] if len(classes) == 2 else commonest
    return (codes[:, None] == kept).astype(np.float64), [str(label) for label in classes[kept]]


def is_related(features: np.ndarray, target: np.ndarray) -> bool:
    """Whether the features explain some column of the target beyond chance, by the F test of a regression.

    Encodings of a column that tells nothing are not harmless: they crowd out the columns that do.
    """
    step = 1 + len(target) // _TESTED_ROWS
    features, target = (part[::step] - part[::step].mean(axis=0) for part in (features, target))
    target = target[:, target.any(axis=0)]
    with one_blas_thread():
        coef, _, rank, _ = np.linalg.lstsq(features, target, rcond=1e-6)
        unexplained = ((target - features @ coef) ** 2).sum(axis=0) / (target**2).sum(axis=0)
    spare = len(target) - rank - 1
    if not rank or spare < 1 or not unexplained.size:
        return False
    return bool(betainc(spare / 2, rank / 2, min(unexplained.min(), 1)) * len(unexplained) < _SIGNIFICANCE)
