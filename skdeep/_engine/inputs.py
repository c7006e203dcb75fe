"""The data as training sees it: centred and scaled, without a copy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skdeep._engine.threads import in_parallel
from skdeep._kernels.jit import read_only
from skdeep._kernels.rows import Rows, squared_deviations, sum_columns

type Matrix = Any  # a C-ordered array, or CSR without duplicate entries

_SAMPLE_ROWS = 256
_POWER_ITERATIONS = 6
_CACHED_VALUES = 2**17
_PRODUCT_ROWS = 1024
PASS_COST = 8  # of reading one value from memory, in multiply-adds


class Spread(NamedTuple):
    """How far the rows lie from an offset."""

    offset: np.ndarray
    total: float  # the mean squared distance
    peak: float  # the largest


def spaced(rows: Matrix) -> Matrix:
    """The rows of `Inputs.sample`. A fixed stride would see one half of each pair."""
    if (n_rows := rows.shape[0]) <= _SAMPLE_ROWS:
        return rows
    bounds = np.r_[: n_rows : -(-n_rows // _SAMPLE_ROWS), n_rows]
    return rows[np.random.default_rng(0).integers(bounds[:-1], bounds[1:])]


def column_means(X: Matrix, weights: np.ndarray | None = None) -> np.ndarray:
    if weights is not None:
        means = column_means(X)  # a correction to these stays accurate in float32
        excess = weights / weights.sum() - 1 / len(weights)
        return means + Inputs(X, means, 1.0).mix(excess)
    rows = Inputs.plain(X).rows

    def add_up(some: slice) -> np.ndarray:
        sums = np.zeros(X.shape[1])
        sum_columns(rows, (some.start, some.stop), sums)
        return sums

    parts = in_parallel(add_up, X.shape[0], X.size * PASS_COST)
    return (np.sum(parts, axis=0) / X.shape[0]).astype(X.dtype)


def squared_distances(X: Matrix, offset: np.ndarray) -> np.ndarray:
    rows, distances = Inputs(X, offset, 1.0).rows, np.empty(X.shape[0])
    size = float(np.square(offset, dtype=np.float64).sum())
    in_parallel(
        lambda some: squared_deviations(rows, (some.start, some.stop), size, distances),
        X.shape[0],
        X.size * PASS_COST,
    )
    return distances


def product(
    X: Matrix, W: np.ndarray, finish: Callable[[np.ndarray], object] = id
) -> np.ndarray:
    """``X @ W``. `finish` gets each block of its rows while that is in the cache."""
    out = np.empty((X.shape[0], *W.shape[1:]), np.result_type(X.dtype, W.dtype))
    if sparse.issparse(X):
        W = np.ascontiguousarray(W)

    def multiply(part: slice) -> None:
        for first in range(part.start, part.stop, _PRODUCT_ROWS):
            rows = slice(first, min(first + _PRODUCT_ROWS, part.stop))
            if sparse.issparse(X):
                out[rows] = (X if X.shape[0] == rows.stop - first else X[rows]) @ W
            else:
                np.matmul(X[rows], W, out=out[rows])
            finish(out[rows])

    # Each part reads all of W, so it needs enough rows to pay for that.
    in_parallel(multiply, len(out), X.size * W[0].size * (len(out) >= 32))
    return out


def measure(X: Matrix, offset: np.ndarray) -> Spread:
    distances, floats = squared_distances(X, offset), np.finfo(X.dtype)
    size = float(np.square(offset, dtype=np.float64).sum())
    total, peak = float(distances.mean()), float(distances.max())
    if not np.isfinite(total):
        raise ValueError("The values of X are too large to square. Scale X down.")
    # Sparse distances are differences of squares in float64, and round as those do.
    rounding = max((10 * float(floats.eps)) ** 2, 1e-14 * sparse.issparse(X))
    if total <= rounding * size:
        # Equal rows: their size is the only hint of the scale that later rows have.
        total = peak = size or float(X.shape[1])
    if total < X.shape[1] * float(floats.tiny / floats.eps):
        raise ValueError("The values of X are too small to square. Scale X up.")
    return Spread(offset, total, peak)


@dataclass(frozen=True, eq=False)
class Inputs:
    """The matrix ``(X - offset) * scale``."""

    X: Matrix
    offset: np.ndarray
    scale: float

    @classmethod
    def plain(cls, X: Matrix) -> Inputs:
        return cls(X, np.zeros(X.shape[1], X.dtype), 1.0)

    def __getstate__(self) -> dict[str, Any]:
        """Without the cached properties, so that a hash does not depend on them."""
        return {"X": self.X, "offset": self.offset, "scale": self.scale}

    def __len__(self) -> int:
        return self.X.shape[0]

    @property
    def width(self) -> int:
        return self.X.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return self.X.dtype

    @cached_property
    def rows(self) -> Rows:
        """The form that kernels read."""
        X = self.X
        values, indices, indptr = (
            (X.data, X.indices, X.indptr) if sparse.issparse(X) else (X.ravel(), (), ())
        )
        return Rows(
            read_only(np.ascontiguousarray(values)),
            read_only(np.ascontiguousarray(indices, np.int32)),
            read_only(np.ascontiguousarray(indptr, np.int64)),
            read_only(np.ascontiguousarray(self.offset, self.dtype)),
            float(self.scale),
        )

    @property
    def sample(self) -> Inputs:
        """Rows from all over the data, enough for step sizes."""
        # Caching `self` would be a cycle, which keeps the data alive after the fit.
        return self if len(self) <= _SAMPLE_ROWS else self._spaced_rows

    @cached_property
    def _spaced_rows(self) -> Inputs:
        return Inputs(spaced(self.X), self.offset, self.scale)

    @cached_property
    def uncentred(self) -> Inputs:
        return Inputs(self.X, np.zeros_like(self.offset), self.scale)

    def times(self, W: np.ndarray) -> np.ndarray:
        """``self @ W``."""
        sums = product(self.X, W)
        sums -= self.offset @ W
        sums *= self.scale
        return sums

    def mix(
        self, C: np.ndarray, finish: Callable[[np.ndarray, slice], object] | None = None
    ) -> np.ndarray:
        """``self.T @ C``. `finish` gets each block of its rows, and their place."""
        C = (C * self.scale).astype(self.dtype, copy=False)
        X, totals, is_sparse = self.X, C.sum(axis=0), sparse.issparse(self.X)
        out = X.T @ C if is_sparse else np.empty((self.width, *C.shape[1:]), C.dtype)
        step = max(1, _CACHED_VALUES // totals.size)

        def combine(part: slice) -> None:
            for first in range(part.start, part.stop, step):
                block = slice(first, min(first + step, part.stop))
                if not is_sparse:
                    np.matmul(X[:, block].T, C, out=out[block])
                out[block] -= np.multiply.outer(self.offset[block], totals)
                if finish:
                    finish(out[block], block)

        in_parallel(combine, self.width, X.size * totals.size)
        return out

    def top_eigenvalue(self) -> float:
        """Of the second moments. It iterates on rows, so any basis gives the same."""
        sample = self.sample
        weights = np.cos(np.arange(len(sample)) ** 2.0)
        for _ in range(_POWER_ITERATIONS):
            direction = sample.mix(weights)
            direction /= np.linalg.norm(direction) or 1.0
            weights = sample.times(direction)
        return float(weights @ weights) / len(sample)
