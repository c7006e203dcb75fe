"""Tuned training loops in scikit-learn, PyTorch and JAX, for `speed.py`.

Each takes a `Job` and returns a function that trains for a number of epochs and gives
back the weights: an encoder and a decoder, or a hidden and an output layer. The RBMs
have no momentum, which makes them faster than skdeep's default has to be.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from scipy import sparse
from sklearn.neural_network import BernoulliRBM, MLPClassifier, MLPRegressor

MOMENTUM, DECAY = 0.9, 1e-4
Fit = Callable[[int], list[np.ndarray]]


@dataclass
class Job:
    model: str  # "cd", "reba", "autoencoder" or "classifier"
    X: Any
    y: np.ndarray
    width: int
    batch: int
    rate: float
    is_binary: bool

    @property
    def dense(self) -> np.ndarray:
        return self.X.toarray() if sparse.issparse(self.X) else self.X

    def start(self) -> list[np.ndarray]:
        """W and b of the first layer, then of the second. An RBM ignores that W."""
        n_features = self.X.shape[1]
        rng = np.random.default_rng(0)
        W = rng.standard_normal((n_features, self.width), np.float32)
        W *= 0.01 if self.model in ("cd", "reba") else n_features**-0.5
        n_out = self.y.max() + 1 if self.model == "classifier" else n_features
        shapes = self.width, (self.width, n_out), n_out
        return [W, *(np.zeros(shape, np.float32) for shape in shapes)]


def scikit_learn(job: Job) -> Fit | None:
    if job.model == "reba":
        return None
    target = job.dense if job.model == "autoencoder" else job.y

    def fit(epochs: int) -> list[np.ndarray]:
        if job.model == "cd":  # PCD with Bernoulli units: the same products
            options = {"learning_rate": job.rate, "batch_size": job.batch}
            rbm = BernoulliRBM(job.width, n_iter=epochs, **options).fit(job.X)
            W = rbm.components_
            return [W.T, rbm.intercept_hidden_, W, rbm.intercept_visible_]
        is_classifier = job.model == "classifier"
        network = (MLPClassifier if is_classifier else MLPRegressor)(
            hidden_layer_sizes=job.width,
            activation="relu" if is_classifier else "logistic",
            solver="sgd",
            learning_rate_init=job.rate,
            nesterovs_momentum=False,
            batch_size=job.batch,
            max_iter=epochs,
            n_iter_no_change=epochs,
        )
        with warnings.catch_warnings(action="ignore"):
            network.fit(job.X, target)
        (W1, W2), (b1, b2) = network.coefs_, network.intercepts_
        return [W1, b1, W2, b2]

    return fit


def _torch_rbm_step(job: Job, x: Any, W: Any, b: Any, a: Any) -> None:
    hidden = torch.addmm(b, x, W).sigmoid_()
    drive = (torch.rand_like(hidden) < hidden).float() if job.model == "cd" else hidden
    echo = torch.addmm(a, drive, W.T)
    echo = echo.sigmoid_() if job.is_binary else echo
    again = torch.addmm(b, echo, W).sigmoid_()
    visible_error, hidden_error = echo - x, again - hidden
    if job.model == "cd":
        left, right = torch.cat([echo, x]), torch.cat([again, -hidden])
    else:
        hidden_error *= again * (1 - again)
        if job.is_binary:
            visible_error *= echo * (1 - echo)
        left, right = (
            torch.cat([echo, visible_error]),
            torch.cat([hidden_error, hidden]),
        )
    step = -job.rate / len(x)
    W.addmm_(left.T, right, alpha=step)
    a.add_(visible_error.sum(0), alpha=step)
    b.add_(hidden_error.sum(0), alpha=step)


def _torch_network_step(
    job: Job, x: Any, y: Any, weights: Any, velocities: Any
) -> None:
    """Backpropagation by hand, which beats autograd with a fused optimiser."""
    W1, b1, W2, b2 = weights
    hidden = torch.addmm(b1, x, W1)
    hidden = hidden.relu_() if job.model == "classifier" else hidden.sigmoid_()
    out = torch.addmm(b2, hidden, W2)
    if job.model == "classifier":
        error = out.softmax(1).sub_(y)
        back = (error @ W2.T).mul_(hidden > 0)
    else:
        error = (out.sigmoid_() if job.is_binary else out).sub_(x)
        back = (error @ W2.T).mul_(hidden * (1 - hidden))
    for i, (inputs, deltas) in enumerate([(x, back), (hidden, error)]):
        V, v = velocities[2 * i : 2 * i + 2]
        V.addmm_(inputs.T, deltas, beta=MOMENTUM, alpha=1 / len(x))
        v.mul_(MOMENTUM).add_(deltas.mean(0))
    torch._foreach_add_(weights, velocities, alpha=-job.rate)


def pytorch(job: Job, compiled: bool = False) -> Fit:
    X = torch.from_numpy(job.dense)
    one_hot = torch.nn.functional.one_hot(torch.from_numpy(job.y)).float()
    start = job.start()
    is_rbm = job.model in ("cd", "reba")

    def step(rows: Any, weights: list[Any], velocities: list[Any]) -> None:
        if is_rbm:
            _torch_rbm_step(job, X[rows], weights[0], weights[1], weights[3])
        else:
            _torch_network_step(job, X[rows], one_hot[rows], weights, velocities)

    torch.compiler.reset()
    run = torch.compile(step, dynamic=False) if compiled else step

    @torch.inference_mode()
    def fit(epochs: int) -> list[np.ndarray]:
        weights = [torch.tensor(part) for part in start]
        velocities = [] if is_rbm else [torch.zeros_like(part) for part in weights]
        for _ in range(epochs):
            for rows in torch.randperm(len(X)).split(job.batch):
                run(rows, weights, velocities)
        W1, b1, W2, b2 = (part.numpy() for part in weights)
        return [W1, b1, W1.T if is_rbm else W2, b2]

    return fit


def _jax_rbm_step(job: Job, state: Any, x: Any, _: Any, noise: Any) -> Any:
    W, b, a = state
    hidden = jax.nn.sigmoid(x @ W + b)
    drive = (noise < hidden).astype(x.dtype) if job.model == "cd" else hidden
    echo = drive @ W.T + a
    echo = jax.nn.sigmoid(echo) if job.is_binary else echo
    again = jax.nn.sigmoid(echo @ W + b)
    visible_error, hidden_error = echo - x, again - hidden
    if job.model == "cd":
        left, right = [echo, x], [again, -hidden]
    else:
        hidden_error *= again * (1 - again)
        visible_error *= echo * (1 - echo) if job.is_binary else 1
        left, right = [echo, visible_error], [hidden_error, hidden]
    step = job.rate / len(x)
    W -= step * (jnp.vstack(left).T @ jnp.vstack(right))
    return W, b - step * hidden_error.sum(0), a - step * visible_error.sum(0)


def _jax_network_step(job: Job, state: Any, x: Any, y: Any, _: Any) -> Any:
    def loss(weights: Any) -> Any:
        W1, b1, W2, b2 = weights
        if job.model == "classifier":
            logits = jax.nn.relu(x @ W1 + b1) @ W2 + b2
            return -(jax.nn.log_softmax(logits) * y).sum() / len(x)
        out = jax.nn.sigmoid(x @ W1 + b1) @ W2 + b2
        terms = jax.nn.softplus(out) - out * x if job.is_binary else (out - x) ** 2 / 2
        return terms.sum() / len(x)

    weights, velocities = state
    parts = zip(velocities, jax.grad(loss)(weights), weights, strict=True)
    velocities = [MOMENTUM * v + g + DECAY * w for v, g, w in parts]
    return [
        w - job.rate * v for w, v in zip(weights, velocities, strict=True)
    ], velocities


def jax_scan(job: Job) -> Fit:
    """An epoch is one compiled scan, with its noise and order drawn ahead of it."""
    X, one_hot = jnp.asarray(job.dense), jax.nn.one_hot(job.y, job.y.max() + 1)
    start = job.start()
    is_rbm = job.model in ("cd", "reba")
    step = _jax_rbm_step if is_rbm else _jax_network_step
    shape = len(X) // job.batch, job.batch

    def epoch(state: Any, X: Any, one_hot: Any, order: Any, noise: Any) -> Any:
        def body(state: Any, drawn: Any) -> Any:
            rows, noise = drawn
            return step(job, state, X[rows], one_hot[rows], noise), None

        return jax.lax.scan(body, state, (order, noise))[0]

    run = jax.jit(epoch, donate_argnums=0)

    def fit(epochs: int) -> list[np.ndarray]:
        rng = np.random.default_rng(0)
        W1, b1, _, b2 = weights = [jnp.array(part) for part in start]
        state = (W1, b1, b2) if is_rbm else (weights, [0 * part for part in weights])
        for _ in range(epochs):
            order = rng.permutation(len(X))[: shape[0] * shape[1]].reshape(shape)
            noise = (
                rng.random((*shape, job.width), np.float32)
                if job.model == "cd"
                else None
            )
            state = run(state, X, one_hot, order, noise)
        if is_rbm:
            W, b, a = map(np.asarray, state)
            return [W, b, W.T, a]
        return list(map(np.asarray, state[0]))

    return fit


PEERS: dict[str, Callable[[Job], Fit | None]] = {
    "scikit-learn": scikit_learn,
    "PyTorch": pytorch,
    "torch.compile": lambda job: pytorch(job, compiled=True),
    "JAX": jax_scan,
}
