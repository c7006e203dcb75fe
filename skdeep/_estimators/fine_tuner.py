"""Supervised fine-tuning, which the classifier and the regressor share."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_consistent_length

from skdeep._engine.centring import Centring
from skdeep._engine.inputs import Inputs, Matrix, measure
from skdeep._engine.layer import Dense, forward
from skdeep._engine.loop import Plan
from skdeep._engine.network import NetworkTrainer, Regularisers, Targets
from skdeep._engine.space import Space, choose_space
from skdeep._engine.starts import start_bias
from skdeep._engine.step_sizes import (
    TOTAL_VARIANCE,
    auto_decay,
    auto_dropout,
    boldness,
    curvature,
    fine_tuning_rate,
)
from skdeep._engine.working import Frame, Fresh, WorkingStack
from skdeep._estimators.base import Run
from skdeep._estimators.receiver import BaseReceiver
from skdeep._estimators.validation import check_sample_weight, check_size

_AUTO_WIDTHS = (128,)
_FRESH_VARIANCE = 0.25  # of a unit's sums; what training leaves of them is noise


class Examples(NamedTuple):
    inputs: Matrix
    targets: Targets


class BaseFineTuner(BaseReceiver, ABC):
    _updates = 1000

    hidden_layer_sizes: Any
    activation: str
    solver: str
    head_iter: int
    dropout: float | str
    input_dropout: float
    max_norm: float | None
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    tol: float
    coefs_: list[np.ndarray]
    intercepts_: list[np.ndarray]
    activations_: list[str]
    head_loss_curve_: list[float]
    validation_loss_curve_: list[float]
    _frames: list[tuple[Any, ...]]  # Frames, as plain state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        X_unlabeled: Any = None,
        **params: Any,
    ) -> Self:
        """Take the pretrained layers, if there are any, and train the whole network.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data, or the output of the layers ahead in a Pipeline.
        y : array-like
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each sample in the loss.
        X_val : {array-like, sparse matrix}, default=None
            Held-out rows, for early stopping and the "plateau" schedule. A Pipeline
            transforms them, if its ``transform_input`` lists "X_val".
        y_val : array-like, default=None
            Their targets.
        X_unlabeled : {array-like, sparse matrix}, default=None
            More rows for the layers in `pretrain` to learn from.
        **params : dict
            Metadata for the callbacks, with ``enable_metadata_routing=True``.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        extras = {"X_val": X_val, "y_val": y_val, "X_unlabeled": X_unlabeled}
        return self._run(
            X, y, is_partial=False, params=params, sample_weight=sample_weight, **extras
        )

    def hidden_features(self, X: Any) -> np.ndarray:
        """The values of the last hidden layer, after fine-tuning.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The same input as for `predict`: in a Pipeline, ``pipe[:-1].transform(X)``.

        Returns
        -------
        features : ndarray of shape (n_samples, n_units)
            What the output layer reads.
        """
        return forward(self._inputs(X), self._stack()[:-1])

    @abstractmethod
    def _learn_targets(self, run: Run, y: Any, **options: Any) -> np.ndarray:
        """Validate `y`, and on a first fit learn how to encode it."""

    @abstractmethod
    def _encode(self, y: Any) -> np.ndarray:
        """`y` as the matrix that the output layer should give."""

    @abstractmethod
    def _output_layer(self, targets: Targets) -> Fresh: ...

    @abstractmethod
    def _is_squared(self) -> bool: ...

    def _class_weights(
        self, run: Run, targets: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """The weight of each stratum."""
        return np.ones(1)

    def _strata(self, targets: np.ndarray) -> np.ndarray:
        return np.zeros(len(targets), np.intp)

    def _stack(self) -> list[Dense]:
        return list(
            map(Dense, self.coefs_, self.intercepts_, self.activations_, strict=True)
        )

    def _attributes(self, stack: list[Dense]) -> dict[str, Any]:
        names = "coefs_", "intercepts_", "activations_"
        return dict(zip(names, map(list, zip(*stack, strict=True)), strict=True))

    def _fit(self, run: Run, X: Any, y: Any, **options: Any) -> None:
        encoded = self._encode(self._learn_targets(run, y, **options))
        check_consistent_length(X, encoded)
        weights = check_sample_weight(options["sample_weight"], len(encoded))
        class_weights = self._class_weights(run, encoded, weights)
        weights = weights * class_weights[self._strata(encoded)]
        X_val = options.get("X_val")
        holds_out = self.early_stopping and X_val is None and not run.is_partial
        if holds_out and run.context.supervised_step:
            raise ValueError(
                "early_stopping=True would hold out rows whose targets step "
                f"{run.context.supervised_step} has already used, so their loss would "
                "be too low. Pass the upstream steps as pretrain=, which is fitted "
                "without the held-out rows but takes no samplers. Or pass X_val and "
                "y_val to fit, with 'X_val' in the Pipeline's transform_input."
            )
        rows, held = self._split(self._strata(encoded), weights, holds_out)

        X_unlabeled = options.get("X_unlabeled")
        inputs, stack = self._start(run, X, y, rows, X_unlabeled)
        train = self._examples(inputs, encoded, weights, rows)
        held_out = self._examples(inputs, encoded, weights, held) if holds_out else None
        if X_val is not None:
            encoded = self._encode(options["y_val"])
            check_consistent_length(X_val, encoded)
            weights = class_weights[self._strata(encoded)]
            held_out = self._examples(self._validation_inputs(X_val), encoded, weights)
        centring = Centring.by_loss(train.targets.weights)
        if not run.resumes:
            if X_unlabeled is not None:
                centring = centring.among(
                    train.inputs, self._inputs(X_unlabeled), stack
                )
            stack += self._fresh_layers(inputs.shape[1], stack)
            stack.append(self._output_layer(train.targets))
        self._fine_tune(run, stack, train, held_out, centring)

    def _start(
        self, run: Run, X: Any, y: Any, rows: np.ndarray | None, X_unlabeled: Any
    ) -> tuple[Matrix, list[Any]]:
        """The first layer's input, and the layers that have weights already."""
        shape = np.atleast_1d(self.hidden_layer_sizes).tolist(), self.activation
        if not run.resumes:
            self._shape: tuple[list[Any], str] = shape
            self.head_loss_curve_, self.validation_loss_curve_ = [], []
            inputs, layers = self._receive(run, X, y, rows, X_unlabeled)
            return inputs, [layer.encoder.astype(inputs.dtype) for layer in layers]
        if shape != self._shape:
            raise ValueError(
                "hidden_layer_sizes and activation cannot change while training goes "
                f"on. They were {self._shape}."
            )
        return self._further_inputs(run, X), self._stack()

    def _validation_inputs(self, X_val: Any) -> Matrix:
        try:
            return self._inputs(X_val)
        except ValueError as error:
            error.add_note(
                "That is in X_val. A Pipeline must list it in transform_input."
            )
            raise

    def _examples(
        self,
        inputs: Matrix,
        encoded: np.ndarray,
        weights: np.ndarray,
        rows: np.ndarray | None = None,
    ) -> Examples:
        if rows is not None:
            inputs, encoded, weights = inputs[rows], encoded[rows], weights[rows]
        values = Inputs.plain(np.ascontiguousarray(encoded, self._dtype))
        return Examples(inputs, Targets(values, weights))

    def _split(
        self, strata: np.ndarray, weights: np.ndarray, holds_out: bool
    ) -> tuple[np.ndarray | None, np.ndarray]:
        """The rows to train on, or None for all, and those to hold out."""
        used = np.flatnonzero(weights)
        if not len(used):
            raise ValueError("class_weight leaves every sample with a weight of zero.")
        held = used[self._hold_out(strata[used])] if holds_out else used[:0]
        if len(used) - len(held) == len(weights):
            return None, held
        return np.setdiff1d(used, held, assume_unique=True), held

    def _hold_out(self, strata: np.ndarray) -> np.ndarray:
        """A share of each stratum, but never all of one; the same at a warm start."""
        rng, held = np.random.default_rng(self._seed), np.zeros(len(strata), bool)
        for stratum in np.unique(strata):
            members = rng.permutation(np.flatnonzero(strata == stratum))
            count = max(1, round(self.validation_fraction * len(members)))
            held[members[: min(count, len(members) - 1)]] = True
        if not held.any():
            raise ValueError(
                "There are too few samples to hold any out for early stopping."
            )
        return held

    def _fresh_layers(self, n_inputs: int, stack: list[Dense]) -> list[Fresh]:
        widths = self.hidden_layer_sizes
        if isinstance(widths, str):
            widths = () if stack else _AUTO_WIDTHS
        widths = np.atleast_1d(widths).astype(int).tolist()
        below = [n_inputs, *(len(layer.bias) for layer in stack)]
        check_size([*below, *widths])
        return [
            Fresh(start_bias(*shape, self.activation), self.activation, _FRESH_VARIANCE)
            for shape in pairwise([below[-1], *widths])
        ]

    def _plan(self, run: Run, n_samples: int) -> Plan:
        patience = (
            self.n_iter_no_change
            if self.early_stopping and not run.is_partial
            else None
        )
        plan = super()._plan(run, n_samples)
        return replace(plan, solver=self.solver, patience=patience, tol=self.tol)

    def _space(
        self,
        run: Run,
        inputs: Matrix,
        held_out: Matrix,
        centring: Centring,
        plan: Plan,
        n_units: int,
    ) -> tuple[Space, list[Frame]]:
        if run.resumes:
            offset, scale, _ = self._frames[0]
        else:
            offset, total, peak = measure(inputs, centring.centre(0, inputs))
            scale = (TOTAL_VARIANCE / total) ** 0.5
        space = choose_space(
            Inputs(inputs, offset, scale),
            None if held_out is None else Inputs(held_out, offset, scale),
            keeps_to_span=not (
                self.input_dropout or self.solver == "adam" or run.is_partial
            ),
            n_units=n_units,
            passes=0 if run.remote else 3 * plan.epochs + self.head_iter,
        )
        if run.resumes:
            return space, [Frame(*frame) for frame in self._frames]
        found = curvature(space.train, TOTAL_VARIANCE, peak * scale**2, plan.batch_size)
        return space, [Frame(offset, scale, found)]

    def _complete(
        self,
        plan: Plan,
        run: Run,
        working: WorkingStack,
        layers: list[Dense],
        targets: Targets,
    ) -> tuple[Plan, float]:
        """Work out the rate, the decay and the dropout, where they are "auto"."""
        n_rows = run.remote.n_rows if run.remote else len(targets.weights)
        earlier = self._n_seen if run.resumes and run.is_partial else 0
        self._n_seen: int = earlier + n_rows
        widths = [len(working.space.offset), *(len(each.bias) for each in layers[:-1])]
        shape, kinds = (self._n_seen, widths[0]), [each.activation for each in layers]
        bold, dropout, top = boldness(*shape, kinds), self.dropout, layers[-1]
        if isinstance(dropout, str):
            dropout = auto_dropout(widths, kinds, bold)
        found = [frame.curvature for frame in working.frames]
        if not plan.rate:
            is_softmax = top.activation == "softmax"
            rate = fine_tuning_rate(found, plan, is_softmax, targets.weights, dropout)
            plan = replace(plan, rate=rate)
            if is_softmax and not run.resumes:
                # Logits can run wild and stay finite. Guessing costs log(n_classes).
                plan = replace(plan, loss_limit=2 + 3 * np.log(len(top.bias)))
                if self.solver == "sgd" and not run.is_partial:
                    plan = replace(plan, rate=rate * bold)  # only under that guard
        if self.alpha == "auto":
            shares = targets.weights @ targets.values.X / targets.weights.sum()
            decay = auto_decay(*shape, shares, len(found) - 1)
            plan = replace(plan, alpha=decay)
        return plan, dropout

    def _fine_tune(
        self,
        run: Run,
        stack: list[Any],
        train: Examples,
        held_out: Examples | None,
        centring: Centring,
    ) -> None:
        inputs, targets = train
        held_inputs, held_targets = held_out or (None, None)
        plan = self._plan(run, inputs.shape[0])
        width = len(stack[0].bias)
        space, frames = self._space(run, inputs, held_inputs, centring, plan, width)
        working = WorkingStack(space, frames, centring)
        layers = working.build(stack, plan.batch_size, run.rng)
        self._frames = [tuple(frame) for frame in working.frames]
        plan, dropout = self._complete(plan, run, working, layers, targets)
        regularisers = Regularisers(
            dropout, self.input_dropout, max_norm=self.max_norm or 0
        )
        trainer = NetworkTrainer(
            space,
            layers,
            working.frames,
            plan,
            targets,
            held_targets,
            regularisers,
            self._is_squared(),
        )

        def weights() -> dict[str, Any]:
            # Layers that never train stay as they came, to the last digit.
            kept = 0 if plan.epochs else self.n_pretrained_layers_
            trained = [
                working.leave(*each) for each in list(enumerate(trainer.layers))[kept:]
            ]
            return self._attributes([layer.copy() for layer in stack[:kept]] + trained)

        if self.head_iter and self.n_pretrained_layers_ and not run.resumes:
            run.monitor.begin(self.head_iter + plan.epochs)
            trainer.train_from(self.n_pretrained_layers_ + 1)
            watch = partial(run.monitor.epochs, self.head_iter, lambda _: weights())
            head = run.loop(
                trainer, replace(plan, epochs=self.head_iter), run.rng, watch
            )
            self.head_loss_curve_ = head.losses
            trainer.train_from(1)
        history = self._train(run, trainer, plan, weights)
        self.validation_loss_curve_ = (
            self.validation_loss_curve_ + history.validation_losses
        )
