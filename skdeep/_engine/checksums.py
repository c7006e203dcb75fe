"""Checksums that notice accidents, at the speed of memory. They resist no attack."""

import hashlib
import weakref

import numpy as np
from scipy import sparse

from skdeep._engine.inputs import PASS_COST, Matrix
from skdeep._engine.threads import in_parallel
from skdeep._kernels.jit import read_only
from skdeep._kernels.rows import hash_segments

_fingerprints: dict[int, bytes] = {}


def _hash_rows(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    words = read_only(np.ascontiguousarray(values).reshape(-1).view(np.uint32))
    sums = np.empty(len(bounds) - 1, np.uint64)
    bounds = bounds * np.int64(values.itemsize // 4)
    in_parallel(
        lambda rows: hash_segments(words, bounds[rows.start :], sums[rows]),
        len(sums),
        words.size * PASS_COST,
    )
    return sums


def row_checksums(X: Matrix) -> np.ndarray:
    """One number a row, so that selecting rows selects their checksums."""
    if sparse.issparse(X):
        columns = X.indices.astype(np.int32, copy=False)
        return _hash_rows(X.data, X.indptr) + 3 * _hash_rows(columns, X.indptr)
    return _hash_rows(X, np.arange(len(X) + 1) * X.shape[1])


def fingerprint(array: np.ndarray) -> bytes:
    """The digest of an array, which this makes read-only so as to remember it."""
    key = id(array)
    if key not in _fingerprints:
        weakref.finalize(array, _fingerprints.pop, key, None)
    elif not array.flags.writeable:
        return _fingerprints[key]
    array.flags.writeable = False
    sums = row_checksums(np.atleast_2d(array.T))
    _fingerprints[key] = hashlib.blake2b(sums.tobytes(), digest_size=16).digest()
    return _fingerprints[key]
