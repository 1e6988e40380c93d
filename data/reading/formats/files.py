"""From an address to bytes, from bytes to text, and which format they are in."""

import bz2
import codecs
import gzip
import lzma
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from assay.data.reading.parts import Request
from assay.data.reading.sources import is_web, recordable
from assay.errors import InputError, SourceUnavailableError
from assay.language import say

BLOCK_BYTES = 1 << 22
ENCODINGS = {
    "utf_8": "UTF-8",
    "utf_16": "UTF-16",
    "gb2312": "GBK",
    "cp1252": "Windows-1252",
    "gb18030": "GBK",
}
"""In the order that breaks a tie: common Chinese comes before Western text, and rare Chinese after it."""

_EVIDENCE_BYTES = 1 << 13
_OPENERS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_SIGNATURES = {
    b"PAR1": "parquet",
    b"PK\x03\x04": "excel",
    b"\xd0\xcf\x11\xe0": "excel",
    b"SQLite format 3\0": "sqlite",
    b"<stata_dta>": "stata",
    b"$FL2": "spss",
    b"$FL3": "spss",
    bytes(12) + b"\xc2\xea\x81\x60": "sas",
    b"HEADER RECORD*******LIB": "sas",
}
_SUFFIXES = {
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".arff": "arff",
    ".parquet": "parquet",
    ".dta": "stata",
}
_BEGINNINGS = {
    "jsonl": r"\{\s*\".*\}\s*[\r\n]\s*\{",
    "json": r"\[\s*[\[{]|\{\s*\"",
    "arff": r"(?i)(?:%.*+\s*+)*+@relation\s",
}


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    """For messages, so it holds no secret."""
    request: Request

    @cached_property
    def format(self) -> str:
        if self.request.reading.format:
            return self.request.reading.format
        start = next(self._blocks(size=_EVIDENCE_BYTES), b"")
        if found := [name for signature, name in _SIGNATURES.items() if start.startswith(signature)]:
            return found[0]
        # Only ASCII marks are looked for, which all the encodings spell alike but for NULs.
        text = start.replace(b"\0", b"").decode("ascii", "ignore").lstrip()
        if re.match(r"(?i)<(?:!doctype|html|\?xml|table)", text):
            raise InputError(
                f"{self.name} is a web page or XML, not a table. Use the raw file, or save it as CSV."
            )
        suffixes = PurePath(self.name.partition("?")[0].lower()).suffixes[-2:]
        named = next((_SUFFIXES[suffix] for suffix in suffixes if suffix in _SUFFIXES), "csv")
        if named == "jsonl" and text.startswith("{"):  # A single record begins like any JSON.
            return named
        return next((name for name, beginning in _BEGINNINGS.items() if re.match(beginning, text)), named)

    def text(self) -> str:
        return _plain_ends(b"".join(self._utf8_blocks(streamed=False))).decode()

    def lines(self, quoted: bool = True) -> Iterator[bytes]:
        """The text as UTF-8, in pieces that are cut between rows, with one kind of line end."""
        rest = b""
        for block in self._utf8_blocks():
            end = (block.rfind(b"\n") + 1) or block.rfind(b"\r", 0, -1) + 1
            if quoted and end and (b'"' in block or b'"' in rest):
                end = _outside_quotes(block, end, rest.count(b'"'))
            if not end:
                rest += block
                self.request.check_size(size=len(rest), streamed=False)
                continue
            if len(block) < BLOCK_BYTES / 2 and not rest:  # A small file stays in one piece.
                rest = block
                continue
            yield _plain_ends(rest + memoryview(block)[:end])
            rest = block[end:]
        if rest := rest.rstrip(b"\x1a"):
            yield _plain_ends(rest)

    @contextmanager
    def unpacked(self) -> Iterator[Path]:
        """For the formats that are not read from start to end."""
        if self._opener is open:
            yield self.path
            return
        with _scratch() as path:
            with path.open("wb") as copy:
                copy.writelines(self._blocks(streamed=False))
            yield path

    @cached_property
    def _opener(self) -> Callable[..., Any]:
        try:
            with self.path.open("rb") as raw:
                start = raw.read(8)
        except OSError as error:
            raise InputError(f"Cannot open {self.name}: {error.strerror}. Check its permissions.") from None
        return next((opener for signature, opener in _OPENERS.items() if re.match(signature, start)), open)

    def _blocks(self, streamed: bool = True, size: int | None = None) -> Iterator[bytes]:
        """The decompressed bytes."""
        try:
            with self._opener(self.path, "rb") as stream:
                stored = self.path.stat().st_size
                while block := stream.read(size or BLOCK_BYTES):
                    self.request.check_size(size=max(stored, stream.tell()), streamed=streamed)
                    yield block
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"{self.name} is damaged or cut short: {error}. Save it again.") from None

    def _utf8_blocks(self, streamed: bool = True) -> Iterator[bytes]:
        """The text, without its byte-order mark."""
        blocks, encoding = self._blocks(streamed), self.request.reading.encoding
        while encoding is None:
            if not (block := next(blocks, b"")):
                return
            if block.isascii():  # All the encodings spell this alike.
                yield block
                continue
            block += next(blocks, b"")
            blocks, encoding = chain([block], blocks), self._encoding(_evidence(block))
        texts = codecs.iterdecode(blocks, encoding)
        try:
            yield next(texts, "").removeprefix("\ufeff").encode()
            yield from map(str.encode, texts)
        except UnicodeError as error:
            near = error.object[max(error.start - 20, 0) : error.end] if hasattr(error, "start") else b""  # type: ignore[attr-defined]
            raise InputError(
                f"{self.name} is not {encoding} text throughout: see {near!r}. Save it as UTF-8, or set "
                "read.encoding."
            ) from None

    def _encoding(self, evidence: bytes) -> str:
        from charset_normalizer import from_bytes

        found = from_bytes(
            evidence,
            steps=1,
            chunk_size=len(evidence),
            threshold=10,
            cp_isolation=list(ENCODINGS),
            preemptive_behaviour=False,
        )
        chaos = {name: match.chaos for match in found for name in match.could_be_from_charset}
        # `found.best()` misreads short words: São as Chinese, or Chinese as Western if gb18030 is left out.
        # And text is hardly ever valid Unicode by accident, however odd it looks.
        best = min(
            (name for name in ENCODINGS if name in chaos),
            key=lambda name: -1 if name.startswith("utf") else round(chaos[name], 2),
            default=None,
        )
        if best is None:
            raise InputError(
                f"{self.name} is not text in UTF-8, UTF-16, GBK or Windows-1252. Set read.encoding or "
                "read.format, or save it as CSV."
            )
        if not best.startswith("utf"):
            self.request.notes.tell(
                say(
                    "The text was read as {encoding}. Set read.encoding if words look wrong.",
                    encoding=ENCODINGS[best],
                )
            )
        return "gb18030" if best == "gb2312" else best


@contextmanager
def opened_file(source: str, request: Request) -> Iterator[File]:
    name = recordable(source)
    if is_web(source):
        from assay.data.reading.formats.web import download

        with _scratch() as path:
            download(source, path, request)
            yield File(path, name, request)
        return
    path = Path(source).expanduser() if source.startswith("~/") else Path(source)
    try:
        exists, is_folder = path.exists(), path.is_dir()
    except OSError as error:
        raise InputError(f"Cannot open {name[:200]}: {error.strerror}. Check the path.") from None
    if not exists:
        raise InputError(f"There is no file {name}. Check the path.")
    if is_folder:
        raise InputError(f"{name} is a folder. Name a file in it.")
    if path.is_file():
        with _unchanged(File(path, name, request)) as file:
            yield file
        return
    with _scratch() as copy:  # A pipe can be read only once.
        with path.open("rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        yield File(copy, name, request)


@contextmanager
def _unchanged(file: File) -> Iterator[File]:
    """Rows read while another program writes the file would be some old and some new, or too few."""
    before = _version(file.path)

    def check() -> None:
        # SQLite's own transactions give each reader one state of the file.
        if _version(file.path) != before and not (file.path.exists() and file.format == "sqlite"):
            raise SourceUnavailableError(
                f"{file.name} changed while it was read. Try again once it is written."
            ) from None

    try:
        yield file
    except InputError:
        check()  # Half a file may look damaged.
        raise
    check()


def _version(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="assay-") as folder:
        yield Path(folder) / "source"


def _outside_quotes(block: bytes, end: int, quotes: int) -> int:
    """The last line end with an even number of quotes before it. An inch mark may leave none near."""
    cut, quotes = end, quotes + int(np.count_nonzero(np.frombuffer(block, np.uint8, end) == ord('"')))
    while quotes % 2 and cut > max(end - BLOCK_BYTES // 4, 0):
        before = block.rfind(b"\n", 0, cut - 1) + 1
        cut, quotes = before, quotes - block.count(b'"', before, cut)
    return end if quotes % 2 else cut


def _plain_ends(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _evidence(text: bytes) -> bytes:
    """Whole characters from where the text first leaves ASCII."""
    start = max(int((np.frombuffer(text, np.uint8) > 0x7F).argmax()) - 20, 0)
    sample = text[start : start + 2 * _EVIDENCE_BYTES]
    # In every one of the encodings, a character ends with a low byte at an odd offset.
    ends = (end for end in range(_EVIDENCE_BYTES, len(sample), 2) if sample[end - 1] < 0x30)
    return sample[: next(ends, len(sample))]
