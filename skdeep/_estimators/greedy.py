"""Greedy pretraining inside `fit`, for the deep autoencoder and the belief network."""

from typing import Any

import numpy as np

from skdeep._engine.inputs import Matrix
from skdeep._engine.layer import Layer, forward
from skdeep._estimators.base import Run
from skdeep._estimators.rbm import RBMTransformer
from skdeep._estimators.receiver import BaseReceiver
from skdeep._estimators.validation import check_size, stack_rows
from skdeep._handoff import explicit
from skdeep._handoff.decoded import mark_decoded


class BaseGreedy(BaseReceiver):
    """Takes the layers that it is given, and stacks RBMs of its own on them."""

    hidden_layer_sizes: Any
    pretrain_iter: int | str
    verbose: bool | int
    _auto_widths: tuple[int, ...]
    _top_activation: str
    _frames: list[tuple[Any, ...]]  # Frames, as plain state

    def _stack_layers(
        self, run: Run, X: Any, y: Any, X_unlabeled: Any = None
    ) -> tuple[Matrix, list[Layer]]:
        """The first layer's input, and all the layers."""
        self._sizes = np.atleast_1d(self.hidden_layer_sizes).tolist()
        _, sources = explicit.split(self.pretrain)
        is_taken = not all(source.is_frozen for source in sources)
        inputs, given = self._receive(
            run, X, y, None, X_unlabeled if is_taken else None
        )
        layers, widths = list(given), self._fresh_widths(inputs, given)
        if not widths:
            if X_unlabeled is not None and not is_taken:
                raise ValueError(
                    "X_unlabeled needs a layer that can learn, in pretrain or in "
                    "hidden_layer_sizes."
                )
            return inputs, layers

        features = inputs
        if X_unlabeled is not None:
            features = stack_rows(inputs, self._inputs(X_unlabeled))
        unapplied = given
        for depth, width in enumerate(widths, 1):
            features = forward(features, (layer.encoder for layer in unapplied))
            rbm = RBMTransformer(
                width,
                activation=self._top_activation if depth == len(widths) else "logistic",
                batch_size=self.batch_size,
                max_iter=self.pretrain_iter,
                random_state=int(run.rng.integers(2**31)),
                verbose=self.verbose,
            )
            with run.monitor.pretraining(rbm):
                unapplied = (rbm.fit(features)._layer(),)
            layers += unapplied
        return inputs, layers

    def _fresh_widths(self, inputs: Matrix, given: tuple[Layer, ...]) -> list[int]:
        sizes = self.hidden_layer_sizes
        if isinstance(sizes, str):
            sizes = () if given else self._auto_widths
        widths = np.atleast_1d(sizes).astype(int).tolist()
        if not (widths or given):
            raise ValueError(
                f"{type(self).__name__} needs a layer, but hidden_layer_sizes is empty "
                "and no pretrained layer arrived."
            )
        pretrained = [len(layer.components) for layer in given]
        check_size([inputs.shape[1], *pretrained, *widths])
        return widths

    def _resume(self, run: Run, X: Any) -> Matrix:
        """The first layer's input, for a fit that goes on."""
        if np.atleast_1d(self.hidden_layer_sizes).tolist() != self._sizes:
            raise ValueError(
                "hidden_layer_sizes cannot change while training goes on. It was "
                f"{self._sizes}."
            )
        return self._further_inputs(run, X)

    def _outputs(self, values: np.ndarray) -> Any:
        """Undo `_inputs`, as far as the steps in `pretrain` give a table back."""
        steps, _ = explicit.split(self.pretrain_)
        for estimator, _ in reversed(steps):
            if not hasattr(estimator, "inverse_transform"):
                break
            inverted = estimator.inverse_transform(values)
            if isinstance(inverted, list):  # a vectoriser would list every word
                break
            values = inverted
        return mark_decoded(values, self._upstream) if self._upstream else values
