"""An interrupted fit goes on to the model that it would have been."""

import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from small_models import autoencoder, blobs, classifier, output, rbm, regressor

import skdeep
from skdeep._engine.loop import Passes

X, y = blobs()
WIDE, _ = blobs(n_features=4000)
MODELS = {
    "pcd": (rbm(rule="pcd"), X),
    "tied": (autoencoder(tied=True, noise=0.2), X),
    "adam": (regressor(solver="adam"), X),
    "stopping": (
        classifier(early_stopping=True, n_iter_no_change=3, tol=0.5, max_iter=50),
        X,
    ),
    "plateau": (classifier(schedule="plateau", tol=0.9, max_iter=8), X),
    "row space": (make_pipeline(rbm(max_iter=30), classifier(max_iter=30)), WIDE),
    "phases": (classifier(pretrain=rbm(), head_iter=3), X),
    "beliefs": (skdeep.DBNClassifier((6, 5), max_iter=4, random_state=0), X),
    "deep": (skdeep.DeepAutoencoder((4,), max_iter=5, random_state=0), X),
}


@pytest.fixture
def epochs(monkeypatch):
    """Counts the epochs that run, and interrupts the one after `limit`."""

    class Counter:
        count, limit = 0, np.inf

        @contextmanager
        def interrupted_after(self, limit):
            self.count, self.limit = 0, limit
            with pytest.raises(KeyboardInterrupt):
                yield
            self.count, self.limit = 0, np.inf

    counter, train = Counter(), Passes.train

    def counted(*arguments):
        if counter.count >= counter.limit:
            raise KeyboardInterrupt
        counter.count += 1
        return train(*arguments)

    monkeypatch.setattr(Passes, "train", counted)
    return counter


def fit(model, folder, X=X, y=y):
    with skdeep.checkpoints(folder):
        return clone(model).fit(X, y)


@pytest.mark.parametrize("name", MODELS)
def test_only_the_missing_epochs_run(name, epochs, tmp_path):
    model, data = MODELS[name]
    expected, total = clone(model).fit(data, y), epochs.count
    for done in (1, total - 2):
        with epochs.interrupted_after(done):
            fit(model, tmp_path, data)
        resumed = fit(model, tmp_path, data)
        assert epochs.count == total - done
        assert_array_equal(output(resumed, data), output(expected, data))
        for curve in ("loss_curve_", "head_loss_curve_", "validation_loss_curve_"):
            assert getattr(resumed, curve, None) == getattr(expected, curve, None)
        assert not list(tmp_path.iterdir())


def test_a_fit_without_a_seed_resumes_and_the_next_one_differs(epochs, tmp_path):
    model = rbm(random_state=None)
    with epochs.interrupted_after(3):
        fit(model, tmp_path)
    resumed = fit(model, tmp_path)
    assert epochs.count == 2
    assert resumed.loss_curve_ != fit(model, tmp_path).loss_curve_


@pytest.mark.parametrize("change", ["rows", "labels", "dropout", "max_iter"])
def test_another_fit_starts_afresh_and_leaves_the_checkpoint(change, epochs, tmp_path):
    with epochs.interrupted_after(3):
        fit(classifier(), tmp_path)
    model, data = {
        "rows": (classifier(), (X[::-1], y)),
        "labels": (classifier(), (X, y[::-1])),
        "dropout": (classifier(dropout=0.1), (X, y)),
        "max_iter": (classifier(max_iter=6), (X, y)),
    }[change]
    assert fit(model, tmp_path, *data).loss_curve_ == model.fit(*data).loss_curve_
    epochs.count = 0
    fit(classifier(), tmp_path)
    assert epochs.count == 2


def test_a_damaged_checkpoint_is_named(epochs, tmp_path):
    with epochs.interrupted_after(3):
        fit(rbm(), tmp_path)
    (path,) = tmp_path.glob("*.checkpoint")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match=f"{path.name} is damaged"):
        fit(rbm(), tmp_path)


KILLED_FIT = """
import os, sys, skdeep
from small_models import blobs, classifier

renames = iter(range(3, -1, -1))  # the seed's, two epochs', and one that never happens
rename = os.replace
os.replace = lambda *paths: rename(*paths) if next(renames) else os.kill(os.getpid(), 9)
with skdeep.checkpoints(sys.argv[1]):
    classifier().fit(*blobs())
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
def test_a_process_killed_while_it_writes_leaves_the_epoch_before(epochs, tmp_path):
    expected = classifier().fit(X, y)  # which also fills the compile cache
    tests = Path(__file__).parents[1]
    killed = subprocess.run([sys.executable, "-c", KILLED_FIT, tmp_path], cwd=tests)
    assert killed.returncode == -signal.SIGKILL
    epochs.count = 0
    assert fit(classifier(), tmp_path).loss_curve_ == expected.loss_curve_
    assert epochs.count == 3
