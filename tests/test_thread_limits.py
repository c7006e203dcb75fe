"""A fit leaves BLAS's thread limits, and their controlling thread, as it found them."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from joblib import parallel_config
from sklearn.callback import FitCallback
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from small_models import blobs, classifier, rbm
from threadpoolctl import OpenBLASController, threadpool_info, threadpool_limits

from skdeep.expression import GeneScaler

X, y = blobs()
TIMEOUT_SECONDS = 600


def get_limits():
    return {
        each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"
    }


def is_limit_applied_in_another_thread():
    def apply_limit():
        with threadpool_limits(1, "blas"):
            return get_limits() == {1}

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(apply_limit).result()


class BlockingCallback(FitCallback):
    """Records the limits during a fit, and blocks the fit until `resume` is set."""

    def __init__(self):
        self.started, self.resume, self.limits = Event(), Event(), set()

    def on_fit_task_end(self, estimator, context):
        self.started.set()
        assert self.resume.wait(TIMEOUT_SECONDS)
        self.limits |= get_limits()


@pytest.fixture(autouse=True)
def two_blas_threads():
    """A limit of 2 with no controlling thread, as in a new process."""
    if not get_limits():
        pytest.skip("threadpoolctl cannot control this BLAS")
    limiter = threadpool_limits(2, "blas")
    OpenBLASController.clear_controlling_thread()
    yield
    limiter.restore_original_limits()
    OpenBLASController.clear_controlling_thread()


def test_another_thread_can_set_a_limit_after_a_fit():
    make_pipeline(GeneScaler(), rbm(), classifier()).fit(X, y).predict(X)
    with pytest.raises(ValueError, match="inconsistent"):
        classifier().fit(X, y[1:])
    assert get_limits() == {2}
    assert is_limit_applied_in_another_thread()


def test_the_controlling_thread_keeps_control():
    threadpool_limits(2, "blas")
    expected, callback = is_limit_applied_in_another_thread(), BlockingCallback()
    callback.resume.set()
    rbm().set_callbacks(callback).fit(X)
    assert (callback.limits, get_limits()) == ({1}, {2})
    assert is_limit_applied_in_another_thread() == expected


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_overlapping_fits_can_end_in_any_order(order):
    callbacks, futures = [BlockingCallback(), BlockingCallback()], []
    with ThreadPoolExecutor(2) as pool:
        for callback in callbacks:
            futures.append(pool.submit(rbm().set_callbacks(callback).fit, X))
            assert callback.started.wait(TIMEOUT_SECONDS)
        for index in order:
            callbacks[index].resume.set()
            futures[index].result()
        assert [callback.limits for callback in callbacks] == [{1}, {1}]
        assert get_limits() == {2}
        assert is_limit_applied_in_another_thread()


def test_cross_validation_on_threads_restores_the_limits():
    model = make_pipeline(GeneScaler(), rbm(), classifier())
    with parallel_config("threading"):
        for _ in range(5):
            cross_val_score(model, X, y, n_jobs=2, error_score="raise")
            assert get_limits() == {2}
    assert is_limit_applied_in_another_thread()
