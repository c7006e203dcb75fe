"""The classifiers that skdeep is compared with.

Each takes logged, z-scored training rows, their labels and test rows, and returns
the probabilities of the sorted classes. All of them balance the classes.
"""

import atexit
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight


@cache
def _r_process():
    folder = tempfile.TemporaryDirectory()
    script = Path(__file__).with_name("accuracy_glmnet.R")
    process = subprocess.Popen(
        ["Rscript", script, folder.name],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    atexit.register(folder.cleanup)
    atexit.register(process.communicate)
    return process, Path(folder.name)


def timed_glmnet(X, y, X_test, alpha, defaults=False):
    """Probabilities from R's cv.glmnet, and the seconds that its fit took."""
    process, folder = _r_process()
    codes = np.unique(y, return_inverse=True)[1]
    for name, values in {"train": X, "test": X_test, "y": codes}.items():
        (folder / name).write_bytes(values.astype(float).tobytes(order="F"))
    request = len(X), len(X_test), X.shape[1], alpha, int(defaults)
    print(*request, file=process.stdin, flush=True)
    seconds = float(process.stdout.readline())
    return np.fromfile(folder / "proba").reshape(-1, len(X_test)).T, seconds


def glmnet(X, y, X_test, alpha):
    return timed_glmnet(X, y, X_test, alpha)[0]


def in_row_space(X, X_test):
    """Rotate wide rows into their span, which changes no L2-penalised linear model."""
    mean = X.mean(axis=0)
    X, X_test = X - mean, X_test - mean
    if X.shape[1] <= len(X):
        return X, X_test
    values, vectors = np.linalg.eigh((X @ X.T).astype(float))
    kept = values > 1e-7 * values[-1]
    lengths, vectors = np.sqrt(values[kept]), vectors[:, kept]
    return vectors * lengths, X_test @ X.T @ vectors / lengths


def logistic_regression(X, y, X_test):
    X, X_test = in_row_space(X, X_test)
    model = LogisticRegression(class_weight="balanced", max_iter=2000)
    return model.fit(X, y).predict_proba(X_test)


def linear_svm(X, y, X_test):
    """An SVM gives no probabilities, so these are its votes and have no log loss."""
    model = SVC(kernel="precomputed", class_weight="balanced").fit(X @ X.T, y)
    return model.predict(X_test @ X.T)[:, None] == model.classes_


def random_forest(X, y, X_test):
    model = RandomForestClassifier(class_weight="balanced", random_state=0)
    return model.fit(X, y).predict_proba(X_test)


def gradient_boosting(X, y, X_test, n_genes=500):
    """Boosting on the genes of highest ANOVA F: all of them would take days."""
    best = np.argsort(-np.nan_to_num(f_classif(X, y)[0]))[:n_genes]
    # With class weights, the model's own binning takes longer than its boosting.
    edges = np.quantile(X[:, best], np.arange(1, 32) / 32, axis=0)
    X, X_test = ((part[:, None, best] > edges).sum(axis=1) for part in (X, X_test))
    model = HistGradientBoostingClassifier(
        class_weight="balanced",
        min_samples_leaf=min(20, len(X) // 10),  # 20 cannot split 31 samples
        max_features=0.2,
        max_bins=32,
        random_state=0,
    )
    return model.fit(X, y).predict_proba(X_test)


def mlp(X, y, X_test):
    weights = compute_sample_weight("balanced", y).astype(np.float32)
    model = MLPClassifier(random_state=0)
    model.fit(X.astype(np.float32), y, sample_weight=weights)
    return model.predict_proba(X_test.astype(np.float32))


PEERS = {
    "glmnet, alpha 0.1": partial(glmnet, alpha=0.1),
    "glmnet, alpha 0.5": partial(glmnet, alpha=0.5),
    "logistic regression": logistic_regression,
    "linear SVM": linear_svm,
    "random forest": random_forest,
    "gradient boosting": gradient_boosting,
    "MLPClassifier": mlp,
}
