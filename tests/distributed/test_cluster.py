"""Training and searching on two worker processes."""

import tracemalloc
from contextlib import contextmanager

import anndata
import dask.array as da
import h5py
import joblib
import numpy as np
import pytest
import zarr
from numpy.dtypes import StringDType
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.callback import FitCallback
from sklearn.datasets import load_digits
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from small_models import autoencoder, blobs, classifier, output, rbm, regressor

import skdeep
from skdeep.distributed import DataParallel, _rounds, _worker
from skdeep.expression import GeneScaler

pytestmark = pytest.mark.usefixtures("client")

X, y = blobs((100, 100, 100, 100))
X, y = X[y.argsort()], np.sort(y)
CHUNKED = da.from_array(X, (50, -1))
NEW, NEW_LABELS = blobs((50, 50, 50, 50), seed=1)


def fit(model, X=CHUNKED, y=y, **settings):
    return DataParallel(model, **{"sync_every": 8, **settings}).fit(X, y)


def stack():
    layers = rbm(max_iter=2), autoencoder(max_iter=2)
    return make_pipeline(StandardScaler(), *layers, classifier(max_iter=3))


def assert_same(first, second):
    assert_array_equal(output(first, NEW), output(second, NEW))


@pytest.fixture(scope="module")
def chain(client):
    return fit(stack(), y=np.array(list("abcd"), object)[y], sample_size=40)


class AtEpoch(FitCallback):
    """A callback that does something after an epoch."""

    def __init__(self, epoch, action):
        self.epoch, self.action, self.count = epoch, action, 0

    def on_fit_task_end(self, estimator, context):
        self.count += context.task_name == "epoch"
        if context.task_name == "epoch" and self.count == self.epoch:
            self.action()


def test_searches_give_the_same_scores():
    model, grid = stack(), {"rbmtransformer__rule": ["cd", "reba"]}
    options = {"cv": 2, "n_jobs": -1, "scoring": "neg_log_loss"}

    def search():
        found = GridSearchCV(model, grid, **options).fit(X, y)
        folds = cross_validate(model, X, y, return_estimator=True, **options)
        assert [each[-1].n_pretrained_layers_ for each in folds["estimator"]] == [2, 2]
        assert folds["estimator"][0].score(X, y) > 0.5
        return [*found.cv_results_["mean_test_score"], *folds["test_score"]]

    with joblib.parallel_config("sequential"):
        expected = search()
    with joblib.parallel_config("dask"):
        assert_allclose(search(), expected, rtol=1e-12)


def test_a_chain_is_an_ordinary_model(chain, tmp_path):
    model = chain.estimator_
    assert model[-1].n_pretrained_layers_ == 2
    assert repr(model) == repr(stack())
    assert model.score(NEW, np.array(list("abcd"))[NEW_LABELS]) > 0.9
    for each in (model, chain):
        skdeep.save(each, tmp_path / "model.skdeep")
        assert_same(skdeep.load(tmp_path / "model.skdeep"), model)
    other = clone(model[:-1]).fit(X)
    with pytest.raises(ValueError, match="have changed"):
        model[-1].predict(other.transform(X))


def test_the_standard_scaler_sees_every_row(chain):
    found, expected = chain.estimator_[0], StandardScaler().fit(X)
    for name in ("mean_", "scale_", "n_samples_seen_"):
        assert_allclose(getattr(found, name), getattr(expected, name))


def test_outputs_are_lazy(chain):
    layer, numbers = fit(rbm(max_iter=1)), fit(regressor(max_iter=1), y=X[:, :2])
    cases = [(chain, "predict"), (chain, "predict_proba")]
    for model, name in [*cases, (layer, "transform"), (numbers, "predict")]:
        lazy, expected = getattr(model, name)(CHUNKED), getattr(model, name)(X)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        found = lazy.compute()
        assert type(found) is np.ndarray
        assert found.ravel().tolist() == pytest.approx(expected.ravel().tolist())
    for model, targets in [(layer, None), (numbers, X[:, :2])]:
        expected = model.estimator_.score(X, targets)
        assert model.score(CHUNKED, targets) == pytest.approx(expected)
    with pytest.raises(ValueError, match="X has 5 features"):
        chain.predict(CHUNKED[:, :5])


@pytest.mark.parametrize("digits", [range(10), [3, 8]], ids=["ten", "two"])
def test_chunks_of_one_class_each_cost_no_accuracy(digits):
    images, labels = load_digits(return_X_y=True)
    rows = np.flatnonzero(np.isin(labels, digits))
    train, test = rows[::2][labels[rows[::2]].argsort()], rows[1::2]
    sizes = tuple(np.unique(labels[train], return_counts=True)[1].tolist())
    model, data = classifier(max_iter=10), da.from_array(images[train], (sizes, -1))
    shared = DataParallel(model).fit(data, labels[train])
    local = model.fit(images[train], labels[train]).score(images[test], labels[test])
    assert shared.n_shards_ == 2
    assert shared.score(images[test], labels[test]) > local - 0.015


@pytest.mark.parametrize(
    "model",
    [
        rbm(),
        rbm(rule="reba", momentum=0),
        rbm(rule="pcd"),
        autoencoder(tied=True, noise=0.1),
        regressor(solver="adam", learning_rate=0.01),
    ],
    ids=["cd", "reba", "pcd", "tied", "adam"],
)
def test_each_network_learns_as_it_does_alone(model):
    old, new = (X > 0) * 1.0, (NEW > 0) * 1.0
    target, truth = 1e3 + old[:, 0], 1e3 + new[:, 0]
    start, end = (
        clone(model).set_params(max_iter=n).fit(old, target).score(new, truth)
        for n in (0, 5)
    )
    found = fit(model, da.from_array(old, (50, -1)), target).score(new, truth)
    assert found > start + 0.8 * (end - start) > start


def test_pretrain_trains_on_all_rows_and_the_head_alone():
    pretrain = make_pipeline(StandardScaler(), rbm(max_iter=2, random_state=None))
    model = classifier(pretrain=pretrain, head_iter=2, max_iter=0)
    first, second = (fit(model, sample_size=20).estimator_ for _ in range(2))
    assert repr(first) == repr(model)
    assert first.pretrain_[0].n_samples_seen_ == len(X)
    assert_array_equal(first.coefs_[0], first.pretrain_[1].components_.T)
    assert first.score(NEW, NEW_LABELS) > 0.9
    assert_same(first, second)


def test_frozen_layers_are_fine_tuned_as_they_are():
    layer = rbm().fit(NEW)
    model = fit(make_pipeline(FrozenEstimator(layer), classifier())).estimator_
    assert model[0].estimator is layer
    assert model[1].n_pretrained_layers_ == 1


def test_classes_are_balanced_across_shards():
    # With nothing to go by, the model learns the weighted share of each class.
    labels, noise = np.arange(400) >= 350, da.from_array(X[:, :1] * 0, (50, -1))
    for weight, share in [(None, 1 / 8), ("balanced", 1 / 2)]:
        model = classifier(class_weight=weight, learning_rate=0.02)
        found = fit(model, noise, labels, sync_every=2, sample_size=40)
        assert found.predict_proba([[0.0]])[0, 1] == pytest.approx(share, abs=0.06)


def test_the_sample_is_small_and_has_rare_classes_and_extremes(monkeypatch):
    values, labels = np.abs(X) / 100, np.where(np.arange(400) == 77, 9, y)
    values[123, 4] = 50
    model = make_pipeline(rbm(max_iter=1), classifier(max_iter=1))
    sizes, run = [], skdeep.RBMTransformer._run
    spy = lambda self, X, *more, **options: (  # noqa: E731
        sizes.append(len(X)) or run(self, X, *more, **options)
    )
    monkeypatch.setattr(skdeep.RBMTransformer, "_run", spy)
    found = fit(model, da.from_array(values, (50, -1)), labels, sample_size=8)
    assert sizes[0] <= 8 + 2 * (5 + 2)
    assert found.classes_.tolist() == [0, 1, 2, 3, 9]
    assert found.estimator_[0].visible_ == "gaussian"


def test_early_stopping_holds_rows_out_of_training():
    rng = np.random.default_rng(0)
    noise = da.from_array(rng.normal(size=(200, 300)), (50, -1))
    model = classifier(early_stopping=True, n_iter_no_change=3, max_iter=30)
    found = fit(model, noise, rng.integers(2, size=200)).estimator_
    assert found.n_iter_ < 30
    assert found.loss_curve_[-1] < 0.3 and found.validation_loss_curve_[-1] > 0.6


@pytest.mark.parametrize(("n_shards", "is_short"), [(2, False), (4, False), (8, True)])
def test_few_shards_that_differ_pool_their_chunks(monkeypatch, n_shards, is_short):
    counts, close = [], _rounds.Rounds.close
    monkeypatch.setattr(
        _rounds.Rounds,
        "close",
        lambda self: (counts.append(self._n_rounds), close(self)),
    )
    rows = (y + np.arange(len(y)) % 2 * 4).argsort()  # each class is in two chunks
    model, data = classifier(batch_size=4), da.from_array(X[rows], (50, -1))
    shared = fit(model, data, y[rows], n_shards=n_shards, sync_every="auto")
    assert (counts[0] > 1) == is_short
    assert shared.score(NEW, NEW_LABELS) > 0.9


def test_the_model_is_the_same_wherever_the_chunks_are(client, tmp_path):
    model = classifier(max_iter=2)
    expected = fit(model, n_shards=4)
    CHUNKED.to_zarr(tmp_path / "X.zarr")
    one_worker = CHUNKED.persist(workers=[min(client.nthreads())])
    tiles = da.from_array(X, (50, 5))
    recut = da.from_array(X, (200, 6)).rechunk((50, -1), method="p2p")
    for data in (da.from_zarr(tmp_path / "X.zarr"), one_worker, tiles, recut):
        assert_same(fit(model, data, da.from_array(y, 70), n_shards=4), expected)


@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
def test_sparse_counts_on_disk(kind, tmp_path):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(0.3, 1, (4, 60))[y]).astype(np.int32)
    cells, path = anndata.AnnData(sparse.csr_matrix(counts)), tmp_path / f"cells.{kind}"
    getattr(cells, f"write_{kind}")(path)
    store = h5py.File(path) if kind == "h5ad" else zarr.open(path, mode="r")
    data = anndata.experimental.read_elem_lazy(store["X"], chunks=(100, -1))
    model = make_pipeline(GeneScaler(), rbm(max_iter=2), classifier(max_iter=3))
    found = fit(model, data, sample_size=100)
    dense = fit(model, da.from_array(counts, (100, -1)), sample_size=100)
    assert found.score(data, y) > 0.95
    assert_allclose(output(found, counts), output(dense, counts), atol=1e-3)


def test_memory_is_a_small_part_of_the_matrix(client, tmp_path):
    data = da.random.default_rng(0).random((40_000, 1000), chunks=(1000, -1))

    @contextmanager
    def peaks():
        found = []
        client.run(tracemalloc.start)
        tracemalloc.start()
        yield found
        found += [tracemalloc.get_traced_memory()[1]]
        found += [
            peak for _, peak in client.run(tracemalloc.get_traced_memory).values()
        ]
        tracemalloc.stop()
        client.run(tracemalloc.stop)

    with peaks() as found:
        fit(rbm(max_iter=1), data, None, sample_size=200, sync_every="auto")
    assert max(found) < data.nbytes / 5
    assert not any(client.run(lambda: len(_worker._staged)).values())


def test_an_interrupted_fit_resumes(tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    def run(callback, labels=y):
        model = make_pipeline(rbm(rule="pcd", max_iter=2), classifier(max_iter=4))
        model[-1].set_callbacks(callback)
        with skdeep.checkpoints(tmp_path):
            return fit(model, y=labels, sample_size=8)

    expected = run(AtEpoch(None, None))
    with pytest.raises(KeyboardInterrupt):
        run(AtEpoch(3, interrupt))
    assert_same(run(counter := AtEpoch(None, None)), expected)
    assert counter.count == 1

    with pytest.raises(KeyboardInterrupt):
        run(AtEpoch(3, interrupt))
    run(counter := AtEpoch(None, None), np.where(np.arange(400) == 120, 0, y))
    assert counter.count == 4


@pytest.mark.parametrize(
    ("model", "data", "labels", "message"),
    [
        (rbm(), da.where(da.equal(CHUNKED, X[333, 1]), np.nan, CHUNKED), None, "NaN"),
        (classifier(), CHUNKED, np.where(np.arange(400) == 260, None, "a"), "row 250"),
        (classifier(), CHUNKED, X[:, 0], "Unknown label type"),
        (classifier(), CHUNKED, 0 * y, "only one class"),
        (regressor(), CHUNKED, np.where(np.arange(400) == 9, np.nan, y), "NaN"),
        (regressor(), CHUNKED.map_blocks(lambda x: x[1:]), y, "inconsistent numbers"),
        (regressor(learning_rate=1e3), CHUNKED, y, "diverged in epoch 1"),
    ],
    ids=[
        "nan",
        "missing",
        "continuous",
        "one class",
        "nan target",
        "sizes",
        "diverges",
    ],
)
def test_bad_values_are_named(model, data, labels, message):
    trainer = DataParallel(model, sample_size=8)
    with pytest.raises(ValueError, match=message):
        trainer.fit(data, labels)
    assert not hasattr(trainer, "estimator_")


@pytest.mark.parametrize("source", ["numpy", "zarr", "dask", "persisted"])
def test_string_dtype_labels_give_the_same_model(source, tmp_path):
    labels = np.array(["a", "bb", "é", "d" * 40])[y]
    strings = labels.astype(StringDType())
    stored = zarr.create_array(tmp_path / "y.zarr", data=strings, chunks=(70,))
    lazy = da.from_zarr(stored)
    sources = {"numpy": strings, "zarr": stored, "dask": lazy}
    given = lazy.persist() if source == "persisted" else sources[source]
    last = classifier(max_iter=2, early_stopping=True, class_weight={"bb": 2})
    model = make_pipeline(GeneScaler(), last)
    found, expected = fit(model, y=given), fit(model, y=labels)
    assert_same(found, expected)
    assert_array_equal(found.predict(CHUNKED).compute(), expected.predict(X))
    assert found.score(CHUNKED, given) == expected.score(CHUNKED, labels)
    skdeep.save(found, tmp_path / "model.skdeep")
    assert_same(skdeep.load(tmp_path / "model.skdeep"), expected)


def test_missing_string_dtype_labels_are_rejected_or_skipped():
    labels = np.array(list("abcd"), object)[y]
    labels[260] = None
    strings = da.from_array(labels.astype(StringDType(na_object=None)), 70)
    with pytest.raises(ValueError, match="1 missing labels"):
        fit(classifier(), y=strings)
    model = make_pipeline(GeneScaler(), rbm(max_iter=1))
    assert_same(fit(model, y=strings), fit(model, y=labels))
