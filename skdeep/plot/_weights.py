"""Weights as images."""

import math
from typing import Any, Self

import numpy as np

from skdeep.expression._unrolled import fitted_steps

from ._drawing import (
    axes_or_new,
    pyplot,
)


class WeightsDisplay:
    """The first layer's weights, as an image for each hidden unit.

    Parameters
    ----------
    images : ndarray of shape (n_units, height, width)
        The weights. Each image is drawn on its own scale, with white for 0.

    Attributes
    ----------
    im_ : AxesImage
        The mosaic.
    ax_ : Axes
        The axes of the plot.
    figure_ : Figure
        The figure that holds them.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skdeep import RBMTransformer
    >>> from skdeep.plot import WeightsDisplay
    >>> rbm = RBMTransformer(16).fit(load_digits().data / 16)
    >>> WeightsDisplay.from_estimator(rbm).images.shape
    (16, 8, 8)
    """

    def __init__(self, images: np.ndarray) -> None:
        self.images = images

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        shape: tuple[int, int] | None = None,
        n_units: int = 64,
        ax: Any = None,
    ) -> Self:
        """Draw the first layer, as fine-tuned if the model fine-tunes it.

        Parameters
        ----------
        estimator : estimator
            The fitted model.
        shape : (int, int), default=None
            The height and width of an input. By default a square, padded if need be.
        n_units : int, default=64
            The most units to show.
        ax : Axes, default=None
            Where to draw. By default, a new figure.

        Returns
        -------
        display : WeightsDisplay
            The drawn display.
        """
        networks = [s for s in fitted_steps(estimator) if hasattr(s, "loss_curve_")]
        if not networks or n_units < 1:
            raise ValueError("There is no unit of a skdeep network to show.")
        last = networks[-1]
        is_tuned = getattr(last, "n_pretrained_layers_", 0) >= len(networks) - 1
        source = last if is_tuned else networks[0]
        weights = (
            source.coefs_[0].T if hasattr(source, "coefs_") else source.components_
        )
        weights, n_inputs = weights[:n_units], weights.shape[1]
        if shape is None:
            shape = (side := math.isqrt(n_inputs - 1) + 1, side)
        elif math.prod(shape) != n_inputs:
            raise ValueError(f"shape={shape} does not fit the {n_inputs} inputs.")
        padded = np.pad(weights, [(0, 0), (0, math.prod(shape) - n_inputs)])
        return cls(padded.reshape(-1, *shape)).plot(ax=ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : Axes, default=None
            Where to draw. By default, a new figure.

        Returns
        -------
        display : WeightsDisplay
            Itself.
        """
        self.ax_ = ax = axes_or_new(ax, (6, 6))
        across = math.isqrt(len(self.images) - 1) + 1
        peaks = np.abs(self.images).max(axis=(1, 2), keepdims=True)
        tiles = np.pad(
            self.images / np.where(peaks > 0, peaks, 1),
            [(0, -len(self.images) % across), (0, 1), (0, 1)],
            constant_values=np.nan,
        )
        rows = [np.hstack(list(row)) for row in np.split(tiles, len(tiles) // across)]
        colors = pyplot().colormaps["RdBu_r"].with_extremes(bad="#bbbbbb")
        self.im_ = ax.imshow(
            np.vstack(rows)[:-1, :-1], colors, vmin=-1, vmax=1, interpolation="nearest"
        )
        ax.set_axis_off()
        self.figure_ = ax.figure
        return self
