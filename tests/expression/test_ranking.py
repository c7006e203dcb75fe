import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdeep import AutoencoderTransformer, DeepMLPClassifier, RBMTransformer
from skdeep.expression import GeneScaler, make_classifier, rank_genes


def planted():
    """In class c, the genes "up_c" and "down_c" are shifted."""
    rng = np.random.default_rng(0)
    y = np.repeat(["a", "b", "c"], 30)
    X = pd.DataFrame(rng.normal(8, 1, (90, 150))).add_prefix("g")
    X.insert(3, "flat", 1.0)
    for name in "abc":
        X[f"up_{name}"] = rng.normal(8, 1, 90) + 4 * (y == name)
        X[f"down_{name}"] = rng.normal(8, 1, 90) - 4 * (y == name)
    return X, y


def rbm():
    return RBMTransformer(32, random_state=0)


def clf(**parameters):
    return DeepMLPClassifier(random_state=0, **parameters)


MODELS = {
    "default": lambda: make_classifier(random_state=0),
    "bare": clf,
    "two layers": lambda: make_pipeline(
        StandardScaler(), rbm(), AutoencoderTransformer(16, random_state=0), clf()
    ),
    "explicit": lambda: clf(pretrain=make_pipeline(GeneScaler(), rbm())),
    "fixed features": lambda: make_pipeline(GeneScaler(), rbm(), clf(pretrain=None)),
    "frames": lambda: make_pipeline(GeneScaler(), rbm(), clf()).set_output(
        transform="pandas"
    ),
    "selection": lambda: make_pipeline(GeneScaler(), SelectKBest(k=40), rbm(), clf()),
    "frozen": lambda: make_pipeline(
        FrozenEstimator(make_pipeline(GeneScaler(), rbm()).fit(*planted())), clf()
    ),
    "search": lambda: GridSearchCV(
        make_classifier(random_state=0), {"rbm__rule": ["reba"]}, cv=2
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_planted_genes_lead_with_their_signs(name):
    X, y = planted()
    scores = rank_genes(MODELS[name]().fit(X, y), X)
    assert scores.idxmax().to_dict() == {c: f"up_{c}" for c in "abc"}
    assert scores.idxmin().to_dict() == {c: f"down_{c}" for c in "abc"}
    assert sorted(scores.index) == sorted(X.columns)
    assert set(scores.index[:6]) == set(X.columns[-6:])
    assert_allclose(scores.loc["flat"], 0, atol=1e-5)


@pytest.mark.parametrize(
    "activation", ["identity", "logistic", "tanh", "relu", "leaky_relu"]
)
def test_scores_add_up_to_the_change_in_log_odds(activation):
    X, y = planted()
    X, y = X.to_numpy(), y == "a"
    model = clf(hidden_layer_sizes=(12, 8), activation=activation).fit(X, y)
    sample, center = X[0], X.mean(axis=0)
    scores = rank_genes(model, sample[None])[True].sort_index()
    start, end = np.diff(model.predict_log_proba([center, sample])).ravel()
    assert scores @ np.sign(sample - center) == pytest.approx(end - start, rel=0.02)


def test_columns_are_matched_by_name_and_arrays_give_positions():
    X, y = planted()
    model = make_classifier(random_state=0).fit(X, y)
    scores = rank_genes(model, X)
    pd.testing.assert_frame_equal(rank_genes(model, X.iloc[:, ::-1]), scores)
    by_position = rank_genes(model.fit(X.to_numpy(), y), X.to_numpy())
    assert list(X.columns[by_position.index[:6]]) == list(scores.index[:6])
    with pytest.raises(ValueError, match="same order"):
        rank_genes(make_pipeline(rbm(), clf()).fit(X, y), X.iloc[:, ::-1])


def test_models_that_cannot_be_explained_are_refused():
    X, y = planted()
    with pytest.raises(ValueError, match="PCA mixes"):
        rank_genes(make_pipeline(PCA(5), clf()).fit(X, y), X)
    with pytest.raises(TypeError, match="not LogisticRegression"):
        rank_genes(make_pipeline(rbm(), LogisticRegression()).fit(X, y), X)
    with pytest.raises(NotFittedError):
        rank_genes(make_classifier(), X)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="'files' extra"):
        rank_genes(make_classifier(), None)


def test_hormones_mark_their_islet_cells(shared):
    baron = np.load(shared / "data" / "baron_mouse1.npz")
    X, y = sparse.csr_array(baron["X"][::2]), baron["y"][::2]
    scores = rank_genes(make_classifier(random_state=0).fit(X, y), X)
    scores.index = baron["feature_names"][scores.index]
    assert {"Ins1", "Ins2"} <= set(scores["beta"].nlargest(5).index)
    assert scores["delta"].idxmax() == "Sst"
