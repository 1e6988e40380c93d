"""Which rows a run's models learned from, as hashes, so that a later table's rows can be recognised."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from assay.codec import storable
from assay.data.rows import Rows

EVERY_MODEL, NO_MODEL = -2, -1
"""In place of the number of the one model that left a row out."""

_BANDS = 6
_MOST_REPEATED = 0.1
"""Where more rows than this repeat another in some columns, a match on those does not mean the same row."""
_BEYOND_CHANCE = 3
_SAME_TABLE = 0.9
_BLANK = np.uint64(0)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@storable
@dataclass(frozen=True)
class LearnedRows:
    left_out_by: np.ndarray
    """For each row, the model that did not learn from it: its number, `EVERY_MODEL` or `NO_MODEL`."""
    columns: list[str]
    bands: np.ndarray
    """For each row, a hash of each band of `columns`. An edited cell changes one of them."""
    targets: np.ndarray
    keys: dict[str, np.ndarray]
    """The hashes of the group column and of the id columns."""
    group: str | None
    latest: tuple[str, float] | None
    """Under a time split, its column and the latest time that was learned from."""

    @classmethod
    def of(cls, rows: Rows, left_out_by: np.ndarray) -> Self:
        split, columns = rows.study.split, [column.name for column in rows.features]
        latest = None
        if split.time and not split.group:
            latest = split.time, float(_times(rows, split.time)[left_out_by != EVERY_MODEL].max())
        return cls(
            left_out_by.astype(np.int8),
            columns,
            _band_hashes(rows, columns),
            _target_hashes(rows),
            {name: key_hashes(rows.column(name)) for name in key_names(rows)},
            split.group,
            latest,
        )

    def recognise(self, rows: Rows, keys: Sequence[str]) -> np.ndarray:
        """`left_out_by` for the rows of another table. `keys` are the id and group columns to go by."""
        bands, keys = _band_hashes(rows, self.columns), [name for name in keys if name in self.keys]
        has_id = any(name != self.group for name in keys)
        is_distinctive = _repeated_share(_combined(self.bands)) <= _MOST_REPEATED
        # Among a few categories a fresh row looks like an old one, so there only an id tells them apart.
        matches = np.full(len(rows), -1) if has_id and not is_distinctive else self._matches(rows, bands)
        is_matched, by_keys = matches >= 0, np.full(len(rows), EVERY_MODEL)
        has_known_key = np.zeros(len(rows), bool)
        for name in keys:
            old, new = self.keys[name], key_hashes(rows.column(name))
            same_key = old[matches[is_matched]] == new[is_matched]
            was_renumbered = name != self.group and is_matched.mean() > 0.5 and same_key.mean() < 0.5
            if not was_renumbered:
                units = unit_codes(np.append(old, new))
                by_keys = shared_by_unit(np.append(self.left_out_by, by_keys), units)[len(old) :]
                has_known_key |= units[len(old) :] <= units[: len(old)].max()
        found = np.where(is_matched & ~has_known_key, self.left_out_by[matches], by_keys)
        if self.latest and self.latest[0] in rows.data.frame:
            found[~(_times(rows, self.latest[0]) > self.latest[1])] = NO_MODEL
        return found

    def count_copies(self, rows: Rows) -> int:
        """How many of these rows the table had, with the same target. 0 where equal rows arise by chance."""
        has_columns = all(name in rows.data.frame for name in self.columns)
        if not has_columns or _repeated_share(_combined(self.bands)) > _MOST_REPEATED:
            return 0
        return int((self._copies(rows, _band_hashes(rows, self.columns)) >= 0).sum())

    def _copies(self, rows: Rows, bands: np.ndarray) -> np.ndarray:
        return _paired(
            _combined(np.column_stack([self.bands, self.targets])),
            _combined(np.column_stack([bands, _target_hashes(rows)])),
        )

    def _matches(self, rows: Rows, bands: np.ndarray) -> np.ndarray:
        """Each row's place among the learned ones, or -1. No learned row is matched twice."""
        # The target tells equal rows apart in a table that was only shuffled or extended. In a fresh sample
        # it would pick, for each row, a model that lacks one example of the right answer.
        matches = self._copies(rows, bands)
        if (matches >= 0).sum() < _SAME_TABLE * min(len(bands), len(self.bands)):
            matches[:] = -1
        for chosen in _choices_of_bands(bands.shape[1]):
            new = np.flatnonzero(matches < 0)
            old = np.flatnonzero(np.bincount(matches + 1, minlength=len(self.bands) + 1)[1:] == 0)
            if not len(new) or not len(old):
                break
            hashes = _combined(self.bands[:, chosen])
            is_whole, repeated = len(chosen) == bands.shape[1], _repeated_share(hashes)
            if is_whole or repeated <= _MOST_REPEATED:
                pairs = _paired(hashes[old], _combined(bands[new][:, chosen]))
                by_chance = 2 * repeated * len(new) * len(old) / len(hashes)
                if is_whole or (pairs >= 0).sum() > _BEYOND_CHANCE * by_chance:
                    matches[new] = np.where(pairs < 0, -1, old[pairs])
        return matches


def key_names(rows: Rows) -> list[str]:
    """The group column, then the id columns."""
    ids = [column.name for column in rows.data.columns if column.role == "id"]
    return list(dict.fromkeys(filter(None, [rows.study.split.group, *ids])))


def key_hashes(column: pd.Series) -> np.ndarray:
    """Of the keys as text, since a column of numbers is read as text once it holds one word."""
    codes, distinct = pd.factorize(column)
    texts = pd.Series(distinct).convert_dtypes().astype(str).to_numpy(object)
    return np.append(pd.util.hash_array(texts, categorize=False), _BLANK)[codes]


def unit_codes(hashes: np.ndarray) -> np.ndarray:
    """A number for each key. A row without a key is a unit of its own."""
    return pd.factorize(np.where(hashes == _BLANK, np.arange(len(hashes), dtype=np.uint64), hashes))[0]


def shared_by_unit(left_out_by: np.ndarray, units: np.ndarray) -> np.ndarray:
    """For each row, the model that left out its whole unit.

    >>> shared_by_unit(np.array([0, EVERY_MODEL, 0, 1, EVERY_MODEL]), np.array([0, 0, 1, 1, 2])).tolist()
    [0, 0, -1, -1, -2]
    """
    learned = left_out_by != EVERY_MODEL
    lowest, highest = np.full(units.max() + 1, np.iinfo(np.int8).max), np.full(units.max() + 1, EVERY_MODEL)
    np.minimum.at(lowest, units[learned], left_out_by[learned])
    np.maximum.at(highest, units[learned], left_out_by[learned])
    return np.where(highest <= lowest, highest, NO_MODEL)[units]


def _choices_of_bands(count: int) -> Iterator[list[int]]:
    """All the bands; then all but one, all but two, and each alone."""
    for size in dict.fromkeys([count, count - 1, count - 2, 1]):
        if size > 0:
            yield from map(list, combinations(range(count), size))


def _paired(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Match the first occurrence of a hash with its first, the second with its second, and so on."""

    def numbered(hashes: np.ndarray) -> np.ndarray:
        return hashes + pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)

    places = pd.Series(np.arange(len(old)), numbered(old))
    return places[~places.index.duplicated()].reindex(numbered(new), fill_value=-1).to_numpy(copy=True)


def _repeated_share(hashes: np.ndarray) -> float:
    return 1 - len(pd.unique(hashes)) / len(hashes)


def _combined(hashes: np.ndarray) -> np.ndarray:
    total = np.zeros(len(hashes), np.uint64)
    for column in hashes.T:
        total = (total + column) * _MIXER
    return total


def _band_hashes(rows: Rows, names: list[str]) -> np.ndarray:
    bands = np.zeros((min(_BANDS, max(len(names), 1)), len(rows)), np.uint64)
    for place, name in enumerate(names):
        band = place * len(bands) // len(names)
        bands[band] = (bands[band] + _cell_hashes(rows.column(name))) * _MIXER
    return (bands.T >> np.uint64(32)).astype(np.uint32)


def _target_hashes(rows: Rows) -> np.ndarray:
    return _band_hashes(rows, [name for name in [rows.study.target] if name and name in rows.data.frame])[
        :, 0
    ]


def _cell_hashes(column: pd.Series) -> np.ndarray:
    """Whole numbers are hashed as floats, which their column becomes with a gap."""
    if column.dtype.kind not in "fiubM":
        return key_hashes(column)
    return np.where(column.isna(), _BLANK, pd.util.hash_array(_as_numbers(column) + 0.0))


def _times(rows: Rows, name: str) -> np.ndarray:
    column = rows.column(name)
    return _as_numbers(column) if column.dtype.kind in "fiuM" else np.full(len(rows), np.nan)


def _as_numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "M":
        return (column - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    return column.to_numpy(np.float64)
