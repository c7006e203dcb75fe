"""Data as users bring it."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from small_models import LAYERS, NETWORKS, blobs, output, partial_fit

X, y = blobs()
GENES = [f"gene{i}" for i in range(12)]

pytestmark = [
    pytest.mark.parametrize("make", NETWORKS),
    pytest.mark.filterwarnings("error"),
]


def peak_bytes(function):
    function()  # which may load kernels
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def narrow(make, **parameters):
    width = "n_components" if make in LAYERS else "hidden_layer_sizes"
    return make(**{width: 4, "max_iter": 1, **parameters})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_raw_counts_give_finite_weights(make, dtype):
    counts = np.random.default_rng(0).lognormal(4, 3, (60, 500)).round().clip(0, 1e6)
    model = type(make())(random_state=0).fit(counts.astype(dtype), y)
    weights = getattr(model, "coefs_", None) or [model.components_]
    assert all(np.isfinite(each).all() for each in weights)
    assert weights[0].dtype == dtype
    assert model.loss_curve_[-1] < model.loss_curve_[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_equal_rows(make, dtype):
    data = np.tile(X[0], (17, 1)).astype(dtype)
    values = output(make().fit(data, y[:17]), data)
    assert np.isfinite(values).all()
    assert_allclose(values, values[::-1], atol=1e-5)


def test_a_row_alone_or_in_a_batch(make):
    model = make().fit(X, y)
    assert_allclose(output(model, X[7:8]), output(model, X)[7:8], rtol=1e-12)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_wrong_gene_names_are_named(make, frame):
    def table(genes):
        return frame({gene: X[:, 0] * i for i, gene in enumerate(genes)})

    model = make().fit(table(GENES), y)
    assert model.feature_names_in_.tolist() == GENES
    with pytest.raises(ValueError, match="missing:\n- gene3"):
        output(model, table(GENES[:3] + GENES[4:]))
    with pytest.raises(ValueError, match="gene11 is where gene10 was"):
        output(model, table([*GENES[:10], "gene11", "gene10"]))


def test_repeated_gene_names_are_named(make):
    with pytest.raises(ValueError, match="'gene3' 2 times"):
        make().fit(pd.DataFrame(X, columns=[*GENES[:11], "gene3"]), y)


@pytest.mark.parametrize(
    ("shape", "max_iter"),
    [((2000, 5000), 1), ((100, 100_000), 50)],
    ids=["tall", "wide"],
)
def test_sparse_input_is_never_densified_whole(make, shape, max_iter):
    data = 5 * sparse.random_array(shape, density=0.002, format="csr", rng=0)
    labels = np.arange(shape[0]) % 3

    def use():
        model = narrow(make, max_iter=max_iter).fit(data, labels)
        output(model, data)
        model.score(data, labels)

    assert peak_bytes(use) < 0.6 * 8 * np.prod(shape)


def test_a_read_only_memmap_is_not_copied(make, tmp_path):
    np.save(tmp_path / "X.npy", np.random.default_rng(0).normal(size=(4000, 300)))
    data, labels = np.load(tmp_path / "X.npy", mmap_mode="r"), np.arange(4000) % 3
    peak = peak_bytes(lambda: output(narrow(make).fit(data, labels), data))
    assert peak < data.nbytes / 4


def test_repeated_sparse_entries_are_summed_in_a_copy(make):
    whole = sparse.csr_array(X)
    parts = np.repeat(whole.data / 2, 2), np.repeat(whole.indices, 2), 2 * whole.indptr
    halves = sparse.csr_array(parts, X.shape)
    expected = output(make().fit(X, y), X)
    assert_allclose(output(make().fit(halves, y), halves), expected, atol=1e-9)
    assert halves.nnz == 2 * X.size


@pytest.mark.parametrize("index", [12, -1])
def test_sparse_indices_out_of_bounds_are_refused(make, index):
    data = sparse.csr_array(X)
    data.indices[-1] = index
    with pytest.raises(ValueError, match="outside its shape"):
        make().fit(data, y)


def test_later_data_takes_the_first_precision(make):
    model = partial_fit(make(), X.astype(np.float32), y)
    partial_fit(model, sparse.csr_array(X), y)
    assert_allclose(output(model, X), output(model, X.astype(np.float32)))


@pytest.mark.parametrize(
    ("dtype", "scale"), [(np.float32, 1e22), (np.float32, 1e30), (np.float64, 1e200)]
)
@np.errstate(over="ignore")
def test_extreme_values_give_finite_output_or_an_error(make, dtype, scale):
    for data in ((X * scale).astype(dtype), (X / scale).astype(dtype)):
        try:
            values = output(make().fit(data, y), data)
        except ValueError as error:
            assert "Scale X" in str(error)
        else:
            assert np.isfinite(values).all()
