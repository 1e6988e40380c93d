"""Processor instructions for kernels, which Numba has no function for."""

import sys
from typing import Any

from llvmlite import ir
from numba import extending, types

intrinsic: Any = extending.intrinsic  # Its stubs count the typing context among the arguments.

yield_core: Any = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32()
)


@intrinsic
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """Start to bring a cell of a contiguous vector into the cache, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        address = builder.bitcast(_address(context, builder, array, arguments), pointer)
        to_read, to_keep, as_data = word(0), word(3), word(1)
        instruction = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(instruction, [address, to_read, to_keep, as_data])

    return types.void(array, types.intp), generate


def _atomic(operation: str) -> Any:
    """Change a counter in one indivisible step, and return what it held."""

    def change(_: Any, array: Any, place: Any, amount: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = _address(context, builder, array, arguments)
            return builder.atomic_rmw(operation, address, arguments[2], "seq_cst")

        return types.int64(array, types.intp, types.int64), generate

    return intrinsic(change)


def _address(context: Any, builder: Any, array: Any, arguments: Any) -> Any:
    return builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])


atomic_add, atomic_replace = _atomic("add"), _atomic("xchg")
