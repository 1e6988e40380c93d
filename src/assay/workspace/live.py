"""Runs in progress. Each holds a lock, so a run that was killed is one whose lock is free."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from assay.workspace.home import Workspace, read_json, write_json


@contextmanager
def in_progress(workspace: Workspace, run_id: str, flow_run_id: str) -> Iterator[None]:
    """The note outlasts an interruption, so that what the run left open can be closed."""
    note = workspace.running / f"{run_id}.json"
    lock = FileLock(note.with_suffix(".lock"))
    with workspace.lock("starting"):
        lock.acquire()
        write_json(note, {"flow_run": flow_run_id})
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
    return [path.stem for path in workspace.running.glob("*.json") if is_held(path.with_suffix(".lock"))]


def abandoned_runs(workspace: Workspace) -> Iterator[tuple[str, str]]:
    """Each killed run's id and Prefect id. It is forgotten once the caller has dealt with it."""
    with workspace.lock("starting"):
        for lock in workspace.running.glob("*.lock"):
            if not is_held(lock):
                note = lock.with_suffix(".json")
                if note.exists():
                    yield note.stem, read_json(note)["flow_run"]
                    note.unlink()
                lock.unlink(missing_ok=True)


def is_held(path: object) -> bool:
    try:
        with FileLock(str(path), timeout=0):
            return False
    except Timeout:
        return True
