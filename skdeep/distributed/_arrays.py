"""Dask arrays in the form that the workers read: chunks of whole rows."""

from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np
from scipy import sparse

_JOINED_BYTES = 2**27  # Dask's own default for a chunk


def by_rows(X: Any) -> da.Array:
    """Check `X`, join its columns, and leave out chunks without rows."""
    if not isinstance(X, da.Array):
        raise TypeError(
            f"DataParallel takes a Dask array, but X is a {type(X).__name__}. Make "
            "one with dask.array.from_zarr or from_array, or with "
            "anndata.experimental.read_elem_lazy."
        )
    _require_sizes(X, "X")
    if X.ndim != 2 or not X.size:
        raise ValueError(f"X must have rows and columns, but its shape is {X.shape}.")
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers, but its dtype is {X.dtype}.")
    if X.numblocks[1] > 1:
        if sparse.issparse(da.utils.meta_from_array(X)):
            raise ValueError(
                "X is sparse and chunked by columns, so any row needs all of it to be "
                "read. Store it as CSR."
            )
        rows = min(X.chunksize[0], max(1, _JOINED_BYTES // (X.nbytes // len(X))))
        X = X.rechunk((rows, -1), method="tasks")
    return X if all(X.chunks[0]) else X.blocks[np.flatnonzero(X.chunks[0])]


def chunked_like(X: da.Array, y: Any) -> da.Array:
    """`y`, cut at the same rows as `X`."""
    y = y if isinstance(y, da.Array) else np.asarray(y)
    _require_sizes(y, "y")
    if y.ndim not in (1, 2) or len(y) != len(X):
        raise ValueError(f"X has {len(X)} rows, but the shape of y is {y.shape}.")
    chunks = X.chunks[0], *y.shape[1:]
    if isinstance(y, da.Array):
        return y.rechunk(chunks, method="tasks")
    return da.from_array(y, chunks, name=False)


def map_rows(method: Callable[[Any], Any], X: da.Array, empty: np.ndarray) -> da.Array:
    """Call `method` on each chunk, lazily. `empty` is its output for no rows."""
    return da.map_blocks(
        _call,
        dask.delayed(method, traverse=False),  # one copy of the model for all chunks
        X,
        chunks=(X.chunks[0], *empty.shape[1:]),
        drop_axis=[1] if empty.ndim == 1 else [],
        meta=empty,
    )


def _call(method: Callable[[Any], Any], chunk: Any) -> np.ndarray:
    return np.asarray(method(chunk))  # a layer's output would carry the chunk along


def _require_sizes(array: Any, name: str) -> None:
    if np.isnan(array.shape).any():
        raise ValueError(
            f"The chunks of {name} have unknown sizes. Call compute_chunk_sizes()."
        )
