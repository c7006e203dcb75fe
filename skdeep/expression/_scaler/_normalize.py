"""Recognise the scale of the values, and make samples comparable.

Every correction of a sample uses that sample and a reference from training alone.
"""

import numpy as np

from ._table import Table

LARGEST_LOG = 30  # log2 of a billion


def detect_scale(nonzero: np.ndarray) -> str:
    """Tell "counts", "linear" and "log" apart, from a sample of nonzero values."""
    if not nonzero.size:
        return "log"
    has_negatives = nonzero.min() < 0
    if not has_negatives and np.array_equal(nonzero, np.rint(nonzero)):
        return "counts"
    # Subtracting a background leaves small negatives; ratios and z-scores have as
    # much weight below zero as above.
    if nonzero.mean() < 0.5 * np.abs(nonzero).mean():
        return "log"
    high, top = np.quantile(nonzero, [0.9, 0.999])
    has_long_tail = not has_negatives and top > 10 * high
    return "linear" if top > LARGEST_LOG or has_long_tail else "log"


def size_factors(table: Table, powered: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """Each sample's sum of ``powered``, over that of a typical sample's same genes."""
    sums, expected = table.sample_sums(powered), table.observed_sums(typical)
    usable = (sums > 0) & (expected > 0)
    return np.divide(sums, expected, out=np.ones_like(sums), where=usable)


class ProfileFit:
    """The regression of each logged sample on a quadratic in the genes' mean levels.

    Platforms and labs differ in offset, gain and background, which all bend that
    curve. What is left about the curve, in units of the sample's spread, compares
    across them. This is the normalisation of an MA plot, in closed form.
    """

    def __init__(self, table: Table, profile: np.ndarray) -> None:
        self._table = table
        level = (profile - profile.mean()) / (profile.std() or 1)
        powers = np.vander(level, 5, increasing=True)
        self._basis = powers[:, :3].astype(np.float32)

        moments = table.observed_sums(powers)
        n_observed = np.maximum(moments[:, 0], 1)
        # Centring first keeps the float32 sums below accurate.
        self._offset = table.sample_sums(table.values) / n_observed
        centered = table.values - table.by_sample(self._offset)
        centered.put(table.gaps, 0)
        products = np.vecdot(centered[:, None], np.ascontiguousarray(self._basis.T))
        normal_matrices = moments[:, np.add.outer(range(3), range(3))]
        self._coef = np.linalg.pinv(normal_matrices) @ products[..., None]

        tiny = np.finfo(np.float32).tiny
        squares = np.maximum(np.vecdot(centered, centered), tiny)
        level_squares = np.maximum(moments[:, 2] - moments[:, 1] ** 2 / n_observed, 1)
        self.correlation = products[:, 1] / np.sqrt(squares * level_squares)
        self._spread = np.sqrt(squares / level_squares)

    def subtract(self) -> None:
        """Replace the table's values by their scaled residuals."""
        table, coef = self._table, self._coef[..., 0].astype(np.float32)
        coef[:, 0] += self._offset
        table.values -= coef @ self._basis.T
        table.values /= table.by_sample(self._spread)
        table.fill()
