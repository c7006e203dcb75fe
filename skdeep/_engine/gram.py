"""The products of a wide table's rows with each other."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import iadd

import numpy as np

from skdeep._engine.inputs import Inputs
from skdeep._engine.threads import in_parallel
from skdeep._kernels.memory import padded_zeros, round_up
from skdeep._kernels.products import add_lower_gram
from skdeep._kernels.rows import copy_columns
from skdeep._kernels.tiles import DOT_COLUMNS

_CHUNK_VALUES, _CHUNK_COLUMNS = 2**17, 512


def lower_gram(
    blocks: Sequence[Inputs], weights: np.ndarray | None = None
) -> np.ndarray:
    """``A @ A.T``, for the stacked `blocks` with each column times its weight.

    Only the lower triangle holds. A is made a few columns at a time.
    """
    n_rows, width, dtype = sum(map(len, blocks)), blocks[0].width, blocks[0].dtype
    step = _CHUNK_COLUMNS * max(1, _CHUNK_VALUES // (n_rows * _CHUNK_COLUMNS))
    factors = np.ascontiguousarray(() if weights is None else weights, dtype)
    # A block would keep its `rows`, which for transposed weights are a copy.
    sources = [(replace(block).rows, np.arange(len(block))) for block in blocks]

    def add_up(part: slice) -> np.ndarray:
        # A tile that runs past the end of a row adds zeros to what follows.
        gram = np.zeros(n_rows**2 + DOT_COLUMNS, dtype)[:-DOT_COLUMNS]
        gram = gram.reshape(n_rows, n_rows)
        height = round_up(n_rows, DOT_COLUMNS)
        chunk = padded_zeros(height, min(step, width), dtype=dtype)
        for start in range(part.start, part.stop, step):
            stop, top = min(start + step, part.stop), 0
            chunk[:, stop - start :] = 0
            for rows, picks in sources:
                copy_columns(rows, picks, chunk[top:], (start, stop), factors)
                top += len(picks)
            add_lower_gram(chunk, gram, stop - start)
        return gram

    # Each part has its own Gram matrix, so split only while all fit in half of A.
    parts = in_parallel(add_up, width, n_rows**2 * width / 2, width // (2 * n_rows))
    return reduce(iadd, parts)
