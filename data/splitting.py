"""Divide rows into a hold-out and folds: at random, by strata, by groups or by time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from assay.codec import storable
from assay.data.rows import Rows
from assay.errors import InputError

_LEAST_FOLD_ROWS = 4
_NEVER_SCORED = -1


@storable
@dataclass(frozen=True)
class Folds:
    fold_of_row: np.ndarray
    """The fold that scores each row, or -1 for a row that is only ever trained on."""
    in_time_order: bool = False

    @property
    def count(self) -> int:
        return int(self.fold_of_row.max()) + 1

    @property
    def validated(self) -> np.ndarray:
        """Which rows some fold scores."""
        return self.fold_of_row >= 0

    def pairs(self, rows: Rows) -> list[tuple[Rows, Rows]]:
        """Each fold's training rows and validation rows."""
        pairs = []
        for fold in range(self.count):
            train = self.fold_of_row < fold if self.in_time_order else self.fold_of_row != fold
            validation = self.fold_of_row == fold
            pairs.append((rows.take(np.flatnonzero(train)), rows.take(np.flatnonzero(validation))))
        return pairs

    def gather(self, by_fold: list[np.ndarray]) -> np.ndarray:
        """Put each fold's values at its validation rows, and NaN at the rows of no fold."""
        values = np.full((len(self.fold_of_row), *by_fold[0].shape[1:]), np.nan)
        for fold, own in enumerate(by_fold):
            values[self.fold_of_row == fold] = own
        return values


@storable
@dataclass(frozen=True)
class Split:
    training: np.ndarray
    holdout: np.ndarray
    folds: Folds
    """Of the training rows."""

    @property
    def all_rows(self) -> np.ndarray:
        return np.union1d(self.training, self.holdout)


def split_rows(rows: Rows, stratify: bool, rng: np.random.Generator) -> Split:
    share, nothing = rows.study.split.holdout, rows.positions[:0]
    if share == 0 and len(rows) < 2 * _LEAST_FOLD_ROWS:
        return Split(rows.positions, nothing, Folds(np.full(len(rows), _NEVER_SCORED, np.int8)))
    training, holdout = hold_out(rows, share, stratify, rng) if share else (rows, rows.take(nothing))
    folds = make_folds(training, rows.study.fold_count(len(training)), stratify, rng)
    return Split(training.positions, holdout.positions, folds)


def hold_out(rows: Rows, share: float, stratify: bool, rng: np.random.Generator) -> tuple[Rows, Rows]:
    """The rows to learn from, and about `share` of the rows to score."""
    if (units := _units(rows, stratify, rng)) is not None:
        held = _blocks(rows, units, np.array([1 - share])) == 1
    else:
        order = _dealing_order(rows, stratify, rng)
        count = max(1, round(share * len(order)))
        held = np.zeros(len(rows), bool)
        held[order[((np.arange(count) + rng.random()) * len(order) / count).astype(np.intp)]] = True
    return rows.take(np.flatnonzero(~held)), rows.take(np.flatnonzero(held))


def make_folds(rows: Rows, count: int, stratify: bool, rng: np.random.Generator) -> Folds:
    """`count` folds, or fewer where there are too few rows, groups or times."""
    count = max(2, min(count, len(rows) // _LEAST_FOLD_ROWS))
    if (units := _units(rows, stratify, rng)) is None:
        order = _dealing_order(rows, stratify, rng)
        fold_of_row = np.full(len(rows), _NEVER_SCORED, np.int8)
        fold_of_row[order] = np.arange(len(order)) % count
        return Folds(fold_of_row)
    if rows.study.split.group:
        return Folds(_blocks(rows, units, np.arange(1, count) / count))
    # The earliest block is only learned from.
    return Folds(_blocks(rows, units, np.arange(1, count + 1) / (count + 1)) - 1, in_time_order=True)


def _dealing_order(rows: Rows, stratify: bool, rng: np.random.Generator) -> np.ndarray:
    """Shuffled, then class by class, so that dealing the rows out gives each part its share of each class.

    Unlike scikit-learn's splitters, this takes classes of any size. A class's only row is never dealt:
    a model that lacked it could not be right about it.
    """
    order = rng.permutation(len(rows))
    if not stratify:
        return order
    classes = pd.factorize(rows.column(str(rows.study.target)))[0][order]
    repeated = np.bincount(classes)[classes] > 1
    if repeated.sum() < 2:
        return order
    return order[repeated][np.argsort(classes[repeated], kind="stable")]


def _units(rows: Rows, stratify: bool, rng: np.random.Generator) -> np.ndarray | None:
    """Each row's unit, numbered in time order or at random. A unit is never divided."""
    split = rows.study.split
    if split.group:
        groups = pd.factorize(rows.column(split.group))[0]
        classes = pd.factorize(rows.column(str(rows.study.target)))[0] if stratify else np.zeros_like(groups)
        return _interleaved(groups, classes, rng)[groups]
    if split.time:
        return pd.factorize(rows.column(split.time), sort=True)[0]
    return np.argsort(np.argsort(rows.positions)) if rows.study.layout.window else None


def _interleaved(groups: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random place for each group, with the groups of each class spread evenly over the places.

    A group counts for the rarest class that it holds, which is the one that a part could come to lack.
    """
    rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))
    strata = np.full(groups.max() + 1, len(rarity))
    np.minimum.at(strata, groups, rarity[classes])
    keys = np.empty(len(strata))
    for stratum in np.unique(strata):
        members = rng.permutation(np.flatnonzero(strata == stratum))
        keys[members] = (np.arange(len(members)) + rng.random()) / len(members)
    return np.argsort(np.argsort(keys))


def _blocks(rows: Rows, units: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Cut the units into runs that end nearest to these shares of the rows. No run is empty."""
    ends = np.cumsum(np.bincount(units))[:-1] / len(units)
    if len(ends) == 0:
        column = rows.study.split.group or rows.study.split.time
        raise InputError(
            f"{column!r} has too few distinct values to give a hold-out and folds. Split by another column."
        )
    cuts = np.unique([np.abs(ends - share).argmin() for share in shares])
    return cuts.searchsorted(units).astype(np.int8)
