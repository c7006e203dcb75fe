"""What needs no cluster: refusals, the dealing of chunks, and pages."""

import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from small_models import blobs, classifier, rbm

from skdeep import DeepAutoencoder
from skdeep.distributed import DataParallel
from skdeep.distributed._pages import Pages
from skdeep.distributed._shards import Sampling, Shard, Stripe, deal

X, y = blobs()
CHUNKED = da.from_array(X, (20, -1))
LENGTHS = st.lists(st.integers(1, 30), min_size=1, max_size=12)


def test_importing_does_not_import_dask():
    code = "import sys, skdeep.distributed; sys.exit('dask' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match="'distributed' extra"):
        DataParallel(rbm()).fit(CHUNKED)


def test_it_has_the_methods_of_its_model():
    assert is_classifier(DataParallel(make_pipeline(rbm(), classifier())))
    assert not hasattr(DataParallel(classifier()), "transform")
    assert not hasattr(DataParallel(rbm()), "predict")
    with pytest.raises(NotFittedError):
        DataParallel(rbm()).transform(CHUNKED)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Ridge(), "cannot train Ridge"),
        ("rbm", "cannot train 'rbm'"),
        (None, "cannot train None"),
        (DeepAutoencoder(), "cannot train DeepAutoencoder"),
        (make_pipeline(PCA(), rbm()), "cannot train PCA"),
        (classifier(pretrain=PCA()), "cannot train PCA"),
        (make_pipeline(rbm(), StandardScaler(), classifier()), "StandardScaler"),
        (make_pipeline(rbm(k=0), classifier()), "'k' parameter"),
    ],
)
def test_other_models_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        DataParallel(model).fit(CHUNKED, y)


@pytest.mark.parametrize(
    ("data", "labels", "error", "message"),
    [
        (X, y, TypeError, "Dask array, but X is a ndarray"),
        (CHUNKED[:, 0], y, ValueError, "rows and columns"),
        (CHUNKED * 1j, y, ValueError, "real numbers"),
        (CHUNKED[:0], y, ValueError, "rows and columns"),
        (CHUNKED[CHUNKED[:, 0] > 0], y, ValueError, "compute_chunk_sizes"),
        (da.from_array(sparse.csc_array(X), (-1, 4)), y, ValueError, "as CSR"),
        (CHUNKED, y[1:], ValueError, "X has 60 rows"),
        (CHUNKED, None, ValueError, "requires y"),
    ],
)
def test_other_data_is_refused(data, labels, error, message):
    with pytest.raises(error, match=message):
        DataParallel(make_pipeline(rbm(), classifier())).fit(data, labels)


@pytest.mark.parametrize("name", ["n_shards", "sync_every", "sample_size"])
def test_settings_are_checked(name):
    with pytest.raises(ValueError, match=name):
        DataParallel(rbm(), **{name: 0}).fit(CHUNKED)


def test_a_client_is_asked_for():
    with pytest.raises(RuntimeError, match="needs an open"):
        DataParallel(rbm()).fit(CHUNKED)


@given(LENGTHS, st.integers(1, 6))
def test_each_chunk_is_dealt_once_and_evenly(lengths, n_shards):
    shards = deal(lengths, n_shards)
    loads = [sum(lengths[chunk] for chunk in shard) for shard in shards]
    assert sorted(np.concatenate(shards)) == list(range(len(lengths)))
    assert min(loads) > 0 and max(loads) - min(loads) <= max(lengths)


@given(lengths=LENGTHS, n_pages=st.integers(1, 40), first_sparse=st.booleans())
def test_pages_hold_each_row_once_and_mix_the_chunks(
    lengths, n_pages, first_sparse, tmp_path_factory
):
    rng, pages = np.random.default_rng(0), Pages(tmp_path_factory.getbasetemp())
    whole = rng.poisson(0.4, (sum(lengths), 3)).astype(float)
    owners = np.repeat(range(len(lengths)), lengths)
    for chunk in range(len(lengths)):
        rows = np.flatnonzero(owners == chunk)
        is_sparse = chunk % 2 != first_sparse
        pages.append(sparse.csr_array(whole[rows]) if is_sparse else whole[rows], rows)
    seen = []
    for values, rows in filter(None, (pages.read(i, n_pages) for i in range(n_pages))):
        assert_array_equal(values.toarray() if first_sparse else values, whole[rows])
        shares = np.bincount(owners[rows], minlength=len(lengths))
        assert np.abs(shares - np.divide(lengths, n_pages)).max() < 1
        seen += rows.tolist()
    assert sorted(seen) == list(range(len(whole)))


@given(LENGTHS, st.integers(1, 4))
def test_stripes_hold_each_row_once_and_evenly(lengths, n_shards):
    rows = da.arange(sum(lengths), dtype=float, chunks=(tuple(lengths),))[:, None]
    sampling = Sampling(len(rows), 1, 0.0, has_classes=False)
    hands = enumerate(deal(lengths, n_shards))
    pool = [Shard(index, rows, None, own, sampling) for index, own in hands]
    found = [[] for _ in pool]
    for index, own in enumerate(found):
        Stripe(index, pool).scan(lambda c, own=own: own.extend(c.train.X[:, 0]))
    assert_array_equal(np.sort(np.concatenate(found)), np.arange(len(rows)))
    assert np.ptp(list(map(len, found))) <= 1
