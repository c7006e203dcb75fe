"""The ready-made classifier for expression tables."""

from typing import Any

from sklearn.pipeline import Pipeline

from skdeep._estimators.classifier import DeepMLPClassifier
from skdeep._estimators.rbm import RBMTransformer
from skdeep.expression._scaler import GeneScaler


def make_classifier(random_state: Any = None) -> Pipeline:
    """A Pipeline from expression values as published to class probabilities.

    Parameters
    ----------
    random_state : int, RandomState instance or None, default=None
        Seeds both networks.

    Returns
    -------
    model : Pipeline
        Its steps are "scale", a :class:`GeneScaler`; "rbm", linear units that REBA
        pretrains; and "clf", which fine-tunes them with the classes balanced.

    Examples
    --------
    >>> from skdeep.datasets import load_srbct
    >>> from skdeep.expression import make_classifier
    >>> X, y = load_srbct(return_X_y=True)
    >>> model = make_classifier(random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """
    # Units that saturate are as accurate within a cohort, but fail on a shifted one.
    layer = RBMTransformer(
        rule="reba", activation="identity", random_state=random_state
    )
    classifier = DeepMLPClassifier(
        dropout=0.6, class_weight="balanced", random_state=random_state
    )
    return Pipeline([("scale", GeneScaler()), ("rbm", layer), ("clf", classifier)])
