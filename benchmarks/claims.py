"""The papers' two claims, tested on MNIST with small networks.

    SKDEEP_DATA=... python benchmarks/claims.py reconstruction|likelihood|error|labels

The first three ask whether REBA improves on CD, and the last whether pretraining pays
when labels are few. Every side tries as many settings on the validation split. Its best
is then trained with three new seeds and scored on the test images. Times are CPU
seconds a fit, on one thread.
"""

import argparse
import time
from functools import cache, partial

import numpy as np
from mnist_generative import load, timed
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid, train_test_split
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from skdeep import AutoencoderTransformer, DeepMLPClassifier, RBMTransformer

WIDTHS = (200, 100)
SUBSET = 10_000  # the training images on which the rules are compared
TUNING_SEED, SEEDS = 0, (1, 2, 3)
SGD = {"schedule": "cosine", "momentum": 0.9, "batch_size": 64}

rbm = partial(RBMTransformer, k=1, max_iter=10, **SGD)
LAYERS = {
    "CD": partial(rbm, rule="cd", sample_hidden=True, sample_visible=False),
    "CD, unsampled": partial(rbm, rule="cd", sample_hidden=False, sample_visible=False),
    "REBA": partial(rbm, rule="reba", sample_hidden=False, sample_visible=False),
    "PCD": partial(rbm, rule="pcd", sample_hidden=True, sample_visible=True),
    "autoencoder": partial(
        AutoencoderTransformer, tied=True, noise=0.5, max_iter=10, **SGD
    ),
}
RULES = [name for name in LAYERS if name != "autoencoder"]
# These centre each method's grid on its own range: REBA's updates are smaller than
# CD's, and persistent chains must keep up with the weights.
RATE_FACTORS = {"REBA": 4, "PCD": 0.25}

split = cache(load)


def compare(name, run, measure, **grid):
    """`run(validate, seed, **settings)` gives a loss and the seconds that it took."""

    def validation_loss(settings):
        try:
            return run(True, TUNING_SEED, **settings)[0]
        except ValueError as error:
            if "diverged" not in str(error):
                raise
            return np.inf

    best = min(ParameterGrid(grid), key=validation_loss)
    losses, seconds = np.transpose([run(False, seed, **best) for seed in SEEDS])
    print(
        f"{name}: {measure} {losses.mean():.2f} ± {losses.std(ddof=1):.2f}, "
        f"{seconds.mean():.1f} s, {best}",
        flush=True,
    )


def seconds_to_fit(model, *data):
    start = time.process_time()
    model.fit(*data)
    return time.process_time() - start


def make_layer(method, width, rate, seed, alpha=0, **settings):
    """At the same `rate` and `alpha`, every method's weights decay as fast."""
    factor = RATE_FACTORS.get(method, 1)
    settings |= {"learning_rate": rate * factor, "alpha": alpha / factor}
    return LAYERS[method](width, random_state=seed, **settings)


def reconstruction():
    def run(rule, validate, seed, rate):
        X, _, X_held, _ = split(validate)
        layer = make_layer(rule, WIDTHS[0], rate, seed, centered=True)
        seconds = seconds_to_fit(layer, X[:SUBSET])
        return -layer.score(X_held) * X.shape[1], seconds

    for rule in RULES:
        compare(rule, partial(run, rule), "squared error", rate=[0.1, 0.3, 1, 3])


def likelihood():
    """With 16 hidden units it is exact. Pixels are thresholded at one half."""

    def run(rule, validate, seed, rate):
        X, _, X_held, _ = split(validate)
        X, X_held = ((part >= 0.5).astype(np.float32) for part in (X[:SUBSET], X_held))
        layer = make_layer(rule, 16, rate, seed, centered=True)
        seconds = seconds_to_fit(layer, X)
        return -layer.log_likelihood(X_held, "exact").mean(), seconds

    rates = [0.01, 0.03, 0.1, 0.3, 1]
    for rule in RULES:
        compare(rule, partial(run, rule), "-log-likelihood", rate=rates)


@cache
def pretrained(methods, validate, seed, n_images, rate, **settings):
    stack = make_pipeline(
        *(
            make_layer(method, width, rate, seed, alpha=1e-4, **settings)
            for method, width in zip(methods, WIDTHS, strict=True)
        )
    )
    seconds = seconds_to_fit(stack, split(validate)[0][:n_images])
    return FrozenEstimator(stack), seconds


def fine_tune(stack, rows, validate, seed, **settings):
    """The held-out error in per cent, and the seconds. `stack` may be None."""
    X, y, X_held, y_held = split(validate)
    model = DeepMLPClassifier(
        () if stack else WIDTHS,
        pretrain=stack,
        solver="sgd",
        alpha=3e-5,
        random_state=seed,
        **SGD,
        **settings,
    )
    seconds = seconds_to_fit(model, X[rows], y[rows])
    return 100 * (1 - model.score(X_held, y_held)), seconds


def error():
    """Logistic layers, pretrained and fine-tuned on the same images."""

    def run(methods, validate, seed, rate, shape, tuning_rate):
        stack, before = pretrained(
            methods, validate, seed, SUBSET, rate, **dict([shape])
        )
        settings = {"learning_rate": tuning_rate, "dropout": 0, "max_iter": 12}
        percent, seconds = fine_tune(stack, slice(SUBSET), validate, seed, **settings)
        return percent, before + seconds

    centring = [("centered", True), ("centered", False)]
    tying = [("tied", True), ("tied", False)]
    for name, methods, shapes in [
        ("CD", ("CD", "CD"), centring),
        ("REBA", ("REBA", "REBA"), centring),
        ("hybrid", ("CD", "REBA"), centring),
        ("PCD", ("PCD", "PCD"), centring),
        ("autoencoder", ("autoencoder", "autoencoder"), tying),
    ]:
        grid = {"rate": [0.02, 0.05, 0.12], "shape": shapes, "tuning_rate": [0.2, 0.6]}
        compare(name, partial(run, methods), "error", **grid)


def labelled_rows(y, n_labels, seed):
    if n_labels >= len(y):  # the validation split leaves 50,000
        return slice(None)
    rows = np.arange(len(y))
    return train_test_split(rows, train_size=n_labels, stratify=y, random_state=seed)[0]


def labels():
    """CD sees every training image. A seed gives each side the same labelled ones."""

    def run(activation, rate, n_labels, validate, seed, **settings):
        stack, before = None, 0
        if rate:
            layer = {"activation": activation, "centered": False, "max_iter": 5}
            stack, before = pretrained(
                ("CD", "CD"), validate, seed, None, rate, **layer
            )
        rows = labelled_rows(split(validate)[1], n_labels, seed)
        settings |= {"activation": activation, "max_iter": epochs[n_labels]}
        percent, seconds = fine_tune(stack, rows, validate, seed, **settings)
        return percent, before + seconds

    epochs = {100: 200, 1000: 50, 60_000: 8}
    for n_labels in epochs:
        rates = [0.04, 0.12, 0.4] if n_labels > 1000 else [0.01, 0.04, 0.12, 0.4, 1]
        dropouts = [0] if n_labels > 1000 else [0, 0.2, 0.5]
        for name, activation, rate in [
            ("logistic, CD", "logistic", 0.05),
            ("logistic, no pretraining", "logistic", None),
            ("ReLU, CD", "relu", 0.005),
            ("ReLU, no pretraining", "relu", None),
        ]:
            compare(
                f"{n_labels} labels, {name}",
                partial(run, activation, rate, n_labels),
                "error",
                learning_rate=rates,
                dropout=dropouts,
            )


CLAIMS = {run.__name__: run for run in (reconstruction, likelihood, error, labels)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("claim", choices=CLAIMS)
    with threadpool_limits(1), timed("in all"):
        CLAIMS[parser.parse_args().claim]()
