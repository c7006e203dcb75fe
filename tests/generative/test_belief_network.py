import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_digits, make_blobs
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from small_models import autoencoder, blobs, rbm

import skdeep
from skdeep import DBNClassifier
from skdeep._engine import beliefs, space
from skdeep.datasets import load_srbct

DIGITS, NUMBERS = load_digits(return_X_y=True)
DIGITS /= 16
WIDE, LABELS = blobs(n_features=400, distance=0.5)
WIDE += 8


def network(sizes=(16, 24), **parameters):
    quick = {"pretrain_iter": 5, "head_iter": 5, "max_iter": 5, "random_state": 0}
    return DBNClassifier(sizes, **{**quick, **parameters})


@pytest.mark.filterwarnings("ignore:self.within_class_std_dev_")
def test_defaults_classify_and_draw_digits():
    X, y, new, answers = DIGITS[::2], NUMBERS[::2], DIGITS[1::2], NUMBERS[1::2]
    model = DBNClassifier(random_state=0).fit(X, y)
    assert model.score(new, answers) > 0.92

    wanted = np.arange(10).repeat(30)
    drawn = model.sample(wanted, random_state=0)
    assert NearestCentroid().fit(X, y).score(drawn, wanted) > 0.7  # chance is 0.1
    assert len(np.unique(drawn, axis=0)) == len(drawn)
    assert np.array_equal(drawn, model.sample(wanted, random_state=0))


def test_wake_sleep_improves_on_the_greedy_network():
    greedy, tuned = (
        DBNClassifier(max_iter=epochs, random_state=0)
        .fit(DIGITS[::2], NUMBERS[::2])
        .score(DIGITS[1::2], NUMBERS[1::2])
        for epochs in (0, 100)
    )
    assert tuned > greedy + 0.01


def test_defaults_classify_tumours():
    X, y = load_srbct(return_X_y=True)
    assert cross_val_score(DBNClassifier(random_state=0), X, y, cv=3).mean() > 0.9


@pytest.mark.parametrize("sizes", [32, (32, 32)])
def test_gaussian_samples_are_in_the_units_of_the_data(sizes):
    X, names = 1000 * WIDE, np.array(["a", "b", "c"])
    model = DBNClassifier(sizes, random_state=0).fit(X, names[LABELS])
    drawn = model.sample(names.repeat(20), random_state=0)
    assert NearestCentroid().fit(X, names[LABELS]).score(drawn, names.repeat(20)) > 0.8
    assert drawn.mean() == pytest.approx(X.mean(), rel=0.01)
    assert model.sample("b").shape == (1, 400)


def test_samples_find_their_class_among_far_modes():
    X, y = make_blobs(600, 10, centers=5, random_state=1)
    drawn = DBNClassifier(random_state=0).fit(X, y).sample(y[:100], random_state=0)
    assert NearestCentroid().fit(X, y).score(drawn, y[:100]) > 0.95


def test_without_wake_sleep_the_lower_layers_stay_as_they_came():
    pipeline = make_pipeline(rbm(), rbm(), network("auto", max_iter=0))
    first, second, model = pipeline.fit(WIDE, LABELS)
    assert (model.n_pretrained_layers_, len(model.head_loss_curve_)) == (2, 5)
    assert np.array_equal(model.coefs_[0], first.components_.T)
    assert np.array_equal(model.generative_intercepts_[0], first.intercept_visible_)
    assert not np.allclose(model.coefs_[1], second.components_.T)
    assert_allclose(model.generative_coefs_[1], model.coefs_[1].T)


@pytest.mark.parametrize("sizes", ["auto", 12])
@pytest.mark.parametrize("layer", [rbm, autoencoder])
def test_chain_and_explicit_layers_agree(layer, sizes):
    steps = StandardScaler(), layer(activation="logistic")
    chain = make_pipeline(*steps, network(sizes)).fit(WIDE, LABELS)
    explicit = network(sizes, pretrain=make_pipeline(*steps)).fit(WIDE, LABELS)
    assert_allclose(chain.predict_proba(WIDE), explicit.predict_proba(WIDE))
    drawn = chain[:-1].inverse_transform(chain[-1].sample([0, 2], random_state=0))
    assert_allclose(drawn, explicit.sample([0, 2], random_state=0))


@pytest.mark.parametrize("sizes", ["auto", 12])
@pytest.mark.parametrize("layer", [rbm, autoencoder])
def test_the_row_space_trains_to_the_same_model(monkeypatch, layer, sizes):
    other, X, new = np.split(WIDE, 3)
    pretrain = FrozenEstimator(layer(activation="logistic").fit(other))
    found = []
    for pays in (False, True):
        monkeypatch.setattr(space, "row_space_pays", lambda *_, pays=pays: pays)
        model = network(sizes, pretrain=pretrain, alpha=0.01).fit(X, LABELS[20:40])
        found.append([model.predict_proba(new), model.sample(0, random_state=0)])
    for direct, in_span in zip(*found, strict=True):
        assert not np.array_equal(direct, in_span)
        assert_allclose(direct, in_span, atol=1e-5)


@pytest.mark.parametrize("factor", [1, 16], ids=["bernoulli", "gaussian"])
def test_sparse_input_gives_the_same_model(factor):
    X, y = factor * DIGITS[:100] * (DIGITS[:100] > 0.7), NUMBERS[:100]
    dense, stored = (network((50, 24)).fit(A, y) for A in (X, sparse.csr_array(X)))
    assert_allclose(dense.predict_proba(X), stored.predict_proba(sparse.csr_array(X)))


def test_unlabelled_rows_reach_the_layers():
    X, y = WIDE[:20], LABELS[:20]
    alone, helped = (
        network(max_iter=0).fit(X, y, X_unlabeled=more) for more in (None, WIDE[20:])
    )
    assert not np.allclose(alone.coefs_[0], helped.coefs_[0])


def test_partial_fit_learns_a_class_that_the_first_rows_lacked():
    model, is_early = network(warm_start=True), LABELS < 2
    model.partial_fit(WIDE[is_early], LABELS[is_early], classes=[0, 1, 2])
    for _ in range(60):
        model.partial_fit(WIDE, LABELS)
    assert model.fit(WIDE, LABELS).score(WIDE, LABELS) > 0.9
    assert (model.n_iter_, len(model.head_loss_curve_)) == (66, 5)


def test_a_stream_goes_on_with_another_number_of_parts(monkeypatch):
    def stream(*counts):
        model = network(sizes=(40, 70))
        for count in counts:
            monkeypatch.setattr(beliefs, "count_parts", lambda *_, n=count: n)
            model.partial_fit(WIDE, LABELS, classes=[0, 1, 2])
        return model.predict_proba(WIDE)

    assert stream(3, 1, 2) == pytest.approx(stream(1, 1, 1), rel=1e-6)


def test_it_survives_saving(tmp_path):
    pytest.importorskip("skops")
    model = network().fit(WIDE, LABELS)
    skdeep.save(model, tmp_path / "model.skdeep")
    loaded = skdeep.load(tmp_path / "model.skdeep")
    assert np.array_equal(*(each.sample(1, random_state=0) for each in (model, loaded)))
    for each in (model, loaded):
        each.partial_fit(WIDE, LABELS)
    assert np.array_equal(loaded.predict_proba(WIDE), model.predict_proba(WIDE))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"sizes": ()}, "needs a layer"),
        ({"pretrain": rbm(activation="relu")}, "Layer 1 has activation='relu'"),
        (
            {"pretrain": make_pipeline(rbm(), rbm(visible="gaussian"))},
            "Layer 2 has .*visible='gaussian'",
        ),
        ({"learning_rate": 1e3}, "DBNClassifier diverged in epoch"),
    ],
)
def test_refusals(parameters, message):
    with pytest.raises(ValueError, match=message):
        network(**parameters).fit(WIDE, LABELS)


def test_sampling_an_unknown_class():
    with pytest.raises(ValueError, match=r"labels \[5\] are not among \[0, 1, 2\]"):
        network().fit(WIDE, LABELS).sample([0, 5])
