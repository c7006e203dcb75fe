"""The meta-estimator that trains on a Dask cluster."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skdeep._estimators.labels import read_labels
from skdeep._estimators.parameters import AUTO, NONE, SIZE, check_parameters
from skdeep._estimators.validation import require_target

from ._model import check_model

_METHODS = "transform", "score_samples", "predict", "predict_proba"
_RULES = {
    "n_shards": NONE | SIZE,
    "sync_every": AUTO | SIZE,
    "sample_size": AUTO | SIZE,
}


def _if_model_has(method: str) -> Callable[..., Any]:
    return available_if(lambda self: hasattr(self.model, method))


class DataParallel(MetaEstimatorMixin, BaseEstimator):
    """Train a model on a Dask array, on the workers of the open ``Client``.

    The chunks are dealt into shards, one for each worker. Every shard trains a copy of
    the network on a mix of its chunks, and the copies are averaged at intervals. Rows
    may be sorted by class, and may be more than memory holds. See :doc:`/scaling`.

    Parameters
    ----------
    model : estimator
        A layer, :class:`~skdeep.DeepMLPClassifier` or
        :class:`~skdeep.DeepMLPRegressor`; or a Pipeline of a ``StandardScaler`` or
        :class:`~skdeep.expression.GeneScaler`, layers, and one of those. Frozen steps
        and steps that learn nothing may come before the layers.
    n_shards : int or None, default=None
        The number of copies that train at once. None is the number of workers. Set it
        to get the same model from clusters of any size.
    sync_every : "auto" or int, default="auto"
        The batches that each shard trains on between averages. "auto" is 200 if the
        shards' rows are alike, as pooling makes those of up to four. It falls to 2 as
        their classes or values differ.
    sample_size : "auto" or int, default="auto"
        About how many rows come to the client, to fit a ``GeneScaler`` and find the
        step sizes. "auto" takes 256 to 4,096, as many as fit in 32 MiB. Early stopping
        holds out at most as many again.

    Attributes
    ----------
    estimator_ : estimator
        A fitted clone of `model`, which needs no Dask.
    n_shards_ : int
        The number of shards. It is lower than asked if there are too few chunks.
    classes_ : ndarray of shape (n_classes,)
        The labels, if `model` is a classifier.
    n_features_in_ : int
        The number of features seen in `fit`.

    Examples
    --------
    >>> import dask.array as da
    >>> from dask.distributed import Client
    >>> from sklearn.datasets import make_blobs
    >>> from skdeep import DeepMLPClassifier
    >>> from skdeep.distributed import DataParallel
    >>> X, y = make_blobs(400, n_features=10, shuffle=False, random_state=0)
    >>> X = da.from_array(X, chunks=(100, -1))
    >>> with Client():  # doctest: +SKIP
    ...     model = DataParallel(DeepMLPClassifier(max_iter=5)).fit(X, y)
    ...     model.predict(X)[::150].compute()
    array([0, 1, 2])
    """

    def __init__(
        self,
        model: Any,
        *,
        n_shards: int | None = None,
        sync_every: int | str = "auto",
        sample_size: int | str = "auto",
    ) -> None:
        self.model = model
        self.n_shards = n_shards
        self.sync_every = sync_every
        self.sample_size = sample_size

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit a clone of `model`, step by step.

        Parameters
        ----------
        X : Dask array of shape (n_samples, n_features)
            Its chunks are NumPy arrays or SciPy CSR matrices.
        y : Dask array or array-like, default=None
            The targets.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_parameters(self, _RULES)
        require_target(check_model(self.model), y)
        estimator = clone(self.model)
        settings = self.n_shards, self.sample_size
        data = _load("_fitting").ShardedData(X, y, check_model(estimator), *settings)
        data.fit(estimator, [], self.sync_every)
        # Any row will do to learn the shape and the type of each method's output.
        row = data.surveys[0].sample.X[:1]
        self._outputs = {
            method: np.asarray(getattr(estimator, method)(row))[:0].copy()
            for method in _METHODS
            if hasattr(estimator, method)
        }
        self.estimator_, self.n_features_in_ = estimator, X.shape[1]
        self.n_shards_ = len(data.surveys)
        return self

    @_if_model_has("transform")
    def transform(self, X: Any) -> Any:
        """The last layer's hidden values, lazily.

        Parameters
        ----------
        X : Dask array of shape (n_samples, n_features)
            Data to encode. Data in memory goes straight to `estimator_`.

        Returns
        -------
        features : Dask array of shape (n_samples, n_components)
            Plain values: a later step cannot fine-tune the layers through them.
        """
        return self._apply("transform", X)

    @_if_model_has("predict")
    def predict(self, X: Any) -> Any:
        """The labels or the targets, lazily.

        Parameters
        ----------
        X : Dask array of shape (n_samples, n_features)
            Data to predict from. Data in memory goes straight to `estimator_`.

        Returns
        -------
        y : Dask array of shape (n_samples,) or (n_samples, n_targets)
            The predictions.
        """
        return self._apply("predict", X)

    @_if_model_has("predict_proba")
    def predict_proba(self, X: Any) -> Any:
        """The probability of each class, lazily.

        Parameters
        ----------
        X : Dask array of shape (n_samples, n_features)
            Data to classify. Data in memory goes straight to `estimator_`.

        Returns
        -------
        probabilities : Dask array of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._apply("predict_proba", X)

    def score(self, X: Any, y: Any = None) -> float:
        """The score of `model`: accuracy, R², or minus the reconstruction error.

        Parameters
        ----------
        X : Dask array of shape (n_samples, n_features)
            Data to score on.
        y : Dask array or array-like, default=None
            The true targets. They and the predictions come to the client.

        Returns
        -------
        score : float
            Higher is better.
        """
        if not hasattr(self, "predict"):
            return float(self._apply("score_samples", X).mean())
        require_target(check_model(self.model), y)
        if is_classifier(self):
            return float(accuracy_score(read_labels(y), np.asarray(self.predict(X))))
        return float(r2_score(np.asarray(y), np.asarray(self.predict(X))))

    @property
    def classes_(self) -> np.ndarray:
        """The labels, if `model` is a classifier."""
        return self.estimator_.classes_

    def _apply(self, name: str, X: Any) -> Any:
        check_is_fitted(self)
        method = getattr(self.estimator_, name)
        if not hasattr(X, "__dask_graph__"):
            return method(X)
        arrays = _load("_arrays")
        X = arrays.by_rows(X)
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but DataParallel is expecting "
                f"{self.n_features_in_} features as input."
            )
        return arrays.map_rows(method, X, self._outputs[name])

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.model)


def _load(module: str) -> Any:
    """A module that imports Dask."""
    try:
        import_module("distributed")
    except ModuleNotFoundError as error:
        raise ImportError(
            f"DataParallel needs {error.name}, which comes with skdeep's "
            "'distributed' extra."
        ) from error
    return import_module(f"{__package__}.{module}")
