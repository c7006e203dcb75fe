import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdeep import AutoencoderTransformer, DeepAutoencoder, RBMTransformer
from skdeep._engine import space
from skdeep._engine.inputs import Inputs
from skdeep._engine.layer import Dense
from skdeep._engine.loop import Plan
from skdeep._engine.unrolled import Landscape
from skdeep._engine.working import Frame, WorkingStack

RNG = np.random.default_rng(0)
DIGITS = load_digits().data[:500] / 16
WIDE = 8 + RNG.normal(size=(60, 4)) @ RNG.normal(size=(4, 400))
WIDE += RNG.normal(size=WIDE.shape)
SOLVERS = ["sgd", "adam", "cg", "lbfgs"]


def autoencoder(sizes=(16, 4), **parameters):
    return DeepAutoencoder(sizes, **{"max_iter": 5, "random_state": 0, **parameters})


def layers():
    return [
        RBMTransformer(12, max_iter=5, random_state=0),
        AutoencoderTransformer(5, activation="tanh", max_iter=5, random_state=0),
    ]


def reconstruct(X, stack):
    functions = {"logistic": expit, "tanh": np.tanh, "identity": np.asarray}
    for weights, bias, activation in stack:
        X = functions[activation](X @ weights + bias)
    return X


def landscape(output, n_rows):
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 7))
    shapes = [(7, 5, "logistic"), (5, 2, "identity"), (2, 5, "tanh"), (5, 7, output)]
    stack = [Dense(rng.normal(size=(m, n)), rng.random(n), f) for m, n, f in shapes]
    frames = [Frame(np.zeros(m), 1.0, 1.0) for m, _, _ in shapes]
    working = WorkingStack(space.Space(Inputs.plain(X)), frames)
    return X, stack, Landscape(working, stack, Plan("test", 1, n_rows, 0.0))


@pytest.mark.parametrize("output", ["logistic", "identity"])
def test_loss_and_gradient_over_uneven_batches(output):
    X, stack, surface = landscape(output, 301)
    rows, start = np.arange(len(X)), surface.position()
    loss, gradient = surface.loss_and_gradient(start, rows, alpha=0.1)

    error = np.square(reconstruct(X, stack) - X).sum(axis=1).mean()
    decay = sum(np.square(layer.weights).sum() for layer in stack)
    assert loss == pytest.approx(error / 2 + 0.1 / 2 * decay)
    for index in np.flatnonzero(start):
        nudge = 1e-6 * (np.arange(len(start)) == index)
        above, _ = surface.loss_and_gradient(start + nudge, rows, alpha=0.1)
        below, _ = surface.loss_and_gradient(start - nudge, rows, alpha=0.1)
        assert gradient[index] == pytest.approx((above - below) / 2e-6, abs=1e-6)
    assert not gradient[start == 0].any()  # the padding


def test_sharpness_is_the_hessians_largest_eigenvalue():
    X, _, surface = landscape("identity", 20)
    rows, start = np.arange(len(X)), surface.position()
    rows[0] = np.square(X).sum(axis=1).argmax()
    found = surface.sharpness(len(X))
    assert np.array_equal(surface.position(), start)

    _, gradient = surface.loss_and_gradient(start, rows)
    nudges = 1e-6 * np.eye(len(start))[start != 0]
    changes = [surface.loss_and_gradient(start + d, rows)[1] - gradient for d in nudges]
    hessian = np.array(changes)[:, start != 0] / 1e-6
    assert found == pytest.approx(np.abs(np.linalg.eigvalsh(hessian)).max(), rel=0.05)


@pytest.mark.parametrize("X", [DIGITS, WIDE], ids=["bernoulli", "gaussian"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_fine_tuning_lowers_the_error(X, solver):
    before = autoencoder(max_iter=0).fit(X)
    after = autoencoder(solver=solver, max_iter=30).fit(X)
    assert -after.score(X) < 0.95 * -before.score(X)
    assert after.n_iter_ == len(after.loss_curve_) == 30
    assert after.loss_curve_[-1] == pytest.approx(-after.score(X), rel=0.02)


def test_beats_pca_on_new_rows():
    X, new = np.split(load_digits().data / 16, [1500])
    model, pca = autoencoder((64, 32, 4), max_iter=40).fit(X), PCA(4).fit(X)
    linear = np.square(pca.inverse_transform(pca.transform(new)) - new).mean()
    assert -model.score(new) < 0.85 * linear


@pytest.mark.parametrize("solver", ["cg", "lbfgs"])
def test_one_linear_layer_converges_to_pca_and_stops(solver):
    X = np.random.default_rng(0).normal(size=(50, 5)) * [5, 3, 1, 1, 1]
    model = autoencoder(2, solver=solver, alpha=0, max_iter=5000).fit(X)
    pca = PCA(2).fit(X)
    expected = pca.inverse_transform(pca.transform(X))
    np.testing.assert_allclose(
        model.inverse_transform(model.transform(X)), expected, atol=1e-4
    )
    assert model.n_iter_ < 5000


@pytest.mark.parametrize("X", [DIGITS, WIDE], ids=["bernoulli", "gaussian"])
def test_methods_follow_the_fitted_weights(X):
    model = autoencoder().fit(X)
    stack = list(zip(model.coefs_, model.intercepts_, model.activations_, strict=True))
    assert model.activations_[:3] == ["logistic", "identity", "logistic"]
    codes, expected = model.transform(X), reconstruct(X, stack)
    np.testing.assert_allclose(codes, reconstruct(X, stack[:2]), atol=1e-10)
    np.testing.assert_allclose(model.inverse_transform(codes), expected)
    errors = np.square(expected - X).mean(axis=1)
    np.testing.assert_allclose(model.score_samples(X), -errors)


def test_without_epochs_it_is_the_unrolled_layers():
    pipeline = make_pipeline(*layers(), autoencoder("auto", max_iter=0)).fit(WIDE)
    ahead, model = pipeline[:-1], pipeline[-1]
    assert model.n_pretrained_layers_ == 2
    assert np.array_equal(model.coefs_[0], pipeline[0].components_.T)
    codes = pipeline.transform(WIDE)
    np.testing.assert_allclose(codes, ahead.transform(WIDE))
    expected = ahead.inverse_transform(codes)
    np.testing.assert_allclose(model.inverse_transform(codes), expected)


def test_chain_and_explicit_layers_agree_in_both_directions():
    chain = make_pipeline(StandardScaler(), *layers(), autoencoder(3)).fit(WIDE)
    explicit = autoencoder(3, pretrain=make_pipeline(StandardScaler(), *layers()))
    codes = explicit.fit_transform(WIDE)
    assert [len(each) for each in explicit.coefs_] == [400, 12, 5, 3, 5, 12]
    np.testing.assert_allclose(chain.transform(WIDE), codes)
    restored = chain.inverse_transform(codes)
    assert type(restored) is np.ndarray
    np.testing.assert_allclose(restored, explicit.inverse_transform(codes))
    assert np.square(restored - WIDE).mean() < WIDE.var(axis=0).mean()


def test_a_layer_as_wide_as_its_input_is_not_decoded_twice():
    first = FrozenEstimator(RBMTransformer(64, max_iter=2, random_state=0).fit(DIGITS))
    pipeline = make_pipeline(first, autoencoder(8)).fit(DIGITS)
    restored = pipeline.inverse_transform(pipeline.transform(DIGITS))
    assert pipeline.score(DIGITS) == pytest.approx(-np.square(restored - DIGITS).mean())


@pytest.mark.parametrize("solver", ["sgd", "lbfgs"])
@pytest.mark.parametrize("is_transferred", [False, True])
def test_the_row_space_trains_to_the_same_model(monkeypatch, solver, is_transferred):
    other, X, new = np.split(WIDE, 3)
    pretrain = make_pipeline(*layers()).fit(other if is_transferred else X)
    restored = []
    for pays in (False, True):
        monkeypatch.setattr(space, "row_space_pays", lambda *_, pays=pays: pays)
        model = autoencoder(
            "auto", pretrain=FrozenEstimator(pretrain), solver=solver, alpha=0.01
        ).fit(X)
        restored.append(model.inverse_transform(model.transform(new)))
    assert not np.array_equal(*restored)
    np.testing.assert_allclose(*restored, atol=1e-5)


@pytest.mark.parametrize("pretrain_iter", [0, "auto"])
@pytest.mark.parametrize("sizes", [3, (32, 16, 2)])
def test_the_automatic_rate_is_stable_on_raw_counts(sizes, pretrain_iter):
    X = np.exp(WIDE).astype(np.float32)
    model = autoencoder(sizes, pretrain_iter=pretrain_iter, max_iter="auto").fit(X)
    assert -model.score(X) < X.var(axis=0).mean()


@pytest.mark.parametrize("code", [2, 32])
def test_a_linear_code_stays_bounded_on_rows_that_hardly_vary(code):
    X = 0.5 + DIGITS / 20
    model = autoencoder(code, max_iter=0).fit(X)
    assert -model.score(X) < 1.5 * X.var(axis=0).mean()


@pytest.mark.parametrize("solver", SOLVERS)
def test_partial_fit_and_warm_start_go_on(solver):
    model = autoencoder(solver=solver, warm_start=True)
    first = model.partial_fit(DIGITS).score(DIGITS)
    second = model.partial_fit(DIGITS).fit(DIGITS).score(DIGITS)
    assert second > first
    assert model.n_iter_ == 7
    with pytest.raises(ValueError, match="hidden_layer_sizes cannot change"):
        model.set_params(hidden_layer_sizes=3).fit(DIGITS)


def test_partial_fit_keeps_the_momentum():
    options = {"batch_size": len(DIGITS), "schedule": "constant", "max_iter": 3}
    whole, pieces = autoencoder(**options).fit(DIGITS), autoencoder(**options)
    for _ in range(3):
        pieces.partial_fit(DIGITS)
    np.testing.assert_allclose(pieces.coefs_[0], whole.coefs_[0], atol=1e-9)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"sizes": ()}, "needs a layer"),
        ({"sizes": (10**5, 10**5)}, "the limit is"),
        ({"solver": "newton"}, "'solver' parameter.*'lbfgs'"),
        ({"learning_rate": 1e3}, "DeepAutoencoder diverged in epoch"),
    ],
)
def test_refusals(parameters, message):
    with pytest.raises(ValueError, match=message):
        autoencoder(**parameters).fit(WIDE)


def test_codes_of_the_wrong_width():
    with pytest.raises(ValueError, match=r"has 3 columns.*has 4 units"):
        autoencoder().fit(DIGITS).inverse_transform(np.zeros((1, 3)))
