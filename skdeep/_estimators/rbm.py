"""The restricted Boltzmann machine."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from skdeep._engine.energy import Boltzmann, free_energy
from skdeep._engine.layer import VISIBLE_ACTIVATIONS, Layer, activated
from skdeep._engine.loop import Plan, Trainer
from skdeep._engine.rbm import RBMTrainer, gibbs_step
from skdeep._engine.remainder import Remainder
from skdeep._engine.space import Space
from skdeep._engine.starts import resting_bias
from skdeep._engine.step_sizes import Units
from skdeep._engine.working import Frame
from skdeep._estimators.base import Run
from skdeep._estimators.layer import BaseLayer
from skdeep._estimators.parameters import SIZE, Rule, check_argument, one_of
from skdeep._estimators.validation import is_in_unit_range
from skdeep._kernels.rbm import RULES, Gibbs
from skdeep._kernels.units import ACTIVATIONS, IDENTITY, LOGISTIC

_OFFSET_RATE = 0.05  # how fast the hidden offsets follow the hidden means
_TRUSTED_ERROR = 0.25  # nats; at 1, one chain holds all the weight
_RUNAWAY = 100  # times the usual distance of a row from the mean
_SEVERAL = Rule("an integer of at least 2", lambda n: SIZE.accepts(n) and n > 1)


class RBMTransformer(BaseLayer):
    r"""A restricted Boltzmann machine, trained by CD, REBA or PCD.

    From a batch :math:`x_0` it runs the chain :math:`y_p = F(x_p W + b)`,
    :math:`x_{p+1} = G(y_p W^\top + a)`. CD-k then steps along
    :math:`x_0^\top y_0 - x_k^\top y_k`, and REBA-k along

    .. math:: -\sum_{p=1}^k x_p^\top [(y_p - y_{p-1}) F'] +
              [(x_p - x_{p-1}) G']^\top y_{p-1}.

    PCD is CD with a chain that persists between batches.

    Parameters
    ----------
    n_components : int, default=128
        The number of hidden units.
    rule : {"cd", "reba", "pcd"}, default="cd"
        The update rule.
    k : int, default=1
        The steps of the chain for each update.
    visible : {"auto", "bernoulli", "gaussian"}, default="auto"
        The kind of visible unit. "auto" is Bernoulli for data in [0, 1], unless it
        is faint, as shares of a total are. Gaussian input is centred and scaled
        inside, by one factor that suits `n_components`.
    activation : str, default="logistic"
        Of the hidden units: "logistic", "tanh", "relu", "leaky_relu" or "identity".
    sample_hidden : "auto" or bool, default="auto"
        Whether sampled states drive the chain, or means. "auto" samples but for REBA.
    sample_visible : "auto" or bool, default="auto"
        The same for the visible units. "auto" samples only for PCD. Sampling rules out
        the fast path for wide data.
    centered : bool, default=True
        Whether the statistics are taken about the units' means. The family of models
        is the same, and it trains much better.
    sparsity : float or None, default=None
        A target for the mean of each hidden unit, which its bias is drawn towards.
    sparsity_weight : float, default=1.0
        The strength of that pull.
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
    G. Hinton, "A practical guide to training restricted Boltzmann machines", 2010.

    V. Golovko and others, on the reconstruction error-based approach (REBA).

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skdeep import RBMTransformer
    >>> X = load_digits().data / 16
    >>> rbm = RBMTransformer(32, rule="reba", random_state=0).fit(X)
    >>> rbm.visible_, rbm.transform(X).shape
    ('bernoulli', (1797, 32))
    """

    def __init__(
        self,
        n_components: int = 128,
        *,
        rule: str = "cd",
        k: int = 1,
        visible: str = "auto",
        activation: str = "logistic",
        sample_hidden: bool | str = "auto",
        sample_visible: bool | str = "auto",
        centered: bool = True,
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
        self.rule = rule
        self.k = k
        self.visible = visible
        self.activation = activation
        self.sample_hidden = sample_hidden
        self.sample_visible = sample_visible
        self.centered = centered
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

    def gibbs(self, X: Any) -> np.ndarray:
        """Sample the hidden units from `X`, then the visible units from them.

        Each call draws new random numbers, so calls in a row form a Markov chain.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The visible states to start from.

        Returns
        -------
        states : ndarray of shape (n_samples, n_features)
            The new visible states.
        """
        values = self._validate_fitted(X)
        self._n_draws += 1
        rng = np.random.default_rng([self._seed, self.n_iter_, self._n_draws])
        return self._visible_states(gibbs_step(self._layer(), values, rng))

    def sample(
        self, n_samples: int = 1, *, n_steps: int = 1000, random_state: Any = None
    ) -> np.ndarray:
        """Draw rows from the model, each by a Gibbs chain of its own.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        n_steps : int, default=1000
            The length of the chains, which start from the mean of the training data.
        random_state : int, RandomState instance or None, default=None
            Seeds the draws.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
            Visible states: 0 or 1, or for Gaussian units in the units of the input.
        """
        check_is_fitted(self)
        check_argument("n_samples", n_samples, SIZE)
        check_argument("n_steps", n_steps, SIZE)
        rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
        layer = self._layer()
        zeros = np.zeros((n_samples, self.n_features_in_), layer.components.dtype)
        start = activated(zeros, self._resting_bias, VISIBLE_ACTIVATIONS[layer.visible])
        variance = self.n_features_in_ * layer.decoder_gain * (1 + self._deviation**2)
        X = start
        for _ in range(n_steps):
            X = gibbs_step(layer, X, rng)
            if not np.abs(X - start).max() < _RUNAWAY * variance**0.5:
                raise ValueError(
                    f"The chains grew without bound, as {layer.activation!r} units can "
                    "on Gaussian input. Use fewer n_steps, or activation='logistic'."
                )
        return self._visible_states(X)

    def free_energy(self, X: Any) -> np.ndarray:
        r"""Each row's free energy, :math:`-\log p(x) - \log Z`.

        It ranks rows under one model. To compare models, use :meth:`log_likelihood`.
        ReLU and leaky ReLU units define no energy, and raise an error.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Visible states.

        Returns
        -------
        free_energy : ndarray of shape (n_samples,)
            In nats. Lower is more probable.
        """
        values = self._validate_fitted(X)
        return free_energy(self._layer(), values, self._remainder())

    def log_likelihood(
        self,
        X: Any,
        method: str = "exact",
        *,
        n_chains: int = 100,
        n_steps: int = 10_000,
    ) -> np.ndarray:
        """The log of each row's probability, or for Gaussian units of its density.

        Bernoulli units read a value between 0 and 1 as the chance of a 1, and then give
        a lower bound on the expected log-likelihood.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Visible states.
        method : {"exact", "ais"}, default="exact"
            "exact" sums over every state of a binary layer of at most 25 units; each
            unit doubles the time. "ais" estimates that sum by annealed importance
            sampling. It errs towards too high a likelihood, and warns if its chains
            disagree. The same model always gives the same estimate.
        n_chains : int, default=100
            The number of annealing runs.
        n_steps : int, default=10_000
            The number of temperatures in each.

        Returns
        -------
        log_likelihood : ndarray of shape (n_samples,)
            In nats. Densities are in the units of the input.
        """
        check_argument("method", method, one_of("exact", "ais"))
        check_argument("n_chains", n_chains, _SEVERAL)
        check_argument("n_steps", n_steps, SIZE)
        values, layer = self._validate_fitted(X), self._layer()
        if layer.visible == "bernoulli" and not is_in_unit_range(values):
            raise ValueError(
                "Bernoulli units give a likelihood only to values in [0, 1], but X "
                f"runs from {values.min():.3g} to {values.max():.3g}. Clip or scale it."
            )
        remainder = self._remainder()
        machine = Boltzmann.of(layer, self._resting_bias, remainder)
        energies = free_energy(layer, values, remainder)
        if method == "exact":
            return -machine.exact_log_partition() - energies
        rng = np.random.default_rng(self._seed)
        log_partition, error = machine.annealed_log_partition(n_chains, n_steps, rng)
        if error > _TRUSTED_ERROR:
            warnings.warn(
                f"The annealing runs disagree (standard error {error:.2f} nats), so "
                "the likelihood may be too high. Raise n_steps.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return -log_partition - energies

    def _remainder(self) -> Remainder | None:
        return Remainder.of(self._layer(), self._deviation)

    def _visible_states(self, plain: np.ndarray) -> np.ndarray:
        remainder = self._remainder()
        return remainder.shrink(plain) if remainder else plain

    def _samples_hidden(self) -> bool:
        is_auto = isinstance(self.sample_hidden, str)
        return self.rule != "reba" if is_auto else bool(self.sample_hidden)

    def _samples_visible(self) -> bool:
        is_auto = isinstance(self.sample_visible, str)
        return self.rule == "pcd" if is_auto else bool(self.sample_visible)

    def _is_centered(self) -> bool:
        return bool(self.centered)

    def _units(self) -> Units:
        chain = self._is_centered(), self._samples_hidden(), self.rule, self.k
        return Units(self.n_components, self.activation, self.visible_, *chain)

    def _keeps_to_span(self) -> bool:
        return not self._samples_visible()

    def _visible_noise(self) -> float:
        return self._samples_visible() * (1.0 if self.visible_ == "gaussian" else 0.25)

    def _trainer(
        self, run: Run, space: Space, frame: Frame, plan: Plan
    ) -> tuple[Trainer, Callable[[], Layer]]:
        gibbs = Gibbs(
            rule=RULES.index(self.rule),
            k=int(self.k),
            hidden_kind=ACTIVATIONS.index(self.activation),
            visible_kind=LOGISTIC if self.visible_ == "bernoulli" else IDENTITY,
            sample_hidden=self._samples_hidden(),
            sample_visible=self._samples_visible(),
            offset_rate=_OFFSET_RATE if self.centered else 0.0,
            sparsity=float(self.sparsity or 0),
            sparsity_weight=float(0 if self.sparsity is None else self.sparsity_weight),
        )
        start = self._layer() if run.resumes else None
        trainer = RBMTrainer(space, gibbs, plan, self.n_components, start, run.rng)
        self._n_draws = 0
        if not run.resumes:
            is_bernoulli = self.visible_ == "bernoulli"
            self._resting_bias = (
                resting_bias(space.train, True) if is_bernoulli else space.offset
            )
        return trainer, trainer.export
