"""Layers that reach the classifier through a stock Pipeline."""

import pickle
import weakref
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import Memory
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from small_models import FINE_TUNERS, autoencoder, blobs, classifier, rbm
from warning_filters import STRICT_FILTERS

X, y = blobs()
NEW, NEW_Y = blobs(seed=1)
GENES = [f"gene{i}" for i in range(12)]
BROKEN = "move that step.*pretrain=None"
CONTAINERS = ["default", "pandas", "polars"]

pytestmark = pytest.mark.filterwarnings(
    *STRICT_FILTERS,
    # scikit-learn's own, from Stacking, FunctionTransformer and self-training.
    "ignore:X has feature names, but LogisticRegression",
    "ignore:When `set_output` is configured",
    "ignore:y contains no unlabeled samples",
)


def chain(last=None, **options):
    steps = [("rbm", rbm()), ("ae", autoencoder()), ("clf", last or classifier())]
    return Pipeline(steps, **options)


def n_layers(model, X, y):
    """A scorer, which sees the model of each fold."""
    return (model[-1] if isinstance(model, Pipeline) else model).n_pretrained_layers_


@pytest.fixture(scope="module")
def expected():
    return chain().fit(X, y).predict_proba(NEW)


@pytest.mark.parametrize("make", FINE_TUNERS)
def test_every_layer_is_updated_and_no_step_upstream(make):
    model, alone = chain(make()).fit(X, y), chain()[:-1].fit(X)
    assert model[-1].n_pretrained_layers_ == 2
    assert [len(weights) for weights in model[-1].coefs_] == [12, 8, 6]
    for step, untouched, tuned in zip(model, alone, model[-1].coefs_, strict=False):
        assert_array_equal(step.components_, untouched.components_)
        assert not np.allclose(tuned, step.components_.T)


@pytest.mark.parametrize("head_iter", [0, 3])
def test_no_epochs_leave_copies_of_the_weights_in_every_fold(head_iter):
    def is_as_pretrained(model, X, y):
        last = model[-1]
        return all(
            np.array_equal(weights, step.components_.T)
            and np.array_equal(bias, step.intercept_hidden_)
            and not np.shares_memory(weights, step.components_)
            for step, weights, bias in zip(
                model[:2], last.coefs_, last.intercepts_, strict=False
            )
        )

    model = chain(classifier(max_iter=0, head_iter=head_iter))
    grid = {"rbm__rule": ["cd", "reba"]}
    search = GridSearchCV(model, grid, scoring=is_as_pretrained, cv=2).fit(X, y)
    assert_array_equal(search.cv_results_["mean_test_score"], [1, 1])


def test_fresh_layers_go_above_the_pretrained_ones():
    model = chain(classifier(hidden_layer_sizes=(5, 4), activation="tanh")).fit(X, y)
    assert [len(bias) for bias in model[-1].intercepts_] == [8, 6, 5, 4, 3]
    assert model[-1].activations_[1:4] == ["logistic", "tanh", "tanh"]
    assert model[-1].hidden_features(model[:-1].transform(NEW)).shape == (60, 4)


def test_plain_input_trains_a_relu_network():
    model = make_pipeline(StandardScaler(), classifier()).fit(X, y)
    assert model[-1].n_pretrained_layers_ == 0
    assert model[-1].activations_ == ["relu", "softmax"]


def test_only_the_unbroken_run_is_the_network():
    model = make_pipeline(rbm(), StandardScaler(), autoencoder(), classifier())
    assert model.fit(X, y)[-1].n_pretrained_layers_ == 1
    assert model[-1].coefs_[0].shape == (8, 6)
    assert model.predict(NEW).shape == (60,)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        sparse.coo_matrix,
        lambda X: pd.DataFrame(X, columns=GENES),
        lambda X: pl.DataFrame(X, GENES),
    ],
)
def test_containers_change_nothing(convert, container, expected):
    with config_context(transform_output=container):
        model = chain().fit(convert(X), y)
        assert_allclose(model.predict_proba(convert(NEW)), expected)


@pytest.mark.parametrize(
    "build",
    [
        lambda a, b, c: make_pipeline(a, "passthrough", b, None, c),
        lambda a, b, c: make_pipeline(a, FunctionTransformer(), b, c),
        lambda a, b, c: make_pipeline(make_pipeline(a, b), c),
        lambda a, b, c: make_pipeline(a, make_pipeline(b, c)),
        lambda a, b, c: make_pipeline(make_pipeline(a), b, make_pipeline(c)),
        lambda a, b, c: make_pipeline(FrozenEstimator(a.fit(X)), b, c),
        lambda a, b, c: make_pipeline(FrozenEstimator(make_pipeline(a, b).fit(X)), c),
    ],
)
def test_arrangements_change_nothing(build, expected):
    model = clone(build(rbm(), autoencoder(), classifier())).fit(X, y)
    assert_array_equal(model.predict_proba(NEW), expected)


@pytest.mark.parametrize("container", CONTAINERS)
def test_pickling(container, expected):
    model = chain().set_output(transform=container).fit(X, y)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(NEW), expected)


@pytest.mark.parametrize("mmap_mode", [None, "r"])
@pytest.mark.parametrize("container", CONTAINERS)
def test_cold_and_warm_cache(container, mmap_mode, tmp_path, expected):
    memory = Memory(tmp_path, mmap_mode=mmap_mode, verbose=0)
    for _ in ("cold", "warm"):
        model = chain(memory=memory).set_output(transform=container).fit(X, y)
        assert_allclose(model.predict_proba(NEW), expected)
    assert len(list(tmp_path.rglob("output.pkl"))) == 2


def test_search_can_switch_layers_off(tmp_path):
    grid = {"rbm": [rbm(), "passthrough"], "ae": [autoencoder(), "passthrough"]}
    model = chain(memory=str(tmp_path))
    search = GridSearchCV(model, grid, scoring=n_layers, cv=2).fit(X, y)
    assert_array_equal(search.cv_results_["mean_test_score"], [2, 1, 1, 0])


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("container", CONTAINERS)
def test_search_as_last_step_scores_fine_tuned_networks(container, n_jobs):
    search = GridSearchCV(
        classifier(),
        {"dropout": [0.0, 0.2]},
        scoring=lambda model, X, y: model.n_pretrained_layers_ + 0 * model.score(X, y),
        cv=2,
        n_jobs=n_jobs,
    )
    chain(search).set_output(transform=container).fit(X, y)
    assert_array_equal(search.cv_results_["mean_test_score"], [2, 2])
    assert search.best_estimator_.n_pretrained_layers_ == 2


def test_parallel_search_gives_the_same_scores():
    grid = {"rbm__rule": ["cd", "reba"]}
    serial, parallel = (
        GridSearchCV(chain(), grid, scoring="neg_log_loss", cv=2, n_jobs=n_jobs)
        .fit(X, y)
        .cv_results_["mean_test_score"]
        for n_jobs in (1, 2)
    )
    assert_allclose(parallel, serial)
    assert serial[0] != serial[1]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("wrap", "members"),
    [
        (
            lambda inner: CalibratedClassifierCV(inner, cv=2),
            lambda outer: [each.estimator for each in outer.calibrated_classifiers_],
        ),
        (OneVsRestClassifier, lambda outer: outer.estimators_),
        (
            lambda inner: VotingClassifier([("deep", inner)], voting="soft"),
            lambda outer: outer.estimators_,
        ),
        (
            lambda inner: StackingClassifier([("deep", inner)], cv=2),
            lambda outer: outer.estimators_,
        ),
    ],
    ids=["calibrated", "one_vs_rest", "voting", "stacking"],
)
def test_meta_estimators_as_last_step_and_around_the_chain(wrap, members, container):
    with config_context(transform_output=container):
        inside = chain(wrap(classifier(max_iter=20))).fit(X, y)
        around = wrap(chain(classifier(max_iter=20))).fit(X, y)
        for model in members(inside[-1]) + members(around):
            assert n_layers(model, X, y) == 2
        assert min(inside.score(NEW, NEW_Y), around.score(NEW, NEW_Y)) > 0.9


def test_bagging_around_the_chain():
    model = BaggingClassifier(chain(), n_estimators=2, random_state=0).fit(X, y)
    assert [n_layers(each, X, y) for each in model.estimators_] == [2, 2]


def test_a_neighbouring_chain_is_no_sign_of_a_broken_one():
    members = [("chain", chain()), ("plain", make_pipeline(PCA(4), classifier()))]
    stack = StackingClassifier(members, final_estimator=classifier(), cv=2)
    make_pipeline(StandardScaler(), stack).fit(X, y)
    assert stack.final_estimator_.n_pretrained_layers_ == 0

    grid = {"pretrain": [rbm(), "auto"]}
    search = GridSearchCV(classifier(), grid, scoring=n_layers, cv=2)
    make_pipeline(StandardScaler(), search).fit(X, y)
    assert_array_equal(search.cv_results_["mean_test_score"], [1, 0])


def test_other_estimators_take_the_output_as_features():
    model = chain(LogisticRegression()).fit(X, y)
    probabilities = model.predict_proba(NEW)
    assert type(probabilities) is np.ndarray
    plain = np.asarray(model[:-1].transform(NEW))
    assert_array_equal(probabilities, model[-1].predict_proba(plain))


BREAKS = {
    "scaler": lambda: [rbm(), StandardScaler()],
    "asarray": lambda: [rbm(), FunctionTransformer(np.asarray)],
    "nested": lambda: [make_pipeline(rbm(), PCA(3))],
    "frozen": lambda: [FrozenEstimator(rbm().fit(X)), StandardScaler()],
    "union": lambda: [make_union(rbm(), PCA(2))],
    "columns": lambda: [make_column_transformer((rbm(), [0, 1, 2]))],
}


@pytest.mark.parametrize("container", ["default", "pandas"])
@pytest.mark.parametrize("steps", BREAKS.values(), ids=BREAKS)
def test_broken_chain_raises_on_a_cold_and_a_warm_cache(steps, container, tmp_path):
    with config_context(transform_output=container):
        for memory in (None, str(tmp_path), str(tmp_path)):
            with pytest.raises(ValueError, match=r"To fine-tune.*pretrain=None"):
                make_pipeline(*steps(), classifier(), memory=memory).fit(X, y)
        fixed = make_pipeline(*steps(), classifier(pretrain=None)).fit(X, y)
    assert fixed[-1].n_pretrained_layers_ == 0


@pytest.mark.parametrize(
    "wrap", [make_pipeline, lambda inner: GridSearchCV(inner, {}, error_score="raise")]
)
def test_broken_chain_raises_through_a_wrapper(wrap):
    with pytest.raises(ValueError, match=BROKEN):
        make_pipeline(rbm(), StandardScaler(), wrap(classifier())).fit(X, y)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "wrap",
    [
        partial(BaggingClassifier, n_estimators=2, max_features=0.5),
        partial(AdaBoostClassifier, n_estimators=2),
        OneVsOneClassifier,
        SelfTrainingClassifier,
    ],
    ids=["bagging", "boosting", "pairs", "self-training"],
)
def test_a_wrapper_that_copies_the_output_is_refused(wrap, container):
    layers = make_pipeline(StandardScaler(), rbm()).set_output(transform=container)
    fixed = make_pipeline(layers, wrap(classifier(pretrain=None))).fit(X, y)
    assert fixed.score(NEW, NEW_Y) > 0.5
    with pytest.raises(ValueError, match=r"wrap the whole Pipeline.*pretrain=None"):
        make_pipeline(layers, wrap(classifier())).fit(X, y)


def test_features_that_the_user_lets_go_of_are_plain():
    for layers in rbm(), chain()[:-1], chain("passthrough"):
        features = layers.fit_transform(X)
        assert classifier().fit(np.asarray(features), y).n_pretrained_layers_ == 0
    features = chain().fit(X, y)[:-1].transform(X)
    assert classifier().fit(np.asarray(features), y).n_pretrained_layers_ == 0


def test_a_failed_fit_leaves_no_false_alarm():
    broken = make_pipeline(rbm(), BaggingClassifier(classifier()))
    with pytest.raises(ValueError, match="wrap the whole") as kept:
        broken.fit(X, y)
    features = np.asarray(broken[:-1].transform(X))
    assert kept.traceback and classifier().fit(features, y).n_pretrained_layers_ == 0


def test_predict_needs_the_output_of_the_same_layers():
    model = chain().fit(X, y)
    with pytest.raises(ValueError, match=BROKEN):
        model[-1].predict(np.asarray(model[:-1].transform(NEW)))
    with pytest.raises(ValueError, match="have changed"):
        model[-1].predict(model["ae"].transform(np.asarray(model["rbm"].transform(X))))
    model["rbm"].partial_fit(X)
    with pytest.raises(ValueError, match="have changed"):
        model.predict(NEW)


def test_the_classifier_keeps_no_training_data():
    data = X.copy()
    model, reference = chain().fit(data, y), weakref.ref(data)
    del data
    assert reference() is None
    assert X[0].tobytes() not in pickle.dumps(model)


@pytest.mark.parametrize("make", [autoencoder, *FINE_TUNERS])
def test_warm_start_needs_unchanged_layers_upstream(make):
    model = make_pipeline(rbm(), make(warm_start=True)).fit(X, y)
    with pytest.raises(ValueError, match="FrozenEstimator"):
        model.fit(NEW, NEW_Y)
    frozen = make_pipeline(FrozenEstimator(rbm().fit(X)), make(warm_start=True))
    assert frozen.fit(X, y).fit(NEW, NEW_Y)[-1].n_iter_ == 10


def test_partial_fit_needs_unchanged_layers_upstream():
    layer, model = rbm().fit(X), classifier()
    for _ in range(2):
        model.partial_fit(layer.transform(X), y, classes=[0, 1, 2])
    assert (model.n_pretrained_layers_, model.n_iter_) == (1, 2)
    with pytest.raises(ValueError, match="FrozenEstimator"):
        model.partial_fit(layer.partial_fit(X).transform(X), y)


@pytest.mark.parametrize("container", CONTAINERS)
def test_validation_set_through_transform_input(container):
    with config_context(enable_metadata_routing=True, transform_output=container):
        last = classifier(early_stopping=True).set_fit_request(X_val=True, y_val=True)
        model = chain(last, transform_input=["X_val"])
        model.fit(X, y, X_val=NEW, y_val=NEW_Y)
        loss = -model.predict_log_proba(NEW)[np.arange(60), NEW_Y].mean()
    assert last.n_pretrained_layers_ == 2
    assert min(last.validation_loss_curve_) == pytest.approx(loss, rel=1e-5)


def test_untransformed_validation_set_is_refused():
    with pytest.raises(ValueError, match="transform_input"):
        chain(transform_input=None).fit(X, y, clf__X_val=NEW, clf__y_val=NEW_Y)
