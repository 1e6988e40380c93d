"""Download a web address whole, or say why not."""

import gzip
import shutil
import zlib
from collections.abc import Generator
from pathlib import Path

import httpx

from assay.data.reading.deadline import within_deadline
from assay.data.reading.parts import Request
from assay.data.reading.sources import filled, recordable, scrubbed
from assay.errors import InputError, SourceUnavailableError

_SILENT_SECONDS = 60
_PASSING_STATUSES = {408, 425, 429}
_BLOCK_BYTES = 1 << 20


def download(url: str, path: Path, request: Request) -> None:
    name, body = recordable(url), path.with_name("body")
    headers: dict[str, str] = {}
    with body.open("wb") as file:
        for block in within_deadline(_raw_body(url, headers), name, request.reading.max_seconds):
            file.write(block)
            request.check_size(size=file.tell())
    encoding = headers.get("content-encoding", "").lower()
    if encoding in ("", "identity", "utf-8"):
        shutil.move(body, path)
        return
    if encoding not in ("gzip", "x-gzip"):
        raise InputError(
            f"{name} answered in the encoding {encoding[:20]!r}. Download it, and give the file."
        )
    # httpx's own decoder stops after the first member, and does not notice a cut.
    try:
        with gzip.open(body) as packed, path.open("wb") as file:
            while block := packed.read(_BLOCK_BYTES):
                file.write(block)
                request.check_size(size=file.tell())
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise SourceUnavailableError(
            f"{name} arrived damaged or cut short: {error}. Try again later."
        ) from None


def _raw_body(url: str, headers: dict[str, str]) -> Generator[bytes, None, None]:
    """The bytes as they were sent. `headers` receives the answer's."""
    name, address = recordable(url), filled(url)
    try:
        with httpx.stream(
            "GET",
            address,
            headers={"Accept-Encoding": "gzip"},
            follow_redirects=True,
            timeout=_SILENT_SECONDS,
        ) as response:
            answer = f"{name} answered {response.status_code} {response.reason_phrase}."
            if response.is_server_error or response.status_code in _PASSING_STATUSES:
                raise SourceUnavailableError(f"{answer} Try again later.")
            if not response.is_success:
                raise InputError(f"{answer} Check the address and any password.")
            headers.update(response.headers)
            yield from response.iter_raw()
    except (httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError, httpx.ProxyError) as error:
        raise SourceUnavailableError(
            f"Cannot fetch {name}: {scrubbed(str(error), url)}. Check the address, or try again later."
        ) from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise InputError(f"Cannot fetch {name}: {scrubbed(str(error), url)}. Check the address.") from None
