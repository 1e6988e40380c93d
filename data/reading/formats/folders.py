"""A folder or a pattern of files, read as one table."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from assay.data.reading.formats.files import File, opened_file
from assay.data.reading.notes import Notes
from assay.data.reading.parts import Part, Request
from assay.errors import InputError, quoted
from assay.language import counted, listed, say

_TABLE_SUFFIXES = {".csv", ".tsv", ".parquet", ".pq"}
_PACKED_SUFFIXES = {".gz", ".bz2", ".xz"}
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_MOST_NOTES = 10


@dataclass(frozen=True)
class Folder:
    root: Path
    names: list[str]
    """The files' paths below the root, sorted."""

    def files(self, request: Request) -> list[File]:
        return [File(self.root / name, name, request) for name in self.names]


def find_folder(source: str) -> Folder | None:
    """None if the source is neither a folder nor a pattern. A file's own name is never a pattern."""
    path = Path(source).expanduser() if source.startswith("~/") else Path(source)
    try:
        if path.is_dir():
            root, paths = path, [file for file in path.rglob("*") if _is_named_like_a_table(file)]
            absence = f"The folder {source} holds no CSV or Parquet file. Name a file or a pattern."
        elif re.search(r"[*?\[]", source) and not path.exists():
            root = next(parent for parent in path.parents if parent.is_dir())
            paths = list(root.glob(str(path.relative_to(root))))
            absence = f"There is no file that matches {source}. Check the path."
        else:
            return None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot open {source[:200]}: {cause}. Check the path.") from None
    # Spark leaves _SUCCESS and _temporary beside its files, and Excel ~$name beside an open one.
    names = {
        file.relative_to(root).as_posix()
        for file in paths
        if file.is_file()
        and not any(part.startswith((".", "_", "~$")) for part in file.relative_to(root).parts)
    }
    if not names:
        raise InputError(absence)
    return Folder(root, sorted(names))


def _is_named_like_a_table(file: Path) -> bool:
    unpacked = file.with_suffix("") if file.suffix.lower() in _PACKED_SUFFIXES else file
    return unpacked.suffix.lower() in _TABLE_SUFFIXES


def folder_parts(
    folder: Folder, request: Request, file_parts: Callable[[File, Request], Generator[Part, None, None]]
) -> Iterator[Part]:
    """Each file has its own layout and notes."""
    names: list[str] | None = None
    notes_by_file = {}
    for file in folder.files(request):
        own_request = replace(request, notes=Notes())
        with closing(file_parts(file, own_request)) as parts:
            for part in parts_in_folder(parts, file, names, folder.names[0]):
                names = part.names
                yield part
        notes_by_file[file.name] = own_request.notes.sentences()
    note_files(request.notes, notes_by_file)


def parts_in_folder(
    parts: Iterable[Part], file: File, names: list[str] | None, first_file: str
) -> Iterator[Part]:
    """With the first file's columns, `names`. Rows are counted through, so they have no lines."""
    with opened_file(str(file.path), file.request):  # Notices if the file is written meanwhile.
        try:
            for part in parts:
                part = _with_partition_columns(part, file.name)
                names = part.names if names is None else names
                yield replace(_in_order(part, names, first_file), lines=None)
        except InputError as error:
            raise InputError(f"In {file.path}: {error}") from None


def note_files(notes: Notes, notes_by_file: dict[str, list[str]]) -> None:
    """Name a folder's files, and say each of their notes once."""
    files_by_note: dict[str, list[str]] = {}
    for file, sentences in notes_by_file.items():
        for note in sentences:
            files_by_note.setdefault(note, []).append(file)
    count, names = counted(len(notes_by_file), "file"), listed(notes_by_file)
    notes.tell(say("Read as one table: {files} ({names}).", files=count, names=names))
    for note, files in islice(files_by_note.items(), _MOST_NOTES):
        notes.tell(say("In {files}: {note}", files=listed(files), note=note))
    if others := {name for files in islice(files_by_note.values(), _MOST_NOTES, None) for name in files}:
        notes.tell(say("Inspect {files} alone for further notes.", files=listed(sorted(others))))


def _with_partition_columns(part: Part, name: str) -> Part:
    """A folder such as year=2024 stands for a column that its files leave out."""
    for folder in name.split("/")[:-1]:
        key, equals, value = map(unquote, folder.partition("="))
        if key and equals and key not in part.names:
            cells = pa.repeat("" if value == _NO_PARTITION else value, len(part))
            part = replace(part, names=[*part.names, key], columns=[*part.columns, cells])
    return part


def _in_order(part: Part, names: list[str], first_file: str) -> Part:
    """The part with the first file's columns, in their order."""
    if part.names == names:
        return part
    if sorted(part.names) == sorted(names) and names.count("") < 2:
        return replace(part, names=names, columns=[part.columns[part.names.index(name)] for name in names])
    differences = []
    if absent := [name for name in names if name and name not in part.names]:
        differences.append(f"lacks {quoted(absent)}")
    if added := [name for name in part.names if name and name not in names]:
        differences.append(f"adds {quoted(added)}")
    difference = " and ".join(differences) or f"has {len(part.names)} in place of {len(names)}"
    raise InputError(
        f"Its columns differ from those of {first_file}: it {difference}. Give all the files one header, "
        "or use a pattern that leaves this one out."
    )
