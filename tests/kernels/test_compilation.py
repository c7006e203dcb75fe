"""Kernels compile with NUMBA_DISABLE_JIT=1, and with a cache that fails."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest
import small_models
from numpy.testing import assert_array_equal
from sklearn.base import clone
from small_models import NETWORKS, blobs, output

import skdeep
from skdeep.expression import GeneScaler

TIMEOUT_SECONDS = 600

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")

# sum_columns is one of the smallest kernels.
IMPORT_KERNEL = """
    import numpy as np
    from skdeep._engine.inputs import column_means
    from skdeep._kernels.rows import sum_columns

    def check_kernel(dtype="float64", *, is_cached=False):
        hit_count = sum_columns.stats.cache_hits.total()
        assert column_means(np.array([[1, 2], [3, 6]], dtype)).tolist() == [2, 4]
        assert sum_columns.stats.cache_hits.total() == hit_count + is_cached
"""
# The limit is between the sizes of an index file and a data file of sum_columns.
LIMIT_FILE_SIZE = """
    import resource
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
"""


@pytest.fixture
def cache_directory(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def run_python(tmp_path, cache_directory):
    def run_python(*snippets, **variables):
        environment = {
            **os.environ,
            "NUMBA_CACHE_DIR": str(cache_directory),
            "NUMBA_DISABLE_JIT": "0",
            **variables,
        }
        process = subprocess.run(
            [sys.executable, "-c", "\n".join(map(dedent, snippets))],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        assert process.returncode == 0, process.stderr

    return run_python


def test_disable_jit_changes_no_result_and_no_setting(run_python, tmp_path):
    X, y = blobs()
    options = {"pretrain_iter": 2, "max_iter": 2, "random_state": 0}
    models = [
        *(make() for make in NETWORKS),
        skdeep.DBNClassifier((8, 8), **options),
        skdeep.DeepAutoencoder((8, 4), **options),
        GeneScaler(),
    ]
    (tmp_path / "models").write_bytes(pickle.dumps((models, X, y)))
    shutil.copy(small_models.__file__, tmp_path)
    code = """
        import os, pickle
        from pathlib import Path
        import sklearn  # sets environment variables

        environment = dict(os.environ)
        if not is_cached:
            import numba
        import skdeep, numba
        from numba.core import event
        from small_models import output

        def check_settings():
            assert numba.config.DISABLE_JIT == 1
            assert type(numba.config.DISABLE_JIT) is int
            assert numba.njit(check_settings) is check_settings
            assert os.environ == environment

        check_settings()
        models, X, y = pickle.loads(Path("models").read_bytes())
        with event.install_recorder("numba:compile") as compilations:
            outputs = [output(model.fit(X, y), X) for model in models]
        assert bool(compilations.buffer) != is_cached
        check_settings()
        Path("outputs").write_bytes(pickle.dumps(outputs))
    """
    expected = [output(clone(model).fit(X, y), X) for model in models]
    for is_cached in (False, True):
        run_python(f"is_cached = {is_cached}", code, NUMBA_DISABLE_JIT="1")
        outputs = pickle.loads((tmp_path / "outputs").read_bytes())
        for actual_output, expected_output in zip(outputs, expected, strict=True):
            assert_array_equal(actual_output, expected_output)


def test_jit_stays_disabled_in_other_threads_during_compilation(run_python):
    code = """
        from concurrent.futures import ThreadPoolExecutor
        import numba
        from numba.core import event

        class Listener(event.Listener):
            def on_start(self, _):
                decorated.append(pool.submit(numba.njit, check_kernel).result())

            def on_end(self, _):
                pass

        decorated = []
        with ThreadPoolExecutor(1) as pool:
            with event.install_listener("numba:compile", Listener()):
                check_kernel()
        assert len(decorated) > 1  # includes the callees of sum_columns
        assert set(decorated) == {check_kernel}
    """
    run_python(IMPORT_KERNEL, code, NUMBA_DISABLE_JIT="1")


def test_disable_jit_set_after_import_survives_a_compilation_error(run_python):
    code = """
        import os, numba
        from skdeep._kernels.jit import kernel

        @kernel
        def clip_negative(value):
            return max(value, 0)  # numba implements max with @overload

        os.environ["NUMBA_DISABLE_JIT"] = "1"  # numba reads it when it next compiles
        assert clip_negative(-1) == 0
        try:
            clip_negative(None)
        except numba.TypingError:
            assert numba.config.DISABLE_JIT == 1
        else:
            raise AssertionError("clip_negative accepted None")
    """
    run_python(code)


@posix_only
def test_a_failed_save_does_not_select_a_stale_data_file(run_python, cache_directory):
    run_python(IMPORT_KERNEL, "check_kernel('float32')")
    (index_path,) = cache_directory.rglob("*.nbi")
    index_path.unlink()  # equivalent to an index of another numba version
    run_python(IMPORT_KERNEL, LIMIT_FILE_SIZE, "check_kernel('float64')")
    # The index now maps float64 to the data file for float32.
    assert index_path.exists()
    assert len(list(index_path.parent.iterdir())) == 2
    run_python(IMPORT_KERNEL, "check_kernel('float64')")


def test_truncated_cache_files_are_replaced(run_python, cache_directory):
    run_python(IMPORT_KERNEL, "check_kernel()")
    for pattern in ("*.nbi", "*.nbc"):
        (path,) = cache_directory.rglob(pattern)
        os.truncate(path, path.stat().st_size // 2)
        run_python(IMPORT_KERNEL, "check_kernel()")
    run_python(IMPORT_KERNEL, "check_kernel(is_cached=True)")


def test_the_cache_directory_changes_after_import(run_python):
    code = """
        import shutil
        from pathlib import Path

        directory = Path(sum_columns.stats.cache_path)
        shutil.rmtree(directory)
        check_kernel("float32")

        # Unlike permission bits, this also prevents root from reading and writing.
        (index_path,) = directory.glob("*.nbi")
        index_path.unlink()
        index_path.mkdir()
        check_kernel("float64")

        shutil.rmtree(directory)
        directory.touch()
        from skdeep._engine.inputs import squared_distances
        assert squared_distances(np.eye(2), np.zeros(2)).tolist() == [1, 1]
    """
    run_python(IMPORT_KERNEL, code)


@posix_only
def test_no_cache_directory_is_usable(run_python, tmp_path, cache_directory):
    # numba's last cache locator raises ValueError for ".zip" inside a path component.
    package = tmp_path / "site.zipped" / "skdeep"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(skdeep.__file__).parent, package, ignore=ignore)
    (package / "_kernels" / "__pycache__").touch()
    cache_directory.touch()
    run_python(
        IMPORT_KERNEL,
        "check_kernel()",
        "assert sum_columns.stats.cache_path is None",
        PYTHONPATH=str(package.parent),
        HOME=os.devnull,
        XDG_CACHE_HOME=os.devnull,
    )
