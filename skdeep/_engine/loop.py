"""The one epoch loop: shuffling, schedules, stopping and history."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from skdeep._engine.schedules import SCHEDULES, Clock
from skdeep._engine.threads import Job, crew
from skdeep._kernels.memory import lay_out, parameter_shape
from skdeep._kernels.rows import Batches
from skdeep._kernels.steps import ADAM, ADAM_MEMORY, MOMENTUM, PLAIN, Step
from skdeep._kernels.team import Team

_WORK_A_CALL = 5e9  # multiply-adds; about 0.2 s, so that Ctrl-C is heard
_STALL_EPOCHS = 2
_DIVERGED_LOSS = 1e10  # in working units, where a sound loss is about the width

type State = dict[str, np.ndarray]


class DivergenceError(ValueError):
    """The weights grew without bound."""


@dataclass(frozen=True)
class Plan:
    """How to train."""

    name: str
    epochs: int
    batch_size: int
    rate: float
    schedule: str = "constant"
    decay_epochs: float = 10.0
    momentum: float = 0.0
    alpha: float = 0.0
    solver: str = "sgd"
    patience: int | None = None  # of early stopping
    tol: float = 1e-4
    caution: float = 1.0  # the share of the usual "auto" rate to take
    loss_limit: float = _DIVERGED_LOSS  # for the mean over an epoch

    @property
    def method(self) -> int:
        return ADAM if self.solver == "adam" else MOMENTUM if self.momentum else PLAIN


class Trainer(ABC):
    """A model in the kernels' form, with its data."""

    n_samples: int
    n_held_out = 0
    n_steps = 0
    work: float  # multiply-adds a row
    n_parts = 1  # that threads can share
    method: int
    parameters: list[np.ndarray]  # each has planes of weights and then their moments
    loss_unit = 1.0  # from the kernel's loss to the one reported

    @abstractmethod
    def train(self, batches: Batches, step: Step, team: Team) -> None:
        """Take a step on each batch, and add their losses to the team's."""

    def validate(self, batches: Batches, step: Step, team: Team) -> None:
        """Add the losses of the held-out rows to the team's."""
        raise NotImplementedError

    def _allocate(
        self, shapes: Sequence[tuple[int, ...]], dtype: np.dtype
    ) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """Set `parameters` to zeros, for matrices of these shapes.

        Returns their one array, the place of each in it, and a view of each matrix.
        """
        blocks = [parameter_shape(m, n, self.method, dtype) for m, n in shapes]
        memory, places, self.parameters = lay_out(blocks, dtype)
        pairs = zip(self.parameters, shapes, strict=True)
        return memory, places, [planes[0, :m, :n] for planes, (m, n) in pairs]

    def _moments(self) -> list[np.ndarray]:
        return [planes[1:] for planes in self.parameters]

    def optimizer_state(self) -> dict[str, Any]:
        """What the next call of ``partial_fit`` needs, beside the weights."""
        return {"n_steps": self.n_steps, "moments": self._moments()}

    def restore_optimizer(self, state: dict[str, Any]) -> None:
        self.n_steps = state["n_steps"]
        self._restore_moments(state["moments"])

    def _restore_moments(self, moments: Sequence[np.ndarray]) -> None:
        for mine, saved in zip(self._moments(), moments, strict=True):
            copy_common(mine, saved)  # the solver or the batch may have changed

    def state(self) -> State:
        """Every array that training changes, and not a copy."""
        return {str(index): planes for index, planes in enumerate(self.parameters)}

    def load_state(self, state: Mapping[str, np.ndarray]) -> None:
        for name, mine in self.state().items():
            copy_common(mine, state[name])

    def identity(self) -> Any:
        """The model, its settings and its data, for a hash."""
        return self

    def blueprint(self) -> Callable[..., Trainer]:
        """Makes a trainer like this one for other rows, ready for `load_state`.

        It pickles, and takes their matrix and their `Targets`, if they have any.
        """
        raise NotImplementedError


def copy_common(target: np.ndarray, source: np.ndarray) -> None:
    """Copy between arrays whose padding, which depends on the CPU, may differ."""
    common = tuple(map(slice, np.minimum(target.shape, source.shape)))
    target[common] = source[common]


@dataclass
class History:
    losses: list[float] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)
    is_over: bool = False  # early stopping has run out of patience
    lowest: float = np.inf  # of the losses that stopping goes by
    idle: int = 0  # epochs since that last fell
    stalls: int = 0
    best: list[np.ndarray] = field(default_factory=list)  # the weights at `lowest`


def _batch_bounds(n_rows: int, batch_size: int) -> np.ndarray:
    """Batches as even as can be: a last one of a few rows would be a noisy step."""
    n_batches = -(-n_rows // batch_size)
    return np.arange(n_batches + 1) * n_rows // n_batches


def _adam_correction(momentum: float, steps: np.ndarray) -> np.ndarray:
    """Turns the kernel's decayed sums into Adam's unbiased means."""
    first = (1 - momentum) / (1 - momentum**steps)
    return first * np.sqrt((1 - ADAM_MEMORY**steps) / (1 - ADAM_MEMORY))


class Passes:
    """Passes over a trainer's own rows. `run` is a `crew`."""

    def __init__(
        self, trainer: Trainer, plan: Plan, run: Callable[[Job], float]
    ) -> None:
        self.trainer, self.plan, self._run = trainer, plan, run
        self._bounds = _batch_bounds(trainer.n_samples, plan.batch_size)
        self.n_batches = len(self._bounds) - 1
        self._step = Step(trainer.method, 0.0, float(plan.momentum), float(plan.alpha))
        # Small batches cost more than their arithmetic: the weights move all the same.
        work = trainer.work * (int(self._bounds[-1] - self._bounds[-2]) + 4)
        self._batches_a_call = max(1, int(_WORK_A_CALL / (work + 1e5)))

    def train(self, rates: np.ndarray, rng: np.random.Generator) -> float:
        """Shuffle, take a step on each batch, and return the mean loss."""
        order, seed = rng.permutation(self.trainer.n_samples), int(rng.random() * 2**53)
        return self._sweep(
            self.trainer.train, Batches(order, self._bounds, rates, seed)
        )

    def validate(self) -> float:
        """The mean loss on the held-out rows."""
        order = np.arange(self.trainer.n_held_out)
        bounds = _batch_bounds(len(order), self.plan.batch_size)
        batches = Batches(order, bounds, np.zeros(len(bounds) - 1), 0)
        return self._sweep(self.trainer.validate, batches)

    def identity(self) -> Any:
        """All that decides the result, beside the random numbers."""
        return self.trainer.identity(), self.plan

    def _sweep(
        self, kernel: Callable[[Batches, Step, Team], None], batches: Batches
    ) -> float:
        order, bounds, rates, seed = batches
        loss = 0.0
        for first in range(0, len(rates), self._batches_a_call):
            last = first + self._batches_a_call
            some = Batches(order, bounds[first : last + 1], rates[first:last], seed)
            loss += self._run(partial(kernel, some, self._step))
        return loss / len(order)


# Restores the history, the trainer and the generator, and returns what saves them.
type Resume = Callable[[Passes, History, np.random.Generator], Callable[[], None]]


def run_epochs(
    trainer: Trainer,
    plan: Plan,
    rng: np.random.Generator,
    watch: Callable[[History], Iterator[object]],
    make_passes: Callable[..., Passes] = Passes,
    resume: Resume | None = None,
) -> History:
    """Train for as long as `watch` yields.

    `watch(history)` yields before each epoch that `history` lacks, is resumed after
    it, and must end once ``history.is_over``.
    """
    history = History()
    with crew(trainer.n_parts) as run:
        passes = make_passes(trainer, plan, run)
        save = resume(passes, history, rng) if resume else lambda: None
        for _ in watch(history):
            loss = passes.train(_rates(passes, history), rng)
            trainer.n_steps += passes.n_batches
            if not loss < plan.loss_limit:
                raise _divergence(plan, len(history.losses) + 1)
            history.losses.append(loss * trainer.loss_unit)
            if trainer.n_held_out:
                loss = passes.validate()
                history.validation_losses.append(loss * trainer.loss_unit)
            _judge(loss, history, trainer, plan)
            save()
    if len(history.losses) < plan.epochs and not history.is_over:  # a callback's wish
        history.is_over = True
        save()

    for planes, weights in zip(trainer.parameters, history.best, strict=False):
        planes[0] = weights
    if not all(np.isfinite(planes[0].sum()) for planes in trainer.parameters):
        raise _divergence(plan, len(history.losses))
    return history


def _rates(passes: Passes, history: History) -> np.ndarray:
    """For each batch of the next epoch."""
    plan, batches = passes.plan, np.arange(passes.n_batches)
    now = len(history.losses) + batches / len(batches)
    clock = Clock(now, plan.epochs, plan.decay_epochs, history.stalls)
    rates = plan.rate * SCHEDULES[plan.schedule](clock)
    if plan.method == ADAM:
        rates *= _adam_correction(plan.momentum, passes.trainer.n_steps + 1 + batches)
    return rates


def _judge(loss: float, history: History, trainer: Trainer, plan: Plan) -> None:
    """Note whether an epoch made progress, and keep the best weights."""
    history.idle = 0 if loss < history.lowest * (1 - plan.tol) else history.idle + 1
    history.stalls += history.idle > 0 and history.idle % _STALL_EPOCHS == 0
    if plan.patience is not None:
        history.is_over = history.idle >= plan.patience
        if loss < history.lowest:
            history.best = [planes[0].copy() for planes in trainer.parameters]
    history.lowest = min(history.lowest, loss)


def _divergence(plan: Plan, epoch: int) -> DivergenceError:
    return DivergenceError(
        f"{plan.name} diverged in epoch {epoch}, at a learning rate of "
        f"{plan.rate:.3g}. Lower learning_rate."
    )
