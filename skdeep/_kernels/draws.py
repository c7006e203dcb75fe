"""Random numbers as a pure function of seed, purpose, row and unit.

Neither the number of threads nor the way an epoch is cut into calls can change them.
"""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from skdeep._kernels.jit import Span, inner, intrinsic, keep_apart, span

_QUANTILE_BITS = 12
_NORMAL = np.array(
    [
        NormalDist().inv_cdf((rank + 0.5) / 2**_QUANTILE_BITS)
        for rank in range(2**_QUANTILE_BITS)
    ],
    np.float32,
)


class Key(NamedTuple):
    """Names the draws for a block whose first row is `position` in the epoch."""

    seed: int
    purpose: int
    position: int


@inner
def row_key(key: Key, row: int) -> np.uint64:
    """SplitMix64's finaliser on the key and the row."""
    counter = np.uint64((key.purpose << 40) + key.position + row)
    state = np.uint64(key.seed) + counter * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@intrinsic
def uniform(_: Any, key: Any, unit: Any) -> Any:
    """A float32 from [0, 1). In IR, since numba would widen the hash to 64 bits."""

    def codegen(context: Any, b: ir.IRBuilder, _: Any, values: Any) -> Any:
        key, unit = values
        word, real = ir.IntType(32), ir.FloatType()
        low, high = b.trunc(key, word), b.trunc(b.lshr(key, key.type(32)), word)
        bits = b.add(b.mul(b.trunc(unit, word), word(0x9E3779B1)), low)
        bits = b.mul(b.xor(bits, b.lshr(bits, word(16))), word(0x7FEB352D))
        bits = b.add(bits, high)
        bits = b.mul(b.xor(bits, b.lshr(bits, word(15))), word(0x846CA68B))
        return b.fmul(b.sitofp(b.lshr(bits, word(8)), real), real(2.0**-24))

    return types.float32(types.uint64, types.uint64), codegen


@inner
def add_noise(S: np.ndarray, deviation: float, columns: Span, key: Key) -> None:
    """Add Gaussian noise, drawn from a table of 4,096 quantiles."""
    keep_apart()
    size = S.dtype.type(deviation)
    for i in range(len(S)):
        stream = row_key(key, i)
        for j in span(columns):
            rank = np.uint32(np.int32(uniform(stream, j) * np.float32(len(_NORMAL))))
            S[i, j] += size * _NORMAL[rank]


@inner
def drop(S: np.ndarray, T: np.ndarray, rate: float, columns: Span, key: Key) -> None:
    """Zero the same share `rate` of both, and scale the rest to keep the mean."""
    keep_apart()
    kept, dropped = S.dtype.type(1 / (1 - rate)), S.dtype.type(0)
    threshold = np.float32(rate)
    for i in range(len(S)):
        stream = row_key(key, i)
        for j in span(columns):
            factor = dropped if uniform(stream, j) < threshold else kept
            S[i, j] *= factor
            T[i, j] *= factor
