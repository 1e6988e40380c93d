"""The JavaScript that a page carries."""

import gzip
import zlib
from base64 import b64encode
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from typing import NamedTuple

import vl_convert
from platformdirs import user_cache_path


class Script(NamedTuple):
    text: str
    digest: str
    """Names the script in the page's security policy, which lets no other run."""


@cache
def script(name: str) -> Script:
    """Vega, Vega-Lite and Vega-Embed if `name` is "vega", and otherwise a file among the templates."""
    if name == "vega":
        text = gzip.decompress(packed_vega()).decode()
    else:
        text = (files("assay.reports") / "templates" / name).read_text(encoding="utf-8")
    return Script(text, b64encode(sha256(text.encode()).digest()).decode())


@cache
def packed_vega() -> bytes:
    """The libraries, gzipped. Bundling them takes two seconds, so the user's cache keeps the result."""
    path = user_cache_path("assay") / f"vega-{version('vl-convert-python')}.js.gz"
    with suppress(OSError, EOFError, zlib.error):  # A missing or damaged copy is made again.
        packed = path.read_bytes()
        if gzip.decompress(packed):
            return packed
    bundle = "(() => {" + vl_convert.javascript_bundle() + "\n})();"  # type: ignore[call-arg]
    packed = gzip.compress(bundle.encode(), mtime=0)
    with suppress(OSError):  # Without a writable cache, each process bundles for itself.
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(packed)
    return packed
