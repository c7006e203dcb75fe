"""Upstream layers are fine-tuned, or `fit` raises, however the Pipeline is run."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from small_models import autoencoder, blobs, classifier, output, rbm, regressor
from warning_filters import STRICT_FILTERS

from skdeep import DBNClassifier, DeepAutoencoder, DeepMLPClassifier, DeepMLPRegressor

X, y = blobs()

pytestmark = pytest.mark.filterwarnings(*STRICT_FILTERS)


class CustomPipeline(Pipeline):
    """Fits its steps itself, as other libraries' subclasses do."""

    def fit(self, X, y):
        for _, step in self.steps[:-1]:
            X = step.fit(X, y).transform(X)
        self.steps[-1][1].fit(X, y)
        return self


class CustomWrapper(ClassifierMixin, BaseEstimator):
    def __init__(self, estimator, copies_input=False):
        self.estimator = estimator
        self.copies_input = copies_input

    def fit(self, X, y):
        X = np.array(X) if self.copies_input else X
        self.estimator_ = clone(self.estimator).fit(X, y)
        return self

    def predict(self, X):
        return self.estimator_.predict(X)


PRESERVING_WRAPPERS = {
    "calibrated": lambda n: CalibratedClassifierCV(classifier(), cv=2, n_jobs=n),
    "one_vs_rest": lambda n: OneVsRestClassifier(classifier(), n_jobs=n),
    "voting": lambda n: VotingClassifier([("deep", classifier())], n_jobs=n),
    "stacking": lambda n: StackingClassifier([("deep", classifier())], cv=2, n_jobs=n),
    "target": lambda n: TransformedTargetRegressor(regressor()),
    "search": lambda n: GridSearchCV(
        Pipeline([("last", LogisticRegression())]),
        {"last": [classifier()]},
        cv=2,
        n_jobs=n,
    ),
    "nested": lambda n: VotingClassifier(
        [("deep", OneVsRestClassifier(make_pipeline(classifier())))], n_jobs=n
    ),
    "custom": lambda n: CustomWrapper(classifier()),
}
COPYING_WRAPPERS = {
    "bagging": lambda n: BaggingClassifier(classifier(), 2, n_jobs=n),
    "bagging_regressor": lambda n: BaggingRegressor(regressor(), 2, n_jobs=n),
    "bagging_dbn": lambda n: BaggingClassifier(DBNClassifier(), 2, n_jobs=n),
    "one_vs_one": lambda n: OneVsOneClassifier(classifier(), n_jobs=n),
    "nested": lambda n: VotingClassifier(
        [("deep", BaggingClassifier(make_pipeline(classifier())))], n_jobs=n
    ),
    "custom": lambda n: CustomWrapper(classifier(), copies_input=True),
}
BROKEN_CHAINS = {
    "scaler": lambda n: [rbm(), StandardScaler()],
    "union_after": lambda n: [rbm(), make_union(PCA(2), "passthrough")],
    "union_around": lambda n: [make_union(rbm(), PCA(2), n_jobs=n)],
    "deep_autoencoder": lambda n: [DeepAutoencoder((4, 2), max_iter=1)],
}


@pytest.fixture(params=[(1, "loky"), (2, "loky"), (2, "threading")], ids=str)
def n_jobs(request):
    with parallel_config(request.param[1]):
        yield request.param[0]


@pytest.fixture(params=["plain", "frozen", "cached", "frozen and cached", "subclass"])
def build_pipeline(request, tmp_path):
    """A cache is warm: a Pipeline that does not fine-tune has filled it."""

    def assemble_pipeline(upstream, last):
        if "frozen" in request.param:
            upstream = [FrozenEstimator(make_pipeline(*upstream).fit(X))]
        steps = [(f"step{index}", step) for index, step in enumerate(upstream)]
        if request.param == "subclass":
            return CustomPipeline([*steps, ("last", last)])
        memory = str(tmp_path) if "cached" in request.param else None
        Pipeline([*steps, ("last", LogisticRegression())], memory=memory).fit(X, y)
        return Pipeline([*steps, ("last", last)], memory=memory)

    return assemble_pipeline


def get_layer_counts(value):
    """`n_pretrained_layers_` of each fitted network inside `value`."""
    if isinstance(value, DeepMLPClassifier | DeepMLPRegressor):
        return {value.n_pretrained_layers_} if hasattr(value, "coefs_") else set()
    if isinstance(value, list | tuple):
        return set().union(*map(get_layer_counts, value))
    if type(value).__module__.startswith(("sklearn.", __name__)):
        return get_layer_counts(list(getattr(value, "__dict__", {}).values()))
    return set()


@pytest.mark.parametrize("wrap", PRESERVING_WRAPPERS.values(), ids=PRESERVING_WRAPPERS)
def test_a_wrapper_that_selects_rows_fine_tunes(wrap, build_pipeline, n_jobs):
    model = build_pipeline([rbm(), FunctionTransformer(), autoencoder()], wrap(n_jobs))
    for fitted in clone(model).fit(X, y), model.fit(X, y):
        assert get_layer_counts(fitted) == {2}
        assert fitted.predict(X).shape == y.shape


@pytest.mark.parametrize("wrap", COPYING_WRAPPERS.values(), ids=COPYING_WRAPPERS)
def test_a_wrapper_that_copies_rows_raises(wrap, build_pipeline, n_jobs):
    model = build_pipeline([rbm()], wrap(n_jobs))
    message = r"'step0\w*' \(RBMTransformer\): step 'last'.*wrap the whole Pipeline"
    for _ in range(2):
        with pytest.raises(ValueError, match=message):
            model.fit(X, y)


@pytest.mark.parametrize("wrap", PRESERVING_WRAPPERS.values(), ids=PRESERVING_WRAPPERS)
@pytest.mark.parametrize("make_steps", BROKEN_CHAINS.values(), ids=BROKEN_CHAINS)
def test_a_broken_chain_raises_inside_any_wrapper(make_steps, wrap, n_jobs):
    model = make_pipeline(*make_steps(n_jobs), wrap(n_jobs))
    name = model.steps[-2][0]
    with pytest.raises(ValueError, match=f"step '{name}'.*To fine-tune.*pretrain=None"):
        model.fit(X, y)


@pytest.mark.parametrize("make_steps", BROKEN_CHAINS.values(), ids=BROKEN_CHAINS)
def test_a_broken_chain_raises_however_it_is_fitted(make_steps, build_pipeline):
    model = build_pipeline(make_steps(2), COPYING_WRAPPERS["bagging"](2))
    with pytest.raises(ValueError, match=r"To fine-tune.*pretrain=None"):
        model.fit(X, y)


def test_a_wrapper_that_predicts_in_parallel_gets_the_layers(n_jobs):
    targets = np.column_stack([y, -y])
    serial, model = (
        make_pipeline(rbm(), MultiOutputRegressor(regressor(), n_jobs=count))
        for count in (1, n_jobs)
    )
    assert_allclose(model.fit(X, targets).predict(X), serial.fit(X, targets).predict(X))


@pytest.mark.parametrize("wrap", COPYING_WRAPPERS.values(), ids=COPYING_WRAPPERS)
def test_a_pipeline_without_layers_trains(wrap, n_jobs):
    model = make_pipeline(StandardScaler(), "passthrough", wrap(n_jobs))
    assert model.fit(X, y).predict(X).shape == y.shape


def test_a_nested_search_can_remove_the_layers(n_jobs):
    inner = Pipeline([("rbm", rbm()), ("last", classifier())])
    search = GridSearchCV(
        inner,
        {"rbm": [rbm(), "passthrough"]},
        scoring=lambda model, X, y: model[-1].n_pretrained_layers_,
        cv=2,
        n_jobs=n_jobs,
    )
    make_pipeline(StandardScaler(), search).fit(X, y)
    assert search.cv_results_["mean_test_score"].tolist() == [1, 0]


def test_layers_whose_output_does_not_reach_the_classifier_are_ignored():
    scorer = make_pipeline(rbm(max_iter=1), LogisticRegression())
    selector = SequentialFeatureSelector(scorer, n_features_to_select=1, cv=2)
    assert get_layer_counts(make_pipeline(selector, classifier()).fit(X, y)[-1]) == {0}
    stacking = StackingClassifier([("deep", classifier())], classifier(), cv=2)
    make_pipeline(rbm(), stacking).fit(X, y)
    assert stacking.final_estimator_.n_pretrained_layers_ == 0


def test_the_context_ends_with_the_fit(n_jobs):
    search = GridSearchCV(classifier(), {}, cv=2, n_jobs=n_jobs)
    model = make_pipeline(rbm(), search).fit(X, y)
    expected = output(classifier().fit(X, y), X)
    loaded = pickle.loads(pickle.dumps(model))[-1].estimator
    for estimator in search.estimator, search.best_estimator_, loaded:
        assert_allclose(output(estimator.fit(X, y), X), expected)
    assert get_layer_counts(model.set_params(rbmtransformer=None).fit(X, y)) == {0}


def test_pipelines_in_other_threads_are_ignored():
    def fit(index):
        first = rbm() if index % 2 else "passthrough"
        return get_layer_counts(
            make_pipeline(first, CustomWrapper(classifier())).fit(X, y)
        )

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fit, range(20))) == 10 * [{0}, {1}]


@pytest.mark.parametrize("wrap", [lambda inner: inner, BaggingClassifier])
def test_layers_both_upstream_and_in_pretrain_raise(wrap):
    last = wrap(classifier(pretrain=autoencoder()))
    with pytest.raises(ValueError, match=r"'rbmtransformer'.*put them all in pretrain"):
        make_pipeline(rbm(), last).fit(X, y)
    assert get_layer_counts(make_pipeline(rbm(), StandardScaler(), last).fit(X, y)) == {
        1
    }


def test_a_warm_start_raises_on_layers_that_the_first_fit_lacked():
    last = classifier(warm_start=True).fit(X[:, :8], y)
    with pytest.raises(ValueError, match=r"'rbmtransformer'.*warm_start=False"):
        make_pipeline(rbm(), last).fit(X, y)


@pytest.mark.parametrize("wrap", [BaggingClassifier, OneVsOneClassifier])
def test_a_wrapper_that_copies_rows_between_layers_raises(wrap, n_jobs):
    last = wrap(make_pipeline(autoencoder(), classifier()), n_jobs=n_jobs)
    with pytest.raises(ValueError, match=f"'rbmtransformer'.*{wrap.__name__}"):
        make_pipeline(rbm(), last).fit(X, y)


def test_a_search_over_a_layer_counts_as_that_layer():
    search = GridSearchCV(rbm(), {"rule": ["cd", "reba"]}, cv=2)
    assert get_layer_counts(make_pipeline(search, classifier()).fit(X, y)) == {1}
    with pytest.raises(ValueError, match="put them all in pretrain"):
        make_pipeline(search, classifier(pretrain=rbm())).fit(X, y)


def test_the_error_names_nested_steps_and_wrappers():
    last = CalibratedClassifierCV(BaggingClassifier(classifier()), cv=2)
    with pytest.raises(ValueError, match="CalibratedClassifierCV > BaggingClassifier"):
        make_pipeline(rbm(), last).fit(X, y)
    with pytest.raises(ValueError, match=r"step 'pipeline__pca' \(PCA\) has copied"):
        make_pipeline(make_pipeline(rbm(), PCA(2)), classifier()).fit(X, y)


def test_a_network_that_transforms_the_targets_is_ignored():
    transformer = DeepAutoencoder(2, max_iter=1)
    last = TransformedTargetRegressor(
        Ridge(), transformer=transformer, check_inverse=False
    )
    assert make_pipeline(rbm(), last).fit(X, X[:, :3]).predict(X).shape == (60, 3)


class TransformerWithoutTags(TransformerMixin):
    def fit(self, X, y):
        return self

    def transform(self, X):
        return 2 * X


class TransformerWithoutParameters(TransformerWithoutTags, BaseEstimator):
    def __init__(self, factor=2):
        self._factor = factor


@pytest.mark.parametrize("step", [TransformerWithoutTags, TransformerWithoutParameters])
def test_steps_that_break_the_estimator_conventions_are_accepted(step):
    model = make_pipeline(step(), rbm(), classifier()).fit(X, y)
    assert model[-1].n_pretrained_layers_ == 1
    assert make_pipeline(rbm(), step(), Ridge()).fit(X, y).predict(X).shape == y.shape
