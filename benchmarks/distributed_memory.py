"""Train on a matrix four times the size of a memory cap. Linux only.

    python benchmarks/distributed_memory.py memmap|zarr|h5ad [--cap MIB]

The matrix has ten classes and is sorted by them. The fit runs in a new process. On a
memmap, the kernel holds that process's own memory to the cap; the file's pages are
cache, which the kernel takes back as it needs. Otherwise the cap is for the client, the
scheduler and one worker together, and the sum of their peaks of resident memory must
stay under it.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdeep import DeepMLPClassifier
from skdeep.expression import GeneScaler

N_CLASSES, CHUNK_ROWS, STORED_A_ROW = 10, 1000, 2000
SPARSE_WIDTH = 20_000


def labels(kind: str, cap: int) -> np.ndarray:
    row_bytes = STORED_A_ROW * (8 if kind == "h5ad" else 4)
    n_rows = CHUNK_ROWS * -(-4 * cap // (row_bytes * CHUNK_ROWS))
    return np.arange(n_rows) * N_CLASSES // n_rows


def chunks(kind: str, y: np.ndarray, seed: int) -> Iterator[Any]:
    """Each class raises its own few genes."""
    rng = np.random.default_rng(seed)
    genes, shape = np.arange(STORED_A_ROW), (CHUNK_ROWS, STORED_A_ROW)
    for some in y.reshape(-1, CHUNK_ROWS):
        values = rng.integers(1, 9, shape, np.uint8).astype(np.float32)
        values += 2 * (genes % 20 == some[:, None])
        if kind == "h5ad":
            step = SPARSE_WIDTH // STORED_A_ROW
            columns = step * genes + rng.integers(step, size=shape, dtype=np.uint8)
            bounds = np.arange(CHUNK_ROWS + 1) * STORED_A_ROW
            parts = values.ravel(), columns.ravel().astype(np.int32), bounds
            values = sparse.csr_matrix(parts, (CHUNK_ROWS, SPARSE_WIDTH))
        yield values


def write(kind: str, path: Path, y: np.ndarray) -> None:
    import anndata
    import h5py
    import zarr

    blocks, shape = chunks(kind, y, 0), (len(y), STORED_A_ROW)
    if kind == "h5ad":
        with h5py.File(path, "w") as file:
            anndata.io.write_elem(file, "X", next(blocks))
            for block in blocks:
                anndata.io.sparse_dataset(file["X"]).append(block)
    elif kind == "zarr":
        options = {"chunks": (CHUNK_ROWS, shape[1]), "compressors": None}
        store = zarr.create_array(path, shape=shape, dtype="f", **options)
        for index, block in enumerate(blocks):
            store.blocks[index] = block
    else:
        with path.open("wb") as file:
            file.writelines(blocks)


def status(field: str, pid: int) -> int:
    text = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", text)[0]) >> 10


def fit_memmap(path: Path, y: np.ndarray, cap: int, network: Any) -> tuple[Any, str]:
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    model = network.fit(np.memmap(path, "f", "r", shape=(len(y), STORED_A_ROW)), y)
    return model, "held to the cap by RLIMIT_DATA"


def fit_chunks(path: Path, y: np.ndarray, cap: int, network: Any) -> tuple[Any, str]:
    import dask.array as da
    from distributed_training import workers

    from skdeep.distributed import DataParallel

    if path.suffix == ".zarr":
        X, scaler = da.from_zarr(path), StandardScaler()
    else:
        import anndata
        import h5py

        with h5py.File(path) as file:
            X = anndata.experimental.read_elem_lazy(file["X"], (CHUNK_ROWS, -1))
        scaler = GeneScaler()
    with workers(1, memory_limit=cap) as client:
        (worker,) = client.run(os.getpid).values()
        model = DataParallel(make_pipeline(scaler, network)).fit(X, y)
        peaks = [status("VmHWM", pid) for pid in (os.getpid(), worker)]
    verdict = "under" if sum(peaks) << 20 < cap else "OVER"
    return model, "client {} MiB + worker {} MiB, {} the cap".format(*peaks, verdict)


def fit(kind: str, path: Path, cap: int) -> None:
    y, network = labels(kind, cap), DeepMLPClassifier(64, max_iter=1, random_state=0)
    model, memory = (fit_memmap if kind == "memmap" else fit_chunks)(
        path, y, cap, network
    )
    truth = np.arange(CHUNK_ROWS) % N_CLASSES
    score = model.score(next(chunks(kind, truth, 1)), truth)
    size = sum(each.stat().st_size for each in path.parent.rglob("*")) >> 20
    print(f"{kind}: {len(y):,} rows, {size} MiB; {memory}; {score:.1%} on new rows")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["memmap", "zarr", "h5ad"])
    parser.add_argument("--cap", type=int, default=1024, help="in MiB")
    parser.add_argument("--written", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    kind, cap = arguments.kind, arguments.cap << 20
    if arguments.written:
        fit(kind, arguments.written, cap)
    else:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"X.{kind}")
            write(kind, path, labels(kind, cap))
            subprocess.run([sys.executable, *sys.argv, "--written", path], check=True)
