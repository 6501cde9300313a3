"""Additions of several numbers at once, which numba does not make of a histogram by itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 8


def _vector_addition(element: Any, lanes: int) -> Any:
    """Builds sums[place] += values[row] as one instruction, for arrays [..., lanes]."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vectors = ir.VectorType(element, lanes).as_pointer()

        def address(i: int) -> Any:
            array = context.make_array(signature.args[i])(context, builder, arguments[i])
            return builder.gep(builder.bitcast(array.data, vectors), [arguments[i + 1]])

        target, source = address(0), address(2)
        total = builder.fadd(builder.load(target, align=4), builder.load(source, align=4))
        builder.store(total, target, align=4)

    return build


@intrinsic
def add_lanes(_context: Any, sums: Any, place: Any, values: Any, row: Any) -> Any:
    signature = types.void(sums, types.int64, values, types.int64)
    return signature, _vector_addition(ir.FloatType(), LANES)


@intrinsic
def add_pair(_context: Any, sums: Any, place: Any, values: Any, row: Any) -> Any:
    return types.void(sums, types.int64, values, types.int64), _vector_addition(ir.DoubleType(), 2)
