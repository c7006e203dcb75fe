"""Progress, through scikit-learn's callbacks and `verbose`."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.callback import FitCallback, ProgressBar, ScoringMonitor
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from small_models import (
    NETWORKS,
    autoencoder,
    blobs,
    classifier,
    output,
    partial_fit,
    rbm,
    regressor,
)

from skdeep import DBNClassifier

X, y = blobs()
X_VAL, Y_VAL = blobs(seed=1)
WEIGHTS = np.linspace(0.1, 5, len(y))

pytestmark = pytest.mark.filterwarnings("error")
every_network = pytest.mark.parametrize("make", NETWORKS)


class Recorder(FitCallback):
    def __init__(self, stop_after=np.inf):
        self.stop_after, self.events, self.snapshots = stop_after, [], []

    def setup(self, estimator, context):
        self.events.append("setup")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(f"begin {context.task_name}")

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.events.append(f"end {context.task_name}")
        if context.task_name == "epoch":
            self.snapshots.append(fitted_estimator)
        return len(self.snapshots) >= self.stop_after

    def teardown(self, estimator, context):
        self.events.append("teardown")


def events(n_epochs):
    epochs = n_epochs * ["begin epoch", "end epoch"]
    return ["setup", "begin fit", *epochs, "end fit", "teardown"]


@every_network
@pytest.mark.parametrize("n_epochs", [0, 3])
def test_each_epoch_is_a_task(make, n_epochs):
    recorder = Recorder()
    model = make(max_iter=n_epochs).set_callbacks(recorder).fit(X, y)
    partial_fit(model, X, y)
    assert recorder.events == events(n_epochs) + events(1)


@every_network
@pytest.mark.parametrize("n_features", [12, 2000])
def test_a_callback_sees_each_epochs_model_and_can_stop(make, n_features):
    (X, y), recorder = blobs(n_features=n_features), Recorder(stop_after=3)
    model = make(schedule="constant", max_iter=50).set_callbacks(recorder).fit(X, y)
    assert recorder.events == events(3)
    assert [each.n_iter_ for each in recorder.snapshots] == [1, 2, 3]
    assert_array_equal(output(recorder.snapshots[-1], X), output(model, X))
    one_epoch = make(schedule="constant", max_iter=1).fit(X, y)
    assert_allclose(output(recorder.snapshots[0], X), output(one_epoch, X), atol=1e-8)


def test_a_stop_while_the_head_trains_ends_the_fit():
    model = classifier(pretrain=rbm(), head_iter=5).set_callbacks(Recorder(2))
    assert (len(model.fit(X, y).head_loss_curve_), model.n_iter_) == (2, 0)


def test_snapshots_of_the_head_phase_have_the_pretrained_layers():
    recorder = Recorder()
    model = classifier(pretrain=rbm(), head_iter=2, alpha=0.1, max_norm=0.1)
    pretrained = model.set_callbacks(recorder).fit(X, y).pretrain_.components_.T
    assert_allclose(recorder.snapshots[1].coefs_[0], pretrained)
    assert not np.allclose(recorder.snapshots[2].coefs_[0], pretrained)


def test_a_failed_fit_tears_callbacks_down():
    recorder = Recorder()
    with pytest.raises(ValueError, match="NaN"):
        rbm().set_callbacks(recorder).fit(np.nan * X)
    assert recorder.events == ["setup", "teardown"]


@pytest.mark.parametrize("is_chained", [False, True])
def test_scoring_monitor(is_chained):
    monitor = ScoringMonitor(scoring_train="neg_log_loss")
    last = classifier(pretrain="auto" if is_chained else rbm(), head_iter=2)
    last.set_callbacks(monitor)
    model = make_pipeline(rbm(), last) if is_chained else last
    model.fit(X, y)
    log = monitor.get_logs().train_scores_as_pandas.query("task_name == 'epoch'")
    assert len(log) == 7
    loss = -model.predict_log_proba(X)[np.arange(60), y].mean()
    assert log["neg_log_loss"].iloc[-1] == pytest.approx(-loss)


@pytest.mark.parametrize(
    "model",
    [
        classifier(early_stopping=True, tol=0.9, n_iter_no_change=1),
        classifier(pretrain=make_pipeline(rbm(), autoencoder()), head_iter=2),
        make_pipeline(rbm(), classifier()),
        GridSearchCV(make_pipeline(rbm(), classifier()), {}, cv=2),
    ],
    ids=["stopped", "explicit", "chain", "search"],
)
def test_progress_bar(model, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    model.set_callbacks(ProgressBar(max_propagation_depth=None)).fit(X, y)
    bars = capsys.readouterr().out.splitlines()
    assert any("DeepMLPClassifier" in bar for bar in bars)
    assert any("RBMTransformer" in bar for bar in bars) == ("RBM" in repr(model))
    assert all("100%" in bar for bar in bars)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@every_network
def test_verbose_shows_a_bar(make, capsys):
    make().fit(X, y)
    assert capsys.readouterr() == ("", "")
    make(verbose=True).fit(X, y)
    last = capsys.readouterr().err.split("\r")[-1]
    assert last.startswith(f"{make.__name__} [###")
    assert "epoch 5/5" in last
    assert last.endswith("\n")


@pytest.mark.parametrize("is_chained", [False, True])
@pytest.mark.parametrize("make", [classifier, lambda: DBNClassifier((6,), max_iter=3)])
def test_scoring_monitor_logs_validation_scores(make, is_chained):
    weights = {"sample_weight_val": WEIGHTS}
    with config_context(enable_metadata_routing=True):
        monitor = ScoringMonitor(scoring_val="neg_log_loss")
        last = make().set_callbacks(monitor)
        model = make_pipeline(StandardScaler(), rbm(), last) if is_chained else last
        model.fit(X, y, X_val=X_VAL, y_val=Y_VAL, **weights)
    log = monitor.get_logs().val_scores_as_pandas.query("task_name == 'epoch'")
    expected = log_loss(Y_VAL, model.predict_proba(X_VAL), sample_weight=WEIGHTS)
    assert len(log) == last.n_iter_ + len(last.head_loss_curve_)
    assert log["neg_log_loss"].iloc[-1] == pytest.approx(-expected)


@pytest.mark.parametrize("is_routed", [False, True])
@pytest.mark.parametrize(
    "fit", [lambda model, *data, **weights: model.fit(*data, **weights), partial_fit]
)
def test_scoring_monitor_gets_sample_weight(fit, is_routed):
    with config_context(enable_metadata_routing=is_routed):
        monitor = ScoringMonitor(scoring_train="neg_log_loss")
        model = fit(classifier().set_callbacks(monitor), X, y, sample_weight=WEIGHTS)
    scores = monitor.get_logs().train_scores_as_pandas["neg_log_loss"]
    expected = log_loss(y, model.predict_proba(X), sample_weight=WEIGHTS)
    assert scores.iloc[-1] == pytest.approx(-expected)


@pytest.mark.parametrize("make", [classifier, regressor])
def test_weights_and_validation_set_are_requested_automatically(make):
    metadata = {"sample_weight": WEIGHTS, "X_val": X_VAL, "y_val": Y_VAL}
    expected = make().fit(X, y, **metadata)
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(make()).fit(X, y, **metadata)
        score = model.score(X, y, sample_weight=WEIGHTS)
        unweighted = make_pipeline(
            StandardScaler(with_mean=False, with_std=False),
            make().set_fit_request(sample_weight=False),
        ).fit(X, y, **metadata)
    assert model[-1].validation_loss_curve_ == expected.validation_loss_curve_ != []
    assert score == expected.score(X, y, sample_weight=WEIGHTS)
    assert_array_equal(output(unweighted, X), output(make().fit(X, y), X))


@every_network
@pytest.mark.parametrize("is_routed", [False, True])
def test_a_misspelled_fit_argument_raises(make, is_routed):
    with (
        config_context(enable_metadata_routing=is_routed),
        pytest.raises(TypeError, match="sample_wieght"),
    ):
        make().fit(X, y, sample_wieght=WEIGHTS)
