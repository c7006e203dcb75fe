"""Plots of fitted models, in the manner of scikit-learn's displays.

They need the ``plot`` extra. Each ``from_estimator`` takes an estimator, a Pipeline or
a search, and returns a display that holds its data and can be drawn again by ``plot``.
"""

from ._curves import TrainingCurveDisplay
from ._embedding import EmbeddingDisplay
from ._markers import MarkerDisplay
from ._weights import WeightsDisplay

__all__ = [
    "EmbeddingDisplay",
    "MarkerDisplay",
    "TrainingCurveDisplay",
    "WeightsDisplay",
]
