"""Work through a table's batches: on this machine's threads or, within `spread_over`, on a cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, Protocol, TypeVar

from assay.models.threads import THREADS

Batch = TypeVar("Batch")
Result = TypeVar("Result")


class Workers(Protocol):
    def map(self, function: Callable[[Any], Result], batches: Iterable[Any]) -> Iterator[Result]: ...


_workers: ContextVar[Workers | None] = ContextVar("workers", default=None)


@contextmanager
def spread_over(workers: Workers | None) -> Iterator[None]:
    token = _workers.set(workers)
    try:
        yield
    finally:
        _workers.reset(token)


def map_batches(function: Callable[[Batch], Result], batches: Iterable[Batch]) -> Iterator[Result]:
    """The results in order, with only a few batches in memory at a time.

    The function must be picklable and must change nothing: it may run on several threads, or run twice.

    >>> list(map_batches(sum, [[1, 2], [3]]))
    [3, 3]
    """
    workers = _workers.get()
    return workers.map(function, batches) if workers else _on_threads(function, batches)


def _on_threads(function: Callable[[Batch], Result], batches: Iterable[Batch]) -> Iterator[Result]:
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        for batch in batches:
            running.append(pool.submit(copy_context().run, function, batch))  # With the report's language.
            if len(running) > THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
