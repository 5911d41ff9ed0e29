"""Names for calls, learnt from counts and sums of a frozen backbone's features. No PyTorch."""

from models.classifier.classifier import Classifier, Naming
from models.classifier.crops import Scene
from models.classifier.features import FEATURES, VARIANTS, FeatureExtractor
from models.classifier.sums import Examples, Sums

__all__ = [
    "FEATURES",
    "VARIANTS",
    "Classifier",
    "Examples",
    "FeatureExtractor",
    "Naming",
    "Scene",
    "Sums",
]
