"""Fitting, refitting and going on, which work alike in every network."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from small_models import (
    FINE_TUNERS,
    LAYERS,
    NETWORKS,
    autoencoder,
    blobs,
    classifier,
    output,
    partial_fit,
    rbm,
    regressor,
)

from skdeep._engine import step_sizes

X, y = blobs()
NEW, NEW_Y = blobs(seed=1)
WIDE, WIDE_Y = blobs((10, 10, 10), n_features=1500)

every_network = pytest.mark.parametrize("make", NETWORKS)


def first_weights(model):
    return model.coefs_[0] if hasattr(model, "coefs_") else model.components_.T


@every_network
def test_shared_parameters(make):
    defaults = type(make())().get_params()
    shared = (
        "schedule momentum alpha batch_size max_iter warm_start random_state verbose"
    )
    assert set(shared.split()) <= defaults.keys()
    assert defaults["learning_rate"] == "auto"


@every_network
@pytest.mark.parametrize("max_iter", [0, 1, 40])
def test_max_iter_is_exact_even_without_progress(make, max_iter):
    model = make(max_iter=max_iter, learning_rate=1e-12).fit(X, y)
    assert model.n_iter_ == len(model.loss_curve_) == max_iter
    assert np.isfinite(output(model, X)).all()


@every_network
def test_a_clone_is_unfitted_and_a_second_fit_is_fresh(make):
    model = make().fit(WIDE, WIDE_Y % 2)
    with pytest.raises(NotFittedError):
        output(clone(model), WIDE)
    model.fit(X, y)
    fresh = make().fit(X, y)
    assert_array_equal(output(model, NEW), output(fresh, NEW))
    assert model.loss_curve_ == fresh.loss_curve_


@every_network
def test_seeds_differ_and_leave_the_global_state_alone(make):
    before = np.random.get_state()[1].copy()
    first, second = (make(random_state=seed).fit(X, y) for seed in (1, 2))
    assert not np.allclose(output(first, X), output(second, X))
    assert_array_equal(np.random.get_state()[1], before)


@every_network
@pytest.mark.parametrize("schedule", ["constant", "inverse", "plateau", "cosine"])
def test_every_schedule_learns(make, schedule):
    curve = make(schedule=schedule, max_iter=20).fit(X, y).loss_curve_
    assert curve[-1] < 0.7 * curve[0]


@every_network
def test_inverse_schedule_follows_decay_epochs(make):
    constant = first_weights(make(schedule="constant").fit(X, y))
    slow, fast = (
        first_weights(make(schedule="inverse", decay_epochs=epochs).fit(X, y))
        for epochs in (1e12, 1)
    )
    assert_allclose(slow, constant, atol=1e-8)
    assert not np.allclose(fast, constant)


@every_network
def test_alpha_shrinks_the_weights(make):
    free, decayed = (make(alpha=alpha, max_iter=20).fit(X, y) for alpha in (0, 1))
    assert np.linalg.norm(first_weights(decayed)) < np.linalg.norm(first_weights(free))


@every_network
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_divergence_is_an_error_that_leaves_no_weights(make, dtype):
    model = make(learning_rate=1e6, max_iter=30, activation="identity")
    message = rf"{make.__name__} diverged in epoch \d+, at a learning rate of 1e\+06"
    with pytest.raises(ValueError, match=message):
        model.fit(X.astype(dtype), y)
    with pytest.raises(NotFittedError):
        output(model, X)


@pytest.mark.parametrize("make", [*LAYERS, regressor])
def test_an_automatic_rate_that_diverges_retreats(make, monkeypatch):
    usual = make(activation="identity", max_iter=30).fit(X, y)
    monkeypatch.setattr(step_sizes, "_STABLE_SHARE", 64 * step_sizes._STABLE_SHARE)
    model = clone(usual).fit(X, y)
    assert usual.learning_rate_ <= model.learning_rate_ < 64 * usual.learning_rate_
    assert model.n_iter_ == 30
    assert model.loss_curve_[-1] < 2 * usual.loss_curve_[-1]


def test_a_layer_that_diverges_is_not_pretrained_again(monkeypatch):
    layer, fits = rbm(learning_rate=1e6, activation="identity"), []
    fit = type(layer).fit
    monkeypatch.setattr(type(layer), "fit", lambda *args: fits.append(1) or fit(*args))
    with pytest.raises(ValueError, match="RBMTransformer diverged"):
        classifier(pretrain=layer).fit(X, y)
    assert len(fits) == 1


@every_network
@pytest.mark.parametrize("warm_start", [False, True])
def test_a_failed_fit_loses_nothing(make, warm_start):
    model = make(activation="identity", warm_start=warm_start).fit(X, y)
    before, curve = output(model, NEW), list(model.loss_curve_)
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(learning_rate=1e6).fit(NEW, NEW_Y)
    assert_array_equal(output(model, NEW), before)
    assert model.loss_curve_ == curve


@every_network
def test_partial_fit_runs_one_epoch_at_a_constant_rate(make):
    models = [make(schedule=schedule) for schedule in ("constant", "cosine")]
    for model in models:
        for _ in range(20):
            assert partial_fit(model, X, y) is model
    assert model.n_iter_ == len(model.loss_curve_) == 20
    assert model.loss_curve_[-1] < 0.7 * model.loss_curve_[0]
    assert_array_equal(*(output(model, NEW) for model in models))


@every_network
def test_partial_fit_honours_batch_size(make):
    def progress(batch_size):
        model = make(batch_size=batch_size, learning_rate=1e-4, momentum=0)
        curve = partial_fit(partial_fit(model, X, y), X, y).loss_curve_
        start = output(
            partial_fit(clone(model).set_params(learning_rate=1e-12), X, y), X
        )
        assert len(curve) == 2
        return np.abs(output(model, X) - start).mean()

    assert progress(4) > 5 * progress(60)


@every_network
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_a_stream_of_single_rows(make, convert):
    model = make()
    for _ in range(3):
        for row in range(60):
            partial_fit(model, convert(X[row : row + 1]), y[row : row + 1])
    assert np.mean(model.loss_curve_[-60:]) < np.mean(model.loss_curve_[:60])


@every_network
def test_partial_fit_goes_on_after_pickling(make):
    model = partial_fit(make(), X, y)
    loaded = pickle.loads(pickle.dumps(model))
    outputs = (output(partial_fit(each, NEW, NEW_Y), X) for each in (model, loaded))
    assert_array_equal(*outputs)


@every_network
@pytest.mark.parametrize("data", [(X, y), (WIDE, WIDE_Y)], ids=["tall", "wide"])
@pytest.mark.parametrize("go_on", [partial_fit, lambda m, X, y: m.fit(X, y)])
def test_going_on_starts_from_the_weights_and_keeps_the_scale(make, data, go_on):
    X, y = data
    model = make(warm_start=True, max_iter=30).fit(X, y)
    before, curve, rate = (
        output(model, X),
        list(model.loss_curve_),
        model.learning_rate_,
    )
    other = 3 * np.random.default_rng(0).permuted(X, axis=0) + 1
    assert go_on(pickle.loads(pickle.dumps(model)), other, y).learning_rate_ == rate
    go_on(model.set_params(learning_rate=1e-14), other, y)
    assert_allclose(output(model, X), before, atol=1e-6)
    assert model.loss_curve_[:30] == curve
    assert model.n_iter_ == len(model.loss_curve_) > 30


@every_network
def test_warm_start_restarts_the_schedule(make):
    model = make(warm_start=True, max_iter=2).fit(X, y)
    first = model.loss_curve_[-1]
    assert model.set_params(max_iter=20).fit(X, y).loss_curve_[-1] < 0.8 * first


@pytest.mark.parametrize(
    ("make", "change"),
    [(make, {"n_components": 3}) for make in LAYERS]
    + [(make, {"hidden_layer_sizes": (3,)}) for make in FINE_TUNERS]
    + [(make, {"activation": "tanh"}) for make in NETWORKS]
    + [(rbm, {"visible": "bernoulli"}), (autoencoder, {"tied": True})],
)
def test_the_architecture_cannot_change_in_a_warm_start(make, change):
    model = make(warm_start=True).fit(X, y).set_params(**change)
    with pytest.raises(ValueError, match=f"{next(iter(change))}.* cannot change"):
        model.fit(X, y)


def test_a_stream_may_change_its_solver():
    model = classifier()
    for solver in 30 * ["sgd"] + 3 * ["adam"] + 3 * ["sgd"]:
        partial_fit(model.set_params(solver=solver), X, y)
    assert max(model.loss_curve_[30:]) < 0.1 * model.loss_curve_[0]


def is_plain(value):
    if isinstance(value, dict):
        return all(map(is_plain, value.values()))
    if type(value) in (list, tuple):
        return all(map(is_plain, value))
    scalars = bool | int | float | str | np.generic | None
    return type(value) is np.ndarray or isinstance(value, scalars)


@every_network
def test_fitted_state_is_plain_arrays_and_scalars(make):
    for model in (make().fit(X, y), partial_fit(make(), X, y)):
        assert [
            name for name, value in vars(model).items() if not is_plain(value)
        ] == []


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        (rbm, "rule", "CD"),
        (rbm, "n_components", 0),
        (rbm, "k", 1.5),
        (rbm, "learning_rate", np.nan),
        (rbm, "momentum", 1),
        (autoencoder, "activation", "sigmoid"),
        (autoencoder, "noise", 1.0),
        (autoencoder, "max_iter", -1),
        (classifier, "hidden_layer_sizes", (8, 0)),
        (classifier, "dropout", 1),
        (classifier, "batch_size", True),
        (classifier, "pretrain", "rbm"),
        (classifier, "pretrain", type(rbm())),
        (classifier, "class_weight", [1, 2, 3]),
    ],
)
def test_a_bad_parameter_is_named(make, name, value):
    with pytest.raises(ValueError, match=f"{name}.* must be"):
        make(**{name: value}).fit(X, y)


@pytest.mark.parametrize(
    "model", [rbm(n_components=10**9), classifier(hidden_layer_sizes=(10**6, 10**6))]
)
def test_a_huge_network_is_refused(model):
    with pytest.raises(ValueError, match="the limit is"):
        model.fit(X, y)
