"""The part of a Gaussian RBM's input that lies outside the span of its weights.

No hidden unit sees it, so its variance is free. The visible units' own is set by the
width of the layer, and on a wide table is many times the data's. The remainder takes
the data's instead, much as in probabilistic PCA.
"""

from math import log
from typing import NamedTuple, Self

import numpy as np

from skdeep._engine.inputs import Inputs, Matrix, squared_distances
from skdeep._engine.layer import Layer

_FAINTEST = 1e-10  # share of the largest eigenvalue, below which lie rounding errors


class Remainder(NamedTuple):
    """Corrects the plain model, in which every direction has the same `variance`."""

    origin: np.ndarray
    basis: np.ndarray  # orthonormal columns that span the weights
    variance: float
    shrinkage: float  # of the standard deviation outside them

    @classmethod
    def of(cls, layer: Layer, deviation: float) -> Self | None:
        """`deviation` is a typical feature's, over that of a visible unit."""
        if layer.visible == "bernoulli" or deviation >= 1:
            return None
        W = layer.components.T.astype(np.float64)
        squares, turn = np.linalg.eigh(W.T @ W)
        spans = squares > _FAINTEST * squares[-1]
        basis = W @ (turn[:, spans] / np.sqrt(squares[spans]))
        basis = basis.astype(layer.components.dtype)
        return cls(layer.visible_bias, basis, layer.decoder_gain, deviation)

    def energy(self, X: Matrix) -> np.ndarray:
        """What each row's free energy gains."""
        inside = Inputs(X, self.origin, 1.0).times(self.basis)
        squares = squared_distances(X, self.origin) - np.square(inside).sum(axis=1)
        return squares * (self.shrinkage**-2 - 1) / (2 * self.variance)

    def log_partition(self) -> float:
        """What the log of the partition function gains."""
        n_features, rank = self.basis.shape
        return (n_features - rank) * log(self.shrinkage)

    def shrink(self, states: np.ndarray) -> np.ndarray:
        """Turn draws from the plain model into draws from this one."""
        centred = states - self.origin
        outside = centred - centred @ self.basis @ self.basis.T
        return states - (1 - self.shrinkage) * outside
