"""What each parameter may be. A name means the same in every estimator."""

from collections.abc import Callable
from math import inf
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from skdeep._engine.schedules import SCHEDULES
from skdeep._kernels.rbm import RULES
from skdeep._kernels.units import ACTIVATIONS


class Rule(NamedTuple):
    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: Rule) -> Rule:
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


def one_of(*options: str | None) -> Rule:
    return Rule(
        " or ".join(map(repr, options)),
        lambda value: (value is None or isinstance(value, str)) and value in options,
    )


def _number(description: str, kind: type, test: Callable[[Any], bool]) -> Rule:
    return Rule(
        description,
        lambda v: isinstance(v, kind) and not isinstance(v, bool) and test(v),
    )


AUTO, NONE = one_of("auto"), one_of(None)
FLAG = Rule("a bool", lambda value: isinstance(value, bool | np.bool_))
COUNT = _number("an integer of at least 0", Integral, lambda value: value >= 0)
SIZE = _number("an integer of at least 1", Integral, lambda value: value >= 1)
POSITIVE = _number("a number above 0", Real, lambda value: 0 < value < inf)
AMOUNT = _number("a number of at least 0", Real, lambda value: 0 <= value < inf)
SHARE = _number("a number in [0, 1)", Real, lambda value: 0 <= value < 1)
FRACTION = _number("a number in (0, 1)", Real, lambda value: 0 < value < 1)
SIZES = Rule(
    "a sequence of such integers",
    lambda v: isinstance(v, list | tuple | np.ndarray) and all(map(SIZE.accepts, v)),
)

PARAMETERS = {
    "activation": one_of(*ACTIVATIONS),
    "alpha": AMOUNT,
    "batch_size": AUTO | SIZE,
    "centered": FLAG,
    "class_weight": one_of(None, "balanced")
    | Rule("a dict", lambda value: isinstance(value, dict)),
    "decay_epochs": POSITIVE,
    "dropout": SHARE,
    "early_stopping": FLAG,
    "head_iter": COUNT,
    "hidden_layer_sizes": AUTO | SIZE | SIZES,
    "input_dropout": SHARE,
    "k": SIZE,
    "learning_rate": AUTO | POSITIVE,
    "loss": one_of("cross_entropy", "squared_error"),
    "max_iter": AUTO | COUNT,
    "max_norm": NONE | POSITIVE,
    "momentum": SHARE,
    "n_components": SIZE,
    "n_iter_no_change": SIZE,
    "noise": AMOUNT,
    "noise_type": one_of("masking", "gaussian"),
    "pretrain": one_of("auto", None)
    | Rule("a transformer", lambda v: hasattr(v, "fit") and not isinstance(v, type)),
    "pretrain_iter": AUTO | COUNT,
    "rule": one_of(*RULES),
    "sample_hidden": AUTO | FLAG,
    "sample_visible": AUTO | FLAG,
    "schedule": one_of(*SCHEDULES),
    "solver": one_of("sgd", "adam"),
    "sparsity": NONE | SHARE,
    "sparsity_weight": AMOUNT,
    "tied": FLAG,
    "tol": SHARE,
    "validation_fraction": FRACTION,
    "verbose": FLAG | COUNT,
    "visible": one_of("auto", "bernoulli", "gaussian"),
    "warm_start": FLAG,
}


def check_argument(name: str, value: Any, rule: Rule) -> None:
    if not rule.accepts(value):
        raise ValueError(f"{name} must be {rule.description}. Got {value!r} instead.")


def check_parameters(estimator: BaseEstimator, rules: dict[str, Rule]) -> None:
    for name, rule in rules.items():
        if name in vars(estimator) and not rule.accepts(getattr(estimator, name)):
            raise ValueError(
                f"The {name!r} parameter of {type(estimator).__name__} must be "
                f"{rule.description}. Got {getattr(estimator, name)!r} instead."
            )
