"""The code in the guide to scaling runs, on the cluster of these tests."""

from contextlib import nullcontext
from pathlib import Path

import anndata
import numpy as np
from pages import ROOT, code_blocks
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skdeep


def test_every_block(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("dask.distributed.Client", nullcontext)
    rng, y = np.random.default_rng(0), np.repeat(["alpha", "beta"], 600)
    means = rng.lognormal(-1, 1, (2, 60))[(y == "beta").astype(int)]
    X = rng.poisson(means).astype(np.float32)
    np.save("X.npy", X)
    atlas = anndata.AnnData(sparse.csr_matrix(X), {"cell_type": y})
    atlas.write_h5ad(tmp_path / "atlas.h5ad")
    names = {
        **vars(skdeep),
        "GridSearchCV": GridSearchCV,
        "make_pipeline": make_pipeline,
        "model": skdeep.DeepMLPClassifier(max_iter=2),
        "grid": {"dropout": [0.0]},
        "np": np,
        "skdeep": skdeep,
        "X": X,
        "y": y,
    }
    for block in code_blocks(ROOT / "doc" / "scaling.rst"):
        # The workers have another working folder.
        code = block.replace('"atlas.h5ad"', repr(str(tmp_path / "atlas.h5ad")))
        exec(code, names)
    assert names["search"].best_score_ > 0.9
    assert np.mean(names["labels"] == y) > 0.9
    assert Path("atlas.skdeep").exists()
