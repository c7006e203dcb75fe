"""The arrays and frames that carry a lineage through a stock Pipeline."""

import re
import sys
from functools import cache
from importlib import import_module
from typing import Any, NoReturn

import numpy as np

from skdeep._handoff.lineage import Lineage

_LAYER_COLUMN = re.compile(r"(^|__)(rbm|autoencoder)transformer\d+$")


class Carrier:
    """A layer's output. Without a lineage, it was derived from one."""

    shape: Any
    _lineage: Lineage | None = None
    _is_lineage_dropped = False  # by pickling this output, or one that led to it

    def _attach_rows(self, selected: Any, rows: Any) -> Any:
        """Make `selected`, which holds `rows` of this output, their carrier."""
        lineage = self._lineage
        # A frame can grow or shrink in place.
        if lineage is None or len(lineage.input_checksums) != self.shape[0]:
            return attach(selected, None, self._is_lineage_dropped)
        return attach(selected, lineage.select(rows))

    def _reduce_with(self, values: Any) -> tuple[Any, ...]:
        """Pickle `values`. The lineage holds the input rows, so it is left out."""
        lineage = self._lineage
        if lineage is not None and lineage.is_picklable:
            return attach, (values, lineage)
        return attach, (values, None, lineage is not None or self._is_lineage_dropped)


class MarkedArray(np.ndarray):
    """Prints as a plain array, and arithmetic on it gives one."""

    def __array_wrap__(
        self, array: np.ndarray, context: Any = None, return_scalar: bool = False
    ) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class Features(Carrier, MarkedArray):
    """An array that keeps its lineage when rows are selected, and only then."""

    def __getitem__(self, key: Any) -> Any:
        selected = super().__getitem__(key)
        if _selects_rows(key) and self.ndim == selected.ndim == 2:
            return self._attach_rows(
                selected, key[0] if isinstance(key, tuple) else key
            )
        return selected

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return self._reduce_with(np.asarray(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return self.__reduce_ex__(None)


class PicklableFeatures(Features):
    """An array whose lineage is pickled.

    joblib hashes an array by its class and values, so this class keeps such an array
    from sharing a cache entry with one whose lineage is dropped.
    """


def _selects_rows(key: Any) -> bool:
    """Whether an index picks rows, and all the columns in order."""
    if not isinstance(key, tuple):
        return key is not None
    is_whole = (
        part is Ellipsis or (isinstance(part, slice) and part == slice(None))
        for part in key[1:]
    )
    return len(key) > 0 and key[0] is not None and all(is_whole)


@cache
def _register_with_dask() -> None:
    """Make Dask pickle these arrays: its own serializer sends only the values."""

    def defer_to_pickle(array: Features) -> NoReturn:
        raise NotImplementedError

    registry = import_module("distributed.protocol").dask_serialize
    registry.register((Features, PicklableFeatures), defer_to_pickle)


def attach(output: Any, lineage: Lineage | None, is_dropped: bool = False) -> Any:
    """Make an array, or a frame from `set_output`, the carrier of `lineage`."""
    if isinstance(output, np.ndarray):
        if "distributed.protocol" in sys.modules:
            _register_with_dask()
        is_picklable = lineage is not None and lineage.is_picklable
        carrier = output.view(PicklableFeatures if is_picklable else Features)
    else:
        library = type(output).__module__.partition(".")[0]  # pandas or polars
        carrier = import_module(f"skdeep._handoff.{library}_frame").DataFrame(output)
    carrier._lineage, carrier._is_lineage_dropped = lineage, is_dropped
    return carrier


def is_derived_from_layer(X: Any) -> bool:
    """Whether `X` is marked as a layer's output: by its class, or its column names."""
    columns = map(str, getattr(X, "columns", ()))
    return isinstance(X, Carrier) or any(map(_LAYER_COLUMN.search, columns))


def is_lineage_dropped(X: Any) -> bool:
    return isinstance(X, Carrier) and X._is_lineage_dropped
