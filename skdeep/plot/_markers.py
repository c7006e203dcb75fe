"""A heat map of marker genes."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_consistent_length

from skdeep.expression._ranking import rank_genes
from skdeep.expression._unrolled import unroll

from ._drawing import axes_or_new, encode_classes, plain_text, pyplot


class MarkerDisplay:
    """A heat map of marker genes, with the samples grouped by class.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_markers)
        The markers' z-scores.
    genes : sequence of str
        Their names.
    y : array-like of shape (n_samples,)
        The classes.

    Attributes
    ----------
    im_ : AxesImage
        The heat map.
    ax_ : Axes
        The axes of the plot.
    figure_ : Figure
        The figure that holds them.

    Examples
    --------
    >>> from skdeep.datasets import load_srbct
    >>> from skdeep.expression import make_classifier
    >>> from skdeep.plot import MarkerDisplay
    >>> X, y = load_srbct(return_X_y=True)
    >>> model = make_classifier().fit(X, y)
    >>> MarkerDisplay.from_estimator(model, X, y, n_genes=3).values.shape
    (83, 12)
    """

    def __init__(self, values: np.ndarray, genes: Any, y: Any) -> None:
        self.values, self.genes, self.y = values, genes, y

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        n_genes: int = 5,
        attributions: Any = None,
        ax: Any = None,
    ) -> Self:
        """Draw the genes whose high expression speaks most for each class.

        Parameters
        ----------
        estimator : estimator
            The fitted classifier. The values are shown as its scaler gives them.
        X : {array-like, sparse matrix} of shape (n_samples, n_genes)
            The samples.
        y : array-like of shape (n_samples,)
            Their classes.
        n_genes : int, default=5
            The markers for each class.
        attributions : DataFrame, default=None
            Scores to use instead of ``rank_genes(estimator, X)``.
        ax : Axes, default=None
            Where to draw. By default, a new figure.

        Returns
        -------
        display : MarkerDisplay
            The drawn display.
        """
        pyplot()
        check_consistent_length(X, y)
        if n_genes < 1:
            raise ValueError(f"n_genes must be at least 1, not {n_genes}.")
        if attributions is None:
            attributions = rank_genes(estimator, X)
        network = unroll(estimator)
        Z = network.scale(X)
        names, kept = network.genes(X)
        # A repeated name could stand for either of its columns.
        in_use = attributions.index.isin(names[kept])
        left = attributions[in_use & ~attributions.index.duplicated(keep=False)]
        genes: list[Any] = []
        for name in attributions.columns:
            genes += list(left[name].drop(genes).nlargest(n_genes).index)
        columns = {name: column for column, name in enumerate(names[kept])}
        values = Z[:, [columns[gene] for gene in genes]]
        values = values.toarray() if sparse.issparse(values) else values
        spread = values.std(axis=0)
        values = (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)
        return cls(values, genes, y).plot(ax=ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : Axes, default=None
            Where to draw. By default, a new figure.

        Returns
        -------
        display : MarkerDisplay
            Itself.
        """
        self.ax_ = ax = axes_or_new(ax, (8, 1.4 + 0.17 * len(self.genes)))
        classes, codes = encode_classes(self.y)
        counts = np.bincount(codes)
        # Every class gets the same width, so that rare ones stay visible.
        edges = np.append(0, np.cumsum(np.repeat(1 / counts, counts)))
        self.im_ = ax.pcolormesh(
            edges,
            np.arange(len(self.genes) + 1) - 0.5,
            self.values[np.argsort(codes, kind="stable")].T,
            cmap="RdBu_r",
            vmin=-3,
            vmax=3,
            rasterized=True,
        )
        for edge in range(1, len(classes)):
            ax.axvline(edge, color="#333333", linewidth=0.8)
        labels = [
            f"{plain_text(c)} ({n})" for c, n in zip(classes, counts, strict=True)
        ]
        is_crowded = len(labels) * max(map(len, labels)) > 70
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        ax.set_xticks(
            np.arange(len(labels)) + 0.5, labels, **slant if is_crowded else {}
        )
        ax.set_yticks(
            range(len(self.genes)), map(plain_text, self.genes), fontsize="small"
        )
        ax.set_ylim(len(self.genes) - 0.5, -0.5)
        ax.tick_params(length=0)
        ax.figure.colorbar(
            self.im_, label="z-score", shrink=0.5, pad=0.02, fraction=0.025
        )
        self.figure_ = ax.figure
        return self
