"""The layers that are given as ``pretrain=``."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from skdeep._handoff.steps import LayerSource, Step, flatten_steps, walk_estimators


def split(pretrain: Any) -> tuple[list[Step], list[Step]]:
    """The fixed preprocessing in `pretrain`, and the run of layers that ends it."""
    steps = flatten_steps(pretrain)
    first = len(steps)
    while first and isinstance(steps[first - 1].estimator, LayerSource):
        first -= 1
    return steps[:first], steps[first:]


def check_preprocessing(steps: list[Step]) -> None:
    for estimator, _ in steps:
        name = type(estimator).__name__
        if any(isinstance(each, LayerSource) for each in walk_estimators(estimator)):
            raise ValueError(
                f"pretrain has a layer that cannot be fine-tuned, in its step {name}: "
                "only layers may follow a layer, and none may sit inside another "
                "step. Move the other steps ahead of the layers."
            )
        if not hasattr(estimator, "transform"):
            raise ValueError(f"pretrain must hold transformers, but it has a {name}.")


def get_memories(pretrain: Any, memory: Any = None) -> dict[int, Any]:
    """Map the id of each cached step to the `memory` of its nearest Pipeline."""
    if not isinstance(pretrain, Pipeline):
        return {} if memory is None else {id(pretrain): memory}
    memories: dict[int, Any] = {}
    for _, step in pretrain.steps:
        memories |= get_memories(step, pretrain.memory or memory)
    return memories


def seed(steps: list[Step], rng: np.random.Generator) -> None:
    """Give a seed to each step that will be fitted and has none."""
    for estimator, is_frozen in steps:
        if not is_frozen and getattr(estimator, "random_state", 0) is None:
            estimator.set_params(random_state=int(rng.integers(2**31)))


def settings(pretrain: Any) -> list[str]:
    """Each step's name and plain parameters, as far as they shape a fit."""
    steps = [] if isinstance(pretrain, str) else flatten_steps(pretrain)
    return [
        f"{type(step).__name__}.{name}="
        f"{float(value) if isinstance(value, Real) else value}"
        for step, _ in steps
        for name, value in getattr(step, "get_params", dict)().items()
        if isinstance(value, str | Real | None)
        and not name.endswith(("random_state", "verbose"))
    ]
