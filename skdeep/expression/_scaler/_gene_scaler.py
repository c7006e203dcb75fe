"""The GeneScaler estimator."""

import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, _safe_indexing, check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from skdeep._engine.blas_limits import limit_blas_threads
from skdeep._estimators.labels import convert_strings
from skdeep._estimators.validation import check_sample_weight, select_rows
from skdeep._handoff.pipeline_context import PipelineContextMixin

from . import _guards
from ._names import bare_values, gene_names, list_some, locate, without_names
from ._normalize import ProfileFit, detect_scale, size_factors
from ._relevance import relevance_weights
from ._table import (
    Matrix,
    Table,
    gene_range,
    is_mostly_zero,
    some_nonzero_values,
    take_genes,
)

SCALES = ("auto", "counts", "linear", "log")
# With fewer genes, a sample's own statistics are signal or noise, not its scale.
MIN_GENES_FOR_SIZE = 20
MIN_GENES_FOR_PROFILE = 200
MIN_PROFILE_CORRELATION = 0.7
# The power mean that measures a sample's size. Roots keep saturated probes from
# deciding it; squares give single cells' logs the usual cosine normalisation.
SIZE_POWER = {"counts": 1, "linear": 0.5, "log": 2}
PSEUDOCOUNT = 2.0
SHRINKAGE = 1.5  # typical SDs that are added to each gene's own


class GeneScaler(OneToOneFeatureMixin, TransformerMixin, PipelineContextMixin):
    """Turn expression values, as published, into the input of a network.

    Each output column is one gene, and a sample's result never depends on the
    others in its batch. The steps are:

    1. Drop the genes that are constant in training.
    2. Divide counts and intensities by their sample's size, and log them.
    3. Remove each sample's offset, gain and curvature against the genes' mean
       levels, which is much of what differs between labs and platforms. Data without
       such levels (z-scores), with under 200 genes or mostly zero skip this.
    4. Fill missing values with their gene's mean, and limit new values to a little
       beyond their gene's training range.
    5. Centre each gene, unless the data are mostly zero, and divide it by its SD
       plus 1.5 times the median SD, so that quiet genes are not blown up.
    6. If ``y`` is given, weight the genes by iterated ridge regression.

    The output is float32, and its columns' mean variance in training is 1. Sparse
    input gives sparse output with the values that dense input would give.

    Parameters
    ----------
    scale : {"auto", "counts", "linear", "log"}, default="auto"
        What the values are. ``"linear"`` covers array intensities, TPM and FPKM.
        ``"log"`` covers all that needs no logarithm, such as z-scores.

    weight_genes : bool, default=True
        Whether to weight the genes by their relevance to ``y``. The weights have seen
        the labels, so put the scaler inside whatever is cross-validated.

    max_missing : float, default=0.2
        The largest share of the genes in use that a frame may lack at
        :meth:`transform`. They are filled in, with a warning.

    Attributes
    ----------
    scale_ : str
        The scale that was given or detected.

    support_ : ndarray of bool, shape (n_genes,)
        The genes that are kept. The other arrays have one value for each of those.

    weights_ : ndarray
        Each gene's relevance to ``y``; all ones without it.

    mean_, std_ : ndarray
        Each gene's mean and SD after normalisation.

    gain_ : ndarray
        What each normalised gene is multiplied by: its weight over its shrunken SD,
        times a constant.

    centered_ : bool
        Whether the genes are centred. If not, zeros stay zeros.

    n_features_in_ : int
        The number of genes seen in :meth:`fit`.

    feature_names_in_ : ndarray of str
        Their names, if ``X`` was a frame that has them.

    Examples
    --------
    >>> import numpy as np
    >>> from skdeep.expression import GeneScaler
    >>> rng = np.random.default_rng(0)
    >>> y = np.repeat(["healthy", "ill"], 20)
    >>> counts = rng.poisson(rng.lognormal(4, 1, size=500), size=(40, 500))
    >>> counts[y == "ill", 7] *= 4
    >>> scaler = GeneScaler().fit(counts, y)
    >>> scaler.scale_
    'counts'
    >>> int(scaler.weights_.argmax())
    7
    """

    __metadata_request__fit = {"sample_weight": True}

    def __init__(
        self,
        scale: str = "auto",
        *,
        weight_genes: bool = True,
        max_missing: float = 0.2,
    ) -> None:
        self.scale = scale
        self.weight_genes = weight_genes
        self.max_missing = max_missing

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn the scale, the reference sample and the genes' weights.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_genes)
            Values as published. NaN marks a missing one.

        y : array-like of shape (n_samples,) or (n_samples, n_targets), default=None
            Classes or quantities, to weight the genes by. Missing ones are skipped.

        sample_weight : array-like of shape (n_samples,), default=None
            Each sample's weight in the regression that weights the genes. Samples of
            weight zero, here or in a Pipeline's last step, are left out of the fit.

        Returns
        -------
        self : GeneScaler
            The fitted scaler.
        """
        with limit_blas_threads():
            self._fit(X, y, sample_weight)
        return self

    def fit_transform(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Matrix:
        """Fit, and return the scaled training data.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_genes)
            Values as published. NaN marks a missing one.

        y : array-like of shape (n_samples,) or (n_samples, n_targets), default=None
            Classes or quantities, to weight the genes by. Missing ones are skipped.

        sample_weight : array-like of shape (n_samples,), default=None
            Each sample's weight in the regression that weights the genes. Samples of
            weight zero, here or in a Pipeline's last step, are left out of the fit.

        Returns
        -------
        Z : {ndarray, sparse matrix} of shape (n_samples, n_kept_genes)
            The scaled values.
        """
        with limit_blas_threads():
            Z = self._fit(X, y, sample_weight)
        return self._transform(X, check_scale=False) if Z is None else Z

    def transform(self, X: ArrayLike) -> Matrix:
        """Scale new samples.

        Samples on a scale that normalisation cannot undo, such as counts after
        training on logs, raise a ``ValueError``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_genes)
            Values as published. A frame is aligned by gene name: order and extra
            columns do not matter, and a repeated name counts as missing unless the
            columns are exactly those of training.

        Returns
        -------
        Z : {ndarray, sparse matrix} of shape (n_samples, n_kept_genes)
            The scaled values.
        """
        check_is_fitted(self)
        return self._transform(X, check_scale=True)

    def _transform(self, X: Any, check_scale: bool) -> Matrix:
        X = self._align(X)
        table = Table(X, as_sparse=not self.centered_)
        guarded = check_scale and table.n_genes >= MIN_GENES_FOR_SIZE
        if guarded:
            _guards.check_published_values(table, self.scale_, self.trait_range_)
        self._log(table, learn=False)
        if self.profile_ is not None:
            curves = ProfileFit(table, self.profile_)
            if guarded:
                _guards.check_correlation(curves.correlation, self.min_correlation_)
            with limit_blas_threads():
                curves.subtract()
        self._fill_and_center(table)
        if guarded and self.centered_ and self.profile_ is None:
            _guards.check_deviations(table, self.max_deviations_, self.typical_std_)
        low, high = map(table.by_gene, self.bounds_)
        np.clip(table.values, low, high, out=table.values)
        table.values *= table.by_gene(self.gain_)
        return _stored_like(X, table.X)

    def get_feature_names_out(
        self, input_features: ArrayLike | None = None
    ) -> np.ndarray:
        """Name the genes that are kept.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of all input genes, if ``fit`` saw none.

        Returns
        -------
        names : ndarray of str
            One name for each output column.
        """
        return super().get_feature_names_out(input_features)[self.support_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "gain_")

    @property
    def _uses_targets(self) -> bool:
        return self.weight_genes

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Matrix | None:
        """Return the scaled `X`, or None if rows of weight zero were left out."""
        sample_mask = self._pop_pipeline_context().sample_mask
        self._check_parameters()
        self.__dict__.pop("gain_", None)  # a refit that fails must not look fitted
        names = gene_names(X)
        X = self._as_numbers(X, min_samples=2)
        validate_data(self, X, skip_check_array=True)
        if names is not None:
            self.feature_names_in_ = names
        check_consistent_length(X, y)
        row_weights = check_sample_weight(sample_weight, X.shape[0])
        if sample_mask is not None and len(sample_mask) == len(row_weights):
            row_weights = row_weights * sample_mask
        if not (has_all_rows := row_weights.all()):
            X, y = select_rows(X, y, np.flatnonzero(row_weights))
            if (row_count := X.shape[0]) < 2:
                raise ValueError(
                    f"{row_count} sample has a nonzero sample_weight, and GeneScaler "
                    "needs at least 2."
                )

        X = take_genes(X, self._choose_scale_and_genes(X))
        self.centered_ = not is_mostly_zero(X)
        table = Table(X, as_sparse=not self.centered_)
        traits = _guards.describe(table)
        self.trait_range_ = np.array([traits.min(axis=1), traits.max(axis=1)])
        self._log(table, learn=True)
        self._learn_profile(table)
        self._learn_moments(table)

        shrunken = self.std_ + SHRINKAGE * self.typical_std_
        table.values /= table.by_gene(shrunken)
        if self.weight_genes and y is not None:
            self.weights_ = relevance_weights(
                table.X, convert_strings(np.asarray(y)), row_weights[row_weights > 0]
            )
        else:
            self.weights_ = np.ones(table.n_genes, dtype=np.float32)
        spread = np.sqrt(np.mean((self.weights_ * self.std_ / shrunken) ** 2)) or 1
        table.values *= table.by_gene(self.weights_ / spread)
        self.gain_ = self.weights_ / spread / shrunken
        return _stored_like(X, table.X) if has_all_rows else None

    def _check_parameters(self) -> None:
        if self.scale not in SCALES:
            raise ValueError(f"scale must be one of {SCALES}, not {self.scale!r}.")
        if self.weight_genes not in (True, False):
            raise ValueError(
                f"weight_genes must be True or False, not {self.weight_genes!r}."
            )
        if not (isinstance(self.max_missing, Real) and 0 <= self.max_missing <= 1):
            raise ValueError(
                f"max_missing must be between 0 and 1, not {self.max_missing!r}."
            )

    def _as_numbers(self, X: Any, min_samples: int = 1) -> Matrix:
        return check_array(
            bare_values(X),
            accept_sparse="csr",
            dtype=np.float32,
            ensure_all_finite="allow-nan",
            ensure_min_samples=min_samples,
            estimator=self,
            input_name="X",
        )

    def _choose_scale_and_genes(self, X: Matrix) -> np.ndarray:
        self.scale_ = self.scale
        if self.scale == "auto":
            self.scale_ = detect_scale(some_nonzero_values(X))
        low, high = gene_range(X)
        if self.scale == "counts" and (low < 0).any():
            raise ValueError("X has negative values, so its scale cannot be 'counts'.")
        if self.scale_ != "log":
            low = np.maximum(low, 0)
        span = high - low
        if not (span > 0).any():
            raise ValueError("Every gene is constant or missing in all samples of X.")
        self.support_ = span > 1e-12 * np.median(span[span > 0])
        return np.flatnonzero(self.support_)

    def _log(self, table: Table, *, learn: bool) -> None:
        """Even out the samples' sizes, and take logs where they are due."""
        values, is_logged = table.values, self.scale_ == "log"
        if is_logged and self.centered_:
            return
        if not is_logged:
            np.maximum(values, 0, out=values)
        if table.n_genes >= MIN_GENES_FOR_SIZE:
            power = SIZE_POWER[self.scale_]
            powered = values if power == 1 else values**power
            if learn:
                self.typical_sample_ = table.gene_means(powered)
            sizes = size_factors(table, powered, self.typical_sample_)
            values /= table.by_sample(sizes ** (1 / power))
        if is_logged:
            return
        if learn:
            # Intensities have no unit, and their lower part is mostly background.
            self.pseudocount_ = PSEUDOCOUNT
            if self.scale_ == "linear":
                positive = some_nonzero_values(table.X)
                if positive.size:
                    self.pseudocount_ = float(np.quantile(positive, 0.75))
        values /= self.pseudocount_
        np.log1p(values, out=values)

    def _learn_profile(self, table: Table) -> None:
        self.profile_: np.ndarray | None = None
        if self.centered_ and table.n_genes >= MIN_GENES_FOR_PROFILE:
            profile = table.gene_means(table.values)
            curves = ProfileFit(table, profile)
            if np.median(curves.correlation) > MIN_PROFILE_CORRELATION:
                self.profile_ = profile
                self.min_correlation_ = float(curves.correlation.min())
                curves.subtract()

    def _learn_moments(self, table: Table) -> None:
        self.mean_ = table.gene_means(table.values)
        self._fill_and_center(table)
        squares = table.values**2
        squares.put(table.gaps, 0)
        variance = table.gene_means(squares)
        if self.centered_:
            self.max_deviations_ = _guards.deviations(table).max(axis=1)
        else:
            variance = np.maximum(variance - self.mean_**2, 0)
        self.std_ = np.sqrt(variance)
        self.typical_std_ = float(np.median(self.std_) or self.std_.max() or 1)
        low, high = gene_range(table.X)
        self.bounds_ = np.array([low - self.typical_std_, high + self.typical_std_])

    def _fill_and_center(self, table: Table) -> None:
        table.fill(self.mean_)
        if self.centered_:
            table.values -= table.by_gene(self.mean_)

    def _align(self, X: Any) -> Matrix:
        """A copy of the kept genes' columns, with NaN for those that a frame lacks."""
        names, trained = gene_names(X), getattr(self, "feature_names_in_", None)
        if names is None or trained is None:
            numbers = self._as_numbers(X)
            validate_data(self, X, skip_check_array=True, reset=False)
            return take_genes(numbers, np.flatnonzero(self.support_))
        if np.array_equal(names, trained):
            return take_genes(self._as_numbers(X), np.flatnonzero(self.support_))

        wanted = trained[self.support_]
        positions = locate(wanted, trained, names)
        found = positions >= 0
        if not found.all():
            self._report_absent(wanted, ~found, names)
        X = self._as_numbers(_safe_indexing(without_names(X), positions[found], axis=1))
        gap = np.full((X.shape[0], 1), np.nan, dtype=np.float32)
        if sparse.issparse(X):
            X = sparse.hstack([X, sparse.csr_matrix(gap)], format="csr")
        else:
            X = np.hstack([X, gap])
        return take_genes(X, np.where(found, found.cumsum() - 1, -1))

    def _report_absent(
        self, wanted: np.ndarray, absent: np.ndarray, given: np.ndarray
    ) -> None:
        variance = (self.gain_ * self.std_) ** 2
        lost = variance[absent].sum() / len(variance)
        by_weight = wanted[absent][np.argsort(-variance[absent], kind="stable")]
        message = (
            f"{absent.sum()} of the {len(wanted)} genes in use, with {lost:.0%} of the "
            "weight, are missing from X or have repeated names: "
            f"{list_some(by_weight)}."
        )
        too_many = absent.mean() > self.max_missing or absent.all()
        if too_many or lost > max(0.5, self.max_missing):
            raise ValueError(
                f"{message} That is too much to fill in (max_missing="
                f"{self.max_missing}). X has the columns {list_some(given, 3)}. Use "
                "the same kind of gene names, or fit on the genes that both share."
            )
        warnings.warn(f"{message} They get their training means.", stacklevel=6)


def _stored_like(given: Matrix, result: Matrix) -> Matrix:
    if sparse.issparse(given):
        return type(given)(result)
    return result.toarray() if sparse.issparse(result) else result
