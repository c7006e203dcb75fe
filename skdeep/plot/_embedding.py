"""A map of the hidden features."""

from typing import Any, Self

import numpy as np
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_consistent_length

from skdeep._engine.layer import forward
from skdeep.expression._unrolled import unroll

from ._drawing import MARKERS, axes_or_new, class_color, encode_classes, side_legend


class EmbeddingDisplay:
    """Samples on the first two principal components of their hidden features.

    Training samples separate even if their labels are random. Only held-out samples
    show whether the classes differ.

    Parameters
    ----------
    embedding : ndarray of shape (n_samples, 2)
        The coordinates.
    y : array-like of shape (n_samples,), default=None
        The classes, or whatever else should set the colours.
    held_out : array-like of bool, shape (n_samples,), default=None
        The samples to draw in full colour. The others are faint.

    Attributes
    ----------
    ax_ : Axes
        The axes of the plot.
    figure_ : Figure
        The figure that holds them.

    Examples
    --------
    >>> from skdeep.datasets import load_srbct
    >>> from skdeep.expression import make_classifier
    >>> from skdeep.plot import EmbeddingDisplay
    >>> X, y = load_srbct(return_X_y=True)
    >>> model = make_classifier().fit(X[:63], y[:63])
    >>> EmbeddingDisplay.from_estimator(model, X[63:], y[63:]).embedding.shape
    (20, 2)
    """

    def __init__(
        self, embedding: np.ndarray, y: Any = None, *, held_out: Any = None
    ) -> None:
        self.embedding, self.y, self.held_out = embedding, y, held_out

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        held_out: Any = None,
        ax: Any = None,
    ) -> Self:
        """Draw a network's last hidden layer, or a transformer's output.

        Parameters
        ----------
        estimator : estimator
            The fitted model.
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples.
        y : array-like of shape (n_samples,), default=None
            What sets their colours.
        held_out : array-like of bool, shape (n_samples,), default=None
            The samples to draw in full colour. The others are faint.
        ax : Axes, default=None
            Where to draw. By default, a new figure.

        Returns
        -------
        display : EmbeddingDisplay
            The drawn display.
        """
        check_consistent_length(X, y, held_out)
        if hasattr(estimator, "transform"):
            features = np.asarray(estimator.transform(X))
        else:
            network = unroll(estimator)
            features = forward(network.scale(X), network.stack[:-1])
        if min(features.shape) < 2:
            raise ValueError("An embedding needs at least two samples and two units.")
        embedding = PCA(2, random_state=0).fit_transform(features)
        return cls(embedding, y, held_out=held_out).plot(ax=ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : Axes, default=None
            Where to draw. By default, a new figure.

        Returns
        -------
        display : EmbeddingDisplay
            Itself.
        """
        self.ax_ = ax = axes_or_new(ax, (8, 4.2))
        n_samples = len(self.embedding)
        classes, codes = encode_classes(
            np.zeros(n_samples) if self.y is None else self.y
        )
        is_full = np.ones(n_samples, bool)
        if self.held_out is not None:
            is_full = np.asarray(self.held_out, bool)
        size, handles = np.clip(12_000 / n_samples, 6, 40), []
        for code in range(len(classes)):
            style: dict[str, Any] = {
                "color": class_color(code),
                "marker": MARKERS[code % len(MARKERS)],
            }
            style |= {"s": size, "linewidths": 0, "rasterized": n_samples > 3000}
            faint, full = (
                self.embedding[(codes == code) & r] for r in (~is_full, is_full)
            )
            ax.scatter(*faint.T, alpha=0.2, **style)
            handles.append(ax.scatter(*full.T, zorder=2, **style))
        if self.y is not None:
            side_legend(ax, handles, classes, markerscale=(40 / size) ** 0.5)
        ax.set(xlabel="Component 1", ylabel="Component 2")
        ax.spines[["top", "right"]].set_visible(False)
        self.figure_ = ax.figure
        return self
