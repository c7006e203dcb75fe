"""The data that the speed benchmarks train on. All of it is float32."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits

N_HELD_OUT = 300


class Workload(NamedTuple):
    load: Callable[[], tuple[Any, np.ndarray]]  # its last N_HELD_OUT rows are held out
    width: int
    batch: int
    epochs: int
    peer_rates: tuple[float, ...]  # for CD, REBA, the autoencoder and the classifier


def expression(n_samples: int, n_genes: int = 20_000) -> tuple[np.ndarray, np.ndarray]:
    """Standardised genes: four classes, twenty shared programmes, and noise."""
    rng, n = np.random.default_rng(0), n_samples + N_HELD_OUT
    y = rng.integers(4, size=n)
    programmes = rng.standard_normal((4, 20))[y] * 0.6 + rng.standard_normal((n, 20))
    X = programmes.astype("f") @ rng.standard_normal((20, n_genes), "f")
    X += 5 * rng.standard_normal(X.shape, "f")
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def single_cells() -> tuple[Any, np.ndarray]:
    """20,000 x 15,000 log counts, 7% of them non-zero, in ten classes."""
    rng, blocks = np.random.default_rng(0), []
    y = rng.integers(10, size=20_000 + N_HELD_OUT)
    chances = 0.07 * rng.gamma(5, 1 / 5, (10, 15_000)).astype("f")
    for labels in np.array_split(y, 20):
        block = sparse.csr_array(
            rng.random((len(labels), 15_000), "f") < chances[labels]
        )
        block.data = np.log1p(1 + rng.poisson(1.0, block.nnz)).astype("f")
        blocks.append(block)
    return sparse.vstack(blocks, "csr"), y


def digits() -> tuple[np.ndarray, np.ndarray]:
    X, y = load_digits(return_X_y=True)
    X = (X / 16).astype("f")
    # All 1,797 are trained on, so this score is on training rows.
    return np.vstack([X, X[:N_HELD_OUT]]), np.r_[y, y[:N_HELD_OUT]]


@cache
def mnist() -> tuple[np.ndarray, np.ndarray]:
    with np.load(Path(os.environ["SKDEEP_DATA"], "data", "mnist.npz")) as arrays:
        X = np.vstack([arrays["X_train"], arrays["X_test"][:N_HELD_OUT]])
        y = np.r_[arrays["y_train"], arrays["y_test"][:N_HELD_OUT]]
    return X / np.float32(255), y.astype(np.int64)


WORKLOADS = {
    "wide": Workload(lambda: expression(200), 128, 16, 50, (0.02, 0.02, 0.005, 0.01)),
    "cohort": Workload(lambda: expression(1000), 256, 32, 30, (7e-3, 1e-2, 1e-3, 1e-2)),
    "small": Workload(digits, 100, 10, 50, (0.1, 1.5, 0.06, 0.01)),
    "mnist-10": Workload(mnist, 500, 10, 1, (0.1, 0.6, 0.01, 0.01)),
    "mnist-32": Workload(mnist, 500, 32, 1, (0.2, 0.9, 0.02, 0.03)),
    "mnist-128": Workload(mnist, 500, 128, 1, (0.4, 1.0, 0.05, 0.1)),
    "sparse": Workload(single_cells, 128, 32, 1, (0.01, 0.01, 0.003, 0.03)),
}
