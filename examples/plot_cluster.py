"""
Train on a Dask cluster
=======================

Two worker processes pretrain and fine-tune one network on handwritten digits. The rows
are sorted by class, as files often are, and each chunk holds a single digit.
"""

import dask.array as da
import numpy as np
from dask.distributed import Client
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdeep import DeepMLPClassifier, RBMTransformer
from skdeep.distributed import DataParallel
from skdeep.plot import TrainingCurveDisplay

images, digits = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(images.astype("f"), digits, random_state=0)
X, y = X[y.argsort()], np.sort(y)

model = make_pipeline(
    StandardScaler(),
    RBMTransformer(64, max_iter=10, random_state=0),
    DeepMLPClassifier(max_iter=15, random_state=0),
)

# Worker processes import the script that starts them, and must skip this part.
if __name__ == "__main__":
    print(f"In one process: accuracy {model.fit(X, y).score(X_test, y_test):.3f}")

    chunked = da.from_array(X, chunks=(tuple(np.bincount(y)), -1))
    local = {"dashboard_address": "127.0.0.1:0"}  # Dask's status page, on a free port
    with Client(n_workers=2, threads_per_worker=1, **local):
        shared = DataParallel(model).fit(chunked, y)
        predicted = shared.predict(da.from_array(X_test, chunks=(150, -1)))
        print(f"Lazy predictions: {predicted}")
        print(f"On two workers: accuracy {(predicted == y_test).mean().compute():.3f}")

    # The result is an ordinary Pipeline, which outlives the cluster.
    TrainingCurveDisplay.from_estimator(shared.estimator_)
