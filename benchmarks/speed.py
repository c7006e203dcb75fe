"""Time `fit` beside scikit-learn, PyTorch and JAX, interleaved, in one run.

    SKDEEP_DATA=... python benchmarks/speed.py [WORKLOAD ...] [--compile]

Everyone trains the same shapes on the same float32 data for the same epochs, with all
cores. skdeep is timed through `fit`, validation and scaling included. The peers get
their input scaled and converted beforehand. Compilation is left out for all.
"""

import argparse
import ctypes
import json
import re
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import jax
import numpy as np
import torch
from scipy import sparse
from scipy.special import expit
from speed_peers import PEERS, Job
from workloads import N_HELD_OUT, WORKLOADS, Workload

from skdeep import AutoencoderTransformer, DeepMLPClassifier, RBMTransformer

MODELS = ("cd", "reba", "autoencoder", "classifier")
RESULTS = Path(__file__).with_name("speed.json")
# A peer runs only once if it is this far behind the fastest, or takes these seconds.
CONTENDER, LONG = 1.3, 10


def memory(field: str) -> int:
    return int(
        re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    )


def measure(fit: Callable[[], Any]) -> tuple[float, float, Any]:
    """Seconds, megabytes added to peak resident memory (Linux), and the model."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    time.sleep(0.15)  # the last library's threads stop spinning
    resident, start = memory("VmRSS"), time.perf_counter()
    model = fit()
    return time.perf_counter() - start, (memory("VmHWM") - resident) / 1024, model


def product_rate() -> float:
    """The best float32 GFLOP/s of the three libraries on a large product."""
    A = np.ones((2048, 2048), np.float32)
    T, J = torch.from_numpy(A), jax.numpy.asarray(A)
    products = lambda: A @ A, lambda: T @ T, lambda: (J @ J).block_until_ready()
    fastest = min(measure(product)[0] for product in products for _ in range(2))
    return 2 * len(A) ** 3 / fastest / 1e9


def make_skdeep(model: str, work: Workload) -> Any:
    settings = {"batch_size": work.batch, "max_iter": work.epochs, "random_state": 0}
    if model == "classifier":
        return DeepMLPClassifier(work.width, dropout=0, **settings)
    if model == "autoencoder":
        return AutoencoderTransformer(work.width, **settings)
    return RBMTransformer(work.width, rule=model, **settings)


def peer_score(job: Job, weights: list[np.ndarray], X: Any, y: np.ndarray) -> float:
    W1, b1, W2, b2 = weights
    if job.model == "classifier":
        return float(
            np.mean((np.maximum(X @ W1 + b1, 0) @ W2 + b2).argmax(axis=1) == y)
        )
    echo = expit(X @ W1 + b1) @ W2 + b2
    return explained(X, expit(echo) if job.is_binary else echo)


def explained(X: Any, echo: np.ndarray) -> float:
    """The share of the variance that a reconstruction recovers."""
    X = X.toarray() if sparse.issparse(X) else X
    return float(1 - np.square(X - echo).mean() / X.var(axis=0).mean())


def race(
    name: str, model: str, data: Any, options: argparse.Namespace
) -> dict[str, Any]:
    work, (X_all, y_all) = WORKLOADS[name], data
    X, y = X_all[:-N_HELD_OUT], y_all[:-N_HELD_OUT]
    X_test, y_test = X_all[-N_HELD_OUT:], y_all[-N_HELD_OUT:]
    ours = make_skdeep(model, work)
    ours.set_params(max_iter=1).fit(X[:200], y[:200]).set_params(max_iter=work.epochs)

    is_binary = bool(X.max() <= 1)
    scale = np.float32(
        1 if is_binary else (work.width / 2 / (X[:200] ** 2).sum() * 200) ** 0.5
    )
    rate = work.peer_rates[MODELS.index(model)]
    job = Job(model, X * scale, y, work.width, work.batch, rate, is_binary)
    fits = {"skdeep": lambda: ours.fit(X, y)}
    for peer, prepare in PEERS.items():
        if (options.compile or peer != "torch.compile") and (fit := prepare(job)):
            if peer in ("JAX", "torch.compile"):
                fit(1)
            fits[peer] = lambda fit=fit: fit(work.epochs)

    runs: dict[str, list[Any]] = {who: [] for who in fits}
    for _ in range(options.repeats):
        for who, fit in fits.items():
            runs[who].append(measure(fit))
        best = min(median(r[0] for r in runs[who]) for who in runs if who != "skdeep")
        fits = {
            w: f
            for w, f in fits.items()
            if w == "skdeep" or runs[w][0][0] <= min(CONTENDER * best, LONG)
        }

    seconds = {who: median(run[0] for run in each) for who, each in runs.items()}
    fastest = min(set(seconds) - {"skdeep"}, key=seconds.__getitem__)
    is_classifier = model == "classifier"
    products = 2 if is_classifier else 5
    flops = 2 * products * X.shape[0] * X.shape[1] * work.width * work.epochs
    return {
        "seconds": seconds,
        "fastest": fastest,
        "ratio": seconds[fastest] / seconds["skdeep"],
        "megabytes": {who: max(run[1] for run in each) for who, each in runs.items()},
        "gflops": flops / seconds["skdeep"] / 1e9,
        "score": ours.score(X_test, y_test)
        if is_classifier
        else explained(X_test, ours.inverse_transform(ours.transform(X_test))),
        "peer_score": peer_score(job, runs[fastest][-1][2], X_test * scale, y_test),
    }


def describe(row: dict[str, Any]) -> str:
    times = ", ".join(
        f"{who} {seconds:.3g} s" for who, seconds in row["seconds"].items()
    )
    ours, theirs = (row["megabytes"][who] for who in ("skdeep", row["fastest"]))
    return (
        f"{row['ratio']:.1f}x {row['fastest']} ({times}); {ours:.0f} MB against "
        f"{theirs:.0f}; {row['gflops'] / row['rate']:.0%} of {row['rate']:.0f} GF/s; "
        f"score {row['score']:.3f} against {row['peer_score']:.3f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--compile", action="store_true", help="also try torch.compile")
    options = parser.parse_args()
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for name in options.workloads:
        data, rate = WORKLOADS[name].load(), product_rate()
        for model in options.models:
            row = {**race(name, model, data, options), "rate": rate}
            results.setdefault(name, {})[model] = row
            RESULTS.write_text(json.dumps(results, indent=1) + "\n")
            print(f"{name} {model}: {describe(row)}", flush=True)


if __name__ == "__main__":
    main()
