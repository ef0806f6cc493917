"""Estimators and samplers for any strategy, or any scikit-learn program, to import."""

from harness.models.knn import FastKNN
from harness.models.logistic import ScratchLogisticRegression
from harness.models.mlp import KerasMLP
from harness.models.samplers import (
    CappedRandomUnderSampler,
    ChunkedNearMiss,
    HardNegatives,
    IQROutlierRemover,
)
from harness.models.smote import FastSMOTE
from harness.models.svc import FastSVC
from harness.models.tree import FastTree

__all__ = [
    "CappedRandomUnderSampler",
    "ChunkedNearMiss",
    "FastKNN",
    "FastSMOTE",
    "FastSVC",
    "FastTree",
    "HardNegatives",
    "IQROutlierRemover",
    "KerasMLP",
    "ScratchLogisticRegression",
]
