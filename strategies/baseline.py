"""The baselines, with no resampling. They show whether resampling helps."""

from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from harness import Strategy
from harness.models import FastKNN, FastSVC, FastTree, KerasMLP


class Baseline(Strategy):
    marks = ("control",)


class BaselineLR(Baseline):
    """No resampling, and logistic regression."""

    model = LogisticRegression(max_iter=1000)


class BaselineKNN(Baseline):
    """No resampling, and a vote of the five nearest neighbours."""

    model = FastKNN()


class BaselineSVC(Baseline):
    """No resampling, and an RBF support vector machine."""

    model = FastSVC()


class BaselineTree(Baseline):
    """No resampling, and a decision tree of depth 6."""

    model = FastTree(max_depth=6, min_samples_leaf=5)


class BaselineMLP(Baseline):
    """No resampling, and a small Keras network."""

    model = KerasMLP()


class BaselineBoosting(Baseline):
    """No resampling, and regularised histogram gradient boosting."""

    model = HistGradientBoostingClassifier(
        l2_regularization=10,
        learning_rate=0.05,
        max_iter=300,
        max_features=0.3,
        early_stopping=False,
    )


class WeightedLR(Baseline):
    """No resampling, and logistic regression that weighs the two classes equally."""

    model = LogisticRegression(max_iter=1000, class_weight="balanced")
