"""The belief network, the deep autoencoder and the regressor, each beside PyTorch.

    SKDEEP_DATA=... python benchmarks/other_networks.py [--threads N] [--network NAME]

Both sides fine-tune the same layers in float32 at batch 32, by SGD with momentum and
weight decay. skdeep's time is that of a whole `fit`, with its checks and its automatic
step size. Pretraining is left out on both sides. The sides take turns, and each time is
the best of three.
"""

import argparse
from functools import partial
from itertools import pairwise
from timeit import timeit

import numpy as np
import torch
from mnist_generative import load
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits
from torch import nn

from skdeep import DBNClassifier, DeepAutoencoder, DeepMLPRegressor, RBMTransformer

BATCH = 32


def fused_sgd(parameters):
    return torch.optim.SGD(parameters, 1e-4, 0.9, weight_decay=1e-4, fused=True)


def batches(n_rows, epochs):
    for _ in range(epochs):
        yield from torch.randperm(n_rows).split(BATCH)


def torch_backprop(X, targets, widths, activations, epochs):
    network = nn.Sequential()
    for shape, activation in zip(pairwise(widths), activations, strict=True):
        network.extend([nn.Linear(*shape), activation])
    sgd = fused_sgd(network.parameters())
    for rows in batches(len(X), epochs):
        x = X[rows]
        sgd.zero_grad()
        nn.functional.mse_loss(
            network(x), x if targets is X else targets[rows]
        ).backward()
        sgd.step()


@torch.no_grad()
def torch_wake_sleep(X, labels, widths, is_binary, epochs):
    """By hand and in place, with the top RBM's two phases in one product."""

    def link(n_inputs, n_outputs):
        return 0.01 * torch.randn(n_inputs, n_outputs), torch.zeros(n_outputs)

    def draw(means):
        return (torch.rand_like(means) < means).float()

    def means(link, inputs, is_logistic=True):
        sums = torch.addmm(link[1], inputs, link[0])
        return sums.sigmoid_() if is_logistic else sums

    def gradient(link, inputs, errors):
        torch.mm(inputs.T, errors.div_(BATCH), out=link[0].grad)
        torch.sum(errors, 0, out=link[1].grad)

    *lower, n_hidden = widths
    up = [link(*shape) for shape in pairwise(lower)]
    down = [link(*shape[::-1]) for shape in pairwise(lower)]
    W, _ = top = link(lower[-1] + labels.shape[1], n_hidden)
    a = torch.zeros(len(W))
    parameters = [a, *(part for each in (*up, *down, top) for part in each)]
    for parameter in parameters:
        parameter.grad = torch.zeros_like(parameter)
    sgd = fused_sgd(parameters)

    for rows in batches(len(X), epochs):
        wake = [X[rows]]
        for each in up:
            wake.append(draw(means(each, wake[-1])))
        v0 = torch.cat([wake[-1], labels[rows]], 1)
        h0 = means(top, v0)
        sums = torch.addmm(a, draw(h0), W.T)
        states, logits = sums.split([lower[-1], labels.shape[1]], 1)
        chosen = (logits - torch.empty_like(logits).exponential_().log_()).argmax(1)
        above = draw(states.sigmoid())
        v1 = torch.cat([above, nn.functional.one_hot(chosen, labels.shape[1])], 1)
        gradient(top, torch.cat([v0, v1]), torch.cat([-h0, means(top, v1)]))
        torch.mean(v1 - v0, 0, out=a.grad)
        for level in reversed(range(len(up))):
            both = torch.cat([wake[level + 1], above])
            predicted, below = means(down[level], both, level or is_binary).chunk(2)
            gradient(down[level], wake[level + 1], predicted.sub_(wake[level]))
            below = draw(below) if level else below
            gradient(up[level], below, means(up[level], below).sub_(above))
            above = below
        sgd.step()


def started_layers(X, widths, top="logistic"):
    activations = ["logistic"] * (len(widths) - 1) + [top]
    layers = [
        RBMTransformer(width, activation=activation, max_iter=1, random_state=0)
        for width, activation in zip(widths, activations, strict=True)
    ]
    return FrozenEstimator(make_pipeline(*layers).fit(X[:1000]))


def belief_network(X, y, widths, options):
    model = DBNClassifier(
        pretrain=started_layers(X, widths), head_iter=0, k=1, **options
    )
    data = torch.from_numpy(X), torch.eye(y.max() + 1)[y.tolist()]
    arguments = *data, [X.shape[1], *widths], X.min() >= 0, options["max_iter"]
    return lambda: model.fit(X, y), lambda: torch_wake_sleep(*arguments)


def autoencoder(X, y, widths, options):
    model = DeepAutoencoder(pretrain=started_layers(X, widths, "identity"), **options)
    data, half = torch.from_numpy(X), [nn.Sigmoid()] * (len(widths) - 1)
    output = nn.Sigmoid() if X.min() >= 0 else nn.Identity()
    unrolled = [X.shape[1], *widths, *widths[-2::-1], X.shape[1]]
    activations = [*half, nn.Identity(), *half, output]
    arguments = data, data, unrolled, activations, options["max_iter"]
    return lambda: model.fit(X), lambda: torch_backprop(*arguments)


def regressor(X, y, widths, options):
    model, y = DeepMLPRegressor(widths, dropout=0.0, **options), y.astype(np.float32)
    data = torch.from_numpy(X), torch.from_numpy(y[:, None])
    activations = [nn.ReLU()] * len(widths) + [nn.Identity()]
    arguments = *data, [X.shape[1], *widths, 1], activations, options["max_iter"]
    return lambda: model.fit(X, y), lambda: torch_backprop(*arguments)


def cases():
    digits, labels, _, _ = load(validate=True)
    mnist = digits[:6400], labels[:6400]
    rng = np.random.default_rng(0)
    wide = rng.standard_normal((192, 20_000), np.float32), rng.integers(4, size=192)
    yield belief_network, digits, labels, (500, 500, 2000), 1
    yield belief_network, *mnist, (500, 500, 2000), 1
    yield belief_network, *wide, (128, 256), 10
    yield autoencoder, digits, labels, (1000, 500, 250, 30), 1
    yield autoencoder, *mnist, (1000, 500, 250, 30), 1
    yield autoencoder, *wide, (128, 32), 10
    yield regressor, *mnist, (512, 256), 3
    yield regressor, *wide, (128,), 10


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--network", help="belief_network, autoencoder or regressor")
    arguments = parser.parse_args()
    threads = arguments.threads
    torch.set_num_threads(threads)
    print("network, data, layers, epochs: skdeep s, PyTorch s, ratio")
    with threadpool_limits(threads):
        for build, X, y, widths, epochs in cases():
            if arguments.network not in (None, build.__name__):
                continue
            options = {"batch_size": BATCH, "max_iter": epochs, "random_state": 0}
            sides, once = build(X, y, widths, options), partial(timeit, number=1)
            ours, theirs = np.min([list(map(once, sides)) for _ in range(3)], axis=0)
            print(
                f"{build.__name__}, {X.shape}, {widths}, {epochs}: "
                f"{ours:.3f}, {theirs:.3f}, {theirs / ours:.1f}",
                flush=True,
            )
