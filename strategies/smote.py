"""SMOTE: add synthetic positives, interpolated between real ones, until the classes are equal."""

from sklearn.linear_model import LogisticRegression

from harness import Strategy
from harness.models import FastKNN, FastSMOTE, FastSVC, FastTree, KerasMLP


class Smote(Strategy):
    sampler = FastSMOTE()
    marks = ("core",)


class SmoteLR(Smote):
    """SMOTE to 50:50, then logistic regression."""

    model = LogisticRegression(max_iter=1000)


class SmoteKNN(Smote):
    """SMOTE to 50:50, then a vote of the five nearest neighbours."""

    model = FastKNN()


class SmoteSVC(Smote):
    """SMOTE to 50:50, then an RBF support vector machine."""

    model = FastSVC()


class SmoteTree(Smote):
    """SMOTE to 50:50, then a decision tree of depth 6."""

    model = FastTree(max_depth=6, min_samples_leaf=5)


class SmoteMLP(Smote):
    """SMOTE to 50:50, then a small Keras network."""

    model = KerasMLP()
