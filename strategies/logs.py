"""For transaction logs with history features, where a few simple rules hold most of the signal."""

from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)

from harness import Strategy
from harness.models import HardNegatives


class LogBlend(Strategy):
    """The mean probability of a forest and of shallow boosting, on the hardest negatives.

    With few negatives left, the histogram bins are fine enough to split in a feature's rare tail.
    """

    marks = ("ensemble",)
    sampler = HardNegatives(hardest=8, others=12)
    forest = RandomForestClassifier(n_estimators=60, criterion="entropy", min_samples_leaf=3)
    boosting = HistGradientBoostingClassifier(
        l2_regularization=10,
        learning_rate=0.05,
        max_depth=5,
        max_iter=200,
        max_features=0.3,
        early_stopping=False,
    )
    model = VotingClassifier([("forest", forest), ("boosting", boosting)], voting="soft")
