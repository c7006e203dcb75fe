"""Bit masks of a block's non-zero values, so that a product can skip the rest.

``masks[slot, w]`` has bit b set if term ``64 w + b`` counts for the rows in that slot.
"""

from typing import Any

import numpy as np
from numba import types

from skdeep._kernels.jit import Span, inner, intrinsic, keep_apart
from skdeep._kernels.vectors import INDEX, VECTOR_BYTES, Vectors

BITS = 64
TALL, FLAT = 6, 3  # the rows of a tile, and of a masked one that takes half of them
PACKED = 8  # the columns that a tall tile takes, rounded up to a power of two
_LEFT, _RIGHT = np.uint64(0b000111), np.uint64(0b111000)  # those of each flat tile


@intrinsic
def _count_bits(_: Any, word: Any) -> Any:
    def codegen(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.uint64), codegen


@intrinsic
def _mark_vector(_: Any, A: Any, i: Any, j: Any) -> Any:
    """The mask of the vector that starts at ``A[i, j]``."""

    def codegen(context: Any, builder: Any, _: Any, values: Any) -> Any:
        v = Vectors(context, builder, A.dtype)
        return builder.zext(v.nonzeros(v.load(v.pointer(A, *values))), INDEX)

    return types.uint64(A, types.int64, types.int64), codegen


@intrinsic
def _copy_and_mark(_: Any, A: Any, k: Any, j: Any, strip: Any) -> Any:
    """Copy ``A[k, j : j + PACKED]`` to ``strip[k]``, and return its mask."""

    def codegen(context: Any, builder: Any, _: Any, values: Any) -> Any:
        v = Vectors(context, builder, A.dtype)
        start = v.pointer(A, *values[:3])
        row = v.load(start, lanes=PACKED)
        v.prefetch(start, INDEX(PACKED + TALL), 1)
        v.store(row, v.pointer(strip, values[3], values[1], 0))
        return builder.zext(v.nonzeros(row), INDEX)

    return types.uint64(A, types.int64, types.int64, strip), codegen


@inner
def mark_rows(A: np.ndarray, rows: Span, terms: Span, masks: np.ndarray) -> float:
    """Mark ``A[rows, terms]``, a word for each row. Returns the share of non-zeros."""
    keep_apart()
    count, depth = 0, terms[1] - terms[0]
    within = ~np.uint64(0) >> np.uint64(BITS - depth)
    for slot in range(rows[1] - rows[0]):
        mask, bit = np.uint64(0), 0
        while bit < depth:
            mask |= _mark_vector(A, rows[0] + slot, terms[0] + bit) << np.uint64(bit)
            bit += VECTOR_BYTES // A.itemsize
        masks[slot, 0] = mask & within
        count += _count_bits(mask & within)
    return count / ((rows[1] - rows[0]) * depth)


@inner
def pack_strip(
    A: np.ndarray, depth: int, first: int, strip: np.ndarray, masks: np.ndarray
) -> float:
    """Copy columns of `A` to `strip`, and mark the terms of two flat tiles on them.

    Returns the share of terms marked.
    """
    keep_apart()
    count, one = 0, np.uint64(1)
    for word in range((depth + BITS - 1) // BITS):
        left = right = np.uint64(0)
        k = min(depth, (word + 1) * BITS)
        while k > word * BITS:  # backwards, to shift the bits into place
            k -= 1
            marks = _copy_and_mark(A, k, first, strip)
            left = (left << one) | np.uint64((marks & _LEFT) != 0)
            right = (right << one) | np.uint64((marks & _RIGHT) != 0)
        masks[0, word], masks[1, word] = left, right
        count += _count_bits(left) + _count_bits(right)
    return count / (2 * depth)
