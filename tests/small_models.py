"""Data and estimators that fit in a few milliseconds."""

import numpy as np

from skdeep import (
    AutoencoderTransformer,
    DeepMLPClassifier,
    DeepMLPRegressor,
    RBMTransformer,
)


def blobs(counts=(20, 20, 20), n_features=12, distance=2.0, seed=0):
    """Shuffled rows around one centre a class. Every seed has the same centres."""
    centres = np.random.default_rng(0).normal(size=(len(counts), n_features))
    rng = np.random.default_rng([1, seed])
    y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    return distance * centres[y] + rng.normal(size=(len(y), n_features)), y


def _quick(kind, **defaults):
    def make(**parameters):
        return kind(**{"max_iter": 5, "random_state": 0, **defaults, **parameters})

    make.__name__ = kind.__name__
    return make


rbm = _quick(RBMTransformer, n_components=8)
autoencoder = _quick(AutoencoderTransformer, n_components=6)
classifier = _quick(DeepMLPClassifier)
regressor = _quick(DeepMLPRegressor)

LAYERS = [rbm, autoencoder]
FINE_TUNERS = [classifier, regressor]
NETWORKS = LAYERS + FINE_TUNERS


def output(model, X):
    """Whatever numbers the model gives for `X`."""
    methods = "predict_proba", "predict", "transform"
    name = next(name for name in methods if hasattr(model, name))
    return np.asarray(getattr(model, name)(X))


def partial_fit(model, X, y, **options):
    if isinstance(model, DeepMLPClassifier):
        options.setdefault("classes", [0, 1, 2])
    return model.partial_fit(X, y, **options)
