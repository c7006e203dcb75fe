"""The deep belief network."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from skdeep._engine.beliefs import Beliefs, BeliefTrainer, belief_rate, measure_frames
from skdeep._engine.inputs import Matrix
from skdeep._engine.layer import VISIBLE_ACTIVATIONS, Dense, forward
from skdeep._engine.loop import Plan
from skdeep._engine.working import Frame
from skdeep._estimators.base import Run
from skdeep._estimators.greedy import BaseGreedy
from skdeep._estimators.labels import check_labels, learn_classes, one_hot
from skdeep._estimators.logits import LogitsMixin
from skdeep._estimators.parameters import (
    AUTO,
    COUNT,
    PARAMETERS,
    SIZE,
    check_argument,
)


class DBNClassifier(LogitsMixin, BaseGreedy):
    r"""A deep belief network, which classifies rows and draws new ones of any class.

    The last layer is an RBM that also sees the label. Each layer below it is untied
    into recognition weights :math:`R` and generative weights :math:`D`, which
    wake-sleep fine-tunes. States :math:`s` are sampled upward from the data, the top
    RBM takes a step of CD-k, and states :math:`t` are sampled downward from the end of
    its chain. Then

    .. math:: \Delta D \propto s_{l+1}^\top (s_l - G(s_{l+1} D)), \qquad
              \Delta R \propto t_l^\top (t_{l+1} - F(t_l R)).

    The predicted label is the one that gives the top RBM the lowest free energy. For
    accuracy alone, use :class:`DeepMLPClassifier`.

    Parameters
    ----------
    hidden_layer_sizes : "auto", int or sequence of int, default="auto"
        Layers to pretrain greedily as RBMs, above any that arrive. "auto" adds none to
        pretrained layers, and is ``(128, 256)`` otherwise.
    pretrain : "auto", None, transformer or Pipeline, default="auto"
        Where pretrained layers come from, as in :class:`DeepMLPClassifier`. Their
        hidden units must be logistic.
    pretrain_iter : "auto" or int, default="auto"
        The epochs of each RBM in `hidden_layer_sizes`. To set more than that, give the
        layers as `pretrain`.
    head_iter : "auto" or int, default="auto"
        Epochs that train only the top RBM, now with the labels, before wake-sleep.
    k : int, default=3
        The steps of the top RBM's chain for each update.
    learning_rate : "auto" or float, default="auto"
        The top RBM's first step size, on the scaled input. The layers below take a
        tenth of it. "auto" takes it from the spectrum.
    schedule : {"cosine", "constant", "inverse", "plateau"}, default="cosine"
        How the rate falls: to zero along a cosine; not at all; as ``a / (b + t)``; or
        by half whenever the loss stalls for two epochs.
    decay_epochs : float, default=10.0
        The ``b`` of the "inverse" schedule: the epochs after which the rate is halved.
    momentum : float, default=0.9
        The share of each step that carries into the next.
    alpha : float, default=1e-4
        Weight decay, on the scaled input. Biases do not decay.
    batch_size : "auto" or int, default="auto"
        The most rows in a batch. "auto" is 16, 32 or 64, as the data grows.
    max_iter : "auto" or int, default="auto"
        The epochs of wake-sleep. "auto" gives about 600 updates, in 20 to 300 epochs.
    warm_start : bool, default=False
        Whether `fit` goes on with wake-sleep from the present weights. The schedule
        starts again.
    random_state : int, RandomState instance or None, default=None
        Seeds the pretraining, the order of the rows and all noise.
    verbose : bool or int, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    coefs_ : list of ndarray of shape (n_inputs, n_units)
        The recognition weights of each layer, in the units of its input. The last are
        the top RBM's.
    intercepts_ : list of ndarray of shape (n_units,)
        The recognition biases of each layer.
    generative_coefs_ : list of ndarray of shape (n_units, n_inputs)
        The weights from each layer back to its input.
    generative_intercepts_ : list of ndarray of shape (n_inputs,)
        The biases that go with them.
    label_coef_ : ndarray of shape (n_units, n_classes)
        The weights between the top RBM's hidden units and the labels.
    label_intercept_ : ndarray of shape (n_classes,)
        The biases of the labels.
    visible_ : {"bernoulli", "gaussian"}
        The kind of input unit, which is the first layer's.
    n_pretrained_layers_ : int
        How many of the layers came from `pretrain`.
    pretrain_ : estimator or None
        The fitted clone of `pretrain`, which fine-tuning leaves as it was.
    learning_rate_ : float
        The top RBM's first step size in the latest wake-sleep.
    loss_curve_ : list of float
        The mean squared error of the input, as the first layer's sampled states
        reconstruct it, during each epoch of wake-sleep.
    head_loss_curve_ : list of float
        The same for the top RBM's input, during the `head_iter` epochs.
    n_iter_ : int
        The number of epochs of wake-sleep so far.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they were all strings.

    References
    ----------
    G. Hinton, S. Osindero and Y. Teh, "A fast learning algorithm for deep belief
    nets", Neural Computation 18, 2006.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skdeep import DBNClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = DBNClassifier(random_state=0).fit(X / 16, y)
    >>> model.predict(X[:4] / 16)
    array([0, 1, 2, 3])
    >>> model.sample([7, 7, 3]).shape
    (3, 64)
    """

    _rules = {**PARAMETERS, "head_iter": AUTO | COUNT}
    _auto_widths = (128, 256)
    _top_activation = "logistic"

    coefs_: list[np.ndarray]
    intercepts_: list[np.ndarray]
    generative_coefs_: list[np.ndarray]
    generative_intercepts_: list[np.ndarray]
    label_coef_: np.ndarray
    label_intercept_: np.ndarray

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        pretrain: Any = "auto",
        pretrain_iter: int | str = "auto",
        head_iter: int | str = "auto",
        k: int = 3,
        learning_rate: float | str = "auto",
        schedule: str = "cosine",
        decay_epochs: float = 10.0,
        momentum: float = 0.9,
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        max_iter: int | str = "auto",
        warm_start: bool = False,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.pretrain = pretrain
        self.pretrain_iter = pretrain_iter
        self.head_iter = head_iter
        self.k = k
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.decay_epochs = decay_epochs
        self.momentum = momentum
        self.alpha = alpha
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, *, X_unlabeled: Any = None, **params: Any) -> Self:
        """Take or pretrain the layers, add the labels to the last, and fine-tune.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data, or the output of the layers ahead in a Pipeline.
        y : array-like of shape (n_samples,)
            The labels.
        X_unlabeled : {array-like, sparse matrix}, default=None
            More rows for the greedy pretraining.
        **params : dict
            Metadata for the callbacks, with ``enable_metadata_routing=True``.

        Returns
        -------
        self : object
            The fitted classifier.
        """
        return self._run(X, y, is_partial=False, params=params, X_unlabeled=X_unlabeled)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, **params: Any) -> Self:
        """One more epoch of wake-sleep, at a constant rate. The first call pretrains.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data.
        y : array-like of shape (n_samples,)
            The labels.
        classes : array-like of shape (n_classes,), default=None
            Every label that will occur. The first call needs it.
        **params : dict
            Metadata for the callbacks, with ``enable_metadata_routing=True``.

        Returns
        -------
        self : object
            The fitted classifier.
        """
        return self._run(X, y, is_partial=True, params=params, classes=classes)

    def sample(
        self, y: Any, *, n_steps: int = 200, random_state: Any = None
    ) -> np.ndarray:
        """Draw a row for each label, by a chain in the top RBM and a pass downward.

        Parameters
        ----------
        y : label, or array-like of shape (n_samples,)
            The class of each row.
        n_steps : int, default=200
            The length of the chains.
        random_state : int, RandomState instance or None, default=None
            Seeds the draws.

        Returns
        -------
        X : ndarray of shape (n_samples, n_original_features)
            The means of the input units, given the drawn states of the first layer.
            They are in the units that :meth:`DeepAutoencoder.inverse_transform` gives.
        """
        check_is_fitted(self)
        check_argument("n_steps", n_steps, SIZE)
        labels = one_hot(np.atleast_1d(y), self.classes_).argmax(axis=1)
        rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
        start = Frame(*self._frames[-2]).offset
        return self._outputs(self._beliefs().sample(labels, start, n_steps, rng))

    def _logits(self, X: Any) -> np.ndarray:
        inputs = self._inputs(X)
        return self._beliefs().logits(inputs)

    def _beliefs(self) -> Beliefs:
        kinds = ["logistic"] * len(self.coefs_)
        up = list(map(Dense, self.coefs_, self.intercepts_, kinds, strict=True))
        kinds[0] = VISIBLE_ACTIVATIONS[self.visible_]
        down = map(
            Dense,
            self.generative_coefs_,
            self.generative_intercepts_,
            kinds,
            strict=True,
        )
        labels = Dense(self.label_coef_, self.label_intercept_, "softmax")
        return Beliefs(up, list(down), labels)

    def _fit(self, run: Run, X: Any, y: Any, **options: Any) -> None:
        y, known = check_labels(y), self.classes_ if run.resumes else None
        self.classes_ = learn_classes(y, options.get("classes"), known, run.is_partial)
        labels = one_hot(y, self.classes_)
        check_consistent_length(X, labels)
        plan = self._plan(run, len(labels))
        if run.resumes:
            inputs, beliefs = self._resume(run, X), self._beliefs()
        else:
            inputs, layers = self._stack_layers(run, X, y, options.get("X_unlabeled"))
            self.visible_ = layers[0].visible
            beliefs = Beliefs.start(layers, labels, inputs.dtype)
            beliefs = self._train_top(run, beliefs, inputs, labels, plan)
            frames = measure_frames(beliefs, inputs, labels, plan.batch_size)
            self._frames = [tuple(frame) for frame in frames]
        frames = [Frame(*frame) for frame in self._frames]
        plan = replace(plan, rate=plan.rate or belief_rate(beliefs, frames, plan))
        trainer = BeliefTrainer(
            beliefs, inputs, labels, frames, plan, int(self.k), not run.is_partial
        )

        def weights() -> dict[str, Any]:
            trained = trainer.export()
            # Without wake-sleep the lower layers stay as they came, to the last digit.
            return _attributes(
                trained if plan.epochs else beliefs.with_top(trained.top())
            )

        self._train(run, trainer, plan, weights)

    def _train_top(
        self, run: Run, beliefs: Beliefs, inputs: Matrix, labels: np.ndarray, plan: Plan
    ) -> Beliefs:
        """Train the top RBM alone, on the means of the layer below."""
        self.head_loss_curve_: list[float] = []
        epochs = self._epochs(self.head_iter, len(labels))
        if not epochs:
            return beliefs
        run.monitor.begin(epochs + plan.epochs)
        top, features = beliefs.top(), forward(inputs, beliefs.up[:-1])
        frames = measure_frames(top, features, labels, plan.batch_size)
        rate = plan.rate or belief_rate(top, frames, plan)
        plan = replace(plan, epochs=epochs, rate=rate, schedule=self.schedule)
        trainer = BeliefTrainer(top, features, labels, frames, plan, int(self.k), True)

        def weights(*_: Any) -> dict[str, Any]:
            return _attributes(beliefs.with_top(trainer.export()))

        watch = partial(run.monitor.epochs, epochs, weights)
        self.head_loss_curve_ = run.loop(trainer, plan, run.rng, watch).losses
        return beliefs.with_top(trainer.export())


def _attributes(beliefs: Beliefs) -> dict[str, Any]:
    up, down, labels = beliefs
    return {
        "coefs_": [dense.weights for dense in up],
        "intercepts_": [dense.bias for dense in up],
        "generative_coefs_": [dense.weights for dense in down],
        "generative_intercepts_": [dense.bias for dense in down],
        "label_coef_": labels.weights,
        "label_intercept_": labels.bias,
    }
