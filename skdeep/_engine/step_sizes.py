"""Step sizes and lengths of training that follow from the data."""

from typing import NamedTuple

import numpy as np

from skdeep._engine.inputs import Inputs
from skdeep._engine.loop import Plan

TOTAL_VARIANCE = 64.0  # of each level's output, in a network's working units
_STABLE_SHARE = 0.25  # of the inverse curvature; twice this diverges on some data
_CORRELATED_SHARE = 0.05  # of the hidden variance that lies along one direction
_PERSISTENT_RATE = 0.1  # the most for PCD, without momentum
_ADAM_RATE = 1e-3
_MOST_NOISE = 4.0  # that dropout is taken to add; units saturate beyond it
_DECAY, _LEAST_DECAY = 0.25, 0.08
_AMPLE_ROWS, _AMPLE_ROWS_A_FEATURE = 2000, 3
_DROPOUT, _AMPLE_WIDTH = 0.5, 64
_BOLDEST = 4
_LEAST_EPOCHS = 20
_MOST_EPOCHS = 300


def auto_batch_size(n_samples: int) -> int:
    return 16 if n_samples <= 500 else 32 if n_samples <= 10_000 else 64


def auto_epochs(n_samples: int, batch_size: int, updates: int) -> int:
    """Small data needs a number of updates, and large data a number of passes."""
    n_batches = -(-n_samples // batch_size)
    return int(np.clip(-(-updates // n_batches), _LEAST_EPOCHS, _MOST_EPOCHS))


def auto_decay(
    n_samples: int, n_features: int, class_shares: np.ndarray, n_hidden_layers: int
) -> float:
    """Each class has a smaller share of the loss among many, and each layer decays.

    Until rows are ample it has a floor, which the class of least share can still bear.
    """
    ample = min(_AMPLE_ROWS, _AMPLE_ROWS_A_FEATURE * n_features)
    floor = _LEAST_DECAY * float(class_shares.min()) * min(1, ample / n_samples) ** 2
    decay = _DECAY / (n_samples * len(class_shares)) ** 0.5
    return max(floor, decay) / max(1, n_hidden_layers)


def _is_logistic_classifier(activations: list[str]) -> bool:
    return set(activations[:-1]) == {"logistic"} and activations[-1] == "softmax"


def boldness(n_samples: int, n_features: int, activations: list[str]) -> float:
    """How far to relax, from 1 up, the care that a classifier takes with few rows.

    That care keeps logistic layers nearly linear, which wastes ample rows.
    """
    if not _is_logistic_classifier(activations):
        return 1.0
    ample = max(_AMPLE_ROWS, _AMPLE_ROWS_A_FEATURE * n_features)
    return float(np.clip(n_samples / ample, 1, _BOLDEST))


def auto_dropout(widths: list[int], activations: list[str], boldness: float) -> float:
    """`widths` are of the input and the hidden layers. A narrow one has none to spare.

    The input counts below logistic layers, where dropout drowns all but a linear fit.
    """
    counted = widths if _is_logistic_classifier(activations) else widths[1:]
    return _DROPOUT * min([_AMPLE_WIDTH, *counted]) / _AMPLE_WIDTH / boldness ** (2 / 3)


def curvature(inputs: Inputs, total: float, peak: float, batch_size: int) -> float:
    """About the largest eigenvalue of a batch's second moments.

    `total` and `peak` are the mean and the largest squared length of a row.
    """
    top = inputs.top_eigenvalue()
    if top < 1e-6 * total / len(inputs):  # equal rows: assume the worst of later ones
        top = total
    return top + max(total, peak / 4) / min(batch_size, len(inputs))


def _stable_rate(curvature: float, plan: Plan) -> float:
    """Momentum above 0.9 lengthens the steps by more than it steadies them."""
    share = _STABLE_SHARE * plan.caution * min(1.0, 10 * (1 - plan.momentum))
    return share / curvature


def _jitter(variance: float, plan: Plan) -> float:
    """The curvature that momentum adds, by carrying a batch's noise into later ones."""
    return variance / plan.batch_size * min(9.0, plan.momentum / (1 - plan.momentum))


class Units(NamedTuple):
    """How a layer reconstructs its input."""

    n_hidden: int
    activation: str
    visible: str
    is_centered: bool = True
    samples_hidden: bool = False
    rule: str = "backprop"
    k: int = 1


def layer_rate(
    visible_curvature: float, visible_variance: float, units: Units, plan: Plan
) -> float:
    """For a layer that reconstructs, whose hidden states curve the loss as well."""
    is_logistic = units.activation == "logistic"
    is_bounded = is_logistic or units.activation == "tanh"
    shares = units.samples_hidden / plan.batch_size + _CORRELATED_SHARE
    shares += not units.is_centered
    hidden = units.n_hidden * (0.25 if is_logistic else 1.0) * shares + 1
    if units.visible == "bernoulli":
        found = visible_curvature + hidden / 4
        if is_logistic:  # both slopes are at most 1/4, and REBA applies them again
            found /= 8 if units.rule == "reba" else 2
        elif not is_bounded:
            found *= units.k**0.5
    elif is_bounded:
        found = visible_curvature + hidden
    else:  # nothing saturates, so the chain raises the weights to the power 4 k
        found = visible_curvature + hidden + _jitter(visible_variance, plan)
        found *= 2 * units.k**1.5
    if units.rule != "pcd":
        return _stable_rate(found, plan)
    # Persistent chains must keep up with the weights. Gaussian ones mix slowly.
    lag = 1 if units.visible == "bernoulli" else 4 if is_bounded else 16
    limit = _PERSISTENT_RATE * (1 - plan.momentum) * plan.caution
    return min(_stable_rate(found, plan), limit) / lag


def network_rate(steepest: float, plan: Plan, noise: float = 1.0) -> float:
    """For the curvature `steepest`. `noise` multiplies the variance of a batch."""
    if plan.solver == "adam":
        return _ADAM_RATE * plan.caution
    return _stable_rate(steepest + noise * _jitter(TOTAL_VARIANCE, plan) / 2, plan)


def fine_tuning_rate(
    curvatures: list[float],
    plan: Plan,
    is_softmax: bool,
    sample_weight: np.ndarray,
    dropout: float,
) -> float:
    """The first layer's rate. The others' are in inverse proportion to curvature."""
    if plan.solver == "adam":
        return network_rate(curvatures[0], plan)
    flattest, depth = min(curvatures), len(curvatures)
    excess = sample_weight.max() / sample_weight.mean() - 1
    found = flattest * max(1, depth / 2) + TOTAL_VARIANCE * excess / plan.batch_size / 8
    noise = min(_MOST_NOISE, (1 - dropout) ** (1 - depth))
    if is_softmax:  # whose slope is at most 1/2, and falls as it learns
        found, noise = found / 2, noise / 3
    return network_rate(found, plan, noise) * flattest / curvatures[0]
