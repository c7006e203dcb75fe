"""How a reconstruction passes back through the layers ahead in a Pipeline.

A model that has fine-tuned those layers decodes all the way to their input. The
Pipeline then calls each layer's ``inverse_transform``, which has nothing left to do.
"""

from collections.abc import Sequence

import numpy as np

from skdeep._handoff.carrier import MarkedArray


class Decoded(MarkedArray):
    """Values that are decoded already through the layers with these digests."""

    digests: Sequence[str] = ()


def mark_decoded(values: np.ndarray, digests: Sequence[str]) -> np.ndarray:
    if not digests:
        return np.asarray(values)
    marked = values.view(Decoded)
    marked.digests = digests
    return marked
