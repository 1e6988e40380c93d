"""Hold-outs and folds."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import TimeSeriesSplit

from assay.data.reading import Dataset
from assay.data.rows import Rows
from assay.data.splitting import make_folds, split_rows
from assay.errors import InputError
from assay.study import build_study


def rows_of(columns, **settings):
    study = build_study(None, {"target": "y", "kind": "classify"} | settings)
    return Rows.all(Dataset(pd.DataFrame(columns), [], []), study)


def parts(rows, seed=0):
    """The positions that are learned from and scored: by the hold-out, then by each fold."""
    split = split_rows(rows, True, np.random.default_rng(seed))
    folds = split.folds.pairs(rows.take(split.training))
    return [(split.training, split.holdout), *((one.positions, other.positions) for one, other in folds)]


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(2, 10), st.integers(0, 99))
def test_each_row_is_scored_once_and_each_part_has_its_share_of_each_class(sizes, folds, seed):
    sizes = np.array([8, *sizes])
    y = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))
    (training, holdout), *pairs = parts(rows_of({"y": y}, folds=folds), seed)
    assert sorted([*training, *holdout]) == list(range(len(y)))
    assert np.abs(np.bincount(y[holdout], minlength=len(sizes)) - 0.2 * sizes).max() < 1.5
    scored = np.concatenate([scored for _, scored in pairs])
    assert sorted(scored) == [row for row in training if (y[training] == y[row]).sum() > 1]
    counts = np.array([np.bincount(y[scored], minlength=len(sizes)) for _, scored in pairs])
    assert np.ptp(counts, axis=0).max() <= 1
    for learned, scored in pairs:
        assert sorted([*learned, *scored]) == sorted(training)
        assert set(y[learned]) == set(y)


@given(st.integers(4, 40), st.integers(0, 99))
def test_a_group_is_never_on_both_sides(count, seed):
    rng = np.random.default_rng(seed)
    groups = np.r_[np.arange(count), rng.integers(count, size=200)]
    found = parts(rows_of({"y": rng.integers(2, size=len(groups)), "g": groups}, split={"group": "g"}), seed)
    assert sorted(np.concatenate([scored for _, scored in found])) == list(range(len(groups)))
    for learned, scored in found:
        assert len(learned) and len(scored) and not set(groups[learned]) & set(groups[scored])


@pytest.mark.parametrize("seed", range(5))
def test_groups_of_one_class_each_are_spread_over_the_parts(seed):
    groups = np.repeat(np.arange(50), 4)
    for _, scored in parts(rows_of({"y": groups < 10, "g": groups}, split={"group": "g"}), seed):
        assert 4 <= (groups[scored] < 10).sum() <= 8


@given(st.integers(8, 100), st.integers(0, 99))
def test_rows_are_scored_only_by_earlier_ones_whatever_the_order_of_the_file(count, seed):
    days = np.random.default_rng(seed).integers(count, size=150)
    rows = rows_of({"y": days % 2, "t": pd.to_datetime(days, unit="D")}, split={"time": "t"})
    for learned, scored in parts(rows):
        assert days[learned].max() < days[scored].min()
        assert len(learned) == (days < days[scored].min()).sum()


def test_time_folds_match_scikit_learn():
    rows = rows_of({"y": np.arange(60) % 2, "t": np.arange(60)}, split={"time": "t"})
    ours = make_folds(rows, 5, True, np.random.default_rng(0)).pairs(rows)
    assert [[part.positions.tolist() for part in pair] for pair in ours] == [
        [part.tolist() for part in pair] for pair in TimeSeriesSplit(5).split(np.arange(60))
    ]


@pytest.mark.parametrize("rule", ["group", "time"])
def test_too_few_groups_or_times_are_refused_by_name(rule):
    with pytest.raises(InputError, match="'site' has too few distinct values"):
        parts(rows_of({"y": np.arange(40) % 2, "site": np.arange(40) // 20}, split={rule: "site"}))


def test_the_seed_alone_decides_the_split():
    rows = rows_of({"y": np.arange(100) % 3})
    assert parts(rows, 1)[0][1].tolist() == parts(rows, 1)[0][1].tolist() != parts(rows, 2)[0][1].tolist()
