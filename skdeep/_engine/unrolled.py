"""Pretrained layers unrolled into an encoder and a decoder, as one network."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import hypot

import numpy as np
from scipy import optimize

from skdeep._engine.inputs import squared_distances
from skdeep._engine.layer import Dense
from skdeep._engine.loop import History, Plan
from skdeep._engine.network import NetworkTrainer, Regularisers, own_targets
from skdeep._engine.threads import crew
from skdeep._engine.working import WorkingStack
from skdeep._kernels.rows import Batches
from skdeep._kernels.steps import Step

SCIPY_METHODS = {"cg": "CG", "lbfgs": "L-BFGS-B"}

_STOPPED_BY_CALLBACK = 99  # SciPy's status
_GRADIENT_ROWS = 128
_LEAST_ITERATIONS, _MOST_ITERATIONS = 4, 8
_SETTLED = 1.03  # the growth of the estimate below which power iteration stops
_NUDGE = 1e-2  # the length of a finite difference, in working units


class UnrolledTrainer(NetworkTrainer):
    """Trains `layers`, which `working` has built, to reproduce their input."""

    def __init__(
        self, working: WorkingStack, layers: Sequence[Dense], plan: Plan
    ) -> None:
        space, is_bernoulli = working.space, layers[-1].activation == "logistic"
        targets = own_targets(space.train, is_bernoulli)
        super().__init__(
            space, layers, working.frames, plan, targets, None, Regularisers(), True
        )
        self._working = working
        self.loss_unit = (1 if is_bernoulli else space.scale**-2) / len(space.offset)

    def export(self) -> list[Dense]:
        return [
            self._working.leave(index, layer, index + 1 == len(self.layers))
            for index, layer in enumerate(self.layers)
        ]


class Landscape(UnrolledTrainer):
    """The loss and its gradient, as functions of one vector of all the weights."""

    def __init__(
        self, working: WorkingStack, layers: Sequence[Dense], plan: Plan
    ) -> None:
        # Gradients are summed in the velocity, so there has to be one.
        plan = replace(plan, solver="sgd", momentum=0.9, batch_size=_GRADIENT_ROWS)
        super().__init__(working, layers, plan)
        self._sizes = [planes[0].size for planes in self.parameters]
        self._decayed = self.parameters[len(layers) :]  # the biases come first

    def position(self) -> np.ndarray:
        return self._flatten(0)

    def move_to(self, position: np.ndarray) -> None:
        parts = np.split(position, np.cumsum(self._sizes[:-1]))
        for planes, part in zip(self.parameters, parts, strict=True):
            planes[0].ravel()[:] = part

    def _flatten(self, plane: int) -> np.ndarray:
        return np.concatenate([each[plane].ravel() for each in self.parameters])

    def penalty(self, alpha: float) -> float:
        weights = (planes[0].ravel() for planes in self._decayed)
        return alpha / 2 * sum(float(each @ each) for each in weights)

    def _add_gradient(self, rows: np.ndarray) -> float:
        """Add the gradient of an average one of `rows` to the velocities.

        Returns half its squared error.
        """
        batches = np.array_split(rows, -(-len(rows) // _GRADIENT_ROWS))
        error, size = 0.0, len(rows)
        with crew(self.n_parts) as run:
            for picks in batches:
                # At rate 0, this momentum rescales what the velocities hold to a sum
                # over this batch's size.
                step, size = Step(self.method, 0.0, size / len(picks), 0.0), len(picks)
                batch = Batches(picks, np.array([0, size]), np.zeros(1), 0)
                error += run(partial(self.train, batch, step))
        if size < len(rows):
            for moments in self._moments():
                moments *= size / len(rows)
        return error / (2 * len(rows))

    def loss_and_gradient(
        self, position: np.ndarray, rows: np.ndarray, alpha: float = 0.0
    ) -> tuple[float, np.ndarray]:
        """Half the squared error of an average one of `rows`, plus the weight decay."""
        self.move_to(position)
        self._clear_moments()
        for weights, gradient in self._decayed:
            np.multiply(weights, alpha, out=gradient)
        return self._add_gradient(rows) + self.penalty(alpha), self._flatten(1)

    def sharpness(self, batch_size: int) -> float:
        """The largest curvature that SGD meets in one batch, by power iteration.

        The spectrum of each layer's input misses how much the layers above amplify it.
        """
        rows = np.arange(batch_size) * self.n_samples // batch_size
        train = self._space.train
        # One row far from the rest can set the limit.
        rows[0] = squared_distances(train.X, train.offset).argmax()
        rates = np.tile(self._network.levels["rate"][1:], 2).tolist()
        blocks = list(zip(self.parameters, rates, strict=True))

        def length() -> float:
            """Of the step that the velocities would make."""
            return hypot(*(rate * np.linalg.norm(each[1]) for each, rate in blocks))

        self._clear_moments()
        self._add_gradient(rows)
        starts = [planes.copy() for planes in self.parameters]
        found = length()
        for count in range(1, _MOST_ITERATIONS + 1):
            scale = _NUDGE / (found or 1)
            for (planes, rate), (weights, gradient) in zip(blocks, starts, strict=True):
                np.multiply(planes[1], scale * rate, out=planes[0])
                planes[0] += weights
                np.negative(gradient, out=planes[1])
            self._add_gradient(rows)
            before, found = found, length()
            if count >= _LEAST_ITERATIONS and found < _SETTLED * before:
                break
        for planes, start in zip(self.parameters, starts, strict=True):
            planes[0] = start[0]
        return found / _NUDGE


def run_scipy(
    landscape: Landscape,
    plan: Plan,
    rng: np.random.Generator,
    watch: Callable[[History], Iterator[object]],
) -> History:
    """Stands in for `run_epochs`. An epoch is one line search on all the rows."""
    history = History()
    epochs = watch(history)
    rows = np.arange(landscape.n_samples)

    def objective(position: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = landscape.loss_and_gradient(position, rows, plan.alpha)
        return loss, gradient.astype(np.float64, copy=False)

    def end_epoch(intermediate_result: optimize.OptimizeResult) -> None:
        landscape.move_to(intermediate_result.x)
        error = 2 * (intermediate_result.fun - landscape.penalty(plan.alpha))
        history.losses.append(float(error * landscape.loss_unit))
        next(epochs)  # SciPy stops at a StopIteration

    with suppress(StopIteration):
        next(epochs)
        result = optimize.minimize(
            objective,
            landscape.position().astype(np.float64),
            method=SCIPY_METHODS[plan.solver],
            jac=True,
            tol=0,
            callback=end_epoch,
            options={"maxiter": plan.epochs},
        )
        if result.status != _STOPPED_BY_CALLBACK:  # no step lowers the loss any more
            history.is_over = True
            end_epoch(result)
    return history
