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
    if not given.is_file() and _would_be_read(target, given.resolve()):
        raise InputError(
            f"The output {output} would become part of the input {source}. Choose another place."
        )


def _would_be_read(file: Path, source: Path) -> bool:
    """Whether the file belongs to this folder, at any depth, or matches this pattern."""
    if source.is_dir():
        if not file.is_relative_to(source) or file.suffix.lower() == ".xlsx":
            return False
        return not any(part.startswith((".", "_")) for part in file.relative_to(source).parts)
    # `Path.match` takes ** for one folder, so each depth is tried.
    patterns = (source.as_posix().replace("/**", "/*" * depth) for depth in range(len(file.parts)))
    return any(map(file.match, patterns))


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
