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


class Place(NamedTuple):
    workers: Workers | None
    """None for this machine."""
    new_path: Callable[[], Path]
    """Gives a free path that the workers see too."""


def _temporary_path() -> Path:
    return Path(tempfile.gettempdir(), f"assay-{uuid4().hex}")


_HERE = Place(None, _temporary_path)
_place: ContextVar[Place] = ContextVar("place", default=_HERE)


@contextmanager
def working_at(place: Place) -> Iterator[None]:
    token = _place.set(place)
    try:
        yield
    finally:
        _place.reset(token)


def scratch_folder() -> Path:
    """A new folder for files that batches write or read. The caller removes it."""
    place = _place.get()
    folder = place.new_path()
    folder.mkdir(mode=0o700, parents=True)
    if place.workers:  # They may run under another account, with which the workspace is shared.
        shutil.copymode(folder.parent, folder)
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
