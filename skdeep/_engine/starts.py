"""Where a fresh layer starts."""

import numpy as np
from scipy.special import logit

from skdeep._engine.inputs import Inputs, column_means
from skdeep._engine.space import Space

_START_VARIANCE = 0.1  # of a fresh unit's input
_START_GAIN = 0.5  # the most by which a pass up and down may multiply a signal
_BIAS_REACH = {"logistic": 3.5, "tanh": 1.75, "relu": 0.5, "leaky_relu": 0.5}
_FEW_INPUTS = 64  # up to which the biases have that reach; at twice it they have none


def start_weights(
    space: Space,
    n_hidden: int,
    activation: str,
    is_bernoulli: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """Random weights, small enough that a chain through them dies away."""
    weights = space.random_weights(n_hidden, _START_VARIANCE, rng)
    direction = np.ones(n_hidden, weights.dtype)
    for _ in range(6):  # power iteration
        direction /= np.linalg.norm(direction) or 1
        direction = (weights @ direction) @ weights
    slopes = 0.25 ** (is_bernoulli + (activation == "logistic"))
    weights /= max(1.0, slopes * np.linalg.norm(direction) / _START_GAIN) ** 0.5
    return weights


def start_bias(n_inputs: int, n_hidden: int, activation: str) -> np.ndarray:
    """Hidden biases, spread evenly on few inputs, and most where units are to spare.

    Without biases, every unit bends at the mean of its input. Training hardly leaves
    that saddle, where sigmoids are odd functions and cannot even form a square.
    """
    few = np.clip(2 - n_inputs / _FEW_INPUTS, 0, 1)
    spare = min(1, n_hidden / (2 * n_inputs))
    places = (2 * np.arange(n_hidden) + 1) / n_hidden - 1
    return _BIAS_REACH.get(activation, 0) * few * spare * places


def resting_bias(train: Inputs, is_bernoulli: bool) -> np.ndarray:
    """The visible bias, in working units, that reconstructs the mean.

    `train` is centred on its means, or not at all.
    """
    if not is_bernoulli:
        return np.zeros(train.width, train.dtype)
    means = train.offset if train.offset.any() else column_means(train.X)
    return logit(means.clip(1e-3, 1 - 1e-3))
