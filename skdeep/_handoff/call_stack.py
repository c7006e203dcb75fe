"""Find the Pipelines that are executing. Nothing else inspects the call stack.

scikit-learn has no API through which a step can reach its Pipeline. This relies only on
the public signature of a Pipeline's methods: ``method(self, ..., **params)``.
"""

import inspect
import sys
from types import FrameType
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline


class PipelineCall(NamedTuple):
    pipeline: Pipeline
    params: dict[str, Any]  # the method's ``**params``


def find_pipeline_calls(*, fit_only: bool) -> list[PipelineCall]:
    """Return one call for each executing Pipeline, outermost first in each thread.

    With ``fit_only=False``, search the current thread for a call of any method. With
    ``fit_only=True``, search all threads for ``fit``, ``fit_transform`` and the like:
    joblib clones and pickles steps in other threads than the one that called ``fit``.
    """
    frames = list(sys._current_frames().values()) if fit_only else [sys._getframe()]
    calls: dict[int, PipelineCall] = {}
    while frames:  # emptied, or this frame and its callers' data would be in a cycle
        frame: FrameType | None = frames.pop()
        while frame is not None:
            code = frame.f_code
            is_candidate = not fit_only or "fit" in code.co_name
            if is_candidate and code.co_varnames[:1] == ("self",):
                owner = frame.f_locals.get("self")
                if isinstance(owner, Pipeline):
                    call = calls.setdefault(id(owner), PipelineCall(owner, {}))
                    if keywords := inspect.getargvalues(frame).keywords:
                        call.params.update(frame.f_locals.get(keywords, {}))
            frame = frame.f_back
    return list(reversed(calls.values()))
