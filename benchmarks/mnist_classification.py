"""Published MNIST errors for a 784-500-500-2000-10 network.

    SKDEEP_DATA=... python benchmarks/mnist_classification.py ROW [ROW ...]

The rows are cd, dropout, reba, reba-dropout, autoencoders and relu. Given together,
rows share their pretraining. It trains on the 60,000 training images and scores the
test images. Choose settings with --validate, which holds out the last 10,000 training
images instead. Times are CPU seconds on one thread.
"""

import argparse
from functools import partial

from mnist_generative import load, timed
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from skdeep import AutoencoderTransformer, DeepMLPClassifier, RBMTransformer

WIDTHS = (500, 500, 2000)
SHARED = {
    "activation": "relu",
    "schedule": "cosine",
    "momentum": 0.9,
    "random_state": 0,
}


def stack(layer, epochs, rates, **settings):
    layer = partial(layer, batch_size=64, **SHARED, **settings)
    return make_pipeline(
        *(
            layer(width, max_iter=n, learning_rate=rate)
            for width, n, rate in zip(WIDTHS, epochs, rates, strict=True)
        )
    )


rbms = partial(stack, RBMTransformer, centered=False, sample_visible=False)
STACKS = {
    "cd": rbms(
        (15, 8, 3), (0.005, 0.003, 0.001), rule="cd", sample_hidden=True, alpha=1e-4
    ),
    "reba": rbms(
        (8, 4, 2), (0.003, 0.003, 0.001), rule="reba", sample_hidden=False, alpha=2e-3
    ),
    "autoencoders": stack(
        AutoencoderTransformer,
        (12, 6, 2),
        (0.01, 0.005, 0.002),
        noise=0.6,
        tied=True,
        alpha=1e-4,
    ),
}

network = partial(DeepMLPClassifier, solver="sgd", batch_size=128, **SHARED)
without_dropout = partial(network, dropout=0, input_dropout=0, max_iter=10)
squared = partial(without_dropout, loss="squared_error", learning_rate=1, alpha=2e-5)
with_dropout = partial(network, loss="cross_entropy", input_dropout=0.2)
dropping = partial(
    with_dropout, dropout=0.2, learning_rate=0.25, alpha=3e-5, max_iter=30
)
ROWS = {
    "cd": ("cd", squared()),
    "dropout": ("cd", dropping(input_dropout=0.35, alpha=2e-5, max_iter=64)),
    "reba": ("reba", without_dropout(learning_rate=0.3, alpha=1e-5, max_iter=20)),
    "reba-dropout": ("reba", dropping()),
    "autoencoders": ("autoencoders", squared()),
    "relu": (
        None,
        with_dropout(WIDTHS, dropout=0.1, learning_rate=0.08, alpha=3e-4, max_iter=24),
    ),
}


def run(rows, X, y, X_held, y_held):
    fitted = {None: None}
    for row in rows:
        layers, model = ROWS[row]
        if layers not in fitted:
            with timed(f"{layers}, pretraining"):
                fitted[layers] = FrozenEstimator(STACKS[layers].fit(X))
        with timed(f"{row}, backpropagation"):
            model.set_params(pretrain=fitted[layers]).fit(X, y)
        print(f"{row}: error {1 - model.score(X_held, y_held):.2%}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="+", choices=ROWS)
    parser.add_argument("--validate", action="store_true")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        run(arguments.rows, *load(arguments.validate))
