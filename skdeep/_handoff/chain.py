"""The layers that arrive through a Pipeline, in the lineage of the input."""

from typing import Any

import numpy as np

from skdeep._engine.inputs import Matrix
from skdeep._engine.layer import Layer, forward
from skdeep._handoff.carrier import Carrier, is_derived_from_layer, is_lineage_dropped
from skdeep._handoff.lineage import Lineage
from skdeep._handoff.pipeline_context import PipelineContext

_FIXED_FEATURES = "To use their output as fixed features, set pretrain=None."


def intact_lineage(X: Any, values: Matrix) -> Lineage | None:
    """The lineage of `X`, which validates to `values`, unless something changed it."""
    lineage = X._lineage if isinstance(X, Carrier) else None
    if lineage is None:
        return None
    # Validation may have rounded the values to the precision of another layer.
    is_exact = np.can_cast(lineage.dtype, values.dtype)
    return lineage if lineage.describes(values if is_exact else np.asarray(X)) else None


def _describe_broken_chain(X: Any, name: str, context: PipelineContext) -> str:
    if is_lineage_dropped(X):
        return (
            f"{name} cannot reach the pretrained layers: their output was pickled, "
            "as for n_jobs or a cache, and a pickle omits their input. To fine-tune "
            f"the layers, call them and {name} through one Pipeline. To use their "
            "output as fixed features, pass np.asarray of it, or set pretrain=None."
        )
    if context.layer_step in context.intermediate_steps:
        return (
            f"{name} cannot reach the pretrained layers inside step "
            f"{context.layer_step}. To fine-tune layers, make them steps of the "
            f"Pipeline, directly upstream of {name}. {_FIXED_FEATURES}"
        )
    layers, step = "the pretrained layers", "a step between them and it"
    if context.layer_step:
        layers += f" from step {context.layer_step}"
        if context.intermediate_steps:
            step = "step " + " or ".join(context.intermediate_steps)
    return (
        f"{name} cannot reach {layers}: {step} has copied or changed their output. To "
        "fine-tune the layers, move that step upstream of them or, if it is a "
        f"meta-estimator, wrap the whole Pipeline in it. {_FIXED_FEATURES}"
    )


def _checked_lineage(
    X: Any, values: Matrix, name: str, context: PipelineContext
) -> Lineage:
    lineage = intact_lineage(X, values)
    if lineage is None or len(lineage.layers) < context.adjacent_layer_count:
        raise ValueError(_describe_broken_chain(X, name, context))
    if not lineage.has_intact_inputs():
        raise ValueError(
            f"The input of the pretrained layers was changed in place before their "
            f"output reached {name}. Transform it again."
        )
    return lineage


def receive(
    X: Any, values: Matrix, name: str, context: PipelineContext
) -> tuple[Matrix, tuple[Layer, ...]]:
    """The first layer's input and the layers, at fit. Plain input brings none."""
    if not (context.layer_step or is_derived_from_layer(X)):
        return values, ()
    lineage = _checked_lineage(X, values, name, context)
    return lineage.inputs, lineage.layers


def receive_again(X: Any, values: Matrix, name: str, digests: list[str]) -> Matrix:
    """The input of the layers with these `digests`, which `X` must have come from."""
    lineage = _checked_lineage(X, values, name, PipelineContext())
    require_same(lineage.digests, digests, name)
    # A sampler ends the chain at fit, and is skipped later.
    earlier = lineage.layers[: -len(digests)]
    return forward(lineage.inputs, (layer.encoder for layer in earlier))


def require_same(arrived: list[str], expected: list[str], name: str) -> None:
    if expected and arrived[-len(expected) :] != expected:
        raise ValueError(
            f"The layers upstream of {name} have changed since it was fitted. Fit it "
            "afresh, or keep them as they are by wrapping each in FrozenEstimator."
        )
