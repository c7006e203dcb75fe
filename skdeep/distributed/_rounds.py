"""An epoch on the cluster: rounds, in which the shards train apart and then average."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from dask.distributed import Future

from skdeep._engine.inputs import Matrix, column_means, measure
from skdeep._engine.loop import Passes, Plan, Trainer

from ._cluster import Cluster
from ._shards import Rows
from ._survey import Survey
from ._worker import Feed, Job, Layout, Round, Update, add, forget, train_round

_FAN_IN = 8  # the most updates that one worker adds up
LONGEST_INTERVAL = 200
_DRIFT = 2.0  # the interval, times the share of the variance that lies between shards


def auto_interval(feed: Feed, samples: list[Rows]) -> int:
    """Shards with different rows pull apart, and must be averaged the more often."""
    parts = [feed.prepare(rows)[:2] for rows in samples]
    share = max(map(_share_between, zip(*parts, strict=True)))
    return round(_DRIFT / max(share, _DRIFT / LONGEST_INTERVAL))


def _share_between(groups: tuple[Matrix, ...]) -> float:
    """Of the variance, beyond what chance gives."""
    sizes, means = [X.shape[0] for X in groups], list(map(column_means, groups))
    mean = np.average(means, axis=0, weights=sizes).astype(means[0].dtype)
    total = np.average([measure(X, mean).total for X in groups], weights=sizes)
    between = np.average(np.square(means - mean).sum(axis=1), weights=sizes)
    return float(between / total - (len(groups) - 1) / sum(sizes))


class Rounds(Passes):
    """The trainer keeps the state between epochs, and scores the held-out rows."""

    def __init__(
        self,
        trainer: Trainer,
        plan: Plan,
        run: Callable[..., float],
        cluster: Cluster,
        surveys: list[Survey],
        feed: Feed,
        interval: int,
    ) -> None:
        super().__init__(trainer, plan, run)
        self._cluster, self._surveys = cluster, surveys
        longest = max(survey.n_rows for survey in surveys)
        self.n_batches = -(-longest // plan.batch_size)
        self._n_rounds = -(-self.n_batches // interval) if len(surveys) > 1 else 1
        shapes = {name: array.shape for name, array in trainer.state().items()}
        self._layout = Layout(shapes)
        sizes = self._n_rounds, len(surveys)
        self._local_job = Job(feed, trainer.blueprint(), plan, self._layout, *sizes)
        self._job = cluster.put(self._local_job)

    def train(self, rates: np.ndarray, rng: np.random.Generator) -> float:
        seed = int(rng.integers(2**53))
        numbers = rng.permutation(self._n_rounds).tolist()
        submit = partial(self._submit_epoch, rates, seed, numbers)
        [end] = self._cluster.compute_with_retries(submit, self._reset_job)
        self.trainer.load_state(self._layout.views(end.vector))
        return end.loss / sum(survey.n_rows for survey in self._surveys)

    def _submit_epoch(
        self, rates: np.ndarray, seed: int, numbers: list[int]
    ) -> list[Future]:
        # Each epoch starts from the client's copy, so a lost worker costs at most one.
        vector = np.concatenate(list(self.trainer.state().values()), axis=None)
        terms = [self._cluster.put(Update(vector))]
        for number, some in zip(
            numbers, np.array_split(rates, len(numbers)), strict=True
        ):
            now, earlier = Round(str(self._job.key), number, some, seed), terms
            terms = self._cluster.on_each(train_round, self._job, now, *earlier)
            if len(terms) > 2:  # two swap their terms, which saves a trip
                terms = [self._add_up(terms)]
            # One round ahead, so as to hear of workers that come and go.
            self._cluster.wait_for_futures(earlier)
        return [self._add_up(terms)]

    def _reset_job(self) -> None:
        self.close()
        self._job = self._cluster.put(self._local_job)

    def identity(self) -> Any:
        digests = [survey.digest for survey in self._surveys]
        return super().identity(), digests, self._n_rounds

    def close(self) -> None:
        """Free the workers' disks."""
        self._cluster.client.run(forget, str(self._job.key), on_error="ignore")

    def _add_up(self, terms: list[Future]) -> Future:
        stride = 1
        while len(terms) > 1:
            terms = [
                self._cluster.submit(
                    first * stride, add, *terms[first : first + _FAN_IN]
                )
                for first in range(0, len(terms), _FAN_IN)
            ]
            stride *= _FAN_IN
        return terms[0]
