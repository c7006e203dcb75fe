"""Sample sheets and CLS files."""

import pandas as pd
import pytest

from skdeep.expression import read_expression

MATRIX = "id,01005,Ctl-b,T 1\nx,1,2,3\ny,4,5,6\n"
SHEET = "sample,class\nT 1,02\n01005,None\nCtl-b,01\n"
TARGET = {"01005": "None", "Ctl-b": "01", "T 1": "02"}


@pytest.fixture
def read(tmp_path):
    def read(sheet, matrix=MATRIX, **options):
        (tmp_path / "matrix.csv").write_text(matrix, encoding="utf-8")
        (tmp_path / "sheet.txt").write_text(sheet, encoding="utf-8")
        labels = str(tmp_path / "sheet.txt")
        return read_expression(tmp_path / "matrix.csv", labels, **options)

    return read


@pytest.mark.parametrize(
    "sheet",
    [
        SHEET,
        SHEET.replace(",", ";"),
        "\ufeff" + SHEET.replace("\n", "\r\n\r\n"),
        "Samples of 2020\n\n" + SHEET,
        "Made by,the core\n" + SHEET,
        "#a,b\n#1,1\n" + SHEET,
        SHEET.replace("\n", ",,\n"),
        SHEET.removeprefix("sample,class\n"),
        SHEET.removeprefix("sample,"),
        SHEET.removeprefix("sample"),
        SHEET.replace("T 1", " t  1 "),
        SHEET.replace("01005", "X01005").replace("Ctl-b", "Ctl.b"),
        SHEET + "T 1,02\n",
        "class,mouse\n02,T 1\nNone,01005\n01,Ctl-b\n",
    ],
)
def test_labels_follow_the_names(read, sheet):
    assert read(sheet).target.to_dict() == TARGET


def test_the_sheet_settles_the_orientation(read):
    study = read(SHEET, "id,x,y\n01005,1,4\nCtl-b,2,5\nT 1,3,6\n")
    pd.testing.assert_frame_equal(study.data, read(SHEET).data)


def test_a_sheets_numbers_are_not_taken_for_genes(read):
    matrix = "id,a\n" + "".join(f"{i},1\n" for i in range(100))
    sheet = "name,age,class\na,50,u\nb,51,v\nc,52,u\nd,53,v\n"
    assert read(sheet, matrix, label_column="class").target.to_dict() == {"a": "u"}


@pytest.mark.parametrize("corner", ["name,", ",", ""])
def test_other_columns_are_kept(read, corner):
    sheet = corner + "patient,Class\nT 1,007,a\n01005,007,b\nCtl-b,8,a\n"
    study = read(sheet, label_column="class")
    assert study.samples.to_dict("list") == {
        "patient": ["007", "8", "007"],
        "Class": ["b", "a", "a"],
    }


def test_unmatched_and_unlabelled_samples_are_reported(read):
    study = read("sample,class\nother,a\nT 1,a\nCtl-b,NA\n")
    assert study.target.isna().tolist() == [True, True, False]
    assert study.notes[1:] == [
        "Rows of the sample sheet that match no sample (1): 'other'.",
        "Samples that the sample sheet does not list (1): '01005'.",
        "Samples without a label (2): '01005', 'Ctl-b'.",
    ]


def test_similar_names_stay_apart(read):
    study = read("s,c\nA1,u\na1,v\nCD4-,w\n", "gene,a1,A1,CD4+\nx,1,2,3\n")
    assert study.target.dropna().to_dict() == {"a1": "v", "A1": "u"}


def test_classes_ignore_case_but_genotypes_do_not(read):
    sheet = "s,c\n01005,{}\nCtl-b,{}\nT 1,{}\n"
    assert set(read(sheet.format("tumour", "Tumour", "Tumour")).target) == {"Tumour"}
    assert read(sheet.format("AA", "Aa", "aa")).target.nunique() == 3


def test_row_numbers_do_not_name_numbered_samples(read):
    matrix, sheet = "gene,1,2\nx,1,2\n", "id,sample,class\n1,2,b\n2,1,a\n"
    assert read(sheet, matrix, label_column="class").target.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="both 'id' and 'mouse'"):
        read(sheet.replace("sample", "mouse"), matrix, label_column="class")


@pytest.mark.parametrize("line", ["0 1 1", "ALL aml AML", "1 2\n2", "p q q"])
def test_cls(read, line):
    study = read(f"3 2 1\n# ALL AML\n{line}\n")
    assert study.target.tolist() == ["ALL", "AML", "AML"]


def test_cls_names_hold_in_any_order(read):
    assert read("3 2 1\n#ALL AML\nAML ALL AML").target.tolist() == ["AML", "ALL", "AML"]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("s,c\nu,a\nv,b\n", "names none of the samples"),
        ("s,c,d\nT 1,a,b\n", "label_column= with one of 'c', 'd'"),
        ("s,c,c\nT 1,a,b\n", "two columns called 'c'"),
        ("s,c\nT 1,NA\n", "no sample has a label"),
        (SHEET + "t 1,03\n", "more than one label to 'T 1'"),
        (SHEET.replace("None", "a,b"), "more cells"),
        ("3 2 1\n# ALL AML\n1 0 0\n", "Write the class names"),
        ("3 2 1\n# ALL AML\n0 1\n", "promises 3 samples"),
        ("2 2 1\n# ALL AML\n0 1\n", "2 labels for 3 samples"),
        ("#numeric\n#dose\n1 2 3\n", "continuous"),
    ],
)
def test_refusals(read, sheet, message):
    with pytest.raises(ValueError, match=f"^sheet.txt: .*{message}"):
        read(sheet, orientation="genes_in_rows")
