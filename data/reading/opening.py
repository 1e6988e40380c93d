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
from pathlib import Path, PurePath
from typing import IO, Any

from assay.data.reading.parts import Request
from assay.data.reading.sources import filled, is_web, scrubbed, without_secrets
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
_WAIT_SECONDS = 60
_PASSING_STATUSES = {408, 425, 429}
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
}
_SUFFIXES = {".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl", ".arff": "arff", ".parquet": "parquet"}
_BEGINNINGS = {
    "jsonl": r"\{\s*\".*\}\s*[\r\n]\s*\{",
    "json": r"\[\s*[\[{]|\{\s*\"",
    "arff": r"(?i)(?:%.*+\s*+)*+@relation\s",
    "markup": r"(?i)<(?:!doctype|html|\?xml|table)",
}


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    """For messages, so it holds no secret."""
    request: Request

    def blocks(self, streamed: bool = True) -> Iterator[bytes]:
        """The decompressed bytes."""
        size = 0
        try:
            with self.path.open("rb") as raw:
                opener = _opener(raw)
                if opener is None:
                    self.request.check_size(size=self.path.stat().st_size, streamed=streamed)
                stream = opener(raw) if opener else raw
                while block := stream.read(BLOCK_BYTES):
                    size += len(block)
                    self.request.check_size(size=size, streamed=streamed)
                    yield block
        except PermissionError:
            raise InputError(f"Reading {self.name} is not permitted. Check its permissions.") from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"{self.name} is damaged or cut short: {error}. Save it again.") from None

    def utf8_blocks(self, streamed: bool = True) -> Iterator[bytes]:
        """The text, without its byte-order mark. A block may end within a character."""
        encoding = self.request.reading.encoding or self._encoding()
        decoder, is_utf8 = codecs.getincrementaldecoder(encoding)(), _is_utf8(encoding)
        try:
            for place, block in enumerate(self.blocks(streamed)):
                if not is_utf8:
                    block = decoder.decode(block).encode()
                elif not block.isascii() or decoder.getstate()[0]:
                    decoder.decode(block)
                yield block.removeprefix(codecs.BOM_UTF8) if place == 0 else block
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            near = error.object[max(error.start - 20, 0) : error.end] if hasattr(error, "start") else b""  # type: ignore[attr-defined]
            raise InputError(
                f"{self.name} is not {encoding} text throughout: see {near!r}. Save it as UTF-8, or set "
                "read.encoding."
            ) from None

    def text(self) -> str:
        return b"".join(self.utf8_blocks(streamed=False)).decode()

    def format(self) -> str:
        if self.request.reading.format:
            return self.request.reading.format
        start = next(self.blocks(), b"")[:_EVIDENCE_BYTES]
        if found := [name for signature, name in _SIGNATURES.items() if start.startswith(signature)]:
            return found[0]
        # Only ASCII marks are looked for, which all the encodings spell alike but for NULs.
        text = start.replace(b"\0", b"").decode("ascii", "ignore").lstrip()
        if found := [name for name, beginning in _BEGINNINGS.items() if re.match(beginning, text)]:
            one_record = found[0] == "json" and text[0] == "{" and self._named_format() == "jsonl"
            return "jsonl" if one_record else found[0]
        return self._named_format()

    def _named_format(self) -> str:
        suffixes = PurePath(self.name.partition("?")[0].lower()).suffixes[-2:]
        return next((_SUFFIXES[suffix] for suffix in suffixes if suffix in _SUFFIXES), "csv")

    @contextmanager
    def unpacked(self) -> Iterator[Path]:
        """For the formats that are not read from start to end."""
        next(self.blocks(), None)
        with self.path.open("rb") as raw:
            packed = _opener(raw) is not None
        if not packed:
            yield self.path
            return
        with _scratch() as path:
            with path.open("wb") as copy:
                copy.writelines(self.blocks(streamed=False))
            yield path

    def _encoding(self) -> str:
        evidence = _evidence(self.blocks())
        if not evidence:
            return "utf_8"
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
        # Text is hardly ever valid Unicode by accident, however odd it looks.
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
def opened(source: str, request: Request) -> Iterator[File]:
    name = without_secrets(source)
    if is_web(source):
        with _scratch() as path:
            _download(source, path, request)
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
        yield File(path, name, request)
        return
    with _scratch() as copy:  # A pipe can be read only once.
        with path.open("rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        yield File(copy, name, request)


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="assay-") as folder:
        yield Path(folder) / "source"


def _download(url: str, path: Path, request: Request) -> None:
    import httpx

    name, address = without_secrets(url), filled(url)
    try:
        with (
            httpx.stream("GET", address, follow_redirects=True, timeout=_WAIT_SECONDS) as response,
            path.open("wb") as file,
        ):
            answer = f"{name} answered {response.status_code} {response.reason_phrase}."
            if response.is_server_error or response.status_code in _PASSING_STATUSES:
                raise SourceUnavailableError(f"{answer} Try again later.")
            if not response.is_success:
                raise InputError(f"{answer} Check the address and any password.")
            for block in response.iter_bytes():
                file.write(block)
                request.check_size(size=file.tell())
    except (httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError, httpx.ProxyError) as error:
        raise SourceUnavailableError(
            f"Cannot fetch {name}: {scrubbed(str(error), url)}. Check the address, or try again later."
        ) from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise InputError(f"Cannot fetch {name}: {scrubbed(str(error), url)}. Check the address.") from None


def _opener(raw: IO[bytes]) -> Callable[..., Any] | None:
    start = raw.read(8)
    raw.seek(0)
    return next((opener for signature, opener in _OPENERS.items() if re.match(signature, start)), None)


def _is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def _evidence(blocks: Iterator[bytes]) -> bytes:
    """Whole characters from where the text first leaves ASCII, which may be far into the file."""
    for block in blocks:
        if block.isascii():
            continue
        first = re.search(rb"[\x80-\xff]", block).start()  # type: ignore[union-attr]
        sample = (block[max(first - 20, 0) :] + next(blocks, b""))[: _EVIDENCE_BYTES * 2]
        # In every one of the encodings, a character ends with a low byte at an odd offset.
        ends = (end for end in range(_EVIDENCE_BYTES, len(sample), 2) if sample[end - 1] < 0x30)
        return sample[: next(ends, len(sample))]
    return b""
