"""Class labels and their weights."""

from typing import Any

import numpy as np
from numpy.dtypes import StringDType
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

MAX_CLASSES = 10_000


def is_missing(label: Any) -> bool:
    return not isinstance(label, str) and str(label) in ("None", "nan", "<NA>")


def convert_strings(y: Any) -> Any:
    """`y`, with StringDType cast to object and its missing entries to None.

    scikit-learn rejects StringDType, which is the dtype of strings in Zarr 3.
    """
    if isinstance(getattr(y, "dtype", None), StringDType):
        return np.asarray(y).astype(StringDType(na_object=None)).astype(object)
    return y


def read_labels(y: Any) -> np.ndarray:
    """`y` as a 1-D array without missing labels."""
    return _present(column_or_1d(y))


def check_labels(y: Any) -> np.ndarray:
    y = _present(column_or_1d(y, warn=True))
    check_array(y, dtype=None, ensure_2d=False, input_name="y")
    check_classification_targets(y)
    return y


def _present(y: np.ndarray) -> np.ndarray:
    if (y := convert_strings(y)).dtype == object:
        missing = [row for row, label in enumerate(y) if is_missing(label)]
        if missing:
            raise ValueError(
                f"y has {len(missing)} missing labels, the first in row {missing[0]}."
            )
    return y


def learn_classes(
    y: np.ndarray, given: Any, known: np.ndarray | None, is_partial: bool
) -> np.ndarray:
    """The classes of a fit. `known` are those of the fit that it continues."""
    given = None if given is None else read_labels(given)
    if known is not None:
        if given is not None and not np.array_equal(np.unique(given), known):
            raise ValueError(
                f"classes={given!r} differs from the first call's: {known!r}."
            )
        return known
    if is_partial and given is None:
        raise ValueError("classes must be passed on the first call to partial_fit.")
    classes = np.unique(y if given is None else given)
    if not 2 <= len(classes) <= MAX_CLASSES:
        found = "only one class" if len(classes) == 1 else f"{len(classes):,} classes"
        raise ValueError(f"y has {found}, and needs from 2 to {MAX_CLASSES:,}.")
    return classes


def one_hot(y: Any, classes: np.ndarray) -> np.ndarray:
    y = read_labels(y)
    is_class = y[:, None] == classes
    if not (is_known := is_class.any(axis=1)).all():
        unknown = list(dict.fromkeys(y[~is_known].tolist()))
        raise ValueError(f"The labels {unknown} are not among {classes.tolist()}.")
    return is_class


def class_weights(
    class_weight: Any, classes: np.ndarray, totals: np.ndarray
) -> np.ndarray:
    """Each class's weight. `totals` holds the summed weight of its samples."""
    if isinstance(class_weight, str):
        return totals.mean() / np.where(totals > 0, totals, np.inf)
    # scikit-learn's own function reads the label "1" as the number 1.
    given = class_weight or {}
    labels = classes.tolist()
    unknown = [label for label in given if label not in labels]
    if unknown and any(label not in given for label in labels):
        raise ValueError(f"class_weight names {unknown}, which are not among {labels}.")
    weights = np.array([given.get(label, 1.0) for label in labels], np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"class_weight must be finite and at least 0. Got {given}.")
    return weights
