"""A large source's parts on disk, so that the source itself is read only once."""

import pickle
import shutil
import weakref
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import numpy as np

from assay.data.batches import map_batches, scratch_folder
from assay.data.reading.formats.partitions import Partition
from assay.data.reading.notes import Notes
from assay.data.reading.parts import Part, Request

_MOST_CELLS = 4_000_000


class Spooled(NamedTuple):
    """Consecutive rows of the source, in a file."""

    path: Path
    rows: int
    start: int = 0
    """The position of the first."""

    def load(self) -> Part:
        with self.path.open("rb") as file:
            return pickle.load(file)

    def load_rows(self, first: int, stop: int) -> Part:
        """Counted within the piece."""
        part = self.load()
        return replace(part, columns=[cells[first:stop] for cells in part.columns], lines=None)


class _SpooledPartition(NamedTuple):
    pieces: list[Spooled]
    notes: list[str]


class Spool:
    def __init__(self, request: Request, names: list[str]) -> None:
        self.pieces: list[Spooled] = []
        self.rows = 0
        self._request, self._names, self._folder = request, names, scratch_folder()
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    def add_stream(self, parts: Iterable[Part]) -> None:
        self._add(_written(parts, self._folder))

    def add_partitions(self, partitions: list[Partition]) -> dict[str, list[str]]:
        """Read them side by side, and return each file's notes."""
        notes: dict[str, list[str]] = {}
        results = map_batches(partial(_spool_in_reach, self._folder, self._names), partitions)
        for partition, spooled in zip(partitions, results, strict=True):
            spooled = spooled or _spool(self._folder, self._names, partition)
            self._add(spooled.pieces)
            notes.setdefault(partition.file.name, spooled.notes)
        return notes

    def holding(self, positions: range) -> list[Spooled]:
        """The pieces that hold these rows."""
        first = bisect_right(self.pieces, positions.start, key=lambda piece: piece.start) - 1
        return self.pieces[first : bisect_left(self.pieces, positions.stop, key=lambda piece: piece.start)]

    def _add(self, pieces: Iterable[Spooled]) -> None:
        for piece in pieces:
            self._request.check_size(self.rows + piece.rows, len(self._names))
            self.pieces.append(piece._replace(start=self.rows))
            self.rows += piece.rows


def rows_of(part: Part, places: np.ndarray) -> Part:
    """A copy, since a slice would keep all of the part's cells, in memory and in a pickle."""
    lines = None if part.lines is None else part.lines[places]
    return replace(part, columns=[cells.take(places) for cells in part.columns], lines=lines)


def _spool_in_reach(folder: Path, names: list[str], partition: Partition) -> _SpooledPartition | None:
    return _spool(folder, names, partition) if partition.is_in_reach() else None


def _spool(folder: Path, names: list[str], partition: Partition) -> _SpooledPartition:
    notes = Notes()
    pieces = list(_written(partition.parts(names, notes), folder))
    return _SpooledPartition(pieces, notes.sentences())


def _written(parts: Iterable[Part], folder: Path) -> Iterator[Spooled]:
    for part in filter(len, parts):
        size = max(_MOST_CELLS // len(part.names), 1)  # A DataFrame comes as one part.
        for start in range(0, len(part), size):
            piece = (
                part if len(part) <= size else rows_of(part, np.arange(start, min(start + size, len(part))))
            )
            path = folder / uuid4().hex
            with path.open("wb") as file:
                pickle.dump(piece, file, pickle.HIGHEST_PROTOCOL)
            yield Spooled(path, len(piece))
