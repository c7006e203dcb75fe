"""Labels with NumPy's StringDType give the same results as fixed-width strings."""

import numpy as np
import pandas as pd
import pytest
from numpy.dtypes import StringDType
from numpy.testing import assert_array_equal
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from small_models import blobs, classifier, rbm

import skdeep
from skdeep import plot
from skdeep.expression import GeneScaler, make_classifier

X, CODES = blobs()
CLASSES = np.array(["é", "a", "long" * 10])
LABELS = CLASSES[CODES]
NA_OBJECTS = [None, np.nan, pd.NA, "unknown"]


def make_dbn():
    return skdeep.DBNClassifier(max_iter=2, head_iter=2, random_state=0)


@pytest.fixture(params=["numpy", "nullable", "zarr", "dask"])
def convert(request):
    """A function from labels to an array with StringDType."""

    def convert_labels(labels):
        if request.param == "nullable":
            return labels.astype(StringDType(na_object=np.nan))
        strings = labels.astype(StringDType())
        if request.param == "numpy":
            return strings
        stored = pytest.importorskip("zarr", "3").create_array({}, data=strings)
        if request.param == "zarr":
            return stored
        return pytest.importorskip("dask.array").from_zarr(stored)

    return convert_labels


def assert_same_predictions(found, expected):
    assert_array_equal(found.classes_, expected.classes_)
    assert_array_equal(found.predict(X), expected.predict(X))
    assert_array_equal(found.predict_proba(X), expected.predict_proba(X))


def make_missing_labels(na_object):
    labels = LABELS.astype(StringDType(na_object=na_object))
    labels[[7, 9]] = na_object
    return labels


@pytest.mark.parametrize(
    "make",
    [
        classifier,
        make_dbn,
        lambda: classifier(class_weight={"é": 3.0}),
        lambda: classifier(class_weight="balanced"),
        lambda: classifier(
            pretrain=make_pipeline(SelectKBest(k=5), rbm()), early_stopping=True
        ),
        lambda: make_classifier(random_state=0),
    ],
    ids=["mlp", "dbn", "class_weight", "balanced", "pretrain", "make_classifier"],
)
def test_fit_and_score(make, convert):
    found, expected = make().fit(X, convert(LABELS)), make().fit(X, LABELS)
    assert_same_predictions(found, expected)
    labels, weights = np.roll(LABELS, 1), np.arange(len(X))
    score = expected.score(X, labels, sample_weight=weights)
    assert found.score(X, convert(labels), sample_weight=weights) == score


@pytest.mark.parametrize("make", [classifier, make_dbn])
def test_partial_fit(make, convert):
    found, expected = make(), make()
    for _ in range(2):
        found.partial_fit(X, convert(LABELS), classes=convert(CLASSES))
        expected.partial_fit(X, LABELS, classes=CLASSES)
    assert_same_predictions(found, expected)
    assert found.score(X, LABELS) == expected.score(X, LABELS)


def test_validation_labels(convert):
    found = classifier().fit(X, LABELS, X_val=X, y_val=convert(LABELS))
    expected = classifier().fit(X, LABELS, X_val=X, y_val=LABELS)
    assert found.validation_loss_curve_ == expected.validation_loss_curve_


def test_sample(convert):
    model, options = make_dbn().fit(X, convert(LABELS)), {"random_state": 0}
    found = model.sample(convert(CLASSES), **options)
    assert_array_equal(found, model.sample(CLASSES, **options))


@pytest.mark.parametrize("make", [classifier, make_dbn])
def test_save_and_load(make, convert, tmp_path):
    pytest.importorskip("skops")
    model = make().fit(X, convert(LABELS))
    skdeep.save(model, tmp_path / "model.skdeep")
    assert_same_predictions(skdeep.load(tmp_path / "model.skdeep"), model)


def test_gene_scaler(convert):
    found = GeneScaler().fit(X, convert(LABELS))
    assert_array_equal(found.weights_, GeneScaler().fit(X, LABELS).weights_)


@pytest.mark.parametrize("name", ["EmbeddingDisplay", "MarkerDisplay"])
def test_plots(name, convert):
    figure_module = pytest.importorskip("matplotlib.figure")
    display, model = getattr(plot, name), classifier().fit(X, LABELS)

    def get_texts(labels):
        ax = figure_module.Figure().subplots()
        display.from_estimator(model, X, labels, ax=ax)
        texts = ax.get_legend().texts if ax.get_legend() else ax.get_xticklabels()
        return [text.get_text() for text in texts]

    assert get_texts(convert(LABELS)) == get_texts(LABELS)


@pytest.mark.parametrize("na_object", NA_OBJECTS, ids=str)
def test_missing_labels_are_rejected(na_object):
    labels = make_missing_labels(na_object)
    for call in [
        lambda: classifier().fit(X, labels),
        lambda: classifier().fit(X, LABELS, X_val=X, y_val=labels),
        lambda: classifier().partial_fit(X, LABELS, classes=labels),
        lambda: make_dbn().fit(X, labels),
        lambda: make_dbn().fit(X, LABELS).sample(labels),
        lambda: classifier().fit(X, LABELS).score(X, labels),
    ]:
        with pytest.raises(ValueError, match="2 missing labels, the first in row 7"):
            call()


@pytest.mark.parametrize("na_object", NA_OBJECTS, ids=str)
def test_gene_scaler_skips_missing_labels(na_object):
    labels = LABELS.astype(object)
    labels[[7, 9]] = None
    found = GeneScaler().fit(X, make_missing_labels(na_object))
    assert_array_equal(found.weights_, GeneScaler().fit(X, labels).weights_)
