"""Parquet, a batch of rows at a time."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from assay.data.reading.formats.files import File
from assay.data.reading.parts import Part, clean_name
from assay.errors import InputError

_BATCH_CELLS = 2_000_000


def parts(file: File, row_groups: list[int] | None = None) -> Iterator[Part]:
    try:
        with (
            file.unpacked() as path,
            path.open("rb") as stream,
            pq.ParquetFile(stream, pre_buffer=False) as parquet,
        ):
            metadata = parquet.metadata
            size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
            file.request.check_size(metadata.num_rows, metadata.num_columns, size)
            batches = parquet.iter_batches(max(_BATCH_CELLS // max(metadata.num_columns, 1), 1), row_groups)
            for batch in batches if metadata.num_rows else [parquet.schema_arrow.empty_table()]:
                table = pa.table(batch).flatten()
                index = [name for name in table.column_names if name.startswith("__index_level_")]
                table = table.drop_columns(index)
                yield Part([clean_name(name) for name in table.column_names], table.columns)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"{file.name} cannot be read as Parquet: {str(error).strip()} Save it again."
        ) from None
