"""Turn a model into records that name no private module of skdeep, and back."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.callback import FitCallback
from sklearn.dummy import DummyClassifier
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import MetadataRequest

from skdeep._handoff.pipeline_context import PipelineContext

_KIND = "__skdeep__"
_NAMES, _ITEMS, _REQUESTS = "names", "items", "requests"
_PUBLIC_MODULES = ("skdeep", "skdeep.expression", "skdeep.distributed")
_ROUTED_METHODS = (
    "fit",
    "partial_fit",
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "score",
    "split",
    "transform",
    "inverse_transform",
)


def to_records(value: Any) -> Any:
    """A copy of `value` that shares its arrays, with records for skdeep's objects."""
    if name := _public_name(type(value)):
        state = _fitted_state(value)
        if "_optimizer" in state:  # momentum and the PCD chain echo training rows
            state["_optimizer"] = {}
        return {_KIND: name, "state": to_records(state)}
    if _is_array_of_names(value):  # skops would write a node for each of them
        return {_KIND: _NAMES, "state": value.astype(str)}
    # skops reads the key False as True, and cannot tell the keys 1 and "1" apart.
    if type(value) is dict and not all(type(key) is str for key in value):
        return {_KIND: _ITEMS, "state": to_records(list(value.items()))}
    if isinstance(value, MetadataRequest):  # its owner is a cycle, which skops follows
        methods = {name: getattr(value, name).requests for name in _ROUTED_METHODS}
        owner = value.owner if type(value.owner) is str else type(value.owner).__name__
        return {_KIND: _REQUESTS, "state": [owner, methods]}
    return _map_parts(to_records, value)


def from_records(value: Any) -> Any:
    if type(value) is not dict or _KIND not in value:
        return _map_parts(from_records, value)
    if value[_KIND] == _NAMES:
        return value["state"].astype(object)
    if value[_KIND] == _ITEMS:
        return dict(from_records(value["state"]))
    if value[_KIND] == _REQUESTS:
        return _metadata_request(*value["state"])
    return _assemble(_public_class(value[_KIND]), from_records(value["state"]))


def _metadata_request(owner: str, methods: dict[str, dict[str, Any]]) -> Any:
    request = MetadataRequest(owner)
    for method, aliases in methods.items():
        for parameter, alias in aliases.items():
            if alias is None:  # add_request would override an automatic request
                getattr(request, method).requests[parameter] = None
            else:
                getattr(request, method).add_request(param=parameter, alias=alias)
    return request


def _map_parts(convert: Callable[[Any], Any], value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(convert, value))
    if isinstance(value, dict):
        parts = value.copy() if type(value) is dict else type(value)()
        parts.update({key: convert(part) for key, part in value.items()})
        return parts
    if isinstance(value, np.ma.MaskedArray) and value.dtype == object:
        return np.ma.MaskedArray(_map_parts(convert, value.data), value.mask)
    if isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1:
        return np.fromiter(map(convert, value), object, len(value))
    # A search's default scorer holds the estimator.
    if isinstance(value, BaseEstimator | get_default_scorer_type()):
        return _assemble(type(value), convert(_fitted_state(value)))
    return value


@cache
def get_default_scorer_type() -> type:
    """Return the class of the scorer that calls an estimator's own `score`."""
    return type(check_scoring(DummyClassifier()))


def _fitted_state(estimator: Any) -> dict[str, Any]:
    return {k: v for k, v in vars(estimator).items() if not _is_transient(v)}


def _is_transient(value: Any) -> bool:
    """Whether `value` is an estimator's callbacks, or the context of one fit."""
    if isinstance(value, PipelineContext):
        return True
    first = value[0] if isinstance(value, Sequence) and len(value) else None
    return isinstance(first, FitCallback)


def _assemble(cls: type, state: dict[str, Any]) -> Any:
    estimator: Any = object.__new__(cls)
    vars(estimator).update(state)
    return estimator


def _is_array_of_names(value: Any) -> bool:
    return (
        type(value) is np.ndarray
        and value.dtype == object
        and all(type(item) is str for item in value.flat)
    )


def _public_estimators() -> dict[str, type]:
    return {
        f"{module.__name__}.{name}": member
        for module in map(import_module, _PUBLIC_MODULES)
        for name, member in vars(module).items()
        if name in module.__all__
        and isinstance(member, type)
        and issubclass(member, BaseEstimator)
    }


def _public_name(cls: type) -> str | None:
    if not cls.__module__.startswith("skdeep."):
        return None
    for name, member in _public_estimators().items():
        if member is cls:
            return name
    raise TypeError(
        f"The model holds a {cls.__name__}, which cannot be saved. If that is a "
        "layer's output, it carries the layer's input: keep np.asarray of it."
    )


def _public_class(name: str) -> type:
    known = _public_estimators()
    if name not in known:
        raise LookupError(f"this version of skdeep has no estimator {name!r}")
    return known[name]
