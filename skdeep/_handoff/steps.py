"""The structure of a composite estimator: its steps, and what they contain."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.utils import get_tags

from skdeep._engine.layer import Layer


class LayerSource(ABC):
    """A transformer whose weights can be fine-tuned."""

    @abstractmethod
    def _layer(self) -> Layer: ...


class LayerConsumer:
    """An estimator that fine-tunes pretrained layers."""

    pretrain: Any


class Step(NamedTuple):
    estimator: Any
    is_frozen: bool


def flatten_named_steps(
    name: str, estimator: Any, is_frozen: bool = False
) -> Iterator[tuple[str, Step]]:
    """Yield the steps in order, without nesting, freezing or ``"passthrough"``.

    `name` is that of `estimator`. Nested steps are named as in ``set_params``.
    """
    if isinstance(estimator, FrozenEstimator):
        yield from flatten_named_steps(name, estimator.estimator, True)
    elif isinstance(estimator, Pipeline):
        for step_name, step in estimator.steps:
            yield from flatten_named_steps(f"{name}__{step_name}", step, is_frozen)
    elif estimator not in (None, "passthrough"):
        yield name, Step(estimator, is_frozen)


def flatten_steps(estimator: Any) -> list[Step]:
    return [step for _, step in flatten_named_steps("", estimator)]


def get_children(estimator: Any) -> list[Any]:
    """Return the estimators among the parameters of `estimator` that get its input."""
    if isinstance(estimator, LayerSource):
        return []
    try:
        parameters = dict(estimator.get_params(deep=False))
    except AttributeError, TypeError:  # a Pipeline does not require a working one
        return []
    if not parameters.get("passthrough", True):  # stacking: it gets only predictions
        parameters.pop("final_estimator", None)
    if isinstance(estimator, TransformedTargetRegressor):
        parameters.pop("transformer", None)
    return list(_find_estimators(parameters))


def _find_estimators(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _find_estimators(item)
    elif hasattr(value, "fit") and not isinstance(value, type):
        yield value


def walk_estimators(estimator: Any) -> Iterator[Any]:
    """Yield `estimator` and its descendants, depth first."""
    yield estimator
    for child in get_children(estimator):
        yield from walk_estimators(child)


def find_path(step: Any, estimator: Any) -> list[Any]:
    """The estimators from `step` down to `estimator`; empty if absent or frozen."""
    if step is estimator:
        return [step]
    for child in () if isinstance(step, FrozenEstimator) else get_children(step):
        if path := find_path(child, estimator):
            return [step, *path]
    return []


def has_layer_output(step: Any) -> bool:
    """Whether the output of `step` is computed by pretrained layers, even in part."""
    return hasattr(step, "transform") and (
        isinstance(step, LayerSource | LayerConsumer)
        or any(map(has_layer_output, get_children(step)))
    )


def leaks_targets(step: Any) -> bool:
    """Whether fitting `step` lets each row's target shape its output for that row."""
    if isinstance(step, FrozenEstimator | TargetEncoder):  # the latter is cross-fitted
        return False
    if hasattr(step, "fit_resample"):  # over-sampling puts copies on both sides
        return "under_sampling" not in type(step).__module__
    # SelectKBest's tags allow y=None, but scikit-learn's score functions all need y.
    if getattr(step, "_uses_targets", False) or hasattr(step, "score_func"):
        return True
    with suppress(AttributeError):  # a Pipeline does not require tags
        if get_tags(step).target_tags.required:
            return True
    # A predictor inside an imputer is fitted to X, and one inside a selector to y.
    return any(
        leaks_targets(child)
        for child in get_children(step)
        if hasattr(child, "transform") or isinstance(step, SelectorMixin)
    )
