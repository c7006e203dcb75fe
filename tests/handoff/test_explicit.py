"""Layers that are given as ``pretrain=``."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, StandardScaler
from small_models import FINE_TUNERS, autoencoder, blobs, classifier, output, rbm
from warning_filters import STRICT_FILTERS

from skdeep import DeepAutoencoder, RBMTransformer

X, y = blobs()
NEW, NEW_Y = blobs(seed=1)
GENES = [f"gene{i}" for i in range(12)]
FRAME = pd.DataFrame(X, columns=GENES)

pytestmark = pytest.mark.filterwarnings(*STRICT_FILTERS)


def layers():
    return Pipeline([("scale", MaxAbsScaler()), ("rbm", rbm()), ("ae", autoencoder())])


@pytest.mark.parametrize("make", FINE_TUNERS)
def test_both_forms_give_the_same_model(make):
    given = layers()
    explicit = make(pretrain=given).fit(X, y)
    chained = make_pipeline(layers(), make()).fit(X, y)
    assert explicit.n_pretrained_layers_ == 2
    assert_allclose(output(explicit, NEW), output(chained, NEW))
    assert_array_equal(explicit.pretrain_[1].components_, chained[0][1].components_)
    assert not hasattr(given["rbm"], "components_")


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize(
    ("convert", "container"),
    [
        (np.ndarray.tolist, "default"),
        (sparse.coo_matrix, "default"),
        (lambda X: pd.DataFrame(X, columns=GENES), "default"),
        (lambda X: pd.DataFrame(X, columns=GENES), "pandas"),
        (lambda X: pl.DataFrame(X, GENES), "polars"),
    ],
)
def test_containers_and_pickling_change_nothing(convert, container, early_stopping):
    model = classifier(pretrain=layers(), early_stopping=early_stopping)
    expected = clone(model).fit(X, y, X_unlabeled=NEW).predict_proba(NEW)
    with config_context(transform_output=container):
        model.fit(convert(X), y, X_unlabeled=convert(NEW))
        loaded = pickle.loads(pickle.dumps(model))
        assert_allclose(loaded.predict_proba(convert(NEW)), expected)


def test_one_seed_serves_the_layers_too():
    model = classifier(pretrain=rbm(random_state=None))
    assert_array_equal(*(clone(model).fit(X, y).predict_proba(NEW) for _ in range(2)))


def test_its_parameters_are_searchable():
    grid = {"pretrain__rbm__rule": ["cd", "reba"]}
    search = GridSearchCV(
        classifier(pretrain=layers()), grid, scoring="neg_log_loss", cv=2
    ).fit(X, y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2


@pytest.mark.parametrize(
    "freeze",
    [FrozenEstimator, lambda steps: make_pipeline(*map(FrozenEstimator, steps))],
)
def test_frozen_layers_are_reused_as_they_are(freeze):
    cohort = layers().fit(NEW)
    weights = cohort["rbm"].components_.copy()
    untuned = clone(classifier(pretrain=freeze(cohort), max_iter=0)).fit(X, y)
    assert_array_equal(untuned.coefs_[0], weights.T)
    assert_allclose(untuned.hidden_features(X), cohort.transform(X))
    tuned = classifier(pretrain=freeze(cohort)).fit(X, y)
    assert not np.allclose(tuned.coefs_[0], weights.T)
    assert_array_equal(cohort["rbm"].components_, weights)


def test_frozen_layers_must_fit_the_data():
    frozen = FrozenEstimator(rbm().fit(FRAME))
    with pytest.raises(ValueError, match="gene11 is where gene0 was"):
        classifier(pretrain=frozen).fit(FRAME[GENES[::-1]], y)
    misfit = make_pipeline(autoencoder(), FrozenEstimator(rbm().fit(X)))
    with pytest.raises(ValueError, match="expects 12 features, but gets 6"):
        classifier(pretrain=misfit).fit(X, y)
    with pytest.raises(NotFittedError):
        classifier(pretrain=FrozenEstimator(rbm())).fit(X, y)


def test_unlabeled_rows_go_to_the_layers():
    model = classifier(pretrain=rbm(), max_iter=0).fit(X, y, X_unlabeled=NEW)
    assert_array_equal(model.coefs_[0], rbm().fit(np.vstack([X, NEW])).components_.T)


@pytest.mark.parametrize("pretrain", ["auto", None, FrozenEstimator(rbm())])
def test_unlabeled_rows_that_nothing_would_use_are_refused(pretrain):
    if isinstance(pretrain, FrozenEstimator):
        pretrain.estimator.fit(X)
    with pytest.raises(ValueError, match="X_unlabeled needs"):
        classifier(pretrain=pretrain).fit(X, y, X_unlabeled=NEW)


@pytest.mark.parametrize(
    "pretrain",
    [
        make_pipeline(rbm(), StandardScaler()),
        make_pipeline(rbm(), StandardScaler(), autoencoder()),
        make_union(rbm(), PCA(2)),
        DeepAutoencoder((4, 2)),
        make_union(FrozenEstimator(make_pipeline(rbm()))),
        make_pipeline(make_column_transformer((rbm(), [0, 1])), autoencoder()),
    ],
)
def test_a_layer_that_cannot_be_fine_tuned_raises(pretrain):
    with pytest.raises(ValueError, match="cannot be fine-tuned"):
        classifier(pretrain=pretrain).fit(X, y)


def test_preprocessing_never_sees_held_out_rows():
    pretrain = make_pipeline(StandardScaler(), SelectKBest(k=5), rbm())
    model = classifier(pretrain=pretrain, early_stopping=True, validation_fraction=0.25)
    assert model.fit(X, y).pretrain_[0].n_samples_seen_ == 45


def test_features_are_checked_behind_a_step_that_checks_nothing():
    model = classifier(pretrain=make_pipeline(FunctionTransformer(np.tanh), rbm()))
    with pytest.raises(ValueError, match="gene11 is where gene0 was"):
        model.fit(FRAME, y).predict(FRAME[GENES[::-1]])
    with pytest.raises(ValueError, match="X has 11 features"):
        model.fit(X, y, X_val=NEW[:, 1:], y_val=NEW_Y)


def test_a_step_may_pick_its_columns_by_name():
    pick = make_column_transformer((StandardScaler(), GENES[:6]))
    model = classifier(pretrain=make_pipeline(pick, rbm())).fit(FRAME, y)
    assert_array_equal(output(model, FRAME[GENES[8::-1]]), output(model, FRAME))


def test_a_warm_start_does_not_pretrain_again():
    model = classifier(pretrain=layers(), warm_start=True).fit(X, y)
    pretrained = model.pretrain_
    assert model.fit(NEW, NEW_Y).pretrain_ is pretrained
    assert model.n_iter_ == 10


@pytest.mark.parametrize("make", [*FINE_TUNERS, DeepAutoencoder])
@pytest.mark.parametrize(
    "change",
    [{"pretrain__rbm__rule": "reba"}, {"pretrain__ae": None}, {"pretrain": None}],
)
def test_a_warm_start_refuses_new_pretraining_settings(make, change):
    given = layers().set_params(rbm__random_state=None)
    model = make(pretrain=given, warm_start=True, max_iter=1).fit(X, y).fit(X, y)
    assert model.n_iter_ == 2
    with pytest.raises(ValueError, match="pretrain and its parameters cannot change"):
        model.set_params(**change).fit(X, y)


def test_steps_that_change_themselves_are_no_new_settings():
    given = make_pipeline(make_union(StandardScaler(), "passthrough"), rbm(momentum=0))
    model = classifier(pretrain=given).partial_fit(X, y, classes=np.unique(y))
    model.set_params(pretrain__rbmtransformer__momentum=0.0)
    assert model.partial_fit(X, y).n_iter_ == 2


def test_a_layer_learns_from_the_frozen_ones_below_it():
    frozen = make_pipeline(rbm(), autoencoder()).fit(X)
    given = make_pipeline(FrozenEstimator(frozen), rbm())
    top = classifier(pretrain=given).fit(X, y).pretrain_[-1]
    assert_array_equal(top.components_, rbm().fit(frozen.transform(X)).components_)


@pytest.fixture
def fitted_rbms(monkeypatch):
    """Records each RBM that is fitted."""
    fitted, fit = [], RBMTransformer.fit
    monkeypatch.setattr(
        RBMTransformer, "fit", lambda self, X: (fitted.append(self), fit(self, X))[1]
    )
    return fitted


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("is_nested", [False, True])
def test_memory_caches_the_steps(is_nested, early_stopping, tmp_path, fitted_rbms):
    pretrain = make_pipeline(layers()) if is_nested else layers()
    model = classifier(pretrain=pretrain, early_stopping=early_stopping)
    expected = clone(model).fit(X, y).predict_proba(NEW)
    model.set_params(pretrain__memory=str(tmp_path))
    for _ in ("cold", "warm"):
        assert_array_equal(clone(model).fit(X, y).predict_proba(NEW), expected)
    assert len(fitted_rbms) == 2
    assert len(list(tmp_path.rglob("output.pkl"))) == 3
    clone(model).fit(NEW, NEW_Y)
    assert len(fitted_rbms) == 3


@pytest.mark.parametrize("random_state", [None, 0])
def test_memory_caches_unseeded_layers_in_a_search(random_state, tmp_path, fitted_rbms):
    pretrain = make_pipeline(rbm(random_state=None), memory=str(tmp_path))
    model = classifier(pretrain=pretrain, random_state=random_state)
    GridSearchCV(model, {"dropout": [0.0, 0.1, 0.2]}, cv=2, refit=False).fit(X, y)
    assert len(fitted_rbms) == 2
