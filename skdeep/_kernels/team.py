"""How threads share one kernel call.

Every thread runs the whole kernel, which is a series of phases::

    while take_part(team):
        columns = share(team, width, grain)
        ...  # write only to these columns

A thread takes its own part, then any that nobody has begun, so a thread that the
system has set aside holds the others up for one part at most. A part's result does not
depend on who computes it, so any number of threads gives the same bits.
"""

import platform
import sys
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from skdeep._kernels.jit import Span, inner, intrinsic, keep_apart

MAX_THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
MOST_PARTS = 8

_SLOT = 16  # counters lie two cache lines apart
_BEGUN, _DONE, _PHASE, _TRIED, _PART, _LOSS = range(6)
_SPINS_BEFORE_YIELD = 40_000
_FLUSH_DENORMALS = 0x8040
_yield_cpu = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32()
)


class Team(NamedTuple):
    """One thread's view of a call with `size` parts, of which it starts on `rank`.

    `board` starts at zero, and all threads share it.
    """

    board: np.ndarray
    rank: int
    size: int


def new_board(size: int) -> np.ndarray:
    return np.zeros((size, _LOSS + 1, _SLOT), np.int64)


def _counter(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
    board_type = signature.args[0]
    board = context.make_array(board_type)(context, builder, values[0])
    index = [values[1], values[2], values[1].type(0)]
    return cgutils.get_item_pointer(context, builder, board_type, board, index)


@intrinsic
def _read(_: Any, board: Any, rank: Any, field: Any) -> Any:
    def codegen(context: Any, builder: ir.IRBuilder, *call: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, *call), "acquire", 8)

    return types.int64(board, types.int64, types.int64), codegen


@intrinsic
def _raise_to(_: Any, board: Any, rank: Any, field: Any, value: Any) -> Any:
    """Raise a counter to at least `value`, atomically, and return what it was."""

    def codegen(context: Any, builder: ir.IRBuilder, *call: Any) -> Any:
        counter = _counter(context, builder, *call)
        return builder.atomic_rmw("max", counter, call[1][3], "acq_rel")

    return types.int64(board, types.int64, types.int64, types.int64), codegen


@intrinsic
def swap_float_mode(_: Any, mode: Any) -> Any:
    """Set x86's floating-point mode and return the old one; -1 flushes denormals.

    Momentum that decays towards zero would otherwise slow some CPUs a hundredfold.
    """

    def codegen(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> Any:
        (mode,) = values
        if platform.machine().lower() not in ("x86_64", "amd64"):
            return mode
        slot = cgutils.alloca_once(builder, mode.type)
        access = ir.FunctionType(ir.VoidType(), [slot.type])
        store, load = (
            cgutils.get_or_insert_function(builder.module, access, name)
            for name in ("llvm.x86.sse.stmxcsr", "llvm.x86.sse.ldmxcsr")
        )
        builder.call(store, [slot])
        old = builder.load(slot)
        flushing = builder.or_(old, mode.type(_FLUSH_DENORMALS))
        is_flush = builder.icmp_signed("<", mode, mode.type(0))
        builder.store(builder.select(is_flush, flushing, mode), slot)
        builder.call(load, [slot])
        return old

    return types.int32(types.int32), codegen


@inner
def take_part(team: Team) -> bool:
    """Take a part of this phase. If none is left, wait until all are done."""
    keep_apart()
    board, rank, size = team
    tried = board[rank, _TRIED, 0]
    if size == 1:
        board[rank, _TRIED, 0] = 1 - tried
        return tried == 0
    phase = board[rank, _PHASE, 0] + 1
    if tried:
        _raise_to(board, board[rank, _PART, 0], _DONE, phase)
    while tried < size:
        part = (rank + tried) % size
        tried += 1
        is_free = _read(board, part, _BEGUN) < phase
        if is_free and _raise_to(board, part, _BEGUN, phase) < phase:
            board[rank, _TRIED, 0], board[rank, _PART, 0] = tried, part
            return True
    board[rank, _TRIED, 0] = 0
    board[rank, _PHASE, 0] = phase
    for part in range(size):
        spins = 0
        while _read(board, part, _DONE) < phase:
            spins += 1
            if spins > _SPINS_BEFORE_YIELD:
                _yield_cpu()
    return False


@inner
def own_part(team: Team) -> int:
    return team.board[team.rank, _PART, 0]


@inner
def own_copy(team: Team, n_copies: int) -> int:
    """Of a buffer that has one copy, or one for each part."""
    return min(own_part(team), n_copies - 1)


@inner
def add_loss(team: Team, loss: float) -> None:
    """Each part keeps its own sum, so that the order of additions never varies."""
    team.board.view(np.float64)[own_part(team), _LOSS, 0] += loss


def total_loss(board: np.ndarray) -> float:
    return sum(board.view(np.float64)[:, _LOSS, 0].tolist())


def span_of(part: int, n_parts: int, length: int, grain: int) -> Span:
    """A part's span of ``range(length)``. It starts on a multiple of `grain`."""
    grains = (length + grain - 1) // grain
    start = (grains * part + n_parts - 1) // n_parts * grain
    stop = (grains * (part + 1) + n_parts - 1) // n_parts * grain
    return min(start, length), min(stop, length)


_span_of = inner(span_of)


@inner
def share(team: Team, length: int, grain: int) -> Span:
    """The span of the part in hand."""
    if team.size == 1:
        return 0, length
    return _span_of(own_part(team), team.size, length, grain)
