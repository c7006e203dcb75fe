"""Which genes a network's decisions rest on."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import log_softmax, softmax

from skdeep._engine.inputs import Matrix
from skdeep._engine.layer import Dense, activated, forward
from skdeep._kernels.units import LEAK

from ._unrolled import Unrolled, unroll

if TYPE_CHECKING:
    import pandas as pd

PATH_POINTS = 128
_SLOPES: dict[str, Any] = {  # of each activation, from its value
    "identity": np.ones_like,
    "logistic": lambda value: value * (1 - value),
    "tanh": lambda value: 1 - value**2,
    "relu": lambda value: value > 0,
    "leaky_relu": lambda value: np.where(value > 0, 1, LEAK),
}


def rank_genes(model: Any, X: Any) -> pd.DataFrame:
    """Score each gene's part in a model's call of each class.

    The scores are integrated gradients, along the line from the mean training sample
    (weighted as in the loss) to the mean of the samples in `X` that the model gives to
    the class. Their size is the gene's share of the change in the class's log odds
    against the other classes. They are positive where higher expression speaks for the
    class, and negative where lower expression does.

    Parameters
    ----------
    model : estimator
        A fitted :class:`~skdeep.DeepMLPClassifier`, or a Pipeline or search that ends
        in one. Steps ahead of the layers must scale or select single genes.
    X : {array-like, sparse matrix} of shape (n_samples, n_genes)
        Samples as ``model.predict`` takes them, usually the training data.

    Returns
    -------
    attributions : DataFrame of shape (n_genes, n_classes)
        The strongest genes come first, and those that the model drops score 0. The
        index holds the genes' names, or their positions if they have none.

    References
    ----------
    M. Sundararajan, A. Taly and Q. Yan, "Axiomatic attribution for deep networks",
    ICML 2017.

    Examples
    --------
    >>> import numpy as np
    >>> from skdeep.expression import make_classifier, rank_genes
    >>> X = np.random.default_rng(0).normal(size=(60, 300))
    >>> y = np.repeat(["healthy", "ill"], 30)
    >>> X[y == "ill", 7] += 3
    >>> X[y == "ill", 42] -= 3
    >>> scores = rank_genes(make_classifier(random_state=0).fit(X, y), X)["ill"]
    >>> int(scores.idxmax()), int(scores.idxmin())
    (7, 42)
    """
    try:
        import pandas as pd
    except ModuleNotFoundError as error:
        raise ImportError(
            "rank_genes needs pandas, which comes with skdeep's 'files' extra."
        ) from error
    network = unroll(model)
    if not hasattr(network.steps[-1], "classes_"):
        raise TypeError("rank_genes needs a classifier, not a regressor.")
    Z = network.scale(X)
    names, kept = network.genes(X)
    classes = network.steps[-1].classes_
    scores = np.zeros((len(names), len(classes)))
    scores[kept] = attribute(network, Z)
    order = np.argsort(-np.abs(scores).max(axis=1), kind="stable")
    return pd.DataFrame(scores[order], pd.Index(names[order], name="gene"), classes)


def attribute(network: Unrolled, Z: Matrix) -> np.ndarray:
    """The scores of the first layer's inputs, with a column for each class."""
    first, *upper = network.stack
    shares = softmax(log_softmax(forward(Z, network.stack), axis=1), axis=0)
    shifts = shares.T @ Z - network.center
    # The first layer is linear, so the path is followed in its sums.
    start, moves = network.center @ first.weights, shifts @ first.weights
    along = (np.arange(PATH_POINTS)[:, None] + 0.5) / PATH_POINTS
    n_classes = len(shifts)
    contrasts = (n_classes * np.eye(n_classes) - 1) / (n_classes - 1)
    gradients = [
        _gradients(start + along * move, first, upper, contrast).mean(axis=0)
        for move, contrast in zip(moves, contrasts, strict=True)
    ]
    return first.weights @ np.array(gradients, Z.dtype).T * np.abs(shifts.T)


def _gradients(
    sums: np.ndarray, first: Dense, upper: list[Dense], contrast: np.ndarray
) -> np.ndarray:
    """Of ``logits @ contrast``, with respect to each row of the first layer's sums."""
    values = [activated(sums.astype(first.weights.dtype), *first[1:])]
    for layer in upper:
        values.append(layer(values[-1]))
    gradient = np.tile(contrast, (len(sums), 1))
    for layer, below, value in [*zip(upper, [first, *upper], values, strict=False)][
        ::-1
    ]:
        gradient = gradient @ layer.weights.T * _SLOPES[below.activation](value)
    return gradient
