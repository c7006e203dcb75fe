"""Refuse new samples that are on a scale which normalisation cannot undo.

Each sample is judged alone, against the range of the training samples, with margins
wide enough for the odd sample of the same study.
"""

import numpy as np

from ._normalize import LARGEST_LOG
from ._table import Table


def refuse(bad: np.ndarray, reason: str) -> None:
    if bad.any():
        rows = np.flatnonzero(bad)
        shown = ", ".join(map(str, rows[:5])) + (", ..." if len(rows) > 5 else "")
        raise ValueError(
            f"{len(rows)} of {len(bad)} samples (rows {shown}) {reason}. Give them "
            "the same genes and scale as the training data, or fit GeneScaler again."
        )


def describe(table: Table) -> np.ndarray:
    """Traits x samples: peak, any fractions, share negative, share seen, unevenness."""
    values = table.values
    if table.is_sparse:
        peak = abs(table.X).max(axis=1).toarray().ravel()
    else:
        peak = np.maximum(values.max(axis=1), -values.min(axis=1))
    n_observed = table.observed_sums(np.ones(table.n_genes))
    return np.array(
        [
            peak,
            table.sample_sums(values != np.rint(values)) > 0,
            table.sample_sums(values < 0) / np.maximum(n_observed, 1),
            n_observed / table.n_genes,
            _unevenness(table),
        ]
    )


def _unevenness(table: Table) -> np.ndarray:
    """The squared CV of the nonzero values' roots: small for logs, in any unit."""
    sizes = np.abs(table.values)
    squares = table.sample_sums(sizes) * table.sample_sums(sizes > 0)
    roots = table.sample_sums(np.sqrt(sizes, out=sizes))
    return np.divide(squares, roots**2, out=np.ones_like(roots), where=roots > 0) - 1


def check_published_values(table: Table, scale: str, trained: np.ndarray) -> None:
    """Compare with ``trained``, the lowest and highest traits seen in training."""
    peak, fractions, negatives, observed, unevenness = describe(table)
    low_peak, all_fractions, low_negatives, low_observed, low_unevenness = trained[0]
    high_peak, any_fractions, _, _, high_unevenness = trained[1]
    refuse(observed < low_observed / 4, "have hardly any values that are not missing")

    if scale != "log":
        logged = (peak <= LARGEST_LOG) & (fractions > 0)
        if any_fractions and low_peak <= 2 * LARGEST_LOG:  # so was the training data
            logged &= unevenness < low_unevenness / 3
        refuse(logged, f"look logged, but GeneScaler was fitted with scale {scale!r}")
        return

    unlogged = np.zeros(table.n_samples, dtype=bool)
    if all_fractions:
        unlogged |= (peak > 0) & (fractions == 0)
    if low_negatives > 0.25:
        unlogged |= negatives == 0
    limit = 3 * high_peak
    if peak.max() > limit:
        n_beyond = table.sample_sums(np.abs(table.values) > limit)
        unlogged |= n_beyond > 2 + table.sample_sums(table.values != 0) / 1000
        # A stray value or two must not upset the normalisation of the other genes.
        np.clip(table.values, -limit, limit, out=table.values)
        unevenness = _unevenness(table)
    unlogged |= unevenness > 3 * high_unevenness + 0.1
    refuse(
        unlogged,
        "look like counts or intensities, but GeneScaler was fitted with scale 'log'",
    )


def check_correlation(correlation: np.ndarray, lowest_trained: float) -> None:
    refuse(
        correlation < min(0.2, lowest_trained - 0.1),
        "do not follow the training data's pattern of high and low genes, as if they "
        "were z-scores, on another scale or in another gene order",
    )


def deviations(table: Table) -> np.ndarray:
    """The absolute mean and the root mean square of each centred sample."""
    mean = table.sample_sums(table.values) / table.n_genes
    mean_square = np.vecdot(table.values, table.values) / table.n_genes
    return np.array([np.abs(mean), np.sqrt(mean_square)])


def check_deviations(table: Table, trained: np.ndarray, typical_sd: float) -> None:
    """Compare with ``trained``, the largest deviations seen in training."""
    shift, spread = deviations(table)
    refuse(
        (shift > 2 * trained[0] + typical_sd / 2) | (spread > 4 * trained[1]),
        "lie far from all training samples, as if on another scale",
    )
