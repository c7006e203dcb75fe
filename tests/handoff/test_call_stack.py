"""Finding the Pipelines that are executing."""

from concurrent.futures import ThreadPoolExecutor

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from skdeep._handoff.call_stack import find_pipeline_calls


class CallRecorder(BaseEstimator):
    """Records the calls, by `fit_only` and by whether another thread looks for them."""

    def fit(self, X, y=None, sample_weight=None):
        self.calls_ = {}
        with ThreadPoolExecutor(1) as pool:
            for fit_only in False, True:
                future = pool.submit(find_pipeline_calls, fit_only=fit_only)
                self.calls_[fit_only, "other"] = future.result()
                self.calls_[fit_only, "own"] = find_pipeline_calls(fit_only=fit_only)
        return self

    def predict(self, X):
        return self.fit(X)


def test_nested_fits_are_found_outermost_first_with_their_params():
    inner = Pipeline([("last", recorder := CallRecorder())])
    outer = Pipeline([("inner", inner)]).fit([[0]], inner__last__sample_weight=2)
    expected = [
        (outer, {"inner__last__sample_weight": 2}),
        (inner, {"last__sample_weight": 2}),
    ]
    assert recorder.calls_.pop((False, "other")) == []
    assert list(recorder.calls_.values()) == 3 * [expected]


def test_other_methods_are_found_only_in_the_own_thread_and_on_request():
    model = make_pipeline(recorder := CallRecorder()).fit([[0]])
    model.predict([[0]])
    assert recorder.calls_.pop((False, "own")) == [(model, {})]
    assert not any(recorder.calls_.values())


def test_no_call_is_found_outside_a_pipeline():
    assert not any(CallRecorder().fit([[0]]).calls_.values())
