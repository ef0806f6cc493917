"""The portfolio's LightGBM members. They take missing values and categories as they are."""

from lightgbm import LGBMClassifier
from sklearn.pipeline import make_pipeline

from harness import Strategy
from harness.models import PairwiseFeatures, ThinNegatives


class Boosting(Strategy):
    prepare = "native"
    sampler = ThinNegatives()
    marks = ("portfolio",)
    requires = ("lightgbm",)


class PortfolioLightgbm(Boosting):
    """LightGBM with 24 leaves a tree."""

    model = LGBMClassifier(
        n_estimators=200, learning_rate=0.05, num_leaves=24, min_child_samples=10,
        colsample_bytree=0.5, reg_lambda=2, max_bin=127, force_col_wise=True, verbose=-1,
    )  # fmt: skip


class PortfolioPairs(Boosting):
    """Small LightGBM trees, with the differences, products and ratios of the six top columns."""

    model = make_pipeline(
        PairwiseFeatures(6),
        LGBMClassifier(
            n_estimators=120, learning_rate=0.06, num_leaves=12, min_child_samples=10,
            colsample_bytree=0.3, reg_lambda=2, max_bin=63, force_col_wise=True, verbose=-1,
        ),
    )  # fmt: skip


class PortfolioRandomPairs(Boosting):
    """LightGBM with random split points, on the arithmetic of the nine top columns."""

    model = make_pipeline(
        PairwiseFeatures(9),
        LGBMClassifier(
            n_estimators=200, learning_rate=0.05, num_leaves=16, min_child_samples=5,
            extra_trees=True, colsample_bytree=0.3, reg_lambda=2, max_bin=63,
            force_col_wise=True, verbose=-1,
        ),
    )  # fmt: skip
