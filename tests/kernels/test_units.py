import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import FUNCTIONS
from scipy import stats

from skdeep._engine.layer import activated
from skdeep._engine.rbm import sample_units


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_activation_matches_numpy(name, dtype):
    sums = np.r_[np.linspace(-40, 40, 4001), 1e4, -1e4, 1e30, -1e30].astype(dtype)[None]
    found = activated(sums.copy(), np.zeros(sums.size), name)
    tolerance = 4 * np.finfo(dtype).eps
    assert_allclose(found, FUNCTIONS[name](sums.astype(float)), tolerance, tolerance)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_activation_does_not_hide_nan(name):
    assert_array_equal(activated(np.full((1, 9), np.nan), np.zeros(9), name), np.nan)


def samples(name, value, seed=0):
    return sample_units(np.full((600, 500), value), name, np.random.default_rng(seed))


@pytest.mark.parametrize(("name", "low"), [("logistic", 0), ("tanh", -1)])
def test_binary_samples_have_the_units_mean(name, low):
    states = samples(name, 0.4)
    assert set(np.unique(states)) == {low, 1}
    assert states.mean() == pytest.approx(FUNCTIONS[name](0.4), abs=0.005)


def test_other_samples_add_standard_normal_noise():
    noise = samples("identity", 0.4) - 0.4
    assert stats.kstest(noise.ravel(), "norm").statistic < 0.004
    assert_allclose(samples("relu", 0.4), np.maximum(noise + 0.4, 0), atol=1e-12)


def test_draws_are_independent_across_units_rows_and_seeds():
    noise = samples("identity", 0.0)
    for other in (
        np.roll(noise, 1, 0),
        np.roll(noise, 1, 1),
        samples("identity", 0.0, 1),
    ):
        assert abs(np.mean(noise * other)) < 0.006
