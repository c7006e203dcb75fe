"""Where each level of a network is centred while it is fine-tuned.

Once the classes separate, the loss hardly moves the biases, so a network stays
undecided at its centre. New rows in a wide table lie much nearer to that than the
training rows do, and so the choice matters.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skdeep._engine.inputs import Matrix, column_means, spaced
from skdeep._engine.layer import Dense


class Centring(NamedTuple):
    weights: np.ndarray | None = None  # of the training rows
    known: Sequence[np.ndarray] = ()  # the centres of the lowest levels

    @classmethod
    def by_loss(cls, weights: np.ndarray) -> Centring:
        """With balanced classes, that starts the boundary midway between them."""
        return cls(weights if np.ptp(weights) else None)

    def among(
        self, inputs: Matrix, unlabelled: Matrix, layers: Sequence[Dense]
    ) -> Centring:
        """Count more rows too: the mean of a few labelled ones is mostly noise."""
        share = inputs.shape[0] / (inputs.shape[0] + unlabelled.shape[0])
        known = []
        for layer in None, *layers:
            if layer is not None:
                inputs, unlabelled = layer(inputs), layer(unlabelled)
            means = column_means(inputs, self.weights), column_means(unlabelled)
            known.append(share * means[0] + (1 - share) * means[1])
        return Centring(self.weights, known)

    def centre(self, level: int, values: Matrix) -> np.ndarray:
        """`values` are all the inputs, or a hidden level's for `Inputs.sample`."""
        if level < len(self.known):
            return self.known[level]
        is_sampled = level and self.weights is not None
        return column_means(
            values, spaced(self.weights) if is_sampled else self.weights
        )


PLAIN_MEANS = Centring()
