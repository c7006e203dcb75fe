"""The main use: a parallel search over pretraining, on the bundled tumour data."""

import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from warning_filters import STRICT_FILTERS

from skdeep import DeepMLPClassifier, RBMTransformer
from skdeep.datasets import load_srbct
from skdeep.expression import GeneScaler


@pytest.mark.filterwarnings(*STRICT_FILTERS)
def test_search_over_rule_and_passthrough():
    steps = [
        ("scale", GeneScaler()),
        ("rbm", RBMTransformer(64, random_state=0)),
        ("clf", DeepMLPClassifier(random_state=0)),
    ]
    grid = [{"rbm__rule": ["cd", "reba"]}, {"rbm": ["passthrough"]}]
    scoring = {
        "accuracy": "accuracy",
        "layers": lambda model, X, y: model[-1].n_pretrained_layers_,
    }
    search = GridSearchCV(
        Pipeline(steps), grid, scoring=scoring, refit="accuracy", cv=3, n_jobs=2
    )
    results = search.fit(*load_srbct(return_X_y=True)).cv_results_
    assert (results["mean_test_accuracy"] > 0.9).all()
    assert results["mean_test_layers"].tolist() == [1, 1, 0]
