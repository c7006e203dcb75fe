"""Where the shards' tasks run. That decides how fast they are, and nothing else."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import dask
from dask.distributed import Client, Future, KilledWorker, get_client, wait

from ._shards import Shard, Stripe

_MAX_ATTEMPTS = 5  # a task that always kills its worker must end in an error
_POLL_SECONDS = 1.0


class StalledError(RuntimeError):
    """Dask does not schedule the tasks that were assigned to a dead worker."""


def open_client() -> Client:
    try:
        return get_client()
    except ValueError:
        raise RuntimeError(
            "DataParallel needs an open dask.distributed.Client. Client() starts "
            "workers on this machine."
        ) from None


def _same(value: Any, _dependency: Any) -> Any:
    return value


class Cluster:
    """Keeps each shard on one worker, for as long as that worker lives."""

    def __init__(self, client: Client, shards: Sequence[Shard | Stripe]) -> None:
        self.client, self._local_shards = client, shards
        self._homes: list[str | None] = [None] * len(shards)
        self._put_shards()

    def put(self, value: Any, near: int = 0) -> Future:
        """As a task, which Dask can run again. Scattered data dies with its worker."""
        # A task that becomes ready while no worker runs then waits for the address in
        # `workers=`, despite `allow_other_workers`, and a restarted worker has another.
        # With an unrestricted dependency, it becomes ready only after a worker starts.
        dependency = self.client.submit(int, pure=False)
        with dask.config.set(
            {"distributed.admin.large-graph-warning-threshold": "1TB"}
        ):
            return self.submit(near, partial(_same, value), dependency)

    def submit(self, near: int, function: Callable[..., Any], *args: Any) -> Future:
        """Run a task on the worker of shard `near`, or on any if that has gone."""
        self._used_workers.add(home := self._homes[near])
        return self.client.submit(
            function, *args, workers=home, allow_other_workers=bool(home), pure=False
        )

    def on_each(self, function: Callable[..., Any], *args: Any) -> list[Future]:
        """Call ``function(shard, *args)`` for each shard."""
        self._settle()
        return [
            self.submit(index, function, shard, *args)
            for index, shard in enumerate(self._shards)
        ]

    def compute_with_retries(
        self,
        submit: Callable[[], list[Future]],
        reset: Callable[[], None] | None = None,
    ) -> list[Any]:
        """The results of ``submit()``, which is repeated if Dask cannot recover them.

        Dask raises KilledWorker for a task that was assigned to several workers that
        died, even if they died at once. `reset` must `put` the caller's values again.
        """
        for _ in range(_MAX_ATTEMPTS - 1):
            with suppress(KilledWorker, StalledError):
                return self._gather_results(submit())
            self._put_shards()
            if reset:
                reset()
        return self._gather_results(submit())

    def map_shards(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        """The result of ``function(shard, *args)`` for each shard."""
        return self.compute_with_retries(partial(self.on_each, function, *args))

    def wait_for_futures(self, futures: list[Future]) -> None:
        """Raise StalledError if a worker has died and the others have no tasks.

        That occurs if a dead worker's task becomes ready while the others are paused.
        """
        while True:
            try:
                wait(futures, _POLL_SECONDS)
                return
            except TimeoutError as error:
                # The traceback is in a reference cycle, which would retain `futures`.
                error.__traceback__ = None
            tasks = self.client.processing()
            dead_workers = self._used_workers - {None, *tasks}
            if dead_workers and tasks and not any(tasks.values()):
                raise StalledError(
                    f"Tasks are waiting for dead workers {dead_workers}."
                )

    def _gather_results(self, futures: list[Future]) -> list[Any]:
        self.wait_for_futures(futures)
        return self.client.gather(futures)

    def _put_shards(self) -> None:
        self._used_workers: set[str | None] = set()
        self._settle()
        self._shards = [self.put(s, i) for i, s in enumerate(self._local_shards)]

    def _settle(self) -> None:
        """Move a shard only from a worker that has gone, or has more than its share."""
        loads = Counter(dict.fromkeys(self.client.nthreads(), 0))
        loads.update(home for home in self._homes if home in loads)
        for index, home in enumerate(self._homes if loads else ()):
            idlest = min(loads, key=loads.__getitem__)
            if home not in loads or loads[home] > loads[idlest] + 1:
                loads[idlest] += 1
                if home in loads:
                    loads[home] -= 1
                self._homes[index] = idlest
