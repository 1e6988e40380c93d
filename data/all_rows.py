"""Every row of a table that is too large to hold, in a file that gives a batch or a column at a time."""

import hashlib
import shutil
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from assay.data.batches import Result, map_batches, scratch_folder
from assay.data.columns import Column
from assay.data.reading import Dataset
from assay.data.reading.new_rows import read_parts
from assay.data.reading.parts import Request
from assay.data.reading.sampling import Overflow
from assay.data.reading.spool import Spooled
from assay.language import counted, say
from assay.study.reading import Reading

_BLOCK_CELLS = 2_000_000
_LEAST_BLOCK_ROWS = 1_000
_MOST_BATCH_ROWS = 1_000_000
_POSITION, _SAMPLED = -2, -1
"""The places of the two columns that follow the table's own."""


@dataclass(frozen=True)
class AllRows:
    """Like a frame, it has `len`, `columns`, `count`, `in` and `[name]`.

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
        overflow, written = sample.overflow, cls(scratch_folder() / "rows.arrow")
        weakref.finalize(written, shutil.rmtree, written.path.parent, ignore_errors=True)
        columns = list(map(_with_fixed_type, sample.columns))
        fields = [_field(sample.frame[column.name], column.type) for column in columns]
        schema = pa.schema([*fields, ("position", pa.int64()), ("sampled", pa.bool_())])
        blocks = map_batches(partial(_typed_block, columns, reading, schema), _blocks(overflow, len(columns)))
        metadata = {"rows": str(overflow.spool.rows), "share": repr(overflow.share)}
        unfit_rows, first_problem = 0, None
        with pa.ipc.new_file(str(written.path), schema.with_metadata(metadata)) as writer:
            for block in blocks:
                writer.write_batch(block.cells)
                unfit_rows += block.unfit_rows
                first_problem = first_problem or block.first_problem
        if first_problem is None:
            return written, []
        position, problem = first_problem
        note = say(
            "In the whole table, a cell that does not fit its column was read as missing in {rows}. "
            "In row {row:,}: {problem}",
            rows=counted(unfit_rows, "row"),
            row=position + 1,
            problem=problem,
        )
        return written, [note]

    def __len__(self) -> int:
        return int(self._schema.metadata[b"rows"])

    @property
    def share(self) -> float:
        """A row's chance to be in the sample, unless its class is rare."""
        return float(self._schema.metadata[b"share"])

    @property
    def columns(self) -> pd.Index:
        return pd.Index(self._schema.names[:_POSITION])

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> pd.Series:
        """One whole column, in the source's order."""
        batches = (self._in_order([number], [name]) for number in range(self._block_count))
        return pa.concat_tables(cells for cells, _ in batches).column(0).to_pandas().rename(name)

    def count(self) -> pd.Series:
        """The number of values in each column. The file has these at hand."""
        blocks = map(self._block, range(self._block_count))
        gaps = sum(np.array([cells.null_count for cells in block.columns[:_POSITION]]) for block in blocks)
        return pd.Series(len(self) - gaps, self.columns)

    def map(
        self,
        function: Callable[[pd.DataFrame], Result],
        columns: Sequence[str] | None = None,
        outside_sample: bool = False,
    ) -> Iterator[Result]:
        """Apply a function to each batch, as `map_batches` does. The batches depend on the table alone.

        A batch keeps the source's order, and its index gives the rows' positions. Its categories are its own.
        One of fewer columns has more rows. With `outside_sample`, it lacks the sample's, and may be empty.
        """
        names = self.columns.tolist() if columns is None else list(columns)
        batch_rows = min(_BLOCK_CELLS // max(len(names), 1), _MOST_BATCH_ROWS)
        step = max(batch_rows // len(self._block(0)), 1)
        numbers = range(self._block_count)
        batches = [numbers[start : start + step] for start in numbers[::step]]
        return map_batches(partial(AllRows(self.path)._apply, function, names, outside_sample), batches)

    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]

    def outside_sample(self, count: int) -> Iterator[pd.DataFrame]:
        """The rows that the sample lacks, dealt at random into this many batches."""
        for number in range(count):
            yield self._dealt(number, count)

    def _dealt(self, number: int, count: int) -> pd.DataFrame:
        pieces = []
        for block in map(self._block, range(self._block_count)):
            piece = block[len(block) * number // count : len(block) * (number + 1) // count]
            pieces.append(piece.take(np.flatnonzero(~np.asarray(piece.columns[_SAMPLED]))))
        return self._with_categories(pieces, self.columns.tolist()).to_pandas()

    def _apply(
        self,
        function: Callable[[pd.DataFrame], Result],
        names: list[str],
        outside_sample: bool,
        numbers: Sequence[int],
    ) -> Result:
        cells, positions = self._in_order(numbers, names, outside_sample)
        return function(cells.to_pandas().set_axis(pd.Index(positions)))

    def _in_order(
        self, numbers: Sequence[int], names: list[str], outside_sample: bool = False
    ) -> tuple[pa.Table, np.ndarray]:
        """Some columns of some blocks, and the positions of their rows."""
        width = len(self._schema)
        places = [*self.columns.get_indexer(names).tolist(), width + _POSITION, width + _SAMPLED]
        pieces, positions = [], []
        for number in numbers:
            block = self._block(number).select(places)
            shuffled, sampled = np.asarray(block.columns[_POSITION]), np.asarray(block.columns[_SAMPLED])
            order = np.empty(len(block), np.intp)
            order[shuffled - shuffled.min()] = np.arange(len(block))
            order = order[~sampled[order]] if outside_sample else order
            pieces.append(block.take(order))
            positions.append(shuffled[order])
        return self._with_categories(pieces, names), np.concatenate(positions)

    @staticmethod
    def _with_categories(pieces: list[pa.RecordBatch], names: list[str]) -> pa.Table:
        """`names` are those of the pieces' first columns."""
        table = pa.Table.from_batches(pieces)
        is_category = [table.field(place).metadata[b"type"] == b"category" for place in range(len(names))]
        pairs = zip(table.columns, is_category, strict=False)
        return pa.table([cells.dictionary_encode() if encode else cells for cells, encode in pairs], names)

    @cached_property
    def _schema(self) -> pa.Schema:
        with pa.OSFile(str(self.path)) as file:
            return pa.ipc.open_file(file).schema

    @cached_property
    def _block_count(self) -> int:
        with pa.OSFile(str(self.path)) as file:
            return pa.ipc.open_file(file).num_record_batches

    def _block(self, number: int) -> pa.RecordBatch:
        """Each is mapped anew, so that the pages that were read do not pile up in this process's memory."""
        with pa.memory_map(str(self.path)) as file:
            return pa.ipc.open_file(file).get_batch(number)


def each_batch(
    table: pd.DataFrame | AllRows, function: Callable[[pd.DataFrame], Result], columns: Sequence[str]
) -> Iterator[Result]:
    """A table in memory is one batch."""
    return (
        table.map(function, columns) if isinstance(table, AllRows) else iter([function(table[list(columns)])])
    )


class _Block(NamedTuple):
    """Rows to store together."""

    positions: range
    pieces: list[Spooled]
    sampled: np.ndarray
    """The positions of those in the sample."""


class _TypedBlock(NamedTuple):
    cells: pa.RecordBatch
    unfit_rows: int
    first_problem: tuple[int, str] | None
    """With its row's position."""


def _blocks(overflow: Overflow, width: int) -> Iterator[_Block]:
    """Of one size, so that the file does not depend on how the source was cut."""
    size, everything = max(_BLOCK_CELLS // width, _LEAST_BLOCK_ROWS), range(overflow.spool.rows)
    for start in everything[::size]:
        positions = everything[start : start + size]
        first, last = overflow.sampled.searchsorted([positions.start, positions.stop])
        yield _Block(positions, overflow.spool.holding(positions), overflow.sampled[first:last])


def _typed_block(columns: list[Column], reading: Reading, schema: pa.Schema, block: _Block) -> _TypedBlock:
    start, stop = block.positions.start, block.positions.stop
    parts = (piece.load_rows(max(start - piece.start, 0), stop - piece.start) for piece in block.pieces)
    fields = pa.schema(list(schema)[:_POSITION])
    tables: list[pa.Table] = []
    problems: dict[int, str] = {}
    for batch in read_parts(parts, columns, Request(reading)):
        done = start + sum(map(len, tables))
        problems |= {done + row: problem for row, problem in batch.problems.items()}
        cells = [pa.array(batch.frame[field.name]).cast(field.type, safe=False) for field in fields]
        tables.append(pa.table(cells, fields))
    order = np.random.default_rng(start).permutation(stop - start)
    sampled = np.zeros(stop - start, bool)
    sampled[block.sampled - start] = True
    cells = [column.combine_chunks() for column in pa.concat_tables(tables).take(order).columns]
    stored = pa.record_batch([*cells, start + order, sampled[order]], schema)
    return _TypedBlock(stored, len(problems), min(problems.items(), default=None))


def _with_fixed_type(column: Column) -> Column:
    """An id is otherwise copied as it is written, in a type that may differ from batch to batch."""
    if column.role != "id":
        return column
    return replace(column, role="feature", type="text" if column.type == "category" else column.type)


def _field(values: pd.Series, column_type: str) -> pa.Field:
    kinds = {"number": pa.float64(), "category": pa.large_string(), "text": pa.large_string()}
    kind = kinds.get(column_type) or pa.from_numpy_dtype(values.dtype)
    return pa.field(str(values.name), kind, metadata={"type": column_type})
