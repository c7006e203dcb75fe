"""The kernels give the same models when compiled for other CPUs and with bounds checks.

The tiles check no bounds; test_products.py runs them between guard values.
"""

import os
import pickle
import platform
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from small_models import autoencoder, classifier, output, rbm

from skdeep._kernels.vectors import VECTOR_BYTES

FIT = """
import pickle, sys
from unittest import mock
import numba
numba.njit(lambda: 0)()  # fixes the CPU that numba compiles for
# Only the tiles see this. LLVM splits vectors that are too wide for the CPU.
with mock.patch.object(numba.config, "CPU_FEATURES", sys.argv[1]):
    import skdeep
jobs = pickle.load(sys.stdin.buffer)
pickle.dump([model.fit(X, y) for model, X, y in jobs], sys.stdout.buffer)
"""
AVX2 = "+avx,+avx2,+fma"
has_avx2 = VECTOR_BYTES >= 32 and platform.machine().lower() in ("x86_64", "amd64")


def jobs():
    rng = np.random.default_rng(0)
    for shape, width in ((1, 1), 1), ((23, 37), 5), ((70, 131), 67), ((9, 900), 49):
        X = rng.random(shape, np.float32) * (rng.random(shape) < 0.2)
        y = np.arange(len(X)) % 3
        for data in X, sparse.csr_array(X), X - 0.5:
            layer = {"n_components": width, "batch_size": 7, "max_iter": 2}
            yield rbm(rule="reba", k=2, **layer), data, y
            yield (
                rbm(activation="relu", rule="pcd", visible="gaussian", **layer),
                data,
                y,
            )
            yield autoencoder(tied=True, noise=0.2, sparsity=0.1, **layer), data, y
            if len(X) > 1:
                network = {"activation": "tanh", "max_norm": 1.0, "max_iter": 2}
                yield classifier(hidden_layer_sizes=(width, 3), **network), data, y


@pytest.mark.parametrize(
    ("tiles", "variables"),
    [
        ("", {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1"}),
        (AVX2, {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": AVX2}),
        ("+avx512f", {}),
    ],
    ids=["generic with bounds checks", "AVX2", "tiles of AVX-512"],
)
def test_the_same_models(tiles, variables, tmp_path):
    if tiles == AVX2 and not has_avx2:
        pytest.skip("needs a CPU with AVX2")
    cases = list(jobs())
    finished = subprocess.run(
        [sys.executable, "-c", FIT, tiles],
        input=pickle.dumps(cases),
        env={**os.environ, **variables, "NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
    )
    assert finished.returncode == 0, finished.stderr.decode()
    for theirs, (model, X, y) in zip(pickle.loads(finished.stdout), cases, strict=True):
        ours = clone(model).fit(X, y)
        assert_allclose(output(theirs, X), output(ours, X), rtol=1e-2, atol=2e-3)
