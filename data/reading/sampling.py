"""Draw a sample from a source that has too many cells to hold. All its parts wait on disk meanwhile."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from assay.data.batches import map_batches
from assay.data.reading.formats import Source, opened, source_parts
from assay.data.reading.formats.folders import Folder, note_files
from assay.data.reading.formats.partitions import partitions_of
from assay.data.reading.parts import Part, Request, spelled, whole
from assay.data.reading.spool import Spool, Spooled, rows_of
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

    target: str | None
    group: str | None = None
    are_classes: Callable[[np.ndarray], bool] = lambda values: False
    """Whether a target with these distinct numbers holds classes."""


@dataclass(frozen=True)
class Overflow:
    """The whole of a source, of which a `Dataset` holds a sample."""

    spool: Spool
    sampled: np.ndarray
    """The positions of the sample's rows."""
    share: float
    """A row's chance to be drawn, unless its class is rare."""
    weights: np.ndarray | None
    """As in `Dataset`."""


class _Lottery(NamedTuple):
    """Each row has a lot between 0 and 1, and is drawn if that is below its class's share."""

    share: float
    target: str | None
    rare_shares: dict[str, float]
    group: str | None
    """The rows of a group have the same lot."""


class _Drawn(NamedTuple):
    part: Part
    positions: np.ndarray
    rare_classes: np.ndarray
    """Each row's place among the rare classes, or -1."""


def whole_or_sample(
    source: Source, request: Request, sampling: Sampling | None
) -> tuple[Part, Overflow | None]:
    with opened(source, request) as open_source, closing(source_parts(open_source, request)) as parts:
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
        spool, partitions = Spool(request, held[0].names), partitions_of(open_source, request)
        if len(partitions) < 2:
            spool.add_stream(chain((held.pop(0) for _ in range(len(held))), parts))
        else:  # Begin again, since the stream has stopped in the middle of some partition.
            held.clear()
            parts.close()
            notes = spool.add_partitions(partitions)
            if isinstance(open_source, Folder):
                note_files(request.notes, notes)
    return _sample(spool, size, request, sampling)


def _sample(spool: Spool, size: int, request: Request, sampling: Sampling) -> tuple[Part, Overflow]:
    classes, bucket_sizes = _census(spool, request, sampling)
    # A few large groups would leave too few to split. Some rows of each serve better.
    group = sampling.group if bucket_sizes.max() <= size / _LEAST_GROUPS else None
    share = size / spool.rows
    rare = {label: rows for label, rows in classes.items() if rows * share < LEAST_CLASS_ROWS}
    rare_shares = {label: LEAST_CLASS_ROWS / rows for label, rows in rare.items()}
    lottery = _Lottery(share, sampling.target, rare_shares, group)
    parts, positions, rare_classes = zip(*map_batches(partial(_draw, lottery), spool.pieces), strict=True)
    weights = _weights(np.concatenate(rare_classes), share * np.array([*rare.values()])) if rare else None
    return whole(parts, request), Overflow(spool, np.concatenate(positions), share, weights)


def _draw(lottery: _Lottery, piece: Spooled) -> _Drawn:
    part = piece.load()
    if lottery.group:
        lots = _buckets(part, lottery.group) / _BUCKETS
    else:  # One sequence of lots for the whole table, however it is cut.
        lots = np.random.Generator(np.random.PCG64(0).advance(piece.start)).random(len(part))
    rare_classes = np.full(len(part), -1)
    if lottery.target and lottery.rare_shares:
        codes, labels = _spellings(part, lottery.target)
        rare_classes = pd.Index(list(lottery.rare_shares)).get_indexer(labels)[codes]
    shares = np.array([*lottery.rare_shares.values(), lottery.share])[rare_classes]
    drawn = np.flatnonzero(lots < shares)
    sample, positions = rows_of(part, drawn), piece.start + drawn
    if sample.lines is None:
        sample = replace(sample, lines=positions + 1)
    return _Drawn(sample, positions, rare_classes[drawn])


def _weights(rare_classes: np.ndarray, fair_sizes: np.ndarray) -> np.ndarray:
    """The rows of a rare class together weigh as much as its fair share of the sample would."""
    drawn_sizes = np.bincount(rare_classes + 1, minlength=len(fair_sizes) + 1)[1:]
    return np.append(fair_sizes / np.maximum(drawn_sizes, 1), 1.0)[rare_classes]


def _census(spool: Spool, request: Request, sampling: Sampling) -> tuple[Counter[str], np.ndarray]:
    """The size of each class, if the target has classes, and of each bucket of groups."""
    classes: Counter[str] = Counter()
    bucket_sizes = np.zeros(_BUCKETS, np.int64)
    target, group = sampling.target, sampling.group
    pieces = spool.pieces if target or group else []
    for class_sizes, buckets in map_batches(partial(_count, target, group), pieces):
        if len(classes) <= _MOST_CLASSES:
            classes.update(class_sizes)
        np.add.at(bucket_sizes, buckets, 1)
    if target is None or len(classes) > _MOST_CLASSES:
        return Counter(), bucket_sizes
    labels = typed(pa.array(list(classes)), Rules(target, labels=True).under(request.reading))
    has_classes = labels.type != "number" or sampling.are_classes(np.asarray(labels.values))
    return classes if has_classes else Counter(), bucket_sizes


def _count(target: str | None, group: str | None, piece: Spooled) -> tuple[dict[str, int], np.ndarray]:
    """The sizes of enough classes to tell whether they are too many, and each row's bucket."""
    part, class_sizes = piece.load(), {}
    if target:
        codes, labels = _spellings(part, target, most=2 * _MOST_CLASSES)
        sizes = pd.Series(np.bincount(codes)[: len(labels)]).groupby(labels, sort=False).sum()
        class_sizes = sizes.to_dict()
    return class_sizes, _buckets(part, group) if group else np.zeros(0, np.intp)


def _spellings(part: Part, name: str, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place among a column's distinct cells, and those as text, since parts may differ in type."""
    cells = dict(zip(column_names(part), part.columns, strict=True)).get(name, pa.nulls(len(part)))
    if pa.types.is_integer(cells.type):  # With a gap, pandas would round long ids to floats.
        cells = pc.fill_null(cells.cast(pa.string()), "")
    codes, distinct = pd.factorize(cells.to_pandas(), use_na_sentinel=False)
    return codes, np.array([spelled(value).strip() for value in distinct[:most].tolist()], object)


def _buckets(part: Part, group: str) -> np.ndarray:
    codes, names = _spellings(part, group)
    return (pd.util.hash_array(names, categorize=False) % _BUCKETS).astype(np.intp)[codes]
