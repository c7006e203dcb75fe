"""Element-wise steps on a span of a batch's columns.

Outputs never share memory with inputs: LLVM would not vectorise the loop if they did.
"""

import numpy as np

from skdeep._kernels.jit import Span, inner, keep_apart, span


@inner
def fill_rows(out: np.ndarray, row: np.ndarray, columns: Span) -> None:
    keep_apart()
    for i in range(len(out)):
        for j in span(columns):
            out[i, j] = row[j]


@inner
def centre(
    out: np.ndarray, A: np.ndarray, offset: np.ndarray, factor: float, columns: Span
) -> None:
    """``out = (A - offset) * factor``."""
    keep_apart()
    size = out.dtype.type(factor)
    for i in range(len(out)):
        for j in span(columns):
            out[i, j] = (A[i, j] - offset[j]) * size


@inner
def add_column_sums(
    out: np.ndarray, A: np.ndarray, factor: float, columns: Span
) -> None:
    keep_apart()
    size = out.dtype.type(factor)
    for i in range(len(A)):
        for j in span(columns):
            out[j] += size * A[i, j]


@inner
def add_partials(
    out: np.ndarray, partials: np.ndarray, first: int, columns: Span
) -> None:
    """Add each part's share of a product, from row `first`, less its row 0.

    Row 0 is the share of the inputs' offset, where they were left uncentred so that
    their zeros could be skipped. Otherwise it is zero.
    """
    keep_apart()
    for part in range(len(partials)):
        for i in range(len(out)):
            for j in span(columns):
                out[i, j] += partials[part, first + i, j] - partials[part, 0, j]
