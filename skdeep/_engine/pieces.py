"""A matrix of parameters whose columns the parts divide between them."""

from typing import NamedTuple

import numpy as np

from skdeep._engine.loop import copy_common
from skdeep._kernels.jit import Span


class Pieces(NamedTuple):
    """Each span of columns lies in a block of its own.

    In shared rows, a core that fetches ahead would keep taking the next one's weights.
    """

    blocks: list[np.ndarray]  # each has planes of weights and then their moments
    spans: list[Span]
    n_rows: int

    def read(self, planes: slice) -> np.ndarray:
        """A copy of these planes, in one piece."""
        pairs = zip(self.blocks, self.spans, strict=True)
        return np.dstack(
            [block[planes, : self.n_rows, : b - a] for block, (a, b) in pairs]
        )

    def write(self, planes: slice, values: np.ndarray) -> None:
        for block, (first, last) in zip(self.blocks, self.spans, strict=True):
            copy_common(block[planes], values[:, :, first:last])
