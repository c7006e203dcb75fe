"""A trial reading of an HDF5 file's attributes or text, in a process of its own.

Damage to those can crash or hang the HDF5 library, which must not take the user's
program with it. This file is that process's script, and so imports nothing of skdeep.
"""

import faulthandler
import io
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

SECONDS = 20  # for one array


def check(source: Path | bytes, part: Literal["attributes", "text"]) -> None:
    """Raise if the library does not return. Its errors are left to the real reading."""
    path, content = ("", source) if isinstance(source, bytes) else (str(source), b"")
    command = [sys.executable or "", "-P", __file__, path, part, str(SECONDS)]
    with suppress(OSError):  # an embedded Python may be unable to start another
        trial = subprocess.run(command, input=content, capture_output=True)
        if trial.returncode and trial.stdout.startswith(b"begun"):
            raise ValueError("it is damaged: the HDF5 library crashes or hangs on it.")


def _try(path: str, part: str, seconds: str) -> None:
    import h5py

    def read(_: str, node: Any) -> None:
        faulthandler.dump_traceback_later(float(seconds), exit=True)
        for name in node.attrs if part == "attributes" else ():
            with suppress(Exception):
                node.attrs[name]
        with suppress(Exception):
            if part == "text" and node.dtype.hasobject:
                node[()]

    source = path or io.BytesIO(sys.stdin.buffer.read())
    print("begun", flush=True)
    faulthandler.dump_traceback_later(float(seconds), exit=True)
    file = h5py.File(source)
    for key in ("X", "obs", "var"):
        read(key, file[key])
        if isinstance(file[key], h5py.Group):
            file[key].visititems(read)


if __name__ == "__main__":
    with suppress(Exception):
        _try(*sys.argv[1:])
