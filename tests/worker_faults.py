"""Faults that run on Dask's workers, which cannot import the test modules."""

import os
import signal

from dask.distributed import Status, WorkerPlugin


def kill_process(*_):
    os.kill(os.getpid(), signal.SIGKILL)


class PauseDuringFirstTask(WorkerPlugin):
    """Pauses each worker once, as Dask does above the worker's memory threshold."""

    def setup(self, worker):
        self.worker = worker
        self.statuses = {"executing": Status.paused, "memory": Status.running}

    def transition(self, key, start, finish, **_):
        if status := self.statuses.pop(finish, None):
            self.worker.loop.add_callback(setattr, self.worker, "status", status)
