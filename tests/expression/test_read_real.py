"""Files as researchers receive them, against their known shapes and values."""

import pytest
from scipy import sparse

from skdeep.expression import read_expression

PLATE = "LJP005_A375_24H_X1_B19"
CASES = {
    "GSE20986_series_matrix.txt.gz": (
        "tissue",
        (12, 54675),
        [("GSM524662", "1007_s_at", 2.867330709)],
        {"iris": 3, "retina": 3, "choroid": 3, "umbilical vein": 3},
    ),
    "GDS507.soft.gz": (
        "Disease State",
        (17, 22645),
        [("GSM11815", "200000_s_at", 4254), ("GSM12448", "AFFX-TrpnX-M_at", 12.7)],
        {"RCC": 9, "normal": 8},
    ),
    "gct12/all_aml_train.gct": (
        "gct12/all_aml_train.cls",
        (38, 7129),
        [("ALL_19769_B-cell", "AFFX-BioB-5_at", -214), ("AML_7", "Z78285_f_at", -10)],
        {"ALL": 27, "AML": 11},
    ),
    "gct12_named_cls/Leukemia_hgu95av2.trim.gct": (
        "gct12_named_cls/Leukemia.cls",
        (48, 9020),
        [("ALL_1", "AADAC", -121.2), ("AML_24", "ZZEF1", 3178)],
        {"ALL": 24, "AML": 24},
    ),
    "gct13/test_l1000.gct": (
        "pert_type",
        (377, 978),
        [(f"{PLATE}:A03", "200814_at", 11.3819), (f"{PLATE}:P24", "203897_at", 5.1256)],
        {"trt_cp": 328, "ctl_vehicle": 26, "trt_poscon": 23},
    ),
    "GSE175861_FEATURECOUNTS_gencodeV31_PCnoMT_GeneCountTable.txt": (
        None,
        (11, 20391),
        [("10869X3", "ENSG00000155657", 1918201), ("11885X6", "DMD_Intron14", 1)],
        {},
    ),
    "r_export/counts.rpkm": (
        None,
        (12, 38828),
        [("sample2", "ENSMUSG00000000001", 19.265)],
        {},
    ),
}


@pytest.fixture
def files(shared):
    return shared / "files"


@pytest.mark.parametrize("name", CASES)
def test_shape_values_and_classes(files, name):
    labels, shape, values, classes = CASES[name]
    if labels and labels.endswith(".cls"):
        labels = files / labels
    study = read_expression(files / name, labels)
    assert study.data.shape == shape
    for sample, gene, value in values:
        assert study.data.loc[sample, gene] == pytest.approx(value, rel=1e-14)
    assert study.target.value_counts().to_dict() == classes


def test_empty_series_names_its_supplementary_file(files):
    with pytest.raises(ValueError, match=r"empty.*Stat3RNA-Seq-counts\.csv\.gz"):
        read_expression(files / "GSE99709_series_matrix.txt.gz")


def test_featurecounts_paths_match_plain_names(files, tmp_path):
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("sample,strain\nWT_3,wild\nDlpsB_1,mutant\n")
    study = read_expression(files / "featurecounts/counts.txt", sheet)
    assert study.data.shape == (9, 3683)
    assert study.data.iloc[0, 0] == 11588
    assert study.data.iloc[-1, -1] == 3791
    assert study.target.iloc[[0, -1]].tolist() == ["mutant", "wild"]


def test_cbioportal(files):
    study = read_expression(
        files / "cbioportal/data_expression_median.txt",
        files / "cbioportal/data_clinical_samples.txt",
        label_column="subtype",
    )
    assert study.data.shape == (526, 6)
    assert study.data.loc["TCGA-E2-A1BD-01", "ERCC5"] == 1.32325
    assert list(study.samples) == ["PATIENT_ID", "SUBTYPE"]
    assert study.target["TCGA-A2-A04P-01"] == "basal-like"
    assert any("match no sample (319)" in note for note in study.notes)


@pytest.mark.parametrize(
    ("name", "labels", "shape", "total", "n_stored", "n_classes"),
    [
        ("wu2020_200_v0_6.h5ad", "cluster_orig", (200, 3000), 170426, 49105, 16),
        ("10x_v3", None, (1107, 507), 41549, 23866, 0),
    ],
)
def test_single_cells(files, name, labels, shape, total, n_stored, n_classes):
    study = read_expression(files / name, labels)
    stored = study.data.sparse.to_coo()
    assert (stored.shape, stored.sum(), stored.nnz) == (shape, total, n_stored)
    assert sparse.issparse(study.matrix)
    assert study.target.nunique() == n_classes
