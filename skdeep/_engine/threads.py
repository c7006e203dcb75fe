"""The threads that share a kernel call or a large product.

They are Python's own and last for one job, so they are safe beside other threads and
across a fork, which numba's threading layers are not. Work is cut into parts by its
size and the machine's, so a limit on the threads does not change the result.
"""

import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count, pairwise

import joblib

from skdeep._engine.blas_limits import limit_blas_threads
from skdeep._kernels.team import MOST_PARTS, Team, new_board, total_loss

type Job = Callable[[Team], None]

# In multiply-adds: below these, a thread waits or starts for longer than it works.
_WORK_A_PART = 400_000
_WORK_A_CROSSING = 350
_WORK_A_THREAD = 10_000_000
_SHORT_ROW = 4096
_ROWS_FETCHED_AHEAD = 32

_cpu_count = cache(joblib.cpu_count)


def _at_most(n_parts: float) -> int:
    return max(1, min(int(n_parts), _cpu_count(), MOST_PARTS))


def count_parts(work: float, batch_size: int, n_hidden: int) -> int:
    """For a step with `work` multiply-adds a row, whose hidden values cross cores."""
    return _at_most(work / max(_WORK_A_PART / batch_size, _WORK_A_CROSSING * n_hidden))


def count_copies(n_parts: int, width: int) -> int:
    """Of a buffer whose columns the parts divide between them, and keep to themselves.

    A core fetches ahead, past the end of its columns. In short rows it would keep
    taking cache lines from the core that writes the next ones.
    """
    return n_parts if width <= _SHORT_ROW else 1


def partial_rows(n_parts: int, n_rows: int) -> int:
    """The height of a part's own sums, with a gap before those of the next part.

    A core that goes down a column fetches ahead too, and would take the next ones.
    """
    return n_rows + _ROWS_FETCHED_AHEAD * (n_parts > 1)


def _helpers(size: int) -> ThreadPoolExecutor:
    """Threads that each keep to cores of their own.

    Linux tends to wake a thread on the core of its waker, and takes longer to move it
    than a short job lasts.
    """
    ranks = count()

    def keep_apart() -> None:
        if sys.platform == "linux":
            with suppress(OSError):  # too few cores, or no permission
                cores = sorted(os.sched_getaffinity(0))
                os.sched_setaffinity(0, cores[next(ranks) :: size])

    return ThreadPoolExecutor(size, initializer=keep_apart)


def in_parallel[Result](
    function: Callable[[slice], Result],
    length: int,
    work: float,
    most_parts: int = MOST_PARTS,
) -> list[Result]:
    """Call `function` on slices that cover ``range(length)``."""
    n_parts = min(_at_most(work / _WORK_A_THREAD), length, most_parts)
    if n_parts <= 1:
        return [function(slice(0, length))]
    bounds = [part * length // n_parts for part in range(n_parts + 1)]
    parts = [slice(*pair) for pair in pairwise(bounds)]
    # MKL's limit applies to one thread, so each helper sets its own.
    limited_function = limit_blas_threads()(function)
    with limit_blas_threads() as allowed:
        if allowed == 1:
            return list(map(function, parts))
        with _helpers(min(allowed, n_parts)) as pool:
            return list(pool.map(limited_function, parts))


@contextmanager
def crew(n_parts: int) -> Iterator[Callable[[Job], float]]:
    """Yields a function that runs a job on each thread and returns its loss."""
    with limit_blas_threads() as allowed, ThreadPoolExecutor(n_parts) as pool:
        size = min(n_parts, allowed)
        ranks = [thread * n_parts // size for thread in range(1, size)]

        def run(job: Job) -> float:
            board = new_board(n_parts)
            others = [pool.submit(job, Team(board, rank, n_parts)) for rank in ranks]
            job(Team(board, 0, n_parts))
            for other in others:
                other.result()
            return total_loss(board)

        yield run
