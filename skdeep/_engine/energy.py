"""An RBM as a probability model: its free energy and its partition function."""

from math import log, pi
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from skdeep._engine.inputs import Matrix, squared_distances
from skdeep._engine.layer import VISIBLE_ACTIVATIONS, Layer
from skdeep._engine.rbm import sample_units
from skdeep._engine.remainder import Remainder

MAX_ENUMERATED_UNITS = 25

_BINARY_STATES = {"logistic": (0, 1), "tanh": (-1, 1)}  # identity units are Gaussian
_LOG_GAUSSIAN_MASS = log(2 * pi) / 2
_BLOCK_VALUES = 2**16


def softplus(sums: np.ndarray) -> np.ndarray:
    """``log(1 + exp(sums))``, several times faster than `numpy.logaddexp`."""
    return np.maximum(sums, 0) + np.log(1 + np.exp(-np.abs(sums)))


def log_mass(sums: np.ndarray, activation: str) -> np.ndarray:
    """For each row, the log of ``exp(states @ sums)`` summed over a layer's states."""
    if activation == "logistic":
        terms = softplus(sums)
    elif activation == "tanh":
        terms = softplus(2 * sums) - sums
    else:
        terms = np.square(sums) / 2 + _LOG_GAUSSIAN_MASS
    return terms.sum(axis=-1, dtype=np.float64)


def free_energy(layer: Layer, X: Matrix, remainder: Remainder | None) -> np.ndarray:
    """Minus the log of each row's unnormalised probability."""
    _require_energy(layer)
    sums = X @ layer.components.T + layer.hidden_bias
    if layer.visible == "bernoulli":
        visible = -(X @ layer.visible_bias)
    else:
        visible = squared_distances(X, layer.visible_bias) / (2 * layer.decoder_gain)
    if remainder:
        visible += remainder.energy(X)
    return visible - log_mass(sums, layer.activation)


def _require_energy(layer: Layer) -> None:
    if layer.activation not in (*_BINARY_STATES, "identity"):
        raise ValueError(
            f"{layer.activation!r} hidden units define no energy, and so no free "
            "energy or likelihood. Use activation='logistic', 'tanh' or 'identity', "
            "or compare models by score."
        )


class Side(NamedTuple):
    """One of an RBM's two layers of units."""

    bias: np.ndarray
    activation: str


class Boltzmann(NamedTuple):
    """``p(v, h) ∝ exp(v @ weights @ h + biases)``. Gaussian units have variance 1."""

    weights: np.ndarray
    visible: Side
    hidden: Side
    shift: float  # from its log partition function to that of the layer
    resting_bias: np.ndarray  # gives unconnected visible units the data's means

    @classmethod
    def of(
        cls, layer: Layer, resting_bias: np.ndarray, remainder: Remainder | None
    ) -> Boltzmann:
        """A machine with the partition function of `layer`, in float64."""
        _require_energy(layer)
        W = layer.components.T.astype(np.float64)
        a, b = layer.visible_bias.astype(np.float64), layer.hidden_bias.astype(W.dtype)
        shift = 0.0
        if layer.visible == "gaussian":
            deviation = layer.decoder_gain**0.5
            a, b = (a - resting_bias) / deviation, b + resting_bias @ W
            # Directions that neither weights nor bias reach integrate to a constant.
            columns = np.column_stack([W * deviation, a])
            reached = np.asarray(np.linalg.qr(columns, mode="r"))
            shift = (len(W) - len(reached)) * _LOG_GAUSSIAN_MASS
            shift += len(W) * log(deviation) - a @ a / 2
            W, a, resting_bias = reached[:, :-1], reached[:, -1], np.zeros(len(reached))
        if remainder:
            shift += remainder.log_partition()
        visible = Side(a, VISIBLE_ACTIVATIONS[layer.visible])
        if visible.activation == layer.activation == "identity":
            _require_finite_mass(W)
        return cls(W, visible, Side(b, layer.activation), shift, resting_bias)

    def exact_log_partition(self) -> float:
        """Sum over every state of the smaller binary layer."""
        views = [
            (self.weights, self.visible, self.hidden),
            (self.weights.T, self.hidden, self.visible),
        ]
        binary = [view for view in views if view[1].activation in _BINARY_STATES]
        if not binary:
            return self.shift + self._gaussian_log_partition()
        return self.shift + _enumerate(*min(binary, key=lambda view: len(view[0])))

    def _gaussian_log_partition(self) -> float:
        W, a = self.weights, self.visible.bias
        precision, pull = np.eye(W.shape[1]) - W.T @ W, self.hidden.bias + a @ W
        quadratic = a @ a + pull @ np.linalg.solve(precision, pull)
        log_volume = sum(W.shape) * _LOG_GAUSSIAN_MASS
        return log_volume + (quadratic - np.linalg.slogdet(precision)[1]) / 2

    def annealed_log_partition(
        self, n_chains: int, n_steps: int, rng: np.random.Generator
    ) -> tuple[float, float]:
        """The estimate by annealed importance sampling, and its standard error.

        The chains move from unconnected units to the model, by geometric averages of
        the two (Salakhutdinov and Murray, 2008). Many visible units pin the hidden
        ones in place, so each step also offers one a flip, with those summed out.
        """
        (a, visible), (b, hidden) = self.visible, self.hidden
        if visible == hidden == "identity":  # chains hardly mix, and none are needed
            return self.exact_log_partition(), 0.0
        # Rounding is far below the sampling error.
        W, b, resting, gap = (
            np.ascontiguousarray(part, np.float32)
            for part in (self.weights, b, self.resting_bias, a - self.resting_bias)
        )
        start = log_mass(resting, visible) + log_mass(np.zeros_like(b), hidden)
        log_weights = np.full(n_chains, self.shift + start)
        visible_sums = np.tile(resting, (n_chains, 1))
        for step in range(n_steps):
            before, now = step / n_steps, (step + 1) / n_steps
            states = sample_units(visible_sums, visible, rng)
            sums = states @ W + b
            log_weights += (now - before) * (states @ gap)
            log_weights += log_mass(now * sums, hidden)
            log_weights -= log_mass(before * sums, hidden)
            states = sample_units(now * sums, hidden, rng)
            visible_sums = (now * states) @ W.T + (resting + now * gap)
            if hidden in _BINARY_STATES:
                unit = step % len(b)
                flip = now * (sum(_BINARY_STATES[hidden]) - 2 * states[:, unit])
                change = np.outer(flip, W[:, unit])
                _metropolis(visible_sums, change, flip * b[unit], visible, rng)
        estimate = logsumexp(log_weights) - log(n_chains)
        return estimate, float(np.exp(log_weights - estimate).std() / n_chains**0.5)


def _metropolis(
    sums: np.ndarray,
    change: np.ndarray,
    gain: np.ndarray,
    activation: str,
    rng: np.random.Generator,
) -> None:
    """Add `change` to the rows that accept it. `gain` is the rest of its log odds."""
    proposed = sums + change
    log_odds = gain + log_mass(proposed, activation) - log_mass(sums, activation)
    accepts = log_odds > -rng.exponential(size=len(sums))
    sums[accepts] = proposed[accepts]


def _require_finite_mass(weights: np.ndarray) -> None:
    if np.linalg.norm(weights, 2) >= 1:
        raise ValueError(
            "With Gaussian visible and identity hidden units, these weights are too "
            "large to define a distribution. Use activation='logistic' or 'tanh'."
        )


def _enumerate(weights: np.ndarray, small: Side, other: Side) -> float:
    n_units = len(weights)
    if n_units > MAX_ENUMERATED_UNITS:
        raise ValueError(
            f"The exact likelihood sums over every state of a binary layer, which may "
            f"have {MAX_ENUMERATED_UNITS} units at most. The smallest here has "
            f"{n_units}. Use method='ais'."
        )
    values = np.array(_BINARY_STATES[small.activation], np.float64)
    block = max(1, _BLOCK_VALUES // len(other.bias))
    total = -np.inf
    for first in range(0, 2**n_units, block):
        numbers = np.arange(first, min(first + block, 2**n_units))
        states = values[(numbers[:, None] >> np.arange(n_units)) & 1]
        masses = log_mass(states @ weights + other.bias, other.activation)
        total = np.logaddexp.reduce(masses + states @ small.bias, initial=total)
    return float(total)
