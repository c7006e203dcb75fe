"""How kernels are compiled and cached."""

import gc
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
import numba.extending
import numpy as np
from numba.core import caching, compiler, registry

type Span = tuple[int, int]

# numba's hints keep the typing context among an intrinsic's arguments.
intrinsic: Callable[..., Callable[..., Any]] = numba.extending.intrinsic

# Without numba's runtime a kernel cannot allocate, and counts no references.
# Full fastmath would hide NaNs.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}

# numba notices a change to a kernel's own file, but not to the files that it calls.
_SOURCES = zlib.crc32(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
)


@contextmanager
def _without_collections() -> Iterator[None]:
    """The garbage collector would take a tenth of the time of compiling."""
    if was_on := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class _TrueInOtherThreads:
    """A value for `DISABLE_JIT` that is false only in the thread that creates it."""

    def __init__(self) -> None:
        self.thread_id = threading.get_ident()

    def __bool__(self) -> bool:
        return threading.get_ident() != self.thread_id


class _Compiler(compiler.Compiler):
    """Suspends `DISABLE_JIT`, under which numba cannot compile its own overloads."""

    def compile_extra(self, func: Callable[..., Any]) -> Any:
        # numba has reloaded its configuration, and holds its global compiler lock.
        config: Any = numba.config
        if not (disable_jit := config.DISABLE_JIT):
            return super().compile_extra(func)
        config.DISABLE_JIT = _TrueInOtherThreads()
        try:
            return super().compile_extra(func)
        finally:
            config.DISABLE_JIT = disable_jit


class _CacheFile(caching.IndexDataCacheFile):
    """Treats an unreadable or stale file as a cache miss, which `save` overwrites."""

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):  # unpickling corrupt data can raise any exception
            return super()._load_index()
        return {}

    def load(self, key: Any) -> Any:
        with suppress(Exception):
            version, saved_key, data = super().load(key)
            if (version, saved_key) == (numba.__version__, key):
                return data
        return None

    def save(self, key: Any, data: Any) -> None:
        # numba writes the index first and reuses file names, so after a failed write
        # the index can map `key` to code for another signature, CPU or numba version.
        super().save(key, (numba.__version__, key, data))


class _Cache(caching.FunctionCache):
    """A cache whose I/O errors cost a compilation, and raise no exception."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _CacheFile

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def _create_dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    """`numba.njit`, but ignoring `DISABLE_JIT`: intrinsics have no Python fallback."""
    options = {"nopython": True, "boundscheck": None, **_OPTIONS, **options}
    return registry.CPUDispatcher(
        function, targetoptions=options, pipeline_class=_Compiler
    )


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls: on first use, cached, without the GIL."""
    function.__qualname__ += f"_{_SOURCES:08x}"
    dispatcher = _create_dispatcher(function, nogil=True, fastmath={"contract"})
    # No directory is writable. numba raises ValueError if the path contains ".zip".
    with suppress(RuntimeError, ValueError):
        dispatcher._cache = _Cache(function)
    dispatcher.compile = _without_collections()(dispatcher.compile)
    return dispatcher


def _callee(function: Callable[..., Any], *fastmath: str) -> Callable[..., Any]:
    dispatcher = _create_dispatcher(
        function, no_cpython_wrapper=True, fastmath={"contract", *fastmath}
    )
    specialise = dispatcher.get_call_template
    # Or numba would compile it again for each constant that it is called with.
    dispatcher.get_call_template = lambda arguments, keywords: specialise(
        tuple(map(numba.types.unliteral, arguments)), keywords
    )
    return dispatcher


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call."""
    return _callee(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """For the middle of a call tree: `inner` would compile its callees again."""
    return _create_dispatcher(function, inline="always")


def reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `inner`, but free to reorder a sum so that it vectorises."""
    return _callee(function, "reassoc")


@intrinsic
def keep_apart(_: Any) -> Any:
    """Stop LLVM from inlining the function that calls this: copies compile slowly."""

    def codegen(context: Any, builder: Any, *_: Any) -> None:
        builder.function.attributes.add("noinline")

    return numba.types.void(), codegen


@inner
def span(columns: Span) -> range:
    """Unsigned indices need no test for wrap-around, so loops on them vectorise."""
    return range(np.uint64(columns[0]), np.uint64(columns[1]))


def read_only(array: np.ndarray) -> np.ndarray:
    """A read-only view, so that memmaps and ordinary arrays share compiled code."""
    view = array.view(np.ndarray)
    view.flags.writeable = False
    return view
