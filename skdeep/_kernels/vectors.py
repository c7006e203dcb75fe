"""SIMD vectors in LLVM IR, as wide as the CPU that numba compiles for."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils


def _vector_bytes() -> int:
    features = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    enabled = features.split(",")
    return 64 if "+avx512f" in enabled else 32 if "+avx" in enabled else 16


VECTOR_BYTES = _vector_bytes()
LINE_BYTES = 64  # of the cache
INDEX = ir.IntType(64)
_INT32 = ir.IntType(32)

type Locator = Callable[..., ir.Value]  # from an index to an address


class Vectors:
    """Emits loops, and arithmetic on vectors of one floating-point type."""

    def __init__(self, context: Any, builder: ir.IRBuilder, dtype: Any) -> None:
        self.context, self.builder = context, builder
        self.scalar = context.get_value_type(dtype)
        self.itemsize = dtype.bitwidth // 8
        self.lanes = VECTOR_BYTES // self.itemsize
        self.type = ir.VectorType(self.scalar, self.lanes)
        # Otherwise LLVM splits 512-bit vectors in two on some CPUs that have them.
        set.add(builder.function.attributes, '"min-legal-vector-width"="512"')

    def cases(self, value: ir.Value, cases: Iterable[int]) -> Iterator[int]:
        """Emit the loop's body once for each case, to run when `value` equals it."""
        for case in cases:
            is_case = self.builder.icmp_signed("==", value, INDEX(case))
            with self.builder.if_then(is_case):
                yield case

    @contextmanager
    def loop(self, start: ir.Value, stop: ir.Value, step: Any = 1) -> Iterator[Any]:
        """A loop that stays rolled: unrolling gains nothing, and is slow to compile."""
        bounds = start, stop, self.index(step)
        with cgutils.for_range_slice(self.builder, *bounds) as (index, _):
            yield index
            last_block = self.builder.block
        module = self.builder.module
        rolled = module.add_metadata(["llvm.loop.unroll.disable"])
        options = ir.MDValue(module, [], name=str(len(module.metadata)))
        options.operands = options, rolled  # a loop's options start with their name
        last_block.terminator.set_metadata("llvm.loop", options)

    def pointer(self, array_type: Any, array: ir.Value, *index: Any) -> ir.Value:
        """The address of ``array[index]``; an index may be a (value, offset) pair."""
        indices = [self.index(part) for part in index]
        record = self.context.make_array(array_type)(self.context, self.builder, array)
        return cgutils.get_item_pointer(
            self.context, self.builder, array_type, record, indices
        )

    def index(self, part: Any) -> ir.Value:
        if isinstance(part, tuple):
            return self.builder.add(part[0], INDEX(part[1]))
        return INDEX(part) if isinstance(part, int) else part

    def nth(self, pointer: ir.Value, nth: int) -> ir.Value:
        """The address that lies `nth` vectors on."""
        return self.builder.gep(pointer, [INDEX(nth * self.lanes)])

    def _as_vector(self, pointer: ir.Value, nth: int, lanes: int) -> ir.Value:
        vector_type = ir.VectorType(self.scalar, lanes)
        return self.builder.bitcast(self.nth(pointer, nth), vector_type.as_pointer())

    def load(self, pointer: ir.Value, nth: int = 0, lanes: int = 0) -> ir.Value:
        address = self._as_vector(pointer, nth, lanes or self.lanes)
        return self.builder.load(address, align=self.itemsize)

    def store(self, vector: ir.Value, pointer: ir.Value, nth: int = 0) -> None:
        address = self._as_vector(pointer, nth, vector.type.count)
        self.builder.store(vector, address, align=self.itemsize)

    def add_to(self, vector: ir.Value, pointer: ir.Value, nth: int = 0) -> None:
        present = self.load(pointer, nth, vector.type.count)
        self.store(self.builder.fadd(present, vector), pointer, nth)

    def splat(self, scalar: ir.Value | float) -> ir.Value:
        if isinstance(scalar, float):
            return self.type([scalar] * self.lanes)
        if scalar.type != self.scalar:
            scalar = self.builder.fptrunc(scalar, self.scalar)
        first = self.builder.insert_element(self.type(None), scalar, _INT32(0))
        return self._shuffle(first, first, [0] * self.lanes)

    def _shuffle(self, a: ir.Value, b: ir.Value, picks: list[int]) -> ir.Value:
        return self.builder.shuffle_vector(
            a, b, ir.VectorType(_INT32, len(picks))(picks)
        )

    def call(self, name: str, *vectors: ir.Value) -> ir.Value:
        """Call one of LLVM's element-wise functions, such as "fmuladd" or "sqrt"."""
        function = cgutils.get_or_insert_function(
            self.builder.module,
            ir.FunctionType(self.type, [self.type] * len(vectors)),
            f"llvm.{name}.v{self.lanes}f{8 * self.itemsize}",
        )
        return self.builder.call(function, vectors)

    def accumulators(self, rows: int, columns: int) -> list[list[ir.Value]]:
        """A grid of vectors that start at zero. LLVM keeps them in registers."""
        return [
            [
                cgutils.alloca_once_value(self.builder, self.type(None))
                for _ in range(columns)
            ]
            for _ in range(rows)
        ]

    def accumulate(self, total: ir.Value, a: ir.Value, b: ir.Value) -> None:
        self.builder.store(self.call("fmuladd", a, b, self.builder.load(total)), total)

    def nonzeros(self, vector: ir.Value) -> ir.Value:
        """An integer with a bit for each lane, set unless that lane is zero."""
        flags = self.builder.fcmp_unordered("!=", vector, vector.type(None))
        return self.builder.bitcast(flags, ir.IntType(vector.type.count))

    def totals(self, vectors: list[ir.Value]) -> ir.Value:
        """One vector that holds the sum of the lanes of each of `vectors`.

        It takes blends and swaps, as AMD's horizontal additions are slow.
        """
        add, count = self.builder.fadd, len(vectors)
        size = max(self.lanes, count)
        if self.lanes < size:
            picks = [min(lane, self.lanes) for lane in range(size)]
            vectors = [self._shuffle(each, self.type(None), picks) for each in vectors]
        while gap := len(vectors) // 2:
            kept = [lane + size * bool(lane & gap) for lane in range(size)]
            moved = [pick ^ gap for pick in kept]
            vectors = [
                add(self._shuffle(a, b, kept), self._shuffle(a, b, moved))
                for a, b in zip(vectors[:gap], vectors[gap:], strict=True)
            ]
        (total,) = vectors
        while (size := size // 2) >= count:
            halves = list(range(size)), list(range(size, 2 * size))
            total = add(*(self._shuffle(total, total, half) for half in halves))
        return total

    def prefetch(
        self, pointer: ir.Value, ahead: ir.Value, vectors: int, level: int = 1
    ) -> None:
        """Ask a level of the cache for the vectors `ahead` elements on, safely."""
        bytes_type = ir.IntType(8).as_pointer()
        function = cgutils.get_or_insert_function(
            self.builder.module,
            ir.FunctionType(ir.VoidType(), [bytes_type, _INT32, _INT32, _INT32]),
            "llvm.prefetch.p0",
        )
        start = self.builder.bitcast(self.builder.gep(pointer, [ahead]), bytes_type)
        for offset in range(0, vectors * VECTOR_BYTES, LINE_BYTES):
            line = self.builder.gep(start, [INDEX(offset)])
            self.builder.call(function, [line, _INT32(0), _INT32(4 - level), _INT32(1)])
