"""Draw a sample from a source that has too many cells to hold. All its parts wait on disk meanwhile."""

import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from assay.data.reading.parts import Part, Request, spelled, whole
from assay.data.reading.values import column_names
from assay.data.reading.values.cells import typed
from assay.data.reading.values.records import Rules

LEAST_CLASS_ROWS = 100
"""A class keeps about this many rows, or all that it has."""
_LEAST_ROWS = 1_000
_MOST_CLASSES = 500
_BUCKETS = 2**20
_LEAST_GROUPS = 200


class Sampling(NamedTuple):
    """What a sample must respect. Its rows always keep their order."""

    target: str
    group: str | None
    are_classes: Callable[[np.ndarray], bool]
    """Whether a target with these distinct numbers holds classes."""


class Spool:
    """Parts in a nameless temporary file, so that the source itself is read only once."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._parts = self.rows = 0

    def add(self, part: Part) -> None:
        pickle.dump(part, self._file, pickle.HIGHEST_PROTOCOL)
        self._parts, self.rows = self._parts + 1, self.rows + len(part)

    def __iter__(self) -> Iterator[Part]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._parts))

    def __del__(self) -> None:
        self._file.close()


@dataclass(frozen=True)
class Overflow:
    """The whole of a source, of which a `Dataset` holds a sample."""

    parts: Spool
    sampled: np.ndarray
    """The positions of the sample's rows."""
    share: float
    """A row's chance to be drawn, unless its class is rare."""


def whole_or_sample(
    parts: Iterator[Part], request: Request, sampling: Sampling | None
) -> tuple[Part, Overflow | None]:
    if sampling is None:
        return whole(parts, request), None
    held, rows = [], 0
    for part in parts:
        held.append(part)
        rows += len(part)
        size = max(request.reading.max_cells // max(len(part.names), 1), _LEAST_ROWS)
        if rows > size:
            break
    else:
        return whole(held, request), None
    spool = Spool()
    for part in filter(len, chain((held.pop(0) for _ in range(len(held))), parts)):
        request.check_size(spool.rows + len(part), len(part.names))
        spool.add(part)
    return _sample(spool, size, request, sampling)


def _sample(spool: Spool, size: int, request: Request, sampling: Sampling) -> tuple[Part, Overflow]:
    """Each row has a lot between 0 and 1, and is drawn if that is below its class's share."""
    classes, bucket_sizes = _census(spool, request, sampling)
    # A few large groups would leave too few to split. Some rows of each serve better.
    group = sampling.group if bucket_sizes.max() <= size / _LEAST_GROUPS else None
    share, rng = size / spool.rows, np.random.default_rng(0)
    rare = {
        label: LEAST_CLASS_ROWS / rows for label, rows in classes.items() if rows * share < LEAST_CLASS_ROWS
    }
    pieces, positions, done = [], [], 0
    for part in spool:
        lots = _buckets(part, group) / _BUCKETS if group else rng.random(len(part))
        shares: float | np.ndarray = share
        if rare:
            codes, labels = _spellings(part, sampling.target)
            shares = np.array([rare.get(label, share) for label in labels])[codes]
        drawn = np.flatnonzero(lots < shares)
        lines = done + drawn + 1 if part.lines is None else part.lines[drawn]
        pieces.append(replace(part, columns=[cells.take(drawn) for cells in part.columns], lines=lines))
        positions.append(done + drawn)
        done += len(part)
    return whole(pieces, request), Overflow(spool, np.concatenate(positions), share)


def _census(spool: Spool, request: Request, sampling: Sampling) -> tuple[Counter[str], np.ndarray]:
    """The size of each class, if the target has classes, and of each bucket of groups."""
    classes: Counter[str] = Counter()
    bucket_sizes = np.zeros(_BUCKETS, np.int64)
    for part in spool:
        if len(classes) <= _MOST_CLASSES:
            codes, labels = _spellings(part, sampling.target)
            for label, rows in zip(labels, np.bincount(codes).tolist(), strict=True):
                classes[label] += rows
        if sampling.group:
            np.add.at(bucket_sizes, _buckets(part, sampling.group), 1)
    if len(classes) > _MOST_CLASSES:
        return Counter(), bucket_sizes
    found = typed(pa.array(list(classes)), Rules(sampling.target, labels=True).under(request.reading))
    has_classes = found.type != "number" or sampling.are_classes(np.asarray(found.values))
    return classes if has_classes else Counter(), bucket_sizes


def _spellings(part: Part, name: str) -> tuple[np.ndarray, list[str]]:
    """Each row's place among a column's distinct cells, as text, since batches may differ in type."""
    cells = dict(zip(column_names(part), part.columns, strict=True)).get(name, pa.nulls(len(part)))
    codes, distinct = pd.factorize(cells.to_pandas(), use_na_sentinel=False)
    return codes, [spelled(value).strip() for value in distinct.tolist()]


def _buckets(part: Part, group: str) -> np.ndarray:
    codes, names = _spellings(part, group)
    return (pd.util.hash_array(np.array(names, object)) % _BUCKETS).astype(np.intp)[codes]
