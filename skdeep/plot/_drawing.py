"""What the displays share."""

import math
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from skdeep._estimators.labels import convert_strings

# Okabe and Ito's palette, then further hues; markers keep more classes apart.
COLORS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#5d3a9b", "#8c6d31", "#333333", "#9acd32"),
)
MARKERS = "os^DvP<X>"
_LONGEST_NAME = 36


def pyplot() -> Any:
    try:
        return import_module("matplotlib.pyplot")
    except ModuleNotFoundError as error:
        raise ImportError(
            "Plots need matplotlib, which comes with skdeep's 'plot' extra."
        ) from error


def axes_or_new(ax: Any, size: tuple[float, float], n_panels: int = 1) -> Any:
    if ax is not None:
        return ax
    return pyplot().subplots(1, n_panels, figsize=size, layout="constrained")[1]


def encode_classes(y: Any) -> tuple[np.ndarray, np.ndarray]:
    y = column_or_1d(convert_strings(y))
    return np.unique(y.astype(str) if y.dtype == object else y, return_inverse=True)


def class_color(code: int) -> str:
    return COLORS[code % len(COLORS)]


def plain_text(name: Any) -> str:
    """A name that fits, and that matplotlib will not read as a formula."""
    text = "".join(c if c.isprintable() else " " for c in str(name))
    if len(text) > _LONGEST_NAME:
        text = f"{text[: _LONGEST_NAME - 11]}…{text[-10:]}"
    return text.replace("$", r"\$")


def side_legend(ax: Any, handles: list[Any], names: np.ndarray, **style: Any) -> None:
    ax.legend(
        handles,
        [plain_text(name) for name in names],
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        fontsize="small",
        ncols=math.ceil(len(names) / 20),
        **style,
    )
