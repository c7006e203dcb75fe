"""The regressor that fine-tunes pretrained layers."""

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array

from skdeep._engine.layer import Dense, forward
from skdeep._engine.network import Targets
from skdeep._engine.working import Fresh
from skdeep._estimators.base import Run
from skdeep._estimators.fine_tuner import BaseFineTuner
from skdeep._estimators.validation import check_sample_weight

_LARGEST_TARGET = 1e150


class DeepMLPRegressor(MultiOutputMixin, RegressorMixin, BaseFineTuner):
    r"""The network of :class:`DeepMLPClassifier`, with one or many linear outputs.

    Each target is standardised inside, so its scale and offset do not matter. The loss
    is :math:`\frac1{2n} \sum_i w_i \|\hat y_i - y_i\|^2 + \frac\alpha2 \|W\|^2`, and
    `loss_curve_` reports the mean squared error of the standardised targets.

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
    dropout : float, default=0.0
        The share of hidden units that each sample sees at their mean.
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
    learning_rate : "auto" or float, default="auto"
        The first step size, on the scaled input. "auto" takes it from the spectrum.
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
        The number of epochs. "auto" gives about 1,000 updates, in 20 to 300 epochs.
    warm_start : bool, default=False
        Whether `fit` goes on from the present weights. The schedule starts again.
    random_state : int, RandomState instance or None, default=None
        Seeds the starting weights, the order of the rows and all noise.
    verbose : bool or int, default=False
        Whether to show a progress bar.

    Attributes
    ----------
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
    Y. Bengio, P. Lamblin, D. Popovici and H. Larochelle, "Greedy layer-wise training
    of deep networks", 2007.

    Examples
    --------
    >>> from sklearn.datasets import make_regression
    >>> from skdeep import AutoencoderTransformer, DeepMLPRegressor
    >>> X, y = make_regression(300, 10, random_state=0)
    >>> model = DeepMLPRegressor(pretrain=AutoencoderTransformer(32), random_state=0)
    >>> model.fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.95
    True
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        pretrain: Any = "auto",
        activation: str = "relu",
        solver: str = "sgd",
        head_iter: int = 0,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        max_norm: float | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-4,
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
        self, X: Any, y: Any, sample_weight: Any = None, **params: Any
    ) -> Self:
        """Train for one more epoch, at a constant rate and without early stopping.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets. The first call fixes their scale.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each sample in the loss.
        **params : dict
            Metadata for the callbacks, with ``enable_metadata_routing=True``.

        Returns
        -------
        self : object
            The fitted regressor.
        """
        return self._run(
            X, y, is_partial=True, params=params, sample_weight=sample_weight
        )

    def predict(self, X: Any) -> np.ndarray:
        """The network's outputs.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Data to predict from.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_targets)
            In the units of the targets.
        """
        inputs = self._inputs(X)
        outputs = forward(inputs, super()._stack())
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def _learn_targets(self, run: Run, y: Any, **options: Any) -> np.ndarray:
        y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        if not run.resumes:
            weights = check_sample_weight(options.get("sample_weight"), len(y))
            columns = y.reshape(len(y), -1)[weights > 0]
            if np.abs(columns).max() > _LARGEST_TARGET:
                raise ValueError(
                    "The values of y are too large to square. Scale y down."
                )
            self._target_mean, deviation = columns.mean(axis=0), columns.std(axis=0)
            size = np.abs(self._target_mean)
            self._target_scale = np.where(
                deviation > 1e-12 * size, deviation, size + (size == 0)
            )
        return y

    def _encode(self, y: Any) -> np.ndarray:
        y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        y = y.reshape(len(y), -1)
        if y.shape[1] != len(self._target_mean):
            raise ValueError(
                f"y has {y.shape[1]} targets, not {len(self._target_mean)}."
            )
        return (y - self._target_mean) / self._target_scale

    def _stack(self) -> list[Dense]:
        """The layers, with standardised outputs."""
        *hidden, (weights, bias, activation) = super()._stack()
        scale, mean = self._target_scale, self._target_mean
        output = Dense(weights / scale, (bias - mean) / scale, activation)
        return [*hidden, output.astype(self._dtype)]

    def _attributes(self, stack: list[Dense]) -> dict[str, Any]:
        # In float64, which keeps small differences between targets with a large mean.
        *hidden, (weights, bias, activation) = stack
        scale, mean = self._target_scale, self._target_mean
        output = Dense(weights * scale, bias * scale + mean, activation)
        return super()._attributes([*hidden, output])

    def _output_layer(self, targets: Targets) -> Fresh:
        return Fresh(np.zeros(targets.values.width), "identity", variance=0.0)

    def _is_squared(self) -> bool:
        return True
