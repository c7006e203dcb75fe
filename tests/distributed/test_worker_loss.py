"""A fit gives the same model when workers are killed and their nannies restart them."""

import gc
import os
import signal
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import count

import dask
import dask.array as da
import pytest
from dask.distributed import Client, KilledWorker, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from small_models import blobs, classifier, rbm
from worker_faults import PauseDuringFirstTask, kill_process

from skdeep.distributed import DataParallel, _cluster, _rounds, _worker
from skdeep.distributed._cluster import Cluster

pytestmark = pytest.mark.skipif(
    not hasattr(signal, "SIGKILL"), reason="needs POSIX signals"
)

TIMEOUT_SECONDS = 180
X, y = blobs((40, 40, 40))
CHUNKED = da.from_array(X, (20, -1))
# The name of a task's function, and the task's index among those with that name.
PHASES = {
    "survey": ("Survey", 1),
    "moments": ("moments", 1),
    "pretraining": ("train_round", 3),
    "fine-tuning": ("train_round", 27),
}


def fit_and_predict(data=CHUNKED):
    """Raise TimeoutError if the fit hangs. Closing the client then ends its thread."""
    layer, last = rbm(max_iter=2, batch_size=15), classifier(max_iter=2, batch_size=15)
    model = make_pipeline(StandardScaler(), layer, last)
    executor = ThreadPoolExecutor(1)
    future = executor.submit(DataParallel(model, n_shards=2, sync_every=1).fit, data, y)
    executor.shutdown(wait=False)
    return future.result(TIMEOUT_SECONDS).predict_proba(X)


@contextmanager
def open_cluster(worker_count, allowed_failures=3):
    config = {
        "distributed.scheduler.allowed-failures": allowed_failures,
        # After this timeout, LocalCluster closes the nanny of a worker that is absent.
        "distributed.deploy.lost-worker-timeout": "1h",
    }
    with (
        dask.config.set(config),
        LocalCluster(
            n_workers=worker_count,
            threads_per_worker=1,
            memory_limit=0,  # the memory monitor would resume a paused worker
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def expected():
    with open_cluster(1):
        return fit_and_predict()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def kill_workers(client, worker_count=None):
    client.wait_for_workers(len(client.cluster.workers), TIMEOUT_SECONDS)
    pids = dict(sorted(client.run(os.getpid).items())[:worker_count])
    for pid in pids.values():
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not pids.keys() & client.nthreads())


def inject_faults(monkeypatch, points, action=None):
    """At each of `points`, call `action`, or else submit a task that kills its worker.

    Returns the set of points that have not been reached.
    """
    pending, counters, submit = set(points), defaultdict(count), Cluster.submit

    def submit_with_fault(self, near, function, *args):
        is_upload = isinstance(function, partial)
        name = (type(function.args[0]) if is_upload else function).__name__
        if (point := (name, next(counters[name]))) not in pending:
            return submit(self, near, function, *args)
        pending.remove(point)
        future = submit(self, near, function if action else kill_process, *args)
        if action:
            action()
        return future

    monkeypatch.setattr(Cluster, "submit", submit_with_fault)
    return pending


def test_the_only_worker_is_killed_in_every_phase(expected, monkeypatch):
    with open_cluster(1) as client:
        points = PHASES.values()
        pending = inject_faults(monkeypatch, points, lambda: kill_workers(client))
        assert_array_equal(fit_and_predict(), expected)
        assert not pending


@pytest.mark.parametrize("is_persisted", [False, True])
@pytest.mark.parametrize("killed_count", [1, 2])
def test_workers_are_killed_at_once(expected, monkeypatch, killed_count, is_persisted):
    with open_cluster(2) as client:
        data = CHUNKED.persist() if is_persisted else CHUNKED
        pending = inject_faults(
            monkeypatch,
            [PHASES["fine-tuning"]],
            lambda: kill_workers(client, killed_count),
        )
        assert_array_equal(fit_and_predict(data), expected)
        assert not pending


def test_the_worker_is_killed_before_results_are_fetched(expected, monkeypatch):
    with open_cluster(1) as client:
        calls, gather = count(), client.gather

        def kill_and_gather(futures, **options):
            if next(calls) == 2:  # the first epoch, after the survey and the moments
                kill_workers(client)
            return gather(futures, **options)

        monkeypatch.setattr(client, "gather", kill_and_gather)
        assert_array_equal(fit_and_predict(), expected)


def test_the_worker_is_killed_during_cleanup(expected, monkeypatch):
    monkeypatch.setattr(_rounds, "forget", kill_process)
    with open_cluster(1) as client:
        addresses = set(client.nthreads())
        assert_array_equal(fit_and_predict(), expected)
        assert not addresses & set(client.nthreads())


def test_more_kills_than_allowed_failures(expected, monkeypatch):
    points = [("Shard", 0), PHASES["moments"], ("Job", 0), PHASES["fine-tuning"]]
    pending = inject_faults(monkeypatch, points)
    with open_cluster(1, allowed_failures=0) as client:
        assert_array_equal(fit_and_predict(), expected)
        assert not pending
        assert not any(client.run(lambda: len(_worker._staged)).values())


def test_the_restarted_worker_pauses(expected, monkeypatch):
    with open_cluster(1) as client:
        client.register_plugin(PauseDuringFirstTask())
        points = [PHASES["fine-tuning"]]
        pending = inject_faults(monkeypatch, points, lambda: kill_workers(client))
        assert_array_equal(fit_and_predict(), expected)
        assert not pending


def test_polling_retains_no_results_on_the_workers(monkeypatch):
    monkeypatch.setattr(_cluster, "_POLL_SECONDS", 0.001)
    with open_cluster(1) as client:
        gc.disable()
        try:
            fit_and_predict()
            wait_until(lambda: not client.who_has())
        finally:
            gc.enable()


def test_a_task_that_always_kills_its_worker_raises(monkeypatch):
    monkeypatch.setattr(_cluster, "_MAX_ATTEMPTS", 2)
    data = CHUNKED.map_blocks(kill_process, meta=X[:0])
    with open_cluster(1, allowed_failures=0), pytest.raises(KilledWorker):
        fit_and_predict(data)
