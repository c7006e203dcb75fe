"""Backpropagation against finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import FUNCTIONS, finite_differences
from scipy.special import expit, log_softmax

from skdeep._engine import network
from skdeep._engine.inputs import Inputs
from skdeep._engine.layer import Dense
from skdeep._engine.loop import Plan, run_epochs
from skdeep._engine.network import NetworkTrainer, Regularisers, Targets
from skdeep._engine.space import Space
from skdeep._engine.working import Frame

RATE = 0.01
rng = np.random.default_rng(0)
X = rng.random((7, 19)) * (rng.random((7, 19)) < 0.5)
SAMPLE_WEIGHT = rng.uniform(0.5, 2, len(X))


@pytest.fixture(autouse=True, params=["plain", "three parts, skipping zeros"])
def path(request, monkeypatch):
    is_plain = request.param == "plain"
    monkeypatch.setattr(network, "count_parts", lambda *_: 1 if is_plain else 3)
    monkeypatch.setattr(Space, "has_zeros_to_skip", lambda *_: not is_plain)


def make_network(widths, activations):
    rng = np.random.default_rng(1)
    layers = [
        Dense(rng.normal(0, 0.5, (n_in, n_out)), rng.normal(0, 0.5, n_out), activation)
        for n_in, n_out, activation in zip(
            widths, widths[1:], activations, strict=False
        )
    ]
    return layers, [Frame(rng.random(n), rng.uniform(0.5, 2), 1.0) for n in widths[:-1]]


def train(layers, frames, targets, is_squared, epochs=1, solver="sgd", **regularisers):
    space = Space(Inputs(X, *frames[0][:2]))
    plan = Plan("test", epochs, len(X), RATE, solver=solver, momentum=0.9)
    goal = Targets(Inputs.plain(targets), SAMPLE_WEIGHT), None
    extras = Regularisers(**regularisers)
    trainer = NetworkTrainer(space, layers, frames, plan, *goal, extras, is_squared)
    history = run_epochs(
        trainer, plan, np.random.default_rng(0), lambda _: range(epochs)
    )
    return flatten(trainer.layers), history.losses


def flatten(layers):
    return [array for layer in layers for array in layer[:2]]


def outputs(layers, frames, arrays):
    """The last sums, and the last hidden values."""
    values = X
    for i, (layer, frame) in enumerate(zip(layers, frames, strict=True)):
        sums = (values - frame.offset) * frame.gain @ arrays[2 * i] + arrays[2 * i + 1]
        if i + 1 < len(layers):
            values = FUNCTIONS[layer.activation](sums)
    return sums, values


def weighted(losses):
    return np.average(losses.sum(axis=1), weights=SAMPLE_WEIGHT)


def assert_stepped_down(loss, before, after):
    gradients = finite_differences(loss, *before)
    for old, new, gradient in zip(before, after, gradients, strict=True):
        assert_allclose((old - new) / RATE, gradient, atol=1e-6)


@pytest.mark.parametrize("is_squared", [False, True])
@pytest.mark.parametrize(
    "hidden", [(), *((name,) for name in FUNCTIONS), ("tanh", "relu")]
)
def test_classifier_gradient(hidden, is_squared):
    widths = [19, *(18, 5)[: len(hidden)], 3]
    layers, frames = make_network(widths, [*hidden, "softmax"])
    targets = np.eye(3)[np.arange(len(X)) % 3]

    def loss(*arrays):
        logs = log_softmax(outputs(layers, frames, arrays)[0], axis=1)
        return weighted(
            (np.exp(logs) - targets) ** 2 / 2 if is_squared else -logs * targets
        )

    after, losses = train(layers, frames, targets, is_squared)
    assert_stepped_down(loss, flatten(layers), after)
    assert_allclose(losses, loss(*flatten(layers)))


@pytest.mark.parametrize("n_outputs", [1, 19, 20])
@pytest.mark.parametrize("output", ["identity", "logistic"])
def test_squared_error_gradient(n_outputs, output):
    layers, frames = make_network([19, 4, 9, n_outputs], ["tanh", "logistic", output])
    targets = np.random.default_rng(0).random((len(X), n_outputs))

    def loss(*arrays):
        sums, _ = outputs(layers, frames, arrays)
        return weighted((FUNCTIONS[output](sums) - targets) ** 2 / 2)

    assert_stepped_down(loss, flatten(layers), train(layers, frames, targets, True)[0])


@pytest.mark.parametrize("is_tied", [False, True])
@pytest.mark.parametrize("output", ["identity", "logistic"])
@pytest.mark.parametrize("activation", ["logistic", "tanh", "relu"])
def test_sparse_autoencoder_gradient(activation, output, is_tied):
    layers, frames = make_network([19, 10, 19], [activation, output])

    def loss(W, b, a, decoder=None):
        sums, H = outputs(layers, frames, [W, b, W.T if is_tied else decoder, a])
        mean = np.abs(H).mean(axis=0)
        penalty = np.maximum(mean - 0.3, 0)
        if activation == "logistic":
            penalty = -0.3 * np.log(mean) - 0.7 * np.log1p(-mean)
        errors = (sums - X) ** 2 / 2
        if output == "logistic":
            errors = -X * np.log(expit(sums)) - (1 - X) * np.log(expit(-sums))
        return weighted(errors) + 0.5 * penalty.sum()

    def free(arrays):
        return [arrays[i] for i in ((0, 1, 3) if is_tied else (0, 1, 3, 2))]

    extras = {"sparsity": 0.3, "sparsity_weight": 0.5, "is_tied": is_tied}
    after, _ = train(layers, frames, X, False, **extras)
    assert_stepped_down(loss, free(flatten(layers)), free(after))


def test_adam_matches_numpy():
    layers, frames = make_network([19, 4, 2], ["tanh", "identity"])
    targets = X[:, :2].copy()

    def loss(*arrays):
        return weighted((outputs(layers, frames, arrays)[0] - targets) ** 2 / 2)

    arrays = flatten(layers)
    means, squares = [0] * 4, [0] * 4
    for t in (1, 2, 3):
        for i, g in enumerate(finite_differences(loss, *arrays)):
            means[i], squares[i] = (
                0.9 * means[i] + 0.1 * g,
                0.999 * squares[i] + g * g / 1000,
            )
            size = (np.sqrt(squares[i]) + 1e-8 / 1000**0.5) / np.sqrt(1 - 0.999**t)
            direction = means[i] / (1 - 0.9**t) / size
            arrays[i] = arrays[i] - RATE * direction
    after, _ = train(layers, frames, targets, True, epochs=3, solver="adam")
    for found, expected in zip(after, arrays, strict=True):
        assert_allclose(found, expected, atol=1e-6)


def test_max_norm_projects_each_unit_after_the_step():
    layers, frames = make_network([19, 18, 2], ["tanh", "identity"])
    free, _ = train(layers, frames, X[:, :2].copy(), True)
    bound = np.median(np.linalg.norm(free[0], axis=0)) * frames[0].gain
    limited, _ = train(layers, frames, X[:, :2].copy(), True, max_norm=bound)
    for W, found, frame in zip(free[::2], limited[::2], frames, strict=True):
        shrink = np.minimum(1, bound / frame.gain / np.linalg.norm(W, axis=0))
        assert_allclose(found, W * shrink)
