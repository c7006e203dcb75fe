"""The coordinates that the first layer trains in: the features, or the row space.

SGD with momentum and weight decay adds only combinations of the rows to the weights.
With many more features than rows, the same training is far cheaper on the rows'
coordinates in an orthonormal basis of their span.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg, sparse

from skdeep._engine.gram import lower_gram
from skdeep._engine.inputs import Inputs

_FEW_VALUES = 2**18  # that any fit can afford
_SKIP_UNITS, _SKIP_DENSITY = 48, 0.3
_RUN = 32  # of neighbouring coordinates, whose zeros a tile can skip together


class Space:
    """Training on the features themselves."""

    def __init__(
        self, train: Inputs, validation: Inputs | None = None, in_span: bool = False
    ) -> None:
        self.train, self.validation = train, validation
        self.offset, self.scale = train.offset, train.scale
        self._in_span = in_span

    def has_zeros_to_skip(self, n_units: int) -> bool:
        """Whether skipping them in a layer of `n_units` saves more than it costs."""
        X = self.train.sample.X
        stored = (
            X.nnz
            if sparse.issparse(X)
            else np.count_nonzero(X[::8]) * len(X) / len(X[::8])
        )
        return bool(
            n_units >= _SKIP_UNITS and stored < _SKIP_DENSITY * np.prod(X.shape)
        )

    def random_weights(
        self, width: int, variance: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Fresh weights, whose sums have the given variance on average."""
        train = self.train
        # Starting in the span wherever the row space could serve makes the paths agree.
        shape = (len(train) if self._in_span else train.width, width)
        weights = rng.standard_normal(shape, np.float32).astype(train.dtype, copy=False)
        if self._in_span:
            weights = train.mix(weights)
        found = float(np.mean(np.square(train.sample.times(weights))))
        # Equal rows give no variance to go by, so expect later ones to vary as much
        # as these are large, like `measure`.
        size = float(np.square(train.offset * train.scale).sum())
        if found <= (100 * np.finfo(train.dtype).eps) ** 2 * size:
            found = size or train.width * train.scale**2
        weights *= np.sqrt(variance / max(found, 1e-6 * len(weights)))
        return weights

    def enter(self, weights: np.ndarray) -> np.ndarray:
        """The coordinates of a features x units matrix."""
        return weights

    def leave(
        self, coordinates: np.ndarray, start: np.ndarray | None = None
    ) -> np.ndarray:
        """Undo `enter`, for weights that were trained from `start`."""
        return np.ascontiguousarray(coordinates)


class RowSpace(Space):
    """Training in the span of the rows, and of any further `directions`.

    One last coordinate, on which every row is zero, stands for the part of a unit's
    weights outside the span. It holds that part's norm, and so it decays, and counts
    towards max-norm, exactly as the part would.
    """

    def __init__(
        self,
        train: Inputs,
        validation: Inputs | None = None,
        directions: Sequence[np.ndarray] = (),
    ) -> None:
        blocks = [train] if validation is None else [train, validation]
        self._blocks = blocks + [Inputs.plain(rows) for rows in directions]
        self._splits = np.cumsum([len(block) for block in self._blocks])[:-1]
        coordinates, self._pivots = _factor(lower_gram(self._blocks))
        self._triangle = coordinates[self._pivots, :-1]
        self._n_rows, self._order = len(coordinates), _balanced(len(self._pivots))
        coordinates[:, :-1] = coordinates[:, self._order]
        parts = [Inputs.plain(part) for part in np.split(coordinates, self._splits)]
        super().__init__(parts[0], None if validation is None else parts[1], True)
        self.offset, self.scale = train.offset, train.scale
        self._entered: list[tuple[np.ndarray, np.ndarray]] = []

    def enter(self, weights: np.ndarray) -> np.ndarray:
        products = np.vstack([block.times(weights) for block in self._blocks])
        inside = linalg.solve_triangular(
            self._triangle, products[self._pivots], lower=True, check_finite=False
        )
        whole = np.einsum("ij,ij->j", weights, weights)
        outside = whole - np.einsum("ij,ij->j", inside, inside)
        floor = np.finfo(weights.dtype).eps * whole
        norms = np.sqrt(np.maximum(outside, floor))
        coordinates = np.vstack([inside[self._order], norms])
        self._entered.append((weights, coordinates))
        return coordinates

    def leave(
        self, coordinates: np.ndarray, start: np.ndarray | None = None
    ) -> np.ndarray:
        if start is None:
            return self._combine(coordinates[:-1])
        before = next(found for given, found in self._entered if given is start)
        kept = coordinates[-1] / np.where(before[-1] > 0, before[-1], 1)

        def add_start(block: np.ndarray, rows: slice) -> None:
            block += kept * start[rows]

        return self._combine(coordinates[:-1] - kept * before[:-1], add_start)

    def has_zeros_to_skip(self, n_units: int) -> bool:
        return n_units >= _SKIP_UNITS  # the coordinates form a triangle

    def _combine(self, inside: np.ndarray, finish: Any = None) -> np.ndarray:
        inside = inside[np.argsort(self._order)]
        shares = np.zeros((self._n_rows, inside.shape[1]), inside.dtype)
        shares[self._pivots] = linalg.solve_triangular(
            self._triangle, inside, lower=True, trans="T", check_finite=False
        )
        first, *others = np.split(shares, self._splits)
        weights = self._blocks[0].mix(first, finish)
        for block, part in zip(self._blocks[1:], others, strict=True):
            weights += block.mix(part)
        return weights


def _factor(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coordinates of the rows, plus a zero column, and the rows that span the rest."""
    # On unit rows the rank does not depend on their lengths.
    lengths = np.sqrt(np.diag(gram))
    lengths[lengths == 0] = 1
    gram /= lengths
    gram /= lengths[:, None]
    (pivoted_cholesky,) = linalg.get_lapack_funcs(["pstrf"], [gram])
    tolerance = 16 * np.finfo(gram.dtype).eps
    factor, order, rank, _ = pivoted_cholesky(gram.T, tolerance, overwrite_a=True)
    order -= 1
    coordinates = np.zeros((len(gram), rank + 1), gram.dtype)
    coordinates[order, :rank] = np.tril(factor.T[:, :rank])
    coordinates *= lengths[:, None]
    return coordinates, order[:rank]


def _balanced(rank: int) -> np.ndarray:
    """An order for a triangle's columns that gives each thread as many zeros to skip.

    Runs of them come from its two ends in turn.
    """
    runs = np.arange(rank) // _RUN
    turns = np.minimum(2 * runs, 2 * (rank // _RUN - runs) + 1)
    return np.argsort(turns, kind="stable")


def row_space_pays(train: Inputs, n_rows: int, n_units: int, passes: float) -> bool:
    """Whether it is faster, and small enough, for `passes` products with the data."""
    n, p = len(train), train.width
    stored = train.X.nnz * 2 if sparse.issparse(train.X) else n * p
    if 4 * n_rows**2 > max(stored + 2 * p * n_units, _FEW_VALUES):
        return False
    basis = n_rows**2 * p / 2 + n_rows**3 + 2 * n_rows * p * n_units + 2e7
    return basis + passes * n * n_rows * n_units < passes * n * p * n_units


def choose_space(
    train: Inputs,
    validation: Inputs | None = None,
    directions: Sequence[np.ndarray] = (),
    *,
    keeps_to_span: bool,
    n_units: int,
    passes: float,
) -> Space:
    """The cheaper of the two spaces. They train to the same weights."""
    in_span = keeps_to_span and 1 < len(train) < train.width
    n_rows = len(train) + len(validation or ()) + sum(map(len, directions))
    if in_span and row_space_pays(train, n_rows, n_units, passes):
        return RowSpace(train, validation, directions)
    return Space(train, validation, in_span)
