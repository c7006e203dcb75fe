"""Files of format 1 must load for ever. If a change breaks them, convert on loading."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import skdeep
import skdeep.distributed
import skdeep.expression
from skdeep.cli.commands import app

FOLDER = Path(__file__).parent / "version_1"
ESTIMATORS = [
    name
    for module in (skdeep, skdeep.distributed, skdeep.expression)
    for name in module.__all__
    if hasattr(getattr(module, name), "fit")
]


# The Pipeline was saved by an earlier scikit-learn, which warns of that.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", [*ESTIMATORS, "Pipeline"])
def test_each_estimator_gives_its_recorded_output(name):
    X = pd.read_csv(FOLDER / "counts.csv", index_col="sample").drop(columns="class")
    X = X.to_numpy() if name == "DataParallel" else X
    model = skdeep.load(FOLDER / f"{name}.skdeep")
    assert type(clone(model)).__name__ == name
    for method, output in json.loads((FOLDER / f"{name}.json").read_text()).items():
        assert_allclose(getattr(model, method)(X[:4]), output, rtol=1e-4, atol=1e-5)


def test_a_model_from_the_command_gives_its_recorded_output(tmp_path):
    out = tmp_path / "predictions.csv"
    line = ["predict", FOLDER / "command.model", FOLDER / "counts.csv", "--out", out]
    app(list(map(str, line)), standalone_mode=False)
    expected = pd.read_csv(FOLDER / "command.csv")
    pd.testing.assert_frame_equal(pd.read_csv(out), expected, atol=1e-4)
