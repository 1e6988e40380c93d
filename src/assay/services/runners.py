"""Where the candidates run: on this machine's threads, or on a Dask cluster."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from prefect.exceptions import TerminationSignal
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from assay.errors import AssayError, InputError
from assay.models.threads import THREADS
from assay.workspace.code import code_version
from assay.workspace.home import Workspace

_CONNECT_SECONDS = 15
_WORKER_DEADLINE_SECONDS = 60
_POLL_SECONDS = 1


@contextmanager
def task_runner(workspace: Workspace, scheduler: str | None) -> Iterator[TaskRunner[Any]]:
    with ExitStack() as stack:
        try:
            if scheduler:
                runner = _dask_runner(stack, workspace, scheduler)
                with _watching_cluster(runner.client, scheduler):
                    yield runner
            else:
                yield stack.enter_context(ThreadPoolTaskRunner(THREADS))
        except (KeyboardInterrupt, TerminationSignal):
            stack.pop_all()  # Compiled kernels cannot be interrupted, and closing would wait for them.
            raise


def _dask_runner(stack: ExitStack, workspace: Workspace, scheduler: str) -> Any:
    if find_spec("prefect_dask") is None:
        raise InputError(
            'The setting `dask` needs the extra of that name: pip install ".[dask]" in the project.'
        )
    from prefect_dask import DaskTaskRunner

    runner = DaskTaskRunner(address=scheduler, client_kwargs={"timeout": _CONNECT_SECONDS})
    stack.enter_context(runner)
    try:
        versions = runner.client.run(_code_version_beside, str(workspace.root))
    except (OSError, ValueError) as error:
        raise InputError(
            f"The Dask scheduler at {scheduler} does not answer ({error}). Start it, or unset `dask`."
        ) from error
    except ImportError:  # A worker has no assay.
        versions = {}
    if set(versions.values()) != {code_version()}:
        raise InputError(
            f"The Dask cluster needs workers, each with this version of assay "
            f"and with {workspace.root} mounted."
        )
    return runner


def _code_version_beside(workspace: str) -> str | None:
    """A worker's answer, which is None if it cannot see the workspace."""
    return code_version() if (Path(workspace) / "workspace.json").exists() else None


@contextmanager
def _watching_cluster(client: Any, scheduler: str) -> Iterator[None]:
    """Dask waits for workers for ever. Cancelling the futures ends the wait.

    Closing the client would not: its event loop can stop before it has woken the threads that wait.
    """
    finished, gave_up = threading.Event(), threading.Event()

    def watch() -> None:
        last_seen, was_working = time.monotonic(), True
        while not finished.wait(_POLL_SECONDS):
            if is_working := bool(_worker_count(client)):
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > _WORKER_DEADLINE_SECONDS:
                gave_up.set()
                _cancel_all(client)
            elif was_working:
                logging.getLogger("assay.progress").warning(
                    "No Dask worker answers. Waiting up to %d seconds for one.", _WORKER_DEADLINE_SECONDS
                )
            was_working = is_working

    threading.Thread(target=watch, daemon=True).start()
    remedy = "then run again: finished tasks are kept."
    try:
        yield
    except AssayError:
        raise
    except Exception as error:
        if gave_up.is_set():
            raise InputError(
                f"The Dask cluster at {scheduler} had no worker for {_WORKER_DEADLINE_SECONDS} seconds. "
                f"Start one, or unset `dask`, {remedy}"
            ) from error
        if _worker_count(client) is None or _is_from_dask(error):
            raise InputError(
                f"The Dask scheduler at {scheduler} or its workers were lost ({type(error).__name__}). "
                f"Start them, or unset `dask`, {remedy}"
            ) from error
        raise
    finally:
        finished.set()


def _cancel_all(client: Any) -> None:
    from distributed import Future
    from distributed.client import ClosedClientError

    with suppress(ClosedClientError):  # A client that lost its scheduler has cancelled them itself.
        client.cancel([Future(key, client) for key in list(client.futures)])


def _worker_count(client: Any) -> int | None:
    """None if the scheduler does not answer."""
    if client.status != "running":
        return None
    try:
        return len(client.sync(client.scheduler.ncores, callback_timeout=_CONNECT_SECONDS))
    except (OSError, RuntimeError, AttributeError):  # The connection can go at any point of the call.
        return None


def _is_from_dask(error: Exception) -> bool:
    return type(error).__module__.startswith("distributed")
