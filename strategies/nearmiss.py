"""NearMiss: keep only the negatives that lie nearest the positives."""

from sklearn.linear_model import LogisticRegression

from harness import Strategy
from harness.models import ChunkedNearMiss, FastKNN, FastSVC, FastTree, KerasMLP


class Nearmiss(Strategy):
    sampler = ChunkedNearMiss()
    marks = ("core",)


class NearmissLR(Nearmiss):
    """NearMiss-1 to 50:50, then logistic regression."""

    model = LogisticRegression(max_iter=1000)


class NearmissKNN(Nearmiss):
    """NearMiss-1 to 50:50, then a vote of the five nearest neighbours."""

    model = FastKNN()


class NearmissSVC(Nearmiss):
    """NearMiss-1 to 50:50, then an RBF support vector machine."""

    model = FastSVC()


class NearmissTree(Nearmiss):
    """NearMiss-1 to 50:50, then a decision tree of depth 6."""

    model = FastTree(max_depth=6, min_samples_leaf=5)


class NearmissMLP(Nearmiss):
    """NearMiss-1 to 50:50, then a small Keras network."""

    model = KerasMLP()


class Nearmiss2LR(Strategy):
    """NearMiss-2, which measures to the farthest positives, then logistic regression."""

    sampler = ChunkedNearMiss(version=2)
    model = LogisticRegression(max_iter=1000)


class Nearmiss3LR(Strategy):
    """NearMiss-3, which picks among each positive's neighbours, then logistic regression."""

    sampler = ChunkedNearMiss(version=3)
    model = LogisticRegression(max_iter=1000)
