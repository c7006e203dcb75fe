"""A network in working units, in which one step size suits every layer.

Each level's output is centred and scaled by constants that are fixed at the start. The
next layer's weights absorb them, so the function is the same and only SGD notices.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skdeep._engine.centring import PLAIN_MEANS, Centring
from skdeep._engine.inputs import Inputs, measure
from skdeep._engine.layer import Dense, activated
from skdeep._engine.space import Space
from skdeep._engine.step_sizes import TOTAL_VARIANCE, curvature


class Fresh(NamedTuple):
    """A layer yet to be drawn. `bias` is in working units and gives the width."""

    bias: np.ndarray
    activation: str
    variance: float = 1.0  # of its sums


class Frame(NamedTuple):
    """Working output is ``(output - offset) * gain``; `curvature` is that output's."""

    offset: np.ndarray
    gain: float
    curvature: float


class WorkingStack:
    """Converts layers to working units, and back once they are trained.

    Frame i belongs to the input of layer i. A layer that `is_reconstruction` has its
    outputs in the space of the data.
    """

    def __init__(
        self, space: Space, frames: Sequence[Frame], centring: Centring = PLAIN_MEANS
    ) -> None:
        self.space, self.frames, self._centring = space, list(frames), centring
        self._start: np.ndarray | None = None

    def build(
        self,
        stack: Sequence[Dense | Fresh],
        batch_size: int,
        rng: np.random.Generator,
        reconstructs: bool = False,
    ) -> list[Dense]:
        """Enter or draw each layer, and measure the frames that are missing."""
        layers, inputs = [], self.space.train.sample
        for index, given in enumerate(stack):
            is_last = index + 1 == len(stack)
            if isinstance(given, Fresh):
                layer = _draw(given, Space(inputs) if index else self.space, rng)
            else:
                layer = self.enter(index, given, reconstructs and is_last)
            layers.append(layer)
            if not is_last and index + 1 == len(self.frames):
                sums = inputs.times(layer.weights)
                self.frames[index] = _steepened(self.frames[index], sums)
                outputs = activated(sums, *layer[1:])
                centre = self._centring.centre(index + 1, outputs)
                self.frames.append(_measure_frame(outputs, centre, batch_size))
                inputs = Inputs(outputs, *self.frames[-1][:2])
        return layers

    def enter(self, index: int, layer: Dense, is_reconstruction: bool = False) -> Dense:
        space, (offset, gain, _) = self.space, self.frames[index]
        weights, bias = layer.weights, layer.bias + offset @ layer.weights
        if index == 0:
            self._start, weights = weights, space.enter(weights)
        if is_reconstruction and layer.activation == "identity":
            weights = space.enter(weights.T).T * space.scale
            bias = space.enter((bias - space.offset)[:, None])[:, 0] * space.scale
        return Dense(weights / gain, bias, layer.activation)

    def leave(self, index: int, layer: Dense, is_reconstruction: bool = False) -> Dense:
        space, (offset, gain, _) = self.space, self.frames[index]
        weights, bias = layer.weights * gain, layer.bias
        if index == 0:
            weights = space.leave(weights, self._start)
        if is_reconstruction and layer.activation == "identity":
            weights = space.leave(weights.T / space.scale).T
            bias = space.leave(bias[:, None] / space.scale)[:, 0] + space.offset
        return Dense(weights, bias - offset @ weights, layer.activation)


def _draw(fresh: Fresh, space: Space, rng: np.random.Generator) -> Dense:
    shape, dtype = (space.train.width, len(fresh.bias)), space.train.dtype
    weights = (
        space.random_weights(shape[1], fresh.variance, rng)
        if fresh.variance
        else np.zeros(shape, dtype)
    )
    return Dense(weights, fresh.bias.astype(dtype), fresh.activation)


def _steepened(frame: Frame, sums: np.ndarray) -> Frame:
    """Sums that hardly vary are scaled up, and so is each step of their weights."""
    total = float(sums.var(axis=0).sum())
    factor = max(1.0, TOTAL_VARIANCE / 2 / total) if total > 1e-10 else 1.0
    return frame._replace(curvature=frame.curvature * factor)


def _measure_frame(outputs: np.ndarray, centre: np.ndarray, batch_size: int) -> Frame:
    if np.abs(outputs).max() < 1e-5:  # rounding errors, from equal rows: no scale
        outputs[:] = centre[:] = 0
    offset, total, peak = measure(outputs, centre)
    gain = (TOTAL_VARIANCE / total) ** 0.5
    inputs = Inputs(outputs, offset, gain)
    return Frame(
        offset, gain, curvature(inputs, TOTAL_VARIANCE, peak * gain**2, batch_size)
    )
