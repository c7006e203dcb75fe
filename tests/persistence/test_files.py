import io
import os
import pickle
import re
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.callback import ProgressBar
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.metadata_routing import get_routing_for_object

import skdeep
from skdeep import AutoencoderTransformer, DeepMLPClassifier, RBMTransformer
from skdeep.expression import GeneScaler

X = pd.DataFrame(np.random.default_rng(0).normal(size=(23, 300))).add_prefix("gene")
y = pd.Series(["01", "2"] * 11 + ["2"])


def chain(*ahead):
    layers = RBMTransformer(7, max_iter=2), AutoencoderTransformer(4, max_iter=2)
    return make_pipeline(*ahead, *layers, DeepMLPClassifier(max_iter=2))


MODELS = {
    "chain": lambda: chain(GeneScaler()),
    "frames": lambda: chain(StandardScaler(), SelectKBest(k=50)).set_output(
        transform="pandas"
    ),
    "explicit": lambda: DeepMLPClassifier(
        pretrain=chain(GeneScaler())[:-1], random_state=np.random.RandomState(0)
    ),
    "frozen": lambda: DeepMLPClassifier(pretrain=FrozenEstimator(chain()[:-1].fit(X))),
    "search": lambda: GridSearchCV(
        chain(), {"rbmtransformer": [RBMTransformer(3)]}, cv=StratifiedKFold(2)
    ),
    "scored search": lambda: GridSearchCV(
        chain(),
        {"rbmtransformer__rule": ["cd", "pcd"]},
        cv=2,
        scoring="balanced_accuracy",
    ),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.skdeep"


def stored_arrays(path):
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        return [np.load(io.BytesIO(archive.read(name))) for name in names]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_is_the_same_and_names_no_private_module(name, path):
    model = MODELS[name]().fit(X, y)
    skdeep.save(model, path)
    loaded = skdeep.load(str(path))
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert_array_equal(
        loaded.feature_names_in_, X.columns.to_numpy(object), strict=True
    )
    assert b"skdeep._" not in path.read_bytes()
    assert b"expression._" not in path.read_bytes()
    assert list(clone(loaded).fit(X, y).classes_) == ["01", "2"]


def test_the_file_holds_no_row_basis_or_chain(path):
    skdeep.save(chain(GeneScaler()).fit(X, y), path)
    arrays = stored_arrays(path)
    assert not any(len(X) in array.shape for array in arrays)
    rows = [
        a.reshape(-1, 300)
        for a in arrays
        if a.shape[-1:] == (300,) and a.dtype.kind == "f"
    ]
    assert np.abs(np.vstack(rows)[:, None] - X.to_numpy()).max(axis=2).min() > 0.1

    rbm = RBMTransformer(7, rule="pcd", batch_size=11).partial_fit(X)
    skdeep.save(rbm, path)
    assert [a.shape for a in stored_arrays(path) if a.ndim > 1] == [(7, 300)]
    assert rbm._optimizer, "saving must not change the model"
    assert skdeep.load(path).partial_fit(X).n_iter_ == 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [[False, True], np.unique([0, 1]) > 0, [1, 2]])
def test_class_weights_keep_their_labels(labels, path):
    class_weight = dict(zip(labels, [1.0, 5.0], strict=True))
    skdeep.save(DeepMLPClassifier(class_weight=class_weight), path)
    assert skdeep.load(path).class_weight == class_weight


@pytest.mark.filterwarnings("error")
def test_metadata_requests_are_kept(path):
    weights = np.linspace(1, 9, len(X))
    with config_context(enable_metadata_routing=True):
        classifier = DeepMLPClassifier(max_iter=2, random_state=0)
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=False),
            classifier.set_fit_request(sample_weight="trust"),
        )
        skdeep.save(model.fit(X, y, trust=weights), path)
        skdeep.save(skdeep.load(path), path)
        again = clone(skdeep.load(path)).fit(X, y, trust=weights)
    assert_array_equal(again.predict_proba(X), model.predict_proba(X))


def test_automatic_metadata_requests_are_kept(path):
    with config_context(enable_metadata_routing=True):
        skdeep.save(DeepMLPClassifier().set_fit_request(X_val=False), path)
        routing = get_routing_for_object(skdeep.load(path))
    assert routing.consumes("fit", ["sample_weight", "X_val"]) == {"sample_weight"}


def test_nested_meta_estimators_after_a_layer_are_saved(path):
    calibrated = CalibratedClassifierCV(DeepMLPClassifier(max_iter=2), cv=2)
    model = make_pipeline(RBMTransformer(4), GridSearchCV(calibrated, {}, cv=2))
    with pytest.warns(UserWarning, match="trusted=") as caught:
        skdeep.save(model.fit(X, y), path)
    loaded = skdeep.load(path, trusted=re.findall("'(.+?)'", str(caught[0].message)))
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_callbacks_are_left_behind(path):
    skdeep.save(RBMTransformer().set_callbacks(ProgressBar()), path)
    assert b"ProgressBar" not in path.read_bytes()


def test_other_code_needs_trust(path):
    with pytest.warns(UserWarning, match="trusted="):
        skdeep.save(FunctionTransformer(os.getcwd), path)
    with pytest.raises(ValueError, match=r"getcwd.*could run any code"):
        skdeep.load(path)
    assert (
        skdeep.load(path, trusted=[f"{os.getcwd.__module__}.getcwd"]).func is os.getcwd
    )
    with pytest.raises(TypeError, match="lambda"):
        skdeep.save(FunctionTransformer(lambda x: x), path)


def stamped(content, version):
    buffer = io.BytesIO(content)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.comment = b"skdeep model, format %d" % version
    return buffer.getvalue()


def test_newer_foreign_and_damaged_files_are_refused(path):
    skdeep.save(RBMTransformer(7).fit(X), path)
    whole = path.read_bytes()
    path.write_bytes(stamped(whole, 2))
    with pytest.raises(ValueError, match=r"format 2.*Upgrade"):
        skdeep.load(path)

    flipped = bytearray(whole)
    flipped[whole.index(b"(7, 300)") + 500] ^= 1
    no_estimator = {"model": {"__skdeep__": "skdeep.load", "state": {}}}
    for content in (
        b"",
        whole[: len(whole) // 2],
        flipped,
        pickle.dumps(RBMTransformer()),
        skops.io.dumps(StandardScaler()),
        stamped(skops.io.dumps(no_estimator), 1),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"model\.skdeep is damaged"):
            skdeep.load(path)


def test_a_failed_save_leaves_the_earlier_file(path, monkeypatch):
    skdeep.save(RBMTransformer(3), path)
    path.chmod(0o600)
    skdeep.save(RBMTransformer(4), path)
    assert path.stat().st_mode & 0o777 == 0o600

    def fill_the_disk(_):
        raise OSError("No space left")

    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        skdeep.save(RBMTransformer(5), path)
    assert list(path.parent.iterdir()) == [path]
    assert skdeep.load(path).n_components == 4


def test_mistaken_arguments(path):
    with pytest.raises(TypeError, match="estimator first"):
        skdeep.save(path, RBMTransformer())
    with pytest.raises(FileNotFoundError, match="no folder"):
        skdeep.save(RBMTransformer(), path / "inside")


def test_skops_loads_on_use_and_its_extra_is_named():
    script = (
        "import sys, skdeep; assert 'skops' not in sys.modules;"
        "sys.modules['skops'] = None; skdeep.load('model')"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "'save' extra" in run.stderr
