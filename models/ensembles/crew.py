"""Share many short jobs among threads without leaving a kernel.

Waking a thread from Python takes longer than examining a pair of leaves does. So helpers stay in the kernel
and watch a board of counters, yielding their core meanwhile. The leader takes jobs too, and waits only for
those that a helper has begun: it finishes alone if none arrives.
"""

import numpy as np

from assay.models.intrinsics import atomic_add, atomic_replace, yield_core
from assay.models.threads import inner_kernel

_OPEN, _FIRST, _LAST, _UNFINISHED, DISMISSED = range(5)


def make_board() -> np.ndarray:
    return np.zeros(DISMISSED + 1, np.int64)


@inner_kernel
def post(board: np.ndarray, jobs: int) -> None:
    board[_FIRST], board[_LAST] = 0, jobs - 1
    atomic_add(board, _UNFINISHED, jobs)
    atomic_replace(board, _OPEN, jobs)


@inner_kernel
def next_job(board: np.ndarray, has_finished_one: np.bool_, is_leader: bool) -> int:
    """Wait for a job and return its number. -1 tells the leader that all are done, and a helper to leave."""
    atomic_add(board, _UNFINISHED, -np.int64(has_finished_one))
    while True:
        if atomic_add(board, _OPEN, -1) > 0:  # A count below 0 does no harm, since `post` replaces it.
            # From opposite ends, a job tends to stay with the core that has its data.
            return atomic_add(board, _FIRST, 1) if is_leader else atomic_add(board, _LAST, -1)
        if atomic_add(board, _UNFINISHED, 0) == 0 if is_leader else atomic_add(board, DISMISSED, 0) != 0:
            return -1
        yield_core()
