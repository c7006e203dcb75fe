"""The method in plain NumPy, for the tests to compare with."""

import numpy as np
from scipy.special import expit

FUNCTIONS = {
    "identity": lambda s: s,
    "logistic": expit,
    "tanh": np.tanh,
    "relu": lambda s: np.maximum(s, 0),
    "leaky_relu": lambda s: np.where(s > 0, s, 0.01 * s),
}
SLOPES = {
    "identity": np.ones_like,
    "logistic": lambda y: y * (1 - y),
    "tanh": lambda y: 1 - y**2,
    "relu": lambda y: 1.0 * (y > 0),
    "leaky_relu": lambda y: np.where(y > 0, 1, 0.01),
}


def chain(X, W, a, b, k, hidden, visible):
    F, G = FUNCTIONS[hidden], FUNCTIONS[visible]
    x, y = [X], [F(X @ W + b)]
    for _ in range(k):
        x.append(G(y[-1] @ W.T + a))
        y.append(F(x[-1] @ W + b))
    return x, y


def rbm_gradient(X, W, a, b, rule, k, hidden, visible):
    """In W, a and b. Without the slopes, the sum telescopes to CD's."""
    x, y = chain(X, W, a, b, k, hidden, visible)
    dW = da = db = 0
    for p in range(1, k + 1):
        e_x, e_y = x[p] - x[p - 1], y[p] - y[p - 1]
        if rule == "reba":
            e_x, e_y = e_x * SLOPES[visible](x[p]), e_y * SLOPES[hidden](y[p])
        dW = dW + x[p].T @ e_y + e_x.T @ y[p - 1]
        da, db = da + e_x.sum(axis=0), db + e_y.sum(axis=0)
    return dW / len(X), da / len(X), db / len(X)


def finite_differences(loss, *arrays, step=1e-6):
    """The gradient of ``loss(*arrays)`` in each array."""
    arrays = [np.array(array) for array in arrays]
    gradients = [np.empty(array.shape) for array in arrays]
    for array, gradient in zip(arrays, gradients, strict=True):
        for index in np.ndindex(array.shape):
            middle, values = array[index], []
            for shift in (step, -step):
                array[index] = middle + shift
                values.append(loss(*arrays))
            array[index] = middle
            gradient[index] = (values[0] - values[1]) / (2 * step)
    return gradients
