"""What the client learns of the data: counts, moments and a bounded sample."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from skdeep._engine.checksums import row_checksums
from skdeep._estimators.labels import MAX_CLASSES

from ._shards import Chunk, Rows, Shard


class Survey:
    """One shard's. Its sample has every class, and the lowest and the highest value."""

    def __init__(self, shard: Shard) -> None:
        self.n_rows, self.digest = 0, b""
        self.class_counts: Counter[Any] = Counter()
        sample, held_out, extremes = list[Rows](), list[Rows](), list[Rows]()

        def add(chunk: Chunk) -> None:
            train, length = chunk.train, chunk.train.X.shape[0]
            picks = set(range(length - chunk.n_sampled, length))
            if shard.sampling.has_classes:
                picks.update(self._count_classes(np.asarray(train.y).tolist()))
            sample.append(train.take(sorted(picks)))
            held_out.append(chunk.held_out)
            extremes[:] = [_extreme_rows(Rows.stack([*extremes, _extreme_rows(train)]))]
            self.n_rows += length
            self.digest = _digest(self.digest, train)

        shard.scan(add)
        is_whole = sum(rows.X.shape[0] for rows in sample) == self.n_rows
        self.sample = Rows.stack(sample if is_whole else sample + extremes)
        self.held_out = Rows.stack(held_out)

    def _count_classes(self, labels: list[Any]) -> list[int]:
        """Returns a row of each class that is new to the shard."""
        counts, known = Counter(labels), self.class_counts
        new = [row for row in range(len(counts)) if labels[row] not in known]
        known.update(counts)
        if len(known) > MAX_CLASSES:
            raise ValueError(f"y has more than {MAX_CLASSES:,} classes.")
        return new


def _digest(earlier: bytes, rows: Rows) -> bytes:
    y = np.asarray(rows.y)
    targets = (y.astype(str) if y.dtype == object else y).tobytes()
    return hashlib.blake2b(earlier + row_checksums(rows.X).tobytes() + targets).digest()


def _extreme_rows(rows: Rows) -> Rows:
    X = rows.X
    if not X.size:
        return rows.take([0])
    if sparse.issparse(X):
        found = (
            np.searchsorted(X.indptr, [X.data.argmin(), X.data.argmax()], "right") - 1
        )
    else:
        found = np.array([X.argmin(), X.argmax()]) // X.shape[1]
    return rows.take(np.unique(found))


def transform(steps: Sequence[Any], X: Any) -> Any:
    if any(getattr(step, "copy", True) is False for step in steps):
        X = X.copy()
    for step in steps:
        X = step.transform(X)
    return X


def moments(shard: Shard, steps: Sequence[Any]) -> StandardScaler:
    """Of the shard's rows, as `steps` give them."""
    found = StandardScaler(with_mean=False)
    shard.scan(lambda chunk: found.partial_fit(transform(steps, chunk.train.X)))
    return found


def pool_moments(scaler: StandardScaler, parts: Sequence[StandardScaler]) -> None:
    """Fit `scaler` on two rows for each part, that have its mean and its variance."""
    rows = [part.mean_ + sign * part.var_**0.5 for part in parts for sign in (-1, 1)]
    weights = np.repeat([np.max(part.n_samples_seen_) / 2 for part in parts], 2)
    scaler.fit(np.array(rows), sample_weight=weights)
