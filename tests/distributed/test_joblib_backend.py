"""The hand-off, with Dask as joblib's backend."""

import pytest
from joblib import parallel_config
from sklearn.ensemble import BaggingClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from small_models import autoencoder, blobs, classifier, rbm

X, y = blobs()


def test_layers_reach_the_workers(client):
    last = OneVsRestClassifier(make_pipeline(autoencoder(), classifier()), n_jobs=2)
    with parallel_config("dask"):
        make_pipeline(rbm(), last).fit(X, y)
    assert [each[-1].n_pretrained_layers_ for each in last.estimators_] == [2, 2, 2]


def test_a_wrapper_that_copies_rows_raises(client):
    model = make_pipeline(rbm(), BaggingClassifier(classifier(), n_jobs=2))
    with parallel_config("dask"), pytest.raises(ValueError, match="wrap the whole"):
        model.fit(X, y)
