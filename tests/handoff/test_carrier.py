"""What a layer's output keeps of its lineage, as the classifier sees it."""

import io
import pickle
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from small_models import autoencoder, blobs, classifier, rbm

X, y = blobs()
ROWS = np.array([5, 3, 3, 40, 17, 8])
MASK = np.arange(60) % 3 > 0
BROKEN = "move that step.*pretrain=None"


def features(container="default", data=X):
    return rbm().set_output(transform=container).fit_transform(data)


@pytest.mark.parametrize(
    ("container", "select", "rows"),
    [
        ("default", lambda H: H[ROWS], ROWS),
        ("default", lambda H: H[ROWS, ...], ROWS),
        ("default", lambda H: H[list(ROWS), :], ROWS),
        ("default", lambda H: H[MASK], MASK),
        ("default", lambda H: H[::-2], slice(None, None, -2)),
        ("default", lambda H: H[10:][:20], slice(10, 30)),
        ("pandas", lambda H: H.iloc[ROWS], ROWS),
        ("pandas", lambda H: H.iloc[ROWS, :], ROWS),
        ("pandas", lambda H: H.loc[ROWS], ROWS),
        ("pandas", lambda H: H.iloc[ROWS].loc[[3, 40, 8]], [3, 3, 40, 8]),
        ("pandas", lambda H: H.take(ROWS, axis=0), ROWS),
        ("pandas", lambda H: H[MASK], MASK),
        ("pandas", lambda H: H[pd.Series(MASK)], MASK),
        ("pandas", lambda H: H[10:30], slice(10, 30)),
        ("pandas", lambda H: H.head(20), slice(20)),
        ("pandas", lambda H: H.tail(20), slice(40, None)),
        ("pandas", lambda H: H.iloc[ROWS].head(4), ROWS[:4]),
        ("pandas", lambda H: H.drop(index=range(10)), slice(10, None)),
        ("pandas", lambda H: H.reindex(ROWS), ROWS),
        ("pandas", lambda H: H.sort_index(ascending=False), slice(None, None, -1)),
        ("pandas", lambda H: H.truncate(10, 29), slice(10, 30)),
        ("pandas", lambda H: H.query("index >= 10"), slice(10, None)),
        ("pandas", lambda H: H.dropna(), slice(None)),
        ("polars", lambda H: H[ROWS], ROWS),
        ("polars", lambda H: H[ROWS, :], ROWS),
        ("polars", lambda H: H[10:30], slice(10, 30)),
    ],
)
def test_row_selection_slices_the_input_to_match(container, select, rows):
    selected = classifier().fit(select(features(container)), y[rows])
    direct = classifier().fit(rbm().fit(X).transform(X[rows]), y[rows])
    assert selected.n_pretrained_layers_ == 1
    assert_allclose(selected.coefs_[0], direct.coefs_[0])


@pytest.mark.parametrize(
    "select",
    [
        lambda H: H.sample(30, random_state=0),
        lambda H: H.sort_values("rbmtransformer0"),
        lambda H: H.nlargest(30, "rbmtransformer0"),
        lambda H: H.groupby(y).head(5),
        lambda H: H[lambda frame: frame.rbmtransformer0.rank() > 10],
        lambda H: H[pd.col("rbmtransformer0").rank() > 10],
        lambda H: H.loc[pd.col("rbmtransformer0").rank() > 10],
        lambda H: H.loc[lambda frame: frame.rbmtransformer0.rank() > 10, :],
    ],
)
def test_pandas_row_selection_by_value_keeps_the_lineage(select):
    selected = select(features("pandas"))
    rows = selected.index.to_numpy()
    expected = classifier().fit(features()[rows], y[rows])
    assert_allclose(classifier().fit(selected, y[rows]).coefs_[0], expected.coefs_[0])


def test_row_selection_of_sparse_input():
    H = features(data=sparse.csr_array(X))
    selected = classifier().fit(H[ROWS], y[ROWS])
    dense = classifier().fit(features()[ROWS], y[ROWS])
    assert_allclose(selected.coefs_[0], dense.coefs_[0], atol=1e-10)


@pytest.mark.parametrize(
    "compute",
    [
        lambda H: H * 2,
        lambda H: -H,
        lambda H: H > 0.5,
        lambda H: H @ H.T,
        lambda H: H.mean(axis=0),
        lambda H: H.std(axis=1),
        lambda H: H.max(axis=1),
        np.log,
        np.asarray,
    ],
)
def test_arithmetic_gives_plain_arrays(compute):
    assert type(compute(features())) is np.ndarray


def test_reductions_give_scalars():
    H = features()
    assert {type(v) for v in (H.sum(), H.mean(), H.std(), H[0, 0])} == {np.float64}


@pytest.mark.parametrize(
    ("container", "derive"),
    [
        ("default", lambda H: H.copy()),
        ("default", lambda H: H.astype(np.float32)),
        ("default", lambda H: H.T.T),
        ("default", lambda H: H[:, :4]),
        ("default", lambda H: H[:, ::-1]),
        ("pandas", lambda H: H * 2),
        ("pandas", lambda H: H.copy()),
        ("pandas", lambda H: H.iloc[:, ::-1]),
        ("pandas", lambda H: H[list(H.columns[:4])]),
        ("polars", lambda H: H * 2),
        ("polars", lambda H: H.reverse()),
        ("polars", lambda H: H[:, :4]),
    ],
)
def test_derived_output_is_refused_unless_taken_as_fixed(container, derive):
    derived = derive(features(container))
    with pytest.raises(ValueError, match=BROKEN):
        classifier().fit(derived, y)
    assert classifier(pretrain=None).fit(derived, y).n_pretrained_layers_ == 0


@pytest.mark.parametrize("container", ["default", "pandas", "polars"])
def test_output_changed_in_place_is_refused(container):
    H = features(container)
    model = classifier().fit(H, y)
    (H.iloc if container == "pandas" else H)[7, 2] = 0.123
    with pytest.raises(ValueError, match=BROKEN):
        classifier().fit(H, y)
    with pytest.raises(ValueError, match=BROKEN):
        model.predict(H)


def test_input_changed_in_place_is_refused():
    data = X.copy()
    H = features(data=data)
    data[[0, 1]] = data[[1, 0]]
    with pytest.raises(ValueError, match="changed in place"):
        classifier().fit(H, y)


@pytest.mark.parametrize("protocol", [2, 5])
@pytest.mark.parametrize("container", ["default", "pandas", "polars"])
def test_a_pickle_holds_neither_input_nor_weights(container, protocol):
    layers = make_pipeline(rbm(), autoencoder()).set_output(transform=container)
    model = make_pipeline(layers, classifier()).fit(X, y)
    for H in layers[0].transform(X), model[:-1].transform(X), layers.transform(X)[:9]:
        content = pickle.dumps(H, protocol)
        assert_array_equal(pickle.loads(content), H)
        if protocol == 2:  # it stores bytes as text
            content = content.decode(errors="ignore").encode("latin-1", "ignore")
        values = [*X.flat, *layers[0].components_.flat]
        assert not any(value.tobytes() in content for value in values)
        assert np.asarray(H)[0, 0].tobytes() in content


@pytest.mark.parametrize("container", ["default", "pandas", "polars"])
def test_an_unpickled_output_raises_unless_used_as_fixed_features(container):
    H = pickle.loads(pickle.dumps(features(container)))
    next_layer = autoencoder().set_output(transform=container)
    for derived in H, H[:60], next_layer.fit_transform(H):
        with pytest.raises(ValueError, match=r"was pickled.*pretrain=None"):
            classifier().fit(derived, y)
        assert classifier(pretrain=None).fit(derived, y).n_pretrained_layers_ == 0


def test_asarray_lets_go_of_the_input():
    data = X.copy()
    H, reference = features(data=data), weakref.ref(data)
    del data
    assert reference() is not None
    H = np.asarray(H)
    assert reference() is None
    assert classifier().fit(H, y).n_pretrained_layers_ == 0


def test_pandas_carrier_is_an_ordinary_frame():
    index = pd.Index([f"sample{i}" for i in range(60)])
    H = features("pandas", pd.DataFrame(X, index))
    assert type(H).__name__ == "DataFrame"
    assert H.index.equals(index)
    assert not H.attrs
    assert H.loc["sample3", "rbmtransformer1"] == H.iloc[3, 1] == H.to_numpy()[3, 1]
    assert H.groupby(y).mean().shape == (3, 8)
    assert H.query("rbmtransformer0 > -1").shape == (60, 8)
    assert H.iloc[:0].shape == (0, 8)
    pd.testing.assert_frame_equal(
        pd.read_parquet(io.BytesIO(H.to_parquet())), pd.DataFrame(H)
    )
    H.loc[MASK, "label"] = 1.0
    assert H[MASK]["label"].sum() == MASK.sum()
    H = H.drop(index=index[:10])
    assert H.iloc[:5].index.equals(index[10:15])
    H.loc["new"] = H.loc["newer"] = 0.0
    assert len(H.iloc[-2:]) == 2


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frame_that_grew_in_place_can_be_indexed(library):
    H = features(library)
    if library == "pandas":
        H.loc[60] = 0.0
    else:
        H.extend(H.head(1))
    assert H[59:].shape == (2, 8)
    with pytest.raises(ValueError, match=BROKEN):
        classifier().fit(H[1:], y)


def test_polars_carrier_is_an_ordinary_frame():
    H, file = features("polars"), io.BytesIO()
    H.write_parquet(file)
    assert pl.read_parquet(file.getvalue()).equals(H)
    assert H["rbmtransformer1"][3] == H[3, 1]
    assert H.filter(MASK).shape == (MASK.sum(), 8)
    assert H[H.columns].equals(H)


@pytest.mark.parametrize("dtypes", [("f8", "f4"), ("f4", "f8")])
def test_layers_of_different_precision_form_one_chain(dtypes):
    first = rbm().fit(X.astype(dtypes[0]))
    second = autoencoder().fit(first.transform(X).astype(dtypes[1]))
    H = second.transform(first.transform(X))
    model = classifier(max_iter=30).fit(H, y)
    assert model.n_pretrained_layers_ == 2
    assert model.score(H, y) > 0.9
