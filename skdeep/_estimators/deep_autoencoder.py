"""The deep autoencoder."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skdeep._engine.inputs import Inputs, Matrix, column_means, measure
from skdeep._engine.layer import Dense, forward
from skdeep._engine.loop import Plan
from skdeep._engine.space import choose_space
from skdeep._engine.step_sizes import TOTAL_VARIANCE, curvature, network_rate
from skdeep._engine.unrolled import SCIPY_METHODS, Landscape, UnrolledTrainer, run_scipy
from skdeep._engine.working import Frame, WorkingStack
from skdeep._estimators.base import Run
from skdeep._estimators.greedy import BaseGreedy
from skdeep._estimators.layer import reconstruction_errors
from skdeep._estimators.parameters import PARAMETERS, one_of
from skdeep._estimators.validation import as_matrix

_LINE_SEARCHES = 200
_SHARPENING = 1.5  # room for the curvature to grow as the network learns


class DeepAutoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseGreedy):
    r"""Pretrained layers, unrolled and fine-tuned to reconstruct their input.

    The encoder is the layers in order, and the decoder is their decoders in reverse.
    The two are untied, and trained without noise on

    .. math:: \frac1{2n} \sum_i \|x'_i - x_i\|^2 + \frac\alpha2 \|W\|^2.

    Parameters
    ----------
    hidden_layer_sizes : "auto", int or sequence of int, default="auto"
        Layers to pretrain greedily as RBMs, above any that arrive. The last is the
        code, and has linear units. "auto" adds none to pretrained layers, and is
        ``(128, 32)`` otherwise.
    pretrain : "auto", None, transformer or Pipeline, default="auto"
        Where pretrained layers come from, as in :class:`DeepMLPClassifier`.
    pretrain_iter : "auto" or int, default="auto"
        The epochs of each RBM in `hidden_layer_sizes`. To set more than that, give the
        layers as `pretrain`.
    solver : {"sgd", "adam", "cg", "lbfgs"}, default="sgd"
        SciPy's conjugate gradient and L-BFGS take all the rows in each step, and so
        suit small data. They ignore the rate, its schedule and the momentum. Adam
        rules out the fast path for wide data.
    learning_rate : "auto" or float, default="auto"
        The first step size, on the scaled input. "auto" takes it from the curvature.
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
        The epochs of fine-tuning. "auto" gives about 600 updates, in 20 to 300 epochs.
        SciPy's solvers count line searches instead, 200 for "auto", and end sooner if
        no step lowers the loss.
    warm_start : bool, default=False
        Whether `fit` goes on from the present weights. The schedule starts again.
    random_state : int, RandomState instance or None, default=None
        Seeds the pretraining and the order of the rows.
    verbose : bool or int, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    coefs_ : list of ndarray of shape (n_inputs, n_units)
        The weights of each layer, in the units of its input. The first half are the
        encoder's, and the second half the decoder's.
    intercepts_ : list of ndarray of shape (n_units,)
        The biases of each layer.
    activations_ : list of str
        The activation of each layer.
    n_pretrained_layers_ : int
        How many of the encoder's layers came from `pretrain`.
    pretrain_ : estimator or None
        The fitted clone of `pretrain`, which fine-tuning leaves as it was.
    learning_rate_ : float
        The first layer's first step size in the latest fit.
    loss_curve_ : list of float
        The mean squared reconstruction error during each epoch of fine-tuning.
    n_iter_ : int
        The number of those epochs so far.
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
    >>> from sklearn.datasets import load_digits
    >>> from skdeep import DeepAutoencoder
    >>> X = load_digits().data / 16
    >>> model = DeepAutoencoder((64, 32, 2), random_state=0).fit(X)
    >>> codes = model.transform(X)
    >>> codes.shape, model.inverse_transform(codes).shape
    ((1797, 2), (1797, 64))
    """

    _rules = {**PARAMETERS, "solver": one_of("sgd", "adam", *SCIPY_METHODS)}
    _auto_widths = (128, 32)
    _top_activation = "identity"

    coefs_: list[np.ndarray]
    intercepts_: list[np.ndarray]
    activations_: list[str]

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        pretrain: Any = "auto",
        pretrain_iter: int | str = "auto",
        solver: str = "sgd",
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
        self.solver = solver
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

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Take or pretrain the layers, unroll them, and fine-tune.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data, or the output of the layers ahead in a Pipeline.
        y : array-like, default=None
            Seen only by the steps of `pretrain` that come before its layers.
        **params : dict
            Metadata for the callbacks, with ``enable_metadata_routing=True``.

        Returns
        -------
        self : object
            The fitted transformer.
        """
        return self._run(X, y, is_partial=False, params=params)

    def partial_fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fine-tune for one more epoch, at a constant rate. The first call pretrains.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data.
        y : array-like, default=None
            As in :meth:`fit`.
        **params : dict
            Metadata for the callbacks, with ``enable_metadata_routing=True``.

        Returns
        -------
        self : object
            The fitted transformer.
        """
        return self._run(X, y, is_partial=True, params=params)

    def transform(self, X: Any) -> np.ndarray:
        """Encode the rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Data to encode.

        Returns
        -------
        codes : ndarray of shape (n_samples, n_code_units)
            The values of the innermost layer.
        """
        inputs, stack = self._inputs(X), self._stack()
        return forward(inputs, stack[: len(stack) // 2])

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Decode codes, all the way to the input of the first layer.

        Layers ahead in a Pipeline pass the result on as it is. Steps of `pretrain`
        that come before its layers are inverted too, as far as they give a table.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_code_units)
            Codes.

        Returns
        -------
        reconstruction : ndarray of shape (n_samples, n_original_features)
            In the units of the data.
        """
        check_is_fitted(self)
        codes, stack = as_matrix(X, self._dtype), self._stack()
        if codes.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {codes.shape[1]} columns, but the code of DeepAutoencoder has "
                f"{self._n_features_out} units."
            )
        return self._outputs(forward(codes, stack[len(stack) // 2 :]))

    def score_samples(self, X: Any) -> np.ndarray:
        """Minus each row's mean squared reconstruction error.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Data to reconstruct.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            In the squared units of the first layer's input. The best is 0.
        """
        inputs, stack = self._inputs(X), self._stack()
        return -reconstruction_errors(inputs, lambda rows: forward(rows, stack))

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean squared reconstruction error, to compare settings by.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Data to reconstruct.
        y : None
            Ignored.

        Returns
        -------
        score : float
            The mean of :meth:`score_samples`.
        """
        return float(self.score_samples(X).mean())

    def _stack(self) -> list[Dense]:
        return list(
            map(Dense, self.coefs_, self.intercepts_, self.activations_, strict=True)
        )

    def _fit(self, run: Run, X: Any, y: Any, **options: Any) -> None:
        if run.resumes:
            inputs, stack = self._resume(run, X), self._stack()
        else:
            inputs, layers = self._stack_layers(run, X, y)
            stack = [layer.encoder for layer in layers]
            stack += [layer.decoder for layer in reversed(layers)]
            stack = [dense.astype(inputs.dtype) for dense in stack]
            self._sharpness = 0.0
        plan = self._plan(run, inputs.shape[0])
        working = self._working(run, inputs, stack, plan)
        entered = working.build(stack, plan.batch_size, run.rng, reconstructs=True)
        self._frames = [tuple(frame) for frame in working.frames]

        is_scipy = self.solver in SCIPY_METHODS
        if not (plan.rate or is_scipy):
            # A stream keeps its rate.
            if self.solver == "sgd" and not (run.is_partial and self._sharpness):
                found = Landscape(working, entered, plan).sharpness(plan.batch_size)
                self._sharpness = max(self._sharpness, _SHARPENING * found)
            steepest = max(working.frames[0].curvature, self._sharpness)
            plan = replace(plan, rate=network_rate(steepest, plan))
        trainer = (Landscape if is_scipy else UnrolledTrainer)(working, entered, plan)

        def weights() -> dict[str, Any]:
            # Without training they stay as they came, to the last digit.
            trained = trainer.export() if plan.epochs else map(Dense.copy, stack)
            names = "coefs_", "intercepts_", "activations_"
            return dict(zip(names, map(list, zip(*trained, strict=True)), strict=True))

        self._train(run, trainer, plan, weights, run_scipy if is_scipy else None)

    def _plan(self, run: Run, n_samples: int) -> Plan:
        plan = replace(super()._plan(run, n_samples), solver=self.solver)
        is_open = self.max_iter == "auto" and not run.is_partial
        if is_open and self.solver in SCIPY_METHODS:
            return replace(plan, epochs=_LINE_SEARCHES)
        return plan

    def _working(
        self, run: Run, inputs: Matrix, stack: list[Dense], plan: Plan
    ) -> WorkingStack:
        if run.resumes:
            offset, scale, _ = self._frames[0]
        else:
            offset, total, peak = measure(inputs, column_means(inputs))
            scale = (TOTAL_VARIANCE / total) ** 0.5
        output = stack[-1]
        is_linear = output.activation == "identity"
        space = choose_space(
            Inputs(inputs, offset, scale),
            directions=[output.weights, (output.bias - offset)[None]],
            keeps_to_span=is_linear and self.solver != "adam" and not run.is_partial,
            n_units=len(output.weights),
            passes=5 * plan.epochs,
        )
        if run.resumes:
            return WorkingStack(space, [Frame(*frame) for frame in self._frames])
        found = curvature(space.train, TOTAL_VARIANCE, peak * scale**2, plan.batch_size)
        return WorkingStack(space, [Frame(offset, scale, found)])

    @property
    def _n_features_out(self) -> int:
        return len(self.coefs_[len(self.coefs_) // 2])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
