"""A deep belief network: as a probability model, and in the kernel's form."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import gen_batches

from skdeep._engine.energy import log_mass
from skdeep._engine.inputs import Inputs, Matrix, column_means, measure
from skdeep._engine.layer import Dense, Layer, forward
from skdeep._engine.loop import Plan, Trainer
from skdeep._engine.pieces import Pieces
from skdeep._engine.rbm import sample_units
from skdeep._engine.space import Space, choose_space
from skdeep._engine.step_sizes import Units, curvature, layer_rate
from skdeep._engine.threads import count_parts
from skdeep._engine.working import Frame, WorkingStack
from skdeep._kernels.memory import lay_out, padded
from skdeep._kernels.rows import Batches
from skdeep._kernels.steps import Step
from skdeep._kernels.team import Team, span_of
from skdeep._kernels.tiles import PANEL_BYTES
from skdeep._kernels.units import ACTIVATIONS, LOGISTIC
from skdeep._kernels.wake_sleep import (
    HIDDEN,
    LEVEL,
    LOWER_SHARE,
    PARTIALS,
    STATES,
    Network,
    train_beliefs,
)

_BLOCK_VALUES = 2**16
_SKIP_DENSITY = 0.6
_LABEL_PULL = 3.0  # the root mean square that it adds to the hidden units' sums
_WEIGHTS, _MOMENTS = slice(1), slice(1, None)  # planes


class Beliefs(NamedTuple):
    """``down[i]`` undoes ``up[i]``. The last pair is the top RBM, and is tied."""

    up: list[Dense]
    down: list[Dense]
    labels: Dense  # from the top RBM's hidden units

    @classmethod
    def start(cls, layers: Sequence[Layer], labels: np.ndarray, dtype: Any) -> Self:
        """Pretrained layers, and label units that know only how common each is."""
        for depth, layer in enumerate(layers):
            if layer.activation != "logistic" or (
                depth and layer.visible != "bernoulli"
            ):
                raise ValueError(
                    "A belief network needs logistic hidden units, and Bernoulli "
                    f"visible units above the first layer. Layer {depth + 1} has "
                    f"activation={layer.activation!r} and visible={layer.visible!r}."
                )
        weights = np.zeros((len(layers[-1].components), labels.shape[1]))
        return cls(
            [layer.encoder.astype(dtype) for layer in layers],
            [layer.decoder.astype(dtype) for layer in layers],
            Dense(weights, np.log(_shares(labels)), "softmax").astype(dtype),
        )

    def top(self) -> Beliefs:
        return Beliefs(self.up[-1:], self.down[-1:], self.labels)

    def with_top(self, top: Beliefs) -> Beliefs:
        up, down = ([dense.copy() for dense in each[:-1]] for each in self[:2])
        return Beliefs(up + top.up, down + top.down, top.labels)

    def logits(self, X: Matrix) -> np.ndarray:
        """Minus the top RBM's free energy with each label, up to a row's constant."""
        sums = forward(X, [*self.up[:-1], self.up[-1]._replace(activation="identity")])
        weights = np.ascontiguousarray(self.labels.weights.T)
        logits = np.empty((len(sums), len(weights)), sums.dtype)
        for rows in gen_batches(len(sums), max(1, _BLOCK_VALUES // weights.size)):
            logits[rows] = log_mass(sums[rows, None] + weights, "logistic")
        return logits + self.labels.bias

    def sample(
        self,
        labels: np.ndarray,
        start: np.ndarray,
        n_steps: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """The input's means, after a chain from the hidden means `start`.

        A chain stays in the first mode that it meets, whatever the label. So the label
        pulls harder at first, and that fades away over the first half of the steps.
        """

        def draw(dense: Dense, states: np.ndarray) -> np.ndarray:
            sums = states @ dense.weights + dense.bias
            is_binary = dense.activation == "logistic"
            return sample_units(sums, "logistic", rng) if is_binary else sums

        top, weights = self.up[-1], self.labels.weights.T
        contrasts = weights - weights.mean(axis=0)
        sizes = np.sqrt(np.square(contrasts).mean(axis=1, keepdims=True))
        pull = (_LABEL_PULL * contrasts / np.where(sizes > 0, sizes, 1))[labels]
        bias, states = top.bias + weights[labels], np.tile(start, (len(labels), 1))
        for step in range(n_steps):
            clamped = top._replace(bias=bias + max(0, 1 - 2 * step / n_steps) * pull)
            states = draw(clamped, draw(self.down[-1], states))
        for dense in self.down[:0:-1]:
            states = draw(dense, states)
        return self.down[0](states)


def _shares(labels: np.ndarray) -> np.ndarray:
    """Of each class. A stream's first rows may lack some."""
    return (labels.sum(axis=0) + 1 / labels.shape[1]) / (len(labels) + 1)


def measure_frames(
    beliefs: Beliefs, inputs: Matrix, labels: np.ndarray, batch_size: int
) -> list[Frame]:
    """One for each level, and last the labels'. Only Gaussian input is scaled."""
    offset, total, peak = measure(inputs, column_means(inputs))
    gain = 1.0
    if beliefs.down[0].activation == "identity":
        # An RBM trained at the scale at which its weights are the same up and down.
        up, down = (np.linalg.norm(each[0].weights) for each in beliefs[:2])
        gain = float(up) / float(down) if up and down else 1 / total
    level = Inputs(inputs, offset, gain**0.5)
    found = curvature(level, total * gain, peak * gain, batch_size)
    frames, means = [Frame(offset, level.scale, found)], level.sample.X
    top = beliefs.up[-1]
    labelled = top._replace(bias=top.bias + beliefs.labels.weights @ _shares(labels))
    for dense in (*beliefs.up[:-1], labelled):
        means = dense(means)
        offset = column_means(means)
        total = float(offset @ (1 - offset)) + 1  # the variance of the sampled states
        found = curvature(Inputs(means, offset, 1.0), total, total, batch_size)
        frames.append(Frame(offset, 1.0, found))
    return [*frames, Frame(_shares(labels).astype(inputs.dtype), 1.0, 1.0)]


def belief_rate(beliefs: Beliefs, frames: Sequence[Frame], plan: Plan) -> float:
    """The highest at which no layer steps faster than it would as an RBM."""
    rates = []
    for frame, down in zip(frames, beliefs.down, strict=False):
        visible = "bernoulli" if down.activation == "logistic" else "gaussian"
        units = Units(len(down.weights), "logistic", visible, True, True, "cd")
        rates.append(layer_rate(frame.curvature, 0.0, units, plan))
    return min([rate / LOWER_SHARE for rate in rates[:-1]] + rates[-1:])


class BeliefTrainer(Trainer):
    def __init__(
        self,
        beliefs: Beliefs,
        inputs: Matrix,
        labels: np.ndarray,
        frames: Sequence[Frame],
        plan: Plan,
        k: int,
        may_use_span: bool,
    ) -> None:
        self._space = space = _choose_space(beliefs, inputs, frames, plan, may_use_span)
        self._working = working = WorkingStack(space, frames)
        up = [working.enter(*each) for each in enumerate(beliefs.up)]
        down = [working.enter(i + 1, d, i == 0) for i, d in enumerate(beliefs.down)]
        top = working.enter(len(up), beliefs.labels)
        up[-1] = up[-1]._replace(bias=up[-1].bias + top.weights @ frames[-1].offset)

        train, dtype, m = space.train, space.train.dtype, plan.batch_size
        levels = np.zeros(len(frames), LEVEL)
        levels["width"] = [train.width, *(len(dense.bias) for dense in (*up, top))]
        levels["kind"] = [ACTIVATIONS.index(down[0].activation)] + [LOGISTIC] * len(
            frames[1:]
        )
        levels["skips"] = [frame.offset.mean() < _SKIP_DENSITY for frame in frames]
        is_bernoulli = down[0].activation == "logistic"
        levels["skips"][0] = is_bernoulli and space.has_zeros_to_skip(len(up[0].bias))
        self.n_samples, self.method = len(train), plan.method
        sizes = [dense.weights.size for dense in up]
        self.work = 6 * sum(sizes[:-1]) + (2 * k + 3) * sizes[-1]
        self.n_parts = count_parts(self.work, m, 2 * levels["width"][1:].sum())
        self.loss_unit = 1 / (len(space.offset) * space.scale**2)
        shape = PARTIALS + self.n_parts, 2 * m + 1
        buffers, levels["buffers"], views = lay_out(
            [(*shape, padded(w, dtype)) for w in levels["width"]], dtype
        )
        # Gaussian input is centred as it is read.
        for frame, view in list(zip(frames, views, strict=True))[not is_bernoulli :]:
            view[STATES, m, : len(frame.offset)] = frame.offset
        self._rows = (train.uncentred if is_bernoulli else train).rows
        self._labels = Inputs.plain(labels.astype(dtype)).rows

        parameters = self._lay_out(Beliefs(up, down, top), levels)
        zeros = np.zeros(levels["width"].max(), dtype)
        self.network = Network(
            levels, parameters, buffers, zeros, -np.ones((1, 1), dtype), k
        )

    def _lay_out(self, given: Beliefs, levels: np.ndarray) -> np.ndarray:
        """Copy the weights into one array, and note their places in `levels`."""
        matrices = {
            ("up", -1): given.labels.weights.T,
            ("down_bias", -1): given.labels.bias[None],
        }
        for index, (up, down) in enumerate(zip(given.up, given.down, strict=True)):
            matrices["up", index] = up.weights
            matrices["up_bias", index + 1] = up.bias[None]
            matrices["down_bias", index] = down.bias[None]
            if index + 1 < len(given.up):
                matrices["down", index] = down.weights
        dtype, parts = self._space.train.dtype, range(self.n_parts)
        grain = PANEL_BYTES // dtype.itemsize
        spans = {
            key: [span_of(part, len(parts), M.shape[1], grain) for part in parts]
            if key[0] in ("up", "down")
            else [(0, M.shape[1])]
            for key, M in matrices.items()
        }
        shapes = [(len(matrices[key]), b - a) for key in spans for a, b in spans[key]]
        memory, places, _ = self._allocate(shapes, dtype)
        self._pieces, end = {}, 0
        for (name, index), M in matrices.items():
            columns = spans[name, index]
            some = slice(end, end := end + len(columns))
            places[some, 0] -= [first for first, _ in columns]
            np.atleast_2d(levels[name][index])[: len(columns)] = places[some]
            pieces = Pieces(self.parameters[some], columns, len(M))
            pieces.write(_WEIGHTS, M[None])
            self._pieces[name, index] = pieces
        return memory

    def _trained(self) -> Beliefs:
        found = {key: each.read(_WEIGHTS)[0] for key, each in self._pieces.items()}
        kinds = self.network.levels["kind"][:HIDDEN]

        def downward(index: int, activation: str) -> Dense:
            weights = found.get(("down", index), found["up", index].T)
            return Dense(weights, found["down_bias", index][0], activation)

        return Beliefs(
            [
                Dense(found["up", index], found["up_bias", index + 1][0], "logistic")
                for index in range(len(kinds))
            ],
            [downward(index, ACTIVATIONS[kind]) for index, kind in enumerate(kinds)],
            downward(-1, "softmax"),
        )

    def optimizer_state(self) -> dict[str, Any]:
        """With whole matrices, since the parts depend on the machine."""
        moments = [each.read(_MOMENTS) for each in self._pieces.values()]
        return {**super().optimizer_state(), "moments": moments}

    def _restore_moments(self, moments: Sequence[np.ndarray]) -> None:
        for pieces, saved in zip(self._pieces.values(), moments, strict=True):
            pieces.write(_MOMENTS, saved)

    def train(self, batches: Batches, step: Step, team: Team) -> None:
        train_beliefs(team, batches, step, self._rows, self._labels, self.network)

    def export(self) -> Beliefs:
        working, trained = self._working, self._trained()
        up = [working.leave(*each) for each in enumerate(trained.up)]
        down = [working.leave(i + 1, d, i == 0) for i, d in enumerate(trained.down)]
        up[-1].bias[:] -= trained.labels.weights @ working.frames[-1].offset
        return Beliefs(up, down, working.leave(len(up), trained.labels))


def _choose_space(
    beliefs: Beliefs,
    inputs: Matrix,
    frames: Sequence[Frame],
    plan: Plan,
    may_use_span: bool,
) -> Space:
    """Dreams of Gaussian input lie in the span of the weights that generate it."""
    (offset, scale, _), down = frames[0], beliefs.down[0]
    weights = down.weights if len(beliefs.up) > 1 else beliefs.up[0].weights.T
    typical = down.bias + frames[1].offset @ down.weights
    return choose_space(
        Inputs(inputs, offset, scale),
        directions=[weights, (typical - offset)[None]],
        keeps_to_span=may_use_span and down.activation == "identity",
        n_units=len(weights),
        passes=6 * plan.epochs,
    )
