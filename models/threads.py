"""Compiled kernels, and the one pool of threads that they run on.

Numba's own `parallel=True` aborts the process when two threads call it, and a study fits on several
threads. So kernels release the interpreter lock, and Python hands them pieces of the work.
"""

import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, TypeVar

import numba
from numba.core import event
from threadpoolctl import ThreadpoolController

from assay.models.kernel_cache import cached

THREADS: int = vars(numba.config)["NUMBA_NUM_THREADS"]

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_LEAN: dict[str, Any] = _OPTIONS | {"_nrt": False}
_INNER: dict[str, Any] = _LEAN | {"no_cpython_wrapper": True}


def kernel(function: _Function) -> _Function:
    """Compile on first use, and keep the result for later runs."""
    return cached(numba.njit(**_OPTIONS)(function))


def vector_kernel(function: _Function) -> _Function:
    """Like `kernel`, but sums may be reordered and fused so that they vectorise. NaN keeps its meaning."""
    return cached(numba.njit(**_OPTIONS, fastmath={"reassoc", "contract", "nsz"})(function))


def lean_kernel(function: _Function) -> _Function:
    """A `kernel` that allocates nothing. Without reference counts, it compiles and passes arrays faster."""
    return cached(numba.njit(**_LEAN)(function))


def inner_kernel(function: _Function) -> _Function:
    """A `lean_kernel` for other kernels to call. It has no entry from Python, which saves compiling one."""
    return numba.njit(**_INNER)(function)


def start_numba() -> None:
    """Numba takes 0.4 s to load its first kernel. Do that in the background, while the caller waits."""
    _pool().submit(_nothing)


def on_first_compile(callback: Callable[[], object]) -> AbstractContextManager[object]:
    """Within the block, call back once if a kernel is missing from the cache and has to be compiled."""
    once = cache(callback)

    class Compiling(event.Listener):
        def on_start(self, _: object) -> None:
            once()

        def on_end(self, _: object) -> None:
            pass

    return event.install_listener("numba:compile", Compiling())


@lean_kernel
def _nothing() -> None:
    pass


def parallel_map(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """Apply the function to each item, in any order. The caller works too, so calls may be nested.

    >>> parallel_map(abs, [-1, -2, 3])
    [1, 2, 3]
    """
    work = list(items)
    if THREADS == 1 or len(work) < 2:
        return [function(item) for item in work]
    results: list[Any] = [None] * len(work)
    waiting = list(reversed(range(len(work))))

    def drain() -> None:
        try:
            while waiting and (claimed := _take(waiting)) is not None:
                results[claimed] = function(work[claimed])
        finally:
            waiting.clear()  # After a failure, the other threads start nothing more.

    # A cancelled helper stays queued while the pool is busy, so it must not keep the work's arrays alive.
    weak_drain = weakref.proxy(drain)
    helpers = [_pool().submit(weak_drain) for _ in range(min(THREADS, len(work)) - 1)]
    try:
        drain()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return results


def map_blocks(function: Callable[[_Item], _Result], blocks: Sequence[_Item]) -> list[_Result]:
    """A `parallel_map` for work that calls BLAS. The blocks share the cores, so BLAS must not share them."""
    if len(blocks) == 1:
        return [function(blocks[0])]
    with one_blas_thread():
        return parallel_map(function, blocks)


def row_blocks(rows: int, size: int) -> list[slice]:
    """Cut the rows into pieces that do not depend on the thread count, so that sums over them do not either.

    >>> row_blocks(5, 3)
    [slice(0, 3, None), slice(3, 5, None)]
    """
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS's threads from competing with ours. The limit is global, so the last to leave lifts it."""
    with _blas_lock:
        _blas_limits.append(_blas_limits[0] if _blas_limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _take(waiting: list[int]) -> int | None:
    try:
        return waiting.pop()
    except IndexError:  # Another thread took the last one.
        return None


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(THREADS - 1, 1), thread_name_prefix="assay")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
