"""The shared pool of threads."""

import threading
import weakref

import numba
import numpy as np

from assay.models import threads


def test_finished_work_is_freed_while_the_pool_is_busy():
    release = threading.Event()
    for _ in range(threads.THREADS - 1):
        threads._pool().submit(release.wait)
    try:
        items = [np.ones(3), np.ones(4)]
        first = weakref.ref(items[0])
        assert threads.parallel_map(len, items) == [3, 4]
        del items
        assert first() is None
    finally:
        release.set()


def test_compiling_is_announced_once_and_a_compiled_kernel_not_at_all():
    double, calls = numba.njit(lambda value: 2 * value), []
    with threads.on_first_compile(lambda: calls.append("cold")):
        double(1), double(1.5)
    with threads.on_first_compile(lambda: calls.append("warm")):
        double(2)
    assert calls == ["cold"]
