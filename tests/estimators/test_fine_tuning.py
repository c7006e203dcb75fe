"""Labels, weights, regularisers and early stopping."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn import config_context
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from small_models import FINE_TUNERS, blobs, classifier, output, rbm, regressor

from skdeep import DeepMLPClassifier

X, y = blobs()
NEW, NEW_Y = blobs(seed=1)
NAMES = np.array(["ALL", "AML", "CML"])

pytestmark = pytest.mark.filterwarnings("error")
either_task = pytest.mark.parametrize("make", FINE_TUNERS)


@pytest.mark.parametrize(
    "labels",
    [
        NAMES[y],
        NAMES[y].tolist(),
        pd.Categorical(NAMES[y], ["CML", "unused", "AML", "ALL"]),
        pd.Series(NAMES[y], index=np.arange(60)[::-1], dtype="string"),
        pd.Series(10 * y, dtype="category"),
        pd.Series(y, dtype="Int64"),
        pl.Series(NAMES[y], dtype=pl.Categorical),
        y == 1,
        pd.Series(y == 1, dtype="boolean"),
    ],
    ids=lambda labels: str(getattr(labels, "dtype", "list"))[:11],
)
def test_kinds_of_label_with_early_stopping(labels):
    model = classifier(early_stopping=True, max_iter=20)
    assert model.fit(X, labels).predict(X).tolist() == list(labels)
    model.fit(X, labels, X_val=X, y_val=labels)
    assert model.predict(X).tolist() == list(labels)


def test_strings_of_digits_with_class_weight():
    labels = np.array(["1", "2", "10"])[y]
    model = classifier(class_weight={"1": 2, "10": 0.5}, max_iter=20).fit(X, labels)
    assert model.predict(X).tolist() == labels.tolist()
    with pytest.raises(ValueError, match=r"class_weight names \[1\]"):
        classifier(class_weight={1: 2}).fit(X, labels)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.where(y == 2, None, NAMES[y]), "20 missing labels"),
        (pd.Series(NAMES[y], dtype="string").mask(y == 2), "20 missing labels"),
        (pd.Categorical(NAMES[y]).set_categories(NAMES[:2]), "20 missing labels"),
        (np.where(y == 2, np.nan, y), "NaN"),
        (np.zeros(60), "one class"),
        (X[:, 0], "Unknown label type"),
        (np.eye(3)[y], "1d array"),
        (y[1:], "inconsistent numbers"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        classifier().fit(X, labels)


def test_partial_fit_keeps_to_its_classes():
    with pytest.raises(ValueError, match="classes must be passed"):
        classifier().partial_fit(X, y)
    model = classifier().partial_fit(X[y == 0], y[y == 0], classes=[2, 0, 1])
    assert model.predict_proba(X).shape == (60, 3)
    with pytest.raises(ValueError, match=r"labels \[3\] are not among"):
        model.partial_fit(X, y + 1)
    with pytest.raises(ValueError, match="differs from the first"):
        model.partial_fit(X, y, classes=[0, 1, 2, 3])


@pytest.mark.parametrize("counts", [(15, 14, 1), (5, 3, 2), (8, 1, 1)])
@pytest.mark.parametrize("fraction", [0.1, 0.9])
def test_early_stopping_keeps_every_class_in_training(counts, fraction):
    seen = []

    class Spy(FunctionTransformer):
        def fit(self, X, y):
            seen.extend(y)
            return self

    model = classifier(
        pretrain=Spy(), early_stopping=True, validation_fraction=fraction
    )
    model.fit(*blobs(counts))
    assert set(seen) == {0, 1, 2}
    assert len(seen) < sum(counts)


def test_early_stopping_needs_a_row_to_spare():
    with pytest.raises(ValueError, match="too few samples"):
        classifier(early_stopping=True).fit(X[:2], [0, 1])


@pytest.mark.parametrize("n_features", [12, 2000])
def test_early_stopping_restores_the_best_weights(n_features):
    train, (X_val, y_val) = (blobs((20,) * 3, n_features, 0.1, seed) for seed in (0, 1))
    model = classifier(early_stopping=True, n_iter_no_change=4, tol=0, max_iter=200)
    curve = model.fit(*train, X_val=X_val, y_val=y_val).validation_loss_curve_
    assert model.n_iter_ == len(curve) == np.argmin(curve) + 5
    assert log_loss(y_val, model.predict_proba(X_val)) == pytest.approx(min(curve))


@either_task
def test_a_validation_set_alone_changes_nothing(make):
    watched = make().fit(X, y, X_val=NEW, y_val=NEW_Y)
    assert len(watched.validation_loss_curve_) == 5
    assert_array_equal(output(watched, NEW), output(make().fit(X, y), NEW))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X_val": NEW}, "together"),
        ({"X_val": NEW, "y_val": NEW_Y[1:]}, "inconsistent numbers"),
        ({"X_val": NEW[:, 1:], "y_val": NEW_Y}, "11 features"),
        ({"X_val": NEW, "y_val": NAMES[NEW_Y]}, "are not among"),
        ({"sample_weight": -np.ones(60)}, "Negative"),
        ({"sample_weight": np.zeros(60)}, "weights are zero"),
        ({"sample_weight": np.ones(59)}, "sample_weight has shape"),
    ],
)
def test_bad_fit_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        classifier().fit(X, y, **options)


def test_plateau_halves_the_rate_when_the_held_out_loss_stalls():
    def last_step(schedule):
        short, long = (
            classifier(schedule=schedule, max_iter=n).fit(X, y, X_val=X, y_val=2 - y)
            for n in (29, 30)
        )
        return np.abs(long.coefs_[0] - short.coefs_[0]).mean()

    assert last_step("plateau") < 0.01 * last_step("constant")


def test_balanced_weights_raise_minority_recall():
    train, test = (blobs(n, 3, 1.5, s) for s, n in enumerate([(95, 5), (200, 200)]))
    plain, balanced = (
        DeepMLPClassifier(class_weight=weights, random_state=0).fit(*train)
        for weights in (None, "balanced")
    )
    recalls = [recall_score(test[1], m.predict(test[0])) for m in (plain, balanced)]
    assert recalls[1] > recalls[0] + 0.05


def test_ten_separable_classes_are_all_predicted():
    data, labels = blobs((10,) * 10)
    model = DeepMLPClassifier(pretrain=rbm(n_components=32), random_state=0)
    assert set(model.fit(data, labels).predict(data)) == set(range(10))


def test_class_weights_are_sample_weights():
    by_class = classifier(class_weight={0: 5, 2: 0.5}).fit(X, y)
    by_sample = classifier().fit(X, y, np.array([5, 1, 0.5])[y])
    assert_allclose(output(by_class, NEW), output(by_sample, NEW))


@either_task
def test_weights_count_only_in_proportion(make):
    weights = np.linspace(1, 3, 60)
    small, large = (make().fit(X, y, weights * scale) for scale in (1e-6, 1e6))
    assert_allclose(output(small, NEW), output(large, NEW))
    assert not np.allclose(output(small, NEW), output(make().fit(X, y), NEW))


@either_task
def test_rows_without_weight_have_no_influence(make):
    junk = 1e6 if make is regressor else 0
    data, labels = np.vstack([X, 1e6 * NEW]), np.r_[y, np.full(60, junk)]
    weighted = make(pretrain=rbm()).fit(data, labels, np.repeat([1, 0], 60))
    assert_allclose(output(weighted, NEW), output(make(pretrain=rbm()).fit(X, y), NEW))


@either_task
def test_metadata_is_routed(make):
    weights = np.linspace(1, 3, 60)
    expected = make(pretrain=rbm()).fit(X, y, weights, X_unlabeled=NEW[:9])
    with config_context(enable_metadata_routing=True):
        model = make(pretrain=rbm()).set_score_request(sample_weight=True)
        model.set_fit_request(sample_weight=True, X_unlabeled=True)
        search = GridSearchCV(make_pipeline(model), {}, cv=2)
        search.fit(X, y, sample_weight=weights, X_unlabeled=NEW[:9])
    assert_array_equal(output(search, NEW), output(expected, NEW))


@pytest.mark.parametrize(
    "change",
    [
        {"solver": "adam"},
        {"loss": "squared_error"},
        {"momentum": 0},
        {"dropout": 0.6},
        {"input_dropout": 0.2},
        {"hidden_layer_sizes": ()},
        {"hidden_layer_sizes": (16, 16)},
        *({"activation": f} for f in ("logistic", "tanh", "leaky_relu", "identity")),
    ],
    ids=str,
)
def test_each_option_has_an_effect_and_learns(change):
    model = classifier(max_iter=30, **change).fit(X, y)
    assert model.score(NEW, NEW_Y) > 0.95
    assert model.loss_curve_ != classifier(max_iter=30).fit(X, y).loss_curve_
    assert_array_equal(model.predict_proba(NEW), model.predict_proba(NEW))


@either_task
@pytest.mark.parametrize("n_features", [12, 2000])
@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_max_norm_bounds_the_hidden_weights(make, n_features, solver):
    model = make(pretrain=rbm(), hidden_layer_sizes=5, solver=solver, max_norm=0.002)
    model.set_params(max_iter=30 if solver == "sgd" else 2)
    for weights in model.fit(*blobs(n_features=n_features)).coefs_[:-1]:
        assert 0.001 < np.linalg.norm(weights, axis=0).max() <= 0.002 * (1 + 1e-6)


def test_the_head_trains_alone_first():
    head = classifier(pretrain=rbm(), head_iter=20, max_iter=0).fit(X, y)
    assert (len(head.head_loss_curve_), head.n_iter_) == (20, 0)
    assert head.score(NEW, NEW_Y) > 0.9
    # One epoch at no rate to speak of shows the weights that the first phase left.
    both = classifier(pretrain=rbm(), head_iter=20, max_iter=1, alpha=0.1)
    both.set_params(schedule="inverse", decay_epochs=1e-9, batch_size=1, momentum=0)
    assert_allclose(both.fit(X, y).coefs_[0], head.coefs_[0], atol=0.02)


def test_the_attributes_are_the_network():
    data = 100 * X + 500
    model = classifier().fit(data, y)
    (first, last), (hidden_bias, output_bias) = model.coefs_, model.intercepts_
    hidden = np.maximum(data @ first + hidden_bias, 0)
    probabilities = softmax(hidden @ last + output_bias, axis=1)
    assert_allclose(model.hidden_features(data), hidden)
    assert_allclose(model.predict_proba(data), probabilities)
    assert_allclose(model.predict_log_proba(data), np.log(probabilities), atol=1e-12)
    assert np.isfinite(model.predict_log_proba(1e6 * data)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_regression_ignores_the_units_of_each_target(dtype):
    data, targets = X.astype(dtype), np.c_[X[:, 0] - X[:, 1], np.abs(X[:, 2]), 0 * y]
    scale, shift = np.array([1e-8, 1e8, 1]), np.array([1, 0, 7])
    model = regressor(max_iter=50).fit(data, targets)
    assert np.abs(model.predict(data) - targets).mean() < 0.2
    moved = regressor(max_iter=50).fit(data, targets * scale + shift).predict(data)
    assert_allclose((moved - shift) / scale, model.predict(data), atol=1e-3)


def test_targets_too_large_to_standardise():
    with pytest.raises(ValueError, match="Scale y down"):
        regressor().fit(X, 1e160 * y)


def test_regression_keeps_its_number_of_targets():
    model = regressor().partial_fit(X, X[:, :2])
    with pytest.raises(ValueError, match="1 targets, not 2"):
        model.partial_fit(X, y)


def test_a_missing_validation_label_is_named():
    labels = pd.array(["0", "1", None], dtype="string")
    with pytest.raises(ValueError, match="missing labels, the first in row 2"):
        classifier().fit(X, y.astype(str), X_val=X[:3], y_val=labels)
