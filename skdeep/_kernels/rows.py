"""Reading the rows of a dense or CSR matrix."""

from typing import NamedTuple

import numpy as np

from skdeep._kernels.jit import Span, inner, keep_apart, kernel, reduction, span


class Rows(NamedTuple):
    """A matrix, read as ``(row - offset) * scale``. Dense rows have no `indptr`."""

    values: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    offset: np.ndarray
    scale: float


class Batches(NamedTuple):
    """Batch b holds the rows ``order[bounds[b]:bounds[b + 1]]``."""

    order: np.ndarray
    bounds: np.ndarray
    rates: np.ndarray
    seed: int


@inner
def _first_at_least(column: int, indices: np.ndarray, low: int, high: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if indices[middle] < column:
            low = middle + 1
        else:
            high = middle
    return low


@inner
def gather(
    rows: Rows, picks: np.ndarray, out: np.ndarray, columns: Span, origin: int
) -> None:
    """Copy `columns` of some rows to `out`, whose first column is column `origin`."""
    keep_apart()
    values, indices, indptr, offset, _ = rows
    scale, shift = out.dtype.type(rows.scale), np.uint64(origin)
    for i in range(len(picks)):
        row = picks[i]
        if len(indptr):
            for j in span(columns):
                out[i, j - shift] = -offset[j] * scale
            stop = indptr[row + 1]
            start = _first_at_least(columns[0], indices, indptr[row], stop)
            for entry in span(
                (start, _first_at_least(columns[1], indices, start, stop))
            ):
                column = np.uint32(indices[entry])
                out[i, column - shift] = (values[entry] - offset[column]) * scale
        else:
            first = np.uint64(row * len(offset))
            for j in span(columns):
                out[i, j - shift] = (values[first + j] - offset[j]) * scale


@kernel
def copy_columns(
    rows: Rows, picks: np.ndarray, out: np.ndarray, columns: Span, weights: np.ndarray
) -> None:
    """`gather` into the first columns of `out`. `weights` is empty or scales each."""
    gather(rows, picks, out, columns, columns[0])
    factors = weights[columns[0] : columns[1]]
    for i in range(len(picks)):
        for j in range(len(factors)):
            out[i, j] *= factors[j]


@reduction
def squared_distance(A: np.ndarray, B: np.ndarray, columns: Span) -> float:
    keep_apart()
    distance = 0.0
    for i in range(len(A)):
        total = A.dtype.type(0)
        for j in span(columns):
            total += (A[i, j] - B[i, j]) * (A[i, j] - B[i, j])
        distance += total
    return distance


@reduction
def _squared_deviation(row: np.ndarray, mean: np.ndarray) -> float:
    total = 0.0
    for j in range(len(mean)):
        deviation = np.float64(row[j] - mean[j])
        total += deviation * deviation
    return total


@kernel
def sum_columns(rows: Rows, some: Span, sums: np.ndarray) -> None:
    values, indices, indptr, _, _ = rows
    if len(indptr):
        for entry in span((indptr[some[0]], indptr[some[1]])):
            sums[np.uint32(indices[entry])] += values[entry]
        return
    for i in range(some[0], some[1]):
        row = values[i * len(sums) :]
        for j in range(len(sums)):
            sums[j] += row[j]


@kernel
def squared_deviations(rows: Rows, some: Span, size: float, out: np.ndarray) -> None:
    """Of some rows from the offset, whose own squared length is `size`."""
    values, indices, indptr, offset, _ = rows
    for i in range(some[0], some[1]):
        if len(indptr):
            total = size
            for entry in span((indptr[i], indptr[i + 1])):
                value = np.float64(values[entry])
                total += value * (value - 2.0 * offset[np.uint32(indices[entry])])
            out[i] = total
        else:
            out[i] = _squared_deviation(values[i * len(offset) :], offset)


@kernel
def hash_segments(words: np.ndarray, bounds: np.ndarray, out: np.ndarray) -> None:
    """A checksum of each segment of 32-bit words, that changes with any one word."""
    for i in range(len(out)):
        segment = words[bounds[i] : bounds[i + 1]]
        total = np.uint64(0)
        for j in span((0, len(segment))):
            salt = np.uint32(np.uint32(j) * np.uint32(0x9E3779B1))
            factor = np.uint32((salt ^ (salt >> np.uint32(15))) | np.uint32(1))
            total += np.uint64(segment[j]) * np.uint64(factor)
        out[i] = total
