import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_limits

from skdeep._engine.gram import lower_gram
from skdeep._engine.inputs import Inputs


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("heights", "width"),
    [((1,), 1), ((5,), 3), ((13, 1, 11), 531), ((131, 9, 3), 2101), ((24,), 70_001)],
)
def test_matches_numpy(heights, width, is_weighted, dtype):
    rng = np.random.default_rng(0)
    weights = rng.uniform(0.5, 2, width) if is_weighted else None
    forms = np.ascontiguousarray, sparse.csr_array, np.asfortranarray
    blocks, stacked = [], []
    for height, form in zip(heights, forms, strict=False):
        X = rng.poisson(0.7, (height, width)).astype(dtype)
        offset, scale = rng.normal(size=width).astype(dtype), rng.uniform(0.5, 2)
        blocks.append(Inputs(form(X), offset, scale))
        stacked.append((X.astype(float) - offset) * scale)
    A = np.vstack(stacked) * (weights if is_weighted else 1)

    gram, expected = lower_gram(blocks, weights), np.tril(A @ A.T)
    assert gram.dtype == dtype
    tolerance = 50 * np.finfo(dtype).eps * expected.max()
    assert_allclose(np.tril(gram), expected, rtol=0, atol=tolerance)


def test_a_limit_on_the_threads_does_not_change_it():
    X = np.random.default_rng(0).normal(size=(100, 20_000)).astype(np.float32)
    with threadpool_limits(1):
        alone = lower_gram([Inputs.plain(X)])
    assert_array_equal(lower_gram([Inputs.plain(X)]), alone)


def test_the_blocks_keep_no_copy():
    block = Inputs.plain(np.ones((50, 4), np.float32).T)
    lower_gram([block])
    assert "rows" not in vars(block)
