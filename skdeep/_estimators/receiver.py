"""Taking pretrained layers, from a chain or from ``pretrain=``."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, check_memory, validate_data

from skdeep._engine.inputs import Matrix
from skdeep._engine.layer import Layer, forward
from skdeep._estimators.base import BaseNetwork, Run
from skdeep._estimators.callbacks import Monitor
from skdeep._estimators.validation import (
    as_matrix,
    check_column_order,
    select_rows,
    stack_rows,
    validate,
)
from skdeep._handoff import chain, explicit
from skdeep._handoff.steps import LayerConsumer, Step


class BaseReceiver(LayerConsumer, BaseNetwork):
    """An estimator that trains on the input of the layers that it is given."""

    _pretraining: list[str] | None = None  # its settings, which older files lack

    def _receive(
        self, run: Run, X: Any, y: Any, rows: np.ndarray | None, X_unlabeled: Any
    ) -> tuple[Matrix, tuple[Layer, ...]]:
        """The first layer's input and the layers. Only `rows` may shape the layers."""
        self.pretrain_: Any = None
        self._upstream: list[str] = []
        self._preprocesses = False
        if self.pretrain is not None and not isinstance(self.pretrain, str):
            inputs, layers = self._pretrain(run, X, y, rows, X_unlabeled)
        elif X_unlabeled is not None:
            raise ValueError("X_unlabeled needs the layers to be given as pretrain=.")
        else:
            inputs, layers = validate(self, X, reset=True), ()
            if self.pretrain is not None:
                name = type(self).__name__
                inputs, layers = chain.receive(X, inputs, name, run.context)
                self._upstream = [layer.digest for layer in layers]
        self._pretraining = explicit.settings(self.pretrain)
        self.n_pretrained_layers_ = len(layers)
        self._dtype = inputs.dtype.name
        return inputs, layers

    def _inputs(self, X: Any) -> Matrix:
        """The first layer's input, for any `X` after the first fit's."""
        check_is_fitted(self)
        if self._preprocesses:
            return self._preprocess(X)
        if not self._upstream:
            return validate(self, X, reset=False, dtype=self._dtype)
        values = validate(self, X, reset=False)
        inputs = chain.receive_again(X, values, type(self).__name__, self._upstream)
        return inputs.astype(self._dtype, copy=False)

    def _further_inputs(self, run: Run, X: Any) -> Matrix:
        """The first layer's input, for a fit that goes on."""
        if self._pretraining not in (None, explicit.settings(self.pretrain)):
            raise ValueError(
                "pretrain and its parameters cannot change while training goes on, "
                "since pretraining is over. Restore them, or fit a clone afresh."
            )
        self._check_one_layer_source(run)
        if run.context.layer_step and self.pretrain == "auto" and not self._upstream:
            raise ValueError(
                f"{type(self).__name__} was fitted without the layers of step "
                f"{run.context.layer_step}, so a warm start cannot fine-tune them. Fit "
                "a clone instead, or set warm_start=False."
            )
        return self._inputs(X)

    def _check_one_layer_source(self, run: Run) -> None:
        if run.context.adjacent_layer_count and self.pretrain not in ("auto", None):
            raise ValueError(
                f"{type(self).__name__} takes its layers from pretrain=, so it would "
                f"not fine-tune those of step {run.context.layer_step}. To fine-tune "
                "all the layers, put them all in pretrain, or all upstream with "
                "pretrain='auto'. To use that step's output as fixed features, follow "
                "it with another transformer, such as a StandardScaler."
            )

    def _preprocess(self, X: Any) -> Matrix:
        """Run the steps ahead of the layers in `pretrain`."""
        steps, _ = explicit.split(self.pretrain_)
        output = X
        for estimator, _ in steps:
            output = estimator.transform(output)
        # Not every step checks its input. Those that align it by name need not match.
        if _layout(output) != self._layout:
            check_column_order(X, getattr(self, "feature_names_in_", ()))
            validate_data(self, X, reset=False, skip_check_array=True)
        inputs = as_matrix(output, self._dtype)
        if inputs.shape[1] != self._layout[0]:
            raise ValueError(
                f"The steps in pretrain give {inputs.shape[1]} features, but gave "
                f"{self._layout[0]} during fit."
            )
        return inputs

    def _pretrain(
        self, run: Run, X: Any, y: Any, rows: np.ndarray | None, X_unlabeled: Any
    ) -> tuple[Matrix, tuple[Layer, ...]]:
        self._check_one_layer_source(run)
        self.pretrain_ = clone(self.pretrain)
        steps, sources = explicit.split(self.pretrain_)
        explicit.check_preprocessing(steps)
        if steps and not sources and isinstance(steps[-1].estimator, BaseReceiver):
            raise ValueError(
                f"pretrain ends in a {type(steps[-1].estimator).__name__}, whose "
                "layers cannot be fine-tuned again. To use its output as fixed "
                "features, put it ahead in a Pipeline and set pretrain=None."
            )
        memories = explicit.get_memories(self.pretrain_)
        # A seed that is drawn anew in each fit would never match a cache entry.
        unseeded = memories if self.random_state is None else {}
        seeded = [
            each for each in steps + sources if id(each.estimator) not in unseeded
        ]
        explicit.seed(seeded, run.rng)

        self._preprocesses = bool(steps)
        validate_data(self, X, skip_check_array=True)
        X = _fit_preprocessing(steps, memories, X, y, rows)
        if sources and sources[0].is_frozen:
            first = sources[0].estimator
            check_column_order(X, getattr(first, "feature_names_in_", ()))
            validate_data(first, X, reset=False, skip_check_array=True)
        inputs = as_matrix(X) if steps else validate(self, X, reset=True)
        self._dtype = inputs.dtype.name
        self._layout: tuple[int, list[str]] = _layout(X if steps else inputs)
        features = inputs if rows is None else inputs[rows]
        if X_unlabeled is not None:
            if all(source.is_frozen for source in sources):
                raise ValueError(
                    "X_unlabeled needs a layer in pretrain that can learn."
                )
            features = stack_rows(features, self._inputs(X_unlabeled))
        return inputs, _fit_layers(run, sources, memories, features)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.pretrain, "__sklearn_tags__"):
            steps, _ = explicit.split(self.pretrain)
            accepted = [get_tags(step.estimator).input_tags for step in steps]
            tags.input_tags.sparse = all(each.sparse for each in accepted)
        return tags


def _layout(X: Any) -> tuple[int, list[str]]:
    """The number of columns, and their names if they have any."""
    return np.shape(X)[-1], list(map(str, getattr(X, "columns", ())))


def _fit_transform_step(
    step: Any, X: Any, y: Any, rows: np.ndarray | None
) -> tuple[Any, Any]:
    """Fit on `rows` alone, since a step may learn from the labels. Transform all."""
    if rows is not None:
        step.fit(*select_rows(X, y, rows))
    elif hasattr(step, "fit_transform"):
        return step, step.fit_transform(X, y)
    else:
        step.fit(X, y)
    return step, step.transform(X)


def _fit_preprocessing(
    steps: list[Step], memories: dict[int, Any], X: Any, y: Any, rows: np.ndarray | None
) -> Any:
    for estimator, is_frozen in steps:
        if is_frozen:
            X = estimator.transform(X)
        else:
            memory = check_memory(memories.get(id(estimator)))
            fitted, X = memory.cache(_fit_transform_step)(estimator, X, y, rows)
            vars(estimator).update(vars(fitted))
    return X


def _fit_layer(layer: Any, features: Matrix, monitor: Monitor) -> Any:
    with monitor.pretraining(layer):
        return layer.fit(features)


def _fit_layers(
    run: Run, sources: list[Step], memories: dict[int, Any], features: Matrix
) -> tuple[Layer, ...]:
    layers: list[Layer] = []
    n_applied, width = 0, features.shape[1]
    for estimator, is_frozen in sources:
        if not is_frozen:
            features = forward(features, (each.encoder for each in layers[n_applied:]))
            n_applied = len(layers)
            memory = check_memory(memories.get(id(estimator)))
            fit = memory.cache(_fit_layer, ignore=["monitor"])
            vars(estimator).update(vars(fit(estimator, features, run.monitor)))
        check_is_fitted(estimator)
        if estimator.n_features_in_ != width:
            raise ValueError(
                f"A frozen {type(estimator).__name__} in pretrain expects "
                f"{estimator.n_features_in_} features, but gets {width}."
            )
        layers.append(estimator._layer())
        width = len(layers[-1].components)
    return tuple(layers)
