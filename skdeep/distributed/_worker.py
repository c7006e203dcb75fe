"""The tasks of a round. Each is a pure function, so Dask may run it again anywhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from dask.distributed import get_worker

from skdeep._engine.inputs import Inputs, Matrix
from skdeep._engine.loop import Passes, Plan, State, Trainer, copy_common
from skdeep._engine.network import Targets
from skdeep._engine.threads import crew
from skdeep._estimators.validation import as_matrix

from ._pages import Pages
from ._shards import Rows, Shard, Stripe
from ._survey import transform

_PAGE_BYTES = 2**25

# Outside Dask's store, which would spill or move them: they can always be made again.
_staged: dict[tuple[str, int], Pages] = {}


@dataclass(frozen=True)
class Feed:
    """Turns rows into what one network trains on."""

    steps: Sequence[Any]
    dtype: np.dtype
    encoder: Any = None  # a fine-tuner, for its way with targets
    class_weights: Any = None
    mean_weight: float | None = None

    def prepare(self, rows: Rows) -> list[Matrix]:
        X = as_matrix(transform(self.steps, rows.X), self.dtype)
        if self.encoder is None:
            return [X]
        encoded = self.encoder._encode(rows.y)
        weights = self.class_weights[self.encoder._strata(encoded)]
        return [X, encoded.astype(self.dtype), weights]

    def examples(
        self, X: Matrix, *targets: np.ndarray
    ) -> tuple[Matrix, Targets | None]:
        if not targets:
            return X, None
        return X, Targets(Inputs.plain(targets[0]), targets[1], self.mean_weight)


@dataclass(frozen=True)
class Layout:
    """A trainer's state as one vector, which is what travels."""

    shapes: dict[str, tuple[int, ...]]

    def views(self, vector: np.ndarray) -> State:
        ends = np.cumsum([prod(shape) for shape in self.shapes.values()])
        parts = zip(self.shapes.items(), np.split(vector, ends[:-1]), strict=True)
        return {name: part.reshape(shape) for (name, shape), part in parts}


@dataclass(frozen=True)
class Job:
    """What stays the same through the rounds of one epoch loop."""

    feed: Feed
    blueprint: Callable[..., Trainer]
    plan: Plan
    layout: Layout
    n_rounds: int
    n_shards: int


@dataclass(frozen=True)
class Round:
    job_key: str
    number: int
    rates: np.ndarray
    seed: int


@dataclass(frozen=True)
class Update:
    """A term of the sum that gives the next state."""

    vector: np.ndarray
    loss: float = 0.0  # summed over the rows of the epoch so far

    def __sizeof__(self) -> int:
        """What Dask goes by, to manage memory and to count transfers."""
        return self.vector.nbytes


def add(*updates: Update) -> Update:
    """In a fixed order, and in new memory."""
    vector = updates[0].vector.copy()
    for update in updates[1:]:
        vector += update.vector
    return Update(vector, sum(update.loss for update in updates))


def train_round(shard: Shard | Stripe, job: Job, now: Round, *terms: Update) -> Update:
    """Train on one slice of the shard, from the state that `terms` add up to."""
    start, pages = add(*terms), _stage(shard, job.feed, now.job_key)
    state, loss = job.layout.views(start.vector), start.loss / job.n_shards
    rng = np.random.default_rng([now.seed, now.number, shard.index])
    # Each page builds a trainer, so it must be large beside the weights.
    limit = max(_PAGE_BYTES, 2 * start.vector.nbytes)
    n_pages = 1 + pages.n_bytes // (job.n_rounds * limit)
    for turn, page in enumerate(rng.permutation(n_pages) + now.number * n_pages):
        if rows := pages.read(page, n_pages * job.n_rounds):
            trainer = job.blueprint(*job.feed.examples(*rows))
            loss += _train(trainer, job.plan, state, now.rates, (turn, n_pages), rng)
            del rows, trainer  # before the next page comes
    for name, values in state.items():
        # A mean of PCD's chains is no state of a chain, so all take the first shard's.
        values *= shard.index == 0 if name == "chains" else 1 / job.n_shards
    return Update(start.vector, loss)


def _train(
    trainer: Trainer,
    plan: Plan,
    state: State,
    rates: np.ndarray,
    part: tuple[int, int],
    rng: np.random.Generator,
) -> float:
    """Update `state`, at the i-th of n parts of `rates`. Returns the summed loss."""
    trainer.load_state(state)
    with crew(trainer.n_parts) as run:
        passes = Passes(trainer, plan, run)
        times = (part[0] + np.arange(passes.n_batches) / passes.n_batches) / part[1]
        loss = passes.train(rates[(times * len(rates)).astype(int)], rng)
    for name, values in trainer.state().items():
        copy_common(state[name], values)
    return loss * trainer.n_samples


def _stage(shard: Shard | Stripe, feed: Feed, job_key: str) -> Pages:
    if (pages := _staged.get((job_key, shard.index))) is None:
        worker = get_worker()
        for key, _ in list(_staged):  # left by a client that was killed
            if key not in worker.data:
                forget(key)
        pages = fresh = Pages(worker.local_directory)
        shard.scan(lambda chunk: fresh.append(*feed.prepare(chunk.train)))
        _staged[job_key, shard.index] = pages
    return pages


def forget(job_key: str) -> None:
    for key in list(_staged):
        if key[0] == job_key:
            _staged.pop(key, None)
