"""Random undersampling: drop negatives at random until the classes are equal."""

from imblearn.under_sampling import RandomUnderSampler
from sklearn.linear_model import LogisticRegression

from harness import Strategy
from harness.models import FastKNN, FastSVC, FastTree, KerasMLP


class Undersample(Strategy):
    sampler = RandomUnderSampler()
    marks = ("core",)


class UndersampleLR(Undersample):
    """Random undersampling to 50:50, then logistic regression."""

    model = LogisticRegression(max_iter=1000)


class UndersampleKNN(Undersample):
    """Random undersampling to 50:50, then a vote of the five nearest neighbours."""

    model = FastKNN()


class UndersampleSVC(Undersample):
    """Random undersampling to 50:50, then an RBF support vector machine."""

    model = FastSVC()


class UndersampleTree(Undersample):
    """Random undersampling to 50:50, then a decision tree of depth 6."""

    model = FastTree(max_depth=6, min_samples_leaf=5)


class UndersampleMLP(Undersample):
    """Random undersampling to 50:50, then a small Keras network."""

    model = KerasMLP()
