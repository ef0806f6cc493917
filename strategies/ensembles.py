"""Ensembles. Each keeps only part of the negatives, which makes it quick on large data."""

from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.pipeline import make_pipeline
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)

from harness import Strategy
from harness.models import CappedRandomUnderSampler, HardNegatives, KerasMLP


class EnsembleBase(Strategy):
    marks = ("ensemble",)


class UndersampleForest(EnsembleBase):
    """Random undersampling to 10 negatives per positive, then a random forest."""

    sampler = CappedRandomUnderSampler(10)
    model = RandomForestClassifier(n_estimators=50)


class UndersampleExtraTrees(EnsembleBase):
    """Random undersampling to 40 negatives per positive, then extra trees."""

    sampler = CappedRandomUnderSampler(40)
    model = ExtraTreesClassifier(n_estimators=50)


class BalancedForest(EnsembleBase):
    """A random forest in which each tree draws its own balanced sample."""

    model = BalancedRandomForestClassifier(n_estimators=50)


class Blend(EnsembleBase):
    """The mean probability of boosting on the hardest negatives and of two small networks.

    One network trains on every row, and the other on 100 negatives per positive.
    """

    boosting = HistGradientBoostingClassifier(
        l2_regularization=10,
        learning_rate=0.05,
        max_iter=200,
        max_features=0.3,
        early_stopping=False,
    )
    model = VotingClassifier(
        [
            ("boosting", make_pipeline(HardNegatives(), boosting)),
            ("network", KerasMLP()),
            ("thinned", make_pipeline(CappedRandomUnderSampler(100), KerasMLP())),
        ],
        voting="soft",
    )
