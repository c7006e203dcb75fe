"""Figures in words, for the terminal and the report."""

import re
from typing import Any

from scipy.stats import binom

from skdeep.expression._study.scores import Interval

METRIC_NAMES = {
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "macro_f1": "Macro F1",
    "auroc": "AUROC",
}
_CONTROL = re.compile(
    r"normal|control|healthy|untreated|wild|^(wt|ctrl?)$", re.IGNORECASE
)
SCALE_NAMES = {
    "counts": "counts. Each sample was divided by its size, and logged",
    "linear": "intensities or rates. Each sample was divided by its size, and logged",
    "log": "logarithms or z-scores, and were not logged again",
}


def interval(score: Interval, sign: str = "") -> str:
    value, low, high = (
        f"{score[key]:{sign}z.3f}".replace("-", "−").replace("+0.000", "0.000")
        for key in ("value", "low", "high")
    )
    return f"{value} ({low} to {high})"


def verdict(metrics: dict[str, Any]) -> str:
    scores = metrics["scores"]
    ours, gap = (
        scores[name]["balanced_accuracy"] for name in ("network", "difference")
    )
    chance, n_units = 1 / len(metrics["classes"]), _count_units(metrics)
    # The bootstrap alone is too bold on a handful of samples or groups.
    by_luck = binom.sf(round(ours["value"] * n_units) - 1, n_units, chance)
    if ours["low"] <= chance or by_luck > 0.01:
        return "The network is not clearly better than guessing."
    is_clear = metrics["difference_p_value"] < 0.05
    if is_clear and gap["low"] > 0:
        return "The network is better than guessing, and than logistic regression."
    if is_clear and gap["high"] < 0:
        return "The network is better than guessing, but logistic regression beats it."
    return (
        "The network is better than guessing. These samples show no clear difference "
        "between it and logistic regression."
    )


def caveat(metrics: dict[str, Any]) -> str:
    """For a perfect score, the exact binomial bound that the bootstrap cannot give."""
    if metrics["scores"]["network"]["accuracy"]["value"] < 1:
        return ""
    n_units, units = (
        _count_units(metrics),
        "groups" if metrics["n_groups"] else "samples",
    )
    return (
        f"With no error, the intervals shrink to a point. Yet {n_units:,} {units} "
        f"still allow a true accuracy as low as {0.025 ** (1 / n_units):.1%}."
    )


def control(classes: list[str]) -> str | None:
    """Of two classes, whose markers mirror each other, the one not to list."""
    return (
        next(filter(_CONTROL.search, classes), classes[0])
        if len(classes) == 2
        else None
    )


def _count_units(metrics: dict[str, Any]) -> int:
    return metrics["n_groups"] or metrics["n_samples"]
