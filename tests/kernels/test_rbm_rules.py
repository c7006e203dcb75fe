"""CD, REBA and PCD against NumPy, finite differences and the paper's theorems."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import FUNCTIONS, chain, finite_differences, rbm_gradient
from scipy import linalg
from scipy.special import expit

from skdeep import RBMTransformer

RATE = 0.05
PLAIN = {"learning_rate": RATE, "schedule": "constant", "momentum": 0, "alpha": 0}


def weights_of(rbm):
    return rbm.components_.T, rbm.intercept_visible_, rbm.intercept_hidden_


def one_step(X, n_hidden=5, **parameters):
    """An RBM that has trained a little, its weights then, and their next gradient."""
    parameters = {"centered": False, "sample_hidden": False, **PLAIN, **parameters}
    rbm = RBMTransformer(n_hidden, batch_size=len(X), max_iter=3, random_state=0)
    before = weights_of(rbm.set_params(**parameters).fit(X))
    after = weights_of(rbm.partial_fit(X))
    return rbm, before, [(b - a) / RATE for b, a in zip(before, after, strict=True)]


def assert_all_close(found, expected, atol=1e-11):
    for one, other in zip(found, expected, strict=True):
        assert_allclose(one, other, atol=atol)


@pytest.fixture
def X():
    return np.random.default_rng(0).random((7, 6))


@pytest.mark.parametrize("activation", FUNCTIONS)
@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("rule", ["cd", "reba"])
def test_update_matches_numpy(X, rule, k, activation):
    _, before, gradient = one_step(X, rule=rule, k=k, activation=activation)
    assert_all_close(
        gradient, rbm_gradient(X, *before, rule, k, activation, "logistic")
    )


@pytest.mark.parametrize("density", [0.1, 1])
@pytest.mark.parametrize("rule", ["cd", "reba"])
def test_update_matches_numpy_across_threads_and_skipped_zeros(rule, density):
    rng = np.random.default_rng(0)
    X = rng.random((37, 150)) * (rng.random((37, 150)) < density)
    _, before, gradient = one_step(X, 70, rule=rule, k=2)
    assert_all_close(
        gradient, rbm_gradient(X, *before, rule, 2, "logistic", "logistic")
    )


@pytest.mark.parametrize("density", [0.1, 1])
@pytest.mark.parametrize("rule", ["cd", "reba"])
def test_gaussian_update_is_the_same_rule_on_scaled_input(rule, density):
    rng = np.random.default_rng(0)
    X = rng.normal(8, 2, (90, 60)) * (rng.random((90, 60)) < density)
    _, (W, a, b), (dW, da, db) = one_step(X, 50, rule=rule)
    mean, scale = X.mean(axis=0), np.sqrt(25 / X.var(axis=0).sum())
    working = (X - mean) * scale, W / scale, (a - mean) * scale, b + mean @ W
    expected = rbm_gradient(*working, rule, 1, "logistic", "identity")
    assert_all_close([dW / scale, da * scale, db + mean @ dW], expected)


@pytest.mark.parametrize("density", [0.1, 1])
def test_centred_update_takes_statistics_about_the_means(density):
    rng = np.random.default_rng(0)
    X = rng.random((40, 60)) * (rng.random((40, 60)) < density)
    _, (W, a, b), gradient = one_step(X, 50, centered=True)
    (x0, x1), (y0, y1) = chain(X, W, a, b, 1, "logistic", "logistic")
    mu, lam = x0.mean(axis=0), y0.mean(axis=0)
    dW = ((x1 - mu).T @ (y1 - lam) - (x0 - mu).T @ (y0 - lam)) / len(X)
    da, db = (x1 - x0).mean(axis=0) - dW @ lam, (y1 - y0).mean(axis=0) - mu @ dW
    assert_all_close(gradient, [dW, da, db])


def test_momentum_and_decay(X):
    rbm, before, first = one_step(X, momentum=0.8, alpha=0.1)
    middle = weights_of(rbm)
    after = weights_of(rbm.partial_fit(X))
    dW, da, db = rbm_gradient(X, *middle, "cd", 1, "logistic", "logistic")
    second = zip(first, [dW + 0.1 * middle[0], da, db], middle, strict=True)
    assert_all_close(after, [w - RATE * (0.8 * v + g) for v, g, w in second])
    assert not np.allclose(before[0], middle[0])


def test_pcd_goes_on_from_its_own_chain(X):
    rbm, (W, a, b), _ = one_step(X, rule="pcd", sample_visible=False)
    fantasy = expit(X @ W + b).mean(axis=0, keepdims=True)
    fantasy = expit(expit(fantasy @ W.T + a) @ W + b)
    W, a, b = weights_of(rbm)
    x1 = expit(fantasy @ W.T + a)
    gradient = x1.T @ expit(x1 @ W + b) - X.T @ expit(X @ W + b) / len(X)
    assert_allclose(rbm.partial_fit(X).components_.T, W - RATE * gradient, atol=1e-12)


@pytest.mark.parametrize("rule", ["cd", "reba"])
def test_sampled_update_has_the_expected_mean(rule):
    x0 = np.array([[0.9, 0.1, 0.6]])
    rbm = RBMTransformer(1, rule=rule, sample_hidden=True, centered=False, **PLAIN)
    rbm.set_params(batch_size=200_000, random_state=0).partial_fit(x0)
    W, a, b = np.array([[2.0], [-1.0], [0.5]]), np.zeros(3), np.array([-1.0])
    rbm.components_, rbm.intercept_visible_, rbm.intercept_hidden_ = W.T, a, b
    y0, expected = expit(x0 @ W + b), 0
    for state, chance in [(np.ones((1, 1)), y0), (np.zeros((1, 1)), 1 - y0)]:
        x1 = expit(state @ W.T + a)
        y1 = expit(x1 @ W + b)
        reba = (
            x1.T * (y1 - state) * y1 * (1 - y1) + ((x1 - x0) * x1 * (1 - x1)).T * state
        )
        expected += chance * (reba if rule == "reba" else x1.T * y1 - x0.T * y0)
    rbm.partial_fit(np.repeat(x0, 200_000, axis=0))
    assert_allclose((W - rbm.components_.T) / RATE, expected, atol=2e-3)


def squared_error(target, output):
    return ((output - target) ** 2).sum() / 2


def cross_entropy(target, output):
    return -(target * np.log(output) + (1 - target) * np.log1p(-output)).sum()


@pytest.mark.parametrize("k", [1, 2])
@pytest.mark.parametrize(
    ("rule", "activation", "distance"),
    [
        *(("reba", activation, squared_error) for activation in FUNCTIONS),
        pytest.param("cd", "logistic", cross_entropy, id="theorems 2 and 3"),
    ],
)
def test_update_is_the_gradient_with_the_chain_held_constant(
    X, rule, activation, distance, k
):
    _, before, gradient = one_step(X, rule=rule, k=k, activation=activation)
    x, y = chain(X, *before, k, activation, "logistic")

    def loss(W, a, b):
        return sum(
            distance(x[p], expit(y[p] @ W.T + a))
            + distance(y[p], FUNCTIONS[activation](x[p + 1] @ W + b))
            for p in range(k)
        ) / len(X)

    assert_all_close(gradient, finite_differences(loss, *before), atol=1e-7)


@pytest.mark.parametrize("k", [1, 3])
def test_theorem_1_linear_reba_is_cd(X, k):
    linear = {"activation": "identity", "visible": "gaussian", "sample_hidden": False}
    linear["learning_rate"] = 0.01
    cd, reba = (
        RBMTransformer(3, rule=rule, k=k, batch_size=3, random_state=0, **linear).fit(X)
        for rule in ("cd", "reba")
    )
    assert_all_close(weights_of(cd), weights_of(reba))


def test_corollary_1_linear_rbm_finds_an_orthonormal_basis_of_the_pca_subspace():
    rng = np.random.default_rng(0)
    X = (
        rng.normal(size=(200, 8))
        * [5, 4, 3, 1, 1, 1, 1, 1]
        @ linalg.orth(rng.random((8, 8)))
    )
    rbm = RBMTransformer(3, rule="reba", activation="identity", alpha=0, random_state=0)
    W = rbm.set_params(batch_size=200, max_iter=2000).fit(X).components_.T
    top = linalg.svd(X - X.mean(axis=0))[2][:3].T
    assert linalg.subspace_angles(W, top).max() < 1e-4
    scale_squared = 1.5 / X.var(axis=0).sum()
    assert_allclose(W.T @ W / scale_squared, np.eye(3), atol=1e-4)


@pytest.mark.parametrize("rule", ["cd", "reba", "pcd"])
def test_sparsity_draws_the_hidden_means_to_the_target(rule):
    X = np.random.default_rng(0).random((300, 20))
    rbm = RBMTransformer(10, rule=rule, sparsity=0.1, random_state=0).fit(X)
    assert_allclose(rbm.transform(X).mean(axis=0), 0.1, atol=0.02)
