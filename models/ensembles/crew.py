"""Share many short jobs among threads without leaving a kernel.

Waking a thread from Python takes longer than examining a pair of leaves does. So helpers stay in the kernel
and watch a board of counters, yielding their core meanwhile. The leader takes jobs too, and waits only for
those that a helper has begun: it finishes alone if none arrives.
"""

import sys
from typing import Any

import numpy as np
from numba import extending, types

from assay.models.threads import inner_kernel

_OPEN, _FIRST, _LAST, _UNFINISHED, DISMISSED = range(5)
intrinsic: Any = extending.intrinsic  # Its stubs count the typing context among the arguments.
_yield_core: Any = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32()
)


def make_board() -> np.ndarray:
    return np.zeros(DISMISSED + 1, np.int64)


@inner_kernel
def post(board: np.ndarray, jobs: int) -> None:
    board[_FIRST], board[_LAST] = 0, jobs - 1
    _add(board, _UNFINISHED, jobs)
    _replace(board, _OPEN, jobs)


@inner_kernel
def next_job(board: np.ndarray, has_finished_one: np.bool_, is_leader: bool) -> int:
    """Wait for a job and return its number. -1 tells the leader that all are done, and a helper to leave."""
    _add(board, _UNFINISHED, -np.int64(has_finished_one))
    while True:
        if _add(board, _OPEN, -1) > 0:  # A count below 0 does no harm, since `post` replaces it.
            # From opposite ends, a job tends to stay with the core that has its data.
            return _add(board, _FIRST, 1) if is_leader else _add(board, _LAST, -1)
        if _add(board, _UNFINISHED, 0) == 0 if is_leader else _add(board, DISMISSED, 0) != 0:
            return -1
        _yield_core()


def _atomic(operation: str) -> Any:
    """Change a counter in one indivisible step, and return what it held."""

    def change(_: Any, board: Any, place: Any, amount: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            data = context.make_array(board)(context, builder, arguments[0]).data
            return builder.atomic_rmw(operation, builder.gep(data, [arguments[1]]), arguments[2], "seq_cst")

        return types.int64(board, types.intp, types.int64), generate

    return intrinsic(change)


_add, _replace = _atomic("add"), _atomic("xchg")
