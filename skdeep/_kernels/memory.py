"""The padded, aligned matrices that the tiles work on.

Rows are padded to whole panels. The padding holds zeros, and training keeps it so.
"""

from collections.abc import Callable
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numpy.typing import DTypeLike

from skdeep._kernels.jit import intrinsic
from skdeep._kernels.tiles import DOT_COLUMNS, PANEL_BYTES
from skdeep._kernels.vectors import INDEX, LINE_BYTES


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def padded(width: int, dtype: DTypeLike) -> int:
    """The row length for `width` columns."""
    itemsize = np.dtype(dtype).itemsize
    lines = round_up(width * itemsize, max(PANEL_BYTES, LINE_BYTES)) // LINE_BYTES
    # An odd number of cache lines spreads a column over all the sets of the cache.
    return (lines | 1) * LINE_BYTES // itemsize


def parameter_shape(
    n_rows: int, n_columns: int, method: int, dtype: DTypeLike
) -> tuple[int, int, int]:
    """A matrix of parameters and its moments, as planes. A bias has one row."""
    return method + 1, round_up(n_rows, DOT_COLUMNS), padded(n_columns, dtype)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    size = prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + LINE_BYTES, np.uint8)
    start = -raw.ctypes.data % LINE_BYTES
    return raw[start : start + size].view(dtype).reshape(shape)


def padded_zeros(*shape: int, dtype: DTypeLike) -> np.ndarray:
    return aligned_zeros((*shape[:-1], padded(shape[-1], dtype)), dtype)


def lay_out(
    shapes: list[tuple[int, int, int]], dtype: DTypeLike
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """One array for blocks of these shapes, the place of each, and a view of each."""
    starts = list(accumulate(map(prod, shapes), initial=0))
    memory = aligned_zeros((starts[-1],), dtype)
    views = list(map(np.reshape, np.split(memory, starts[1:-1]), shapes, strict=True))
    return memory, np.column_stack([starts[:-1], shapes]), views


def _view(context: Any, builder: Any, view_type: Any, data: Any, shape: Any) -> Any:
    """A C-ordered array on the memory at `data`."""
    itemsize = INDEX(view_type.dtype.bitwidth // 8)
    strides = list(accumulate(shape[:0:-1], builder.mul, initial=itemsize))[::-1]
    view = context.make_array(view_type)(context, builder)
    context.populate_array(
        view, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None
    )
    return view._getvalue()


@intrinsic
def block(_: Any, memory: Any, place: Any) -> Any:
    """In a kernel, the view that `lay_out` made for `place`."""
    view_type = types.Array(memory.dtype, 3, "C")

    def codegen(context: Any, builder: Any, _: Any, values: Any) -> Any:
        whole = context.make_array(memory)(context, builder, values[0]).data
        numbers = context.make_array(place)(context, builder, values[1]).data
        start, *shape = (
            builder.load(builder.gep(numbers, [INDEX(i)])) for i in range(4)
        )
        return _view(context, builder, view_type, builder.gep(whole, [start]), shape)

    return view_type(memory, place), codegen


def on_stack(*shape: int) -> Callable[..., Any]:
    """A function of a dtype, which gives a kernel an empty array of this shape."""

    @intrinsic
    def empty(_: Any, dtype: Any) -> Any:
        view_type = types.Array(dtype.dtype, len(shape), "C")

        def codegen(context: Any, builder: Any, *_: Any) -> Any:
            element = context.get_data_type(dtype.dtype)
            data = cgutils.alloca_once(builder, element, size=prod(shape))
            data.align = LINE_BYTES
            return _view(context, builder, view_type, data, list(map(INDEX, shape)))

        return view_type(dtype), codegen

    return empty
