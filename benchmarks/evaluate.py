"""Measure the commands as users run them.

python benchmarks/evaluate.py speed      times evaluate, fit and predict
python benchmarks/evaluate.py atypical   leaves each SRBCT class out of training
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import chdir

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdeep.cli.commands import app
from skdeep.datasets import load_srbct


def write_counts(n_samples, n_genes, n_classes=4):
    """Overdispersed counts, in which each class shifts 50 genes a little."""
    rng = np.random.default_rng(0)
    y = np.arange(n_samples) % n_classes
    logs = rng.normal(4, 2, n_genes) + rng.normal(0, 0.5, (n_samples, n_genes))
    for code in range(n_classes):
        logs[y == code, 50 * code : 50 * (code + 1)] += 0.4
    samples = pd.Index([f"S{i}" for i in range(n_samples)], name="sample")
    genes = [f"ENSG{i:011}" for i in range(n_genes)]
    pd.DataFrame(rng.poisson(np.exp(logs)).T, genes, samples).to_csv("counts.csv")
    pd.Series(y, samples, name="type").to_csv("samples.csv")


def speed(args):
    write_counts(args.samples, args.genes)
    study = "counts.csv --labels samples.csv" + " --tune" * args.tune
    for line in (
        f"evaluate {study} --out report",
        f"fit {study} --out model.skdeep",
        "predict model.skdeep counts.csv --out predictions.csv",
    ):
        command, times = [sys.executable, "-m", "skdeep.cli", *line.split()], []
        for _ in range(args.repeats):  # a first run may have to compile
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            times.append(time.perf_counter() - start)
        print(f"{line.split()[0]:10}{min(times):6.1f} s", flush=True)


def atypical(_):
    srbct, results = load_srbct(), []
    X, y = (
        pd.DataFrame(srbct.data).add_prefix("g").add_prefix("s", axis=0),
        srbct.target,
    )
    folds = StratifiedKFold(4, shuffle=True, random_state=0).split(X, y)
    splits = [("random", np.isin(range(len(y)), train)) for train, _ in folds]
    for kind, is_train in [*splits, ("paper's", srbct.split == "train")]:
        for unseen in np.unique(y):
            used = is_train & (y != unseen)
            X[used].assign(type=y[used]).to_csv("train.csv")
            X[~used].to_csv("new.csv")
            for line in (
                "fit train.csv --labels type --out model",
                "predict model new.csv --out new_labels.csv",
            ):
                app(line.split(), standalone_mode=False)
            peer = make_pipeline(StandardScaler(), LogisticRegression())
            confidence = peer.fit(X[used], y[used]).predict_proba(X[~used]).max(axis=1)
            found = pd.read_csv("new_labels.csv", usecols=["atypical"])
            group = np.where(y[~used] == unseen, f"unseen {unseen}", "known classes")
            results.append(found.assign(split=kind, samples=group, logistic=confidence))
    print(pd.concat(results).groupby(["split", "samples"]).mean().round(2))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "what", choices=["speed", "atypical"], nargs="?", default="speed"
    )
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--genes", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--tune", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        {"speed": speed, "atypical": atypical}[args.what](args)


if __name__ == "__main__":
    main()
