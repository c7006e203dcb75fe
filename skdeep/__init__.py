"""Layer-wise pretraining and fine-tuning, as scikit-learn estimators."""

from skdeep._estimators.autoencoder import AutoencoderTransformer
from skdeep._estimators.belief_network import DBNClassifier
from skdeep._estimators.classifier import DeepMLPClassifier
from skdeep._estimators.deep_autoencoder import DeepAutoencoder
from skdeep._estimators.rbm import RBMTransformer
from skdeep._estimators.regressor import DeepMLPRegressor
from skdeep._persistence import load, save
from skdeep._persistence.checkpoints import checkpoints

__version__ = "0.1.0"

__all__ = [
    "AutoencoderTransformer",
    "DBNClassifier",
    "DeepAutoencoder",
    "DeepMLPClassifier",
    "DeepMLPRegressor",
    "RBMTransformer",
    "checkpoints",
    "load",
    "save",
]
