"""Where predictions may be written: never over their input, and unasked only over earlier predictions."""

import csv
import re
from collections.abc import Collection
from pathlib import Path

from assay.data.reading.sources import is_url
from assay.errors import InputError

PROBLEM = "problem"

_OUTPUTS = re.compile(
    r"(?:prediction|confidence|because|reason)(?:_\d+)?|probability_.*|lower|upper|problem", re.S
)
_HEADER_CHARACTERS = 1 << 22


def refuse_own_input(source: str, output: Path) -> None:
    if is_url(source):
        return
    given, target = Path(source).expanduser(), output.resolve()
    if given.is_file() and output.exists() and given.samefile(output):
        raise InputError(f"The output {output} would replace the input. Choose another file.")
    is_pattern = not given.exists() and any(mark in source for mark in "*?[")
    if (given.is_dir() and target.parent == given.resolve()) or (
        is_pattern and target.match(str(given.resolve()))
    ):
        raise InputError(
            f"The output {output} would become part of the input {source}. Choose another place."
        )


def refuse_other_file(output: Path, written: Collection[str], given: Collection[str]) -> None:
    """`written` are the columns to be written, and `given` those of the input, which cannot be lost."""
    if not output.is_file() or not output.stat().st_size:
        return
    header = _header(output)
    names = {*written, *given}
    nothing_added = all(name in names or _OUTPUTS.fullmatch(name) for name in header)
    has_predictions = "prediction" in header and (header[-1] == PROBLEM or "prediction" not in given)
    if not (nothing_added and has_predictions) and header != list(written):
        raise InputError(
            f"{output} exists, and holds something other than earlier predictions. Choose another file, or "
            "give --overwrite (in Python, overwrite=True)."
        )


def _header(path: Path) -> list[str]:
    """Empty for a file that assay would not have written."""
    import pyarrow as pa
    import pyarrow.parquet as pq
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if path.suffix.lower() == ".parquet":
            return pq.read_schema(path).names
        if path.suffix.lower() == ".xlsx":
            with CalamineWorkbook.from_path(path) as book:
                if len(book.sheet_names) != 1:
                    return []
                rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python(nrows=1)
            return [str(name) for row in rows for name in row]
        with path.open(encoding="utf-8-sig", newline="") as file:
            return [name.removeprefix("'") for name in next(csv.reader([file.readline(_HEADER_CHARACTERS)]))]
    except (OSError, UnicodeError, csv.Error, pa.ArrowException, CalamineError):
        return []
