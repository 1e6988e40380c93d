"""Task outputs: folders that are named by a hash of what made them, and never change."""

import hashlib
import json
import shutil
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from assay import codec
from assay.data.writing import write_table
from assay.errors import InputError
from assay.workspace.home import Workspace, read_json, temporary_name, write_json

_MANIFEST = "manifest.json"
_LOADING = threading.Lock()


@dataclass(frozen=True)
class Output:
    """The small reference that tasks pass to one another."""

    task: str
    state: Literal["ran", "reused", "failed", "skipped", "stale"]
    key: str = ""
    """Names the folder: a hash of the fingerprint and the code's version."""
    fingerprint: str = ""
    """A hash of the inputs and of the settings that the task uses."""
    seconds: float = 0.0
    reason: str = ""
    """Why there is no folder."""


@dataclass(frozen=True)
class Store:
    workspace: Workspace

    def folder(self, key: str) -> Path:
        return self.workspace.outputs / key

    def write(self, key: str, values: Mapping[str, Any], seconds: float) -> None:
        """A name without an extension is stored by the codec. Any other names a table or a text file."""
        if self.seconds(key) is not None:
            return
        partial = temporary_name(self.folder(key))
        try:
            for name, value in values.items():
                _write_value(partial / name, value)
            files = {path.relative_to(partial).as_posix(): _checksum(path) for path in partial.rglob("*.*")}
            write_json(partial / _MANIFEST, {"seconds": seconds, "files": files})
            with self.workspace.lock("outputs"):
                if self.seconds(key) is None:
                    if self.folder(key).exists():
                        shutil.rmtree(self.folder(key))
                    partial.rename(self.folder(key))
        finally:
            shutil.rmtree(partial, ignore_errors=True)

    def seconds(self, key: str) -> float | None:
        """How long the output took to make, or None if it is absent or no longer what was written."""
        try:
            manifest = read_json(self.folder(key) / _MANIFEST)
            intact = all(
                _checksum(self.folder(key) / name) == total for name, total in manifest["files"].items()
            )
            return manifest["seconds"] if intact else None
        except (FileNotFoundError, InputError, KeyError):
            return None

    def load(self, output: Output, name: str) -> Any:
        if name.endswith(".arrow"):
            with _LOADING:
                return _shared_table(self.folder(output.key) / name)
        return codec.load(self.folder(output.key) / f"{name}.json")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:32]


def release_tables() -> None:
    _shared_table.cache_clear()


@lru_cache(maxsize=1)
def _shared_table(path: Path) -> pd.DataFrame:
    """One copy in memory, however many tasks read it."""
    return pd.read_feather(path)


def _write_value(path: Path, value: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.suffix:
        codec.save(value, path.with_suffix(".json"))
    elif isinstance(value, str):
        path.write_text(value, encoding="utf-8")
    elif path.suffix == ".arrow":
        value.to_feather(path)
    else:
        write_table([value], path)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
