"""The portfolio's scikit-learn members. `auto-ensemble` weighs them with the boosting ones."""

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, SplineTransformer

from harness import Strategy
from harness.models import FastKNN, ThinNegatives


class Portfolio(Strategy):
    sampler = ThinNegatives()
    marks = ("portfolio",)


class PortfolioExtraTrees(Portfolio):
    """Extra trees, grown to full depth."""

    model = ExtraTreesClassifier(80, criterion="entropy", max_features=0.3)


class PortfolioKNN(Portfolio):
    """A vote of the ten nearest neighbours, weighted by distance."""

    model = FastKNN(10, weights="distance")


class PortfolioSplines(Portfolio):
    """Logistic regression on splines of each column's quantiles: an additive model."""

    model = make_pipeline(
        QuantileTransformer(n_quantiles=30),
        SplineTransformer(n_knots=4, degree=2),
        LogisticRegression(C=0.5, max_iter=1000, tol=1e-3),
    )


class PortfolioLDA(Portfolio):
    """Linear discriminant analysis with shrinkage, which needs few positives."""

    model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1)


class PortfolioMLP(Portfolio):
    """A network with one hidden layer, trained for a fixed number of epochs."""

    # No epoch can improve the loss by `tol`, so training stops after 25 of them.
    model = MLPClassifier(
        (64,), alpha=0.03, batch_size=128, learning_rate_init=0.005, tol=1e9, n_iter_no_change=23
    )
