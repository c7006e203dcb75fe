"""The activation functions: their values, slopes and samples."""

from math import factorial, log
from typing import Any

import numpy as np
from llvmlite import ir

from skdeep._kernels.draws import Key, add_noise, row_key, uniform
from skdeep._kernels.jit import Span, inner, intrinsic, keep_apart, kernel, span

ACTIVATIONS = ("identity", "logistic", "tanh", "relu", "leaky_relu")
IDENTITY, LOGISTIC, TANH, RELU, LEAKY_RELU = range(len(ACTIVATIONS))
LEAK = 0.01


@intrinsic
def exp(_: Any, x: Any) -> Any:
    """An exponential that LLVM can vectorise, and that saturates short of overflow.

    With x = n log 2 + r, it is a Taylor series in r times 2 ** n.
    """
    info = np.finfo(x.name)
    limit, degree = (80.0, 6) if x.bitwidth == 32 else (700.0, 12)
    log2_high = 0.693359375  # short enough that n times it is exact
    log2_low = -2.1219444005469057e-4

    def codegen(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> Any:
        (s,) = values
        real, integer = s.type, ir.IntType(x.bitwidth)

        def fma(a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
            flags = ["contract"]
            return builder.fadd(builder.fmul(a, b, flags=flags), c, flags=flags)

        for beyond, bound in ((">", real(limit)), ("<", real(-limit))):
            s = builder.select(builder.fcmp_ordered(beyond, s, bound), bound, s)
        # Adding this rounds to a whole number and leaves its exponent in the low bits.
        shifter = real(1.5 * 2.0**info.nmant + info.maxexp - 1)
        shifted = fma(s, real(1 / log(2)), shifter)
        n = builder.fsub(shifted, shifter)
        r = fma(n, real(-log2_low), fma(n, real(-log2_high), s))
        # The even and the odd powers make two short chains instead of one long one.
        square, halves = builder.fmul(r, r), [None, None]
        for power in range(degree, -1, -1):
            term, half = real(1 / factorial(power)), halves[power % 2]
            halves[power % 2] = term if half is None else fma(half, square, term)
        series = fma(halves[1], r, halves[0])
        exponent = builder.shl(builder.bitcast(shifted, integer), integer(info.nmant))
        return builder.fmul(series, builder.bitcast(exponent, real))

    return x(x), codegen


@inner
def activate(kind: int, S: np.ndarray, columns: Span) -> None:
    """Replace the sums `S` by the units' values."""
    keep_apart()
    real = S.dtype.type
    if kind in (LOGISTIC, TANH):
        # tanh(s) = 2 logistic(2 s) - 1
        stretch, low = (real(1), real(0)) if kind == LOGISTIC else (real(2), real(-1))
        for i in range(len(S)):
            for j in span(columns):
                S[i, j] = stretch / (real(1) + exp(-stretch * S[i, j])) + low
    elif kind != IDENTITY:
        leak = real(LEAK if kind == LEAKY_RELU else 0)
        for i in range(len(S)):
            for j in span(columns):
                # Given a choice here, LLVM emits masked stores, which are slow.
                positive = real(0.5) * S[i, j] + real(0.5) * abs(S[i, j])
                S[i, j] = positive + leak * (S[i, j] - positive)


@inner
def slope(kind: int, value: Any) -> Any:
    """The derivative of a unit, from its value."""
    real = type(value)
    if kind == LOGISTIC:
        return value * (real(1) - value)
    if kind == TANH:
        return real(1) - value * value
    if kind == IDENTITY or value > 0:
        return real(1)
    return real(LEAK if kind == LEAKY_RELU else 0)


@inner
def activate_and_sample(
    kind: int, S: np.ndarray, states: np.ndarray, columns: Span, key: Key
) -> None:
    """`activate`, and draw `states` as well: 0 or 1, ±1, or F(S + noise)."""
    keep_apart()
    if kind not in (LOGISTIC, TANH):
        for i in range(len(S)):
            for j in span(columns):
                states[i, j] = S[i, j]
        add_noise(states[: len(S)], 1.0, columns, key)
        activate(kind, states[: len(S)], columns)
    activate(kind, S, columns)
    if kind in (LOGISTIC, TANH):
        on, off = S.dtype.type(1), S.dtype.type(0 if kind == LOGISTIC else -1)
        for i in range(len(S)):
            stream = row_key(key, i)
            for j in span(columns):
                is_on = off + (on - off) * uniform(stream, j) < S[i, j]
                states[i, j] = on if is_on else off


@kernel
def activate_biased(kind: int, S: np.ndarray, bias: np.ndarray) -> None:
    """``S = F(S + bias)``."""
    for i in range(len(S)):
        for j in range(len(bias)):
            S[i, j] += bias[j]
        activate(kind, S[i : i + 1], (0, len(bias)))


@kernel
def sample_rows(kind: int, S: np.ndarray, states: np.ndarray, seed: int) -> None:
    activate_and_sample(kind, S, states, (0, S.shape[1]), Key(seed, 0, 0))
