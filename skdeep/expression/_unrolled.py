"""A fitted model, taken apart into its per-gene steps and one stack of layers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted, validate_data

from skdeep._engine.inputs import Matrix
from skdeep._engine.layer import Dense
from skdeep._estimators.validation import as_matrix
from skdeep._handoff.explicit import split
from skdeep._handoff.steps import LayerSource

from ._scaler import GeneScaler
from ._scaler._names import gene_names


def fitted_steps(model: Any) -> list[Any]:
    """The estimators that data passes through, with those in ``pretrain=``."""
    steps = []
    for estimator, _ in (step for part in split(model) for step in part):
        if hasattr(estimator, "best_estimator_"):
            steps += fitted_steps(estimator.best_estimator_)
        elif not hasattr(estimator, "fit_resample"):  # samplers only act in fit
            steps += [*fitted_steps(getattr(estimator, "pretrain_", None)), estimator]
    if steps:
        check_is_fitted(steps[-1])
    return steps


@dataclass(frozen=True)
class Unrolled:
    steps: list[Any]
    scalers: list[Any]  # the steps ahead of the first layer
    stack: list[Dense]
    center: np.ndarray  # the first layer's mean input in training

    def scale(self, X: Any) -> Matrix:
        """The first layer's input."""
        for scaler in self.scalers:
            X = scaler.transform(X)
        if not self.scalers:  # the first to have seen the names checks them
            named = [s for s in self.steps if hasattr(s, "feature_names_in_")]
            if named:
                validate_data(named[0], X, reset=False, skip_check_array=True)
        Z, weights = as_matrix(X, self.stack[0].weights.dtype), self.stack[0].weights
        if Z.shape[1] != len(weights):
            raise ValueError(f"X has {Z.shape[1]} genes, and the model {len(weights)}.")
        return Z

    def genes(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The names of all genes, and the positions of those that the layers read."""
        names = getattr(self.steps[0], "feature_names_in_", None)
        if names is None:
            names = gene_names(X)
        if names is None:
            names = np.arange(np.shape(X)[1])
        kept = np.arange(len(names))
        for scaler in self.scalers:
            if isinstance(scaler, GeneScaler):
                kept = kept[scaler.support_]
            elif hasattr(scaler, "get_support"):
                kept = kept[scaler.get_support()]
            elif not _keeps_columns(scaler):
                raise ValueError(
                    f"{type(scaler).__name__} mixes or drops genes, so the network's "
                    "inputs cannot be named. Ahead of the layers, use only steps that "
                    "scale or select single genes."
                )
        if len(kept) != len(self.stack[0].weights):
            raise ValueError("A step ahead of the layers changes the number of genes.")
        return names, kept


def _keeps_columns(step: Any) -> bool:
    is_imputer = type(step).__module__.startswith("sklearn.impute")
    return is_imputer or isinstance(step, OneToOneFeatureMixin | FunctionTransformer)


def unroll(model: Any) -> Unrolled:
    steps = fitted_steps(model)
    *ahead, network = steps
    if not hasattr(network, "activations_") or not hasattr(network, "_frames"):
        raise TypeError(
            f"The last step must be a DeepMLPClassifier, not {type(network).__name__}."
        )
    is_layer = [isinstance(step, LayerSource) for step in ahead]
    first = is_layer.index(True) if any(is_layer) else len(ahead)
    if not all(is_layer[first:]):
        raise ValueError("Only layers may stand between a layer and the classifier.")
    fixed = ahead[first : len(ahead) - network.n_pretrained_layers_]
    stack = [layer._layer().encoder for layer in fixed] + network._stack()
    center = fixed[0]._frame[0] if fixed else network._frames[0][0]
    return Unrolled(steps, ahead[:first], stack, center)
