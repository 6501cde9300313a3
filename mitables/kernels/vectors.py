"""Arithmetic on several numbers at once, where numba would not vectorise it by itself."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mitables.kernels.jit import Array, inline_kernel, summing_kernel

LANES = 8
CACHE_LINE = 64  # bytes
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first times k is exact
_EXP_SERIES = np.array([1 / math.factorial(k) for k in range(13, -1, -1)])
_ATANH_SERIES = 2 / (2 * np.arange(16, -1, -1) + 1)


def aligned_lanes(groups: int, rows: int) -> Array:
    """Zeros [group, row, lane], in which no row of lanes straddles two cache lines."""
    size = groups * rows * LANES
    spare = np.zeros(size + CACHE_LINE, np.float32)
    start = -spare.__array_interface__["data"][0] % CACHE_LINE // spare.itemsize
    return spare[start : start + size].reshape(groups, rows, LANES)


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
def add_four_numbers(_context: Any, sums: Any, place: Any, values: Any, row: Any) -> Any:
    return types.void(sums, types.int64, values, types.int64), _vector_addition(ir.DoubleType(), 4)


@intrinsic
def _as_float(_context: Any, bits: Any) -> Any:
    def build(_c: Any, builder: Any, _s: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.DoubleType())

    return types.float64(types.int64), build


@inline_kernel
def exp_of_minus(x: float) -> float:
    """exp(−x) for x ≥ 0, to rounding. Unlike the library's, it has no call or branch."""
    x = min(x, 708.0)
    halvings = np.int32(x * (1 / math.log(2)) + 0.5)
    rest = (halvings * _LN2_HIGH - x) + halvings * _LN2_LOW
    total = 0.0
    for k in range(len(_EXP_SERIES)):
        total = total * rest + _EXP_SERIES[k]
    return total * _as_float((1023 - np.int64(halvings)) << 52)


@inline_kernel
def log_of_one_plus(x: float) -> float:
    """log(1 + x) for x from 0 to 1, to rounding."""
    ratio = x / (2 + x)
    square, total = ratio * ratio, 0.0
    for k in range(len(_ATANH_SERIES)):
        total = total * square + _ATANH_SERIES[k]
    return total * ratio


@summing_kernel
def dot(first: Array, second: Array) -> float:
    total = 0.0
    for i in range(first.size):
        total += first[i] * second[i]
    return total
