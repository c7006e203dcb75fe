"""GEO, GCT, Excel, Parquet and single-cell files."""

import gzip

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.utils import check_array

from skdeep.expression import read_expression
from skdeep.expression._read import hdf5_trial

DATA = pd.DataFrame({"NA": [1.0, 0], "007": [0, 4.0]}, index=["GSM1", "GSM2"])
ROWS = "NA|{0}1|0\n007|{0}0|4\n"
SERIES = f"""!Series_title|"A study"
!Sample_title|"left"|"right"
!Sample_geo_accession|"GSM1"|"GSM2"
!Sample_status|"Public"|"Public"
!Sample_characteristics_ch1|"status: sick"|"time: 1:30"
!Sample_characteristics_ch1|""|"status: well"
!series_matrix_table_begin
"ID_REF"|"GSM1"|"GSM2"
{ROWS.format("")}!series_matrix_table_end
"""
SOFT = f"""^DATASET = GDS1
^SUBSET = GDS1_1
!subset_description = well
!subset_sample_id = GSM2
!subset_type = status
^SUBSET = GDS1_2
!subset_description = sick
!subset_sample_id = GSM1
!subset_type = status
!dataset_table_begin
ID_REF|Gene ID|GSM1|GSM2
{ROWS.format("5|")}!dataset_table_end
"""
GCT = "#1.3\n2|2|1|1\nid|n|GSM1|GSM2\nstatus|na|sick|well\n" + ROWS.format("5|")
MTX = "%%MatrixMarket matrix coordinate integer general\n3 2 3\n1 1 1\n2 2 4\n3 1 9\n"


def write(path, text):
    path.write_text(text.replace("|", "\t"))
    return path


def assert_is_the_study(study):
    pd.testing.assert_frame_equal(study.data, DATA)
    assert study.target.tolist() == ["sick", "well"]


@pytest.mark.parametrize("text", [SERIES, SOFT, GCT], ids=["series", "soft", "gct"])
def test_annotated_text_and_every_cut_of_it(tmp_path, text):
    assert_is_the_study(read_expression(write(tmp_path / "x", text), "status"))
    for end in range(0, len(text) - 2, 3):
        with pytest.raises(ValueError, match=r"^x: "):
            read_expression(write(tmp_path / "x", text[:end]), "status")


def test_an_unknown_annotation_lists_the_known_ones(tmp_path):
    with pytest.raises(ValueError, match=r"'tissue' is neither.*'status', 'time'"):
        read_expression(write(tmp_path / "x", SERIES), "tissue")


def test_an_empty_series_labels_its_supplementary_file(tmp_path):
    series = write(tmp_path / "series", SERIES.replace(ROWS.format(""), ""))
    with pytest.raises(ValueError, match="table is empty"):
        read_expression(series)
    counts = write(tmp_path / "counts", "id|right|left\nx|1|2\n")
    study = read_expression(counts, series, label_column="status")
    assert study.target.to_dict() == {"right": "well", "left": "sick"}


def test_gct_description_is_never_a_sample(tmp_path):
    text = "#1.2\n2|2\nName|x|GSM1|GSM2\n" + ROWS.format("5|")
    pd.testing.assert_frame_equal(
        read_expression(write(tmp_path / "x", text)).data, DATA
    )


def test_excel(tmp_path):
    path = tmp_path / "book.xlsx"
    labels = pd.DataFrame({"status": ["well", "sick"]}, index=["GSM2", "GSM1"])
    with pd.ExcelWriter(path) as book:
        labels.to_excel(book, sheet_name="labels")
        DATA.T.to_excel(book, sheet_name="counts", startrow=2, startcol=1)
        DATA.T.replace(4, "#DIV/0!").to_excel(book, sheet_name="ratios")
    study = read_expression(path, path, label_column="status", worksheet="Counts")
    assert_is_the_study(study)
    with pytest.raises(ValueError, match="worksheet= with one of 'labels', 'counts'"):
        read_expression(path)
    with pytest.raises(ValueError, match=r"line 3.*#DIV/0!"):
        read_expression(path, worksheet="ratios")


@pytest.mark.parametrize(
    "frame",
    [DATA, DATA.T, DATA.T.reset_index(), DATA.astype(str), DATA.astype("Int64")],
)
def test_parquet(tmp_path, frame):
    frame.to_parquet(tmp_path / "x")
    pd.DataFrame({"id": DATA.index, "y": ["sick", "well"]}).to_parquet(tmp_path / "y")
    assert_is_the_study(read_expression(tmp_path / "x", tmp_path / "y"))


def write_h5ad(path, values, cells=DATA.index, genes=DATA.columns):
    data = anndata.AnnData(values, obs={"status": ["sick", "well"], "day": [1, np.nan]})
    data.obs_names, data.var_names = cells, genes
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(path)
    return path


def test_dense_h5ad(tmp_path):
    study = read_expression(write_h5ad(tmp_path / "x.h5ad", DATA.to_numpy()), "status")
    assert_is_the_study(study)
    assert study.samples["day"].dropna().tolist() == ["1"]


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_matrix])
def test_sparse_h5ad_stays_sparse_into_an_estimator(tmp_path, kind):
    values = kind(np.array([[1, 0, 2], [0, 4, 0]], "float32"))
    path = write_h5ad(tmp_path / "x.h5ad", values, ["c", "c"], ["a", "b", "a"])
    study = read_expression(path, "status")
    assert study.data.sparse.to_dense().to_dict("index") == {
        "c#1": {"a": 3, "b": 0},
        "c#2": {"a": 0, "b": 4},
    }
    for X in (study.data, study.matrix):
        assert check_array(X, accept_sparse=True).nnz == 2
        model = LogisticRegression().fit(X, study.target)
        assert model.score(X, study.target) == 1


def test_h5ad_that_is_too_large_or_points_outside_itself(tmp_path):
    path = write_h5ad(tmp_path / "x.h5ad", sparse.csr_matrix(DATA))
    with h5py.File(path, "r+") as file:
        file["X/indices"][0] = 10**6
    with pytest.raises(ValueError, match="damaged"):
        read_expression(path)
    with h5py.File(path, "r+") as file:
        del file["X"]
        file.create_dataset("X", (10**6, 10**5), "f4", chunks=True)
    with pytest.raises(ValueError, match="limit"):
        read_expression(path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize("fault", ["hang", "crash"])
def test_h5ad_that_would_stop_the_hdf5_library(tmp_path, monkeypatch, fault, pack):
    monkeypatch.setattr(hdf5_trial, "SECONDS", 1)
    path = write_h5ad(tmp_path / "x.h5ad", sparse.csr_matrix(DATA))
    content = bytearray(path.read_bytes())
    if fault == "hang":  # the heap of strings starts with one of no size
        start = content.index(b"GCOL") + 16
        content[start : start + 16] = bytes(16)
    else:  # the strings that name each part's encoding are of no known kind
        content = content.replace(b"type\0\0\0\x19\x01", b"type\0\0\0\x19\x07")
    path.write_bytes(pack(content))
    with pytest.raises(ValueError, match=r"x\.h5ad: .*damaged"):
        read_expression(path)


@pytest.mark.parametrize("executable", [None, "", "false"])
def test_h5ad_is_read_where_no_trial_can_start(tmp_path, monkeypatch, executable):
    path = write_h5ad(tmp_path / "x.h5ad", DATA.to_numpy())
    monkeypatch.setattr("sys.executable", executable)
    assert_is_the_study(read_expression(path, "status"))


@pytest.mark.parametrize("magic", [b"PK\x03\x04", b"PAR1", b"\x89HDF", b"\x1f\x8b"])
def test_damaged_binary_files(tmp_path, magic):
    (tmp_path / "x").write_bytes(magic + b"rest")
    with pytest.raises(ValueError, match="cut off, damaged"):
        read_expression(tmp_path / "x")


@pytest.fixture
def folder(tmp_path):
    features = "NA|a|Gene Expression\n007|b|Gene Expression\nCD3|c|Antibody Capture\n"
    write(tmp_path / "run_features.tsv", features)
    write(tmp_path / "run_matrix.mtx", MTX)
    (tmp_path / "run_barcodes.tsv.gz").write_bytes(gzip.compress(b"GSM1\nGSM2\n"))
    return tmp_path


@pytest.mark.parametrize("name", [".", "run_matrix.mtx"])
def test_10x(folder, name):
    study = read_expression(folder / name)
    pd.testing.assert_frame_equal(study.data.sparse.to_dense(), DATA)
    assert study.genes["symbol"].tolist() == ["a", "b"]
    assert "'Antibody Capture'" in study.notes[0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("run_matrix.mtx", MTX[:-6], "cut off"),
        ("run_matrix.mtx", MTX.replace("3 2 3", "3 2 9000000000"), "limit"),
        ("run_matrix.mtx", MTX.replace("3 1 9", "4 1 9"), "damaged"),
        ("run_features.tsv", "a\nb\n", "3 x 2, but there are 2 features"),
        ("other_matrix.mtx", MTX, "Name the file"),
    ],
)
def test_10x_refusals(folder, name, text, message):
    write(folder / name, text)
    with pytest.raises(ValueError, match=message):
        read_expression(folder)
