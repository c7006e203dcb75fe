"""A feed-forward network in the kernel's form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from skdeep._engine.inputs import Inputs, Matrix
from skdeep._engine.layer import Dense
from skdeep._engine.loop import Plan, Trainer
from skdeep._engine.space import Space
from skdeep._engine.threads import count_copies, count_parts, partial_rows
from skdeep._engine.working import Frame
from skdeep._kernels.backprop import (
    END_PLANES,
    HIDDEN_PLANES,
    LEVEL,
    OUTPUTS,
    Network,
    Objective,
    train_network,
)
from skdeep._kernels.losses import SOFTMAX
from skdeep._kernels.memory import lay_out, padded
from skdeep._kernels.rows import Batches, Rows
from skdeep._kernels.steps import ADAM, MOMENTUM, Step
from skdeep._kernels.team import Team
from skdeep._kernels.units import ACTIVATIONS


@dataclass(frozen=True)
class Targets:
    values: Inputs
    weights: np.ndarray
    mean_weight: float | None = None  # of all the rows, where these are some of them


def own_targets(inputs: Inputs, is_bernoulli: bool) -> Targets:
    """The rows as their own targets. Logistic outputs match them uncentred."""
    return Targets(
        Inputs.plain(inputs.X) if is_bernoulli else inputs, np.ones(len(inputs))
    )


@dataclass(frozen=True)
class Regularisers:
    dropout: float = 0.0
    input_dropout: float = 0.0
    input_noise: float = 0.0  # a standard deviation, in working units
    max_norm: float = 0.0  # in the units of each layer's input
    sparsity: float = 0.0
    sparsity_weight: float = 0.0
    is_tied: bool = False  # for one hidden layer


class NetworkTrainer(Trainer):
    """Trains `layers`, which are in working units."""

    def __init__(
        self,
        space: Space,
        layers: Sequence[Dense],
        frames: Sequence[Frame],
        plan: Plan,
        targets: Targets,
        held_out_targets: Targets | None,
        regularisers: Regularisers,
        is_squared: bool,
    ) -> None:
        self._space, dtype = space, space.train.dtype
        self._settings: dict[str, Any] = {
            "frames": frames,
            "plan": plan,
            "regularisers": regularisers,
            "is_squared": is_squared,
        }
        self.n_samples, self.n_held_out = len(space.train), len(space.validation or ())
        # Tied weights sum their two gradients in the velocity.
        self.method = MOMENTUM if regularisers.is_tied else plan.method
        self.work = (
            3 * sum(layer.weights.size for layer in layers) - layers[0].weights.size
        )
        m = min(plan.batch_size, max(self.n_samples, self.n_held_out))

        self.n_parts = count_parts(
            self.work, m, sum(len(layer.weights) for layer in layers[1:])
        )
        levels = _describe(layers, frames, regularisers, plan.method == ADAM)
        # Outputs as wide as the inputs are costly to sum across threads.
        decodes = regularisers.is_tied or (
            len(layers) > 1
            and layers[-1].activation != "softmax"
            and levels["width"][-1] == levels["width"][0]
            and not regularisers.max_norm
        )
        parameters = self._lay_out_layers(layers, levels, decodes, regularisers.is_tied)
        is_noisy = regularisers.input_dropout or regularisers.input_noise
        skips = (
            len(layers) > 1
            and not is_noisy
            and space.has_zeros_to_skip(len(layers[0].bias))
        )
        offsets = [
            space.train.offset * space.train.scale,
            *(f.offset for f in frames[1:]),
        ]
        buffers = self._lay_out_buffers(levels, offsets, m, decodes)

        if layers[-1].activation != "softmax":
            self.loss_unit = 1 / len(layers[-1].bias)
        zeros, ones = np.zeros(levels["width"].max(), dtype), np.ones((m, 1), dtype)
        flags = skips, bool(decodes), regularisers.is_tied
        self._network = Network(levels, parameters, buffers, zeros, ones, *flags)
        self._goal = _objective(targets, regularisers, is_squared, lowest=1)
        if held_out_targets is not None:
            self._held_out_goal = _objective(
                held_out_targets, Regularisers(), is_squared, lowest=len(levels)
            )

    def _lay_out_layers(
        self, layers: Sequence[Dense], levels: np.ndarray, decodes: bool, is_tied: bool
    ) -> np.ndarray:
        """Copy the layers into one array, of which `self.layers` are views."""
        dtype, top = self._space.train.dtype, len(layers) - 1
        matrices = [layer.bias[None] for layer in layers] + [
            layer.weights for layer in layers
        ]
        if decodes:
            matrices[-1:] = [] if is_tied else [matrices[-1].T]
        memory, places, views = self._allocate([M.shape for M in matrices], dtype)
        levels["bias"][1:], levels["weights"][1:] = np.split(places, [top + 1])
        for view, matrix in zip(views, matrices, strict=True):
            view[:] = matrix
        weights = views[top + 1 :]
        if decodes:
            weights[top:] = [weights[-1].T]
        self.layers = [
            Dense(W, bias[0], layer.activation)
            for W, bias, layer in zip(weights, views, layers, strict=False)
        ]
        return memory

    def _lay_out_buffers(
        self, levels: np.ndarray, offsets: list[np.ndarray], m: int, decodes: bool
    ) -> np.ndarray:
        """One array for batches of `m` rows, with each level's offset in place."""
        dtype, widths = self._space.train.dtype, levels["width"].tolist()
        planes = np.full(len(widths), HIDDEN_PLANES)
        copies = np.array([count_copies(self.n_parts, width) for width in widths])
        shared = np.full(len(widths), 1 + self.n_parts)  # deltas, and each part's sums
        planes[0], shared[0] = END_PLANES, 0
        if decodes:
            shared[-1] = 0
        else:  # the parts divide the outputs by rows
            planes[-1], copies[-1] = END_PLANES, 1
        levels["stride"] = planes * (copies > 1)
        heights = (planes * copies, m + 1), (shared, partial_rows(self.n_parts, m + 1))
        shapes = [
            (count, height, padded(width, dtype))
            for counts, height in heights
            for count, width in zip(counts, widths, strict=True)
        ]
        buffers, places, views = lay_out(shapes, dtype)
        levels["own"], levels["shared"] = np.split(places, 2)
        for offset, own, count in zip(offsets, views, planes, strict=False):
            own[OUTPUTS::count, 0, : len(offset)] = offset
        return buffers

    def _rows(self, inputs: Inputs) -> Rows:
        return (inputs.uncentred if self._network.skips else inputs).rows

    def train_from(self, level: int) -> None:
        """Start a phase that freezes the layers below `level`. The first is 1."""
        self._goal, self.n_steps = self._goal._replace(lowest=level), 0
        self._clear_moments()

    def _clear_moments(self) -> None:
        for moments in self._moments():
            moments[:] = 0

    def identity(self) -> Any:
        # The buffers hold whatever an earlier phase left in them.
        return {**vars(self), "_network": self._network.levels}

    def blueprint(self) -> Callable[..., Trainer]:
        start = self._space.offset, self._space.scale, self._goal.lowest
        return partial(_rebuild, *start, layers=self.layers, **self._settings)

    def train(self, batches: Batches, step: Step, team: Team) -> None:
        rows = self._rows(self._space.train)
        train_network(team, batches, step, rows, self._network, self._goal)

    def validate(self, batches: Batches, step: Step, team: Team) -> None:
        assert self._space.validation is not None
        rows, goal = self._rows(self._space.validation), self._held_out_goal
        train_network(team, batches, step, rows, self._network, goal)


def _rebuild(
    offset: np.ndarray,
    scale: float,
    lowest: int,
    X: Matrix,
    targets: Targets | None,
    **settings: Any,
) -> NetworkTrainer:
    inputs = Inputs(X, offset, scale)
    if targets is None:
        targets = own_targets(inputs, settings["layers"][-1].activation == "logistic")
    trainer = NetworkTrainer(
        Space(inputs), targets=targets, held_out_targets=None, **settings
    )
    trainer.train_from(lowest)
    return trainer


def _describe(
    layers: Sequence[Dense],
    frames: Sequence[Frame],
    extras: Regularisers,
    is_adam: bool,
) -> np.ndarray:
    levels = np.zeros(len(layers) + 1, LEVEL)
    levels["width"] = [len(layers[0].weights), *(len(layer.bias) for layer in layers)]
    levels["kind"][1:] = [
        SOFTMAX if name == "softmax" else ACTIVATIONS.index(name)
        for _, _, name in layers
    ]
    levels["gain"][:-1] = [frame.gain for frame in frames]
    levels["dropout"][0], levels["dropout"][1:-1] = extras.input_dropout, extras.dropout
    curvatures = np.array([frame.curvature for frame in frames])
    levels["rate"][1:] = 1.0 if is_adam else curvatures[0] / curvatures
    levels["max_norm"][1:] = extras.max_norm / levels["gain"][:-1]
    return levels


def _objective(
    targets: Targets, extras: Regularisers, is_squared: bool, lowest: int
) -> Objective:
    return Objective(
        targets.values.rows,
        targets.weights / (targets.mean_weight or targets.weights.mean() or 1),
        bool(is_squared),
        float(extras.input_noise),
        float(extras.sparsity),
        float(extras.sparsity_weight),
        lowest,
    )
