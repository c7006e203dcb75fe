"""The tiled products against NumPy, between guard values."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

from skdeep._kernels.memory import padded, parameter_shape
from skdeep._kernels.products import add_product, add_transposed_product, descend
from skdeep._kernels.steps import ADAM, MOMENTUM, PLAIN, Step

GUARD = 4096
sizes = st.integers(1, 70) | st.sampled_from([128, 129, 200, 1030])


@njit
def run_all(A, P, D, forward, backward, n_in, n_out, step, skips):
    add_product(A, P[0], forward, (0, n_in), (0, n_out), skips)
    add_transposed_product(D, P[0], backward, n_out, (0, n_in))
    descend(A, D, P, (0, n_in), (0, n_out), step, skips)


def guarded(values, shape):
    """`values` padded with zeros to `shape`, between guards that poison any reader."""
    memory = np.full(np.prod(shape) + 2 * GUARD, np.nan, values.dtype)
    array = memory[GUARD:-GUARD].reshape(shape)
    array[:] = 0
    array[tuple(map(slice, values.shape))] = values
    return array


def reference_step(planes, gradient, step):
    weights, *moments = planes.astype(float)
    direction = gradient = gradient + step.decay * weights
    if step.method != PLAIN:
        direction = moments[0] = step.momentum * moments[0] + gradient
    if step.method == ADAM:
        moments[1] = 0.999 * moments[1] + gradient**2
        direction = direction / (np.sqrt(moments[1]) + 1e-8)
    return np.array([weights - step.rate * direction, *moments])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@settings(max_examples=150)
@example(m=1025, n_in=20, n_out=200, method=MOMENTUM, density=0.1, skips=True)
@given(
    m=st.integers(1, 12) | st.sampled_from([32, 64, 65, 96, 97, 200]),
    n_in=sizes,
    n_out=sizes,
    method=st.sampled_from([PLAIN, MOMENTUM, ADAM]),
    density=st.sampled_from([0.0, 0.1, 0.4, 1.0]),
    skips=st.booleans(),
)
def test_products_match_numpy(dtype, m, n_in, n_out, method, density, skips):
    rng = np.random.default_rng(0)
    A = (rng.normal(size=(m, n_in)) * (rng.random((m, n_in)) < density)).astype(dtype)
    D = rng.normal(size=(m, n_out)).astype(dtype)
    planes = rng.uniform(0.5, 1, (method + 1, n_in, n_out)).astype(dtype)
    narrow, wide = (m, padded(n_in, dtype)), (m, padded(n_out, dtype))
    arrays = _, P, _, forward, backward = (
        guarded(A, narrow),
        guarded(planes, parameter_shape(n_in, n_out, method, dtype)),
        guarded(D, wide),
        guarded(D, wide),
        guarded(A, narrow),
    )
    step = Step(method, 0.1, 0.9, 0.01)

    run_all(*arrays, n_in, n_out, step, skips)

    tolerance = 5000 * np.finfo(dtype).eps
    for found, expected in [
        (forward, D + A.astype(float) @ planes[0]),
        (backward, A + D.astype(float) @ planes[0].T),
        (P, reference_step(planes, A.T.astype(float) @ D, step)),
    ]:
        assert_allclose(found, guarded(expected, found.shape), tolerance, tolerance)
        assert_array_equal(found.base[:GUARD], np.nan)
        assert_array_equal(found.base[-GUARD:], np.nan)
