"""DataParallel on MNIST, shuffled and sorted by class, in ten chunks of a Zarr store.

    SKDEEP_DATA=... python benchmarks/distributed_training.py speed|accuracy|kill|bytes

Workers are processes with one thread each, on loopback. Times are those of `fit`, with
the reading of the store and without compilation.
"""

import argparse
import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from pathlib import Path
from statistics import median
from typing import Any

import dask.array as da
import numpy as np
from dask.distributed import Client, get_task_stream
from threadpoolctl import threadpool_limits

from skdeep import DeepMLPClassifier
from skdeep.distributed import DataParallel

WIDTHS, EPOCHS, BATCH = (500, 500), 10, 64


@contextmanager
def workers(count: int, **options: Any) -> Iterator[Client]:
    with Client(
        n_workers=count,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        **options,
    ) as client:
        yield client


class Mnist:
    def __init__(self, folder: Path) -> None:
        with np.load(Path(os.environ["SKDEEP_DATA"], "data", "mnist.npz")) as arrays:
            X, y = arrays["X_train"] / np.float32(255), arrays["y_train"]
            self.test = arrays["X_test"] / np.float32(255), arrays["y_test"]
        self.train, self.stores = (X, y), {}
        for name, rows in [("shuffled", slice(None)), ("sorted", y.argsort())]:
            path = folder / f"{name}.zarr"
            da.from_array(X[rows], (6000, -1)).to_zarr(path)
            self.stores[name] = da.from_zarr(path), y[rows]

    def warm_up(self) -> None:
        X, y = self.stores["shuffled"]
        DataParallel(network(max_iter=1)).fit(X[::20], y[::20])


def network(max_iter: int = EPOCHS, seed: int = 0) -> DeepMLPClassifier:
    options = {"batch_size": BATCH, "max_iter": max_iter, "random_state": seed}
    return DeepMLPClassifier(WIDTHS, **options)


def timed(model: Any, data: tuple[Any, Any]) -> float:
    start = time.perf_counter()
    model.fit(*data)
    return time.perf_counter() - start


def speed(mnist: Mnist, repeats: int) -> None:
    with threadpool_limits(1):
        network(max_iter=0).fit(*mnist.train)
        print(f"no Dask, 1 thread: {timed(network(), mnist.train):.1f} s")
    medians = []
    for count, names in [(1, ["shuffled"]), (2, ["shuffled", "sorted"])]:
        with workers(count):
            mnist.warm_up()
            for name in names:
                model, data = DataParallel(network()), mnist.stores[name]
                runs = [timed(model, data) for _ in range(repeats)]
                medians.append(median(runs))
                print(
                    f"{count} workers, {name}: {np.round(runs, 1)} s, "
                    f"{medians[0] / medians[-1]:.2f} times as fast as one"
                )


def accuracy(mnist: Mnist, repeats: int) -> None:
    def report(name: str, make: Any, data: tuple[Any, Any]) -> None:
        models = (make(network(seed=seed)).fit(*data) for seed in range(repeats))
        scores = np.array([100 * model.score(*mnist.test) for model in models])
        print(f"{name}: {scores.mean():.2f}% {scores.round(2)}", flush=True)

    report("no Dask", lambda model: model, mnist.train)
    with workers(2):
        for name, data in mnist.stores.items():
            report(f"2 shards, {name}", DataParallel, data)
        data = mnist.stores["shuffled"]
        report("5 shards, shuffled", lambda m: DataParallel(m, n_shards=5), data)


def kill(mnist: Mnist, repeats: int) -> None:
    with workers(2) as client:
        mnist.warm_up()
        calm, hit = DataParallel(network()), DataParallel(network())
        seconds = timed(calm, mnist.stores["shuffled"])
        address, pid = client.run(os.getpid).popitem()
        threading.Timer(seconds / 2, os.kill, [pid, signal.SIGKILL]).start()
        longer = timed(hit, mnist.stores["shuffled"])
        assert address not in client.nthreads(), "the fit ended before the kill"
    weights = (
        each.estimator_.coefs_ + each.estimator_.intercepts_ for each in (calm, hit)
    )
    is_same = all(map(np.array_equal, *weights, strict=True))
    print(f"{seconds:.1f} s, and {longer:.1f} s with a kill. Same bits: {is_same}")


def traffic(mnist: Mnist, repeats: int) -> None:
    """By Dask's own count. The sample, which is sent once, is not in it."""

    def count(client: Client, data: tuple[Any, Any]) -> tuple[int, int]:
        def sent() -> int:
            totals = client.run(
                lambda dask_worker: dask_worker.transfer_outgoing_bytes_total
            )
            return sum(totals.values())

        before = sent()
        with get_task_stream(client) as stream:
            DataParallel(network(max_iter=1)).fit(*data)
        n_tasks = sum("train_round" in task["key"] for task in stream.data)
        return sent() - before, n_tasks // 2

    with workers(2) as client:
        for name, data in mnist.stores.items():
            sent, rounds = count(client, data)
            # Two shards swap states after each round but the last, which one of them
            # gets. Besides, the first state goes to the second and the last one home.
            state = sent / (2 * rounds + 1)
            print(
                f"{name}: workers send {sent / 1e6:.0f} MB an epoch, in {rounds} "
                f"rounds, so a state is {state / 1e6:.1f} MB"
            )
            for size in (8, 64):
                # Each round, all states but one go in to a sum, which goes out again.
                total = (2 * (size - 1) * ceil(rounds * 2 / size) + 1) * state
                print(f"  estimate for {size} workers: {total / 1e6:.0f} MB an epoch")


if __name__ == "__main__":
    parts = {"speed": speed, "accuracy": accuracy, "kill": kill, "bytes": traffic}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[arguments.part](Mnist(Path(folder)), arguments.repeats)
