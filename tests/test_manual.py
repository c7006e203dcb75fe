"""The code in the README and the guide runs, and prints what they say."""

import doctest
import re

import numpy as np
import pandas as pd
import pytest
from pages import ROOT, code_blocks

SESSIONS = [
    page for page in sorted(ROOT.glob("doc/*.rst")) if ">>>" in page.read_text()
]


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    """A working folder with the files that the guide names."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    levels = rng.lognormal(4, 1, size=(300, 1))
    genes, samples = [f"G{i}" for i in range(300)], [f"S{i}" for i in range(40)]
    for name in ("counts", "new_counts", "atlas"):
        counts = pd.DataFrame(rng.poisson(levels, (300, 40)), genes, samples)
        counts.iloc[:10, ::2] *= 3
        counts.to_csv(f"{name}.tsv.gz", sep="\t")
    sheet = pd.DataFrame({"diagnosis": ["tumour", "normal"] * 15}, samples[:30])
    sheet.to_csv("samples.csv", index_label="sample")


def test_readme_example_classifies_the_tumours(capsys):
    exec(code_blocks(ROOT / "README.rst")[0], {})
    assert float(capsys.readouterr().out) > 0.9


def test_readme_lists_every_page():
    listed = set(re.findall(r"<doc/(\w+)\.rst>", (ROOT / "README.rst").read_text()))
    pages = {page.stem for page in ROOT.glob("doc/*.rst")}
    assert listed >= pages - {"index", "api", "changes"}


@pytest.mark.parametrize("page", SESSIONS, ids=lambda page: page.stem)
def test_guide(page, downloads):
    result = doctest.testfile(
        str(page), module_relative=False, encoding="utf-8", optionflags=doctest.ELLIPSIS
    )
    assert result.attempted and not result.failed
