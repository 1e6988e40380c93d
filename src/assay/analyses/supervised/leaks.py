"""Findings that a score is too good to be true."""

import numpy as np
import pandas as pd

from assay.blocks import Finding
from assay.data.information import coarse_codes
from assay.data.reading import Dataset
from assay.data.rows import Rows
from assay.data.splitting import Split
from assay.language import counted, listed, say
from assay.study import Study

_MOST_CELLS = 1_000_000
_LEAST_ROWS = 30
# The share of the baseline's error that one column must remove to be suspect.
_GIVEAWAY = 0.975
# With fewer changes of class down the shuffled rows, some column sorts them by luck.
_LEAST_CHANGES = 8
_COPIED_SHARE = 0.02


def giveaways(rows: Rows, has_classes: bool, rng: np.random.Generator) -> list[Finding]:
    """Columns from which alone the target can be read off, by copying it from the row with the next value."""
    sample = rows.sample(max(2_000, min(20_000, _MOST_CELLS // max(len(rows.features), 1))), rng)
    if len(sample) < _LEAST_ROWS or rows.study.layout.window:
        return []
    # Shuffled, or a table sorted by its target would make every tied column look telling.
    sample = sample.take(rng.permutation(len(sample)))
    y = pd.factorize(sample.labels)[0] if has_classes else pd.Series(sample.labels).rank().to_numpy()

    def error(order: np.ndarray) -> float:
        steps = np.diff(y[order])
        if not has_classes:
            return float(np.abs(steps).mean())
        return float(max(0, np.count_nonzero(steps) - y.max()) / len(steps))  # Some changes are unavoidable.

    chance = error(np.arange(len(y)))
    if has_classes and chance * len(y) < _LEAST_CHANGES:
        return []
    suspects = []
    for name, column in sample.X.items():
        if name == rows.time_feature:  # It is known in advance, however closely the target follows it.
            continue
        keys = (
            column.to_numpy() if column.dtype.kind in "fiuM" else _by_typical_target(column, y, has_classes)
        )
        if keys is not None and error(np.argsort(keys, kind="stable")) < (1 - _GIVEAWAY) * chance:
            suspects.append(name)
    if not suspects:
        return []
    message = say(
        "The target {target!r} can be read off from {columns} alone. If that is recorded with or after the "
        "target, every score here is too good.",
        target=rows.study.target,
        columns=listed(suspects),
    )
    remedy = say(
        "Unless it is known at prediction time, leave it out with columns.{name}.role=text.", name=suspects[0]
    )
    return [Finding("target_leak", message, remedy, "critical")]


def _by_typical_target(column: pd.Series, y: np.ndarray, has_classes: bool) -> np.ndarray | None:
    """Order the categories by their target. None if they are so many that this would always succeed."""
    codes = coarse_codes(column, 0)
    if 3 * codes.max() > len(codes):
        return None
    typical = pd.Series(y).groupby(codes).transform("first" if has_classes else "mean").to_numpy()
    return typical * (codes.max() + 1) + codes


def duplicates(data: Dataset, study: Study, split: Split, rng: np.random.Generator) -> list[Finding]:
    """Held-out rows that training also has, beyond the number that few distinct values would explain."""
    if not len(split.holdout):
        return []
    features = [column.name for column in Rows.all(data, study).features]
    positions = np.concatenate([split.training, split.holdout])
    mixed = rng.permutation(len(positions))
    real, shuffled = np.zeros((2, len(positions)), np.uint64)
    for name in [*features, study.target]:
        hashes = pd.util.hash_pandas_object(data.frame[name], index=False).to_numpy()[positions]
        real = real * np.uint64(1_000_003) + hashes
        shuffled = shuffled * np.uint64(1_000_003) + np.roll(hashes[mixed], rng.integers(len(hashes)))
    copied, by_chance = (
        int(pd.Index(keys[len(split.training) :]).isin(keys[: len(split.training)]).sum())
        for keys in (real, shuffled)
    )
    if copied < max(3, _COPIED_SHARE * len(split.holdout), 2 * by_chance):
        return []
    message = say(
        "Training has exact duplicates of {rows} of the hold-out ({share:.0%}). If they are copies of one "
        "case, the scores reward memory and are too good.",
        rows=counted(copied, "row"),
        share=copied / len(split.holdout),
    )
    return [
        Finding(
            "duplicate_rows",
            message,
            say("Remove the copies, or keep related rows together with split.group."),
        )
    ]
