"""Published MNIST results for RBMs, the deep autoencoder and the deep belief network.

    SKDEEP_DATA=... python benchmarks/mnist_generative.py rbm16|rbm500|autoencoder|dbn

It trains on the 60,000 training images and scores the test images. Choose settings
with --validate, which holds out the last 10,000 training images and never reads the
test set. Times are CPU seconds on one thread.
"""

import argparse
import os
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from skdeep import DBNClassifier, DeepAutoencoder, RBMTransformer


def load(validate):
    mnist = np.load(Path(os.environ["SKDEEP_DATA"]) / "data" / "mnist.npz")
    X, y = mnist["X_train"] / np.float32(255), mnist["y_train"]
    if validate:
        return X[:50_000], y[:50_000], X[50_000:], y[50_000:]
    return X, y, mnist["X_test"] / np.float32(255), mnist["y_test"]


@contextmanager
def timed(task):
    start = time.process_time()
    yield
    print(f"{task}: {time.process_time() - start:.0f} s", flush=True)


def likelihood(rbm, methods, X, X_held):
    """The published figures are for pixels thresholded at one half."""
    X, X_held = ((part >= 0.5).astype(np.float32) for part in (X, X_held))
    with timed("training"):
        rbm.set_params(rule="pcd", batch_size=50, random_state=0).fit(X)
    for method in methods:
        with timed(method):
            value = rbm.log_likelihood(X_held, method, n_steps=40_000).mean()
            print(f"log-likelihood, {method}: {value:.2f} nats")


def rbm16(X, y, X_held, y_held):
    rbm = RBMTransformer(16, k=3, learning_rate=0.01, alpha=0, max_iter=15)
    likelihood(rbm, ["exact", "ais"], X, X_held)


def rbm500(X, y, X_held, y_held):
    rbm = RBMTransformer(500, learning_rate=0.005, alpha=1e-4, max_iter=8)
    likelihood(rbm, ["ais"], X, X_held)


def rbm_layer(width, epochs, rate, **parameters):
    parameters |= {"batch_size": 64, "random_state": 0}
    return RBMTransformer(width, max_iter=epochs, learning_rate=rate, **parameters)


def autoencoder(X, y, X_held, y_held):
    layers = [rbm_layer(width, 5, 0.02) for width in (1000, 500, 250)]
    layers.append(rbm_layer(30, 5, 0.03, activation="identity"))
    deep = DeepAutoencoder(
        pretrain=make_pipeline(*layers),
        solver="adam",
        learning_rate=0.005,
        alpha=2e-5,
        batch_size=100,
        max_iter=24,
        random_state=0,
    )
    for model in (PCA(30), deep):
        name = type(model).__name__
        with timed(name):
            model.fit(X)
        residuals = model.inverse_transform(model.transform(X_held)) - X_held
        print(f"{name}: squared error {np.square(residuals).sum(axis=1).mean():.2f}")


def dbn(X, y, X_held, y_held):
    layers = [rbm_layer(500, 10, 0.1, sparsity=0.1, alpha=1e-4) for _ in range(2)]
    layers.append(rbm_layer(2000, 2, 0.03, sparsity=0.03))
    model = DBNClassifier(
        pretrain=make_pipeline(*layers),
        head_iter=4,
        learning_rate=0.15,
        alpha=1e-4,
        batch_size=64,
        warm_start=True,
        random_state=0,
    )
    for stage, epochs, k in (("greedy", 0, 1), ("wake-sleep", 50, 8)):
        with timed(stage):
            model.set_params(max_iter=epochs, k=k).fit(X, y)
        print(f"{stage}: error {1 - model.score(X_held, y_held):.2%}")


EXPERIMENTS = {run.__name__: run for run in (rbm16, rbm500, autoencoder, dbn)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("--validate", action="store_true")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        EXPERIMENTS[arguments.experiment](*load(arguments.validate))
