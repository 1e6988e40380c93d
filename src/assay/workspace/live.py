"""Runs in progress. Each holds a lock, so a run that was killed is one whose lock is free."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from assay.errors import InputError
from assay.workspace.home import Workspace, read_json, write_json
from assay.workspace.runs import RUN_ID


@contextmanager
def in_progress(
    workspace: Workspace, run_id: str, flow_run_id: str | None, **details: object
) -> Iterator[None]:
    """The note outlasts an interruption, so that what the run left open can be closed."""
    note = workspace.running / f"{run_id}.json"
    lock = FileLock(note.with_suffix(".lock"))
    with workspace.lock("starting"):
        lock.acquire()
        write_json(note, {"flow_run": flow_run_id, **details})
    try:
        yield
    except Exception:
        note.unlink()
        raise
    else:
        note.unlink()
    finally:
        lock.release()


def live_runs(workspace: Workspace) -> list[str]:
    return [run_id for run_id in _run_ids(workspace) if is_held(workspace.running / f"{run_id}.lock")]


def abandoned_runs(workspace: Workspace) -> dict[str, dict[str, Any]]:
    """Each killed run's note, by the run's id."""
    notes: dict[str, dict[str, Any]] = {}
    with workspace.lock("starting"):
        for run_id in _run_ids(workspace):
            if is_held(workspace.running / f"{run_id}.lock"):
                continue
            try:
                notes[run_id] = read_json(workspace.running / f"{run_id}.json")
            except FileNotFoundError:  # The run ended by itself.
                _remove_files(workspace, run_id)
            except InputError:  # A power cut can leave the note empty.
                notes[run_id] = {}
    return notes


def forget(workspace: Workspace, run_id: str) -> None:
    with workspace.lock("starting"):
        _remove_files(workspace, run_id)


def is_first_to_report(folder: Path, run_id: str) -> bool:
    """Several processes can notice that a run has ended, and only one should say so."""
    with suppress(OSError):  # On a full disk, two messages are better than none.
        try:
            (folder / f"{run_id}.reported").touch(exist_ok=False)
        except FileExistsError:
            return False
    return True


def is_held(path: object) -> bool:
    try:
        with FileLock(str(path), timeout=0):
            return False
    except Timeout:
        return True


def _run_ids(workspace: Workspace) -> list[str]:
    """From any file of a run: on Windows, a lock's own file goes when it is released."""
    return sorted({path.stem for path in workspace.running.glob("*.*") if RUN_ID.fullmatch(path.stem)})


def _remove_files(workspace: Workspace, run_id: str) -> None:
    for suffix in (".json", ".reported", ".lock"):
        (workspace.running / f"{run_id}{suffix}").unlink(missing_ok=True)
