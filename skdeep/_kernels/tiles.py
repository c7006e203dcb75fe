"""Register tiles: the innermost loops of the matrix products, in LLVM IR.

A tile checks no bounds. It relies on the padding that `memory.py` gives every matrix.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import product
from operator import itemgetter
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from skdeep._kernels.jit import inner, intrinsic
from skdeep._kernels.masks import BITS, FLAT, TALL
from skdeep._kernels.steps import descent
from skdeep._kernels.vectors import INDEX, VECTOR_BYTES, Locator, Vectors

# Twelve accumulators and their operands fill the sixteen registers of AVX2.
PANEL_VECTORS, DOT_COLUMNS = 2, 4
PANEL_BYTES = PANEL_VECTORS * VECTOR_BYTES
ROW_PANELS = 4  # of a tile of one row

# A shape is rows, panels, and whether the tile takes only the terms that a mask marks.
type Shape = tuple[int, int, bool]


class Fetch(NamedTuple):
    """What the tiles of a descent ask the cache for.

    In whole rows of weights they fetch the next strip from end to end. That is faster
    than each fetching the tile below it, but would take other threads' columns.
    """

    ahead: int  # elements on in the deltas
    pitch: int  # the length of a row of weights
    is_whole: bool


def _tile(emit: Callable[..., None], *argument_types: Any) -> tuple[Any, Any]:
    """Type an intrinsic. `emit` gets each array as a function from index to address."""
    signature = types.void(*(types.unliteral(kind) for kind in argument_types))

    def codegen(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> None:
        vectors = Vectors(context, builder, argument_types[0].dtype)
        emit(
            vectors,
            *(
                partial(vectors.pointer, kind, value)
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(argument_types, values, strict=True)
            ),
        )

    return signature, codegen


def _code(rows: int, panels: int, is_masked: bool) -> int:
    return rows + 8 * panels * is_masked


shape_code = inner(_code)


@contextmanager
def _marked(
    v: Vectors, mask: Locator, start: ir.Value, stop: ir.Value
) -> Iterator[Any]:
    """A loop over the terms from `start` to `stop` whose bits are set."""
    b = v.builder
    with v.loop(start, stop, BITS) as first:
        word = b.udiv(b.sub(first, start), INDEX(BITS))
        left = cgutils.alloca_once_value(b, b.load(mask(word)))
        test, body, end = (b.append_basic_block() for _ in range(3))
        b.branch(test)
        b.position_at_end(test)
        bits = b.load(left)
        b.cbranch(cgutils.is_true(b, bits), body, end)
        b.position_at_end(body)
        yield b.add(first, b.cttz(bits, cgutils.true_bit))
        b.store(b.and_(bits, b.sub(bits, INDEX(1))), left)
        b.branch(test)
        b.position_at_end(end)


def _shapes(v: Vectors, code: ir.Value, shapes: Iterable[Shape]) -> Iterator[Shape]:
    """Emit the loop's body for each of `shapes`, to run when `code` is its own."""
    by_code = {_code(*shape): shape for shape in shapes}
    for case in v.cases(code, by_code):
        yield by_code[case]


def _add_outers(
    v: Vectors,
    sums: Any,
    mask: Locator | None,
    terms: ir.Value,
    operands: Callable[[ir.Value], tuple[list[ir.Value], ir.Value]],
) -> None:
    """Add to `sums` the outer products of `operands`, over the span `terms`."""
    loop = partial(_marked, v, mask) if mask else v.loop
    with loop(*cgutils.unpack_tuple(v.builder, terms)) as k:
        _add_outer(v, sums, *operands(k))


def _add_outer(v: Vectors, sums: Any, scalars: list[ir.Value], row: ir.Value) -> None:
    """``sums += outer(scalars, row)``, from the addresses of both."""
    vectors = [cache(partial(v.load, row, nth)) for nth in range(len(sums[0]))]
    factors = [cache(lambda at=at: v.splat(v.builder.load(at))) for at in scalars]
    # The longer side goes outermost, so that few operands are live at once.
    cells = list(product(range(len(factors)), range(len(vectors))))
    for r, nth in (
        cells if len(factors) > len(vectors) else sorted(cells, key=itemgetter(1))
    ):
        v.accumulate(sums[r][nth], factors[r](), vectors[nth]())


@intrinsic
def product_tile(
    _: Any,
    A: Any,
    B: Any,
    C: Any,
    masks: Any,
    turn: Any,
    terms: Any,
    corner: Any,
    shape: Any,
    ahead: Any,
) -> Any:
    """``C[tile] += A[its rows, terms] @ B[terms, its columns]``.

    It fetches the block `ahead` elements on in `B`. Masked tiles share that between
    them: `turn` is the slot of this one's mask, and the number of slots.
    """

    def emit(v: Vectors, A: Locator, B: Locator, C: Locator, *rest: Any) -> None:
        masks, turn, terms, corner, shape, ahead = rest
        slot, n_slots = cgutils.unpack_tuple(v.builder, turn)
        start, stop = cgutils.unpack_tuple(v.builder, terms)
        i, j = cgutils.unpack_tuple(v.builder, corner)

        def operands(rows: int, k: ir.Value) -> Any:
            if rows > 1:
                v.prefetch(B(k, j), ahead, PANEL_VECTORS)
            return [A((i, r), k) for r in range(rows)], B(k, j)

        shapes = [(1, panels, True) for panels in (ROW_PANELS, 2, 1)]
        shapes += [(rows, 1, False) for rows in range(TALL, 0, -1)]
        for rows, panels, is_masked in _shapes(v, shape, shapes):
            sums = v.accumulators(rows, panels * PANEL_VECTORS)
            mask = (lambda word: masks(slot, word)) if is_masked else None
            if is_masked:  # the block in hand fills the nearest cache
                with v.loop(v.builder.add(start, slot), stop, n_slots) as k:
                    v.prefetch(B(k, j), ahead, len(sums[0]), level=2)
            _add_outers(v, sums, mask, terms, partial(operands, rows))
            for r, row in enumerate(sums):
                for nth, total in enumerate(row):
                    v.add_to(v.builder.load(total), C((i, r), j), nth)

    return _tile(emit, A, B, C, masks, turn, terms, corner, shape, ahead)


@intrinsic
def dot_tile(
    _: Any, A: Any, B: Any, C: Any, depth: Any, corner: Any, rows: Any, ahead: Any
) -> Any:
    """``C[tile] += A[its rows, depth] @ B[its columns, depth].T``."""

    def emit(v: Vectors, A: Locator, B: Locator, C: Locator, *rest: Any) -> None:
        depth, corner, rows, ahead = rest
        i, j = cgutils.unpack_tuple(v.builder, corner)
        start, stop = cgutils.unpack_tuple(v.builder, depth)
        for height in v.cases(rows, range(FLAT, 0, -1)):
            sums = v.accumulators(height, DOT_COLUMNS)
            with v.loop(start, stop, v.lanes) as k:
                v.prefetch(B(j, k), ahead, 1)
                left = [v.load(A((i, r), k)) for r in range(height)]
                for c in range(DOT_COLUMNS):
                    right = v.load(B((j, c), k))
                    for r in range(height):
                        v.accumulate(sums[r][c], left[r], right)
            for r, row in enumerate(sums):
                v.add_to(v.totals([v.builder.load(s) for s in row]), C((i, r), j))

    return _tile(emit, A, B, C, depth, corner, rows, ahead)


@intrinsic
def descent_tiles(
    _: Any,
    A: Any,
    D: Any,
    P: Any,
    masks: Any,
    slot: Any,
    terms: Any,
    corner: Any,
    columns: Any,
    shape: Any,
    fetch: Any,
    step: Any,
) -> Any:
    """Step a strip of `P` down ``A[terms].T @ D[terms]``, which is never stored.

    `corner` is the strip's first row in `P`, and its first column in `A`.
    """

    def emit(v: Vectors, A: Locator, D: Locator, P: Locator, *rest: Any) -> None:
        masks, slot, terms, corner, columns, shape, fetch, step = rest
        b = v.builder
        ahead, pitch, is_whole = cgutils.unpack_tuple(b, fetch)
        i, a = cgutils.unpack_tuple(b, corner)
        first, last = cgutils.unpack_tuple(b, columns)
        method, *scalars = cgutils.unpack_tuple(b, step)
        factors = list(map(v.splat, scalars))

        def operands(rows: int, vectors: int, j: ir.Value, k: ir.Value) -> Any:
            if rows == TALL:
                v.prefetch(D(k, j), ahead, vectors)
            elif vectors > PANEL_VECTORS:  # the next masked tile takes the same terms
                v.prefetch(D(k, j), INDEX(vectors * v.lanes), vectors)
            return [A(k, (a, r)) for r in range(rows)], D(k, j)

        def cell(j: ir.Value, plane: Any, r: int) -> ir.Value:
            return P(plane, (i, r), j)

        shapes = [(FLAT, 2, True), *((rows, 1, False) for rows in (TALL, FLAT, 1))]
        for rows, panels, is_masked in _shapes(v, shape, shapes):
            vectors = panels * PANEL_VECTORS
            width = vectors * v.lanes
            mask = (lambda word: masks(slot, word)) if is_masked else None
            with v.loop(first, last, width) as j:
                sums = v.accumulators(rows, vectors)
                with descent(v, sums, partial(cell, j), method, factors):
                    term = partial(operands, rows, vectors, j)
                    _add_outers(v, sums, mask, terms, term)
                    start = b.select(is_whole, b.mul(j, INDEX(rows)), j)
                    stride = b.select(is_whole, INDEX(width), pitch)
                    for plane, r in product((0, method), range(rows)):
                        piece = b.mul(stride, INDEX(r))
                        v.prefetch(P(plane, (i, rows), start), piece, vectors)

    return _tile(emit, A, D, P, masks, slot, terms, corner, columns, shape, fetch, step)
