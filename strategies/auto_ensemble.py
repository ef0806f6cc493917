"""The bundled ensemble: the strategy to try first."""

from harness import Ensemble


class AutoEnsemble(Ensemble):
    """A weighted mean of the portfolio, with the weights learnt inside each training fold."""

    marks = ("ensemble",)
    members = [
        "portfolio-lightgbm",
        "portfolio-pairs",
        "portfolio-random-pairs",
        "portfolio-catboost",
        "portfolio-extra-trees",
        "portfolio-knn",
        "portfolio-splines",
        "portfolio-lda",
        "portfolio-mlp",
    ]
