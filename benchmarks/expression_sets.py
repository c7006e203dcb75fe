"""The expression sets of the accuracy benchmark, and their folds."""

import os
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold

# How each source published its values. Only the peers are told.
SETS = {
    "dmd_two_studies": "log",
    "myopathy_gse151757": "counts",
    "golub_leukemia": "intensities",
    "singh_prostate": "intensities",
    "tox171": "intensities",
    "nakayama_sarcoma": "intensities",
    "baron_mouse1": "counts",
    "metabric_pam50": "log",
}
BACKGROUND = 20  # the floor of intensities
N_FOLDS = 5
SMALLEST_CLASS = 5


def arrays(name):
    """Every array that is stored for a set."""
    return np.load(Path(os.environ["SKDEEP_DATA"]) / "data" / f"{name}.npz")


@cache
def load(name):
    """Values as published and labels, without tiny classes or unclassified samples."""
    stored = arrays(name)
    X, y = stored["X"], stored["y"]
    classes, sizes = np.unique(y, return_counts=True)
    kept = np.isin(y, classes[sizes >= SMALLEST_CLASS]) & (y != "NC")
    return X[kept], y[kept]


def folds(y, seed, n_repeats, n_folds=N_FOLDS):
    """Stratified (train, test) rows. Fewer repeats give the first of the same folds."""
    splitter = RepeatedStratifiedKFold(
        n_splits=n_folds, n_repeats=n_repeats, random_state=seed
    )
    return list(splitter.split(y, y))


def logged_z_scores(name, X_train, X_test):
    """What an analyst who knows the platform would give a classifier."""
    scale = SETS[name]
    both = [X_train.astype(float), X_test.astype(float)]
    if scale == "counts":
        depth = np.median(both[0].sum(axis=1))
        both = [np.log1p(X * depth / X.sum(axis=1, keepdims=True)) for X in both]
    elif scale == "intensities":
        both = [np.log(np.maximum(X, BACKGROUND)) for X in both]
    varies = np.ptp(both[0], axis=0) > 0
    both = [X[:, varies] for X in both]
    mean, sd = both[0].mean(axis=0), both[0].std(axis=0)
    return [(X - mean) / sd for X in both]
