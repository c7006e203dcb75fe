"""The optimisers' update rules, in LLVM IR."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from llvmlite import ir

from skdeep._kernels.vectors import Locator, Vectors

# A method is also the number of moments that it keeps beside the weights.
PLAIN, MOMENTUM, ADAM = range(3)
ADAM_MEMORY, ADAM_EPSILON = 0.999, 1e-8


class Step(NamedTuple):
    """One step of the optimiser."""

    method: int
    rate: float
    momentum: float
    decay: float


@contextmanager
def descent(
    v: Vectors, sums: Any, P: Locator, method: ir.Value, factors: list[ir.Value]
) -> Iterator[None]:
    """The update rules, around the code that adds the gradient to `sums`.

    ``P(0, r)`` is row r of the weights, and the other planes are their moments. Decay
    and momentum are added first, to overlap the previous tile's stores.
    """
    b, (rate, momentum, decay) = v.builder, factors
    fma = partial(v.call, "fmuladd")

    def cells(*planes: int) -> Iterator[Any]:
        for r, row in enumerate(sums):
            starts = [P(plane, r) for plane in planes]
            for nth, total in enumerate(row):
                yield total, *(v.nth(start, nth) for start in starts)

    def remember(moment: ir.Value, keep: ir.Value, new: ir.Value) -> ir.Value:
        value = fma(keep, v.load(moment), new)
        v.store(value, moment)
        return value

    for total, weights in cells(0):
        b.store(b.fmul(decay, v.load(weights)), total)
    for _ in v.cases(method, [MOMENTUM]):
        for total, velocity in cells(1):
            v.accumulate(total, momentum, v.load(velocity))
    yield
    for _ in v.cases(method, [MOMENTUM]):
        for total, velocity in cells(1):
            v.store(b.load(total), velocity)
    for _ in v.cases(method, [ADAM]):
        for total, means, squares in cells(1, 2):
            gradient = b.load(total)
            square = b.fmul(gradient, gradient)
            square = remember(squares, v.splat(ADAM_MEMORY), square)
            size = b.fadd(v.call("sqrt", square), v.splat(ADAM_EPSILON))
            b.store(b.fdiv(remember(means, momentum, gradient), size), total)
    for total, weights in cells(0):
        v.store(fma(b.fneg(rate), b.load(total), v.load(weights)), weights)
