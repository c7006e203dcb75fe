"""Layers of weights, in the units of their input."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skdeep._engine.checksums import fingerprint
from skdeep._engine.inputs import Matrix, product
from skdeep._kernels.jit import read_only
from skdeep._kernels.units import ACTIVATIONS, activate_biased

VISIBLE_ACTIVATIONS = {"bernoulli": "logistic", "gaussian": "identity"}


class Dense(NamedTuple):
    """``F(X @ weights + bias)``. Softmax is left to the caller."""

    weights: np.ndarray
    bias: np.ndarray
    activation: str

    def __call__(self, X: Matrix) -> np.ndarray:
        return product(X, self.weights, lambda sums: activated(sums, *self[1:]))

    def astype(self, dtype: Any) -> Dense:
        weights, bias = (part.astype(dtype, copy=False) for part in self[:2])
        return Dense(weights, bias, self.activation)

    def copy(self) -> Dense:
        return Dense(self.weights.copy(), self.bias.copy(), self.activation)


def activated(sums: np.ndarray, bias: np.ndarray, activation: str) -> np.ndarray:
    """``F(sums + bias)``, in the memory of `sums` where it can be."""
    sums = np.ascontiguousarray(sums)
    kind = ACTIVATIONS.index("identity" if activation == "softmax" else activation)
    activate_biased(kind, sums, read_only(np.ascontiguousarray(bias, sums.dtype)))
    return sums


def softmax(logits: np.ndarray) -> np.ndarray:
    """In the memory of `logits`."""
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits


def forward(X: Matrix, stack: Iterable[Dense]) -> Matrix:
    for dense in stack:
        X = dense(X)
    return X


@dataclass(frozen=True, eq=False)
class Layer:
    """A pretrained layer: an encoder, and the decoder that was learned with it.

    The decoder's weights are ``decoder_components * decoder_gain``, so that a tied
    layer stores one matrix. Both matrices are hidden x visible.
    """

    components: np.ndarray
    hidden_bias: np.ndarray
    decoder_components: np.ndarray
    decoder_gain: float
    visible_bias: np.ndarray
    activation: str
    visible: str

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @property
    def encoder(self) -> Dense:
        return Dense(self.components.T, self.hidden_bias, self.activation)

    @property
    def decoder(self) -> Dense:
        weights = self.decoder_components * self.decoder_gain
        return Dense(weights, self.visible_bias, VISIBLE_ACTIVATIONS[self.visible])

    def decode(self, hidden: Matrix) -> np.ndarray:
        """What `decoder` computes, without a copy of the weights."""
        sums = (hidden * self.decoder_gain) @ self.decoder_components
        return activated(sums, self.visible_bias, VISIBLE_ACTIVATIONS[self.visible])

    @property
    def digest(self) -> str:
        """Tells this layer's encoder from any other."""
        parts = fingerprint(self.components) + fingerprint(self.hidden_bias)
        return f"{self.activation}:{parts.hex()}"
