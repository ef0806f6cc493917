"""Random undersampling, with a hyperparameter search inside the training fold."""

from imblearn.under_sampling import RandomUnderSampler
from sklearn.linear_model import LogisticRegression

from harness import Strategy
from harness.models import FastKNN, FastSVC, FastTree


class Tuned(Strategy):
    sampler = RandomUnderSampler()
    marks = ("tuned",)


class UndersampleTunedLR(Tuned):
    """Random undersampling, then logistic regression with a tuned penalty (L2 or L1) and C."""

    model = LogisticRegression(solver="liblinear")
    grid = {"l1_ratio": [0, 1], "C": [0.001, 0.01, 0.1, 1, 10, 100, 1000]}


class UndersampleTunedKNN(Tuned):
    """Random undersampling, then a vote of a tuned number of neighbours."""

    model = FastKNN()
    grid = {"n_neighbors": [2, 3, 4]}


class UndersampleTunedSVC(Tuned):
    """Random undersampling, then a support vector machine with a tuned kernel and C."""

    model = FastSVC()
    grid = {"C": [0.5, 0.7, 0.9, 1], "kernel": ["rbf", "poly", "sigmoid", "linear"]}


class UndersampleTunedTree(Tuned):
    """Random undersampling, then a decision tree with a tuned criterion, depth and leaf size."""

    model = FastTree()
    grid = {"criterion": ["gini", "entropy"], "max_depth": [2, 3, 4], "min_samples_leaf": [5, 6]}
