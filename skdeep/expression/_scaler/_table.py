"""A samples x genes table that is worked on in place, be it dense or sparse."""

from typing import Any

import numpy as np
from scipy import sparse

type Matrix = Any  # a NumPy array or a SciPy CSR matrix


def gene_range(X: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's lowest and highest value, ignoring NaN."""
    if sparse.issparse(X):
        X = X.tocsc()
        return X.nanmin(axis=0).toarray().ravel(), X.nanmax(axis=0).toarray().ravel()
    return np.fmin.reduce(X), np.fmax.reduce(X)


def some_nonzero_values(X: Matrix) -> np.ndarray:
    """The nonzero values of a few thousand evenly spaced genes."""
    X = X[:, :: max(1, X.shape[1] // 2000)]
    values = X.data if sparse.issparse(X) else X
    return values[np.abs(values) > 0]


def take_genes(X: Matrix, genes: np.ndarray) -> Matrix:
    """A copy of the columns at these positions."""
    return X[:, genes] if sparse.issparse(X) else X.take(genes, axis=1)


def is_mostly_zero(X: Matrix) -> bool:
    n_nonzero = np.count_nonzero((X.data if sparse.issparse(X) else X) != 0)
    return bool(2 * n_nonzero < X.shape[0] * X.shape[1])


class Table:
    """Takes over ``X``, and replaces its missing values by zeros that it remembers.

    ``values`` are the stored entries: all of a dense table, the nonzero ones of a
    sparse one. Arithmetic on them is the same for both, once its other operand is
    laid out by ``by_gene`` or ``by_sample``.
    """

    def __init__(self, X: Matrix, *, as_sparse: bool) -> None:
        self.is_sparse = as_sparse
        if as_sparse:
            self.X = sparse.csr_array(X)
            self.X.sum_duplicates()
            self.X.eliminate_zeros()
        else:
            self.X = np.ascontiguousarray(X.toarray() if sparse.issparse(X) else X)
        self.values = self.X.data if as_sparse else self.X
        self.n_samples, self.n_genes = X.shape

        self.gaps = np.flatnonzero(np.isnan(self.values))
        if as_sparse:
            samples = np.searchsorted(self.X.indptr, self.gaps, side="right") - 1
            self._gap_genes = self.X.indices[self.gaps]
        else:
            samples, self._gap_genes = np.divmod(self.gaps, self.n_genes)
        self._missing = sparse.csr_array(
            (np.ones(len(samples)), (samples, self._gap_genes)), shape=X.shape
        )
        self.fill()

    def fill(self, per_gene: np.ndarray | None = None) -> None:
        """Set the missing entries to their gene's value, or to zero."""
        self.values.put(self.gaps, 0 if per_gene is None else per_gene[self._gap_genes])

    def by_gene(self, per_gene: np.ndarray) -> np.ndarray:
        per_gene = per_gene.astype(np.float32)
        return per_gene[self.X.indices] if self.is_sparse else per_gene

    def by_sample(self, per_sample: np.ndarray) -> np.ndarray:
        per_sample = per_sample.astype(np.float32)
        if self.is_sparse:
            return np.repeat(per_sample, np.diff(self.X.indptr))
        return per_sample[:, None]

    def sample_sums(self, values: np.ndarray) -> np.ndarray:
        if self.is_sparse:
            return self._like(values) @ np.ones(self.n_genes)
        return values.sum(axis=1, dtype=np.float32).astype(float)

    def gene_means(self, values: np.ndarray) -> np.ndarray:
        """Means over the samples that have the gene; ``values`` are zero elsewhere."""
        if self.is_sparse:
            sums = np.ones(self.n_samples) @ self._like(values)
        else:
            sums = values.sum(axis=0, dtype=float)
        return sums / (self.n_samples - self._missing.sum(axis=0))

    def observed_sums(self, per_gene: np.ndarray) -> np.ndarray:
        """For each sample, the sum of ``per_gene`` over the genes that it has."""
        return per_gene.sum(axis=0) - self._missing @ per_gene

    def _like(self, values: np.ndarray) -> Matrix:
        return sparse.csr_array((values, self.X.indices, self.X.indptr), self.X.shape)
