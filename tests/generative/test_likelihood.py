"""The RBM as a probability model, against sums and integrals over all its states."""

from itertools import product

import numpy as np
import pytest
from scipy import linalg, sparse, stats
from scipy.special import logsumexp
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from skdeep import RBMTransformer
from skdeep._engine.energy import Boltzmann, Side

DIGITS = (load_digits().data[:600] > 7).astype(float)
BITS = DIGITS[:, 18:24]
BLOBS = 100 + 3 * make_blobs(200, n_features=2, random_state=0)[0]
WIDE = 5 * make_blobs(30, n_features=300, cluster_std=12, random_state=0)[0]


def fitted(X, n_components=4, **parameters):
    parameters = {"max_iter": 20, "random_state": 0, **parameters}
    return RBMTransformer(n_components, **parameters).fit(X)


def states(n_units, values=(0.0, 1.0)):
    return np.array(list(product(values, repeat=n_units)))


@pytest.mark.parametrize(
    ("activation", "values"), [("logistic", (0, 1)), ("tanh", (-1, 1))]
)
def test_free_energy_sums_out_the_hidden_units(activation, values):
    rbm, H = fitted(BITS, activation=activation), states(4, values)
    exponents = (BITS @ rbm.components_.T + rbm.intercept_hidden_) @ H.T
    expected = -logsumexp(exponents, axis=1) - BITS @ rbm.intercept_visible_
    np.testing.assert_allclose(rbm.free_energy(BITS), expected)


@pytest.mark.parametrize("activation", ["logistic", "tanh", "identity"])
@pytest.mark.parametrize("n_components", [3, 40])
def test_probabilities_sum_to_one(activation, n_components):
    rbm = fitted(BITS, n_components, activation=activation)
    assert logsumexp(rbm.log_likelihood(states(6))) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("activation", ["logistic", "tanh"])
def test_density_integrates_to_one_in_the_units_of_the_input(activation):
    rbm, axis = fitted(BLOBS, activation=activation), np.arange(40.0, 160.0, 0.5)
    density = np.exp(rbm.log_likelihood(states(2, axis)))
    assert density.sum() * 0.5**2 == pytest.approx(1, abs=1e-6)


def test_gaussian_model_is_a_mixture_about_the_decoded_states():
    rbm, H = fitted(WIDE), states(4)
    means, variance = rbm.inverse_transform(H), rbm._layer().decoder_gain
    prior = H @ rbm.intercept_hidden_ + np.square(means).sum(axis=1) / (2 * variance)
    outside = linalg.null_space(rbm.components_)
    excess = variance - WIDE.var(axis=0).mean()
    noise = stats.multivariate_normal(
        cov=variance * np.eye(300) - excess * outside @ outside.T
    )
    parts = noise.logpdf(WIDE[:, None] - means)
    expected = logsumexp(parts + prior - logsumexp(prior), axis=1)
    np.testing.assert_allclose(rbm.log_likelihood(WIDE), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_wide_model_beats_independent_features_only_where_there_is_structure(dtype):
    def gain(X, n_components):
        train, test = X[:20].astype(dtype), X[20:]
        alone = stats.norm.logpdf(
            test, train.mean(axis=0), train.var(axis=0).mean() ** 0.5
        )
        found = fitted(train, n_components).log_likelihood(test)
        return np.mean(found - alone.sum(axis=1))

    noise = np.random.default_rng(0).normal(size=(30, 300))
    assert gain(noise, 12) < gain(noise, 4) < 0
    assert gain(make_blobs(30, n_features=300, random_state=0)[0], 4) > 50


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_components", [4, 64])
def test_wide_draws_vary_about_as_much_as_the_data(n_components, dtype):
    rbm = fitted(WIDE.astype(dtype), n_components)
    outside = linalg.null_space(rbm.components_, 1e-5)
    for drawn in rbm.sample(30, n_steps=20, random_state=0), rbm.gibbs(WIDE):
        assert drawn.dtype == dtype
        assert drawn.var(axis=0).sum() < 5 * WIDE.var(axis=0).sum()
        found = (drawn @ outside).var(axis=0, ddof=1).mean()
        assert found == pytest.approx(WIDE.var(axis=0).mean(), rel=0.05)


@pytest.mark.parametrize("method", ["exact", "ais"])
def test_two_gaussian_layers_make_a_normal_distribution(method):
    rbm = fitted(BLOBS, 8, activation="identity")
    W, variance = rbm.components_, rbm._layer().decoder_gain
    covariance = np.linalg.inv(np.eye(2) / variance - W.T @ W)
    mean = covariance @ (rbm.intercept_visible_ / variance + rbm.intercept_hidden_ @ W)
    expected = stats.multivariate_normal(mean, covariance).logpdf(BLOBS)
    np.testing.assert_allclose(rbm.log_likelihood(BLOBS, method), expected)


@pytest.mark.parametrize(
    ("X", "parameters"),
    [
        (DIGITS, {}),
        (DIGITS, {"activation": "tanh", "centered": False}),
        (BITS, {"activation": "identity"}),
        (BLOBS, {}),
        (WIDE, {}),
    ],
)
def test_ais_agrees_with_the_exact_value(X, parameters):
    rbm = fitted(X, 12, **parameters)
    estimate = rbm.log_likelihood(X, "ais", n_steps=2000)
    np.testing.assert_allclose(estimate, rbm.log_likelihood(X), rtol=0, atol=0.2)


def test_ais_reaches_states_that_gibbs_sampling_cannot():
    # Thirty visible units pin each hidden one, though both its states are as likely.
    weights = 6.0 * np.eye(6).repeat(30, axis=0)
    balance = 30 * (np.logaddexp(0, -1.5) - np.logaddexp(0, 4.5))
    sides = Side(np.full(180, -1.5), "logistic"), Side(np.full(6, balance), "logistic")
    machine = Boltzmann(weights, *sides, shift=0.0, resting_bias=np.zeros(180))
    estimate, _ = machine.annealed_log_partition(100, 2000, np.random.default_rng(0))
    assert estimate == pytest.approx(machine.exact_log_partition(), abs=0.2)


def test_ais_does_not_depend_on_the_other_rows():
    rbm = fitted(DIGITS)
    together = rbm.log_likelihood(DIGITS, "ais", n_steps=300)
    alone = rbm.log_likelihood(DIGITS[5:6], "ais", n_steps=300)
    assert alone == pytest.approx(together[5])


def test_ais_warns_when_its_chains_disagree():
    with pytest.warns(ConvergenceWarning, match="Raise n_steps"):
        fitted(DIGITS, 64, max_iter=60).log_likelihood(DIGITS, "ais", n_steps=2)


def test_training_raises_the_likelihood():
    before, after = (fitted(DIGITS, 10, max_iter=epochs) for epochs in (0, 20))
    assert (
        after.log_likelihood(DIGITS).mean() > before.log_likelihood(DIGITS).mean() + 2
    )


@pytest.mark.parametrize("X", [BITS, BLOBS, WIDE])
def test_sparse_rows_give_the_same(X):
    rbm = fitted(X)
    found = rbm.log_likelihood(sparse.csr_array(X))
    np.testing.assert_allclose(found, rbm.log_likelihood(X))


def test_samples_follow_the_exact_distribution():
    rbm = fitted(BITS)
    drawn = rbm.sample(20_000, n_steps=400, random_state=0)
    counts = np.bincount((drawn @ 2 ** np.arange(6)[::-1]).astype(int), minlength=64)
    expected = np.exp(rbm.log_likelihood(states(6)))
    assert np.abs(counts / len(drawn) - expected).sum() < 0.05


def test_gaussian_samples_have_the_models_moments():
    rbm, grid = fitted(BLOBS), states(2, np.arange(40.0, 160.0, 0.5))
    drawn = rbm.sample(20_000, n_steps=50, random_state=0)
    expected = np.cov(grid.T, aweights=np.exp(rbm.log_likelihood(grid)))
    np.testing.assert_allclose(np.cov(drawn.T), expected, rtol=0.05, atol=1)


def test_samples_follow_their_seed():
    rbm = fitted(DIGITS, activation="relu")
    first, again, other = (rbm.sample(3, n_steps=5, random_state=s) for s in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("activation", ["relu", "leaky_relu"])
@pytest.mark.parametrize("method", ["free_energy", "log_likelihood"])
def test_units_without_an_energy(activation, method):
    with pytest.raises(ValueError, match="define no energy"):
        getattr(fitted(BITS, activation=activation), method)(BITS)


def test_chains_that_run_away_short_of_overflow():
    rbm = RBMTransformer(activation="relu", random_state=1).fit(
        load_digits().data[:200]
    )
    with pytest.raises(ValueError, match="grew without bound"):
        rbm.sample(2, random_state=0)


def test_weights_that_define_no_distribution():
    rbm = fitted(BLOBS, 8, activation="identity")
    rbm.components_ = 3 * rbm.components_
    with pytest.raises(ValueError, match="too large to define a distribution"):
        rbm.log_likelihood(BLOBS)
    with pytest.raises(ValueError, match="grew without bound"):
        rbm.sample()


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (DIGITS, {}, "25 units at most.*has 26.*'ais'"),
        (DIGITS, {"method": "AIS"}, "method must be 'exact' or 'ais'"),
        (DIGITS, {"method": "ais", "n_chains": 1}, "n_chains must be"),
        (255 * DIGITS, {"method": "ais"}, "runs from 0 to 255"),
    ],
)
def test_refusals(X, options, message):
    with pytest.raises(ValueError, match=message):
        fitted(DIGITS, 26, max_iter=1).log_likelihood(X, **options)


def test_unfitted():
    with pytest.raises(NotFittedError):
        RBMTransformer().sample()
