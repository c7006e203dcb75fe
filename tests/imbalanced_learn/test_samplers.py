"""imbalanced-learn's Pipeline and samplers. `make test-imblearn` runs these."""

import numpy as np
import pytest
from imblearn.ensemble import BalancedBaggingClassifier
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_array_equal
from sklearn import pipeline
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from small_models import autoencoder, blobs, classifier, rbm
from warning_filters import STRICT_FILTERS

from skdeep.expression import GeneScaler, rank_genes

X, y = blobs((30, 20, 10))
NEW, NEW_Y = blobs(seed=1)

pytestmark = pytest.mark.filterwarnings(*STRICT_FILTERS)
every_container = pytest.mark.parametrize("container", ["default", "pandas"])


def make_sampling_pipeline(sampler, container, index):
    steps = [rbm(), autoencoder(), classifier(max_iter=30)]
    for layer in steps[:2]:
        layer.set_output(transform=container)
    steps.insert(index, sampler(random_state=0))
    return make_pipeline(*steps)


def test_the_pipeline_class_changes_nothing(tmp_path):
    expected = pipeline.make_pipeline(rbm(), autoencoder(), classifier()).fit(X, y)
    for memory in None, str(tmp_path), str(tmp_path):
        model = make_pipeline(rbm(), autoencoder(), classifier(), memory=memory)
        assert_array_equal(
            model.fit(X, y).predict_proba(NEW), expected.predict_proba(NEW)
        )


@every_container
@pytest.mark.parametrize("sampler", [SMOTE, RandomUnderSampler])
@pytest.mark.parametrize(("index", "layer_count"), [(0, 2), (1, 1)])
def test_layers_after_a_sampler_are_fine_tuned(sampler, container, index, layer_count):
    model = make_sampling_pipeline(sampler, container, index).fit(X, y)
    assert model[-1].n_pretrained_layers_ == layer_count
    assert model.score(NEW, NEW_Y) > 0.8


@every_container
@pytest.mark.parametrize("sampler", [SMOTE, RandomUnderSampler])
def test_a_sampler_after_the_last_layer_raises_at_fit(sampler, container):
    with pytest.raises(ValueError, match=f"{sampler.__name__}.*move that step"):
        make_sampling_pipeline(sampler, container, 2).fit(X, y)


@pytest.mark.parametrize(
    "make_step", [StandardScaler, lambda: pipeline.make_union(PCA(2), "passthrough")]
)
@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: inner,
        lambda inner: CalibratedClassifierCV(inner, cv=2),
        lambda inner: OneVsRestClassifier(inner, n_jobs=2),
        lambda inner: VotingClassifier([("deep", inner)]),
    ],
)
def test_a_step_after_the_last_layer_raises(wrap, make_step):
    with pytest.raises(ValueError, match="move that step"):
        make_pipeline(rbm(), make_step(), wrap(classifier())).fit(X, y)


@pytest.mark.parametrize("bagging", [BaggingClassifier, BalancedBaggingClassifier])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_bagging_raises_after_a_frozen_cached_layer(bagging, n_jobs, tmp_path):
    layer, memory = FrozenEstimator(rbm().fit(X)), str(tmp_path)
    for _ in "cold", "warm":
        last = bagging(classifier(), n_jobs=n_jobs)
        with pytest.raises(ValueError, match="wrap the whole Pipeline"):
            make_pipeline(layer, last, memory=memory).fit(X, y)


def test_a_sampler_in_pretrain_raises():
    with pytest.raises(ValueError, match=r"must hold transformers.*SMOTE"):
        classifier(pretrain=pipeline.make_pipeline(SMOTE(), rbm())).fit(X, y)


def test_early_stopping_raises_after_over_sampling_only():
    last = classifier(early_stopping=True)
    with pytest.raises(ValueError, match=r"SMOTE.*X_val"):
        make_pipeline(SMOTE(), last).fit(X, y)
    assert make_pipeline(RandomUnderSampler(), last).fit(X, y)[-1].n_iter_


def test_rank_genes_skips_a_sampler():
    values = np.random.default_rng(0).normal(8, 1, (len(y), 150))
    values[:, :3] += 4 * np.eye(3)[y]
    model = make_pipeline(
        GeneScaler(),
        RandomOverSampler(random_state=0),
        rbm(n_components=32, max_iter="auto"),
        classifier(max_iter="auto"),
    )
    assert rank_genes(model.fit(values, y), values).idxmax().tolist() == [0, 1, 2]
