import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdeep import AutoencoderTransformer, DeepMLPClassifier, RBMTransformer
from skdeep.plot import (
    EmbeddingDisplay,
    MarkerDisplay,
    TrainingCurveDisplay,
    WeightsDisplay,
)

CLASSES = ["$\\oops$", "_hidden"]  # a broken formula, and what legends skip
y = np.tile(CLASSES, 20)
X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 12))).add_prefix("$g_$")
X.loc[y == CLASSES[0], "$g_$3"] += 5
X.loc[y == CLASSES[1], "$g_$8"] += 5


@pytest.fixture(autouse=True)
def close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def layers():
    return (
        StandardScaler(),
        RBMTransformer(8, random_state=0),
        AutoencoderTransformer(5, random_state=0),
    )


@pytest.fixture(scope="module")
def model():
    return make_pipeline(*layers(), DeepMLPClassifier(random_state=0)).fit(X, y)


def test_each_network_has_a_panel_with_its_losses(model):
    display = TrainingCurveDisplay.from_estimator(model)
    for panel, step in zip(display.ax_, model[1:], strict=True):
        assert type(step).__name__ in panel.get_title()
        assert_array_equal(panel.lines[0].get_ydata(), step.loss_curve_)
    with pytest.raises(ValueError, match="3 axes"):
        display.plot(plt.subplots()[1])


def test_curves_reach_into_pretrain_and_show_validation():
    pretrain = make_pipeline(*layers())
    model = DeepMLPClassifier(pretrain=pretrain, early_stopping=True).fit(X, y)
    *_, last = panels = TrainingCurveDisplay.from_estimator(model).ax_
    assert len(panels) == 3
    assert_array_equal(last.lines[1].get_ydata(), model.validation_loss_curve_)


def test_embedding_shows_the_fine_tuned_features(model):
    ax, held_out = plt.subplots()[1], np.arange(40) < 10
    display = EmbeddingDisplay.from_estimator(model, X, y, held_out=held_out, ax=ax)
    features = model[-1].hidden_features(model[:-1].transform(X))
    assert_allclose(display.embedding, PCA(2).fit_transform(features), atol=1e-6)
    assert [len(points.get_offsets()) for points in ax.collections] == [15, 5, 15, 5]
    assert len(ax.get_legend().get_texts()) == 2
    display.figure_.canvas.draw()


def test_embedding_of_transformers_alone(model):
    display = EmbeddingDisplay.from_estimator(model[:-1], X)
    assert display.embedding.shape == (40, 2)
    assert display.ax_.get_legend() is None


def test_heat_map_groups_the_samples_under_their_markers(model):
    display = MarkerDisplay.from_estimator(model, X, y, n_genes=1)
    assert display.genes == ["$g_$3", "$g_$8"]
    halves = display.im_.get_array().reshape(2, 2, 20).mean(axis=2)
    assert_array_equal(np.sign(halves), [[1, -1], [-1, 1]])
    display.figure_.canvas.draw()
    assert len(MarkerDisplay.from_estimator(model, X, y, n_genes=99).genes) == 12


def test_weights_are_the_fine_tuned_ones_where_there_are_any(model):
    tuned = WeightsDisplay.from_estimator(model, shape=(3, 4))
    assert_array_equal(tuned.images.reshape(8, 12), model[-1].coefs_[0].T)
    assert tuned.im_.get_array().shape == (3 * 4 - 1, 3 * 5 - 1)
    padded = WeightsDisplay.from_estimator(model[:-1], n_units=2).images
    assert_array_equal(padded.reshape(2, 16)[:, :12], model[1].components_[:2])
    with pytest.raises(ValueError, match="12 inputs"):
        WeightsDisplay.from_estimator(model, shape=(5, 5))


def test_the_missing_extra_is_named(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="'plot' extra"):
        TrainingCurveDisplay.from_estimator(model)
