"""The gradients of the losses and penalties."""

import numpy as np

from skdeep._kernels.jit import Span, inlined, inner, keep_apart, span
from skdeep._kernels.rows import squared_distance
from skdeep._kernels.units import LOGISTIC, activate, exp, slope

SOFTMAX = -1


@inner
def _softmax_deltas(
    sums: np.ndarray,
    target: np.ndarray,
    deltas: np.ndarray,
    weight: float,
    is_squared: bool,
) -> float:
    """One row's loss, and its gradient in the sums."""
    largest = sums[0]
    for j in range(len(sums)):
        largest = max(largest, sums[j])
    for j in range(len(sums)):
        deltas[j] = exp(sums[j] - largest)
    total = logit = 0.0
    for j in range(len(sums)):
        total += deltas[j]
        logit += target[j] * (sums[j] - largest)
    inverse = 1 / total
    if not is_squared:
        for j in range(len(sums)):
            deltas[j] = weight * (deltas[j] * inverse - target[j])
        return np.log(total) - logit
    loss = mean_error = 0.0
    for j in range(len(sums)):
        error = deltas[j] * inverse - target[j]
        loss += error * error / 2
        mean_error += deltas[j] * inverse * error
    for j in range(len(sums)):
        probability = deltas[j] * inverse
        deltas[j] = weight * probability * (probability - target[j] - mean_error)
    return loss


@inlined
def output_deltas(
    kind: int,
    sums: np.ndarray,
    targets: np.ndarray,
    deltas: np.ndarray,
    weight: float,
    is_squared: bool,
    columns: Span,
) -> float:
    """For one row, as a block. The loss returned is softmax's own, or else squared."""
    if kind == SOFTMAX:
        return _softmax_deltas(
            sums[0, : columns[1]], targets[0], deltas[0], weight, is_squared
        )
    activate(kind, sums, columns)
    size = sums.dtype.type(weight)
    for j in span(columns):
        error = size * (sums[0, j] - targets[0, j])
        deltas[0, j] = error * slope(kind, sums[0, j]) if is_squared else error
    return squared_distance(sums, targets, columns)


@inner
def sparsity_deltas(
    kind: int,
    H: np.ndarray,
    deltas: np.ndarray,
    target: float,
    weight: float,
    columns: Span,
) -> None:
    """The gradient in `H` of KL(target | mean h), or of mean |h| above the target."""
    keep_apart()
    pull, m = deltas[0], len(H)
    for i in range(m):
        for j in span(columns):
            pull[j] += abs(H[i, j])
    for j in span(columns):
        mean = pull[j] / m
        gradient = 1.0 if mean > target else 0.0
        if kind == LOGISTIC:
            gradient = (mean - target) / max(mean * (1 - mean), 1e-6)
        pull[j] = weight * gradient / m
    for i in range(m - 1, -1, -1):  # the first row last, since it holds the pull
        for j in span(columns):
            deltas[i, j] = -pull[j] if H[i, j] < 0 else pull[j]
