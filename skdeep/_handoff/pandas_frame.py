"""The carrier under ``set_output(transform="pandas")``."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd

from skdeep._handoff.carrier import Carrier


def _select_by_label(method: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a `method` that returns some of a frame's rows under their own labels."""

    @wraps(method)
    def select_rows(frame: DataFrame, *args: Any, **kwargs: Any) -> Any:
        selected = method(frame, *args, **kwargs)
        if kwargs.get("ignore_index"):
            return selected
        return frame._attach_by_label(selected)

    return select_rows


def _depends_on_values(key: Any) -> bool:
    """Whether `key` has a function of the frame, or a ``pd.col`` expression."""
    return any(map(callable, key if isinstance(key, tuple) else [key]))


class DataFrame(Carrier, pd.DataFrame):
    """Whatever pandas derives from it is a plain frame, but for a selection of rows.

    imbalanced-learn knows a frame by this class name.
    """

    _metadata = ["_lineage", "_is_lineage_dropped"]

    def _has_whole_rows(self, selected: Any) -> bool:
        is_frame = isinstance(selected, pd.DataFrame)
        return is_frame and selected.columns.equals(self.columns)

    def _attach_by_label(self, selected: Any) -> Any:
        """Attach the lineage of the rows that have the labels of `selected`."""
        if self.index.is_unique and self._has_whole_rows(selected):
            rows = self.index.get_indexer(selected.index)
            if (rows >= 0).all():
                return self._attach_rows(pd.DataFrame(selected), rows)
        return selected

    def _select(self, pick: Callable[[pd.DataFrame], Any]) -> Any:
        plain = pd.DataFrame(self)
        selected = pick(plain)
        if not self._has_whole_rows(selected):
            return selected
        # Labels may repeat, so the same selection is made from the rows' positions.
        positions = np.broadcast_to(np.arange(len(self))[:, None], self.shape)
        rows = pick(pd.DataFrame(positions, self.index, self.columns, copy=False))
        return self._attach_rows(selected, rows.iloc[:, 0].to_numpy())

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, pd.DataFrame):
            return super().__getitem__(key)
        if _depends_on_values(key):
            return self._attach_by_label(super().__getitem__(key))
        return self._select(lambda frame: frame[key])

    def take(self, *args: Any, **kwargs: Any) -> Any:
        return self._select(lambda frame: frame.take(*args, **kwargs))

    def head(self, n: int = 5) -> Any:
        return self._select(lambda frame: frame.head(n))

    def tail(self, n: int = 5) -> Any:
        return self._select(lambda frame: frame.tail(n))

    drop = _select_by_label(pd.DataFrame.drop)
    drop_duplicates = _select_by_label(pd.DataFrame.drop_duplicates)
    dropna = _select_by_label(pd.DataFrame.dropna)
    filter = _select_by_label(pd.DataFrame.filter)
    nlargest = _select_by_label(pd.DataFrame.nlargest)
    nsmallest = _select_by_label(pd.DataFrame.nsmallest)
    reindex = _select_by_label(pd.DataFrame.reindex)
    sort_index = _select_by_label(pd.DataFrame.sort_index)
    sort_values = _select_by_label(pd.DataFrame.sort_values)
    truncate = _select_by_label(pd.DataFrame.truncate)

    @property
    def iloc(self) -> _Indexer:
        return _Indexer(self, "iloc")

    @property
    def loc(self) -> _Indexer:
        return _Indexer(self, "loc")

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduce_with(pd.DataFrame(self))


class _Indexer:
    """pandas's own indexer, with `DataFrame._select` around what it reads."""

    def __init__(self, frame: DataFrame, name: str) -> None:
        self._frame, self._name = frame, name
        self._own = getattr(pd.DataFrame, name).fget(frame)

    def __getitem__(self, key: Any) -> Any:
        if _depends_on_values(key):
            return self._frame._attach_by_label(self._own[key])
        return self._frame._select(lambda frame: getattr(frame, self._name)[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        self._own[key] = value

    def __call__(self, axis: Any = None) -> Any:
        return self._own(axis)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)
