"""Matrix products for small batches, on a span of one operand.

With `skips`, a product looks for zeros in ``A``, and leaves out their terms in any
block that has enough of them.
"""

import numpy as np

from skdeep._kernels.jit import Span, inlined, inner, keep_apart, kernel
from skdeep._kernels.masks import BITS, FLAT, PACKED, TALL, mark_rows, pack_strip
from skdeep._kernels.memory import on_stack
from skdeep._kernels.steps import Step
from skdeep._kernels.tiles import (
    DOT_COLUMNS,
    PANEL_BYTES,
    ROW_PANELS,
    Fetch,
    descent_tiles,
    dot_tile,
    product_tile,
    shape_code,
)

# Blocks that keep the operand which a loop reads again in the nearest caches.
_PRODUCT_ROWS, _PRODUCT_DEPTH = 96, 128
_DOT_DEPTH = 1024
_GRAM_ROWS = 12
_DESCENT_BYTES = 576 * 1024
_PACKED_DEPTHS = 25, 1024  # from which a strip's scattered rows are worth copying
_NEAR_DEPTH = 65  # up to which two panels fit in the nearest cache
_ROWS_AHEAD = 12  # that are fetched where they do not
_SPARSE = 0.7  # the share of terms up to which it pays to skip the others

_row_masks = on_stack(_PRODUCT_ROWS, 1)
_strip_masks = on_stack(2, _PACKED_DEPTHS[1] // BITS)
_strip = on_stack(_PACKED_DEPTHS[1], PACKED)


@inner
def panel(matrix: np.ndarray) -> int:
    """The columns in a panel. Spans of columns start on a multiple of it."""
    return PANEL_BYTES // matrix.itemsize


@inner
def _height(remaining: int, most: int) -> int:
    """The rows of the next tile: two middling tiles beat a full and a thin one."""
    if remaining >= 2 * most:
        return most
    return remaining if remaining <= most else (remaining + 1) >> 1


@inner
def _row_panels(columns: int, width: int) -> int:
    """Of the next tile of one row, with `columns` to go in panels of `width`."""
    if columns > (ROW_PANELS - 1) * width:
        return ROW_PANELS
    return 2 if columns > width else 1


@inner
def add_product(
    A: np.ndarray, B: np.ndarray, C: np.ndarray, depth: Span, columns: Span, skips: bool
) -> None:
    """``C[:, columns] += A[:, depth] @ B[depth, columns]``."""
    keep_apart()
    first, last = columns
    width, masks = panel(B), _row_masks(np.uint64)
    n_terms = BITS if skips else _PRODUCT_DEPTH
    for top in range(0, len(C), _PRODUCT_ROWS):
        bottom = min(top + _PRODUCT_ROWS, len(C))
        for start in range(depth[0], depth[1], n_terms):
            terms = start, min(start + n_terms, depth[1])
            is_masked = skips and mark_rows(A, (top, bottom), terms, masks) < _SPARSE
            j = first
            while j < last:
                panels = _row_panels(last - j, width) if is_masked else 1
                end, i = j + panels * width, top
                ahead = end - j if end < last else n_terms * B.shape[1] + first - j
                while i < bottom:
                    rows = 1 if is_masked else _height(bottom - i, TALL)
                    shape = shape_code(rows, panels, is_masked)
                    turn = i - top, bottom - top
                    product_tile(A, B, C, masks, turn, terms, (i, j), shape, ahead)
                    i += rows
                j = end


@inner
def add_transposed_product(
    A: np.ndarray, B: np.ndarray, C: np.ndarray, depth: int, columns: Span
) -> None:
    """``C[:, columns] += A[:, :depth] @ B[columns, :depth].T``."""
    keep_apart()
    for start in range(0, depth, _DOT_DEPTH):
        terms = start, min(start + _DOT_DEPTH, depth)
        for j in range(columns[0], columns[1], DOT_COLUMNS):
            i = tile = 0
            while i < len(C):
                rows = _height(len(C) - i, FLAT)
                # Each tile fetches one of the rows that the next columns need.
                ahead = (DOT_COLUMNS + tile % DOT_COLUMNS) * B.shape[1]
                dot_tile(A, B, C, terms, (i, j), rows, ahead)
                i, tile = i + rows, tile + 1


@kernel
def add_lower_gram(A: np.ndarray, C: np.ndarray, depth: int) -> None:
    """``C += A[:, :depth] @ A[:, :depth].T``, but only up to about the diagonal."""
    for top in range(0, len(C), _GRAM_ROWS):
        bottom = min(top + _GRAM_ROWS, len(C))
        add_transposed_product(A[top:], A, C[top:bottom], depth, (0, bottom))


@inner
def descend(
    A: np.ndarray,
    D: np.ndarray,
    P: np.ndarray,
    rows: Span,
    columns: Span,
    step: Step,
    skips: bool,
) -> None:
    """Step ``P[:, rows, columns]`` down the gradient ``A[:len(D), rows].T @ D``."""
    keep_apart()
    width, depth = panel(D), len(D)
    packed, masks = _strip(D.dtype), _strip_masks(np.uint64)
    pays = depth >= _PACKED_DEPTHS[0] and columns[1] - columns[0] > 4 * width
    packs = (skips or pays) and depth <= _PACKED_DEPTHS[1]
    ahead = width if depth <= _NEAR_DEPTH else _ROWS_AHEAD * D.shape[1]
    block = 2 * width * max(2, _DESCENT_BYTES // (2 * PANEL_BYTES * depth))
    for first in range(columns[0], columns[1], block):
        last, i = min(first + block, columns[1]), rows[0]
        fetch = Fetch(ahead, P.shape[2], first == 0 and last + 2 * width > P.shape[2])
        while i < rows[1]:
            height = TALL if rows[1] - i >= TALL else FLAT if rows[1] - i >= FLAT else 1
            S, column, is_flat = A, i, False
            if packs and height == TALL and i + PACKED <= A.shape[1]:
                is_flat = pack_strip(A, depth, i, packed, masks) < _SPARSE and skips
                S, column, height = packed, 0, FLAT if is_flat else TALL
            for half in range(1 + is_flat):
                j, corner = first, (i, column + FLAT * half)
                while j < last:
                    # Flat tiles come in pairs of panels, and may leave one over.
                    pairs = is_flat * ((last - j + width - 1) // (2 * width))
                    strip = j, min(j + 2 * width * pairs, last) if pairs else last
                    shape, terms = shape_code(height, 2, pairs > 0), (0, depth)
                    descent_tiles(
                        S, D, P, masks, half, terms, corner, strip, shape, fetch, step
                    )
                    j = strip[1]
                i += height


@inlined
def descend_bias(
    ones: np.ndarray, D: np.ndarray, P: np.ndarray, columns: Span, step: Step
) -> None:
    """Step the one row of `P` down the column sums of `D`. A bias does not decay."""
    undecayed = Step(step.method, step.rate, step.momentum, 0.0)
    descend(ones, D, P, (0, 1), columns, undecayed, False)
