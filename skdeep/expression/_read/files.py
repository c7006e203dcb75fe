"""Bytes and lines from a file, within the limits."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

MAX_BYTES = 4 * 2**30
MAX_VALUES = 500_000_000
MAX_NAMES = 5_000_000

_UNDECODED = re.compile("[\udc80-\udcff]")
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def check_bytes(size: float) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"it unpacks to about {size / 2**30:,.1f} GiB, "
            f"and the limit is {MAX_BYTES / 2**30:g} GiB."
        )


def check_shape(n_rows: int, n_columns: int, n_stored: int | None = None) -> None:
    n_values = n_rows * n_columns if n_stored is None else n_stored
    if n_values > MAX_VALUES or max(n_rows, n_columns) > MAX_NAMES:
        raise ValueError(
            f"it holds {n_values:,} values in {n_rows:,} rows and {n_columns:,} "
            f"columns. The limit is {MAX_VALUES:,} values, and {MAX_NAMES:,} rows or "
            "columns."
        )


@contextmanager
def blame(path: Path) -> Iterator[None]:
    """Start the message of a refusal with the name of the file that caused it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from error.__cause__


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Give one message for the many errors that libraries raise on damaged files."""
    try:
        yield
    except ImportError, MemoryError:
        raise
    except Exception as error:
        raise ValueError(
            f"it is cut off, damaged or not {kind} file ({error})."
        ) from error


def unpack(path: Path) -> bytes:
    """Return the content of a file, decompressed."""
    packed_size = path.stat().st_size
    check_bytes(packed_size)
    with path.open("rb", buffering=0) as packed:
        magic = packed.read(8)
        packed.seek(0)
        opener = next((f for m, f in _OPENERS.items() if magic.startswith(m)), None)
        content, is_large = io.BytesIO(), False
        with (opener or io.BufferedReader)(packed) as stream:
            while True:
                with parsing("a compressed") if opener else nullcontext():
                    if not content.write(stream.read(2**23)):
                        return content.getvalue()
                # Project the whole from its start, to refuse before memory fills.
                if content.tell() > MAX_BYTES // 16:
                    share = packed.tell() / packed_size
                    check_bytes(content.tell() / share)
                    if not is_large:
                        _check_cells(content.getvalue(), share)
                    is_large = True


def _check_cells(start: bytes, share: float) -> None:
    """Refuse a text table by the separators in the `share` of it that was read."""
    n_cells = 0 if b"\0" in start else max(map(start.count, b"\t,;")) / share
    if n_cells > MAX_VALUES:
        raise ValueError(
            f"it holds about {n_cells:,.0f} values, and the limit is {MAX_VALUES:,}. "
            "Zeros do not count in a sparse .h5ad file or a 10x folder."
        )


def split_lines(content: bytes, encoding: str) -> list[str]:
    """Return the lines; as in ``str.split``, the last is what follows the last end."""
    lines, line = [], ""
    stream = io.TextIOWrapper(io.BytesIO(content), encoding, errors="surrogateescape")
    for number, line in enumerate(stream, 1):
        if "\0" in line or (not line.isascii() and _UNDECODED.search(line)):
            raise ValueError(
                f"line {number} is damaged, or not {encoding} text. Save the file as "
                "UTF-8, or name its encoding, as in encoding='cp1252' or 'utf-16'."
            )
        if number > MAX_NAMES:
            raise ValueError(f"it has more lines than the limit of {MAX_NAMES:,}.")
        lines.append(line.removesuffix("\n").removeprefix("\ufeff"))
    if not any(map(str.strip, lines)):
        raise ValueError("the file is empty.")
    return [*lines, ""] if line.endswith("\n") else lines
