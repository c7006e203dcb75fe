"""Labels and rows that must not reach a model, a validation loss or a cache."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.feature_selection import SelectFromModel, SelectKBest, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from small_models import classifier, rbm
from warning_filters import STRICT_FILTERS

from skdeep.expression import GeneScaler, make_classifier

RNG = np.random.default_rng(0)
X, y = RNG.normal(8, 1, (80, 500)), RNG.integers(2, size=80)
IS_USED = np.arange(80) % 2 == 0
WEIGHTS = IS_USED.astype(float)

pytestmark = pytest.mark.filterwarnings(*STRICT_FILTERS)


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, sparse.coo_array])
def test_gene_scaler_leaves_out_rows_of_weight_zero(convert):
    values = np.where(IS_USED[:, None], X, np.rint(2**X))  # transform would raise
    scaler, expected = GeneScaler(), GeneScaler().fit(X[IS_USED], y[IS_USED])
    Z = sparse.csr_array(scaler.fit_transform(convert(values), y, WEIGHTS)).toarray()
    assert_array_equal(scaler.gain_, expected.gain_)
    assert_array_equal(Z[IS_USED], expected.transform(X[IS_USED]))
    assert Z.shape == X.shape and np.isfinite(Z).all()


@pytest.mark.parametrize("targets", [y, y + 0.5])
def test_gene_weights_follow_the_sample_weights(targets):
    values = X.copy()
    values[IS_USED, 0] += 5 * y[IS_USED]
    values[~IS_USED, 1] += 5 * y[~IS_USED]
    for gene, weights in enumerate([WEIGHTS + 1e-3, 1 - WEIGHTS + 1e-3]):
        gene_weights = GeneScaler().fit(values, targets, weights).weights_
        assert gene_weights[gene] > 2 * gene_weights[1 - gene]
        rescaled = GeneScaler().fit(values, targets, 1000 * weights).weights_
        assert_allclose(rescaled, gene_weights, rtol=1e-3)


def test_gene_scaler_needs_two_rows_of_nonzero_weight():
    with pytest.raises(ValueError, match="1 sample has a nonzero sample_weight"):
        GeneScaler().fit(X, y, np.arange(80) == 0)


@pytest.mark.parametrize("is_cached", [False, True])
@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("key", ["clf__sample_weight", "sample_weight", "alias"])
def test_rows_of_weight_zero_have_no_effect(key, is_nested, is_cached, tmp_path):
    model = make_classifier(random_state=0)
    if is_nested:
        model = Pipeline([("layers", model[:-1]), model.steps[-1]])
    expected = clone(model).fit(X[IS_USED], y[IS_USED]).predict_proba(X)
    model.set_params(memory=str(tmp_path) if is_cached else None).fit(X, y)
    with config_context(enable_metadata_routing="__" not in key):
        if "__" not in key:
            model[-1].set_fit_request(sample_weight=key)
        model.fit(X, y, **{key: WEIGHTS})
    assert_allclose(model.predict_proba(X), expected, atol=1e-3)
    assert model.score(X[~IS_USED], y[~IS_USED]) < 0.7
    assert model.fit(X, y).score(X[~IS_USED], y[~IS_USED]) > 0.9


@pytest.mark.parametrize("is_cached", [False, True])
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(
    "wrap",
    [
        make_union,
        lambda step, n_jobs: make_column_transformer((step, slice(500)), n_jobs=n_jobs),
    ],
    ids=["union", "columns"],
)
def test_zero_weights_reach_a_nested_gene_scaler(wrap, n_jobs, is_cached, tmp_path):
    nested = wrap(make_pipeline(GeneScaler()), n_jobs=n_jobs)
    memory = str(tmp_path) if is_cached else None
    model = make_pipeline(nested, LogisticRegression(), memory=memory)
    for rows in IS_USED, IS_USED, slice(None):
        weights = {"logisticregression__sample_weight": WEIGHTS}
        model.fit(X, y, **(weights if rows is IS_USED else {}))
        expected = GeneScaler().fit(X[rows], y[rows]).transform(X)
        assert_allclose(model[0].transform(X), expected, atol=1e-4)


def test_zero_weights_of_an_estimator_without_metadata_routing():
    model = make_pipeline(GeneScaler(), AdaBoostClassifier(n_estimators=2))
    with np.errstate(divide="ignore"):  # AdaBoost takes the weights' logarithm
        model.fit(X, y, adaboostclassifier__sample_weight=WEIGHTS)
    assert_array_equal(model[0].gain_, GeneScaler().fit(X[IS_USED], y[IS_USED]).gain_)


def test_weights_of_another_step_leave_out_no_rows():
    model = make_pipeline(StandardScaler(), GeneScaler(), LogisticRegression())
    model.fit(X, y, standardscaler__sample_weight=WEIGHTS)
    expected = GeneScaler().fit(model[0].transform(X), y)
    assert_array_equal(model[1].gain_, expected.gain_)


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize(
    "step",
    [
        GeneScaler(),
        SelectKBest(k=20),
        SelectFromModel(LogisticRegression(max_iter=1000)),
        LinearDiscriminantAnalysis(),
        make_column_transformer((make_pipeline(GeneScaler()), slice(100))),
    ],
    ids=lambda step: type(step).__name__,
)
def test_early_stopping_after_a_supervised_step_raises(step, n_jobs):
    last = classifier(early_stopping=True)
    last = last if n_jobs is None else BaggingClassifier(last, 2, n_jobs=n_jobs)
    with pytest.raises(ValueError, match=f"{type(step).__name__}.*pretrain=.*X_val"):
        make_pipeline(step, last).fit(X, y)


@pytest.mark.parametrize(
    "make_step",
    [
        lambda: GeneScaler(weight_genes=False),
        lambda: FrozenEstimator(GeneScaler().fit(X[IS_USED], y[IS_USED])),
        VarianceThreshold,
        lambda: PCA(5),
    ],
)
def test_early_stopping_after_an_unsupervised_or_frozen_step_trains(make_step):
    model = make_pipeline(make_step(), rbm(), classifier(early_stopping=True))
    assert model.fit(X[~IS_USED], y[~IS_USED])[-1].validation_loss_curve_


def test_both_remedies_give_an_honest_validation_loss():
    last = classifier(early_stopping=True, validation_fraction=0.4, max_iter=30)
    explicit = clone(last).set_params(pretrain=make_pipeline(GeneScaler(), rbm()))
    assert min(explicit.fit(X, y).validation_loss_curve_) > 0.55
    with config_context(enable_metadata_routing=True):
        last.set_fit_request(X_val=True, y_val=True)
        model = make_pipeline(GeneScaler(), rbm(), last, transform_input=["X_val"])
        model.fit(X[IS_USED], y[IS_USED], X_val=X[~IS_USED], y_val=y[~IS_USED])
    assert min(last.validation_loss_curve_) > 0.55


@pytest.mark.parametrize(
    ("last", "is_fine_tuned"),
    [
        (classifier(), True),
        (classifier(pretrain=None), False),
        (LogisticRegression(), False),
    ],
)
def test_a_cache_holds_the_input_only_for_fine_tuning(last, is_fine_tuned, tmp_path):
    make_pipeline(rbm(), last, memory=str(tmp_path)).fit(X, y)
    (entry,) = tmp_path.rglob("output.pkl")
    assert (X[0].tobytes() in entry.read_bytes()) == is_fine_tuned
