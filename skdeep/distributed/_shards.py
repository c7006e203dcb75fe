"""A shard is the chunks that train together. It travels as a recipe for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.distributed import futures_of, worker_client
from scipy import sparse
from sklearn.utils.validation import check_array, check_consistent_length

from skdeep._engine.inputs import Matrix
from skdeep._estimators.labels import check_labels, convert_strings
from skdeep._estimators.validation import FLOATS

_SAMPLE_ROWS = 256, 4096
_SAMPLE_BYTES = 2**25


class Rows(NamedTuple):
    X: Matrix
    y: np.ndarray | None

    def take(self, rows: Any) -> Rows:
        return Rows(self.X[rows], None if self.y is None else self.y[rows])

    @staticmethod
    def stack(parts: Sequence[Rows]) -> Rows:
        matrices, targets = zip(*parts, strict=True)
        y = None if targets[0] is None else np.concatenate(targets)
        if any(map(sparse.issparse, matrices)):
            return Rows(sparse.vstack(list(map(sparse.csr_array, matrices)), "csr"), y)
        return Rows(np.vstack(matrices), y)


class Chunk(NamedTuple):
    """Its rows are shuffled, and start with one of each class."""

    train: Rows
    held_out: Rows
    n_sampled: int  # its part of the sample


@dataclass(frozen=True)
class Sampling:
    """Which rows make the sample, and which are held out for early stopping."""

    n_rows: int
    sample_size: int | str
    validation_fraction: float
    has_classes: bool

    def split(self, rows: Rows, start: int) -> Chunk:
        """`start` is the place of the first row, and all that the draws depend on."""
        length, size = rows.X.shape[0], self.sample_size
        if isinstance(size, str):
            n_bytes = rows.X.size * (
                rows.X.dtype.itemsize + 4 * sparse.issparse(rows.X)
            )
            size = np.clip(_SAMPLE_BYTES * length // (n_bytes + 1), *_SAMPLE_ROWS)
        share = min(1.0, float(size) / self.n_rows)
        n_sampled, n_held = (
            int(fraction * (start + length)) - int(fraction * start)
            for fraction in (share, min(share, self.validation_fraction))
        )
        order = np.random.default_rng(start).permutation(length)
        if self.has_classes:  # no class is held out whole
            rows = Rows(rows.X, labels := check_labels(rows.y))
            _, firsts = np.unique(labels[order], return_index=True)
            order = np.r_[order[firsts], np.delete(order, firsts)]
            n_held = min(n_held, length - len(firsts))
        train, held = np.split(order, [max(1, length - n_held)])
        return Chunk(rows.take(train), rows.take(held), min(n_sampled, len(train)))


class Shard:
    def __init__(
        self,
        index: int,
        X: da.Array,
        y: da.Array | None,
        own: list[int],
        sampling: Sampling,
    ) -> None:
        arrays = [X] if y is None else [X, y]
        # Selecting first cuts the other shards' chunks out of the graph.
        blocks = [array.blocks[own].to_delayed().ravel() for array in arrays]
        self._blocks = list(zip(*blocks, strict=True))
        self._needs_cluster = any(map(_needs_cluster, arrays))
        self._starts = np.cumsum([0, *X.chunks[0]])[own].tolist()
        self.index, self.sampling = index, sampling

    def scan(self, visit: Callable[[Chunk], object]) -> None:
        """On a worker, read the chunks one at a time."""
        for start, blocks in zip(self._starts, self._blocks, strict=True):
            try:
                visit(self.sampling.split(self._read(blocks), start))
            except ValueError as error:
                error.add_note(f"That is in the chunk that starts at row {start}.")
                raise

    def _read(self, blocks: tuple[Any, ...]) -> Rows:
        if self._needs_cluster:
            with worker_client() as client:
                X, *y = client.compute(list(blocks), sync=True)
        else:
            X, *y = dask.compute(*blocks, scheduler="synchronous")
        X = check_array(
            X, "csr", dtype=FLOATS, ensure_all_finite="allow-nan", input_name="X"
        )
        check_consistent_length(X, *y)
        return Rows(X, convert_strings(y[0]) if y else None)


@dataclass(frozen=True)
class Stripe:
    """Every n-th row of the n shards in `pool`, which it stands in for as one."""

    index: int
    pool: Sequence[Shard]

    def scan(self, visit: Callable[[Chunk], object]) -> None:
        turn = [shard.index for shard in self.pool].index(self.index)

        def visit_own(chunk: Chunk) -> None:
            nonlocal turn  # goes on counting, so that small chunks are shared as well
            if turn < (length := chunk.train.X.shape[0]):
                own = chunk.train.take(slice(turn, None, len(self.pool)))
                visit(chunk._replace(train=own))
            turn = (turn - length) % len(self.pool)

        for shard in self.pool:
            shard.scan(visit_own)


def _needs_cluster(array: da.Array) -> bool:
    """Whether a worker cannot compute the chunks alone, as with persisted ones."""
    return bool(futures_of(array)) or any("p2p" in name for name in array.dask.layers)


def deal(lengths: Sequence[int], n_shards: int) -> list[list[int]]:
    """Chunks for each shard. In turn, so that each sees all parts of a sorted file."""
    n_shards = min(n_shards, round(sum(lengths) / max(lengths)))
    shards, loads = [list[int]() for _ in range(n_shards)], np.zeros(n_shards)
    for chunk, length in enumerate(lengths):
        shards[loads.argmin()].append(chunk)
        loads[loads.argmin()] += length
    return shards
