"""A Dask cluster whose workers share the workspace: checks, deadlines, and work on batches."""

import logging
import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import uuid4

from assay import telemetry
from assay.data.batches import Result
from assay.errors import AssayError, InputError
from assay.extensions import specs
from assay.language import current_language, speaking
from assay.models.threads import one_blas_thread
from assay.workspace.code import code_version
from assay.workspace.home import Workspace

CONNECT_SECONDS = 15
_WORKER_DEADLINE_SECONDS = 60
_POLL_SECONDS = 1
_MOST_BATCHES_IN_A_BAG = 16
"""Two bags are under way at a time, and prediction keeps their rows in memory meanwhile."""


@dataclass(frozen=True)
class Cluster:
    scheduler: str
    workspace: Workspace | None = None
    """None if the workers need not see it."""

    def __post_init__(self) -> None:
        if find_spec("prefect_dask") is None:
            raise InputError(
                'The setting `dask` needs the extra of that name: pip install ".[dask]" in the project.'
            )

    def map(self, function: Callable[[Any], Result], batches: Iterable[Any]) -> Iterator[Result]:
        """Through `dask.bag`, a few batches at a time, so that results do not pile up on the workers."""
        import cloudpickle
        import dask.bag
        from distributed import Client

        # A stream's batches travel in the graph, on purpose: Dask can compute those again if a worker dies.
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"})
        work = _Work(cloudpickle.dumps(function), list(specs.used_folders), current_language(), uuid4().hex)
        with self.answering():
            client = Client(self.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        with client, self.in_use(client):
            size = min(2 * sum(client.nthreads().values()), _MOST_BATCHES_IN_A_BAG)
            waiting, running = map(pickle.dumps, batches), deque[Any]()
            while True:
                if len(running) <= size and (some := list(islice(waiting, size))):
                    bag = dask.bag.from_sequence(some, partition_size=1).map(work)
                    running.extend(client.compute(bag.to_delayed()))
                elif running:
                    yield from running.popleft().result()
                else:
                    return

    @contextmanager
    def in_use(self, client: Any) -> Iterator[None]:
        """Check the workers. Within the block, a wait for a cluster that is lost ends with an error."""
        root = str(self.workspace.root) if self.workspace else None
        with self.answering():
            answers = client.run(_code_version_beside, root, on_error="return")
        # A worker that has just died gives an OSError, and one without assay an ImportError.
        versions = [answer for answer in answers.values() if not isinstance(answer, OSError)]
        if set(versions) != {code_version()}:
            mounted = f" and with {root} mounted" if root else ""
            raise InputError(f"The Dask cluster needs workers, each with this version of assay{mounted}.")
        with _watching(client, self.scheduler):
            yield

    @contextmanager
    def answering(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            raise InputError(
                f"The Dask scheduler at {self.scheduler} does not answer ({error}). "
                "Start it, or unset `dask`."
            ) from error


@dataclass(frozen=True)
class _Work:
    """A function, and what it needs to give on a worker what it gives here."""

    function: bytes
    """Pickled, since it may need the user's modules, which a worker cannot import yet."""
    folders: list[str]
    language: str
    token: str
    """Keeps Dask from answering with another run's results, for files that have changed since."""

    def __call__(self, batch: bytes) -> Any:
        telemetry.switch_off()  # Unpickling may import Great Expectations.
        specs.use_folders(self.folders)
        with speaking(self.language), one_blas_thread():
            return pickle.loads(self.function)(pickle.loads(batch))


def _code_version_beside(workspace: str | None) -> str | None:
    """A worker's answer, which is None if it cannot see the workspace."""
    return code_version() if workspace is None or (Path(workspace) / "workspace.json").exists() else None


@contextmanager
def _watching(client: Any, scheduler: str) -> Iterator[None]:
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
        return len(client.sync(client.scheduler.ncores, callback_timeout=CONNECT_SECONDS))
    except (OSError, RuntimeError, AttributeError):  # The connection can go at any point of the call.
        return None


def _is_from_dask(error: Exception) -> bool:
    return type(error).__module__.startswith("distributed")
