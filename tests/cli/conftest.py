import shlex

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from skdeep.cli.commands import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.fixture
def study(run):
    """Counts of 12 patients x 2 samples, in x.csv and y.csv. G0 marks the ill."""
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame(
        {
            "status": np.repeat(["healthy", "ill"], 12),
            "patient": np.repeat([f"P{i}" for i in range(12)], 2),
            "site": np.tile(["north", "north", "south", "south"], 6),
        },
        pd.Index([f"0{1000 + i}" for i in range(24)], name="sample"),
    )
    means = np.tile(rng.lognormal(5, 0.7, 60), (24, 1))
    means[12:, 0] *= 6
    genes = pd.Index([f"G{i}" for i in range(60)], name="gene")
    counts = pd.DataFrame(rng.poisson(means).T, genes, sheet.index.rename(None))
    counts.to_csv("x.csv")
    sheet.to_csv("y.csv")
    return counts, sheet
