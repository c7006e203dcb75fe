"""Weight genes by iterated ridge regression.

Refitting a ridge on genes weighted by its own coefficients approaches a lasso. A few
rounds, with a floor under the weights, stop about where an elastic net does, and
each costs one Gram matrix.
"""

from numbers import Real

import numpy as np
from scipy import linalg, sparse
from sklearn.utils import check_array

from skdeep._engine.gram import lower_gram
from skdeep._engine.inputs import Inputs
from skdeep._estimators.labels import is_missing

from ._table import Matrix

N_ROUNDS = 4
PENALTY = 0.3  # times the samples' mean squared length
FLOOR = 0.1  # times the mean coefficient
MAX_SAMPLES = 2000  # more would cost cubic time and hardly change the weights


def relevance_weights(
    Z: Matrix, y: np.ndarray, sample_weight: np.ndarray
) -> np.ndarray:
    """One positive weight for each column of the standardised ``Z``."""
    known = np.flatnonzero(_is_known(y))
    if not len(known):
        return np.ones(Z.shape[1], dtype=np.float32)
    rows, targets, balance = _encode(y[known], sample_weight[known])
    rows = known[rows]
    if len(rows) < Z.shape[0]:
        Z = Z[rows]
    share = balance / balance.sum()
    root = np.sqrt(balance)[:, None]
    mean = share @ Z
    targets = (targets - share @ targets) * root

    weights = np.ones(Z.shape[1], dtype=np.float32)
    if not np.ptp(targets / root, axis=0).any():
        return weights
    for _ in range(N_ROUNDS):
        coef = _ridge(Z, mean, root, weights, targets)
        strength = weights * np.linalg.norm(coef, axis=1)
        if not strength.any():
            break
        weights = np.sqrt(strength / strength.mean() + FLOOR)
    return weights


def _is_known(y: np.ndarray) -> np.ndarray:
    """Samples without a label are no class of their own."""
    return ~np.vectorize(is_missing)(y.astype(object).reshape(len(y), -1)).any(axis=1)


def _encode(
    y: np.ndarray, sample_weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows to use, their numeric targets, and weights that balance the classes."""
    sample_weight = (sample_weight / sample_weight.mean()).astype(np.float32)
    if y.dtype == object and all(isinstance(value, Real) for value in y.flat):
        y = y.astype(float)
    if _is_quantitative(y):
        rows = _evenly(np.arange(len(y)), MAX_SAMPLES)
        targets = check_array(y.reshape(len(y), -1)[rows], dtype=float, input_name="y")
        spread = targets.std(axis=0)
        targets = (targets - targets.mean(axis=0)) / np.where(spread > 0, spread, 1)
        return rows, targets.astype(np.float32), sample_weight[rows]

    codes = np.unique(y.ravel().astype(str), return_inverse=True)[1]
    n_classes = int(codes.max()) + 1
    rows = np.arange(len(y))
    if len(y) > MAX_SAMPLES:
        quota = max(1, MAX_SAMPLES // n_classes)
        rows = np.concatenate(
            [_evenly(rows[codes == code], quota) for code in range(n_classes)]
        )
    one_hot = (codes[rows, None] == np.arange(n_classes)).astype(np.float32)
    class_weight = len(rows) / n_classes / (sample_weight[rows] @ one_hot)
    return rows, one_hot, sample_weight[rows] * (one_hot @ class_weight)


def _is_quantitative(y: np.ndarray) -> bool:
    if y.size > len(y):
        return True
    if y.dtype.kind not in "fiu":
        return False
    # Whole numbers that seldom repeat are ages or days, not classes.
    seldom_repeat = len(np.unique(y)) > max(10, len(y) / 3)
    return seldom_repeat or not np.array_equal(y, np.rint(y))


def _evenly(rows: np.ndarray, limit: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), limit), dtype=int)]


def _ridge(
    Z: Matrix,
    mean: np.ndarray,
    root: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
) -> np.ndarray:
    """The ridge coefficients of ``targets`` on ``root * (Z - mean) * weights``."""
    n_samples, n_genes = Z.shape

    def solve(gram: np.ndarray, right: np.ndarray) -> np.ndarray:
        gram[np.diag_indices_from(gram)] += PENALTY * gram.trace() / n_samples or 1
        return linalg.cho_solve(linalg.cho_factor(gram, lower=True), right)

    if n_genes < n_samples:
        A = root * ((Z.toarray() if sparse.issparse(Z) else Z) - mean) * weights
        return solve(A.T @ A, A.T @ targets)
    gram = lower_gram([Inputs(Z, mean, 1.0)], weights) * root * root.T
    # The dual coefficients sum to zero, so the mean drops out.
    dual = root * solve(gram, targets)
    return (dual.T @ Z * weights).T
