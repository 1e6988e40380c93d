"""Work through a table's batches: on this machine's threads or, within `working_at`, on a cluster."""

import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar
from uuid import uuid4

import pyarrow as pa

Batch = TypeVar("Batch")
Result = TypeVar("Result")

_MOST_THREADS = 8
"""Each holds a batch, and memory must not grow with the machine."""


class Workers(Protocol):
    def map(self, function: Callable[[Any], Result], batches: Iterable[Any]) -> Iterator[Result]: ...


class _Place(NamedTuple):
    workers: Workers | None = None
    folder: Path | None = None


_place: ContextVar[_Place] = ContextVar("place", default=_Place())  # noqa: B039


@contextmanager
def working_at(workers: Workers | None, folder: Path) -> Iterator[None]:
    """Without workers, on this machine. Scratch files go in the folder, which is removed at the end."""
    token = _place.set(_Place(workers, folder))
    try:
        yield
    finally:
        _place.reset(token)
        shutil.rmtree(folder, ignore_errors=True)


def scratch_folder() -> Path:
    """A new folder for files that batches write or read."""
    root = _place.get().folder
    if root is None:
        return Path(tempfile.mkdtemp(prefix="assay-"))
    folder = root / uuid4().hex
    folder.mkdir(parents=True)
    for each in (root, folder):  # Workers may run under another account, with which the workspace is shared.
        shutil.copymode(root.parent, each)
    return folder


def map_batches(function: Callable[[Batch], Result], batches: Iterable[Batch]) -> Iterator[Result]:
    """The results in order, with only a few batches in memory at a time.

    The function must be picklable and must change nothing: it may run on several threads, or run twice.

    >>> list(map_batches(sum, [[1, 2], [3]]))
    [3, 3]
    """
    workers = _place.get().workers
    return workers.map(function, batches) if workers else on_threads(function, batches)


def on_threads(function: Callable[[Batch], Result], batches: Iterable[Batch]) -> Iterator[Result]:
    """The same, always on this machine."""
    threads = min(pa.cpu_count(), _MOST_THREADS)
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for batch in batches:
            running.append(pool.submit(copy_context().run, function, batch))  # With the report's language.
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
