"""Limit BLAS to one thread while skdeep's own threads run.

After a call, BLAS's idle threads spin for 0.1 s, on the cores that the kernels need.

OpenBLAS has one limit for the process. threadpoolctl makes the first thread that sets
it the *controlling thread*, and ignores all others. Fits in several threads can end in
any order, so none of them may become the controlling thread.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from skdeep._kernels.team import MAX_THREADS

type Limits = dict[LibController, int]

_get_controller = cache(ThreadpoolController)


class _SharedState:
    """What the threads inside `limit_blas_threads` share."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.reference_count = 0
        self.thread_count = 1
        self.original_limits: Limits = {}

    def reset_lock(self) -> None:
        self.lock = threading.Lock()


_state = _SharedState()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_state.reset_lock)


@contextmanager
def limit_blas_threads() -> Iterator[int]:
    """Limit BLAS to one thread, and yield the number of threads that skdeep may use.

    That is the lowest limit that joblib, threadpoolctl or the environment has set. On
    exit, the limits and their controlling thread are as they were before.
    """
    with _state.lock:
        if not _state.reference_count:
            libraries = _get_controller().lib_controllers
            limits = filter(None, (library.num_threads for library in libraries))
            _state.thread_count = min([MAX_THREADS, *limits])
        _state.original_limits |= _apply_limit(in_new_thread=True)
        # What is left has a limit for each thread, or is controlled by some thread.
        own_limits = _apply_limit(in_new_thread=False)
        _state.reference_count += 1
    try:
        yield _state.thread_count
    finally:
        with _state.lock:
            _state.reference_count -= 1
            _set_limits(own_limits)
            if not _state.reference_count and _state.original_limits:
                _set_limits_and_release(_state.original_limits)
                _state.original_limits = {}


def _get_limits_above_one() -> Limits:
    libraries = _get_controller().lib_controllers
    limits = {each: each.num_threads for each in libraries if each.user_api == "blas"}
    return {library: limit for library, limit in limits.items() if (limit or 0) > 1}


def _apply_limit(in_new_thread: bool) -> Limits:
    """Try to set each limit to 1. Return the previous ones, where that took effect."""
    if not (previous := _get_limits_above_one()):
        return {}
    limits = dict.fromkeys(previous, 1)
    if in_new_thread:  # it has an effect only if there is no controlling thread
        thread = threading.Thread(target=_set_limits_and_release, args=[limits])
        thread.start()
        thread.join()
    else:
        _set_limits(limits)
    return {each: limit for each, limit in previous.items() if each.num_threads == 1}


def _set_limits(limits: Limits) -> None:
    for library, limit in limits.items():
        library.set_num_threads(limit)


def _set_limits_and_release(limits: Limits) -> None:
    _set_limits(limits)
    OpenBLASController.clear_controlling_thread()
