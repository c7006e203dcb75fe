"""The classifier that fine-tunes pretrained layers."""

from typing import Any, Self

import numpy as np

from skdeep._engine.layer import forward
from skdeep._engine.network import Targets
from skdeep._engine.working import Fresh
from skdeep._estimators.base import Run
from skdeep._estimators.fine_tuner import BaseFineTuner
from skdeep._estimators.labels import (
    check_labels,
    class_weights,
    convert_strings,
    learn_classes,
    one_hot,
)
from skdeep._estimators.logits import LogitsMixin
from skdeep._estimators.parameters import AMOUNT, AUTO, PARAMETERS, SHARE


class DeepMLPClassifier(LogitsMixin, BaseFineTuner):
    r"""A multilayer perceptron that starts from pretrained layers and fine-tunes them.

    Behind :class:`RBMTransformer` or :class:`AutoencoderTransformer` in a Pipeline, it
    copies their weights, adds a softmax layer, and trains all of them on

    .. math:: -\frac1n \sum_i w_i \log p(y_i \mid x_i) + \frac\alpha2 \|W\|^2.

    With no layers ahead of it, it is an ordinary ReLU network.

    Parameters
    ----------
    hidden_layer_sizes : "auto", int or sequence of int, default="auto"
        Fresh layers above the pretrained ones. "auto" adds none to pretrained layers,
        and one of 128 units otherwise.
    pretrain : "auto", None, transformer or Pipeline, default="auto"
        Where the pretrained layers come from. "auto" takes the unbroken run of layers
        directly ahead in a Pipeline. None takes the input as fixed features. A layer,
        or a Pipeline that ends in layers, is cloned and fitted inside `fit`, or used
        as it is if wrapped in :class:`~sklearn.frozen.FrozenEstimator`.
    activation : {"relu", "leaky_relu", "logistic", "tanh", "identity"}, default="relu"
        Of the fresh layers. Pretrained ones keep their own.
    solver : {"sgd", "adam"}, default="sgd"
        With Adam, `momentum` is its first decay rate.
    head_iter : int, default=0
        Epochs that train only the layers above the pretrained ones, before the rest.
    dropout : "auto" or float, default="auto"
        The share of hidden units that each sample sees at their mean. "auto" is 0.5,
        and less in proportion if a layer has under 64 units. If all hidden layers are
        logistic, the input's width counts too, and the share falls by up to 60% as the
        samples grow from ``n = max(2000, 3 * n_features)`` to ``4 * n``.
    input_dropout : float, default=0.0
        The same for the inputs. It rules out the fast path for wide data.
    max_norm : float or None, default=None
        A bound on the norm of each unit's incoming weights, as `coefs_` gives them.
    early_stopping : bool, default=False
        Whether to stop once the loss on held-out rows has stalled, and go back to the
        best weights. The rows are `X_val`, or else a fraction of `X`. After a step
        that uses the targets, `X_val` is required.
    validation_fraction : float, default=0.1
        The share of `X` to hold out for early stopping.
    n_iter_no_change : int, default=10
        The epochs without progress after which early stopping ends the fit.
    tol : float, default=1e-4
        The relative fall in the loss that counts as progress.
    loss : {"cross_entropy", "squared_error"}, default="cross_entropy"
        The loss on the predicted probabilities.
    class_weight : dict, "balanced" or None, default=None
        The weight of each class in the loss.
    learning_rate : "auto" or float, default="auto"
        The first step size, on the scaled input. "auto" takes it from the spectrum.
        In a fresh `fit` by SGD, it rises four- to fivefold as "auto" `dropout` falls.
    schedule : {"cosine", "constant", "inverse", "plateau"}, default="cosine"
        How the rate falls: to zero along a cosine; not at all; as ``a / (b + t)``; or
        by half whenever the loss stalls for two epochs.
    decay_epochs : float, default=10.0
        The ``b`` of the "inverse" schedule: the epochs after which the rate is halved.
    momentum : float, default=0.9
        The share of each step that carries into the next.
    alpha : "auto" or float, default="auto"
        Weight decay, on the scaled input. Biases do not decay. "auto" is
        ``0.25 / sqrt(n_samples * n_classes)``, shared among the hidden layers. Up to
        2,000 samples, and three a feature, it is at least 0.08 times the smallest
        class's share of the loss.
    batch_size : "auto" or int, default="auto"
        The most rows in a batch. "auto" is 16, 32 or 64, as the data grows.
    max_iter : "auto" or int, default="auto"
        The number of epochs. "auto" gives about 1,000 updates, in 20 to 300 epochs.
    warm_start : bool, default=False
        Whether `fit` goes on from the present weights. The schedule starts again.
    random_state : int, RandomState instance or None, default=None
        Seeds the starting weights, the order of the rows and all noise.
    verbose : bool or int, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    coefs_ : list of ndarray of shape (n_inputs, n_units)
        The weights of each layer, from the first, in the units of its input.
    intercepts_ : list of ndarray of shape (n_units,)
        The biases of each layer.
    activations_ : list of str
        The activation of each layer.
    n_pretrained_layers_ : int
        How many of the layers were pretrained.
    pretrain_ : estimator or None
        The fitted clone of `pretrain`, which fine-tuning leaves as it was.
    learning_rate_ : float
        The first layer's first step size in the latest fit.
    loss_curve_ : list of float
        The training loss during each epoch.
    head_loss_curve_ : list of float
        The same for the `head_iter` epochs.
    validation_loss_curve_ : list of float
        The loss on the held-out rows after each epoch, if there are any.
    n_iter_ : int
        The number of epochs so far, without `head_iter`.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they were all strings.

    References
    ----------
    G. Hinton and R. Salakhutdinov, "Reducing the dimensionality of data with neural
    networks", Science 313, 2006.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skdeep import DeepMLPClassifier, RBMTransformer
    >>> from skdeep.datasets import load_srbct
    >>> X, y = load_srbct(return_X_y=True)
    >>> model = make_pipeline(RBMTransformer(64), DeepMLPClassifier()).fit(X, y)
    >>> [weights.shape for weights in model[-1].coefs_]
    [(2308, 64), (64, 4)]
    """

    _rules = {**PARAMETERS, "alpha": AUTO | AMOUNT, "dropout": AUTO | SHARE}

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        pretrain: Any = "auto",
        activation: str = "relu",
        solver: str = "sgd",
        head_iter: int = 0,
        dropout: float | str = "auto",
        input_dropout: float = 0.0,
        max_norm: float | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-4,
        loss: str = "cross_entropy",
        class_weight: dict[Any, float] | str | None = None,
        learning_rate: float | str = "auto",
        schedule: str = "cosine",
        decay_epochs: float = 10.0,
        momentum: float = 0.9,
        alpha: float | str = "auto",
        batch_size: int | str = "auto",
        max_iter: int | str = "auto",
        warm_start: bool = False,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.pretrain = pretrain
        self.activation = activation
        self.solver = solver
        self.head_iter = head_iter
        self.dropout = dropout
        self.input_dropout = input_dropout
        self.max_norm = max_norm
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.loss = loss
        self.class_weight = class_weight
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

    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        **params: Any,
    ) -> Self:
        """Train for one more epoch, at a constant rate and without early stopping.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data.
        y : array-like of shape (n_samples,)
            The labels.
        classes : array-like of shape (n_classes,), default=None
            Every label that will occur. The first call needs it.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each sample in the loss.
        **params : dict
            Metadata for the callbacks, with ``enable_metadata_routing=True``.

        Returns
        -------
        self : object
            The fitted classifier.
        """
        return self._run(
            X,
            y,
            is_partial=True,
            params=params,
            classes=classes,
            sample_weight=sample_weight,
        )

    def _fit(self, run: Run, X: Any, y: Any, **options: Any) -> None:
        # The preprocessing steps in `pretrain` also receive `y`.
        super()._fit(run, X, convert_strings(y), **options)

    def _logits(self, X: Any) -> np.ndarray:
        return forward(self._inputs(X), self._stack())

    def _learn_targets(self, run: Run, y: Any, **options: Any) -> np.ndarray:
        y, classes = check_labels(y), options.get("classes")
        known = self.classes_ if run.resumes else None
        self.classes_ = learn_classes(y, classes, known, run.is_partial)
        return y

    def _encode(self, y: Any) -> np.ndarray:
        return one_hot(y, self.classes_)

    def _strata(self, targets: np.ndarray) -> np.ndarray:
        return targets.argmax(axis=1)

    def _class_weights(
        self, run: Run, targets: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        # Batches of a stream are balanced by all the labels so far.
        earlier = self._class_totals if run.resumes and run.is_partial else 0
        totals = run.remote.class_totals if run.remote else weights @ targets
        self._class_totals: np.ndarray = earlier + totals
        return class_weights(self.class_weight, self.classes_, self._class_totals)

    def _output_layer(self, targets: Targets) -> Fresh:
        totals = targets.weights @ targets.values.X
        prior = (totals + totals.mean() / len(targets.values)) / totals.sum()
        return Fresh(np.log(prior), "softmax", variance=0.0)

    def _is_squared(self) -> bool:
        return self.loss == "squared_error"
