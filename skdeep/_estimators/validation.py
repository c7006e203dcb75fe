"""Input in the form that the kernels read."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.validation import check_array, validate_data

from skdeep._engine.inputs import PASS_COST, Matrix
from skdeep._engine.threads import in_parallel
from skdeep._handoff.carrier import Features, PicklableFeatures

FLOATS = (np.float64, np.float32)
_FLOAT_DTYPES = set(map(np.dtype, FLOATS))
MAX_WEIGHTS = 2**30
ROUNDING = 1e-6  # by which scalers overshoot [0, 1]


def validate(
    estimator: BaseEstimator, X: Any, reset: bool, dtype: Any = FLOATS
) -> Matrix:
    """Check `X`, and record or compare the number and the names of its features."""
    if _is_ready(X, dtype):
        names = hasattr(estimator, "feature_names_in_")
        if reset or names or X.shape[1] != estimator.n_features_in_:
            validate_data(estimator, X, reset=reset, skip_check_array=True)
        return np.asarray(X)
    if not reset:
        check_column_order(X, getattr(estimator, "feature_names_in_", ()))
    options = {"accept_sparse": "csr", "dtype": dtype, "order": "C"}
    if not _is_float_frame(X):
        return _canonical(validate_data(estimator, X, reset=reset, **options))
    # scikit-learn would inspect the columns one by one, which outlasts a wide fit.
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    return check_array(X.to_numpy(), estimator=estimator, input_name="X", **options)


def _is_ready(X: Any, dtype: Any) -> bool:
    """Whether `X` is valid as it stands. The full check outlasts predicting a row."""
    return (
        type(X) in (np.ndarray, Features, PicklableFeatures)
        and X.ndim == 2
        and X.dtype in (dtype if dtype is FLOATS else (dtype,))
        and X.flags.c_contiguous
        and X.size > 0
        and all(
            in_parallel(lambda rows: _is_finite(X, rows), len(X), X.size * PASS_COST)
        )
    )


def _is_finite(X: np.ndarray, rows: slice) -> bool:
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.isfinite(np.asarray(X)[rows].sum()))


def _is_float_frame(X: Any) -> bool:
    return (
        hasattr(X, "iloc") and X.ndim == 2 and set(X.dtypes.to_numpy()) <= _FLOAT_DTYPES
    )


def require_target(estimator: BaseEstimator, y: Any) -> None:
    if y is None and get_tags(estimator).target_tags.required:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")


def check_column_order(X: Any, expected: Sequence[str]) -> None:
    """scikit-learn's own check, but for naming the columns that are out of place."""
    found = np.asarray(getattr(X, "columns", ()), object)
    if found.shape != np.shape(expected):
        return
    moved = np.flatnonzero(found != expected)
    if len(moved) and set(found) == set(expected):
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            "Feature names must be in the same order as they were in fit.\n"
            + "".join(f"- {found[i]} is where {expected[i]} was\n" for i in moved[:5])
            + "- ...\n" * (len(moved) > 5)
        )


def as_matrix(X: Any, dtype: Any = FLOATS) -> Matrix:
    return _canonical(check_array(X, accept_sparse="csr", dtype=dtype, order="C"))


def _canonical(X: Matrix) -> Matrix:
    if not sparse.issparse(X):
        return X
    # Without their signs, negative indices are the largest.
    if X.indices.view(f"u{X.indices.itemsize}").max(initial=0) >= X.shape[1]:
        raise ValueError("The sparse matrix has column indices outside its shape.")
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def is_in_unit_range(X: Matrix, slack: float = ROUNDING) -> bool:
    if X[:1].min() < -slack or X[:1].max() > 1 + slack:  # which settles most data
        return False
    values = X.data if sparse.issparse(X) else X.reshape(-1)
    ranges = in_parallel(
        lambda part: (values[part].min(initial=0), values[part].max(initial=0)),
        len(values),
        len(values) * PASS_COST,
    )
    low, high = np.min(ranges), np.max(ranges)
    # Tiny values of both signs are no probabilities, although they are near zero.
    return bool(high <= 1 + slack and low >= -slack * high)


def stack_rows(first: Matrix, second: Matrix) -> Matrix:
    if sparse.issparse(first) or sparse.issparse(second):
        return sparse.vstack([sparse.csr_array(first), sparse.csr_array(second)], "csr")
    return np.vstack([first, second])


def select_rows(X: Any, y: Any, rows: np.ndarray) -> tuple[Any, Any]:
    """Return the rows of `X` and `y` at the indices `rows`. `y` may be None."""
    X, y = indexable(X, y)
    return _safe_indexing(X, rows), None if y is None else _safe_indexing(y, rows)


def apply_sample_mask(X: Any, y: Any, mask: np.ndarray | None) -> tuple[Any, Any]:
    """Apply a boolean `mask` of shape (n_samples,) to `X` and `y`, if it fits them."""
    if mask is None or len(mask) != (X.shape[0] if hasattr(X, "shape") else len(X)):
        return X, y
    return select_rows(X, y, np.flatnonzero(mask))


def check_size(widths: list[int]) -> None:
    """Refuse a network that is far too large, before any of it is allocated."""
    n_weights = sum(int(a) * int(b) for a, b in pairwise(widths))
    if n_weights > MAX_WEIGHTS:
        raise ValueError(
            f"Layers of widths {widths} have {n_weights:,} weights, and the limit is "
            f"{MAX_WEIGHTS:,}. Use fewer units or features."
        )


def check_sample_weight(sample_weight: Any, n_samples: int) -> np.ndarray:
    if sample_weight is None or np.isscalar(sample_weight):
        sample_weight = np.full(
            n_samples, 1.0 if sample_weight is None else sample_weight
        )
    weights = check_array(
        sample_weight,
        dtype=np.float64,
        ensure_2d=False,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weights.shape != (n_samples,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, for {n_samples} samples."
        )
    if not weights.any():
        raise ValueError("All the sample weights are zero.")
    return weights
