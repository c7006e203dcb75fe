"""Scores of held-out predictions, with bootstrap intervals.

A resample is a row of weights, so that a few products score hundreds at once.
"""

import numpy as np
from scipy import sparse

from .training import Predictions

METRICS = ("balanced_accuracy", "accuracy", "macro_f1", "auroc")
N_RESAMPLES = 2000
_BLOCK = 100

type Interval = dict[str, float]


def weighted_scores(
    y: np.ndarray, found: Predictions, weights: np.ndarray
) -> np.ndarray:
    """Resamples x `METRICS`. Means over classes skip those without samples."""
    truth = y[:, None] == found.classes
    called = found.labels[:, None] == found.classes
    sizes, calls, hits = (weights @ part for part in (truth, called, truth & called))
    total = weights.sum(axis=1, keepdims=True)
    probabilities = np.nan_to_num(found.probabilities, nan=1 / len(found.classes))
    wins = [
        _wins(*columns, weights)
        for columns in zip(probabilities.T, truth.T, strict=True)
    ]

    def mean_ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
        counts = (sizes > 0) & (below > 0)
        with np.errstate(invalid="ignore"):
            return np.sum(above / below, axis=1, where=counts) / counts.sum(axis=1)

    return np.column_stack(
        [
            mean_ratio(hits, sizes),
            hits.sum(axis=1) / total[:, 0],
            mean_ratio(2 * hits, sizes + calls),
            mean_ratio(np.transpose(wins), sizes * (total - sizes)),
        ]
    )


def _wins(score: np.ndarray, is_member: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The pairs in which a member outscores another sample; a tie counts half."""
    levels = np.unique(score, return_inverse=True)[1]
    at_level = sparse.csr_array((np.ones(len(score)), (np.arange(len(score)), levels)))
    members, others = ((weights * side) @ at_level for side in (is_member, ~is_member))
    return np.sum(members * (others.cumsum(axis=1) - others / 2), axis=1)


def bootstrap(
    y: np.ndarray, ours: Predictions, theirs: Predictions, units: np.ndarray, seed: int
) -> dict[str, dict[str, Interval]]:
    """95% percentile intervals, from the same draws of `units` for both models."""
    codes = np.unique(units, return_inverse=True)[1]
    n_units, rng = codes.max() + 1, np.random.default_rng(seed)

    def score(weights: np.ndarray) -> np.ndarray:
        a, b = (weighted_scores(y, found, weights) for found in (ours, theirs))
        return np.array([a, b, a - b])

    def draw() -> np.ndarray:
        counts = rng.multinomial(n_units, np.full(n_units, 1 / n_units), _BLOCK)
        # By this trace, a rare class that was not drawn keeps its observed recall.
        return counts[:, codes] + 1e-9

    values = score(np.ones((1, len(y))))[:, 0]
    draws = np.hstack([score(draw()) for _ in range(N_RESAMPLES // _BLOCK)])
    low, high = np.nanquantile(draws, [0.025, 0.975], axis=1)
    return {
        model: {
            metric: {"value": values[i, j], "low": low[i, j], "high": high[i, j]}
            for j, metric in enumerate(METRICS)
        }
        for i, model in enumerate(["network", "baseline", "difference"])
    }


def difference_p_value(
    y: np.ndarray, ours: Predictions, theirs: Predictions, units: np.ndarray, seed: int
) -> float:
    """Of the gap in balanced accuracy, by swapping the two models within `units`."""
    _, classes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    leads = ((ours.labels == y) * 1.0 - (theirs.labels == y)) / sizes[classes]
    leads = np.bincount(np.unique(units, return_inverse=True)[1], leads)
    leads, rng = leads[leads != 0], np.random.default_rng(seed)
    gaps = [rng.choice([-1, 1], len(leads)) @ leads for _ in range(N_RESAMPLES)]
    n_as_large = np.sum(np.abs(gaps) >= abs(leads.sum()) - 1e-9)
    return (n_as_large + 1) / (N_RESAMPLES + 1)


def count_pairs(
    a: np.ndarray, rows: np.ndarray, b: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """How often each of `rows` in `a` goes with each of `columns` in `b`."""
    return (rows[:, None] == a).astype(int) @ (b[:, None] == columns)
