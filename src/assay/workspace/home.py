"""Where things are in a workspace, and how a file gets there whole."""

import json
import os
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from assay.errors import InputError

FORMAT_VERSION = 1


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
        try:
            for folder in (self.outputs, self.runs, self.running, self.prefect):
                folder.mkdir(parents=True, exist_ok=True)
            if not (self.root / "workspace.json").exists():
                write_json(self.root / "workspace.json", {})
        except OSError as error:
            raise InputError(
                f"Cannot write in {self.root}: {error.strerror}. Choose another --workspace."
            ) from error
        return self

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

    def contract(self, study_name: str) -> Path:
        return self.root / "contracts" / f"{study_name}.json"

    def lock(self, name: str) -> FileLock:
        return FileLock(self.root / "locks" / f"{name}.lock")

    def migrate(self, database: Path, version: str, migrate: Callable[[], object]) -> None:
        """Bring a library's database to its version, one process at a time.

        A first migration that was cut short leaves a database that no longer opens, so it is begun afresh.
        """
        stamp, unfinished = database.with_suffix(".version"), database.with_suffix(".unfinished")
        with self.lock(database.stem):
            if (
                database.exists()
                and stamp.exists()
                and stamp.read_text() == version
                and not unfinished.exists()
            ):
                return
            if unfinished.exists() or not database.exists():
                unfinished.touch()
                for leftover in database.parent.glob(f"{database.name}*"):
                    leftover.unlink()
            migrate()
            write_text(stamp, version)
            unfinished.unlink(missing_ok=True)


def temporary_name(path: Path) -> Path:
    return path.with_name(f".partial-{uuid.uuid4().hex}")


def write_text(path: Path, text: str, mode: int = 0o666) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = temporary_name(path)
    try:
        partial.touch(mode)
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, document: dict[str, Any], mode: int = 0o666) -> None:
    write_text(path, json.dumps({"format": FORMAT_VERSION} | document, ensure_ascii=False, indent=1), mode)


def read_json(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_text(encoding="utf-8"))
        version = document.pop("format")
    except (ValueError, KeyError, AttributeError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Restore it or delete it.") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, from a later assay. Upgrade assay.")
    return document
