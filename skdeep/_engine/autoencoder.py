"""An autoencoder as a network of two layers."""

import numpy as np

from skdeep._engine.layer import VISIBLE_ACTIVATIONS, Dense, Layer, activated
from skdeep._engine.loop import Plan
from skdeep._engine.network import NetworkTrainer, Regularisers, own_targets
from skdeep._engine.space import Space
from skdeep._engine.starts import resting_bias, start_bias, start_weights
from skdeep._engine.working import Frame, WorkingStack


class AutoencoderTrainer(NetworkTrainer):
    def __init__(
        self,
        space: Space,
        frame: Frame,
        plan: Plan,
        regularisers: Regularisers,
        n_hidden: int,
        activation: str,
        visible: str,
        start: Layer | None,
        rng: np.random.Generator,
    ) -> None:
        train, is_bernoulli = space.train, visible == "bernoulli"
        self._visible, self._is_tied = visible, regularisers.is_tied
        # The hidden level is centred but not scaled, so that weights can be tied.
        hidden = Frame(np.zeros(n_hidden, train.dtype), 1.0, frame.curvature)
        self._working = WorkingStack(space, [frame, hidden])
        if start is None:
            weights = start_weights(space, n_hidden, activation, is_bernoulli, rng)
            bias = start_bias(len(space.offset), n_hidden, activation)
            encoder = Dense(weights, bias.astype(train.dtype), activation)
        else:
            encoder = self._working.enter(0, start.encoder)
        sums = train.sample.times(encoder.weights)
        hidden.offset[:] = activated(sums, *encoder[1:]).mean(axis=0)
        if start is None:
            bias = resting_bias(train, is_bernoulli)
            decoder = Dense(encoder.weights.T, bias, VISIBLE_ACTIVATIONS[visible])
        else:
            decoder = self._working.enter(1, start.decoder, is_reconstruction=True)
        targets, frames = own_targets(train, is_bernoulli), self._working.frames
        super().__init__(
            space, [encoder, decoder], frames, plan, targets, None, regularisers, False
        )
        self.loss_unit = 1 / (len(space.offset) * space.scale**2)

    def export(self) -> Layer:
        first, second = self.layers
        encoder = self._working.leave(0, first)
        decoder = self._working.leave(1, second, is_reconstruction=True)
        components = encoder.weights.T
        return Layer(
            components,
            hidden_bias=encoder.bias,
            decoder_components=components if self._is_tied else decoder.weights,
            decoder_gain=self._space.scale**-2 if self._is_tied else 1.0,
            visible_bias=decoder.bias,
            activation=encoder.activation,
            visible=self._visible,
        )
