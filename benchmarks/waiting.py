"""What else users wait for: predictions, start-up, a grid search, and awkward input.

python benchmarks/waiting.py [inference] [startup] [search] [growth] [cliffs]
"""

import os
import re
import subprocess
import sys
import tempfile
import textwrap
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import BernoulliRBM, MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from workloads import N_HELD_OUT, expression

from skdeep import AutoencoderTransformer, DeepMLPClassifier, RBMTransformer

rng = np.random.default_rng(0)


def interleaved(
    *calls: Callable[[], Any], repeats: int = 3, burst: int = 1
) -> list[float]:
    """The median seconds of each call, in bursts with pauses for idle threads."""
    seconds: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats):
        for call, mine in zip(calls, seconds, strict=True):
            time.sleep(0.12)
            for _ in range(burst):
                start = time.perf_counter()
                call()
                mine.append(time.perf_counter() - start)
    return list(map(median, seconds))


def table(n_samples: int, n_features: int) -> tuple[np.ndarray, np.ndarray]:
    X = rng.standard_normal((n_samples, n_features), np.float32)
    return X, np.arange(n_samples) % 4


def inference() -> None:
    """Each against scikit-learn's estimator for the same network."""
    for n_features, width, many in (784, 500, 50_000), (20_000, 128, 5_000):
        X = rng.random((many, n_features), np.float32)
        train = X[:100], np.arange(100) % 4
        peer = MLPClassifier(width, activation="logistic", max_iter=1).fit(*train)
        rbm = RBMTransformer(width, max_iter=1)
        network = DeepMLPClassifier(width, activation="logistic", max_iter=1)
        chain = make_pipeline(rbm, DeepMLPClassifier(max_iter=1)).fit(*train)
        pairs = {
            "transform": (
                rbm.transform,
                BernoulliRBM(width, n_iter=1).fit(X[:20]).transform,
            ),
            "predict": (network.fit(*train).predict, peer.predict),
            "chain's predict": (chain.predict, peer.predict),
        }
        for name, pair in pairs.items():
            for rows in X[:1], X:
                calls = (partial(call, rows) for call in pair)
                ours, theirs = interleaved(*calls, burst=100 if len(rows) == 1 else 1)
                shape = f"{len(rows):,} x {n_features:,}"
                print(
                    f"{name}, {shape}: {ours * 1e3:.3g} ms, {ours / theirs:.2f} times"
                )


def startup() -> None:
    def python(code: str, **environment: str) -> None:
        subprocess.run(
            [sys.executable, "-c", code],
            env=os.environ | environment,
            check=True,
            stdout=subprocess.DEVNULL,
        )

    baseline = "import sklearn.neural_network"
    first_fit = "import numpy, skdeep; skdeep.RBMTransformer(8).fit(numpy.eye(30))"
    python(first_fit)
    ours, theirs = interleaved(partial(python, first_fit), partial(python, baseline))
    print(
        f"import and a first fit: {ours:.2f} s; scikit-learn's import: {theirs:.2f} s"
    )
    readme = (Path(__file__).parents[1] / "README.rst").read_text()
    example = textwrap.dedent(
        re.findall(r"code-block:: python\n((?:\n| .*\n)+)", readme)[0]
    )
    with tempfile.TemporaryDirectory() as cache:
        (cold,) = interleaved(
            partial(python, example, NUMBA_CACHE_DIR=cache), repeats=1
        )
    print(f"the README's example with a cold cache: {cold:.1f} s")


def search() -> None:
    """Twelve settings and five folds. scikit-learn's side takes about ten minutes."""
    X, y = (part[:-N_HELD_OUT] for part in expression(200))
    grid = {
        "first__learning_rate": [1e-4, 3e-4, 1e-3, 3e-3],
        "second__n_components": [32, 64, 128],
    }
    ours = {"batch_size": 16, "max_iter": 50}
    theirs = {"batch_size": 16, "n_iter": 50}
    mlp = MLPClassifier((), solver="sgd", n_iter_no_change=50, **ours)
    seconds = []
    for steps in (
        (
            RBMTransformer(128, **ours),
            RBMTransformer(**ours),
            DeepMLPClassifier(**ours),
        ),
        (BernoulliRBM(128, **theirs), BernoulliRBM(**theirs), mlp),
    ):
        model = Pipeline(list(zip(("first", "second", "clf"), steps, strict=True)))
        clone(model).fit(X[:32, :100], y[:32])
        searcher = GridSearchCV(model, grid)
        seconds += interleaved(partial(searcher.fit, X, y), repeats=1)
        print(f"{seconds[-1]:.1f} s, best score {searcher.best_score_:.3f}", flush=True)
        if len(seconds) == 1:
            searcher.set_params(n_jobs=2).fit(X[:50], y[:50])  # starts the workers
            (shared,) = interleaved(partial(searcher.fit, X, y), repeats=1)
            print(f"{shared:.1f} s with n_jobs=2", flush=True)
    print(f"search: {seconds[1] / seconds[0]:.0f} times as fast")


def models(**settings: Any) -> list[Any]:
    width = settings.pop("width", 128)
    kinds = RBMTransformer, AutoencoderTransformer, DeepMLPClassifier
    return [kind(width, **settings) for kind in kinds]


def growth() -> None:
    """Time, and the peak of memory as a share of twice the data and thrice the weights.

    The data counts towards the peak. The row space takes over among the last shapes.
    """
    shapes = [(200, 6_000), (2_000, 6_000), (200, 60_000), (2_000, 600), (20_000, 600)]
    for shape in [*shapes, *((1_000, p) for p in (1_100, 1_300, 1_600, 2_000, 3_000))]:
        X, y = table(*shape)
        cells = []
        for model in models(max_iter=10, batch_size=32):
            clone(model).fit(X[:9, :9], y[:9])
            (seconds,) = interleaved(partial(model.fit, X, y), repeats=1)
            tracemalloc.start()
            clone(model).fit(X, y)
            peak = tracemalloc.get_traced_memory()[1] + X.nbytes
            tracemalloc.stop()
            n_matrices = 2 if isinstance(model, AutoencoderTransformer) else 1
            allowed = 2 * X.nbytes + 3 * n_matrices * 128 * X[0].nbytes
            cells.append(f"{seconds:.3f} s, {peak / allowed:.0%}")
        print(f"{shape[0]:,} x {shape[1]:,}: {'; '.join(cells)}")


def cliffs() -> None:
    """The time of each variation, as a multiple of the plain fit's."""
    variations: dict[str, tuple[dict[str, Any], Callable[[Any], Any]]] = {
        "plain": ({}, np.asarray),
        "width 129": ({"width": 129}, np.asarray),
        "batch 31": ({"batch_size": 31}, np.asarray),
        "float64": ({}, np.float64),
        "Fortran order": ({}, np.asfortranarray),
        "frame": ({}, lambda X: pd.DataFrame(np.asfortranarray(X)).add_prefix("gene")),
    }
    own = [{"k": 3}, {"rule": "pcd"}, {"noise": 0.2}, {"tied": True}, {"dropout": 0.5}]
    own += [{"input_dropout": 0.2}, {"solver": "adam"}, {"max_norm": 1.0}]
    variations |= {str(change): (change, np.asarray) for change in own}
    for shape, epochs in ((5_000, 500), 3), ((200, 20_000), 20):
        X, y = table(*shape)
        plain = {}
        for name, (change, convert) in variations.items():
            cells, data = [], convert(X)
            common = {k: v for k, v in change.items() if k in ("width", "batch_size")}
            for model in models(**{"max_iter": epochs, "batch_size": 32, **common}):
                if not common and not change.keys() <= model.get_params().keys():
                    continue
                model.set_params(**{} if common else change)
                clone(model).fit(convert(X[:9, :9]), y[:9])
                (seconds,) = interleaved(partial(model.fit, data, y), repeats=2)
                kind = type(model).__name__
                cells.append(f"{kind} {seconds / plain.setdefault(kind, seconds):.2f}")
            print(f"{shape[0]:,} x {shape[1]:,}, {name}: {', '.join(cells)}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers stop short of convergence
    parts = {
        part.__name__: part for part in (inference, startup, search, growth, cliffs)
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
