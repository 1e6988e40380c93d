"""Every row of a table that is too large to hold, in a file that gives a column or a batch at a time."""

import hashlib
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from assay.data.batches import Result, map_batches
from assay.data.reading import Dataset
from assay.data.reading.new_rows import read_parts
from assay.data.reading.parts import Request
from assay.language import counted, say
from assay.study.reading import Reading

_BLOCK_CELLS = 2_000_000


@dataclass(frozen=True)
class AllRows:
    """Like a frame, it has `len`, `columns`, `in` and `[name]`.

    The file is Arrow's. Each block of rows is shuffled, so that a slice of every block is a random batch.
    Two last columns hold each row's position, and whether it is in the sample.
    """

    path: Path

    @classmethod
    def write(cls, sample: Dataset, reading: Reading) -> tuple[Self, list[str]]:
        """Read every row as the sample's were read. The notes name what did not fit.

        The file is temporary. Move it to keep it.
        """
        assert sample.overflow
        path, overflow = Path(tempfile.mkdtemp(prefix="assay-"), "rows.arrow"), sample.overflow
        written = cls(path)
        weakref.finalize(written, shutil.rmtree, path.parent)
        # An id is copied as it is written, in a type that may differ from batch to batch.
        columns = [
            replace(column, role="feature", type="text" if column.type == "category" else column.type)
            if column.role == "id"
            else column
            for column in sample.columns
        ]
        fields = [_field(sample.frame[column.name], column.type) for column in columns]
        problems: list[tuple[int, str]] = []
        unfit = 0

        def tables() -> Iterator[pa.Table]:
            nonlocal unfit
            done = 0
            for batch in read_parts(overflow.parts, columns, Request(reading)):
                if batch.problems and not problems:
                    problems.append(min((done + row + 1, why) for row, why in batch.problems.items()))
                unfit, done = unfit + len(batch.problems), done + len(batch.frame)
                cells = [pa.array(batch.frame[each.name]).cast(each.type, safe=False) for each in fields]
                yield pa.table(cells, pa.schema(fields))

        schema = pa.schema([*fields, ("position", pa.int64()), ("sampled", pa.bool_())])
        rng, done = np.random.default_rng(0), 0
        metadata = {"rows": str(overflow.parts.rows), "share": repr(overflow.share)}
        with pa.ipc.new_file(str(path), schema.with_metadata(metadata)) as writer:
            for block in _blocks(tables(), max(_BLOCK_CELLS // len(fields), 1_000)):
                order = rng.permutation(len(block))
                first, last = overflow.sampled.searchsorted([done, done + len(block)])
                sampled = np.isin(done + order, overflow.sampled[first:last])
                cells = [column.combine_chunks() for column in block.take(order).columns]
                writer.write_batch(pa.record_batch([*cells, done + order, sampled], schema))
                done += len(block)
        notes = [
            say(
                "In the whole table, a cell that does not fit its column was read as missing in {rows}. "
                "In row {row:,}: {problem}",
                rows=counted(unfit, "row"),
                row=row,
                problem=problem,
            )
            for row, problem in problems
        ]
        return written, notes

    def __len__(self) -> int:
        return int(self._schema.metadata[b"rows"])

    @property
    def share(self) -> float:
        """A row's chance to be in the sample, unless its class is rare."""
        return float(self._schema.metadata[b"share"])

    @property
    def columns(self) -> pd.Index:
        return pd.Index(self._schema.names[:-2])

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> pd.Series:
        """One whole column, in the source's order."""
        place, pieces = self.columns.get_loc(name), []
        for block in self._stored_blocks():
            cells = block.column(place).take(np.argsort(block.column(block.num_columns - 2)))
            pieces.append(self._as_read(cells, place))
        return pa.chunked_array(pieces).to_pandas().rename(name)

    def map(
        self,
        function: Callable[[pd.DataFrame], Result],
        columns: Sequence[str] | None = None,
        outside_sample: bool = False,
    ) -> Iterator[Result]:
        """Apply a function to each batch, as `map_batches` does. The batches depend on the table alone.

        A batch keeps the source's order, and its index gives the rows' positions. Its categories are its own.
        With `outside_sample`, it lacks the sample's rows, and may be empty.
        """
        with pa.OSFile(str(self.path)) as file:
            numbers = range(pa.ipc.open_file(file).num_record_batches)
        names = self.columns.tolist() if columns is None else list(columns)
        return map_batches(partial(_apply, function, self.path, names, outside_sample), numbers)

    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]

    def outside_sample(self, count: int) -> Iterator[pd.DataFrame]:
        """The rows that the sample lacks, dealt at random into this many batches."""
        for number in range(count):
            yield self._batch(number, count)

    def _batch(self, number: int, count: int) -> pd.DataFrame:
        pieces = []
        for block in self._stored_blocks():
            piece = block[len(block) * number // count : len(block) * (number + 1) // count]
            pieces.append(piece.take(np.flatnonzero(~np.asarray(piece.column(piece.num_columns - 1)))))
        table = pa.Table.from_batches(pieces)
        columns = [self._as_read(cells, place) for place, cells in enumerate(table.columns[:-2])]
        return pa.table(columns, self.columns.tolist()).to_pandas()

    def _as_read(self, cells: Any, place: int) -> Any:
        is_category = self._schema.field(place).metadata[b"type"] == b"category"
        return cells.dictionary_encode() if is_category else cells

    @cached_property
    def _schema(self) -> pa.Schema:
        with pa.OSFile(str(self.path)) as file:
            return pa.ipc.open_file(file).schema

    def _stored_blocks(self) -> Iterator[pa.RecordBatch]:
        """Each is mapped anew, so that the pages that were read do not pile up in this process's memory."""
        number, count = 0, 1
        while number < count:
            with pa.memory_map(str(self.path)) as file:
                reader = pa.ipc.open_file(file)
                yield reader.get_batch(number)
                number, count = number + 1, reader.num_record_batches


def _apply(
    function: Callable[[pd.DataFrame], Result],
    path: Path,
    names: list[str],
    outside_sample: bool,
    number: int,
) -> Result:
    table = AllRows(path)
    with pa.memory_map(str(path)) as file:
        block = pa.ipc.open_file(file).get_batch(number)
        positions, sampled = (np.asarray(cells) for cells in block.columns[-2:])
        order = np.argsort(positions)
        order = order[~sampled[order]] if outside_sample else order
        places = table.columns.get_indexer(names).tolist()
        cells = [table._as_read(block.column(place).take(order), place) for place in places]
        frame = pa.table(cells, names).to_pandas().set_axis(pd.Index(positions[order]))
    return function(frame)


def _field(values: pd.Series, column_type: str) -> pa.Field:
    kinds = {"number": pa.float64(), "category": pa.large_string(), "text": pa.large_string()}
    kind = kinds.get(column_type) or pa.from_numpy_dtype(values.dtype)
    return pa.field(str(values.name), kind, metadata={"type": column_type})


def _blocks(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Of one size, so that the file does not depend on how the source was cut."""
    held = None
    for table in tables:
        held = table if held is None else pa.concat_tables([held, table])
        while len(held) >= size:
            yield held[:size]
            held = held[size:]
    if held is not None and len(held):
        yield held
