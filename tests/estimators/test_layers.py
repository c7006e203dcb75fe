"""What the transformers promise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.preprocessing import MinMaxScaler
from small_models import LAYERS, autoencoder, blobs, rbm

X, y = blobs()
UNIT = MinMaxScaler().fit_transform(X)
ACTIVATIONS = {
    "logistic": expit,
    "tanh": np.tanh,
    "relu": lambda sums: np.maximum(sums, 0),
    "leaky_relu": lambda sums: np.maximum(sums, 0.01 * sums),
    "identity": lambda sums: sums,
}

every_layer = pytest.mark.parametrize("make", LAYERS)
either_visible = pytest.mark.parametrize(
    "data", [100 * X + 500, 1.0 * (X > 0)], ids=["gaussian", "bernoulli"]
)


@every_layer
@either_visible
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_weights_are_in_the_units_of_the_input(make, data, activation):
    layer = make(activation=activation).fit(data)
    sums = data @ layer.components_.T + layer.intercept_hidden_
    assert_allclose(layer.transform(data), ACTIVATIONS[activation](sums), atol=1e-12)
    assert layer.intercept_visible_.shape == (12,)


@either_visible
@pytest.mark.parametrize(
    "layer",
    [
        rbm(),
        rbm(rule="reba", k=2),
        rbm(rule="pcd"),
        rbm(centered=False),
        rbm(sample_hidden=False, sample_visible=True),
        autoencoder(),
        autoencoder(tied=True),
        autoencoder(noise=0.2),
        autoencoder(noise=0.2, noise_type="gaussian"),
    ],
    ids=str,
)
def test_score_is_minus_the_reconstruction_error(layer, data):
    layer.set_params(max_iter=200).fit(data)
    errors = np.square(layer.inverse_transform(layer.transform(data)) - data)
    assert_allclose(layer.score_samples(data), -errors.mean(axis=1))
    assert_array_equal(layer.score_samples(data), layer.score_samples(data))
    assert layer.score(sparse.csr_array(data)) == pytest.approx(-errors.mean())
    assert errors.mean() < 0.9 * data.var(axis=0).mean()


@every_layer
def test_a_search_tunes_it_without_labels(make):
    search = GridSearchCV(make(), {"max_iter": [0, 30]}, cv=2).fit(X)
    assert search.best_params_ == {"max_iter": 30}


@every_layer
def test_log_expression_gives_informative_features(make):
    data, labels = blobs(n_features=500, distance=0.3)
    features = type(make())(random_state=0).fit_transform(8 + 2 * data)
    assert np.median(features.std(axis=0)) > 0.05
    assert cross_val_score(LogisticRegression(), features, labels, cv=3).mean() > 0.9


@every_layer
def test_visible_units_follow_the_data(make):
    assert make().fit(X).visible_ == "gaussian"
    assert make().fit(UNIT).visible_ == make().fit(X > 0).visible_ == "bernoulli"
    assert make().fit(1e-8 * X).visible_ == "gaussian"
    assert make(visible="gaussian").fit(UNIT).visible_ == "gaussian"
    with pytest.raises(ValueError, match=r"visible='gaussian'.*MinMaxScaler"):
        make(visible="bernoulli").fit(8 + 2 * X)


@every_layer
def test_bernoulli_units_take_later_values_a_little_outside_their_range(make):
    layer, outside = make().fit(UNIT), 1.2 * UNIT - 0.1
    assert np.isfinite(layer.transform(outside)).all()
    assert layer.partial_fit(outside).n_iter_ == 6
    with pytest.raises(ValueError, match="visible='gaussian'"):
        layer.partial_fit(100 * UNIT)


@pytest.mark.parametrize("activation", ["logistic", "relu"])
@pytest.mark.parametrize(
    ("make", "target"), [(rbm, 0.05), (autoencoder, 0.05), (autoencoder, 0.0)]
)
def test_sparsity_lowers_the_activity(make, activation, target):
    free, held = (
        make(activation=activation, sparsity=sparsity, max_iter=100).fit_transform(X)
        for sparsity in (None, target)
    )
    assert held.mean() < 0.8 * free.mean()


@every_layer
def test_inverse_transform_checks_the_width(make):
    with pytest.raises(ValueError, match=r"12 columns.*hidden units"):
        make().fit(X).inverse_transform(X)


def test_a_tied_autoencoder_decodes_with_its_components():
    layer = autoencoder(tied=True).fit(UNIT)
    hidden = layer.transform(UNIT)
    expected = expit(hidden @ layer.components_ + layer.intercept_visible_)
    assert_allclose(layer.inverse_transform(hidden), expected)


@pytest.mark.parametrize("noise_type", ["masking", "gaussian"])
def test_noise_corrupts_training_alone(noise_type):
    clean, noisy = (
        autoencoder(noise=noise, noise_type=noise_type, max_iter=100).fit(X)
        for noise in (0, 0.5)
    )
    assert noisy.loss_curve_[-1] > 1.1 * clean.loss_curve_[-1]
    assert_array_equal(noisy.transform(X), noisy.transform(X))


def test_gibbs_draws_new_binary_states_from_the_seed():
    binary = X > 0
    layer, twin = rbm(max_iter=100).fit(binary), rbm(max_iter=100).fit(binary)
    states = layer.gibbs(binary)
    assert set(np.unique(states)) == {0, 1}
    assert (states == binary).mean() > 0.7
    assert_array_equal(twin.gibbs(sparse.csr_array(binary)), states)
    assert not np.array_equal(layer.gibbs(binary), states)


def test_gaussian_gibbs_states_are_in_the_units_of_the_input():
    data = 100 * X + 5000
    states = rbm(max_iter=100).fit(data).gibbs(data)
    assert states.mean() == pytest.approx(data.mean(), abs=100)
    assert 0.5 < states.std() / data.std() < 3
