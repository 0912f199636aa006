"""scikit-learn estimators."""

from .classifier import BoltzmannClassifier
from .imputer import BoltzmannImputer
from .machine import BoltzmannMachine
from .outliers import BoltzmannOutlierDetector

__all__ = [
    "BoltzmannClassifier",
    "BoltzmannImputer",
    "BoltzmannMachine",
    "BoltzmannOutlierDetector",
]
