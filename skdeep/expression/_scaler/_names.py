"""Match the columns of a data frame to the genes of the training data."""

from collections import Counter
from typing import Any

import numpy as np


def gene_names(X: Any) -> np.ndarray | None:
    """A frame's column labels as text. Entrez IDs are names; 0, 1, 2... are not."""
    if not hasattr(X, "columns"):
        return None
    labels = list(X.columns)
    if labels == list(range(len(labels))):
        return None
    return np.array([str(label) for label in labels], dtype=object)


def without_names(X: Any) -> Any:
    """A pandas frame with numbered columns: scikit-learn refuses repeated names."""
    return X.set_axis(range(X.shape[1]), axis=1) if _is_pandas_frame(X) else X


def bare_values(X: Any) -> Any:
    """Spare a plain pandas frame scikit-learn's check of every single column."""
    if _is_pandas_frame(X) and all(isinstance(d, np.dtype) for d in set(X.dtypes)):
        return X.to_numpy()
    return without_names(X)


def _is_pandas_frame(X: Any) -> bool:
    return hasattr(X, "iloc") and hasattr(X, "columns")


def locate(wanted: np.ndarray, trained: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Where each wanted gene is in ``given``: -1 if it is absent or ambiguous."""
    positions = {name: position for position, name in enumerate(given)}
    for names in (trained, given):
        positions.update({name: -1 for name, n in Counter(names).items() if n > 1})
    return np.array([positions.get(name, -1) for name in wanted])


def list_some(names: np.ndarray, limit: int = 10) -> str:
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
