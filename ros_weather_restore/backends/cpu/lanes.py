"""Sixteen floats as one Numba value, which LLVM keeps in the processor's vector registers.

Numba vectorises only innermost loops, and a matrix product must hold its sums across one.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("lanes")
extending.register_model(_Lanes)(partial(extending.models.PrimitiveModel, be_type=_VECTOR))
intrinsic: Any = extending.intrinsic  # Its type stubs count the context as an argument.


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    index = cgutils.unpack_tuple(builder, values[1])
    pointer = cgutils.get_item_pointer(context, builder, signature.args[0], array, index)
    return builder.bitcast(pointer, _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Read the floats from `array[index]` on. Nothing checks the bounds."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _lanes(array, types.UniTuple(types.intp, array.ndim)), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write the floats from `array[index]` on. Nothing checks the bounds."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, types.UniTuple(types.intp, array.ndim), _lanes), emit


@intrinsic
def broadcast(_: Any, number: Any) -> Any:
    """Put one number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float32), emit


def _define(function: Callable[..., Any], instruction: Callable[[Any, Any, Any], Any]) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _lanes(_lanes, _lanes), lambda _, builder, __, values: instruction(builder, *values)

    extending.overload(function)(
        lambda a, b: (lambda a, b: apply(a, b)) if a == b == _lanes else None
    )


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
