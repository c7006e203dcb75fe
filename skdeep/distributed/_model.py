"""Which models can be trained on a cluster."""

from typing import Any

from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

from skdeep._estimators.base import BaseNetwork
from skdeep._estimators.fine_tuner import BaseFineTuner
from skdeep._estimators.layer import BaseLayer
from skdeep._estimators.parameters import check_parameters
from skdeep._handoff import explicit
from skdeep._handoff.steps import Step
from skdeep.expression import GeneScaler

_SHAPES = (
    "It takes an RBMTransformer, AutoencoderTransformer, DeepMLPClassifier or "
    "DeepMLPRegressor, or a Pipeline of a StandardScaler or GeneScaler, layers and one "
    "of those. Any other step must come before the layers, and either learn nothing or "
    "be wrapped in FrozenEstimator."
)


def steps_of(model: Any) -> list[Step]:
    preprocessing, layers = explicit.split(model)
    return preprocessing + layers


def own_pretraining(estimator: Any) -> Any:
    """The steps that a fine-tuner is given as ``pretrain=``, or None."""
    given = estimator.pretrain if isinstance(estimator, BaseFineTuner) else None
    return None if isinstance(given, str) else given


def check_model(model: Any) -> BaseNetwork:
    """Refuse it before any data is read. Returns its last step."""
    *ahead, (last, is_frozen) = steps_of(model) or [Step(model, False)]
    if is_frozen or not isinstance(last, BaseLayer | BaseFineTuner):
        raise ValueError(f"DataParallel cannot train {last!r}. {_SHAPES}")
    check_parameters(last, last._rules)
    for steps in (ahead, steps_of(own_pretraining(last))):
        follows_layer = False
        for step, is_frozen in steps:
            if isinstance(step, BaseLayer):
                check_parameters(step, step._rules)
                follows_layer = True
            elif follows_layer or not (is_frozen or _can_fit(step)):
                raise ValueError(f"DataParallel cannot train {step!r} there. {_SHAPES}")
    return last


def _can_fit(step: Any) -> bool:
    if isinstance(step, StandardScaler | GeneScaler):
        return True
    return hasattr(step, "__sklearn_tags__") and not get_tags(step).requires_fit
