"""Recognise samples unlike those of training, without keeping any of those.

There are two distances: the angle to the nearest class's mean, which finds a new kind
of sample between the known ones, and the RBM's reconstruction error, which finds
variation in new directions. Their limits come from held-out samples, since training
samples lie closer than new ones ever do.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

QUANTILE = 0.95
# The angle tells more, so the error gets some slack and adds few false alarms.
SLACK = np.array([1, 1.25])


class Landmarks(NamedTuple):
    center: np.ndarray  # the mean of the classes' means, in scaled genes
    directions: np.ndarray  # unit vectors from there to each class's mean


def find_landmarks(Z: Any, y: np.ndarray) -> Landmarks:
    members = (np.unique(y)[:, None] == y).astype(Z.dtype)
    means = normalize(members, "l1") @ Z
    center = means.mean(axis=0)
    return Landmarks(center, normalize(means - center))


def distances(Z: Any, landmarks: Landmarks, layer: Any) -> np.ndarray:
    """A row of two distances for each scaled sample."""
    center, directions = landmarks
    squares = (Z.multiply(Z) if sparse.issparse(Z) else Z * Z) @ np.ones(len(center))
    lengths = np.sqrt(np.maximum(squares - 2 * (Z @ center) + center @ center, 1e-12))
    cosines = (Z @ directions.T - directions @ center).max(axis=1) / lengths
    return np.column_stack([np.arccos(cosines.clip(-1, 1)), -layer.score_samples(Z)])


def find_limits(held_out: np.ndarray) -> np.ndarray:
    return SLACK * np.nanquantile(held_out, QUANTILE, axis=0)


def is_atypical(found: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """A sample that could not even be scaled, and so has NaN, is atypical too."""
    return np.logical_not((found <= limits).all(axis=1))
