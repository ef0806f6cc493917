"""Estimators and samplers for any strategy, or any scikit-learn program, to import."""

from harness.models.keras.mlp import KerasMLP
from harness.models.logistic import ScratchLogisticRegression
from harness.models.neighbors.knn import FastKNN
from harness.models.pairwise import PairwiseFeatures
from harness.models.samplers.nearmiss import ChunkedNearMiss
from harness.models.samplers.smote import FastSMOTE
from harness.models.samplers.thinning import ThinNegatives
from harness.models.samplers.under_sampling import (
    CappedRandomUnderSampler,
    HardNegatives,
    IQROutlierRemover,
)
from harness.models.svm.svc import FastSVC
from harness.models.tree.classifier import FastTree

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
    "PairwiseFeatures",
    "ScratchLogisticRegression",
    "ThinNegatives",
]
