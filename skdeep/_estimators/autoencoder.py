"""The autoencoder with one hidden layer."""

from collections.abc import Callable
from typing import Any

from skdeep._engine.autoencoder import AutoencoderTrainer
from skdeep._engine.layer import Layer
from skdeep._engine.loop import Plan, Trainer
from skdeep._engine.network import Regularisers
from skdeep._engine.space import Space
from skdeep._engine.working import Frame
from skdeep._estimators.base import Run
from skdeep._estimators.layer import BaseLayer


class AutoencoderTransformer(BaseLayer):
    r"""An autoencoder with one hidden layer: plain, sparse, denoising or tied.

    It learns :math:`h = F(x W_1 + b_1)` and :math:`x' = G(h W_2 + b_2)` by
    backpropagating :math:`\frac12 \|x' - x\|^2`, or the cross-entropy for data in
    [0, 1].

    Parameters
    ----------
    n_components : int, default=128
        The number of hidden units.
    activation : str, default="logistic"
        Of the hidden units: "logistic", "tanh", "relu", "leaky_relu" or "identity".
    visible : {"auto", "bernoulli", "gaussian"}, default="auto"
        Logistic outputs with cross-entropy, or linear ones with squared error. "auto"
        is the former for data in [0, 1], unless it is faint. Gaussian input is
        centred and scaled inside, by one factor that suits `n_components`.
    tied : bool, default=False
        Whether :math:`W_2 = W_1^\top`, on the scaled input.
    noise : float, default=0.0
        How much to corrupt the input while the clean one is reconstructed. Noise rules
        out the fast path for wide data.
    noise_type : {"masking", "gaussian"}, default="masking"
        Masking sets a share `noise` of the values to their feature's mean. Gaussian
        noise has `noise` times the standard deviation of the average feature.
    sparsity : float or None, default=None
        A target :math:`\rho` for the mean activity of each hidden unit. Logistic units
        pay :math:`KL(\rho \| \bar h)`; the others pay their mean absolute value, where
        that exceeds the target.
    sparsity_weight : float, default=1.0
        The weight of that penalty.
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
        The number of epochs. "auto" gives about 600 updates, in 20 to 300 epochs.
    warm_start : bool, default=False
        Whether `fit` goes on from the present weights. The schedule starts again.
    random_state : int, RandomState instance or None, default=None
        Seeds the starting weights, the order of the rows and all noise.
    verbose : bool or int, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The weights, in the units of the input. They are read-only.
    intercept_hidden_ : ndarray of shape (n_components,)
        The hidden biases.
    intercept_visible_ : ndarray of shape (n_features,)
        The visible biases.
    visible_ : {"bernoulli", "gaussian"}
        The kind of visible unit that was trained.
    learning_rate_ : float
        The first step size of the latest fit.
    loss_curve_ : list of float
        The mean squared reconstruction error during each epoch.
    n_iter_ : int
        The number of epochs so far.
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
    >>> from sklearn.datasets import load_digits
    >>> from skdeep import AutoencoderTransformer
    >>> X = load_digits().data
    >>> ae = AutoencoderTransformer(32, noise=0.1, random_state=0).fit(X)
    >>> ae.inverse_transform(ae.transform(X)).shape
    (1797, 64)
    """

    def __init__(
        self,
        n_components: int = 128,
        *,
        activation: str = "logistic",
        visible: str = "auto",
        tied: bool = False,
        noise: float = 0.0,
        noise_type: str = "masking",
        sparsity: float | None = None,
        sparsity_weight: float = 1.0,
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
        self.n_components = n_components
        self.activation = activation
        self.visible = visible
        self.tied = tied
        self.noise = noise
        self.noise_type = noise_type
        self.sparsity = sparsity
        self.sparsity_weight = sparsity_weight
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

    def _keeps_to_span(self) -> bool:
        return not self.noise

    def _visible_noise(self) -> float:
        if self.noise_type == "gaussian":
            return (self.noise * self._deviation) ** 2
        if self.noise >= 1:
            raise ValueError(f"Masking noise must be below 1. Got {self.noise!r}.")
        return self.noise / (1 - self.noise) * self._deviation**2

    def _trainer(
        self, run: Run, space: Space, frame: Frame, plan: Plan
    ) -> tuple[Trainer, Callable[[], Layer]]:
        if run.resumes and self.tied != (self._decoder is None):
            raise ValueError("tied cannot change while training goes on.")
        is_masking = self.noise_type == "masking"
        regularisers = Regularisers(
            input_dropout=self.noise * is_masking,
            input_noise=self.noise * (not is_masking) * self._deviation,
            sparsity=self.sparsity or 0,
            sparsity_weight=0 if self.sparsity is None else self.sparsity_weight,
            is_tied=bool(self.tied),
        )
        start = self._layer() if run.resumes else None
        shape = self.n_components, self.activation, self.visible_
        trainer = AutoencoderTrainer(
            space, frame, plan, regularisers, *shape, start, run.rng
        )
        return trainer, trainer.export
