"""The wake-sleep kernel against NumPy, given the states that it drew."""

from itertools import pairwise, product
from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import FUNCTIONS
from scipy.special import expit, softmax

from skdeep._engine.beliefs import Beliefs, BeliefTrainer
from skdeep._engine.layer import Dense
from skdeep._engine.loop import Plan
from skdeep._engine.threads import crew
from skdeep._engine.working import Frame
from skdeep._kernels.memory import lay_out
from skdeep._kernels.rows import Batches
from skdeep._kernels.steps import PLAIN, Step
from skdeep._kernels.wake_sleep import STATES

RATE, DECAY, N_CLASSES = 0.1, 0.01, 3


def problem(widths, kind, n_rows, density=1.0):
    rng = np.random.default_rng(0)

    def dense(shape, activation):
        weights = rng.normal(size=shape) * 2 / shape[0] ** 0.5
        return Dense(weights, rng.normal(size=shape[1]), activation)

    up = [dense(shape, "logistic") for shape in pairwise(widths)]
    kinds = [kind] + ["logistic"] * (len(up) - 1)
    down = list(map(dense, (each.weights.T.shape for each in up), kinds, strict=True))
    down[-1] = down[-1]._replace(weights=up[-1].weights.T)
    beliefs = Beliefs(up, down, dense((widths[-1], N_CLASSES), "softmax"))
    X = rng.random((n_rows, widths[0])) * (rng.random((n_rows, widths[0])) < density)
    labels = np.eye(N_CLASSES)[rng.integers(N_CLASSES, size=n_rows)]
    # Low offsets make the kernel skip zeros.
    frames = [Frame(density * rng.random(n), 1.0, 1.0) for n in (*widths, N_CLASSES)]
    return beliefs, X, labels, frames


def one_step(beliefs, X, labels, frames, k=1, n_parts=1):
    """The new weights, the loss, and each level's states awake and asleep."""
    m = len(X)
    plan = Plan("test", 1, m + 2, RATE)  # the batch does not fill the buffers
    with patch("skdeep._engine.beliefs.count_parts", return_value=n_parts):
        trainer = BeliefTrainer(beliefs, X, labels, frames, plan, k, False)
    batch = Batches(np.arange(m), np.array([0, m]), np.array([RATE]), 7)
    with crew(n_parts) as run:
        loss = run(
            lambda team: trainer.train(batch, Step(PLAIN, 0.0, 0.0, DECAY), team)
        )
    levels, buffers = trainer.network.levels, trainer.network.buffers
    memory, _, views = lay_out([tuple(p[1:]) for p in levels["buffers"]], X.dtype)
    memory[:] = buffers
    states = [v[STATES, 2:-2, :n] for v, n in zip(views, levels["width"], strict=True)]
    wake, sleep = [each[:m] for each in states], [each[m + 1 :] for each in states]
    if beliefs.down[0].activation == "identity":
        wake[0], sleep[0] = wake[0] + frames[0].offset, sleep[0] + frames[0].offset
    return trainer.export(), loss, wake, sleep


def means(dense, inputs):
    return FUNCTIONS[dense.activation](inputs @ dense.weights + dense.bias)


def top_means(beliefs, states, labels):
    weights, bias, _ = beliefs.up[-1]
    return expit(states @ weights + labels @ beliefs.labels.weights.T + bias)


def assert_stepped(after, before, offset, dW, db, rate=RATE):
    """The bias that learns is the one that goes with the centred inputs."""
    change = rate * (dW - DECAY * before.weights)
    assert_allclose(after.weights, before.weights + change, atol=1e-11)
    assert_allclose(after.bias, before.bias + rate * db - offset @ change, atol=1e-11)


@pytest.mark.parametrize(("density", "n_parts"), [(1.0, 1), (0.2, 3)])
@pytest.mark.parametrize("kind", ["logistic", "identity"])
@pytest.mark.parametrize("widths", [(70, 53), (150, 61, 35, 90)])
def test_update_matches_numpy(widths, kind, density, n_parts):
    beliefs, X, labels, frames = problem(widths, kind, 11, density)
    after, _, wake, sleep = one_step(beliefs, X, labels, frames, 2, n_parts)
    offsets, m = [frame.offset for frame in frames], len(X)
    assert_allclose(wake[0], X, atol=1e-12)

    def delta_rule(new, old, states, source, target):
        residuals = (states[target] - means(old, states[source])) / m
        dW = (states[source] - offsets[source]).T @ residuals
        assert_stepped(new, old, offsets[source], dW, residuals.sum(axis=0), RATE / 10)

    for level in range(len(widths) - 2):
        delta_rule(after.down[level], beliefs.down[level], wake, level + 1, level)
        delta_rule(after.up[level], beliefs.up[level], sleep, level, level + 1)

    def joined(model):
        """The top RBM in both directions, with the labels among its visible units."""
        up, down = model.up[-1], model.down[-1]
        W, a = np.vstack([up.weights, model.labels.weights.T]), model.labels.bias
        return Dense(W, up.bias, ""), Dense(W.T, np.hstack([down.bias, a]), "")

    ends = [(wake[-3], labels), (sleep[-3], sleep[-1])]
    offset = np.hstack([offsets[-3], offsets[-1]])
    v0, vk = (np.hstack(end) - offset for end in ends)
    h0, hk = (top_means(beliefs, *end) - offsets[-2] for end in ends)
    dW = (v0.T @ h0 - vk.T @ hk) / m
    (new_up, new_down), (up, down) = joined(after), joined(beliefs)
    assert_stepped(new_up, up, offset, dW, (h0 - hk).mean(axis=0))
    assert_stepped(new_down, down, offsets[-2], dW.T, (v0 - vk).mean(axis=0))


@pytest.mark.parametrize("kind", ["logistic", "identity"])
def test_states_are_drawn_from_their_means(kind):
    beliefs, X, labels, frames = problem((6, 5, 4, 7), kind, 4000)
    up, down, top = beliefs
    _, loss, wake, sleep = one_step(beliefs, X, labels, frames)
    for states, expected in [
        (wake[1], means(up[0], X)),
        (wake[2], means(up[1], wake[1])),
        (sleep[3], top_means(beliefs, wake[2], labels)),
        (sleep[4], softmax(sleep[3] @ top.weights + top.bias, axis=1)),
        (sleep[2], means(down[2], sleep[3])),
        (sleep[1], means(down[1], sleep[2])),
    ]:
        assert np.isin(states, (0, 1)).all()
        for weights in (1, expected - expected.mean(axis=0)):
            noise = (states - expected) * weights
            assert (abs(noise.mean(axis=0)) < 4 * noise.std(axis=0) / 4000**0.5).all()
    assert (sleep[4].sum(axis=1) == 1).all()
    assert_allclose(sleep[0], means(down[0], sleep[1]), atol=1e-11)
    assert loss == pytest.approx(np.square(means(down[0], wake[1]) - X).sum())


def test_chains_and_logits_follow_the_top_rbms_distribution():
    beliefs, X, labels, frames = problem((2, 3), "logistic", 4000)
    (up,), (down,), top = beliefs
    v, h = (np.array(list(product((0.0, 1.0), repeat=n))) for n in (2, 3))
    by_state = v @ up.weights @ h.T + (v @ down.bias)[:, None] + h @ up.bias
    joint = np.exp(by_state[..., None] + h @ top.weights + top.bias).sum(axis=1)
    joint /= joint.sum()  # of the visible states and the labels
    expected = joint / joint.sum(axis=1, keepdims=True)
    assert_allclose(softmax(beliefs.logits(v), axis=1), expected)

    *_, (states, _, drawn) = one_step(beliefs, X, labels, frames, k=30)
    found = (states[:, None] == v).all(axis=2).T @ drawn / len(X)
    assert_allclose(found, joint, atol=0.02)

    rng = np.random.default_rng(0)
    for label, masses in enumerate(joint.T):
        rows = beliefs.sample(np.full(4000, label), np.zeros(3), 30, rng)
        assert_allclose(rows.mean(axis=0), masses @ v / masses.sum(), atol=0.02)


def test_the_number_of_parts_changes_no_weight():
    given = problem((150, 61, 90), "logistic", 11, 0.2)
    one, three = (one_step(*given, 2, n_parts)[0] for n_parts in (1, 3))
    for first, second in zip(one.up + one.down, three.up + three.down, strict=True):
        assert_allclose(first.weights, second.weights, atol=1e-13)
