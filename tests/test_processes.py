"""Fresh interpreters, cold caches, threads, forks and Ctrl-C."""

import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from textwrap import dedent

import pytest
from joblib import Parallel, cpu_count, delayed
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from small_models import NETWORKS, autoencoder, blobs, classifier, output, rbm
from threadpoolctl import threadpool_info, threadpool_limits

import skdeep
from skdeep._engine.blas_limits import limit_blas_threads

HANG = 600  # seconds
# Large enough that a fit takes a second thread.
X, y = blobs((64, 64, 64), n_features=150, distance=0.5)
LARGE = {"batch_size": 64, "max_iter": 3}

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


def start(code, cwd, **variables):
    return subprocess.Popen(
        [sys.executable, "-c", dedent(code)],
        cwd=cwd,
        env={**os.environ, **{name: str(value) for name, value in variables.items()}},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    try:
        printed, errors = process.communicate(timeout=HANG)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return printed.strip()


def large(make):
    width = "n_components" if make in (rbm, autoencoder) else "hidden_layer_sizes"
    return make(**{width: 256}, **LARGE)


@pytest.fixture
def saved_model(tmp_path):
    """Code that checks a pickled model. That compiles only the smallest kernels."""
    model = make_pipeline(rbm(), classifier()).fit(X, y)
    (tmp_path / "model").write_bytes(pickle.dumps((model, X, model.predict_proba(X))))
    return """
        import pickle, numpy, skdeep
        with open("model", "rb") as file:
            model, X, expected = pickle.load(file)
        numpy.testing.assert_allclose(model.predict_proba(X), expected)
        print(skdeep.__file__)
    """


def test_import_compiles_nothing_and_changes_no_setting(tmp_path):
    code = """
        import os, sys, threading
        import numba, sklearn.pipeline, threadpoolctl
        from numba.core import event

        def settings():
            pools = threadpoolctl.threadpool_info()
            options = {k: v for k, v in vars(numba.config).items() if k.isupper()}
            threads = {pool["filepath"]: pool["num_threads"] for pool in pools}
            return dict(os.environ), options, threads, threading.active_count()

        before, modules = settings(), set(sys.modules)
        with event.install_recorder("numba:compile") as compilations:
            import skdeep
        assert settings() == before
        assert not compilations.buffer
        imported = set(sys.modules) - modules
        assert not imported & {"pandas", "polars", "matplotlib", "dask"}
    """
    finish(start(code, tmp_path, NUMBA_CACHE_DIR=tmp_path))
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("is_on", [False, True])
def test_compiling_leaves_the_garbage_collector_as_it_was(is_on, tmp_path):
    code = f"""
        import gc, numpy
        from skdeep._engine.inputs import column_means
        gc.enable() if {is_on} else gc.disable()
        column_means(numpy.eye(2))
        assert gc.isenabled() == {is_on}
    """
    finish(start(code, tmp_path, NUMBA_CACHE_DIR=tmp_path))
    assert list(tmp_path.rglob("*.nbi"))


def test_two_workers_load_a_model_on_a_cold_cache(saved_model, tmp_path):
    workers = [start(saved_model, tmp_path, NUMBA_CACHE_DIR=tmp_path) for _ in range(2)]
    for worker in workers:
        finish(worker)
    assert list(tmp_path.rglob("*.nbi"))


@posix_only
def test_a_read_only_install_without_a_home(saved_model, tmp_path, monkeypatch):
    package = tmp_path / "skdeep"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(skdeep.__file__).parent, package, ignore=ignore)
    # Root ignores permissions, but nobody can make a folder where a file is.
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    process = start(saved_model, tmp_path, HOME=os.devnull, XDG_CACHE_HOME=os.devnull)
    assert Path(finish(process)).parent.samefile(package)
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("make", NETWORKS)
def test_the_thread_count_changes_only_the_rounding(make):
    outputs = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            outputs.append(output(large(make).fit(X, y), X))
    assert_allclose(*outputs, atol=1e-10)


@pytest.mark.parametrize("make", NETWORKS)
def test_the_losses_do_not_depend_on_who_takes_a_part(make):
    curves = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            curves.append(large(make).fit(X, y).loss_curve_)
    assert_array_equal(*curves)


def test_python_threads_fit_at_once():
    def fit(make):
        return output(large(make).fit(X, y), X)

    with threadpool_limits(2), ThreadPoolExecutor(2) as pool:
        before = threadpool_info()
        together = list(pool.map(fit, 2 * NETWORKS))
        assert threadpool_info() == before
        for values, make in zip(together, 2 * NETWORKS, strict=True):
            assert_allclose(values, fit(make), atol=1e-10)


def test_a_chain_in_one_thread_does_not_disturb_another():
    def fit(steps):
        return make_pipeline(*steps, classifier()).fit(X, y)[-1].n_pretrained_layers_

    jobs = [[rbm()] if job % 2 else ["passthrough"] for job in range(20)]
    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(list(pool.map(fit, jobs)), 10 * [0, 1])


def test_parallel_workers_share_the_cores():
    def limit():
        with limit_blas_threads() as count:
            return count

    limits = Parallel(2)(delayed(limit)() for _ in range(2))
    # joblib passes on a limit that the user has set.
    most = max(int(os.environ.get("OMP_NUM_THREADS", 1)), cpu_count() // 2)
    assert max(limits) <= most


@posix_only
def test_fit_after_a_fork_and_after_ctrl_c(tmp_path):
    rbm().fit(X)  # so that the kernels are in the cache
    code = """
        import os, signal, threading, time
        import numpy as np
        from skdeep import RBMTransformer

        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).random((20_000, 200))

        def fit():
            model = RBMTransformer(256, batch_size=64, max_iter=2, random_state=0)
            return model.fit(X[:256]).components_

        weights = fit()
        if (child := os.fork()) == 0:
            signal.alarm(300)
            os._exit(0 if np.allclose(fit(), weights) else 1)
        assert os.waitpid(child, 0)[1] == 0

        def interrupt():
            global sent
            sent = time.process_time()
            os.kill(os.getpid(), signal.SIGINT)

        # A single epoch takes about a minute.
        model = RBMTransformer(1000, k=100, max_iter=1)
        threading.Timer(0.5, interrupt).start()
        try:
            model.fit(X)
        except KeyboardInterrupt:
            print(time.process_time() - sent)
        assert not hasattr(model, "components_")
        assert np.allclose(fit(), weights)
    """
    limits = {"OMP_NUM_THREADS": 2, "OPENBLAS_NUM_THREADS": 2}
    assert float(finish(start(code, tmp_path, **limits))) < 5  # in CPU time
