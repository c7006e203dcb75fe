"""However many parts threads share a step in, it is the same step."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from small_models import autoencoder, classifier, output, rbm, regressor

from skdeep import DeepAutoencoder

MODELS = {
    "cd": rbm(n_components=67, sample_visible=True, sparsity=0.1),
    "pcd": rbm(n_components=67, rule="pcd", k=2),
    "reba": rbm(n_components=67, rule="reba", k=2),
    "linear reba": rbm(n_components=67, rule="reba", visible="gaussian"),
    "autoencoder": autoencoder(n_components=67, tied=True, noise=0.2, sparsity=0.1),
    "classifier": classifier(hidden_layer_sizes=(67, 33), max_norm=0.5),
    "regressor": regressor(input_dropout=0.2, solver="adam", early_stopping=True),
    "deep autoencoder": DeepAutoencoder((67, 3), max_iter=2, random_state=0),
}


@pytest.mark.parametrize("short_row", [0, 100, 1000], ids=["shared", "mixed", "copies"])
@pytest.mark.parametrize("name", MODELS)
def test_five_parts_train_as_one_does(name, short_row, monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.random((150, 131)) * (rng.random((150, 131)) < 0.2), np.arange(150) % 3
    monkeypatch.setattr("skdeep._engine.threads._SHORT_ROW", short_row)

    def fit(n_parts):
        for module in "rbm", "network":
            target = f"skdeep._engine.{module}.count_parts"
            monkeypatch.setattr(target, lambda *_: n_parts)
        return output(clone(MODELS[name]).fit(X, y), X)

    assert_allclose(fit(5), fit(1), atol=1e-8)
