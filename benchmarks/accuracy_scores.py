"""Run a model over the folds of a set, and score and compare the results."""

from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_peers import PEERS
from expression_sets import N_FOLDS, folds, load, logged_z_scores
from sklearn.metrics import balanced_accuracy_score, log_loss

CACHE = Path(__file__).with_name("accuracy_peers.csv")
COLUMNS = ["seed", "set", "peer", "fold", "balanced accuracy", "log loss"]


def peer_scores(peer, name, seed, n_repeats):
    """Each fold's scores. Those missing from the cache are measured and added to it."""
    if not CACHE.exists():
        CACHE.write_text(",".join(COLUMNS) + "\n")
    cached = pd.read_csv(CACHE, index_col=COLUMNS[:4]).sort_index()
    X, y = load(name)
    classes, codes = np.unique(y, return_inverse=True)
    for fold, (train, test) in enumerate(folds(y, seed, n_repeats)):
        if (key := (seed, name, peer, fold)) in cached.index:
            yield tuple(cached.loc[key])
            continue
        X_train, X_test = logged_z_scores(name, X[train], X[test])
        scores = score(y[test], PEERS[peer](X_train, codes[train], X_test), classes)
        row = pd.DataFrame([[*key, *scores]])
        row.to_csv(CACHE, mode="a", header=False, index=False, float_format="%.4f")
        yield scores


def score(y, proba, classes):
    """Balanced accuracy in percent, and log loss (NaN for mere votes)."""
    accuracy = 100 * balanced_accuracy_score(y, classes[proba.argmax(axis=1)])
    if proba.dtype == bool:
        return accuracy, np.nan
    return accuracy, log_loss(y, proba, labels=classes)


def paired_difference(differences):
    """Mean over sets of per-fold differences, and its Nadeau-Bengio standard error.

    Folds share training rows, which adds (test size / training size) times the
    variance between folds to that of a set's mean. The sets are independent.
    """
    variances = [
        (1 / len(d) + 1 / (N_FOLDS - 1)) * np.var(d, ddof=1) for d in differences
    ]
    mean = np.mean([np.mean(d) for d in differences])
    return mean, np.sqrt(np.sum(variances)) / len(differences)
