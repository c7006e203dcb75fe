"""Plain tables: the same result however they were saved, or a clear refusal."""

import bz2
import gzip
import lzma
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from skdeep.expression import read_expression
from skdeep.expression._read import files

CLEAN = "gene,01005,b,C 1\nNA,1.5,2,-3\n007,4,5250.25,6\nTP53,7,8,0.125\n"
EXPECTED = pd.DataFrame(
    [[1.5, 4, 7], [2, 5250.25, 8], [-3, 6, 0.125]],
    index=["01005", "b", "C 1"],
    columns=["NA", "007", "TP53"],
)


@pytest.fixture
def read(tmp_path):
    def read(content, *args, **options):
        path = tmp_path / "table.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_expression(path, *args, **options)

    return read


SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace("C 1", '"C 1"').replace(",", "  "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "titles": "Study 5, run 2\nDate,2020,,\n\n" + CLEAN,
    "comments": "# a,b,c,d\n" + CLEAN + "# done\n",
    "commented header": "#" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n \n"),
    "short header": CLEAN.removeprefix("gene,"),
    "title and short header": "Counts\n" + CLEAN.removeprefix("gene,"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "left margin": "," + CLEAN.replace("\n", "\n,"),
    "stray spaces": CLEAN.replace(",", " , "),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "thousands": CLEAN.replace("5250.25", '"5,250.25"').replace("-", "−"),
    "footnote": CLEAN + "Source: the core,,,\n",
    "totals": CLEAN + "Total,1,1,1\n__no_feature,9,9,9\n",
    "row numbers": EXPECTED.T.rename_axis("gene").reset_index().to_csv(),
    "names last": EXPECTED.T.assign(gene=EXPECTED.columns).to_csv(index=False),
    "transposed": EXPECTED.to_csv(),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_saved_forms_agree(read, form):
    study = read(SAVED_AS[form])
    pd.testing.assert_frame_equal(study.data, EXPECTED)
    assert study.target.isna().all()


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-1e8, 1e8)),
    st.sampled_from([(",", "."), ("\t", "."), (";", ",")]),
)
def test_values_come_back_exactly(tmp_path_factory, values, marks):
    path = tmp_path_factory.mktemp("exact") / "table.csv"
    frame = pd.DataFrame(values).add_prefix("s").add_prefix("g", axis=0)
    frame.to_csv(path, sep=marks[0], decimal=marks[1], index_label="gene")
    study = read_expression(path, decimal=marks[1])
    np.testing.assert_array_equal(study.matrix, values.T)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("gene,a,b\n", "no rows"),
        (CLEAN[:-9], r"line 4 \('TP53'\) has 2 cells.*cut off"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut off"),
        (CLEAN.replace(",8,", ",high,"), r"line 4 \('TP53'\), column 3 \('b'\).*high"),
        (CLEAN.replace(",8,", ",8_0,"), "not a number"),
        (CLEAN.replace(",8,", ",8\0001,"), "line 4 is damaged"),
        (CLEAN.replace(",8,", ",-Inf,"), "'TP53' is infinite in sample 'b'"),
        (CLEAN.replace(",8,", ",8,5,"), "line 4 .* 5 cells"),
        (CLEAN.replace(",b,", ",C 1,"), "repeated: 'C 1'"),
        (CLEAN.replace(",b,", ",,"), "column 3 has values but no name"),
        (CLEAN.replace(",C 1", ""), "lacks a column name"),
        (CLEAN.partition("\n")[2], "where the header should be"),
        (CLEAN.replace("b", "é").encode("cp1252"), "line 1 .*encoding="),
        ("gene,a,b\nx,#REF!,1\ny,#REF!,2\n", "'#REF!', which is not a number"),
        ("a,b,c\n1,2,3\n4,5,6\n", "first column, 'a', holds no names"),
        ("id,a,b\nx,1,2\ny,3,4\n", "orientation='genes_in_rows'"),
        ("gene\ta\tb\nx\t1,234\t12\n", "'1,234' may have .* decimal="),
        ("gene\ta\tb\nx\t1.234\t12\ny\t20.000\t3.100\n", "'1.234' may have"),
        ("gene,a\n" + "x,1\ny,2\n" * 60, "120 genes share 2 names"),
        (b"\xd0\xcf\x11\xe0", "Save it as .xlsx"),
    ],
)
def test_refusals_name_the_file_and_the_cause(read, content, message):
    with pytest.raises(ValueError, match=f"^table.txt: .*{message}"):
        read(content)


def test_options_settle_what_is_ambiguous(read):
    assert read("gene\ta\nx\t1,234\n", decimal=",").matrix == 1.234
    assert read("gene\ta\nx\t1,234\n", decimal=".").matrix == 1234
    assert read("gene,é\nx,1\n".encode("utf-16"), encoding="utf-16").data.index == "é"
    table = "id,a,b\nx,1,2\ny,3,4\n"
    for options, genes in [
        ({"orientation": "genes_in_rows"}, ["x", "y"]),
        ({"orientation": "samples_in_rows"}, ["a", "b"]),
        ({"known_genes": np.array(["X", "z"])}, ["x", "y"]),
        ({"known_genes": ["b"]}, ["a", "b"]),
    ]:
        assert list(read(table, **options).data) == genes


def test_a_heading_does_not_outweigh_an_unlikely_shape(read):
    with pytest.raises(ValueError, match="cannot tell"):
        read("Sample,a,b\n" + "".join(f"g{i},1,2\n" for i in range(2000)))


def test_annotation_columns_are_not_samples(read):
    study = read(
        "Chr,Geneid,score,Description,Length,a,a.Detection Pval,b,c,gc_content,d,odd\n"
        '1,x,3,"kinase, ""5""\nlike",100,1,0.5,2,3,0.4,4,9\n'
        "X,y,4,5' \"cap,200,5,0.5,6,7,0.4,8,9\n",
        annotations=["ODD"],
    )
    assert study.data.to_dict("list") == {"x": [1, 2, 3, 4], "y": [5, 6, 7, 8]}
    assert study.genes["Description"].tolist() == ['kinase, "5" like', "5' \"cap"]
    assert any("'Length'" in note for note in study.notes)


def test_a_stray_quote_swallows_no_row(read):
    study = read('gene\ttitle\ta\nx\t"open\t1\ny\tplain\t2\nz\tshut"\t3\n')
    assert study.matrix.tolist() == [[1, 2, 3]]


def test_annotation_columns_are_not_genes(read):
    study = read("id,age,GC,IDS,kind\n01,50,1,2,01\n02,60,3,4,02\n", "kind")
    assert list(study.data) == ["GC", "IDS"]
    assert study.target.to_dict() == {"01": "01", "02": "02"}
    assert list(study.samples) == ["age", "kind"]


def test_annotation_rows_are_not_genes(read):
    study = read("id,a,b\nsite,gut,skin\nsick,0,1\nx,1,2\ny,3,4\n", "sick")
    assert list(study.data) == ["x", "y"]
    assert study.target.tolist() == ["0", "1"]
    assert study.samples["site"].tolist() == ["gut", "skin"]


def test_choice_of_id_column(read):
    table = "Hugo_Symbol,Length,Entrez_Gene_Id,a\nx,10,1,5\nx,20,2,6\ny,30,3,7\n"
    assert list(read(table).data) == ["1", "2", "3"]
    assert read(table, known_genes=["x"]).data.to_dict("list") == {"x": [11], "y": [7]}


@pytest.mark.parametrize(
    ("value", "merged", "rule"), [(2, 5, "sum"), (2.5, 2.75, "mean")]
)
def test_repeated_genes_are_merged(read, value, merged, rule):
    study = read(f"gene,Length,a\ny,10,{value}\nx,20,1\ny,30,3\nY,40,4\n,50,9\n")
    assert list(study.data.loc["a"].items()) == [("y", merged), ("x", 1), ("Y", 4)]
    assert any(rule in note and "'y'" in note for note in study.notes)


def test_missing_values(read):
    study = read("gene,a,b,c,d\nx,,NA,1,\ny,2,null,3,4\n")
    np.testing.assert_array_equal(study.matrix, [[np.nan, 2], [1, 3], [np.nan, 4]])
    assert "Left out as empty (1): 'b'." in study.notes
    assert "Missing values, which stay NaN: 2." in study.notes


def test_a_table_of_several_blocks(read):
    values = np.arange(500_000.0).reshape(-1, 100)
    text = pd.DataFrame(values).add_prefix("s").to_csv(index_label="gene")
    np.testing.assert_array_equal(read(text).matrix.T, values)
    with pytest.raises(ValueError, match=r"line 4002 .*column 3"):
        read(text.replace(",400001.0", ",?"))


@pytest.mark.parametrize(
    ("limit", "value", "content"),
    [
        ("MAX_BYTES", 50, CLEAN),
        ("MAX_BYTES", 5000, gzip.compress(b"0" * 10_000, mtime=0)),
        ("MAX_VALUES", 8, CLEAN),
        ("MAX_NAMES", 3, CLEAN),
    ],
)
def test_limits(read, monkeypatch, limit, value, content):
    monkeypatch.setattr(files, limit, value)
    with pytest.raises(ValueError, match="limit"):
        read(content)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_too_many_values_are_refused_while_unpacking(read, monkeypatch, pack):
    monkeypatch.setattr(files, "MAX_BYTES", 5000)
    monkeypatch.setattr(files, "MAX_VALUES", 400)
    with pytest.raises(ValueError, match="holds about 500 values"):
        read(pack((b"TP53" + b",0" * 50 + b"\n") * 10))


def test_optional_libraries_load_when_used():
    script = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["pandas", "pyarrow", "anndata", "openpyxl"]))
        from skdeep.expression import read_expression
        read_expression("counts.csv")
    """
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "ImportError: Reading this file needs pandas" in run.stderr
