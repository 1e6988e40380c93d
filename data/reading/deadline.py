"""Give up on a source that trickles, so that it cannot hold up a schedule for ever."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, wait
from contextlib import closing
from contextvars import copy_context
from queue import SimpleQueue
from typing import TypeVar

from assay.errors import InputError

Item = TypeVar("Item")


def within_deadline(
    items: Generator[Item, None, None], name: str, seconds: float, cancel: Callable[[], object] = lambda: None
) -> Iterator[Item]:
    """The same items, unless waiting for them takes `seconds` in all. The caller's own time does not count.

    They are fetched on a thread, since no timeout of a driver covers an answer that arrives byte by byte.
    `cancel` ends a fetch that is given up.
    """
    requests: SimpleQueue[Future[Item | None] | None] = SimpleQueue()

    def fetch() -> None:
        with closing(items):
            while answer := requests.get():
                try:
                    answer.set_result(next(items, None))
                except BaseException as error:  # noqa: BLE001  The caller raises it.
                    answer.set_exception(error)

    thread = threading.Thread(target=copy_context().run, args=(fetch,), daemon=True)
    thread.start()
    left = seconds
    try:
        while True:
            answer: Future[Item | None] = Future()
            requests.put(answer)
            start = time.monotonic()
            if not wait([answer], max(left, 0)).done:
                raise InputError(
                    f"{name} did not deliver its rows within {seconds:,} seconds. Try again later, ask for "
                    "fewer rows, or raise read.max_seconds."
                )
            left -= time.monotonic() - start
            if (item := answer.result()) is None:
                return
            yield item
    finally:
        requests.put(None)
        if answer.done():
            thread.join()
        else:
            cancel()
