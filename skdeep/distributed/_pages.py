"""A shard's prepared rows on its worker's disk, read back with the chunks mixed.

A page takes a run of rows from every chunk, so it is a fair sample of the shard however
the file was sorted, and memory holds one page at a time.
"""

import tempfile
import weakref

import numpy as np
from scipy import sparse

from skdeep._engine.inputs import Matrix


class _Spool:
    """An array that grows along its first axis, in a file that goes when it does."""

    def __init__(self, folder: str) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.length = self.n_bytes = 0

    def append(self, array: np.ndarray) -> None:
        self._row = np.dtype((array.dtype, array.shape[1:]))
        self.length += len(array)
        self.n_bytes += self._file.write(np.ascontiguousarray(array).data)

    def read(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """The runs from each start to its stop, end to end."""
        ends = np.cumsum(stops - starts)
        rows = np.empty(ends[-1], self._row)
        for start, run in zip(starts, np.split(rows, ends[:-1]), strict=True):
            self._file.seek(start * self._row.itemsize)
            self._file.readinto(run.data)
        return rows


class _SparseSpool:
    """The same for a CSR matrix."""

    def __init__(self, folder: str) -> None:
        self._spans, self._values, self._columns = (_Spool(folder) for _ in range(3))

    @property
    def n_bytes(self) -> int:
        return self._values.n_bytes + self._columns.n_bytes

    def append(self, X: Matrix) -> None:
        X = sparse.csr_array(X)
        self._width = X.shape[1]
        bounds = X.indptr.astype(np.int64) + self._values.length
        self._spans.append(np.column_stack([bounds[:-1], bounds[1:]]))
        self._values.append(X.data)
        self._columns.append(X.indices.astype(np.int32, copy=False))

    def read(self, starts: np.ndarray, stops: np.ndarray) -> Matrix:
        firsts, lasts = self._spans.read(starts, stops).T
        ends = np.cumsum(stops - starts)
        runs = firsts[ends - (stops - starts)], lasts[ends - 1]
        indptr = np.r_[0, np.cumsum(lasts - firsts)].astype(np.int32)
        parts = self._values.read(*runs), self._columns.read(*runs), indptr
        return sparse.csr_array(parts, (len(firsts), self._width))


class Pages:
    """Matrices with the same rows, such as the inputs, their targets and weights."""

    def __init__(self, folder: str) -> None:
        self._folder, self._bounds = folder, [0]
        self._spools: list[_Spool | _SparseSpool] = []

    @property
    def n_bytes(self) -> int:
        return sum(spool.n_bytes for spool in self._spools)

    def append(self, *chunk: Matrix) -> None:
        self._spools = self._spools or [
            (_SparseSpool if sparse.issparse(part) else _Spool)(self._folder)
            for part in chunk
        ]
        for spool, part in zip(self._spools, chunk, strict=True):
            is_stray = sparse.issparse(part) and isinstance(spool, _Spool)
            spool.append(part.toarray() if is_stray else part)
        self._bounds.append(self._bounds[-1] + chunk[0].shape[0])

    def read(self, page: int, n_pages: int) -> list[Matrix]:
        """One of `n_pages` that hold each row once. It is [] if it has no rows."""
        lengths = np.diff(self._bounds)
        # Chunks with fewer rows than there are pages take turns.
        phases = np.arange(len(lengths)) * n_pages // len(lengths)
        starts, stops = (
            self._bounds[:-1] + (edge * lengths + phases) // n_pages
            for edge in (page, page + 1)
        )
        if not (is_read := starts < stops).any():
            return []
        return [spool.read(starts[is_read], stops[is_read]) for spool in self._spools]
