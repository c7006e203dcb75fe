import os
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import skdeep
from skdeep.datasets import load_srbct
from skdeep.expression import make_classifier

FIT = "fit x.csv --labels y.csv --label-column status --folds 2 --out model"


def predict(run, matrix):
    printed = run(f"predict model {matrix} --out p.csv")
    return pd.read_csv("p.csv", dtype={"sample": str}, index_col="sample"), printed


def test_the_command_and_the_library_agree_however_the_file_is_laid_out(run, study):
    counts, sheet = study
    run(FIT)
    found, _ = predict(run, "x.csv")
    assert found["prediction"].to_dict() == sheet["status"].to_dict()
    expected = make_classifier(random_state=0).fit(counts.T, sheet["status"])
    assert_allclose(found.iloc[:, 1:3], expected.predict_proba(counts.T), atol=1e-4)
    assert list(skdeep.load("model").predict(counts.T)) == list(sheet["status"])

    counts.iloc[::-1].rename(str.lower).T.assign(extra=1).to_csv("z.csv", sep=";")
    pd.testing.assert_frame_equal(predict(run, "z.csv")[0], found)
    counts.iloc[:, :1].to_csv("z.csv")
    pd.testing.assert_frame_equal(predict(run, "z.csv")[0], found[:1], atol=1e-5)
    counts.iloc[:-2].to_csv("z.csv")
    assert "Warning: 2 of the 60 genes" in predict(run, "z.csv")[1]


def test_another_scale_is_refused_by_sample_name(run, study):
    counts, _ = study
    run(FIT)
    np.log2(counts + 1).to_csv("z.csv")
    printed = run("predict model z.csv --out p.csv", status=1)
    assert "24 of 24 samples ('01000', '01001'" in printed
    assert not os.path.exists("p.csv")

    counts.assign(odd=np.log2(counts["01000"] + 1)).to_csv("z.csv")
    found, printed = predict(run, "z.csv")
    assert list(found.index[found["prediction"].isna()]) == ["odd"]
    assert found.loc["odd", "atypical"]
    assert "look logged" in printed


def test_unlabelled_samples_join_the_pretraining(run, study):
    counts, sheet = study
    sheet[4:].to_csv("y.csv")
    run(FIT)
    with_them = skdeep.load("model")
    counts.iloc[:, 4:].to_csv("x.csv")
    run(FIT)
    without = skdeep.load("model")
    assert_allclose(with_them["scale"].gain_, without["scale"].gain_, rtol=1e-4)
    assert not np.allclose(with_them["rbm"].components_, without["rbm"].components_)


def test_sparse_counts(run, study):
    counts, sheet = study
    thinned = counts.T * (np.random.default_rng(0).random((24, 60)) < 0.3)
    thinned["G0"] = counts.loc["G0"]
    genes = pd.DataFrame(index=counts.index)
    anndata.AnnData(sparse.csr_matrix(thinned), sheet, genes).write_h5ad("x.h5ad")
    run("fit x.h5ad --labels status --folds 2 --out model")
    assert (
        predict(run, "x.h5ad")[0]["prediction"].to_dict() == sheet["status"].to_dict()
    )


@pytest.mark.parametrize("unseen", ["BL", "EWS", "NB", "RMS"])
def test_a_tumour_type_left_out_of_training_is_atypical(run, unseen):
    srbct = load_srbct()
    table = pd.DataFrame(srbct.data).add_prefix("g").add_prefix("s", axis=0)
    is_known = srbct.target != unseen
    is_trained = is_known & (srbct.split == "train")
    table[is_trained].assign(type=srbct.target[is_trained]).to_csv("x.csv")
    table[~is_trained].to_csv("new.csv")
    run("fit x.csv --labels type --out model")
    found, printed = predict(run, "new.csv")
    flags, is_known = found["atypical"], is_known[~is_trained]
    assert flags[~is_known].mean() > 0.75
    # The paper's test samples differ from its training samples too, but less.
    assert flags[is_known].mean() < flags[~is_known].mean() / 2
    assert "unlike the training data" in printed


def test_a_model_saved_from_python_predicts_without_flags(run, study):
    counts, sheet = study
    skdeep.save(make_classifier(random_state=0).fit(counts.T, sheet["status"]), "model")
    found, printed = predict(run, "x.csv")
    assert found["prediction"].to_dict() == sheet["status"].to_dict()
    assert found["atypical"].isna().all()
    assert "skdeep fit" in printed


def test_no_input_is_overwritten(run, study):
    run(FIT)
    os.symlink("x.csv", "link.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for line in (
        f"{FIT} --out y.csv",
        "predict model x.csv --out ./model",
        "predict model x.csv --out link.csv",
    ):
        assert "overwrite an input" in run(line, status=1)
    assert "not written by skdeep" in run("predict x.csv model --out p.csv", status=1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
