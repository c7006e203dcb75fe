"""An RBM in the kernel's form."""

from collections.abc import Callable
from functools import partial

import numpy as np

from skdeep._engine.inputs import Inputs, Matrix
from skdeep._engine.layer import Layer, activated
from skdeep._engine.loop import Plan, State, Trainer
from skdeep._engine.space import Space
from skdeep._engine.starts import resting_bias, start_bias, start_weights
from skdeep._engine.threads import count_copies, count_parts, partial_rows
from skdeep._kernels.memory import padded_zeros
from skdeep._kernels.rbm import PCD, REBA, Gibbs, Machine, Workspace, train_rbm
from skdeep._kernels.rows import Batches
from skdeep._kernels.steps import Step
from skdeep._kernels.team import Team
from skdeep._kernels.units import ACTIVATIONS, LOGISTIC, sample_rows


class RBMTrainer(Trainer):
    def __init__(
        self,
        space: Space,
        gibbs: Gibbs,
        plan: Plan,
        n_hidden: int,
        start: Layer | None,
        rng: np.random.Generator | None,
    ) -> None:
        """Without `rng` the weights stay zero."""
        train, dtype = space.train, space.train.dtype
        n_visible, m = train.width, min(plan.batch_size, len(train))
        depth = 2 * m * (gibbs.k if gibbs.rule == REBA else 1)
        self._space, self._gibbs, self._plan = space, gibbs, plan
        self._is_bernoulli = gibbs.visible_kind == LOGISTIC
        self.n_samples, self.method = len(train), plan.method
        self.work = n_visible * n_hidden * (2 * gibbs.k + 1 + depth / m)
        self.n_parts = count_parts(self.work, m, n_hidden)
        self.loss_unit = 1 / (len(space.offset) * space.scale**2)
        shapes = (n_visible, n_hidden), (1, n_hidden), (1, n_visible)
        *_, (self._W, (self._b,), (self._a,)) = self._allocate(shapes, dtype)
        skips = space.has_zeros_to_skip(n_hidden)
        self._rows = (train.uncentred if skips else train).rows
        left_in = train.offset * dtype.type(train.scale * skips)
        buffer = partial(padded_zeros, dtype=dtype)
        weights, hidden_bias, visible_bias = self.parameters
        self.machine = Machine(
            weights,
            hidden_bias,
            visible_bias,
            visible_offset=train.offset * dtype.type(self._is_bernoulli) - left_in,
            hidden_offset=np.zeros(n_hidden, dtype),
            fantasy=buffer(m, n_hidden),
        )
        copies = count_copies(self.n_parts, n_visible)
        blocks = 1 + (gibbs.rule == PCD) + gibbs.sample_visible
        self._work = Workspace(
            skips,
            left=buffer(copies, depth + 1, n_visible),
            right=buffer(depth + 1, n_hidden),
            partials=buffer(self.n_parts, partial_rows(self.n_parts, m + 1), n_hidden),
            visible=buffer(copies, blocks * m + 1, n_visible),
            hidden=buffer(count_copies(self.n_parts, n_hidden), 2 * m, n_hidden),
            states=buffer(2 * m + 1, n_hidden),
            visible_gradient=buffer(1, n_visible),
            hidden_gradient=buffer(1, n_hidden),
            zeros=buffer(max(n_visible, n_hidden)),
            one=np.ones((1, 1), dtype),
        )
        self._work.left[:, 0, :n_visible] = left_in
        if rng is not None:
            self._start(start, rng)

    def _start(self, start: Layer | None, rng: np.random.Generator) -> None:
        space, offset = self._space, self.machine.hidden_offset
        if start is None:
            kinds = self._activation, self._is_bernoulli
            self._W[:] = start_weights(space, len(offset), *kinds, rng)
            self._b[:] = start_bias(len(space.offset), len(offset), self._activation)
            if self._gibbs.rule == PCD:  # whose likelihood would suffer
                self._b /= 2
            self._a[:] = resting_bias(space.train, self._is_bernoulli)
        else:
            self._W[:] = space.enter(start.components.T) / space.scale
            self._b[:] = start.hidden_bias + start.components @ space.offset
            bias = start.visible_bias - self._visible_origin
            self._a[:] = space.enter(bias[:, None])[:, 0] * space.scale
        sums = space.train.sample.times(self._W)
        means = activated(sums, self._b, self._activation).mean(axis=0)
        self.machine.fantasy[:, : len(offset)] = means
        if self._gibbs.offset_rate:
            offset[:] = means
        if start is not None:
            self._a += self._W @ offset

    @property
    def _activation(self) -> str:
        return ACTIVATIONS[self._gibbs.hidden_kind]

    @property
    def _visible_origin(self) -> np.ndarray | float:
        """Bernoulli units are centred after their activation, Gaussian ones before."""
        return 0.0 if self._is_bernoulli else self._space.offset

    def train(self, batches: Batches, step: Step, team: Team) -> None:
        train_rbm(
            team, batches, step, self._rows, self._gibbs, self.machine, self._work
        )

    def _moments(self) -> list[np.ndarray]:
        return [*super()._moments(), self.machine.fantasy]

    def state(self) -> State:
        offset, chains = self.machine.hidden_offset, self.machine.fantasy
        return {**super().state(), "hidden_offset": offset, "chains": chains}

    def blueprint(self) -> Callable[..., Trainer]:
        settings = self._gibbs, self._plan, len(self._b)
        return partial(_rebuild, self._space.offset, self._space.scale, settings)

    def export(self) -> Layer:
        space = self._space
        bias = (self._a - self._W @ self.machine.hidden_offset) / space.scale
        components = space.leave(self._W * space.scale).T
        return Layer(
            components,
            hidden_bias=self._b - components @ space.offset,
            decoder_components=components,
            decoder_gain=space.scale**-2,
            visible_bias=space.leave(bias[:, None])[:, 0] + self._visible_origin,
            activation=self._activation,
            visible="bernoulli" if self._is_bernoulli else "gaussian",
        )


def _rebuild(
    offset: np.ndarray,
    scale: float,
    settings: tuple[Gibbs, Plan, int],
    X: Matrix,
    targets: None,
) -> RBMTrainer:
    return RBMTrainer(Space(Inputs(X, offset, scale)), *settings, start=None, rng=None)


def sample_units(
    sums: np.ndarray, activation: str, rng: np.random.Generator
) -> np.ndarray:
    """Sampled states. `sums` may be overwritten."""
    sums = np.ascontiguousarray(sums)
    states = np.empty_like(sums)
    sample_rows(ACTIVATIONS.index(activation), sums, states, int(rng.integers(2**53)))
    return states


def gibbs_step(layer: Layer, X: Matrix, rng: np.random.Generator) -> np.ndarray:
    hidden = sample_units(
        X @ layer.components.T + layer.hidden_bias, layer.activation, rng
    )
    means = layer.decode(hidden)
    if layer.visible == "bernoulli":
        return (rng.random(means.shape) < means).astype(means.dtype)
    # A Gaussian unit has unit variance in working units.
    return means + layer.decoder_gain**0.5 * rng.standard_normal(
        means.shape, means.dtype
    )
