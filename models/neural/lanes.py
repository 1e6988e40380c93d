"""Sixteen single-precision numbers that a kernel treats as one: a unit's values for sixteen rows.

A matrix product is fast only when its partial sums stay in registers, which Numba's automatic vectoriser
does not arrange. This type does, and LLVM maps it to whichever vector instructions the processor has.
An MLP trains at least 1.4 times as fast as PyTorch's, and five times on narrow tables.
Lanes support + - * / with each other and with numbers; > and >= give 1 or 0 in each lane.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import lower_builtin, models, register_model, type_callable

from assay.models.intrinsics import intrinsic

LANES = 16
_FUSE = ("contract",)


def aligned_zeros(size: int) -> np.ndarray:
    """Floats that start on a cache line, so that no load of lanes straddles two."""
    spare = np.zeros(size + LANES, np.float32)
    start = -spare.ctypes.data // spare.itemsize % LANES
    return spare[start : start + size]


class _Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes{width}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.FloatType(), kind.width))


_LANES, _SUMS = _Vector(LANES), _Vector(LANES // 2)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


def _pick(builder: Any, vector: Any, places: Any) -> Any:
    mask = ir.VectorType(ir.IntType(32), len(places))
    return builder.shuffle_vector(vector, vector, mask(list(places)))


def _repeat(builder: Any, number: Any) -> Any:
    return _pick(builder, builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0)), [0] * LANES)


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(get_or_insert_function(builder.module, signature, name), arguments, **options)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, element: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, element.as_pointer()), [arguments[1]])


@intrinsic
def load(_: Any, array: Any, slot: Any) -> Any:
    """The lanes at array[16 slot : 16 slot + 16]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, _FLOATS), align=4)

    return _LANES(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, slot: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, _FLOATS), align=4)

    return types.none(array, types.intp, _LANES), emit


@intrinsic
def repeated(_: Any, array: Any, place: Any) -> Any:
    """array[place] in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeat(
            builder, builder.load(_address(context, builder, signature, arguments, ir.FloatType()))
        )

    return _LANES(array, types.intp), emit


@intrinsic
def zeros(_: Any) -> Any:
    return _LANES(), lambda *_: _FLOATS(None)


@intrinsic
def empty_sum(_: Any) -> Any:
    """A running sum for `add_products`. It is half as wide as lanes, so that eight fit in registers."""
    return _SUMS(), lambda context, *_: context.get_value_type(_SUMS)(None)


@intrinsic
def add_products(_: Any, running: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result, *factors = arguments
        for half in (range(LANES // 2), range(LANES // 2, LANES)):
            product = builder.fmul(*(_pick(builder, factor, half) for factor in factors), flags=_FUSE)
            result = builder.fadd(result, product, flags=_FUSE)
        return result

    return _SUMS(_SUMS, _LANES, _LANES), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum over the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name, start = f"llvm.vector.reduce.fadd.v{vector.width}f32", ir.FloatType()(-0.0)
        return _call(builder, name, ir.FloatType(), start, *arguments, fastmath=("reassoc",))

    return types.float32(vector), emit


@intrinsic
def square_root(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.sqrt.v{LANES}f32", _FLOATS, *arguments)

    return _LANES(_LANES), emit


@intrinsic
def rounded(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.rint.v{LANES}f32", _FLOATS, *arguments)

    return _LANES(_LANES), emit


@intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    """The maximum in each lane. NaN on the left stays NaN."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments), arguments[1], arguments[0])

    return _LANES(_LANES, _LANES), emit


def _define(operation: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    def infer(left: Any, right: Any) -> Any:
        known = all(side == _LANES or isinstance(side, types.Float) for side in (left, right))
        return _LANES if known and _LANES in (left, right) else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = (
            value if kind == _LANES else _repeat(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(arguments, signature.args, strict=True)
        )
        return instruction(builder, *operands)

    type_callable(operation)(lambda _: infer)
    for sides in ((_Vector, _Vector), (_Vector, types.Float), (types.Float, _Vector)):
        lower_builtin(operation, *sides)(emit)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, left, right: getattr(builder, name)(left, right, flags=_FUSE)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.uitofp(builder.fcmp_ordered(sign, left, right), _FLOATS)


_define(operator.add, _arithmetic("fadd"))
_define(operator.iadd, _arithmetic("fadd"))
_define(operator.sub, _arithmetic("fsub"))
_define(operator.mul, _arithmetic("fmul"))
_define(operator.truediv, _arithmetic("fdiv"))
_define(operator.gt, _comparison(">"))
_define(operator.ge, _comparison(">="))
