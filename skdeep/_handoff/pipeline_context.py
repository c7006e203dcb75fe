"""What the enclosing Pipelines hold around an estimator that is being fitted.

The context is read from the structure of those Pipelines, so it is the same whether a
step is fitted, frozen or loaded from a cache. A meta-estimator or a cache fits a copy
of the estimator, possibly in another process: each copy inherits the context.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from skdeep._handoff.call_stack import PipelineCall, find_pipeline_calls
from skdeep._handoff.steps import (
    LayerConsumer,
    LayerSource,
    Step,
    find_path,
    flatten_named_steps,
    has_layer_output,
    leaks_targets,
    walk_estimators,
)

_CONTEXT_ATTRIBUTE = "_pipeline_context"


class PipelineContext(NamedTuple):
    """Steps are described by name and class, for error messages."""

    # The first of the last run of upstream layers, or a step that contains layers.
    layer_step: str = ""
    # The steps after it that may copy or change the layers' output, wrappers included.
    intermediate_steps: tuple[str, ...] = ()
    adjacent_layer_count: int = 0  # with no other transformer after them
    supervised_step: str = ""  # an upstream step that was fitted to the targets
    is_wrapped: bool = False  # the estimator is inside a meta-estimator
    # Of shape (n_samples,): False where the last step has a sample_weight of zero.
    sample_mask: np.ndarray | None = None


class PipelineContextMixin(BaseEstimator):
    """Passes the context on to clones, and to pickles that go to joblib's workers."""

    def __sklearn_clone__(self) -> Self:
        cloned = super().__sklearn_clone__()
        if (context := _find_context(self)) is not None:
            setattr(cloned, _CONTEXT_ATTRIBUTE, context)
        # A cached ColumnTransformer keeps this copy unfitted, and clones it at a refit.
        if inherited := vars(self).get(_CONTEXT_ATTRIBUTE):
            setattr(self, _CONTEXT_ATTRIBUTE, inherited._replace(sample_mask=None))
        return cloned

    def __getstate__(self) -> dict[str, Any]:
        state, context = super().__getstate__(), _find_context(self)
        if context is not None and context.is_wrapped:
            return {**state, _CONTEXT_ATTRIBUTE: context}
        return state

    def _pop_pipeline_context(self) -> PipelineContext:
        """Return the context of this fit. An inherited one applies to no later fit."""
        context = _find_context(self) or PipelineContext()
        self.__dict__.pop(_CONTEXT_ATTRIBUTE, None)
        return context


def has_downstream_consumer() -> bool:
    """Whether a Pipeline that this thread is executing may fine-tune a layer."""
    return any(
        # Inside another step, a search may yet set `pretrain`.
        isinstance(each, LayerConsumer)
        and (each is not step or each.pretrain == "auto")
        for call in find_pipeline_calls(fit_only=False)
        for _, step in reversed(call.pipeline.steps[1:])
        for each in walk_estimators(step)
    )


def _find_context(estimator: Any) -> PipelineContext | None:
    """Extend the inherited context with each Pipeline that is fitting `estimator`."""
    context = vars(estimator).get(_CONTEXT_ATTRIBUTE)
    is_consumer = isinstance(estimator, LayerConsumer)
    for call in find_pipeline_calls(fit_only=True):
        steps = call.pipeline.steps
        # A transformer needs a context only for the sample weights in `params`.
        for index, (_, step) in enumerate(steps if is_consumer or call.params else ()):
            if path := find_path(step, estimator):
                context = _add_pipeline(context or PipelineContext(), call, index, path)
                break
    return None if context is None or _is_empty(context) else context


def _is_empty(context: PipelineContext) -> bool:
    has_upstream = context.layer_step or context.supervised_step
    return not has_upstream and context.sample_mask is None


def _add_pipeline(
    context: PipelineContext, call: PipelineCall, index: int, path: list[Any]
) -> PipelineContext:
    """Add a Pipeline whose step at `index` contains the estimator, along `path`."""
    steps, (*containers, estimator) = call.pipeline.steps, path
    if index < len(steps) - 1 and (sample_mask := _find_sample_mask(call)) is not None:
        context = context._replace(sample_mask=sample_mask)
    if isinstance(estimator, LayerConsumer):
        for name, step in steps[:index]:
            for leaf_name, leaf in _flatten_fitted_steps(name, step):
                context = _add_upstream_step(context, leaf_name, *leaf)
    # A nested Pipeline adds its own steps when it is fitted: a search may replace them.
    if wrappers := [each for each in containers if not isinstance(each, Pipeline)]:
        context = context._replace(is_wrapped=True)
        if not isinstance(path[0], Pipeline):
            description = _describe_step(steps[index][0], *wrappers)
            intermediate_steps = (*context.intermediate_steps, description)
            context = context._replace(intermediate_steps=intermediate_steps)
    return context


def _flatten_fitted_steps(
    name: str, estimator: Any, is_frozen: bool = False
) -> Iterator[tuple[str, Step]]:
    """`flatten_named_steps`, with each search replaced by its best estimator."""
    for step_name, step in flatten_named_steps(name, estimator, is_frozen):
        if hasattr(step.estimator, "best_estimator_"):
            best = step.estimator.best_estimator_
            yield from _flatten_fitted_steps(step_name, best, step.is_frozen)
        else:
            yield step_name, step


def _add_upstream_step(
    context: PipelineContext, name: str, step: Any, is_frozen: bool
) -> PipelineContext:
    description, is_layer = _describe_step(name, step), isinstance(step, LayerSource)
    layer_count = context.adjacent_layer_count + 1 if is_layer else 0
    if layer_count <= 1 and has_layer_output(step):
        context = context._replace(layer_step=description, intermediate_steps=())
    if not is_layer:
        steps = (*context.intermediate_steps, description)
        context = context._replace(intermediate_steps=steps)
    if not is_frozen and leaks_targets(step):
        context = context._replace(supervised_step=description)
    return context._replace(adjacent_layer_count=layer_count)


def _describe_step(name: str, *estimators: Any) -> str:
    return f"{name!r} ({' > '.join(type(each).__name__ for each in estimators)})"


def _find_sample_mask(call: PipelineCall) -> np.ndarray | None:
    """Which rows have a nonzero weight in the last step, unless all or none have."""
    params, last_name = call.params, call.pipeline.steps[-1][0]
    if all("__" in key for key in params):  # metadata routing is off
        params = {
            key.rpartition("__")[2]: value
            for key, value in params.items()
            if key.startswith(f"{last_name}__")
        }
    else:
        router = get_routing_for_object(call.pipeline)
        routed = router.route_params(caller="fit", params=params)
        params = routed.get(last_name, {}).get("fit", {})
    sample_mask = np.asarray(params.get("sample_weight", 1)) != 0
    is_partial = sample_mask.ndim == 1 and 0 < sample_mask.sum() < len(sample_mask)
    return sample_mask if is_partial else None
