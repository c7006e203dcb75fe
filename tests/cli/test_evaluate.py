import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, confusion_matrix

from skdeep.cli import main
from skdeep.cli.tables import as_text

EVALUATE = "evaluate x.csv --labels y.csv --label-column status --folds 3 --out out"


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing takes most of a small evaluation's time."""
    blanks = dict.fromkeys(["markers", "embedding", "curves"], "")
    monkeypatch.setattr("skdeep.cli.report._figures", lambda _: blanks)


def outputs(folder="out"):
    def table(name):
        return pd.read_csv(f"{folder}/{name}.csv", dtype=str, keep_default_na=False)

    metrics = json.loads(Path(folder, "metrics.json").read_text("utf-8"))
    page = Path(folder, "report.html").read_text("utf-8")
    return page, metrics, table("predictions"), table("genes")


def test_the_files_agree_and_a_second_run_repeats_them(run, study):
    printed = run(EVALUATE)
    assert "--groups 'patient'" in printed
    page, metrics, predictions, genes = outputs()
    assert list(predictions)[:5] == [
        "sample",
        "prediction",
        "probability_healthy",
        "probability_ill",
        "atypical",
    ]
    assert list(predictions["sample"]) == list(study[1].index)
    pair = study[1]["status"], predictions["prediction"]
    score = metrics["scores"]["network"]["balanced_accuracy"]["value"]
    assert score == pytest.approx(balanced_accuracy_score(*pair))
    assert score > 0.9
    assert metrics["confusion_matrix"] == confusion_matrix(*pair).tolist()
    best = genes[genes["class"] == "ill"].iloc[0]
    assert (best["gene"], best["worst_fold_rank"]) == ("G0", "1")
    assert float(best["attribution"]) > 0
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 3
    assert os.getcwd() not in page
    assert "ill, against healthy" in page
    assert ("as low as 85.8%" in page) == (score == 1)
    run(EVALUATE)
    assert outputs()[0] == page


@pytest.mark.usefixtures("no_plots")
def test_groups_keep_a_patients_samples_from_vouching_for_each_other(run, study):
    counts, sheet = study
    rng = np.random.default_rng(0)
    twins = np.repeat(rng.lognormal(5, 0.7, (60, 12)), 2, axis=1)
    counts[:] = rng.poisson(twins)
    counts.to_csv("x.csv")
    run(EVALUATE)
    leaky = outputs()[1]["scores"]["network"]["accuracy"]["value"]
    run(f"{EVALUATE} --groups Patient")
    page, metrics, predictions, _ = outputs()
    assert predictions.groupby(sheet["patient"].to_numpy())["fold"].nunique().max() == 1
    assert metrics["scores"]["network"]["accuracy"]["value"] < leaky - 0.15
    assert "not clearly better than guessing" in page
    assert "resamples of the groups" in page


@pytest.mark.usefixtures("no_plots")
def test_batches_are_tabulated_and_left_out(run, study):
    assert "told apart" not in run(f"{EVALUATE} --batch site")
    batches = outputs()[1]["batches"]
    assert batches["counts"] == [[6, 6], [6, 6]]
    assert [row["n_scored"] for row in batches["leave_one_out"]] == [12, 12]
    assert batches["leave_one_out"][0]["network"]["accuracy"] > 0.8

    assert "cannot be told apart" in run(f"{EVALUATE} --batch status")
    page, metrics, *_ = outputs()
    assert metrics["batches"]["confounded"]
    assert "cannot be told apart" in page
    assert "hold only one class" in page


@pytest.mark.usefixtures("no_plots")
def test_tuning_reports_each_folds_choice(run, study):
    run(f"{EVALUATE} --tune --folds 2")
    page, metrics, *_ = outputs()
    assert [len(chosen) for chosen in metrics["tuned_settings"].values()] == [2, 2]
    assert "nested" in page
    assert "rbm__rule" in page


def test_unlabelled_lone_and_failed_samples_are_accounted_for(run, study):
    counts, sheet = study
    sheet.iloc[[0, 1], 0] = ["", "odd"]
    sheet.to_csv("y.csv")
    counts = counts.astype(float)
    counts.iloc[5:, 23] = np.nan
    counts.to_csv("x.csv")
    printed = run(EVALUATE)
    _, metrics, predictions, _ = outputs()
    assert (metrics["n_samples"], metrics["n_unlabelled"]) == (22, 2)
    assert "never predicted: 'odd'" in printed
    assert "not missing: '01023'" in printed
    assert list(predictions.iloc[-1][["prediction", "atypical"]]) == ["", "True"]
    assert metrics["scores"]["network"]["accuracy"]["value"] <= 21 / 22


def test_names_stay_text(run, study):
    counts, sheet = study
    gene, sample, label = "=1+<b>$\\x$", "@<i>", "-<script>[/b]細胞"
    counts.rename(index={"G0": gene}, columns={"01000": sample}).to_csv("x.csv")
    sheet.rename(index={"01000": sample}).replace("ill", label).to_csv("y.csv")
    run(EVALUATE)
    page, metrics, predictions, genes = outputs()
    assert not re.search("<script>|<i>|\\+<b>", page)
    assert "-&lt;script&gt;[/b]細胞" in page
    assert label in metrics["classes"]
    assert list(predictions["sample"][:2]) == [f"'{sample}", "01001"]
    assert list(genes.iloc[0][["gene", "class"]]) == [f"'{gene}", f"'{label}"]


def test_only_formulas_get_an_apostrophe():
    for name in ["=A1", "+ve", "-1+1", "@x", "\t=1", " =1", "-1\n=2"]:
        assert as_text(name) == f"'{name}"
    for name in ["01005", "-1", "+2.5", "-", "+", "HLA-A", "ER+", "a=b", ""]:
        assert as_text(name) == name


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate x.csv --labels y.csv --out out", "--label-column with one of"),
        ("evaluate z.csv --labels y.csv --out out", "z.csv"),
        (f"{EVALUATE} --groups ward", "no annotation 'ward'"),
        (f"{EVALUATE} --groups status", "only one class to train on"),
        (f"{EVALUATE} --encoding klingon", "no encoding 'klingon'"),
        (f"{EVALUATE} --out x.csv", "must be a folder"),
    ],
)
def test_mistakes_get_a_plain_error_and_write_nothing(run, study, line, message):
    assert message in run(line, status=1)
    assert sorted(os.listdir()) == ["x.csv", "y.csv"]


@pytest.mark.usefixtures("no_plots")
def test_inputs_and_earlier_output_survive(run, study, monkeypatch):
    run(EVALUATE)
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    own_sheet = "evaluate x.csv --labels out/predictions.csv --label-column label"
    assert "overwrite an input" in run(f"{own_sheet} --out out", status=1)

    room = iter(range(3))

    def fill_the_disk(_):
        if next(room, None) is None:
            raise OSError("No space left")

    monkeypatch.setattr(os, "fsync", fill_the_disk)
    assert "No space left" in run(f"{EVALUATE} --seed 1", status=1)
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_demo_ends_with_a_report(run):
    assert run("demo").endswith("report.html\n")
    _, metrics, *_ = outputs("skdeep-demo")
    assert metrics["scores"]["network"]["accuracy"]["value"] > 0.95


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "skdeep.cli.commands")
    monkeypatch.setitem(sys.modules, "typer", None)
    with pytest.raises(SystemExit, match=r"typer.*'cli' extra"):
        main()


def test_a_geo_data_set_shows_its_gene_symbols(run, shared):
    gds = shared / "files" / "GDS507.soft.gz"
    options = "--labels 'disease state' --groups individual --folds 2 --out out"
    run(f"evaluate '{gds}' {options}")
    page, metrics, _, genes = outputs()
    assert metrics["class_sizes"] == [9, 8]
    assert genes["symbol"].iloc[-metrics["n_genes"]] in page
