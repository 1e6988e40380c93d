"""Where things are in a workspace, and how a file gets there whole."""

import hashlib
import json
import os
import re
import shutil
import sqlite3
import time
import uuid
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from assay.errors import InputError

FORMAT_VERSION = 1

_PRIVATE_FOLDER, PRIVATE_FILE = 0o700, 0o600
_LONGEST_STEM_BYTES = 200
"""A file name has 255 bytes, and a contract's backup adds a run's id."""
_SQLITE_SUFFIXES = ("", "-wal", "-shm", "-journal")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[1-9¹²³]) *(\..*)?", re.IGNORECASE)
_LONGEST_INNER_PATH = 135
"""That of a figure among MLflow's artifacts."""
_PAUSES_SECONDS = (0.01, 0.05, 0.2, 0.5, 1, 2)


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def at(cls, folder: str | Path | None = None) -> Self:
        """Name a workspace, which need not exist yet."""
        workspace = cls(
            Path(folder or os.environ.get("ASSAY_WORKSPACE") or "assay-workspace").expanduser().resolve()
        )
        if (workspace.root / "workspace.json").exists():
            read_json(workspace.root / "workspace.json")
        return workspace

    def create(self) -> Self:
        """Every folder that this makes is private, so the data is private in an existing folder too."""
        folders = [self.outputs, self.runs, self.running, self.prefect, self.contracts, self.mlflow_artifacts]
        try:
            for folder in [self.root, *folders]:
                folder.mkdir(_PRIVATE_FOLDER, parents=True, exist_ok=True)
            if not (self.root / "workspace.json").exists():
                self._require_short_path()
                write_json(self.root / "workspace.json", {})
        except OSError as error:
            raise InputError(
                f"Cannot write in {self.root}: {error.strerror}. Choose another --workspace."
            ) from error
        return self

    def _require_short_path(self) -> None:
        """Windows allows 260 characters unless told otherwise, and reports a longer path as missing."""
        probe = self.root / uuid.uuid4().hex.ljust(_LONGEST_INNER_PATH, "-")
        try:
            probe.touch()
        except FileNotFoundError:
            raise InputError(
                f"The path {self.root} is too long to hold a workspace's files. Choose a shorter "
                "--workspace, or enable long paths in Windows."
            ) from None
        probe.unlink()

    @property
    def outputs(self) -> Path:
        return self.root / "outputs"

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def running(self) -> Path:
        return self.root / "running"

    @property
    def prefect(self) -> Path:
        return self.root / "prefect"

    @property
    def contracts(self) -> Path:
        return self.root / "contracts"

    @property
    def mlflow_artifacts(self) -> Path:
        return self.root / "mlartifacts"

    @property
    def fetched_runs(self) -> Path:
        """The records of registered runs that other workspaces made."""
        return self.runs / "fetched"

    @property
    def services_file(self) -> Path:
        return self.prefect / "services.json"

    def contract(self, study_name: str) -> Path:
        encoded, path = study_name.encode(), self.contracts / f"{study_name}.json"
        if path in self.contracts.glob("*.json"):
            return path
        if len(encoded) <= _LONGEST_STEM_BYTES:
            return path.with_stem(f"({study_name})") if _WINDOWS_DEVICE.fullmatch(study_name) else path
        return self.contracts / f"{study_name[:40]}-{hashlib.sha256(encoded).hexdigest()[:16]}.json"

    def lock(self, name: str) -> FileLock:
        return FileLock(self.root / "locks" / f"{name}.lock")

    def migrate(self, database: Path, version: str, migrate: Callable[[], object]) -> None:
        """Bring a library's database to its version, one process at a time.

        A first migration that was cut short leaves a database that no longer opens, so it is begun afresh.
        """
        stamp, unfinished = database.with_suffix(".version"), database.with_suffix(".unfinished")
        with self.lock(database.stem):
            if unfinished.exists() or not database.exists() or database.stat().st_size == 0:
                unfinished.touch()
                for suffix in _SQLITE_SUFFIXES:
                    database.with_name(database.name + suffix).unlink(missing_ok=True)
                database.touch(PRIVATE_FILE)
            elif stamp.exists() and stamp.read_text() == version:
                return
            migrate()
            write_text(stamp, version)
            unfinished.unlink(missing_ok=True)

    def require_space(self, megabytes: int) -> None:
        if (free := shutil.disk_usage(self.root).free / 1e6) < megabytes:
            raise InputError(
                f"The disk of {self.root} is nearly full: {free:.1f} MB are free. Make room "
                "(`assay clean`) or choose another --workspace, then run again: finished tasks are kept."
            ) from None


def database_damage(database: Path, every_page: bool = False) -> str | None:
    """What SQLite finds wrong with the file. Its first page already shows whether it was cut short."""
    if not database.exists() or database.with_suffix(".unfinished").exists():
        return None
    try:
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            connection.execute("SELECT count(*) FROM sqlite_master")
            verdict = connection.execute("PRAGMA quick_check(1)").fetchone()[0] if every_page else "ok"
    except sqlite3.DatabaseError as error:
        is_damage = error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        return str(error) if is_damage else None  # Its library reports a lock or a full disk.
    return None if verdict == "ok" else verdict.splitlines()[-1]


def temporary_name(path: Path) -> Path:
    return path.with_name(f".partial-{uuid.uuid4().hex}")


def move(source: Path, target: Path) -> None:
    """Windows refuses while another program has either open, as a virus scanner has each new file."""
    for seconds in _PAUSES_SECONDS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(seconds)
    source.replace(target)


def write_text(path: Path, text: str, mode: int = 0o666) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = temporary_name(path)
    try:
        partial.touch(mode)
        partial.write_text(text, encoding="utf-8")
        move(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, document: dict[str, Any], mode: int = 0o666) -> None:
    write_text(path, json.dumps({"format": FORMAT_VERSION} | document, ensure_ascii=False, indent=1), mode)


def read_json(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_text(encoding="utf-8"))
        is_newer = (version := document.pop("format")) > FORMAT_VERSION
    except (ValueError, KeyError, AttributeError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Restore it or delete it.") from error
    if is_newer:
        raise InputError(f"{path} has format {version}, from a later assay. Upgrade assay.")
    return document
