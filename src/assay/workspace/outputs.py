"""Task outputs: folders that are named by a hash of what made them, and never change."""

import hashlib
import json
import shutil
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar

import pandas as pd

from assay import codec, migrations
from assay.blocks import Finding
from assay.data.all_rows import AllRows
from assay.data.writing import write_table
from assay.errors import InputError
from assay.workspace.home import Workspace, move, read_json, temporary_name, write_json
from assay.workspace.runs import Run

_MANIFEST = "manifest.json"
_FILE_OF_FIELD = {"frame": "table.arrow", "all_rows": "rows.arrow", "saved": "model/model.json"}
_LOADING = threading.Lock()


@dataclass(frozen=True)
class Output:
    """The small reference that tasks pass to one another."""

    task: str
    state: Literal["ran", "reused", "failed", "skipped", "stale"]
    key: str = ""
    """Names the folder: a hash of the task's inputs, the settings that it reads and the code's version."""
    seconds: float = 0.0
    reason: str = ""
    """Why there is no folder."""


class Stored:
    """The base of each stage's output: a dataclass without defaults, whose fields are stored a file each.

    One that comes from the store reads a field when it is first used. The field `files` is special: it holds
    tables and texts by file name, which are put beside the report, and it is read back as their paths.
    """

    stage: ClassVar[str]
    """The name of the stage that gives it."""
    reference: Output
    folder: Path
    findings: list[Finding]
    """Those among its `blocks`."""

    def summary(self) -> str:
        """What the task found, for its log and its artifact in Prefect."""
        raise NotImplementedError

    if not TYPE_CHECKING:  # A type checker would take every attribute for valid.

        def __getattr__(self, name: str) -> object:
            if name not in ("findings", *type(self).__dataclass_fields__):
                raise AttributeError(f"{type(self).__name__} has no field {name!r}")
            return vars(self).setdefault(name, _read_field(self.folder, name))


_Stored = TypeVar("_Stored", bound=Stored)


@dataclass(frozen=True)
class Store:
    workspace: Workspace

    def folder(self, key: str) -> Path:
        return self.workspace.outputs / key

    def write(self, key: str, result: Stored, seconds: float) -> str:
        """Return the key under which it is stored.

        That is `key`, unless a different result is there already: a forced rerun may compute one, and the
        runs that use the first must not change.
        """
        partial = temporary_name(self.folder(key))
        try:
            _write_fields(partial, result)
            files = {path.relative_to(partial).as_posix(): _checksum(path) for path in partial.rglob("*.*")}
            write_json(partial / _MANIFEST, {"seconds": seconds, "files": files})
            with self.workspace.lock("outputs"):
                if (stored := self._manifest(key)) and stored["files"] != files:
                    key = digest(key, files)
                    stored = self._manifest(key)
                if not stored:
                    if self.folder(key).exists():
                        shutil.rmtree(self.folder(key))
                    move(partial, self.folder(key))
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        return key

    def seconds(self, key: str) -> float | None:
        """How long the output took to make, or None if it is absent or no longer what was written."""
        manifest = self._manifest(key)
        return manifest["seconds"] if manifest else None

    def _manifest(self, key: str) -> dict[str, Any] | None:
        try:
            manifest = read_json(self.folder(key) / _MANIFEST)
            intact = all(
                _checksum(self.folder(key) / name) == total for name, total in manifest["files"].items()
            )
            return manifest if intact else None
        except (FileNotFoundError, InputError, KeyError):
            return None

    def open(self, reference: Output, gives: type[_Stored]) -> _Stored:
        stored = object.__new__(gives)
        vars(stored).update(reference=reference, folder=self.folder(reference.key))
        return stored


@dataclass(frozen=True)
class Outputs:
    """Those of some tasks of a run, found by their types."""

    store: Store
    references: Mapping[str, Output]
    """By the task's name."""

    @classmethod
    def of_run(cls, workspace: Workspace, run: Run) -> Self:
        references = {task: Output(**migrations.output_reference(each)) for task, each in run.outputs.items()}
        return cls(Store(workspace), references)

    def each(self, gives: type[_Stored]) -> dict[str, _Stored]:
        """By candidate, leaving out those that were skipped, failed or are stale."""
        return {
            task.partition(":")[2]: self.store.open(reference, gives)
            for task, reference in self.references.items()
            if task.partition(":")[0] == gives.stage and reference.key
        }

    def find(self, gives: type[_Stored]) -> _Stored | None:
        return next(iter(self.each(gives).values()), None)

    def get(self, gives: type[_Stored]) -> _Stored:
        if (found := self.find(gives)) is None:
            raise InputError(f"The run has no output of {gives.stage}. Rerun that task with --downstream.")
        return found

    def findings(self, task: str) -> list[Finding]:
        key = self.references[task].key
        return _read_field(self.store.folder(key), "findings") if key else []


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:32]


def release_tables() -> None:
    _shared_table.cache_clear()


@lru_cache(maxsize=1)
def _shared_table(path: Path) -> pd.DataFrame:
    """One copy in memory, however many tasks read it."""
    return pd.read_feather(path)


def _write_fields(folder: Path, result: Stored) -> None:
    fields = dict(vars(result))
    fields["findings"] = [block for block in fields.get("blocks", []) if isinstance(block, Finding)]
    for name, contents in fields.pop("files", {}).items():
        path = folder / "files" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(contents, pd.DataFrame):
            write_table([contents], path)
        else:
            path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    for name, value in fields.items():
        path = folder / _FILE_OF_FIELD.get(name, f"{name}.json")
        path.parent.mkdir(parents=True, exist_ok=True)
        if name == "all_rows":
            if value is not None:
                shutil.move(value.path, path)
        elif path.suffix == ".arrow":
            value.to_feather(path)
        else:
            codec.save(value, path)


def _read_field(folder: Path, name: str) -> Any:
    path = folder / _FILE_OF_FIELD.get(name, f"{name}.json")
    if name == "files":
        return {file.relative_to(folder / name).as_posix(): file for file in (folder / name).rglob("*.*")}
    if name == "all_rows":
        return AllRows(path) if path.exists() else None
    if path.suffix == ".arrow":
        with _LOADING:
            return _shared_table(path)
    if not path.exists() and name in migrations.OUTPUT_FIELDS:
        return migrations.OUTPUT_FIELDS[name](lambda stored: codec.load(folder / f"{stored}.json"))
    return codec.load(path)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def seed_for(study_seed: int, name: str) -> int:
    """From the study's seed and a name, so that no result depends on order, threads or workers."""
    return int(digest(study_seed, name)[:7], 16)
