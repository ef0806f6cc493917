"""The portfolio's CatBoost member, which does most for categories with many levels."""

from catboost import CatBoostClassifier

from harness import Strategy
from harness.models import ThinNegatives


class PortfolioCatboost(Strategy):
    """CatBoost of depth 6 on native categories."""

    prepare = "native"
    sampler = ThinNegatives()
    model = CatBoostClassifier(
        iterations=200, learning_rate=0.08, depth=6, border_count=32, rsm=0.5,
        one_hot_max_size=16, verbose=0,
    )  # fmt: skip
    marks = ("portfolio",)
    requires = ("catboost",)
