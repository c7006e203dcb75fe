"""Training in the row space gives the weights of direct training."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from threadpoolctl import threadpool_limits

from skdeep import AutoencoderTransformer, DeepMLPClassifier, RBMTransformer
from skdeep._engine import space

SHORT = {"max_iter": 8, "batch_size": 8, "alpha": 0.01, "random_state": 0}
LAYERS = [
    RBMTransformer(50, **SHORT),
    RBMTransformer(9, rule="reba", k=2, activation="tanh", sparsity=0.2, **SHORT),
    RBMTransformer(9, rule="pcd", sample_visible=False, centered=False, **SHORT),
    AutoencoderTransformer(50, **SHORT),
    AutoencoderTransformer(9, tied=True, activation="relu", sparsity=0.1, **SHORT),
]


def cohort(seed, dtype=np.float64):
    rng = np.random.default_rng(seed)
    y = np.arange(30) % 3
    X = rng.normal(8, 2, (30, 400)) + rng.normal(size=(3, 400))[y]
    X[1] = X[4]  # the rows need not be independent
    return X.astype(dtype), y


@pytest.fixture
def both_paths(monkeypatch):
    monkeypatch.setattr(space, "_RUN", 4)  # so that even 30 coordinates are reordered

    def run(fit):
        results, asked = [], []
        for pays in (True, False):
            answer = lambda *_, pays=pays: asked.append(pays) or pays  # noqa: E731
            monkeypatch.setattr(space, "row_space_pays", answer)
            results.append(fit())
        assert set(asked) == {True, False}
        return results

    return run


def assert_same(found, expected, tolerance=1e-9):
    assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())


def assert_same_layer(rows, direct, tolerance=1e-9):
    assert_same(rows.components_, direct.components_, tolerance)
    assert_same(rows.loss_curve_, direct.loss_curve_, tolerance)
    unseen, _ = cohort(9)
    echoes = (each.inverse_transform(each.transform(unseen)) for each in (rows, direct))
    assert_same(*echoes, tolerance)


@pytest.mark.parametrize("layer", LAYERS)
def test_layers(both_paths, layer):
    X, _ = cohort(0)
    assert_same_layer(*both_paths(lambda: clone(layer).fit(X)))


def test_float32(both_paths):
    X, _ = cohort(0, np.float32)
    layer = RBMTransformer(50, rule="reba", **SHORT)
    assert_same_layer(*both_paths(lambda: clone(layer).fit(X)), tolerance=1e-4)


def test_sparse(both_paths):
    X = sparse.random_array((30, 400), density=0.1, rng=0, format="csr") * 5
    rows, direct = both_paths(lambda: clone(LAYERS[0]).fit(X))
    assert_same_layer(rows, direct)
    assert_same_layer(rows, clone(LAYERS[0]).fit(X.toarray()))


@pytest.mark.parametrize("layer", LAYERS)
def test_layers_from_a_start_learned_on_other_rows(both_paths, layer):
    def fit():
        warm = clone(layer).set_params(warm_start=True)
        return warm.partial_fit(cohort(1)[0]).fit(cohort(0)[0])

    assert_same_layer(*both_paths(fit))


@pytest.mark.parametrize("is_transfer", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [{}, {"max_norm": 0.05}, {"early_stopping": True}, {"head_iter": 2, "momentum": 0}],
)
def test_classifier(both_paths, parameters, is_transfer):
    X, y = cohort(0)
    model = DeepMLPClassifier((50,), **SHORT, **parameters)
    if is_transfer:
        model.set_params(pretrain=FrozenEstimator(clone(LAYERS[0]).fit(cohort(1)[0])))
    rows, direct = both_paths(lambda: clone(model).fit(X, y))
    for found, expected in zip(rows.coefs_, direct.coefs_, strict=True):
        assert_same(found, expected)
    unseen, _ = cohort(9)
    assert_same(rows.predict_proba(unseen), direct.predict_proba(unseen))


def test_wide_data_takes_the_row_space_unasked(monkeypatch):
    monkeypatch.setattr(space, "lower_gram", lambda blocks: 1 / 0)
    X = np.random.default_rng(0).normal(size=(40, 3000))
    with pytest.raises(ZeroDivisionError):
        RBMTransformer().fit(X)
    assert RBMTransformer(max_iter=1).fit(X.T).n_iter_ == 1


@pytest.mark.parametrize(
    "model", [RBMTransformer, AutoencoderTransformer, DeepMLPClassifier]
)
def test_neither_threads_nor_the_length_of_a_call_change_a_bit(model, monkeypatch):
    X = np.random.default_rng(0).random((300, 500), np.float32)

    def fit():
        fitted = model(100, batch_size=32, max_iter=2, random_state=0).fit(
            X, X[:, 0] > 0.5
        )
        return fitted.coefs_[0] if model is DeepMLPClassifier else fitted.components_

    expected = fit()
    with threadpool_limits(1):
        assert_array_equal(fit(), expected)
    monkeypatch.setattr("skdeep._engine.loop._WORK_A_CALL", 1)
    assert_array_equal(fit(), expected)


@pytest.mark.parametrize("n_parts", [2, 4])
def test_each_thread_gets_its_share_of_the_triangle(n_parts):
    triangle = np.tri(1000)[:, space._balanced(1000)]
    shares = [part.mean() for part in np.array_split(triangle, n_parts, axis=1)]
    assert_allclose(shares, 0.5, atol=0.07)
