"""Write the model files in version_1/, with the output that they must keep giving.

Existing files are never replaced: they stand for what users have on their disks. Run
this after adding an estimator: python tests/persistence/make_version_1.py
"""

import json
from pathlib import Path

import dask.array
import numpy as np
import pandas as pd
from dask.distributed import Client
from sklearn.pipeline import make_pipeline

import skdeep
from skdeep.cli.commands import app
from skdeep.distributed import DataParallel
from skdeep.expression import GeneScaler

FOLDER = Path(__file__).parent / "version_1"
SMALL = {"max_iter": 20, "random_state": 0}
METHODS = ("transform", "predict", "predict_proba", "score_samples")


def models():
    rbm = skdeep.RBMTransformer(3, **SMALL)
    yield from {
        "RBMTransformer": skdeep.RBMTransformer(3, rule="pcd", **SMALL),
        "AutoencoderTransformer": skdeep.AutoencoderTransformer(3, **SMALL),
        "DeepMLPClassifier": skdeep.DeepMLPClassifier(pretrain=rbm, **SMALL),
        "DeepMLPRegressor": skdeep.DeepMLPRegressor((3,), **SMALL),
        "DeepAutoencoder": skdeep.DeepAutoencoder((4, 2), **SMALL),
        "DBNClassifier": skdeep.DBNClassifier((4, 3), **SMALL),
        "GeneScaler": GeneScaler(),
        "DataParallel": DataParallel(skdeep.DeepMLPClassifier((3,), **SMALL)),
        "Pipeline": make_pipeline(GeneScaler(), rbm, skdeep.DeepMLPClassifier(**SMALL)),
    }.items()


def write_counts(path):
    rng = np.random.default_rng(0)
    y = np.arange(12) % 2
    means = rng.lognormal(2, 0.5, (2, 6))[y]
    table = pd.DataFrame(rng.poisson(means), columns=[f"gene{i}" for i in range(6)])
    table.add_prefix("s", axis=0).assign(**{"class": y}).to_csv(
        path, index_label="sample"
    )


def fit(model, X, y):
    if not isinstance(model, DataParallel):
        return model.fit(X, y)
    with Client(
        processes=False, host="127.0.0.1", protocol="tcp://", dashboard_address=None
    ):
        return model.fit(dask.array.from_array(X), y.to_numpy())


def main():
    if not (FOLDER / "counts.csv").exists():
        write_counts(FOLDER / "counts.csv")
    X = pd.read_csv(FOLDER / "counts.csv", index_col="sample")
    y = X.pop("class")
    for name, model in models():
        if not (path := FOLDER / f"{name}.skdeep").exists():
            data = X.to_numpy() if name == "DataParallel" else X
            skdeep.save(fit(model, data, y), path)
            methods = [method for method in METHODS if hasattr(model, method)]
            output = {
                m: np.asarray(getattr(model, m)(data[:4])).tolist() for m in methods
            }
            path.with_suffix(".json").write_text(json.dumps(output) + "\n")
    if not (path := FOLDER / "command.model").exists():
        counts, expected = FOLDER / "counts.csv", path.with_suffix(".csv")
        for line in (
            ["fit", counts, "--labels", "class", "--out", path],
            ["predict", path, counts, "--out", expected],
        ):
            app(list(map(str, line)), standalone_mode=False)


if __name__ == "__main__":
    main()
