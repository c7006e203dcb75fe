"""Awkward data and combinations of parameters give finite, correct output."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from small_models import NETWORKS, autoencoder, classifier, output, rbm, regressor

from skdeep import DBNClassifier, DeepAutoencoder

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
# Shrinking would take minutes.
thorough = settings(max_examples=150, phases=[Phase.generate])


def pick(*options):
    return st.sampled_from(options)


def some_of(**parameters):
    return st.fixed_dictionaries({}, optional=parameters)


FLAG = st.booleans()
WIDTHS = pick(1, 2, 7, 17, 33)
SHARED = {
    "activation": pick("logistic", "tanh", "relu", "leaky_relu", "identity"),
    "schedule": pick("constant", "inverse", "plateau", "cosine"),
    "momentum": pick(0, 0.5, 0.99),
    "alpha": pick(0, 0.1),
    "batch_size": pick(1, 3, 1000),
    "max_iter": pick(0, 1, 12),
    "warm_start": FLAG,
}
LAYER = {
    **SHARED,
    "n_components": WIDTHS,
    "visible": pick("auto", "gaussian"),
    "sparsity": pick(0.0, 0.1),
}
RBMS = some_of(
    **LAYER,
    rule=pick("cd", "reba", "pcd"),
    k=pick(1, 3),
    sample_hidden=FLAG,
    sample_visible=FLAG,
    centered=FLAG,
).map(lambda parameters: rbm(**parameters))
AUTOENCODERS = some_of(
    **LAYER, tied=FLAG, noise=pick(0.1, 0.7), noise_type=pick("masking", "gaussian")
).map(lambda parameters: autoencoder(**parameters))
FINE_TUNING = some_of(
    **SHARED,
    pretrain=RBMS | AUTOENCODERS,
    hidden_layer_sizes=st.lists(WIDTHS, max_size=3),
    solver=pick("sgd", "adam"),
    head_iter=pick(0, 2),
    dropout=pick(0, 0.5),
    input_dropout=pick(0, 0.3),
    max_norm=pick(0.1, 10),
    early_stopping=FLAG,
)
GREEDY = st.fixed_dictionaries(
    {
        "hidden_layer_sizes": st.lists(WIDTHS, min_size=1, max_size=3),
        "pretrain_iter": pick(0, 3),
        "max_iter": SHARED["max_iter"],
        "random_state": pick(0),
    },
    optional={
        "pretrain": pick(rbm(), autoencoder()),
        **{name: SHARED[name] for name in ("momentum", "alpha", "batch_size")},
    },
)
LAYOUTS = pick(
    np.ascontiguousarray,
    np.asfortranarray,
    lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    lambda X: X[::-1].copy()[::-1],
    sparse.csr_array,
    sparse.csc_matrix,
    sparse.coo_array,
    sparse.lil_matrix,
    sparse.bsr_array,
)
FLAWS = {
    "constant column": lambda X: X.__setitem__((..., 0), X[0, 0]),
    "zero column": lambda X: X.__setitem__((..., -1), 0),
    "repeated column": lambda X: X.__setitem__((..., 0), X[:, -1]),
    "zero row": lambda X: X.__setitem__(0, 0),
    "repeated row": lambda X: X.__setitem__(slice(None, None, 2), X[0]),
    "equal rows": lambda X: X.__setitem__(..., X[0]),
    "outlier": lambda X: X.__setitem__(-1, 100 * X[-1]),
}


@st.composite
def tables(draw, least_rows=1):
    rng = np.random.default_rng(draw(pick(*range(20))))
    shape = max(least_rows, draw(pick(1, 2, 3, 17, 40))), draw(pick(1, 2, 9, 33, 700))
    X = rng.random(shape) + draw(pick(0, -0.5, 10))
    X *= rng.random(shape) < draw(pick(1, 0.2))
    for flaw in draw(st.lists(pick(*FLAWS), max_size=2)):
        FLAWS[flaw](X)
    dtype = draw(pick(np.float64, np.float32, np.int64, bool))
    return (X * draw(pick(1, 1e-8, 1e-3, 1e3, 1e8))).astype(dtype)


@thorough
@given(RBMS | AUTOENCODERS, tables(), LAYOUTS)
def test_layers(layer, X, arrange):
    data = arrange(X.copy())
    for fit in (layer.fit, layer.fit, layer.partial_fit):
        features = fit(data).transform(data)
        assert features.shape == (len(X), layer.n_components)
        assert features.dtype == (np.float32 if X.dtype == np.float32 else np.float64)
        assert np.isfinite(layer.inverse_transform(features)).all()
        assert np.isfinite(layer.loss_curve_).all()
        assert layer.score(data) <= 0
    if layer.activation == "logistic" and X.dtype == np.float64:
        sums = X @ layer.components_.T + layer.intercept_hidden_
        assert_allclose(features, expit(sums), atol=1e-6)
    assert_array_equal(data.toarray() if sparse.issparse(data) else data, X)


@thorough
@given(FINE_TUNING, tables(least_rows=3), LAYOUTS, pick(None, "balanced"), FLAG)
def test_classifier(parameters, X, arrange, class_weight, is_squared):
    loss = "squared_error" if is_squared else "cross_entropy"
    model = classifier(class_weight=class_weight, loss=loss, **parameters)
    data, y = arrange(X), np.arange(len(X)) % 2
    for fit in (model.fit, model.fit, model.partial_fit):
        probabilities = fit(data, y).predict_proba(data)
        assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-5)
        assert_array_equal(model.predict(data), model.predict_log_proba(data).argmax(1))


@thorough
@given(FINE_TUNING, tables(least_rows=2), LAYOUTS, pick(0, 1e-8, 1, 1e8), pick(1, 3))
def test_regressor(parameters, X, arrange, scale, n_targets):
    model, data = regressor(**parameters), arrange(X)
    y = scale * np.random.default_rng(0).normal(size=(len(X), n_targets))
    for fit in (model.fit, model.fit, model.partial_fit):
        assert np.abs(fit(data, y).predict(data)).max() <= 100 * scale


@settings(thorough, max_examples=60)
@given(GREEDY, tables(least_rows=3), LAYOUTS)
def test_belief_network(parameters, X, arrange):
    model, data, y = DBNClassifier(**parameters), arrange(X), np.arange(len(X)) % 2
    for fit in (model.fit, model.partial_fit):
        assert_allclose(fit(data, y).predict_proba(data).sum(axis=1), 1, rtol=1e-5)


@settings(thorough, max_examples=60)
@given(GREEDY, tables(), LAYOUTS, pick("sgd", "adam"))
def test_deep_autoencoder(parameters, X, arrange, solver):
    model, data = DeepAutoencoder(solver=solver, **parameters), arrange(X)
    for fit in (model.fit, model.partial_fit):
        echo = fit(data).inverse_transform(model.transform(data))
        assert echo.shape == X.shape
        assert np.isfinite(echo).all()


@pytest.mark.parametrize("make", NETWORKS)
@given(shape=pick((3, 1), (9, 4), (9, 700)), scale=pick(1e-8, 1, 1e8), arrange=LAYOUTS)
def test_units_and_layout_change_nothing(make, shape, scale, arrange):
    X, y = np.random.default_rng(0).normal(size=shape), np.arange(shape[0]) % 2
    moved = arrange((X - 3) * scale)
    expected = output(make().fit(X, y), X)
    assert_allclose(output(make().fit(moved, y), moved), expected, atol=1e-7)
